"""Reductions over any set of axes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, Gradient, Ints, Number, Real, operator
from operators.core.arrays import canonical_axis, namespace
from operators.core.checks import check_rank, require
from operators.core.gradient import no_gradient
from operators.core.types import Shape
from operators.math.declare import gradient_of
from operators.math.functions import keep, mean, reshaped, spread, total


@dataclass(frozen=True)
class Reduction:
    axes: Ints = ()  # none stands for all
    keepdims: bool = True

    def axes_of(self, x: Array) -> Ints:
        return tuple(sorted({canonical_axis(axis, x) for axis in self.axes} or range(x.ndim)))

    def restore(self, y: Array, x: Array) -> Array:
        """A reduced tensor, shaped to broadcast against X."""
        return reshaped(y, _kept_shape(x, self.axes_of(x)))

    def count(self, x: Array) -> int:
        return math.prod(x.shape[axis] for axis in self.axes_of(x))


def _kept_shape(x: Array, axes: Ints) -> Shape:
    return tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))


def limits(x: Array) -> Any:
    return np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)


def _extreme(choose: Callable[..., Array], empty: Callable[[Array], Any]) -> Callable[[Array, Ints, bool], Array]:
    def reduce(x: Array, axes: Ints, keepdims: bool) -> Array:
        if x.size == 0:
            x = namespace(x).full(_kept_shape(x, axes), empty(x), x.dtype)
        return choose(x, axis=axes, keepdims=keepdims)

    return reduce


largest = _extreme(np.max, lambda x: limits(x).min)
smallest = _extreme(np.min, lambda x: limits(x).max)


def _declare(
    name: str,
    what: str,
    reduce: Callable[[Array, Ints, bool], Array],
    gradient: Callable[[Array, Array, Array, int], Array],
    takes: Any = Number,
) -> None:
    """`gradient` is given dY, X, Y and the number of elements behind each result."""

    @operator(name)
    def forward(x: takes, *, over: Reduction) -> Array:
        return reduce(x, over.axes_of(x), over.keepdims)

    @gradient_of(forward)
    def backward(dy: takes, x: takes, y: takes, *, over: Reduction) -> Array:
        return spread(gradient(over.restore(dy, x), x, over.restore(y, x), over.count(x)), x.shape)

    forward.kernel.__doc__ = f"The {what} over `axes`, or over all axes."


def _l1_norm(x: Array, axes: Ints, keepdims: bool) -> Array:
    return total(np.abs(x), axes, keepdims)


def _l2_norm(x: Array, axes: Ints, keepdims: bool) -> Array:
    return np.sqrt(total(x * x, axes, keepdims))


_declare("ReduceSum", "sum", total, lambda dy, x, y, n: dy)
_declare("ReduceMean", "mean", mean, lambda dy, x, y, n: dy / n, Real)
_declare("ReduceMax", "largest element", largest, lambda dy, x, y, n: keep(x == y, dy))
_declare("ReduceMin", "smallest element", smallest, lambda dy, x, y, n: keep(x == y, dy))
_declare("ReduceL1", "sum of magnitudes", _l1_norm, lambda dy, x, y, n: dy * np.sign(x))
_declare("ReduceL2", "Euclidean norm", _l2_norm, lambda dy, x, y, n: keep(y != 0, dy / y) * x, Real)


@operator("Moments", outputs="mean variance")
def moments(x: Real, *, over: Reduction) -> tuple[Array, Array]:
    """The mean and the variance over `axes`, or over all axes."""
    axes = over.axes_of(x)
    centre = mean(x, axes, keepdims=True)
    variance = mean(np.square(x - centre), axes, over.keepdims)
    return centre.reshape(variance.shape), variance


@operator("MomentsGradient")
def moments_gradient(dmean: Real, dvariance: Real, x: Real, centre: Real, *, over: Reduction) -> Array:
    """The gradient of Moments."""
    deviation = x - over.restore(centre, x)
    return (over.restore(dmean, x) + 2 * over.restore(dvariance, x) * deviation) / over.count(x)


@moments.gradient
def _(g: Gradient) -> None:
    (x,) = g.inputs
    g.emit(moments_gradient, [g.of_output(0), g.of_output(1), x, g.outputs[0]], [g.of(x)])


def _declare_matrix_max(name: str, line: str, axis: int) -> None:
    @operator(name)
    def forward(x: Real) -> Array:
        check_rank(x, 3)
        return largest(x, (axis,), False)

    @gradient_of(forward)
    def backward(x: Real, y: Real, dy: Real) -> Array:
        check_rank(x, 3)
        over = Reduction((axis,))
        return keep(x == over.restore(y, x), over.restore(dy, x))

    forward.kernel.__doc__ = f"The largest element in each {line} of a batch of matrices."


_declare_matrix_max("RowwiseMax", "row", 2)
_declare_matrix_max("ColwiseMax", "column", 1)


def _declare_position(name: str, adjective: str, find: Callable[..., Array]) -> None:
    @operator(name, gradient_maker=no_gradient)
    def kernel(x: Number, *, axis: int = -1, keepdims: bool = True) -> Array:
        axis = canonical_axis(axis, x)
        require(x.shape[axis] > 0, f"is empty along axis {axis}, so it has no {adjective} element", x)
        return find(x, axis=axis, keepdims=keepdims).astype(np.int64, copy=False)

    kernel.kernel.__doc__ = f"The position of the first {adjective} element along `axis`."


_declare_position("ArgMax", "largest", np.argmax)
_declare_position("ArgMin", "smallest", np.argmin)
