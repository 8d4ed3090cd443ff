"""Rearranging the rows of a tensor that `lengths` cuts into segments."""

from itertools import accumulate, pairwise

import numpy as np

from operators import AnyReal, Array, Context, Gradient, Index, Real, operator
from operators.core.arrays import canonical_axis, namespace, placeholder
from operators.core.checks import check_indices, check_lengths, check_rank, check_shape, check_size, require
from operators.core.makers import moving
from operators.core.primitives import segment_ids
from operators.sparse.segments import (
    ByLengths,
    at_least_float32,
    check_rows,
    filled,
    look_up,
    places,
    refuse_first,
    row_count,
    spans,
    starts,
    total_length,
    weighted,
)


@operator("LengthsGather", gradient_maker=moving(), sized_by=(1, 2))
def lengths_gather(items: Array, lengths: Index, indices: Index) -> Array:
    """The segments that `indices` names, one after another."""
    check_lengths(lengths, row_count(items), "rows")
    check_rank(indices, 1)
    check_indices(indices, lengths.shape[0], "segments")
    return items[spans(starts(lengths)[indices], lengths[indices])]


@operator("LengthsTile", sized_by=(1,))
def lengths_tile(rows: Array, lengths: Index) -> Array:
    """Repeats row i `lengths[i]` times."""
    check_rank(lengths, 1)
    check_rows(rows, lengths.shape[0], "lengths")
    return rows[segment_ids(lengths, total_length(lengths))]


@lengths_tile.gradient
def _(g: Gradient) -> None:
    rows, lengths = g.inputs
    g.emit("LengthsSum", [g.of_output(), lengths], [g.of(rows)])


def _padded_shape(rows: Array, lengths: Array, *, target_length: int, **_: object) -> Array:
    return placeholder((lengths.size * target_length, *rows.shape[1:]), rows.dtype)


@operator("LengthsPad", gradient_maker=moving(padding_value=0.0), shape=_padded_shape)
def lengths_pad(
    rows: Array, lengths: Index, *, target_length: int, padding_value: float = -1.0, context: Context
) -> Array:
    """Pads every segment at its end to `target_length` rows."""
    require(target_length >= 1, f"target_length is {target_length}, but must be at least 1")
    check_lengths(lengths, row_count(rows), "rows")
    refuse_first(lengths > target_length, lengths, f"target_length is {target_length}")
    padded = filled(context, (lengths.shape[0] * target_length, *rows.shape[1:]), rows.dtype, padding_value)
    ids, offsets = places(lengths, rows.shape[0])
    padded[ids * target_length + offsets] = rows
    return padded


def _top_k_shape(x: Array, lengths: Array, *, k: int, **_: object) -> tuple[Array, Array]:
    return placeholder((lengths.size, k), x.dtype), placeholder((lengths.size, k), np.int32)


@operator("LengthsTopK", outputs="values indices", shape=_top_k_shape)
def lengths_top_k(x: Real, lengths: Index, *, k: int, context: Context) -> tuple[Array, Array]:
    """The k largest values of each segment and their positions in it. A short segment is padded with 0 and -1."""
    require(k >= 1, f"k is {k}, but must be at least 1")
    check_rank(x, 1)
    check_lengths(lengths, len(x), "values")
    ids, offsets = places(lengths, len(x))
    descending = np.argsort(-x, kind="stable")
    order = descending[np.argsort(ids[descending], kind="stable")]
    kept = np.flatnonzero(offsets < k)  # sorting leaves the segments in place, so an offset is now a rank
    values = filled(context, (len(lengths), k), x.dtype)
    positions = filled(context, values.shape, np.dtype(np.int32), -1)
    values[ids[kept], offsets[kept]] = x[order[kept]]
    positions[ids[kept], offsets[kept]] = offsets[order[kept]]
    return values, positions


@operator(
    "LengthsTopKGradient",
    sized_by=(0,),
    shape=lambda lengths, positions, dy, **_: placeholder((total_length(lengths),), dy.dtype),
)
def lengths_top_k_gradient(lengths: Index, positions: Index, dy: Real, *, k: int, context: Context) -> Array:
    """Returns each chosen value's gradient to its position."""
    check_rank(lengths, 1)
    check_size(positions, len(lengths) * k)
    check_size(dy, positions.size)
    column, chosen = lengths.reshape(-1, 1), positions.reshape(len(lengths), k)
    real = context.xp.arange(k) < column
    refuse_first(real & ((chosen < 0) | (chosen >= column)), positions, "that lies outside its segment")
    dx = filled(context, (total_length(lengths),), dy.dtype)
    dx[(starts(lengths).reshape(-1, 1) + chosen)[real]] = dy.reshape(chosen.shape)[real]
    return dx


@lengths_top_k.gradient
def _(g: Gradient) -> None:
    x, lengths = g.inputs
    g.emit(lengths_top_k_gradient, [lengths, g.outputs[1], g.of_output()], [g.of(x)])


def _split_axis(axis: int | None, order: str) -> int:
    require(order in ("NCHW", "NHWC"), f"order is '{order}', but must be NCHW or NHWC")
    return axis if axis is not None else 1 if order == "NCHW" else 3


@operator("SplitByLengths", outputs="parts...", sized_by=(1,), host_inputs=(1,))
def split_by_lengths(
    x: Array,
    lengths: Index,
    *,
    axis: int | None = None,
    order: str = "NCHW",
    use_scaling_lengths: bool = False,
    context: Context,
) -> tuple[Array, ...]:
    """Splits an axis among the outputs, each of which takes equally many of the lengths."""
    axis, parts = canonical_axis(_split_axis(axis, order), x), len(context.outputs)
    require(lengths.size % parts == 0, f"has {lengths.size} lengths, which {parts} outputs cannot share", lengths)
    refuse_first(lengths < 0, lengths, "a length cannot be negative")
    listed, each = lengths.ravel().tolist(), lengths.size // parts
    total, size = sum(listed), x.shape[axis]
    scale = size // total if use_scaling_lengths and total else 1
    require(total * scale == size, f"sums to {total}, which does not fit the {size} along axis {axis}", lengths)
    ends = accumulate((sum(listed[part * each : (part + 1) * each]) * scale for part in range(parts)), initial=0)
    return tuple(x[(slice(None),) * axis + (slice(*bounds),)] for bounds in pairwise(ends))


@split_by_lengths.gradient
def _(g: Gradient) -> None:
    parts = [g.of_output(position) for position in range(len(g.outputs))]
    dx, axis = g.of(g.inputs[0]), _split_axis(g.settings["axis"], g.settings["order"])
    g.emit("Concat", parts, [dx, g.temporary(f"_{dx}_dims")], inherit=False, axis=axis)


def _pooled_shape(table: Array, weights: Array, indices: Array, lengths: Array) -> Array:
    return placeholder((lengths.size, *table.shape[1:]), np.promote_types(table.dtype, np.float32))


@operator("SparseLengthsPositionalWeightedSum", shape=_pooled_shape)
def positional_weighted_sum(table: AnyReal, weights: AnyReal, indices: Index, lengths: Index) -> Array:
    """Sums each segment of looked-up rows, its n-th row times `weights[n]`."""
    rows = at_least_float32(look_up(table, indices))
    segments = ByLengths().segments(lengths, rows.shape[0], "indices")
    check_shape(weights, (weights.size,))
    refuse_first(lengths > weights.shape[0], lengths, f"there are weights for {weights.shape[0]} positions")
    offsets = namespace(rows).arange(rows.shape[0]) - starts(lengths)[segments.ids]
    return segments.sum(weighted(rows, weights[offsets]))
