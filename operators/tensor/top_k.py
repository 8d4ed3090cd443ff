"""The largest elements along an axis. Of equal ones, the earlier comes first; NaN ranks above everything."""

import math

import numpy as np

from operators import Array, BadInput, Context, Gradient, Index, Number, Real, operator
from operators.core.arrays import as_matrix, canonical_axis, namespace, placeholder, to_host
from operators.core.checks import check_indices, check_rank, check_shape, check_size
from operators.core.primitives import segment_ids, segment_sum
from operators.core.stand_ins import primitive
from operators.sparse.segments import filled


def _descending(rows: Array) -> Array:
    """Each row's positions from its largest element down. Reversing twice keeps ties in order, and negates nothing."""
    return rows.shape[1] - 1 - np.argsort(rows[:, ::-1], axis=1, kind="stable")[:, ::-1]


@primitive
def largest_places(rows: Array, k: int) -> Array:
    """The first k columns of `_descending`, sorting only the elements that can be among them."""
    width = rows.shape[1]
    if not 0 < k < width or not rows.size:
        return _descending(rows)[:, :k]
    threshold = np.partition(rows, width - k, axis=1)[:, width - k, None]
    contenders = np.flatnonzero(~(rows < threshold))
    if contenders.size != len(rows) * k:  # ties at the threshold, or NaN
        return _descending(rows)[:, :k]
    candidates = contenders.reshape(-1, k) % width
    return np.take_along_axis(candidates, _descending(np.take_along_axis(rows, candidates, 1)), 1)


def _flat_positions(indices: Array, axis: int, size: int) -> Array:
    """Where indices along `axis`, which has `size` positions, point to in the flattened tensor."""
    xp, outer, inner = namespace(indices), math.prod(indices.shape[:axis]), math.prod(indices.shape[axis + 1 :])
    blocks = indices.reshape(outer, indices.shape[axis], inner)
    positions = (xp.arange(outer)[:, None, None] * size + blocks) * inner + xp.arange(inner)
    return np.where(blocks < 0, -1, positions).ravel()


def _how_many(count: Array | None, k: int | None) -> int:
    if count is not None:
        check_size(count, 1)
        k = to_host(count).item()
    if k is None or k < 1:
        raise BadInput(
            "'k' is required, as an argument or as an input" if k is None else f"k is {k}, but must be positive"
        )
    return k


def _top_k_shape(x: Array, count: Array | None = None, *, k: int | None, axis: int, **_: object) -> tuple[Array, ...]:
    axis = canonical_axis(axis, x)
    shape = (*x.shape[:axis], _how_many(count, k), *x.shape[axis + 1 :])
    return placeholder(shape, x.dtype), placeholder(shape, np.int64), placeholder((math.prod(shape),), np.int64)


@operator("TopK", outputs="values indices flat_indices?", shape=_top_k_shape, sized_by=(1,), host_inputs=(1,))
def top_k(
    x: Number, count: Index | None = None, *, k: int | None = None, axis: int = -1, context: Context
) -> tuple[Array, ...]:
    """The `k` largest along `axis`, their indices, and their places in the flat X, padded with 0 and -1."""
    axis, k = canonical_axis(axis, x), _how_many(count, k)
    last = np.moveaxis(x, axis, -1)
    rows = as_matrix(last, last.ndim - 1)
    found = largest_places(rows, k)
    values, indices = np.take_along_axis(rows, found, 1), found
    if k > rows.shape[1]:
        shape = rows.shape[0], k - rows.shape[1]
        values = np.concatenate([values, filled(context, shape, x.dtype)], 1)
        indices = np.concatenate([indices, filled(context, shape, indices.dtype, -1)], 1)
    values, indices = (np.moveaxis(part.reshape(*last.shape[:-1], k), -1, axis) for part in (values, indices))
    return values, indices, _flat_positions(indices, axis, x.shape[axis])


@operator("TopKGradient", shape=lambda dy, indices, x, **_: placeholder(x.shape, dy.dtype), ignores=("k",))
def top_k_gradient(dy: Real, indices: Index, x: Array, *, axis: int = -1) -> Array:
    """Each gradient at the place of its element, and zeros elsewhere."""
    axis = canonical_axis(axis, x)
    check_rank(dy, x.ndim)
    check_shape(dy, (*x.shape[:axis], dy.shape[axis], *x.shape[axis + 1 :]))
    check_shape(indices, dy.shape)
    if x.size and dy.size and bool((indices.astype(np.int64, copy=False) >= x.shape[axis]).any()):
        check_indices(indices, x.shape[axis], f"positions on axis {axis}")
    slots = _flat_positions(indices, axis, x.shape[axis]) + 1  # padding goes to a slot that is then dropped
    return segment_sum(dy.ravel(), slots, x.size + 1)[1:].reshape(x.shape)


@top_k.gradient
def _(g: Gradient) -> None:
    x = g.inputs[0]
    g.emit(top_k_gradient, [g.of_output(), g.outputs[1], g.shape_of(x)], [g.of(x)])


def _rows_and_counts(x: Array, counts: Array) -> tuple[Array, Array]:
    """X as a matrix, and on the host the number wanted from each row."""
    check_rank(x, 1, or_more=True)
    rows, wanted = as_matrix(x, x.ndim - 1), to_host(counts).ravel()
    check_size(counts, len(rows))
    wrong = wanted[(wanted < 1) | (wanted > rows.shape[1])]
    if wrong.size:
        raise BadInput(f"holds {wrong[0]}, but each k must be from 1 to {rows.shape[1]}", counts)
    return rows, wanted


@operator("FlexibleTopK", outputs="values indices", sized_by=(1,))
def flexible_top_k(x: Number, counts: Index) -> tuple[Array, Array]:
    """The largest along the last axis and their indices, as flat vectors. Each row has its own k."""
    rows, wanted = _rows_and_counts(x, counts)
    found = largest_places(rows, int(wanted.max(initial=0)))
    kept = namespace(x).arange(found.shape[1]) < counts.reshape(-1, 1)
    return np.take_along_axis(rows, found, 1)[kept], found[kept]


@operator("FlexibleTopKGradient", shape=lambda x, counts, dy, indices: placeholder(x.shape, dy.dtype))
def flexible_top_k_gradient(x: Array, counts: Index, dy: Real, indices: Index) -> Array:
    """Each gradient at the place of its element, and zeros elsewhere."""
    rows, wanted = _rows_and_counts(x, counts)
    for vector in (dy, indices):
        check_shape(vector, (int(wanted.sum()),))
    check_indices(indices, rows.shape[1], "columns")
    return segment_sum(dy, segment_ids(counts.ravel(), dy.size) * rows.shape[1] + indices, x.size).reshape(x.shape)


@flexible_top_k.gradient
def _(g: Gradient) -> None:
    x, counts = g.inputs
    g.emit(flexible_top_k_gradient, [g.shape_of(x), counts, g.of_output(), g.outputs[1]], [g.of(x)])
