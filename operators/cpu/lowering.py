"""Rules that turn an operator into kernel launches, and what they may ask of the compiler.

A rule is called like the reference kernel, with the arrays that the operator will find. It reads their shapes and
addresses, not their values. It declines whatever it does not handle, bad input included: the reference kernel then
runs, and it alone explains errors.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from operators.cpu.native.kernel import Kernel
from operators.deferred import Deferred
from operators.types import Array, Shape

Links = Mapping[tuple[int, int], int]  # from an operator of a pattern and one of its inputs, to one of all the outputs
Rule = TypeVar("Rule", bound=Callable[..., None])

MOST_STRETCH = 2  # the factor by which a `Length` may change; beyond it the work is better cut up afresh

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_INDICES = (np.dtype(np.int32), np.dtype(np.int64))


class Declined(Exception):
    pass


class Length(int):
    """The size of an input. Where it stands among a kernel's arguments, the compiler keeps it up to date."""

    of: Array


class Launcher(Protocol):
    @property
    def threads(self) -> int: ...

    def launch(
        self, kernel: Kernel, *arguments: Any, work: float, parts: int | None = None, table: Array | None = None
    ) -> None:
        """`work` is a guess in nanoseconds, from which `parts` follows unless it is given.

        `table` is the embedding table whose rows it visits, if there is one.
        """


class Builder(Launcher, Protocol):
    @property
    def output_count(self) -> int: ...

    def output(self, position: int, shape: Shape, dtype: DTypeLike, over: tuple[Array, ...] = ()) -> Array:
        """An output's memory. The operator may be in place only on the inputs in `over`."""

    def held(self, position: int) -> Any:
        """The input, or the earlier output, that is the same blob as this output; or None."""

    def constant(self, position: int, values: Array) -> None:
        """Sets an output whose values are known already."""

    def defer(self, position: int, value: Deferred) -> None:
        """Sets an output that is computed only if someone reads it."""

    def unread(self, position: int) -> Array | None:
        """None if the output is known to be read. Otherwise a flag: set it, and the rule is applied again."""

    def private(self, shape: Shape, dtype: DTypeLike) -> Array:
        """Memory that only this operator writes."""

    def derived(self, frozen: Array, make: Callable[[], Array], form: str = "") -> Array:
        """`make()`, kept under the name `form` for as long as this read-only input stays the same array."""

    def values(self, input: Array) -> Array:
        """An input's values. The rule is applied again when they change."""

    def length(self, input: Array) -> int:
        """A vector's size, with the promise that the rule's launches depend on it only by taking it as an argument.

        They then serve for other sizes too. The vector itself must be passed whole, never as a view.
        """

    def is_fresh(self, input: Any) -> bool:
        """Whether an earlier step of the same native call writes this input."""

    def holds_while(self, condition: Callable[[], bool]) -> None:
        """The rule is applied again before a run in which `condition()` is false."""

    def counts_on(self, counter: Array) -> int:
        """How much earlier steps of the same native call will have added to this input."""

    def reference(self, *inputs: Any) -> tuple[Any, ...]:
        """What the operator's `shape=` rule returns; or its kernel, which must then only make views."""

    def guard(self, kernel: Kernel, checked: Array, *arguments: Any, work: float) -> None:
        """Launches `kernel(refused, checked, ...)` before anything is written. It sets `refused[0]` to decline."""

    def then(self) -> None:
        """Later launches wait for the earlier ones."""


@dataclass(frozen=True)
class Lowering:
    rule: Callable[..., None]
    keywords: frozenset[str] | None  # any other argument must have its default; None takes them all
    links: Links
    takes_deferred: bool = False  # a look-up's gradient in its pooled form
    takes_images: bool = False  # images held channels-last; other rules get them turned back
    takes_objects: bool = False  # inputs that are not tensors
    counts: bool = False  # all that it does is add 1 to its output


# By the types of one operator, or of several in a row.
LOWERINGS: dict[tuple[str, ...], Lowering] = {}


def lowers(*pattern: str, links: Links | None = None, **traits: bool) -> Callable[[Rule], Rule]:
    """With several types, the rule gets the arguments and the outputs of all, and their inputs other than `links`.

    By default the second of two operators reads the first one's first output.
    """
    wiring = links or ({(1, 0): 0} if len(pattern) > 1 else {})

    def register(rule: Rule) -> Rule:
        parameters = inspect.signature(rule).parameters.values()
        keywords = frozenset(parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY)
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        LOWERINGS[pattern] = Lowering(rule, None if takes_all else keywords, wiring, **traits)
        return rule

    return register


def need(condition: object) -> None:
    if not condition:
        raise Declined


def need_floats(*arrays: Any) -> None:
    """All float32, or all float64."""
    need(arrays[0].dtype in _FLOATS and all(array.dtype == arrays[0].dtype for array in arrays))


def need_alike(*arrays: Any) -> None:
    need_floats(*arrays)
    need(all(array.shape == arrays[0].shape for array in arrays))


def need_rates(*rates: Array) -> None:
    need(all(rate.dtype in _FLOATS and rate.size == 1 for rate in rates))


def need_indices(*arrays: Array) -> None:
    need(all(array.dtype in _INDICES for array in arrays))


def streaming(*arrays: Array) -> float:
    """The work of reading or writing these arrays once."""
    return sum(array.nbytes for array in arrays) / 16
