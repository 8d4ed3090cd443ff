"""Random numbers are drawn on the host before the native call, into an input. So each stream is the interpreter's."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from operators.core.context import Context
from operators.core.types import Array
from operators.tensor.twister import drawn, fill
from workspace.compiler.cpu.twisting import Twister, knows_the_layout
from workspace.compiler.ir.declined import need
from workspace.compiler.ir.sizes import Dims
from workspace.compiler.trace.recorder import Recorder, traces
from workspace.compiler.trace.tensor import Tensor
from workspace.interpreter import Step

_MOST_DRAWN = 1 << 24  # a plan holds them beside the blob


class Draw:
    """It is also the `Context` that its function draws from."""

    xp = np

    def __init__(self, step: Step, draw: Callable[..., Array], parameters: tuple[Any, ...]) -> None:
        self._step, self._draw, self._parameters = step, draw, parameters
        self._twister: Twister | None = None
        self.array: Array = np.empty(0)  # the plan gives it one

    @property
    def random(self) -> Twister:
        if self._twister is None or self._twister.generator is not self._step.random:
            self._twister = Twister(self._step.random)
        return self._twister

    @property
    def state(self) -> dict[str, Any]:
        return self._step.state

    def make(self) -> None:
        self.mark()
        self.fill(self.array)

    def mark(self) -> None:
        """Notes the point to which it can be taken back."""
        self._before = self.random.state.copy(), dict(self.state)

    def fill(self, array: Array) -> None:
        fill(cast(Context, self), array, self._draw, *self._parameters)

    def take_back(self) -> None:
        """After a refused run, so that the interpreter draws the same numbers."""
        self.state.clear()
        self.state.update(self._before[1])
        self.random.state[:] = self._before[0]


@traces(drawn)
def _(
    xp: Recorder, context: Any, shape: Dims, dtype: DTypeLike, draw: Callable[..., Array], *parameters: Any
) -> Tensor:
    is_fixed = all(isinstance(number, (int, float)) for number in parameters)
    need(xp.may_ask_host and is_fixed and knows_the_layout(), "it draws random numbers")
    need(math.prod(xp.empty(shape, dtype).shape) <= _MOST_DRAWN, "it draws too many random numbers to hold them twice")
    node = xp.graph.fresh("input", (), shape, dtype, Draw(context.step, draw, parameters))
    xp.draws[node] = None
    return xp.tensor(node)
