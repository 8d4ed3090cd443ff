"""Joining, cutting, repeating and reordering tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Dim, Size, Value, emit, emit_many
from operators.core.arrays import placeholder
from operators.core.types import Ints
from operators.tensor.joins import Seam


def _axis(seam: Seam, x: Value, extra: int = 0) -> int:
    return seam.axis_of(placeholder((0,) * x.ndim, x.dtype), extra)


@rule("Concat", "DepthConcat")
def concat(*parts: Value, seam: Seam, sparse_part: str) -> Sequence[Value]:
    if sparse_part:
        return ()
    axis = _axis(seam, parts[0], seam.is_new)
    pieces = [t.unsqueeze(x, axis) for x in parts] if seam.is_new else parts
    return t.concat(pieces, axis), cast(t.vector([x.dim(axis) for x in pieces]), np.int32)


@rule("Split", "DepthSplit")
def split_(x: Value, sizes: Value | None = None, *, seam: Seam, split: Ints, outputs: int) -> Sequence[Value]:
    axis = _axis(seam, x)
    widths = t.sizes_in(sizes) if sizes is not None else list(split) or [x.dim(axis) // outputs] * outputs
    shapes = [[*x.shape[:axis], width, *x.shape[axis + 1 :]] for width in t.shape_from(widths)]
    parts = emit_many("Split", outputs, x, t.vector(widths), axis=axis, shapes=shapes)
    return [t.squeeze(part, axis) for part in parts] if seam.is_new else parts


def _bound(given: Size, size: Size) -> Size:
    """In Caffe2, -1 is the very end."""
    if isinstance(given, int):
        return given if given >= 0 else t.END if given == -1 else given + 1
    return where(given < 0, given + size + 1, given)


@rule("Slice")
def slice_(x: Value, *bounds: Value, starts: Ints, ends: Ints) -> Value:
    for axis, (start, end) in enumerate(zip(*(map(t.sizes_in, bounds) if bounds else (starts, ends)))):
        x = t.part(x, axis, _bound(start, x.dim(axis)), _bound(end, x.dim(axis)))
    return x


def tiled(x: Value, repeats: Sequence[Size]) -> Value:
    return emit("Tile", x, t.vector(repeats), shape=t.shape_from(size * n for size, n in zip(x.dims, repeats)))


@rule("Tile")
def tile(x: Value, count: Value | None = None, along: Value | None = None, *, tiles: int, axis: int) -> Value:
    copies, chosen = tiles if count is None else t.size_in(count), axis if along is None else t.size_in(along)
    if along is None and not -x.ndim <= axis < x.ndim:
        chosen = 0  # as the operator does
    if isinstance(chosen, int):
        return tiled(x, [copies if position == chosen % x.ndim else 1 for position in range(x.ndim)])
    return tiled(x, t.sizes_in(where(t.arange(x.ndim) == chosen % x.ndim, t.vector([copies]), 1)))


rule("NumpyTile")(lambda x, repeats: tiled(x, t.sizes_in(repeats)) if x.ndim else x)


def _broadcast(a: Dim | None, b: Dim | None) -> Dim | None:
    others = {dim for dim in (a, b) if dim != 1} or {1}
    return others.pop() if len(others) == 1 else next((dim for dim in others if isinstance(dim, int)), None)


@rule("Expand")
def expand(x: Value, shape: Value) -> Value:
    sizes: list[Any] = t.sizes_in(shape)
    sizes = [size if isinstance(dim, str) else abs(size) for size, dim in zip(sizes, t.shape_from(sizes))]  # -1 is as 1
    pairs = itertools.zip_longest(reversed(x.shape), reversed(t.shape_from(sizes)), fillvalue=1)
    result = [_broadcast(own, new) for own, new in pairs][::-1]
    return x if tuple(result) == x.shape else emit("Expand", x, t.vector(sizes), shape=result)


rule("Transpose")(lambda x, axes: t.transpose(x, *(axes or reversed(range(x.ndim)))))
