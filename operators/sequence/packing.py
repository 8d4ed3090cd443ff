"""Between sequences that lie one after another, and a padded batch of them.

A last input `like` serves the gradients, whose shapes the lengths alone do not always give.
"""

import numpy as np

from operators import Array, Context, Gradient, Index, operator
from operators.core.arrays import namespace
from operators.core.checks import check_lengths, check_rank, check_shape, require
from operators.sparse.segments import filled, id_count, places, refuse_first, row_count, starts, total_length


def _longest(lengths: Array) -> int:
    return max(id_count(lengths) - 1, 0)


def _cut_to(lengths: Array, steps: int) -> Array:
    return np.minimum(lengths.astype(np.int64), steps)


def _pack(lengths: Array, rows: Array, steps: int, padding: float, context: Context) -> Array:
    """[sequences, steps, ...], without the rows that lie past `steps`."""
    check_lengths(lengths, row_count(rows), "rows")
    packed = filled(context, (lengths.shape[0], steps, *rows.shape[1:]), rows.dtype, padding)
    if not rows.size:
        return packed
    step = context.xp.arange(steps)
    sources = np.minimum(starts(lengths)[:, None] + step, rows.shape[0] - 1)
    is_present = (step < lengths[:, None]).reshape(*sources.shape, *[1] * (rows.ndim - 1))
    return np.where(is_present, rows[sources], packed)


def _unpack(lengths: Array, packed: Array) -> Array:
    return packed[places(lengths, total_length(lengths))]


def _check_batch(packed: Array, lengths: Array, batch_axis: int) -> None:
    check_rank(packed, 2, or_more=True)
    check_shape(lengths, (packed.shape[batch_axis],))


def check_steps(lengths: Array, steps: int) -> None:
    refuse_first((lengths < 0) | (lengths > steps), lengths, f"a length must lie between 0 and the {steps} steps")


@operator("PackSegments", outputs="packed mask?", sized_by=(0,))
def pack_segments(
    lengths: Index,
    rows: Array,
    like: Array | None = None,
    *,
    max_length: int = -1,
    pad_minf: bool = False,
    return_presence_mask: bool = False,
    context: Context,
) -> tuple[Array, Array]:
    """[sequences, steps, ...], padded with 0 or -inf and cut at `max_length`; and a mask of what is not padding."""
    steps = max_length if max_length >= 0 else _longest(lengths)
    if like is not None:
        check_rank(like, 2, or_more=True)
        steps = like.shape[1]
        lengths = _cut_to(lengths, steps)
    packed = _pack(lengths, rows, steps, -np.inf if pad_minf and rows.dtype.kind == "f" else 0, context)
    return packed, context.xp.arange(steps) < lengths.reshape(-1, 1)


@operator("UnpackSegments", sized_by=(0,))
def unpack_segments(
    lengths: Index, packed: Array, like: Array | None = None, *, max_length: int = -1, context: Context
) -> Array:
    """Undoes PackSegments. With `like`, the rows that `max_length` cut off come back as zeros."""
    _check_batch(packed, lengths, 0)
    steps = packed.shape[1]
    require(max_length in (-1, steps), f"has {steps} steps, but max_length is {max_length}", packed)
    present = lengths if max_length < 0 else _cut_to(lengths, steps)
    check_steps(present, steps)
    if like is None:
        return _unpack(present, packed)
    check_lengths(lengths, row_count(like), "rows")
    rows = filled(context, (len(like), *packed.shape[2:]), packed.dtype)
    rows[places(lengths, len(like))[1] < steps] = _unpack(present, packed)
    return rows


@pack_segments.gradient
def _(g: Gradient) -> None:
    lengths, rows = g.inputs[:2]
    like = [g.shape_of(rows)] if g.settings["max_length"] >= 0 and len(g.inputs) == 2 else []
    g.emit(unpack_segments, [lengths, g.of_output(), *like], [g.of(rows)])


@unpack_segments.gradient
def _(g: Gradient) -> None:
    lengths, packed = g.inputs[:2]
    like = [g.shape_of(packed)] if len(g.inputs) == 2 else []
    g.emit(pack_segments, [lengths, g.of_output(), *like], [g.of(packed)])


@operator("PackRNNSequence", sized_by=(1,))
def pack_rnn_sequence(rows: Array, lengths: Index, like: Array | None = None, *, context: Context) -> Array:
    """[steps, sequences, ...], padded with zeros."""
    steps = _longest(lengths) if like is None else row_count(like)
    return _pack(lengths, rows, steps, 0, context).swapaxes(0, 1)


@operator("UnpackRNNSequence", sized_by=(1,))
def unpack_rnn_sequence(packed: Array, lengths: Index) -> Array:
    """Undoes PackRNNSequence."""
    _check_batch(packed, lengths, 1)
    check_steps(lengths, packed.shape[0])
    return _unpack(lengths, packed.swapaxes(0, 1))


@pack_rnn_sequence.gradient
def _(g: Gradient) -> None:
    rows, lengths = g.inputs[:2]
    g.emit(unpack_rnn_sequence, [g.of_output(), lengths], [g.of(rows)])


@unpack_rnn_sequence.gradient
def _(g: Gradient) -> None:
    packed, lengths = g.inputs
    g.emit(pack_rnn_sequence, [g.of_output(), lengths, g.shape_of(packed)], [g.of(packed)])


@operator("ReversePackedSegs", shape=lambda packed, lengths: packed)
def reverse_packed_segs(packed: Array, lengths: Index) -> Array:
    """Reverses each sequence of [steps, sequences, ...], and leaves its padding in place."""
    _check_batch(packed, lengths, 1)
    check_steps(lengths, packed.shape[0])
    xp, ends = namespace(packed), lengths.astype(np.int64)
    step = xp.arange(packed.shape[0]).reshape(-1, 1)
    return packed[np.where(step < ends, ends - 1 - step, step), xp.arange(lengths.shape[0])]


@reverse_packed_segs.gradient
def _(g: Gradient) -> None:
    packed, lengths = g.inputs
    g.emit(reverse_packed_segs, [g.of_output(), lengths], [g.of(packed)])
