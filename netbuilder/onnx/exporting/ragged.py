"""Segments and scatters on traced values."""

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.tracing import Size, Value, current_opset, emit, emit_many


def scatter_rows(table: Value, ids: Value, rows: Value, reduction: str = "none") -> Value:
    """Writes `rows[i]` to `table[ids[i]]`, or combines the two. Only a `reduction` allows an id to repeat."""
    if reduction == "none":
        return emit("ScatterND", table, t.unsqueeze(cast(ids, np.int64), 1), rows)
    if table.dtype == np.float16:  # onnxruntime reduces only in wider types
        return cast(scatter_rows(cast(table, np.float32), ids, cast(rows, np.float32), reduction), np.float16)
    # Not ScatterND: in onnxruntime its threads race when ids repeat.
    cells = t.expand(t.along(t.as_indices(ids), rows), rows.dims)
    return emit("ScatterElements", table, cells, rows, axis=0, reduction=reduction)


def segment_sum(rows: Value, ids: Value, segments: Size) -> Value:
    return scatter_rows(t.full([segments, *rows.dims[1:]], 0, rows.dtype), ids, rows, "add")


def segment_max(rows: Value, ids: Value, segments: Size) -> Value:
    """For ids that do not fall. An empty segment gives -inf."""
    if current_opset() >= 18:
        return scatter_rows(t.full([segments, *rows.dims[1:]], -np.inf, rows.dtype), ids, rows, "max")
    lengths = occurrences(ids, segments)  # no scatter takes a maximum yet
    return t.reduce("ReduceMax", packed(lengths, rows, largest(lengths, 1), -np.inf)[0], 1)


def occurrences(ids: Value, segments: Size) -> Value:
    return segment_sum(t.full(ids.dims, 1, np.int64), ids, segments)


def total_length(lengths: Value) -> Size:
    return t.total(cast(lengths, np.int64), keepdims=True)


def starts(lengths: Value) -> Value:
    return t.cumsum(cast(lengths, np.int64), exclusive=True)


def segment_ids(lengths: Value, items: Size) -> Value:
    """[2, 0, 1] gives [0, 0, 2]: an item's id is the number of segments that end at or before it."""
    ends = occurrences(t.cumsum(cast(lengths, np.int64)), items + 1)
    return t.reshape(t.part(t.cumsum(ends), 0, 0, -1), [items])


def places(lengths: Value, items: Size) -> tuple[Value, Value]:
    """For each item, its segment and its position in it."""
    ids = segment_ids(lengths, items)
    return ids, t.arange(items) - t.take(starts(lengths), ids)


def largest(numbers: Value, least: int) -> Size:
    """The largest integer, and `least` if that is larger or there are none."""
    return t.reduce("ReduceMax", t.concat([cast(t.flat(numbers), np.int64), t.vector([least])]), keepdims=True)


def id_count(ids: Value) -> Size:
    return largest(ids, -1) + 1


def unique(values: Value) -> tuple[Value, Value, Value]:
    """A vector's distinct values in order, where each first occurs, and each element's position among them."""
    wide = cast(values, np.int64) if values.dtype.kind in "biu" else values
    shared = Value(np.int64, [None]).shape
    distinct, first, inverse = emit_many("Unique", 3, wide, sorted=1, shapes=[shared, shared, values.shape])
    return cast(distinct, values.dtype), first, inverse


def assign_rows(table: Value, ids: Value, rows: Value) -> Value:
    """Of a repeated id the last one wins, which ONNX's scatters do not promise."""
    last = ids.dim(0) - 1
    distinct, from_the_end, _ = unique(t.take(ids, last - t.arange(ids.dim(0))))
    return scatter_rows(table, distinct, t.take(rows, last - from_the_end))


def packed(lengths: Value, rows: Value, steps: Size, padding: float = 0) -> tuple[Value, Value]:
    """[segments, steps, ...], and a mask of what is not padding."""
    present = t.arange(steps) < t.unsqueeze(cast(lengths, np.int64), 1)
    filler = t.full([1, *rows.dims[1:]], b"" if rows.dtype == object else padding, rows.dtype)
    positions = where(present, t.unsqueeze(starts(lengths), 1) + t.arange(steps), -1)
    return t.take(t.concat([rows, filler]), positions), present
