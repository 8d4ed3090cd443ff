"""How the two inputs of a binary operator are lined up."""

from dataclasses import dataclass

from operators import Array, BadInput
from operators.core.arrays import broadcast_shapes
from operators.core.checks import require
from operators.core.types import Shape
from operators.math.functions import reshaped, total


@dataclass(frozen=True)
class Broadcasting:
    """numpy's rules, or with `broadcast=1` Caffe2's older one: B covers a run of A's axes that starts at `axis`."""

    broadcast: bool = False
    axis: int = -1  # not the last axis: B ends where A ends
    axis_str: str = ""
    order: str = "NCHW"

    def align(self, a: Array, b: Array) -> tuple[Array, Shape]:
        """B, reshaped so that numpy's rules apply, and the shape of the result."""
        if self.broadcast:
            return self.place(a, b), a.shape
        require(self.axis == -1 and not self.axis_str, "the arguments 'axis' and 'axis_str' need broadcast=1")
        try:
            return b, a.shape if a.ndim == b.ndim and a.shape == b.shape else broadcast_shapes(a.shape, b.shape)
        except ValueError:
            raise BadInput(f"has shape {list(b.shape)}, which does not broadcast with {list(a.shape)}", b) from None

    def place(self, a: Array, b: Array) -> Array:
        """B by the older rule, with as many axes as A."""
        if b.size == 1:
            return b.reshape((1,) * a.ndim)
        start = self._start(a.ndim - b.ndim)
        shape = (1,) * start + b.shape + (1,) * (a.ndim - b.ndim - start)
        if start < 0 or len(shape) != a.ndim or any(size not in (1, full) for size, full in zip(shape, a.shape)):
            where = f"from axis {start}" if self.axis != -1 or self.axis_str else "at its end"
            raise BadInput(f"has shape {list(b.shape)}, which does not match {list(a.shape)} {where}", b)
        return b.reshape(shape)

    def _start(self, default: int) -> int:
        if not self.axis_str:
            return default if self.axis == -1 else self.axis
        require(self.axis == -1, "give the argument 'axis' or 'axis_str', not both")
        require(
            len(self.axis_str) == 1 and self.axis_str in self.order,
            f"the argument 'axis_str' is '{self.axis_str}', but must be one letter of '{self.order}'",
        )
        return self.order.index(self.axis_str)

    def align_gradient(self, dy: Array, a: Array, b: Array) -> tuple[Array, Array]:
        """The result's gradient in the result's shape, and B as `align` gives it."""
        aligned, shape = self.align(a, b)
        return reshaped(dy, shape), aligned


def sum_to(x: Array, shape: Shape) -> Array:
    """Sums over the axes along which a tensor of `shape` was broadcast."""
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != x.shape[axis])
    return (total(x, axes) if axes else x).reshape(shape)
