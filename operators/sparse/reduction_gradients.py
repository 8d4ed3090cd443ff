"""Gradients of the segment reductions: each row receives its segment's gradient."""

from collections.abc import Callable

import numpy as np

from operators import AnyReal, Array, Index, operator
from operators.core.arrays import as_matrix, placeholder
from operators.core.checks import check_shape
from operators.sparse.reductions import declare_cut
from operators.sparse.segments import ByLengths, BySortedIds, ByUnsortedIds, Cut, Segments, look_up, row_count, weighted

Spread = Callable[[Segments, Array], Array]

_BY_LENGTHS = ByLengths()
_FOR_THE_MAKER = ("grad_on_weights",)


def spread_sum(segments: Segments, dy: Array) -> Array:
    return np.take(dy, segments.ids, axis=0)


def spread_mean(segments: Segments, dy: Array) -> Array:
    return spread_sum(segments, segments.per_row(dy))


def _rows_like(dy: Array, items: int) -> Array:
    return placeholder((items, *dy.shape[1:]), dy.dtype)


def _declare_plain(name: str, family: type[Cut], spread: Spread) -> None:
    def shape(dy: Array, key: Array, *, cut: Cut) -> Array:
        if family is ByUnsortedIds:
            return placeholder(key.shape + dy.shape[1:], dy.dtype)
        return _rows_like(dy, cut.items(key))

    def backward(dy: AnyReal, key: Index, *, cut: Cut) -> Array:
        if family is ByUnsortedIds and key.ndim != 1:
            return backward(dy, key.ravel(), cut=cut).reshape(key.shape + dy.shape[1:])
        return spread(cut.segments_of_gradient(key, dy, cut.items(key)), dy)

    sized_by = (1,) if family is ByLengths else ()
    declare_cut(name, family, "The gradient of each reduced row.", backward, shape=shape, sized_by=sized_by)


def _weighted_shape(weights: Array, dy: Array, *_: Array, **__: Cut) -> Array:
    return _rows_like(dy, row_count(weights))


def _declare_weighted(name: str, family: type[Cut]) -> None:
    def backward(weights: AnyReal, dy: AnyReal, key: Index, *, cut: Cut) -> Array:
        return weighted(spread_sum(cut.segments_of_gradient(key, dy, row_count(weights)), dy), weights)

    declare_cut(name, family, "The gradient of each summed row.", backward, shape=_weighted_shape)


def _declare_counted(name: str, spread: Spread) -> None:
    @operator(name, spreads=True, shape=lambda dy, lengths, items: _rows_like(dy, row_count(items)))
    def backward(dy: AnyReal, lengths: Index, items: Array) -> Array:
        """The gradient of each reduced row. The last input only says how many there are."""
        return spread(_BY_LENGTHS.segments_of_gradient(lengths, dy, row_count(items)), dy)


for _prefix in ("", "Sparse"):
    for _reduction, _spread in (("Sum", spread_sum), ("Mean", spread_mean)):
        _declare_counted(f"{_prefix}LengthsIndicesInGradient{_reduction}Gradient", _spread)
    for _cut in (ByLengths, BySortedIds, ByUnsortedIds):
        _declare_plain(f"{_prefix}{_cut.family}SumGradient", _cut, spread_sum)
        _declare_plain(f"{_prefix}{_cut.family}MeanGradient", _cut, spread_mean)
        _declare_weighted(f"{_prefix}{_cut.family}WeightedSumGradient", _cut)


@operator(
    "SparseLengthsIndicesInGradientWeightedSumGradient", shape=_weighted_shape, spreads=True, ignores=_FOR_THE_MAKER
)
def weighted_look_up_gradient(weights: AnyReal, dy: AnyReal, lengths: Index, indices: Index) -> Array:
    """The gradient of each looked-up row."""
    return weighted(spread_sum(_BY_LENGTHS.segments_of_gradient(lengths, dy, row_count(indices)), dy), weights)


def _both_shapes(weights: Array, dy: Array, *_: Array) -> tuple[Array, Array]:
    return _weighted_shape(weights, dy), weights


@operator("LengthsWeightedSumWithMainInputGradient", outputs=(1, 2), shape=_both_shapes, ignores=_FOR_THE_MAKER)
def rows_and_weights_gradient(weights: AnyReal, dy: AnyReal, lengths: Index, rows: AnyReal) -> tuple[Array, Array]:
    """The gradients of the rows and of their weights."""
    spread = spread_sum(_BY_LENGTHS.segments_of_gradient(lengths, dy, row_count(rows)), dy)
    check_shape(dy, (dy.shape[0], *rows.shape[1:]))
    return weighted(spread, weights), as_matrix(spread * rows).sum(1).astype(weights.dtype, copy=False)


def _table_and_weights_gradient(
    weights: AnyReal, dy: AnyReal, lengths: Index, table: AnyReal, indices: Index
) -> tuple[Array, Array]:
    """The gradients of the looked-up rows and of their weights."""
    return rows_and_weights_gradient(weights, dy, lengths, look_up(table, indices))


for _stem in ("SparseLengths", "SparseLengthsIndicesInGradient"):
    operator(f"{_stem}WeightedSumWithMainInputGradient", outputs=(1, 2), shape=_both_shapes, ignores=_FOR_THE_MAKER)(
        _table_and_weights_gradient
    )


@operator(
    "LengthsMaxWithMainInputAndForwardOutputGradient", shape=lambda y, dy, lengths, rows: _rows_like(dy, len(rows))
)
def lengths_max_gradient(y: AnyReal, dy: AnyReal, lengths: Index, rows: AnyReal) -> Array:
    """Every element that equals its segment's maximum receives that maximum's gradient."""
    return spread_max(_BY_LENGTHS.segments_of_gradient(lengths, dy, row_count(rows)), rows, y, dy)


def spread_max(segments: Segments, rows: Array, y: Array, dy: Array) -> Array:
    check_shape(y, (segments.total, *rows.shape[1:]))
    check_shape(dy, y.shape)
    return np.where(rows == spread_sum(segments, y), spread_sum(segments, dy), 0)
