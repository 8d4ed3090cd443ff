"""Operators that only move or repeat elements: copies, reshapes and fills."""

from typing import Any

import numpy as np

from operators.cpu.lowering import Builder, Launcher, lowers, need, need_floats, streaming
from operators.cpu.native.kernel import Kernel, share, vector_share
from operators.cpu.native.memory import copy_bytes, real, shift
from operators.cpu.native.vectors import Pointer, lanes, splat, store
from operators.tensor.extent import Extent
from operators.types import Array


@Kernel
def copy(
    part: int, parts: int, scratch: int,
    target: Pointer, target_row: int, source: Pointer, source_row: int, rows: int, width: int,
) -> None:  # fmt: skip
    if rows == 1:
        first, last = width * part // parts, width * (part + 1) // parts
        copy_bytes(shift(target, first), shift(source, first), last - first)
    else:
        for i in share(rows, part, parts):
            copy_bytes(shift(target, i * target_row), shift(source, i * source_row), width)


def copy_rows(b: Launcher, target: Array, source: Array) -> None:
    """Between two matrices whose rows are contiguous."""
    if target.size:
        to, origin = target.view(np.uint8), source.view(np.uint8)
        work = streaming(to, origin) + 4 * len(to)
        b.launch(copy, to, to.strides[0], origin, origin.strides[0], *to.shape, work=work)


def launch_copy(b: Launcher, target: Array, source: Array) -> None:
    if target.ctypes.data != source.ctypes.data:
        copy_rows(b, target.reshape(1, -1), source.reshape(1, -1))


def snapshot(b: Builder, x: Array) -> Array:
    """A copy that no other operator will change."""
    launch_copy(b, copy := b.private(x.shape, x.dtype), x)
    return copy


@Kernel
def fill(part: int, parts: int, scratch: int, out: Pointer, size: int, value: Pointer, factor: int) -> None:
    filler = splat(out, value[0] * real(factor))
    for i in vector_share(size, lanes(out), part, parts):
        store(out, i, size - i, filler)


def launch_fill(b: Launcher, out: Array, value: Array | float, factor: float = 1.0) -> None:
    source = value if isinstance(value, np.ndarray) else np.array(value, out.dtype)
    b.launch(fill, out, out.size, source, factor, work=streaming(out))


@lowers("ConstantFill")
def _(b: Builder, *like: Array, extent: Extent, value: Any, dtype: int | None, dtype_of_input: bool) -> None:
    need(len(like) < 2 and not extent.input_as_shape and isinstance(value, (int, float, type(None))))
    (result,) = b.reference(*like)
    need_floats(result)
    launch_fill(b, b.output(0, result.shape, result.dtype, over=like), value or 0)


def _copy_as(b: Builder, x: Array, like: Array) -> None:
    launch_copy(b, b.output(0, like.shape, x.dtype, over=(x,)), x)


for _name in ("Copy", "StopGradient"):
    lowers(_name)(lambda b, x: _copy_as(b, x, x))
for _name in ("FlattenToVec", "ResizeLike"):
    lowers(_name)(lambda b, x, *like: _copy_as(b, x, *b.reference(x, *like)))
for _name in ("ExpandDims", "Squeeze"):
    lowers(_name)(lambda b, x, *, dims: _copy_as(b, x, *b.reference(x)))
lowers("Flatten")(lambda b, x, *, axis: _copy_as(b, x, *b.reference(x)))


@lowers("Reshape")
def _(b: Builder, x: Array, *sizes: Array, shape: object) -> None:
    reshaped, old_shape = b.reference(x, *map(b.values, sizes))
    _copy_as(b, x, reshaped)
    b.constant(1, old_shape)
