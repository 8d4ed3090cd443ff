"""Finds the results that Winograd's form has spoilt, and works them out directly.

The form adds a pixel to products that its windows do not need, and takes it out again. That fails for a NaN or an
infinity, and a huge pixel leaves its rounding error behind. Either way the products dwarf some of the results.
"""

import math

from operators.cpu.native.bits import nonzero_bits
from operators.cpu.native.kernel import inlined, shared
from operators.cpu.native.memory import given, pointer_to, shift
from operators.cpu.native.minimal_filters import POINTS, SPAN, TILE, six
from operators.cpu.native.tile import tile
from operators.cpu.native.vectors import (
    Pointer,
    absolute,
    fma,
    lanes,
    largest,
    load,
    load_whole,
    maximum,
    splat,
    store,
    store_whole,
    where,
)
from operators.cpu.native.windows import Sizes

# How many times a result may go into the sum of its 36 products' sizes. Ordinary data stays ten times below these.
MOST_FOR_PIXELS, MOST_FOR_WEIGHTS = 1024, 4096


@inlined
def _reaches(values: Pointer, count: int, least: float) -> bool:
    for c in range(0, count, lanes(values)):
        sizes = absolute(load(values, c, count - c))
        if nonzero_bits(where(sizes < least, 0.0, sizes)):
            return True
    return False


@inlined
def is_spoilt(
    products: Pointer, matrix: int, count: int, most: int, results: Pointer, rows: int, down: int, columns: int,
    across: int,
) -> bool:  # fmt: skip
    """Whether at some place of a square of results, all `count` channels are too small for their products."""
    peaks = splat(products, 0.0)
    for c in range(0, count, lanes(products)):
        sizes = splat(products, 0.0)
        for at in range(c, c + POINTS * matrix, SPAN * matrix):
            m = six(products, at, matrix)
            sizes += absolute(m[0]) + absolute(m[1]) + absolute(m[2]) + absolute(m[3]) + absolute(m[4]) + absolute(m[5])
        peaks = maximum(peaks, sizes)
    least = largest(peaks) / most
    if not 0 < least < math.inf:
        return least != 0
    for i in range(rows):
        for j in range(columns):
            if not _reaches(shift(results, i * down + j * across), count, least):
                return True
    return False


@shared
def redo_tile(
    y: Pointer, sums: Pointer, matrix: int, image: Pointer, taps: Pointer, bias: Pointer, s: Sizes, top: int, left: int,
    count: int, panel: int, zero: Pointer,
) -> None:  # fmt: skip
    """`taps` is [9, channels, panel]. With no `zero` to stand for the padding, that is left out of the sums."""
    columns, nothing = min(TILE, s.out_width - left), pointer_to(0, y)
    for i in range(min(TILE, s.out_height - top)):
        for j in range(columns):
            for c in range(0, panel, lanes(y)):
                store_whole(sums, j * matrix + c, load(bias, c, count - c if given(bias) else 0))
        for tap in range(9):
            row, column = top + i + tap // 3 - s.top, left + tap % 3 - s.left
            first = min(max(-column, 0), columns) if 0 <= row < s.height else columns
            edges = 0, first, min(max(s.width - column, first), columns), columns
            for run in range(3):  # the padding on the left, the image, and the padding on the right
                if edges[run] < edges[run + 1] and (run == 1 or given(zero)):
                    pixels = shift(image, (row * s.width + column + first) * s.channels) if run == 1 else zero
                    step = 1 if run == 1 else 0
                    tile(
                        pixels, step * s.channels, step, shift(taps, tap * s.channels * panel), s.channels,
                        shift(sums, edges[run] * matrix), matrix, nothing, True, edges[run + 1] - edges[run], panel,
                    )  # fmt: skip
        for j in range(columns):
            for c in range(0, count, lanes(y)):
                store(y, (i * s.out_width + j) * s.out_channels + c, count - c, load_whole(sums, j * matrix + c))


@shared
def add_to_filter(sums: Pointer, image: Pointer, slopes: Pointer, s: Sizes, top: int, left: int, count: int) -> None:
    """Adds a tile's share to `count` channels of one filter's gradient, which is [9, channels]."""
    for tap in range(9):
        for c in range(0, count, lanes(sums)):
            own = splat(sums, 0.0)
            for i in range(top, min(top + TILE, s.out_height)):
                for j in range(left, min(left + TILE, s.out_width)):
                    row, column = i + tap // 3 - s.top, j + tap % 3 - s.left
                    inside = 0 <= row < s.height and 0 <= column < s.width
                    pixel = load(image, (row * s.width + column) * s.channels + c, count - c if inside else 0)
                    own = fma(pixel, slopes[(i * s.out_width + j) * s.out_channels], own)
            at = tap * s.channels + c
            store(sums, at, count - c, load(sums, at, count - c) + own)
