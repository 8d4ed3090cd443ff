"""The importer's operators that cut, pad and reshape by settings that are inputs."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where, widened
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.moves import expand, tiled
from netbuilder.onnx.exporting.rules.shapes import reshape
from netbuilder.onnx.exporting.tracing import Dim, Size, Value, emit, need_opset


def given(x: Value | None) -> Value | None:
    """An empty input stands for its default."""
    return None if x is None or 0 in x.shape else x


def length(x: Value) -> int:
    return t.fixed(t.count(x), "the length of a list of axes")


def _changed(x: Value, axes: Value | None, count: int) -> list[Dim | None]:
    """The shape of X once these axes, or else its first ones, have changed."""
    changed = range(count) if axes is None else range(x.ndim) if axes.known is None else axes.known % x.ndim
    return [None if axis in changed else size for axis, size in enumerate(x.shape)]


@rule("ONNXReshape")
def reshape_(x: Value, shape: Value) -> Value:
    sizes = [x.dim(i) if isinstance(n, int) and n == 0 and i < x.ndim else n for i, n in enumerate(t.sizes_in(shape))]
    if None not in (shown := t.shape_from(sizes)):
        return reshape(x, t.vector(sizes), shape=())[0]
    return emit("Reshape", x, cast(shape, np.int64), shape=[None if size == -1 else size for size in shown])


@rule("ONNXSqueeze")
def squeeze(x: Value, axes: Value | None = None) -> Value:
    if axes is None:
        return emit("Squeeze", x, shape=[size for size in x.shape if size != 1])
    if axes.known is not None:
        return t.squeeze(x, *axes.known.ravel().tolist())
    return emit("Squeeze", x, cast(axes, np.int64), shape=[None] * (x.ndim - length(axes)))


@rule("ONNXUnsqueeze")
def unsqueeze(x: Value, axes: Value) -> Value:
    if axes.known is not None:
        return t.unsqueeze(x, *axes.known.ravel().tolist())
    return emit("Unsqueeze", x, cast(axes, np.int64), shape=[None] * (x.ndim + length(axes)))


@rule("ONNXSlice")
def slice_(x: Value, starts: Value, ends: Value, steps: Value | None = None, axes: Value | None = None) -> Value:
    settings = [None if y is None else cast(t.flat(y), np.int64) for y in (starts, ends, given(axes), given(steps))]
    if not all(y is None or y.known is not None for y in settings):
        return emit("Slice", x, *settings, shape=_changed(x, settings[2], length(starts)))
    if x.sizes and x.ndim == 1 and settings[3] is None:
        return t.part(x, 0, t.size_in(starts), t.size_in(ends))
    return emit("Slice", x, *settings)


@rule("ONNXPad")
def pad(x: Value, pads: Value, axes: Value, value: Value | None = None, *, mode: str) -> Value:
    need_opset(19 if mode == "wrap" else 17, "padding that wraps round")
    widths, filler = cast(pads, np.int64), None if value is None else t.reshape(value, [])
    if axes.known is None and given(axes) is not None:
        need_opset(18, "padding along axes that are an input")
        return emit("Pad", x, widths, filler, axes, mode=mode, shape=[None] * x.ndim)
    chosen = list(range(x.ndim)) if given(axes) is None else [int(axis) % x.ndim for axis in t.sizes_in(axes)]
    own = dict(zip([*chosen, *(x.ndim + axis for axis in chosen)], t.sizes_in(widths)))
    every: list[Size] = [own.get(i, 0) for i in range(2 * x.ndim)]
    shape = t.shape_from(size + before + after for size, before, after in zip(x.dims, every, every[x.ndim :]))
    return emit("Pad", x, t.vector(every), filler, mode=mode, shape=shape)


rule("ONNXTile")(lambda x, repeats: tiled(x, t.sizes_in(repeats)) if x.ndim else x)


@rule("ONNXBroadcast")
def broadcast(*inputs: Value) -> Sequence[Value]:
    return [functools.reduce(lambda y, other: expand(y, t.vector(other.dims)), inputs, x) for x in inputs]


@rule("ONNXTrilu")
def triangle(x: Value, diagonal: Value | None = None, *, upper: bool) -> Value:
    k = None if diagonal is None else t.scalar(diagonal, np.int64)
    return cast(emit("Trilu", widened(x), k, upper=int(upper)), x.dtype)


@rule("ONNXReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, time_axis: int) -> Value:
    return emit("ReverseSequence", x, cast(lengths, np.int64), time_axis=time_axis, batch_axis=1 - time_axis)


rule("ONNXTake")(lambda data, places: t.take(t.flat(data), places))


@rule("ONNXPut")
def put(data: Value, updates: Value, places: Value, *, reduction: str) -> Value:
    if reduction == "mean":
        sums = ragged.scatter_rows(t.flat(widened(data)), t.flat(places), t.flat(widened(updates)), "add")
        counts = cast(ragged.occurrences(t.flat(places), sums.dim(0)) + 1, sums.dtype)
        return t.like(cast((sums if data.dtype.kind == "f" else sums - sums % counts) / counts, data.dtype), data)
    if reduction == "none":
        return t.like(ragged.assign_rows(t.flat(data), t.flat(places), t.flat(updates)), data)
    need_opset(18 if reduction in ("max", "min") else 17, f"a scatter that takes the {reduction}")
    return t.like(ragged.scatter_rows(t.flat(data), t.flat(places), t.flat(updates), reduction), data)


@rule("ONNXCompress")
def compress(x: Value, condition: Value, *, axis: int) -> Value:
    return emit("Compress", x, t.flat(condition), axis=axis, shape=_changed(x, t.vector([axis]), 0))


@rule("ONNXOneHot")
def one_hot(indices: Value, depth: Value, values: Value, *, axis: int, wrap: bool) -> Value:
    count, labels = t.size_in(cast(depth, np.int64)), t.unsqueeze(cast(indices, np.int64), -1)
    hot = where(labels < 0, labels + count * int(wrap), labels) == t.arange(count)
    return t.take(t.flat(values), t.move_axis(hot, -1, axis))


@rule("ONNXPatchPlaces")
def patch_places(
    columns: Value, image: Value, block: Value, *, strides: Sequence[int], dilations: Sequence[int], pads: Sequence[int]
) -> Sequence[Value]:
    rank, planes = length(image), columns.dim(1) // math.prod(t.sizes_in(block))
    ones, pads = [1] * rank, pads or [0] * 2 * rank
    padded = [size + before + after for size, before, after in zip(t.sizes_in(image), pads, pads[rank:])]
    places = t.reshape(t.arange(columns.dim(0) * planes), [columns.dim(0) * planes, *ones, *ones])
    for axis, (size, k, step, gap) in enumerate(zip(padded, t.sizes_in(block), strides or ones, dilations or ones)):
        starts = t.arange((size - (k - 1) * gap - 1) // step + 1) * step
        places = places * size + t.along(t.arange(k) * gap, places, 1 + axis) + t.along(starts, places, 1 + rank + axis)
    return t.like(places, columns), t.vector([columns.dim(0), planes, *padded])
