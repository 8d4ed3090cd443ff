"""Reductions over axes that are an input, running totals, and softmax along one axis."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from operators import Array, Index, Ints, Number, Real, operator
from operators.core.arrays import as_matrix, canonical_axis, namespace
from operators.interchange.indices import along, check_choice, distinct_axes, listed, single
from operators.math.declare import gradient_of
from operators.math.functions import keep, mean, spread, total


def _extreme(x: Array, axes: Ints, largest: bool) -> Array:
    if x.size == 0:
        ends = {"f": (math.inf, -math.inf), "b": (True, False)}.get(x.dtype.kind)
        ends = ends or (np.iinfo(x.dtype).max, np.iinfo(x.dtype).min)
        return namespace(x).full(total(x, axes, True).shape, ends[largest], x.dtype)
    return (np.max if largest else np.min)(x, axis=axes, keepdims=True)


def _log_sum_exp(x: Array, axes: Ints) -> Array:
    x = x if x.dtype.kind == "f" else x.astype(np.float64)
    peak = _extreme(x, axes, True)
    peak = keep(np.isfinite(peak), peak)
    return np.log(total(np.exp(x - peak), axes, True)) + peak


def _product_of_others(x: Array, y: Array, axes: Ints) -> Array:
    zeros = (x == 0).sum(axes, keepdims=True)
    rest = np.where(x == 0, x.dtype.type(1), x).prod(axes, keepdims=True)
    return np.where(x == 0, keep(zeros == 1, rest), y / x)


# Each kind's result with its axes kept, and its derivative from X and that result.
_KINDS: dict[str, tuple[Callable[[Array, Ints], Array], Callable[[Array, Array, Ints], Array | float]]] = {
    "Sum": (lambda x, axes: total(x, axes, True), lambda x, y, axes: 1.0),
    "Mean": (lambda x, axes: mean(x, axes, True), lambda x, y, axes: y.size / max(x.size, 1)),
    "Max": (lambda x, axes: _extreme(x, axes, True), lambda x, y, axes: x == y),
    "Min": (lambda x, axes: _extreme(x, axes, False), lambda x, y, axes: x == y),
    "Prod": (lambda x, axes: x.prod(axes, keepdims=True), _product_of_others),
    "L1": (lambda x, axes: total(np.abs(x), axes, True), lambda x, y, axes: np.sign(x)),
    "L2": (lambda x, axes: np.sqrt(total(x * x, axes, True)), lambda x, y, axes: keep(y != 0, x / y)),
    "SumSquare": (lambda x, axes: total(x * x, axes, True), lambda x, y, axes: 2 * x),
    "LogSum": (lambda x, axes: np.log(total(x, axes, True)), lambda x, y, axes: np.exp(-y)),
    "LogSumExp": (_log_sum_exp, lambda x, y, axes: np.exp(x - y)),
}


@dataclass(frozen=True)
class Reducing:
    kind: str
    keepdims: bool = True
    noop_with_empty_axes: bool = False

    def axes_of(self, x: Array, axes: Array | None) -> Ints:
        check_choice("kind", self.kind, _KINDS)
        return distinct_axes(listed(axes) or (() if self.noop_with_empty_axes else range(x.ndim)), x)


@operator("ONNXReduce", host_inputs=(1,), sized_by=(1,))
def reduce(x: Number, axes: Index | None = None, *, how: Reducing) -> Array:
    """ONNX's Reduce<kind> over the axes in the second input."""
    chosen = how.axes_of(x, axes)
    wide = x.astype(np.float32) if x.dtype == np.float16 else x
    y = _KINDS[how.kind][0](wide, chosen).astype(x.dtype, copy=False)
    return y if how.keepdims else y.squeeze(chosen)


@gradient_of(reduce, host_inputs=(3,))
def reduce_gradient(dy: Real, y: Real, x: Real, axes: Index | None = None, *, how: Reducing) -> Array:
    chosen = how.axes_of(x, axes)
    shape = [1 if axis in chosen else size for axis, size in enumerate(x.shape)]
    return spread(dy.reshape(shape) * _KINDS[how.kind][1](x, y.reshape(shape), chosen), x.shape)


def _running(x: Array, axis: int, product: bool, exclusive: bool, reverse: bool) -> Array:
    axis = canonical_axis(axis, x)

    def part(lines: Array, *span: int | None) -> Array:
        return lines[(*[slice(None)] * axis, slice(*span))]

    lines = part(x, None, None, -1 if reverse else 1)
    if exclusive and x.size:
        lines = np.concatenate([np.full_like(part(lines, 1), product), part(lines, -1)], axis)
    totals = (np.cumprod if product else np.cumsum)(lines, axis).astype(x.dtype, copy=False)
    return part(totals, None, None, -1 if reverse else 1)


@operator("ONNXCumSum", host_inputs=(1,))
def running_sum(x: Number, axis: Index, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """The running sum along an axis, which may run backwards and may leave out each element itself."""
    return _running(x, single(axis), False, exclusive, reverse)


@gradient_of(running_sum, host_inputs=(1,))
def running_sum_gradient(dy: Real, axis: Index, *, exclusive: bool = False, reverse: bool = False) -> Array:
    return _running(dy, single(axis), False, exclusive, not reverse)


@operator("ONNXCumProd", host_inputs=(1,))
def running_product(x: Number, axis: Index, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """As ONNXCumSum, with products."""
    return _running(x, single(axis), True, exclusive, reverse)


@dataclass(frozen=True)
class Classes:
    """The classes lie along `axis`, and with `flatten` along all later axes too."""

    axis: int = -1
    flatten: bool = False

    def view(self, x: Array) -> tuple[Array, int]:
        axis = canonical_axis(self.axis, x)
        return (as_matrix(x, axis), 1) if self.flatten else (x, axis)


def _winners(scores: Array, axis: int) -> Array:
    positions = along(namespace(scores).arange(scores.shape[axis]), axis, scores.ndim)
    return positions == np.argmax(scores, axis=axis, keepdims=True)


@operator("ONNXLogSoftmax")
def log_probabilities(x: Real, *, classes: Classes) -> Array:
    """Y = X - ln Σ exp X."""
    scores, axis = classes.view(x)
    if x.size == 0:
        return x
    scores = scores.astype(np.promote_types(x.dtype, np.float32), copy=False)
    shifted = scores - scores.max(axis=axis, keepdims=True)
    # The largest class's 1 stays out of the sum, or a likely class would round to a log of 0.
    others = total(keep(~_winners(scores, axis), np.exp(shifted)), axis, True)
    return (shifted - np.log1p(others)).astype(x.dtype, copy=False).reshape(x.shape)


@gradient_of(log_probabilities)
def log_probabilities_gradient(dy: Real, y: Real, *, classes: Classes) -> Array:
    (logs, axis), (slopes, _) = classes.view(y), classes.view(dy)
    return (slopes - np.exp(logs) * total(slopes, axis, True)).reshape(y.shape)


@operator("ONNXHardmax", flat=True)
def hardmax(x: Real, *, classes: Classes) -> Array:
    """1 for the first of the largest classes, and 0 for the others."""
    return _winners(*classes.view(x)).astype(x.dtype).reshape(x.shape) if x.size else x
