"""What Caffe2's Int8 operators share: checks of their inputs, and the scale and zero point of their output."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, BadInput, Operator, operator
from operators.core.arrays import describe
from operators.core.checks import require
from operators.core.int8 import Grid, QuantisedTensor, checked_grid
from operators.core.registry import Kernel
from operators.quantised.integers import rounded

# Advice to Caffe2's engines on how to pack weights and when to round.
_HINTS = ("copy_to_32bit_frequency", "nbits_in_non_outlier", "shared_buffer")


def int8_operator(name: str, ignores: tuple[str, ...] = (), **traits: Any) -> Callable[[Kernel], Operator]:
    return operator(f"Int8{name}", host_only=True, ignores=(*_HINTS, *ignores), **traits)


def codes_of(x: object) -> Array:
    if not isinstance(x, QuantisedTensor) or x.dtype != np.uint8:
        raise BadInput(f"is {describe(x)}, but must be an Int8 tensor of uint8, as Int8Quantize makes", x)
    return x.codes


def grid_over(values: Array) -> Grid:
    """The finest that covers the values and 0."""
    low, high = float(np.asarray(values).min(initial=0)), float(np.asarray(values).max(initial=0))
    require(np.isfinite(high - low), "cannot choose 'Y_scale' for values that are not finite")
    scale = max((high - low) / 255, float(np.finfo(np.float32).tiny)) if high > low else 0.1
    return checked_grid(scale, round(-low / scale))


@dataclass(frozen=True)
class Output:
    """Without `Y_scale` it has steps of 1, unless the engine is DNNLOWP, which covers the range of each result."""

    Y_scale: float | None = None
    Y_zero_point: int = 0
    followed_by: str = ""
    engine: str = ""

    @property
    def is_dnnlowp(self) -> bool:
        return "DNNLOWP" in self.engine

    @property
    def depends_on_values(self) -> bool:
        return self.Y_scale is None and self.is_dnnlowp

    def grid(self, dtype: Any = np.uint8) -> Grid:
        return checked_grid(1 if self.Y_scale is None else self.Y_scale, self.Y_zero_point, dtype)

    def counts_padding(self, count_include_pad: bool | None) -> bool:
        return not self.is_dnnlowp if count_include_pad is None else count_include_pad

    def rectifies(self, relu: bool) -> bool:
        return relu or (self.is_dnnlowp and self.followed_by == "Relu")

    def fixed_grid(self, relu: bool) -> Grid:
        """DNNLOWP spends no codes on the values that a Relu takes away."""
        scale, zero = self.grid()
        is_stretched = self.is_dnnlowp and self.rectifies(relu) and zero < 255
        return checked_grid(scale * (255 - zero) / 255, 0) if is_stretched else Grid(scale, zero)

    def of(self, steps: Array, scale: float = 1, relu: bool = False) -> QuantisedTensor:
        """The codes of the float32 values `steps * scale`."""
        steps = np.maximum(steps, 0) if self.rectifies(relu) else steps
        grid = grid_over(steps * scale) if self.depends_on_values else self.fixed_grid(relu)
        return QuantisedTensor(rounded(steps * (scale / grid.scale), grid.zero_point), grid)

    def like(self, x: QuantisedTensor, codes: Array) -> QuantisedTensor:
        """For codes that were taken from X. They keep its scale and zero point, unless others are stated."""
        moved = QuantisedTensor(np.array(codes) if type(codes) is np.ndarray else codes, x.grid)
        return moved if self.Y_scale is None or self.grid() == x.grid else self.of(moved.steps(), x.grid.scale)
