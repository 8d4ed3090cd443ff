"""Reshaping, indexing and reducing traced values, whose sizes may be known only in a run."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from netbuilder.onnx.exporting.arithmetic import cast, widened
from netbuilder.onnx.exporting.tracing import (
    Dim,
    Size,
    Unsupported,
    Value,
    as_value,
    constant,
    current_opset,
    emit,
    emit_many,
)

END = np.iinfo(np.int64).max


def _holding(y: Value, sizes: list[Size] | None) -> Value:
    """Follows sizes through the nets that put shapes together, so that those which are fixed stay known."""
    if sizes is not None and all(isinstance(size, int) for size in sizes):
        return constant(np.reshape(sizes, [fixed(size, "a shape's length") for size in y.shape]), y.dtype)
    y.sizes = y.sizes or sizes
    return y


def fixed(size: "Size | Dim", what: str) -> int:
    """A size that ONNX wants as an attribute."""
    if not isinstance(size, int):
        raise Unsupported(f"{what} must be known when it is exported, but depends on the run")
    return size


def at_least(size: Size, least: int) -> Size:
    return max(size, least) if isinstance(size, int) else np.maximum(size, least)


def at_most(size: Size, most: Size) -> Size:
    return min(size, most) if isinstance(size, int) and isinstance(most, int) else np.minimum(size, most)


def shape_from(sizes: Iterable[Size]) -> list[Dim | None]:
    return [size if isinstance(size, int) else size.measures for size in sizes]


def vector(sizes: Sequence[Size]) -> Value:
    if all(isinstance(size, int) for size in sizes):
        return constant(sizes, np.int64)
    parts = [as_value([size]) if isinstance(size, int) else size for size in sizes]
    joined = emit("Concat", *parts, axis=0) if parts[1:] else parts[0]
    joined.sizes = list(sizes)
    return joined


def sizes_in(x: Value) -> list[Size]:
    """The elements of a short tensor of integers."""
    if x.known is not None:
        return [int(size) for size in x.known.ravel()]
    if x.sizes is not None:
        return list(x.sizes)
    elements = cast(flat(x), np.int64)
    return [part(elements, 0, i, i + 1) for i in range(fixed(count(x), "the length of a list of sizes"))]


def size_in(x: Value) -> Size:
    """The one element of a tensor of integers."""
    return sizes_in(reshape(x, [1]))[0]


def scalar(x: Any, dtype: DTypeLike) -> Value:
    return reshape(cast(x, dtype), [])


def count(x: Value, start: int = 0, stop: int | None = None) -> Size:
    """The number of elements, or of positions in a run of axes."""
    return math.prod(x.dims[start:stop])


def reshape(x: Value, sizes: Sequence[Size]) -> Value:
    shape, numbers = shape_from(sizes), [size for size in sizes if isinstance(size, int)]
    if tuple(shape) == x.shape:
        return x
    if x.known is not None and len(numbers) == len(sizes):
        return constant(x.known.reshape(numbers))
    if len(numbers) == len(sizes) - 1 and 0 not in numbers:
        return emit("Reshape", x, [size if isinstance(size, int) else -1 for size in sizes], shape=shape)
    return _holding(emit("Reshape", x, vector(sizes), allowzero=1, shape=shape), x.sizes)


def like(x: Value, other: Value) -> Value:
    return reshape(x, other.dims)


def flat(x: Value) -> Value:
    return reshape(x, [count(x)])


def matrix(x: Value, axis: int = 1) -> Value:
    return reshape(x, [count(x, 0, axis), count(x, axis)])


def unsqueeze(x: Value, *axes: int) -> Value:
    if x.known is not None:
        return constant(np.expand_dims(x.known, axes))
    return _holding(emit("Unsqueeze", x, list(axes)), x.sizes) if axes else x


def squeeze(x: Value, *axes: int) -> Value:
    shape = [dim for axis, dim in enumerate(x.shape) if axis not in axes and axis - x.ndim not in axes]
    if x.known is not None:
        return constant(x.known.squeeze(axes))
    return _holding(emit("Squeeze", x, list(axes), shape=shape), x.sizes) if axes else x


def along(x: Value, other: Value, axis: int = 0) -> Value:
    """One element for each position on an axis of `other`, shaped to broadcast against it."""
    return unsqueeze(flat(x), *range(1, other.ndim - axis))


def transpose(x: Value, *axes: int) -> Value:
    if axes == tuple(range(x.ndim)):
        return x
    return emit("Transpose", x, perm=axes) if x.known is None else constant(x.known.transpose(axes))


def move_axis(x: Value, source: int, target: int) -> Value:
    axes = [axis for axis in range(x.ndim) if axis != source % x.ndim]
    axes.insert(target % x.ndim, source % x.ndim)
    return transpose(x, *axes)


def concat(parts: Sequence[Value], axis: int = 0) -> Value:
    if all(x.known is not None for x in parts):
        return constant(np.concatenate([x.known for x in parts], axis))
    joined = parts[0] if len(parts) == 1 else emit("Concat", *parts, axis=axis)
    if joined.ndim == 1 and joined.dtype.kind == "i" and all(x.known is not None or x.sizes for x in parts):
        joined.sizes = [size for x in parts for size in sizes_in(x)]
    return joined


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return concat([unsqueeze(x, axis) for x in parts], axis)


def part(x: Value, axis: int, start: Size, stop: Size) -> Value:
    """`x[start:stop]` along an axis."""
    axis, length = axis % x.ndim, x.shape[axis]
    if not (isinstance(start, int) and isinstance(stop, int)):
        shape = [*x.shape[:axis], None, *x.shape[axis + 1 :]]
        return emit("Slice", x, vector([start]), vector([stop]), [axis], shape=shape)
    if start == 0 and stop in (END, length):
        return x
    if x.known is not None:
        return constant(x.known[(slice(None),) * axis + (slice(start, stop),)])
    size = len(range(length)[start:stop]) if isinstance(length, int) else None
    y = emit("Slice", x, [start], [stop], [axis], shape=[*x.shape[:axis], size, *x.shape[axis + 1 :]])
    return _holding(y, x.sizes[start:stop] if x.sizes and x.ndim == 1 else None)


def equal_parts(x: Value, axis: int, parts: int) -> list[Value]:
    width = x.dim(axis) // parts
    return [part(x, axis, i * width, (i + 1) * width) for i in range(parts)]


def as_indices(x: Value) -> Value:
    return x if x.dtype in (np.int32, np.int64) else cast(x, np.int64)


def take(x: Value, indices: Any, axis: int = 0) -> Value:
    if x.dtype == object and x.ndim > 1:  # onnxruntime copies only the first string of each slice
        return take(flat(x), take(like(arange(count(x)), x), indices, axis))
    ids = as_indices(as_value(indices))
    y = emit("Gather", x, ids, axis=axis)
    is_listed = x.sizes and x.ndim == 1 and ids.known is not None and ids.ndim < 2
    return _holding(y, [sizes_in(x)[i] for i in sizes_in(ids)] if is_listed else None)


def compress(x: Value, mask: Value) -> Value:
    """The rows where the mask is true."""
    return emit("Compress", x, mask, axis=0, shape=[None, *x.shape[1:]])


def expand(x: Value, sizes: Sequence[Size]) -> Value:
    """X, which fits `sizes`, repeated to fill them."""
    shape = shape_from(sizes)
    return x if tuple(shape) == x.shape else emit("Expand", x, vector(sizes), shape=shape)


def full(sizes: Sequence[Size], element: Any, dtype: DTypeLike) -> Value:
    return expand(cast(element, dtype), sizes)


def arange(size: Size) -> Value:
    if isinstance(size, int) and size <= 1024:
        return constant(np.arange(size, dtype=np.int64))
    return emit("Range", np.int64(0), scalar(size, np.int64), np.int64(1), shape=shape_from([size]))


def pad(x: Value, before: Sequence[Size], after: Sequence[Size], element: float = 0) -> Value:
    """Pads the last axes."""
    if all(isinstance(size, int) and size == 0 for size in (*before, *after)):
        return x
    rest: list[Size] = [0] * (x.ndim - len(before))
    shape = shape_from(size + a + b for size, a, b in zip(x.dims, [*rest, *before], [*rest, *after]))
    return emit("Pad", x, vector([*rest, *before, *rest, *after]), cast(element, x.dtype), shape=shape)


def cumsum(x: Value, axis: int = 0, exclusive: bool = False) -> Value:
    return cast(emit("CumSum", widened(x), np.int64(axis), exclusive=int(exclusive)), x.dtype)


def matmul(a: Value, b: Value) -> Value:
    return cast(emit("MatMul", widened(a), widened(b)), a.dtype)


def top(x: Value, k: Size, axis: int) -> list[Value]:
    """The k largest along an axis, and their positions. Of equal ones the earlier comes first."""
    shape = [*x.shape[:axis], *shape_from([k]), *x.shape[axis + 1 :]]
    values, places = emit_many("TopK", 2, widened(x), vector([k]), axis=axis, shapes=[shape, shape])
    return [cast(values, x.dtype), places]


def _axes(x: Value, axes: int | Iterable[int] | None) -> list[int]:
    return [axis % x.ndim for axis in (range(x.ndim) if axes is None else [axes] if isinstance(axes, int) else axes)]


def reduce(kind: str, x: Value, axes: int | Iterable[int] | None = None, keepdims: bool = False) -> Value:
    if not (listed := _axes(x, axes)):
        return x
    if widened(x) is not x:
        return cast(reduce(kind, widened(x), axes, keepdims), x.dtype)
    if kind == "ReduceSum" or current_opset() >= 18:
        return emit(kind, x, listed, keepdims=int(keepdims))
    return emit(kind, x, axes=listed, keepdims=int(keepdims))


def total(x: Value, axes: int | Iterable[int] | None = None, keepdims: bool = False) -> Value:
    """Bools are counted."""
    return reduce("ReduceSum", cast(x, np.int64) if x.dtype == bool else x, axes, keepdims)


def mean(x: Value, axes: int | Iterable[int] | None = None, keepdims: bool = False) -> Value:
    """The mean of no elements is 0, which ONNX leaves undefined."""
    listed = _axes(x, axes)
    size = math.prod(x.dim(axis) for axis in listed)
    if isinstance(size, int) and size:
        return reduce("ReduceMean", x, listed, keepdims)
    wide = np.promote_types(x.dtype, np.float32)  # float16 cannot count a large batch
    return cast(total(cast(x, wide), listed, keepdims) / scalar(at_least(size, 1), wide), x.dtype)
