"""Between the ways of describing segments: lengths, offsets, ranges and ids."""

import numpy as np

from operators import Array, Index, Mask, operator
from operators.core.arrays import from_sizes, namespace, placeholder, to_host
from operators.core.checks import check_indices, check_rank, check_size, require
from operators.core.gradient import no_gradient
from operators.core.primitives import segment_ids
from operators.sparse.segments import (
    ByLengths,
    Segments,
    id_count,
    places,
    refuse_first,
    row_count,
    starts,
    total_length,
)


def _int32(values: Array) -> Array:
    return values.astype(np.int32)


def _bounds(lengths: Array) -> Array:
    """Where each segment starts, and where the last one ends."""
    check_rank(lengths, 1)
    require(total_length(lengths) < 2**31, "sums to more than an int32 offset can hold", lengths)
    return _int32(np.concatenate([namespace(lengths).zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)]))


def _ids(lengths: Array) -> Array:
    check_rank(lengths, 1)
    return segment_ids(lengths, total_length(lengths))


@operator("LengthsToOffsets")
def lengths_to_offsets(lengths: Index, *, include_last_offset: bool = False) -> Array:
    """Where each segment starts."""
    return _bounds(lengths)[: lengths.shape[0] + include_last_offset]


@operator("LengthsToRanges")
def lengths_to_ranges(lengths: Index) -> Array:
    """A (start, length) pair for each segment."""
    return np.stack([_bounds(lengths)[:-1], _int32(lengths)], axis=1)


@operator("LengthsToSegmentIds", sized_by=(0,))
def lengths_to_segment_ids(lengths: Index) -> Array:
    """The segment of each item: [2, 0, 1] gives [0, 0, 2]."""
    return _int32(_ids(lengths))


@operator("LengthsRangeFill", sized_by=(0,))
def lengths_range_fill(lengths: Index) -> Array:
    """The position of each item in its segment: [2, 0, 1] gives [0, 1, 0]."""
    check_rank(lengths, 1)
    return _int32(places(lengths, total_length(lengths))[1])


@operator("LengthsToWeights", sized_by=(0,))
def lengths_to_weights(lengths: Index, *, power: float = 0.5) -> Array:
    """For each item, its segment's length to the power of minus `power`."""
    return lengths[_ids(lengths)].astype(np.float32) ** -power


@operator("LengthsToShape", host_outputs=(0,))
def lengths_to_shape(lengths: Index) -> Array:
    """The shape [segments, length] of segments that are all equally long."""
    check_rank(lengths, 1)
    require(lengths.size, "is empty, so it gives no length", lengths)
    values = to_host(lengths)
    refuse_first(values != values[0], lengths, f"every length must be {values[0]} like the first")
    return np.concatenate([from_sizes(values.shape, np.int32), _int32(values[:1])])


@operator("LengthsSplit", sized_by=(1,), host_inputs=(1,))
def lengths_split(lengths: Index, parts: Index | None = None, *, n_split: int = 0) -> Array:
    """Cuts each length into `n_split` nearly equal ones, the longer first. A second input overrides `n_split`."""
    check_rank(lengths, 1)
    if parts is not None:
        check_size(parts, 1)
        n_split = int(parts.item())
    require(n_split > 0, f"n_split is {n_split}, but must be given as an argument or an input, and be at least 1")
    column = lengths.reshape(-1, 1)
    return _int32(column // n_split + (namespace(lengths).arange(n_split) < column % n_split)).ravel()


@operator("SegmentIdsToLengths", gradient_maker=no_gradient, sized_by=(0,))
def segment_ids_to_lengths(ids: Index, per_segment: Array | None = None) -> Array:
    """How often each of the sorted ids occurs. A second input has a row for each segment, and so gives their number."""
    check_rank(ids, 1)
    count = id_count(ids) if per_segment is None else row_count(per_segment)
    check_indices(ids, count, "segments")
    values = to_host(ids).astype(np.int64)
    refuse_first(np.diff(values, prepend=0) < 0, ids, "segment ids must be sorted")
    return _int32(Segments(ids, count).sizes())


@operator("SegmentIdsToRanges", sized_by=(0,))
def segment_ids_to_ranges(ids: Index, per_segment: Array | None = None) -> Array:
    """A (start, length) pair for each segment of the sorted ids. Those past the last id get (0, 0)."""
    lengths = segment_ids_to_lengths(ids, per_segment)
    first = starts(lengths)
    return np.stack([_int32(np.where(first < ids.shape[0], first, 0)), lengths], axis=1)


@operator("BooleanMaskLengths", shape=lambda lengths, mask: placeholder(lengths.shape, lengths.dtype))
def boolean_mask_lengths(lengths: Index, mask: Mask) -> Array:
    """The segments' lengths once the items whose mask is false are dropped."""
    check_rank(mask, 1)
    return ByLengths().segments(lengths, mask.shape[0], "items").sum(mask.astype(np.int64)).astype(lengths.dtype)
