"""3×3 convolution in Winograd's form F(2×2, 3×3): 16 matrix products, where the direct form takes 36.

In this smallest form an output is computed from its own window alone. So a NaN or a huge pixel stays there, and windows
of one flat colour tie exactly, which the gradients of MaxPool and Relu depend on. Only an infinity would turn into NaN,
so a tile whose results are not finite is computed again directly.
"""

import itertools
from collections.abc import Sequence

from workspace.compiler.cpu.launch import Kernel, Launch
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, constant, intrinsic, least, loop, when
from workspace.compiler.ir.loops import MinimalFilter
from workspace.compiler.ir.sizes import hint, rounded_up
from workspace.compiler.kernels.tiles import VECTORS, lanes_of, tile_shape, tile_sums

_POINTS = 16
_SKEW = 16  # elements between the 16 matrices, so that they do not all fall in one set of the cache
_NARROW, _FEW_TILES, _MANY_TILES = 64, 24, 48  # a block's transformed inputs stay in L1 if its channels are few


def _of_input(d: Sequence[Value]) -> list[Value]:
    return [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]]


def _to_output(m: Sequence[Value]) -> list[Value]:
    return [m[0] + m[1] + m[2], m[1] - m[2] - m[3]]


class _Images:
    def __init__(self, dtype: str, channels: int, words: Value) -> None:
        x, transformed, taps, y, self.height, self.width, self.filters = (
            (Pointer.at(words) + i).load(steady=True) for i in range(7)
        )
        self.x, self.transformed, self.taps, self.y = (Pointer.at(at, dtype) for at in (x, transformed, taps, y))
        self.channels, self.down, self.across = channels, (self.height + 1) // 2, (self.width + 1) // 2

    def corner(self, tile: Value) -> tuple[Value, Value, Value]:
        """Its image, first row and first column."""
        line = tile // self.across
        return line // self.down, line % self.down * 2, tile % self.across * 2

    def pixel(self, image: Value, row: Value, column: Value) -> Pointer:
        """Past the padding, where only an output that does not exist would look, it repeats the edge."""
        line = image * (self.height + 2) + least(row, self.height + 1)
        return self.x + line * (self.width + 2) * self.channels + least(column, self.width + 1) * self.channels

    def output(self, image: Value, row: Value, column: Value) -> Pointer:
        return self.y + ((image * self.height + row) * self.width + column) * self.filters


def _directly(images: _Images, tile: Value, left: Value, panel: int) -> None:
    image, top, first = images.corner(tile)
    for row in loop(top, least(top + 2, images.height)):
        for column in loop(first, least(first + 2, images.width)):
            total = Variable(constant(0, images.x.dtype, panel))
            for tap in loop(0, 9):
                pixel = images.pixel(image, row + tap // 3, column + tap % 3)
                for c in loop(0, images.channels):
                    weights = images.taps + ((tap * images.filters + left) * images.channels + c * panel)
                    total.value = intrinsic("fmuladd", pixel[c], weights.load(panel), total.value)
            (images.output(image, row, column) + left).store(total.value)


def _finish(images: _Images, tile: Value, left: Value, panel: int, products: Pointer, matrix: int, lanes: int) -> None:
    (image, top, first), zeros = images.corner(tile), Variable(constant(0, products.dtype, lanes))
    for f in loop(0, panel, lanes):
        columns = [_to_output([(products + f + (4 * i + j) * matrix).load(lanes) for i in range(4)]) for j in range(4)]
        square = [_to_output(line) for line in zip(*columns)]
        zeros.value = intrinsic("fmuladd", square[0][0] + square[0][1] + (square[1][0] + square[1][1]), 0, zeros.value)
        for i, j in itertools.product((1, 0), repeat=2):  # one that does not exist is overwritten by its neighbour
            place = images.output(image, least(top + i, images.height - 1), least(first + j, images.width - 1))
            (place + left + f).store(square[i][j])
    with when((zeros.value != 0).mask() != 0):
        _directly(images, tile, left, panel)


def convolve(dtype: str, channels: int, panel: int, words: Value, first: Value, last: Value, scratch: Value) -> None:
    """An item is a line of tiles."""
    images, lanes = _Images(dtype, channels, words), lanes_of(dtype)
    height, vectors = tile_shape(min(panel // lanes, VECTORS))
    block = _FEW_TILES if channels <= _NARROW else _MANY_TILES
    in_matrix, out_matrix = block * channels + _SKEW, block * panel + _SKEW
    inputs = Pointer.at(scratch, dtype)
    products = inputs + _POINTS * in_matrix
    for start in loop(first * images.across, last * images.across, block):
        count = least(block, last * images.across - start)
        for t in loop(0, count):
            image, top, column = images.corner(start + t)
            for c in loop(0, channels, lanes):
                pixels = [[(images.pixel(image, top + i, column + j) + c) for i in range(4)] for j in range(4)]
                columns = [_of_input([pixel.load(lanes) for pixel in own]) for own in pixels]
                for number, value in enumerate(value for line in zip(*columns) for value in _of_input(line)):
                    (inputs + t * channels + c + number * in_matrix).store(value)
        for left in loop(0, images.filters, panel):
            for point in loop(0, _POINTS):
                for f in loop(0, panel, vectors * lanes):
                    right = images.transformed + (point * images.filters + left) * channels + f
                    for t in loop(0, count, height):
                        strip = inputs + point * in_matrix + t * channels
                        starts = [strip + i * channels for i in range(height)]
                        sums = tile_sums(starts, lambda row, k: row + k, channels, right, panel, vectors)
                        out = products + point * out_matrix + t * panel + f
                        for (i, j), cell in zip(
                            itertools.product(range(height), range(vectors)), itertools.chain(*sums)
                        ):
                            (out + (i * panel + j * lanes)).store(cell.value)
            for t in loop(0, count):
                _finish(images, start + t, left, panel, products + t * panel, out_matrix, lanes)


def launch_minimal_filter(work: MinimalFilter, threads: int) -> Launch:
    (images, height, width, filters), dtype = work.shape, work.out.dtype
    lines, reads = images * rounded_up(height, 2), work.reads()
    tiles = hint(lines * rounded_up(width, 2))
    time = tiles * _POINTS * (work.channels + 16) * filters / (5 * lanes_of(dtype.char))
    kernel = Kernel(convolve, (dtype.char, work.channels, work.panel))
    words = [*reads, work.out, height, width, filters]
    most_parts = max(tiles // _MANY_TILES, min(threads, 2 * tiles // _FEW_TILES), 1)
    slices = {work.pixels: images, work.out: images}
    return Launch("winograd", work, kernel, words, lines, time, reads, [work.out], slices, most_parts)
