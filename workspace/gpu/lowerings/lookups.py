"""Pooled look-ups, their deferred gradients, and gathers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators.core.arrays import along_rows, canonical_axis
from operators.core.deferred import Deferred
from operators.core.types import Array, Shape
from operators.cuda import lookups
from workspace.gpu.draft import Draft, lowers, need, need_reals


@dataclass(eq=False)
class RowGradient(Deferred):
    """Row i is row `segment_of[i]` of `rows`, times `scales[i]`. The three are flat, and may be longer than needed."""

    shape: Shape
    dtype: np.dtype[Any]
    gpu: int
    segments: int
    rows: Any
    segment_of: Any
    scales: Any

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def compute(self) -> Array:
        count, *row = self.shape
        with self.rows.device:
            rows = self.rows[: self.segments * math.prod(row)].reshape(self.segments, *row)
            spread: Array = rows.take(self.segment_of[:count], axis=0)
            return spread if self.scales is None else spread * along_rows(self.scales[:count], spread)


def _is_mean(draft: Draft) -> bool:
    return "Mean" in draft.steps[0].node.operator.name


def _need_weights(weights: Any, like: Any, count: int) -> None:
    need(weights is None or (weights.shape == (count,) and weights.dtype == like.dtype))


def _pool(draft: Draft, table: Any, weights: Any, ids: Any, lengths: Any) -> None:
    need_reals(table)
    need(table.ndim > 0 and (ids is None or ids.ndim == 1))
    count = len(table if ids is None else ids)
    _need_weights(weights, table, count)
    if ids is not None:
        draft.check_ids(ids, len(table))
    offsets = draft.offsets(lengths, count, "rows" if ids is None else "indices")
    draft.then()
    pooled = draft.output(0, (lengths.size, *table.shape[1:]), table.dtype)
    width = math.prod(table.shape[1:])
    draft.launch(lookups.pool, pooled.size, pooled, table, ids, weights, offsets, lengths.size, width, _is_mean(draft))


@lowers("SparseLengthsSum", "SparseLengthsMean")
def pool_looked_up(draft: Draft, table: Any, ids: Any, lengths: Any, **_: Any) -> None:
    _pool(draft, table, None, ids, lengths)


@lowers("SparseLengthsWeightedSum")
def pool_looked_up_weighted(draft: Draft, table: Any, weights: Any, ids: Any, lengths: Any, **_: Any) -> None:
    _pool(draft, table, weights, ids, lengths)


@lowers("LengthsSum", "LengthsMean")
def pool_rows(draft: Draft, rows: Any, lengths: Any, **_: Any) -> None:
    _pool(draft, rows, None, None, lengths)


@lowers("LengthsWeightedSum")
def pool_rows_weighted(draft: Draft, rows: Any, weights: Any, lengths: Any, **_: Any) -> None:
    _pool(draft, rows, weights, None, lengths)


@lowers(*(f"{sparse}LengthsIndicesInGradient{kind}Gradient" for sparse in ("Sparse", "") for kind in ("Sum", "Mean")))
def pool_gradient(draft: Draft, dy: Any, lengths: Any, items: Any, weights: Any = None) -> None:
    need_reals(dy)
    need(dy.ndim > 0 and items.ndim > 0 and len(dy) == lengths.size > 0)
    count, width = len(items), math.prod(dy.shape[1:])
    _need_weights(weights, dy, count)
    offsets = draft.offsets(lengths, count, "rows")
    draft.then()
    rows, segment_of = draft.scratch("rows", dy.size, dy.dtype), draft.scratch("segment_of", count)
    scales = None if weights is None else draft.scratch("scales", count, dy.dtype)
    draft.result(0, RowGradient((count, *dy.shape[1:]), dy.dtype, draft.gpu, len(dy), rows, segment_of, scales))
    sources = dy, weights, offsets, len(dy), width, count, _is_mean(draft)
    draft.launch_regardless(lookups.snapshot_gradient, max(dy.size, count), rows, segment_of, scales, *sources)


@lowers("SparseLengthsIndicesInGradientWeightedSumGradient")
def weighted_pool_gradient(draft: Draft, weights: Any, dy: Any, lengths: Any, ids: Any) -> None:
    pool_gradient(draft, dy, lengths, ids, weights)


def check_picks(draft: Draft, data: Any, ids: Any, axis: int, wrap: bool) -> tuple[Shape, int, int, int]:
    """The shape of what is gathered; and the data's size before the axis, on it, and after it."""
    axis = canonical_axis(axis, data)
    before, height, after = data.shape[:axis], data.shape[axis], data.shape[axis + 1 :]
    draft.check_ids(ids, height, f"positions on axis {axis}" if axis else "rows", wrap=wrap)
    draft.then()
    return (*before, *ids.shape, *after), math.prod(before), height, math.prod(after)


@lowers("Gather", "BatchGather")
def gather(
    draft: Draft, data: Any, ids: Any, *, match_outer: bool, axis: int = 1, wrap_indices: bool | None = None, **_: Any
) -> None:
    need_reals(data)
    need(not match_outer)
    wrap = axis == 0 if wrap_indices is None else wrap_indices
    shape, layers, height, width = check_picks(draft, data, ids, axis, wrap)
    picked = draft.output(0, shape, data.dtype)
    draft.launch(lookups.gather, picked.size, picked, data, ids, layers, height, ids.size, width)
