"""Reductions over runs of sorted segment ids, whose gradients see the forward input and output."""

from collections.abc import Callable

import numpy as np

from operators import Array, Gradient, Index, Real, operator
from operators.core.arrays import along_rows, placeholder
from operators.core.checks import check_shape
from operators.sparse.reduction_gradients import spread_max, spread_mean, spread_sum
from operators.sparse.reductions import Reduce
from operators.sparse.segments import BySortedIds, Segments, row_count

_SORTED = BySortedIds()


def _log_sum_exp(segments: Segments, x: Array) -> Array:
    largest = segments.max(x)
    shift = np.where(np.isfinite(largest), largest, 0)
    return shift + np.log(segments.sum(np.exp(x - spread_sum(segments, shift))))


def _log_mean_exp(segments: Segments, x: Array) -> Array:
    return _log_sum_exp(segments, x) - along_rows(np.log(segments.sizes()).astype(x.dtype), x)


def _shares(segments: Segments, x: Array, y: Array) -> Array:
    return np.exp(x - spread_sum(segments, y))


def _declare(
    reduction: str, words: str, reduce: Reduce, spread: Callable[[Segments, Array, Array, Array], Array]
) -> None:
    def shape(x: Array, ids: Array) -> Array:
        return placeholder((_SORTED.count(ids), *x.shape[1:]), x.dtype)

    @operator(f"SortedSegmentRange{reduction}", shape=shape, sized_by=(1,))
    def forward(x: Real, ids: Index) -> Array:
        return reduce(_SORTED.segments(ids, row_count(x)), x)

    @operator(f"SortedSegmentRange{reduction}Gradient", shape=lambda x, *_: x)
    def backward(x: Real, y: Real, dy: Real, ids: Index) -> Array:
        """The gradient of each reduced row."""
        segments = _SORTED.segments_of_gradient(ids, dy, row_count(x))
        check_shape(dy, (segments.total, *x.shape[1:]))
        check_shape(y, dy.shape)
        return spread(segments, x, y, dy)

    @forward.gradient
    def _(g: Gradient) -> None:
        x, ids = g.inputs
        g.emit(backward, [x, g.outputs[0], g.of_output(), ids], [g.of(x)])

    forward.kernel.__doc__ = f"The {words} of {_SORTED.words}."


_declare("Sum", "sum", Segments.sum, lambda s, x, y, dy: spread_sum(s, dy))
_declare("Mean", "mean", Segments.mean, lambda s, x, y, dy: spread_mean(s, dy))
_declare("Max", "maximum", Segments.max, spread_max)
_declare("LogSumExp", "log Σ exp", _log_sum_exp, lambda s, x, y, dy: spread_sum(s, dy) * _shares(s, x, y))
_declare("LogMeanExp", "log mean exp", _log_mean_exp, lambda s, x, y, dy: spread_mean(s, dy) * _shares(s, x, y))
