"""The register tile under every product and convolution, and the packing of its right factor.

The tile finds the left factor through two lists of offsets in bytes, one for its rows and one for its depth. So that
may be any view, such as the windows of an image, and is never copied out. The right factor is packed into panels of
[depth, panel] elements, which lie `room` lines apart.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workspace.compiler.cpu.host import REGISTERS, VECTOR_BYTES
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, constant, intrinsic, least, loop, when
from workspace.compiler.ir.loops import Axes
from workspace.compiler.ir.sizes import Dim
from workspace.compiler.kernels.byte_products import add_products, is_one_instruction

_LINE_BYTES = 64
VECTORS = (
    4 if REGISTERS == 32 else 2
)  # with six rows, the sums, a line of the panel and one broadcast fill the registers


def lanes_of(dtype: str) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def steps_over(count: Any, step: Any) -> Any:
    return (count + step - 1) // step


def tile_shape(vectors: int, dtype: str) -> tuple[int, int]:
    """The rows and the vectors of the tile that best covers a width. A narrow one needs more rows to hide latency."""
    if REGISTERS == 32:
        each = -(-vectors // -(-vectors // VECTORS)) if vectors <= 3 * VECTORS else VECTORS
        rows = 6 if each == VECTORS else 8
    else:
        rows, each = (8, 1) if vectors == 1 else (4, 3) if vectors in (3, 9) else (6, VECTORS)
    is_in_halves = dtype == "i" and not is_one_instruction()  # the halves of the words need registers too
    return 4 if is_in_halves else rows, each


def axes_words(axes: Axes, itemsize: int) -> list[Dim]:
    """As `list_offsets` takes them."""
    return [len(axes) or 1, *(x for extent, stride in axes[::-1] or [(1, 0)] for x in (extent, stride * itemsize))]


def list_offsets(axes: Value, first: Value, count: Value, out: Value) -> None:
    """The offsets of `count` elements from `first` on. `axes` has a count, then extents and strides, inner first."""
    words, offsets, done = Pointer.at(axes), Pointer.at(out), Variable(0)
    run, step = words[1], words[2]
    within = Variable(first % run)
    for outer in loop(first // run, (first + count - 1) // run + 1):
        rest, start = Variable(outer), Variable(within.value * step)
        for axis in loop(1, words[0]):
            extent, left = words[2 * axis + 1], rest.value
            rest.value, start.value = left // extent, start.value + left % extent * words[2 * axis + 2]
        at, base = done.value, start.value
        length = least(run - within.value, count - at)
        for i in loop(0, length, 4):  # there is room for a few more
            offsets[at + i] = (constant(range(4)) + i) * step + base
        done.value, within.value = at + length, 0


def tile_sums(
    rows: Sequence[Pointer],
    element: Callable[[Pointer, Value], Pointer],
    depth: Any,
    b: Pointer,
    line: int,
    vectors: int,
    coming: Sequence[Value] = (),
) -> list[list[Variable]]:
    """The registers of a tile. `element` finds the k-th of a row of A.

    `coming` has an address, and how many bytes from there on to fetch for each term.
    """
    lanes = lanes_of(b.dtype.char)
    multiply_add = add_products if b.dtype == np.int32 else functools.partial(intrinsic, "fmuladd")
    sums = [[Variable(constant(0, b.dtype, lanes)) for _ in range(vectors)] for _ in rows]
    for k in loop(0, depth):
        if coming:
            for half in (0, coming[1] >> 1)[: 1 + (vectors * VECTOR_BYTES > _LINE_BYTES)]:
                (Pointer.at(coming[0] + half, np.uint8) + k * coming[1]).prefetch(2)
        right = [(b + k * line + j * lanes).load(lanes) for j in range(vectors)]
        for start, row in zip(rows, sums):
            left = element(start, k).load()
            for factor, cell in zip(right, row):
                cell.value = multiply_add(left, factor, cell.value)
    return sums


def fetching_step(line: Any, strips: Value) -> Value:
    """With which so many tiles fetch as much of B as each of them reads, in lines of so many bytes."""
    return least(steps_over(line, strips), 2 * _LINE_BYTES)


def listed_sums(
    dtype: str, height: int, vectors: int, panel: int,
    a: Value, row_offsets: Value, rows: Value, depth_offsets: Value, depth: Value, b: Value, *coming: Value,
) -> list[list[Variable]]:  # fmt: skip
    starts = [Pointer.at(a, np.uint8) + Pointer.at(row_offsets)[least(i, rows - 1)] for i in range(height)]

    def element(start: Pointer, k: Value) -> Pointer:
        return (start + (Pointer.at(depth_offsets) + k).load(steady=True)).of(dtype)

    return tile_sums(starts, element, depth, Pointer.at(b, dtype), panel, vectors, coming)


def tile(
    dtype: str, height: int, vectors: int, panel: int, is_cut: bool,
    a: Value, row_offsets: Value, depth_offsets: Value, depth: Value, b: Value,
    c: Value, c_row: Value, rows: Value, columns: Value, accumulate: Value,
) -> None:  # fmt: skip
    """C[rows, columns] = A @ B, plus C if it is to `accumulate`. If it `is_cut`, its last vector may not be whole."""
    lanes, out = lanes_of(dtype), Pointer.at(c, dtype)
    for i in range(height):
        (out + c_row * i + (vectors * lanes - 1)).prefetch()
    sums = listed_sums(dtype, height, vectors, panel, a, row_offsets, rows, depth_offsets, depth, b)
    rest = columns - (vectors - 1) * lanes
    for i, row in enumerate(sums):
        with when(rows > i):
            places = [out + c_row * i + j * lanes for j in range(vectors)]
            with when(accumulate != 0):
                for place, cell in zip(places, row):
                    cell.value += place.load_first(rest, lanes) if is_cut and cell is row[-1] else place.load(lanes)
            for place, cell in zip(places, row):
                place.store_first(rest, cell.value) if is_cut and cell is row[-1] else place.store(cell.value)


def pack_lines(
    dtype: str, panel: int, b: Value, offsets: Value, depth: Value, columns: Value, out: Value, room: Value
) -> None:
    """From lines that are contiguous, at listed offsets."""
    lanes, whole = lanes_of(dtype), columns - columns % panel
    for first in loop(0, depth, 4):  # a few lines at a time, so that both sides are taken nearly in order
        for j in loop(0, whole, panel):
            for k in loop(first, least(first + 4, depth)):
                line = Pointer.at(b + Pointer.at(offsets)[k], dtype) + j
                (Pointer.at(b + Pointer.at(offsets)[least(k + 8, depth - 1)], dtype) + j).prefetch()
                (Pointer.at(out, dtype) + j * room + k * panel).store(line.load(panel))
    for j in loop(whole, columns, lanes):
        for k in loop(0, depth):
            line = Pointer.at(b + Pointer.at(offsets)[k], dtype) + j
            (Pointer.at(out, dtype) + whole * room + (j - whole) + k * panel).store(line.load_first(columns - j, lanes))


def transposed(lines: Sequence[Value]) -> list[Value]:
    square, side, block = list(lines), len(lines), 1
    while block < side:
        low = [side + i - block if i & block else i for i in range(side)]
        high = [side + i if i & block else i + block for i in range(side)]
        for i in (i for i in range(side) if not i & block):
            upper, lower = square[i], square[i + block]
            square[i], square[i + block] = upper.shuffled(low, lower), upper.shuffled(high, lower)
        block *= 2
    return square


def pack_columns(
    dtype: str, panel: int, b: Value, stride: Value, depth: Value, columns: Value, out: Value, room: Value
) -> None:
    """From columns that are contiguous, `stride` elements apart. It writes whole squares of one vector's side."""
    lanes = lanes_of(dtype)
    for j in loop(0, columns, lanes):
        starts = [Pointer.at(b, dtype) + least(j + i, columns - 1) * stride for i in range(lanes)]
        target = Pointer.at(out, dtype) + (j - j % panel) * room + j % panel
        for k in loop(0, depth, lanes):
            for i, line in enumerate(transposed([(start + k).load_first(depth - k, lanes) for start in starts])):
                (target + k * panel + i * panel).store(line)
