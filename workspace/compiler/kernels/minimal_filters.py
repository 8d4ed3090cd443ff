"""3×3 convolution in Winograd's form F(2×2, 3×3): 16 matrix products, where the direct form takes 36.

In this smallest form an output is computed from its own window alone. So a NaN or a huge pixel stays there, and windows
of one flat colour tie exactly, which the gradients of MaxPool and Relu depend on. Only an infinity would turn into NaN,
so a tile whose results are not finite is computed again directly.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from workspace.compiler.cpu.launch import Kernel, Launch
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, constant, intrinsic, least, loop, when
from workspace.compiler.ir.loops import MinimalFilter
from workspace.compiler.ir.sizes import common_factor, hint, rounded_up
from workspace.compiler.kernels import epilogues
from workspace.compiler.kernels.products import slices_of
from workspace.compiler.kernels.tiles import VECTORS, fetching_step, lanes_of, tile_shape, tile_sums

_POINTS = 16
_EPILOGUE_AT = 7  # among the words
_LAST_TO_FIRST = list(itertools.product((1, 0), repeat=2))  # of a tile's outputs
_SKEW = 16  # elements between the 16 matrices, so that they do not all fall in one set of the cache
_NARROW, _FEW_TILES, _MANY_TILES = 64, 24, 48  # a block's transformed inputs stay in L1 if its channels are few


def _of_input(d: Sequence[Value]) -> list[Value]:
    return [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]]


def _to_output(m: Sequence[Value]) -> list[Value]:
    return [m[0] + m[1] + m[2], m[1] - m[2] - m[3]]


class _Images:
    def __init__(self, dtype: str, channels: int, words: Value) -> None:
        x, transformed, taps, y, self.height, self.width, self.filters = (
            (Pointer.at(words) + i).load(steady=True) for i in range(_EPILOGUE_AT)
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

    def number(self, tile: Value, i: Any, j: Any) -> Value:
        """Of one of a tile's outputs. One that does not exist has its neighbour's, and so is written before that."""
        image, top, first = self.corner(tile)
        return (image * self.height + least(top + i, self.height - 1)) * self.width + least(first + j, self.width - 1)


Place = Callable[[Any, Any], Pointer]  # of a panel of the output in a row and a column of a tile


def _directly(images: _Images, tile: Value, left: Value, panel: int, place: Place) -> None:
    image, top, first = images.corner(tile)
    for row in loop(top, least(top + 2, images.height)):
        for column in loop(first, least(first + 2, images.width)):
            total = Variable(constant(0, images.x.dtype, panel))
            for tap in loop(0, 9):
                pixel = images.pixel(image, row + tap // 3, column + tap % 3)
                for c in loop(0, images.channels):
                    weights = images.taps + ((tap * images.filters + left) * images.channels + c * panel)
                    total.value = intrinsic("fmuladd", pixel[c], weights.load(panel), total.value)
            place(row - top, column - first).store(total.value)


def _transform_back(products: Pointer, matrix: int, panel: int, place: Place) -> Value:
    """Returns whether any result is not finite."""
    lanes = lanes_of(products.dtype.char)
    zeros = Variable(constant(0, products.dtype, lanes))
    for f in loop(0, panel, lanes):
        columns = [_to_output([(products + f + (4 * i + j) * matrix).load(lanes) for i in range(4)]) for j in range(4)]
        square = [_to_output(line) for line in zip(*columns)]
        zeros.value = intrinsic("fmuladd", square[0][0] + square[0][1] + (square[1][0] + square[1][1]), 0, zeros.value)
        for i, j in _LAST_TO_FIRST:
            (place(i, j) + f).store(square[i][j])
    return (zeros.value != 0).mask() != 0


def _transform(images: _Images, tile: Value, out: Pointer, matrix: int) -> None:
    (image, top, column), lanes = images.corner(tile), lanes_of(out.dtype.char)
    for c in loop(0, images.channels, lanes):
        pixels = [[(images.pixel(image, top + i, column + j) + c) for i in range(4)] for j in range(4)]
        columns = [_of_input([pixel.load(lanes) for pixel in own]) for own in pixels]
        for number, value in enumerate(value for line in zip(*columns) for value in _of_input(line)):
            (out + c + number * matrix).store(value)


def _multiply(
    inputs: Pointer, count: Value, channels: int, right: Pointer, panel: int, out: Pointer, coming: Pointer
) -> None:
    """For one point, while the weights of the next are `coming`."""
    lanes = lanes_of(out.dtype.char)
    height, vectors = tile_shape(min(panel // lanes, VECTORS), out.dtype.char)
    step = fetching_step(vectors * lanes * out.dtype.itemsize, (count + height - 1) // height)
    ahead = Variable(coming.address)
    for f in loop(0, panel, vectors * lanes):
        for t in loop(0, count, height):
            starts, at = [inputs + t * channels + i * channels for i in range(height)], ahead.value
            sums = tile_sums(starts, lambda row, k: row + k, channels, right + f, panel, vectors, (at, step))
            ahead.value = at + step * channels
            for (i, j), cell in zip(itertools.product(range(height), range(vectors)), itertools.chain(*sums)):
                (out + t * panel + f + (i * panel + j * lanes)).store(cell.value)


def convolve(
    dtype: str, channels: int, panel: int, has_epilogue: bool, words: Value, first: Value, last: Value, scratch: Value
) -> None:
    """An item is a line of tiles."""
    images, block = _Images(dtype, channels, words), _FEW_TILES if channels <= _NARROW else _MANY_TILES
    in_matrix, out_matrix = block * channels + _SKEW, block * panel + _SKEW
    inputs, epilogue = Pointer.at(scratch, dtype), words + 8 * _EPILOGUE_AT
    products = inputs + _POINTS * in_matrix
    square = products + _POINTS * out_matrix
    lists = (square + 4 * panel).address
    for start in loop(first * images.across, last * images.across, block):
        count = least(block, last * images.across - start)
        for t in loop(0, count):
            _transform(images, start + t, inputs + t * channels, in_matrix)
            if has_epilogue:
                for slot, (i, j) in enumerate(_LAST_TO_FIRST):
                    epilogues.list_rows(epilogue, images.number(start + t, i, j), 1, lists + 8 * (4 * t + slot))
        for left in loop(0, images.filters, panel):
            for point in loop(0, _POINTS):
                right, coming = (
                    images.transformed + (own % _POINTS * images.filters + left + own // _POINTS * panel) * channels
                    for own in (point, point + 1)
                )
                _multiply(
                    inputs + point * in_matrix, count, channels, right, panel, products + point * out_matrix, coming
                )
            for t in loop(0, count):

                def place(i: Any, j: Any, tile: Value = start + t, left: Value = left) -> Pointer:
                    if has_epilogue:
                        return square + (3 - 2 * i - j) * panel
                    return images.y + images.number(tile, i, j) * images.filters + left

                with when(_transform_back(products + t * panel, out_matrix, panel, place)):
                    _directly(images, start + t, left, panel, place)
                if has_epilogue:
                    epilogues.finish(epilogue, square, panel, lists + 32 * t, 4, 0, left, panel, 4, 0)


def launch_minimal_filter(work: MinimalFilter, threads: int) -> Launch:
    (images, height, width, filters), dtype, epilogue = work.shape, work.pixels.dtype.char, work.epilogue
    lines = images * rounded_up(height, 2)
    tiles = hint(lines * rounded_up(width, 2))
    time = tiles * _POINTS * (work.channels + 16) * filters / (5 * lanes_of(dtype))
    kernel = Kernel(convolve, (dtype, work.channels, work.panel, epilogue is not None))
    words = [work.pixels, work.transformed, work.taps, work.out, height, width, filters]
    words += epilogues.words_of(epilogue, lanes_of(dtype), work.panel) if epilogue else ()
    most_parts = max(tiles // _MANY_TILES, min(threads, 2 * tiles // _FEW_TILES), 1)
    by_rows = slices_of([epilogue.target, *epilogue.operands.values()]) if epilogue else {work.out: images}
    slices = {buffer: common_factor(count, images) for buffer, count in by_rows.items()}
    slices |= {} if epilogue and work.pixels in epilogue.reads() else {work.pixels: images}
    return Launch("winograd", work, kernel, words, lines, time, work.reads(), [work.out], slices, most_parts)
