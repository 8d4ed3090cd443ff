"""Concat and Split."""

import math

import numpy as np

from operators.arrays import as_matrix
from operators.cpu.lowering import Builder, Launcher, lowers, need, streaming
from operators.cpu.moves import copy_rows
from operators.cpu.native.kernel import Kernel, share
from operators.cpu.native.memory import pointer_to, shift
from operators.cpu.native.vectors import Pointer, lanes, load, store
from operators.cpu.program import Addresses
from operators.tensor.joins import Seam, laid_out
from operators.types import Array

_WORD = np.dtype(np.float32)  # any dtype of a multiple of its size is moved as these, bit for bit
_WIDE = 2048  # bytes of a part's row, from which the C library's copy is faster


@Kernel
def interleave(
    part: int, parts: int, scratch: int,
    whole: Pointer, rows: int, line: int, pieces: Pointer, widths: Pointer, count: int, splits: int,
) -> None:  # fmt: skip
    """Goes through the whole in order. `pieces` has the address of each part."""
    for i in share(rows, part, parts):
        inside = shift(whole, i * line)
        for number in range(count):
            width = widths[number]
            outside = shift(pointer_to(pieces[number], whole), i * width)
            target, source, at = outside if splits else inside, inside if splits else outside, 0
            while at < width:
                store(target, at, width - at, load(source, at, width - at))
                at += lanes(whole)
            inside = shift(inside, width)


def _launch(b: Launcher, whole: Array, parts: tuple[Array, ...], axis: int, splits: bool) -> None:
    matrix, widths = as_matrix(whole, axis), [math.prod(part.shape[axis:]) for part in parts]
    is_narrow = 0 < whole.nbytes < _WIDE * len(matrix) * len(parts)
    if is_narrow and whole.itemsize % _WORD.itemsize == 0:
        words, in_words = matrix.view(_WORD), np.array(widths, np.int64) * (whole.itemsize // _WORD.itemsize)
        work = streaming(whole, whole) + 2 * len(matrix) * len(parts)
        b.launch(interleave, words, *words.shape, Addresses.of(parts), in_words, len(parts), int(splits), work=work)
        return
    start = 0
    for part, width in zip(parts, widths):
        outside, inside = part.reshape(len(matrix), width), matrix[:, start : start + width]
        copy_rows(b, *((outside, inside) if splits else (inside, outside)))
        start += width


@lowers("Concat")
def _(b: Builder, *inputs: Array, seam: Seam, sparse_part: str) -> None:
    parts = laid_out(inputs, sparse_part)
    first = parts[0]
    axis = seam.axis_of(first, extra=seam.is_new)
    rest = axis + (not seam.is_new)
    around = first.dtype, first.ndim, first.shape[:axis], first.shape[rest:]
    need(all((part.dtype, part.ndim, part.shape[:axis], part.shape[rest:]) == around for part in parts))
    sizes = [1 if seam.is_new else part.shape[axis] for part in parts]
    whole = b.output(0, (*first.shape[:axis], sum(sizes), *first.shape[rest:]), first.dtype)
    _launch(b, whole, parts, axis, splits=False)
    b.constant(1, np.array(sizes, np.int32))


@lowers("Split")
def _(b: Builder, x: Array, *sizes: Array, seam: Seam, split: object) -> None:
    views = b.reference(x, *map(b.values, sizes))
    parts = tuple(b.output(position, view.shape, x.dtype) for position, view in enumerate(views))
    _launch(b, x, parts, seam.axis_of(x), splits=True)
