"""The three ways of cutting rows into segments, and the reductions over them."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from operators.core.arrays import along_rows, namespace, to_host
from operators.core.checks import check_indices, check_lengths, check_rank, check_shape, require
from operators.core.context import Context
from operators.core.errors import BadInput
from operators.core.primitives import segment_ids, segment_max, segment_sum
from operators.core.stand_ins import primitive
from operators.core.types import Array, Shape


class Segments(NamedTuple):
    """Row i belongs to the segment `ids[i]`, one of `total`."""

    ids: Array
    total: int

    def sum(self, rows: Array) -> Array:
        return segment_sum(at_least_float32(rows), self.ids, self.total).astype(rows.dtype, copy=False)

    def mean(self, rows: Array) -> Array:
        return self.per_row(self.sum(at_least_float32(rows))).astype(rows.dtype, copy=False)

    def max(self, rows: Array) -> Array:
        """An empty segment gives 0."""
        largest = segment_max(at_least_float32(rows), self.ids, self.total)
        return np.where(along_rows(self.sizes() > 0, largest), largest, 0).astype(rows.dtype, copy=False)

    def sizes(self) -> Array:
        return segment_sum(namespace(self.ids).ones(self.ids.shape[0], np.int64), self.ids, self.total)

    def per_row(self, totals: Array) -> Array:
        """Each segment's value divided by its size. An empty segment keeps its value."""
        sizes = np.maximum(self.sizes(), 1).astype(np.promote_types(totals.dtype, np.float32))
        return (totals / along_rows(sizes, totals)).astype(totals.dtype, copy=False)


@dataclass(frozen=True)
class Cut:
    """How a family reads its last input. The fields of a subclass are that family's arguments."""

    family: ClassVar[str]
    words: ClassVar[str]

    def count(self, key: Array) -> int:
        """The number of segments."""
        raise NotImplementedError

    def segments(self, key: Array, items: int, of: str = "rows") -> Segments:
        """Checks that `key` cuts that many items."""
        raise NotImplementedError

    def items(self, key: Array) -> int:
        return row_count(key)

    def segments_of_gradient(self, key: Array, dy: Array, items: int) -> Segments:
        segments = self.segments(key, items)
        check_rows(dy, segments.total, "segments")
        return segments


@dataclass(frozen=True)
class ByLengths(Cut):
    family = "Lengths"
    words = "each run of `lengths[i]` rows"

    def count(self, key: Array) -> int:
        check_rank(key, 1)
        return key.shape[0]

    def segments(self, key: Array, items: int, of: str = "rows") -> Segments:
        check_lengths(key, items, of)
        return Segments(segment_ids(key, items), key.shape[0])

    def items(self, key: Array) -> int:
        return total_length(key)


@dataclass(frozen=True)
class BySortedIds(Cut):
    family = "SortedSegment"
    words = "each run of rows with one segment id"

    def count(self, key: Array) -> int:
        return id_count(key)

    def segments(self, key: Array, items: int, of: str = "rows") -> Segments:
        check_shape(key, (items,))
        ids = to_host(key).astype(np.int64)
        steps = np.diff(ids, prepend=-1)
        refuse_first((steps < 0) | (steps > 1) | (ids < 0), key, "segment ids must start at 0 and rise without gaps")
        return Segments(key, self.count(key))


@dataclass(frozen=True)
class ByUnsortedIds(Cut):
    num_segments: int = -1

    family = "UnsortedSegment"
    words = "the rows that share a segment id"

    def count(self, key: Array) -> int:
        return self.num_segments if self.num_segments >= 0 else id_count(key)

    def segments(self, key: Array, items: int, of: str = "rows") -> Segments:
        check_shape(key, (items,))
        count = self.count(key)
        check_indices(key, count, "segments")
        return Segments(key, count)

    def segments_of_gradient(self, key: Array, dy: Array, items: int) -> Segments:
        return ByUnsortedIds(row_count(dy)).segments(key, items)


def one_row_per_id(rows: Array, ids: Array) -> Array:
    """Rows that are laid out as their ids are, which may have any rank, along one axis."""
    row = rows.shape[ids.ndim :]
    check_shape(rows, ids.shape + row)
    return rows.reshape(ids.size, *row)


def at_least_float32(rows: Array) -> Array:
    return rows.astype(np.float32) if rows.dtype == np.float16 else rows


def row_count(x: Array) -> int:
    check_rank(x, 1, or_more=True)
    return x.shape[0]


@primitive
def id_count(ids: Array) -> int:
    """One more than the largest id."""
    return max(int(to_host(ids.max())) + 1, 0) if ids.size else 0


@primitive
def total_length(lengths: Array) -> int:
    """The sum of `lengths`, none of which may be negative."""
    values = to_host(lengths)
    refuse_first(values < 0, lengths, "a length cannot be negative")
    require(values.sum(dtype=np.float64) < 2**62, "sums to more than any tensor can hold", lengths)
    return int(values.sum())


def check_rows(x: Array, count: int, of: str) -> None:
    require(row_count(x) == count, f"has {x.shape[0]} rows, but there are {count} {of}", x)


def refuse_first(faults: Array, subject: Array, rule: str) -> None:
    """Names the first element of `subject` at which `faults` is true, if there is one."""
    if bool(faults.any()):
        position = int(np.argmax(to_host(faults)))
        raise BadInput(f"holds {to_host(subject).ravel()[position]} at position {position}, but {rule}", subject)


def look_up(table: Array, indices: Array) -> Array:
    """The rows of a table, for a vector of checked indices."""
    check_rank(indices, 1)
    check_indices(indices, row_count(table))
    return np.take(table, indices, axis=0)


def weighted(rows: Array, weights: Array) -> Array:
    check_shape(weights, (row_count(rows),))
    return rows * along_rows(weights.astype(rows.dtype, copy=False), rows)


def starts(lengths: Array) -> Array:
    """[2, 0, 1] gives [0, 2, 2], in int64."""
    wide = lengths.astype(np.int64)
    return np.cumsum(wide) - wide


def places(lengths: Array, total: int) -> tuple[Array, Array]:
    """For each of `total` items, its segment and its position in it. The lengths have been checked."""
    ids = segment_ids(lengths, total)
    return ids, namespace(lengths).arange(total) - starts(lengths)[ids]


def spans(first: Array, lengths: Array) -> Array:
    """The positions `first[i]` to `first[i] + lengths[i] - 1`, for each i in turn."""
    ids, offsets = places(lengths, total_length(lengths))
    return first[ids].astype(np.int64) + offsets


def filled(context: Context, shape: Shape, dtype: np.dtype[Any], value: float = 0) -> Array:
    """A new tensor of `value`, or of empty strings."""
    tensor = context.empty(shape, dtype)
    tensor.fill(b"" if dtype.kind == "O" else dtype.type(value))
    return tensor
