"""3×3 convolution of channels-last images in Winograd's form: 36 matrix products between two transforms.

A thread transforms a block of tiles into its scratch memory, where the block stays in cache.
"""

from operators.cpu.native import minimal_filters as filters
from operators.cpu.native.functions import activate
from operators.cpu.native.kernel import Kernel, inlined, share, shared
from operators.cpu.native.memory import given, pointer_to, shift
from operators.cpu.native.minimal_filters import POINTS, SPAN, TILE, four, put, six, three
from operators.cpu.native.outliers import MOST_FOR_PIXELS, MOST_FOR_WEIGHTS, add_to_filter, is_spoilt, redo_tile
from operators.cpu.native.tile import ROWS, tile
from operators.cpu.native.vectors import Pointer, lanes, load, splat, store, store_whole
from operators.cpu.native.windows import Sizes, read_sizes

SKEW = 16  # elements between the 36 matrices, so that they do not all fall in one set of the cache
SQUARES_BYTES = 2 * POINTS * 64  # the start of the scratch memory holds two squares of vectors


@inlined
def tile_count(s: Sizes) -> int:
    return s.images * -(-s.out_height // TILE) * -(-s.out_width // TILE)


@inlined
def _corner(s: Sizes, number: int) -> tuple[int, int, int]:
    """The image, and the first row and column, of a tile of outputs."""
    down, across = -(-s.out_height // TILE), -(-s.out_width // TILE)
    return number // (down * across), number // across % down * TILE, number % across * TILE


@shared
def _cut(
    square: Pointer, image: Pointer, height: int, width: int, channels: int, top: int, left: int, count: int, side: int,
) -> None:  # fmt: skip
    """Copies a square of vectors that may reach past the image's edges or its last channel, with zeros there."""
    for i in range(side):
        for j in range(side):
            inside = 0 <= top + i < height and 0 <= left + j < width
            at = ((top + i) * width + left + j) * channels
            store_whole(square, (i * side + j) * lanes(square), load(image, at, count) if inside else splat(image, 0.0))


@shared
def _transform_inputs(
    target: Pointer, matrix: int, row: int, x: Pointer, s: Sizes, first: int, tiles: int, start: int, end: int,
    half: Pointer,
) -> None:  # fmt: skip
    """Channels `start` to `end` of some tiles become the rows of 36 matrices."""
    side = lanes(x)
    for t in range(tiles):
        image, top, left = _corner(s, first + t)
        top, left, pixels = top - s.top, left - s.left, shift(x, image * s.height * s.width * s.channels)
        is_inside = top >= 0 and left >= 0 and top + SPAN <= s.height and left + SPAN <= s.width
        for c in range(start, end, side):
            source, down, across = (
                shift(pixels, (top * s.width + left) * s.channels + c),
                s.width * s.channels,
                s.channels,
            )
            if not is_inside or c + side > s.channels:
                source, down, across = shift(half, POINTS * side), SPAN * side, side
                _cut(source, shift(pixels, c), s.height, s.width, s.channels, top, left, s.channels - c, SPAN)
            for j in range(SPAN):
                put(half, j * side, SPAN * side, filters.of_input(six(source, j * across, down)))
            for i in range(SPAN):
                line = filters.of_input(six(half, i * SPAN * side, side))
                put(target, i * SPAN * matrix + t * row + c - start, matrix, line)


@inlined
def _finish_tile(
    y: Pointer, products: Pointer, matrix: int, bias: Pointer, s: Sizes, rows: int, columns: int, count: int,
    half: Pointer,
) -> None:  # fmt: skip
    side = lanes(y)
    offset = load(bias, 0, count) if given(bias) else splat(y, 0.0)
    for j in range(SPAN):
        put(half, j * side, SPAN * side, filters.to_output(six(products, j * matrix, SPAN * matrix)))
    for i in range(rows):
        line = filters.to_output(six(half, i * SPAN * side, side))
        for j in range(TILE):
            if j < columns:
                store(y, (i * s.out_width + j) * s.out_channels, count, line[j] + offset)


@Kernel
def winograd(
    part: int, parts: int, scratch: int, y: Pointer, x: Pointer, packed: Pointer, bias: Pointer, sizes: Pointer,
    activated: Pointer, activation: int, block: int, panel: int, taps: Pointer, is_gradient: int,
) -> None:  # fmt: skip
    """`packed` is [panels, 36, channels, panel], made from `taps`. A gradient has no terms for the padding."""
    s, side = read_sizes(sizes), lanes(y)
    tiles, panels, row = tile_count(s), -(-s.out_channels // panel), -(-s.channels // side) * side
    in_matrix, out_matrix, nothing = block * row + SKEW, block * panel + SKEW, pointer_to(0, y)
    half, inputs = pointer_to(scratch, y), pointer_to(scratch + SQUARES_BYTES, y)
    products, transformed = shift(inputs, POINTS * in_matrix), -1
    for task in share(-(-tiles // block) * panels, part, parts):
        first, start = task // panels * block, task % panels * panel
        count, end = min(block, tiles - first), min(start + panel, s.out_channels)
        if first != transformed:
            _transform_inputs(inputs, in_matrix, row, x, s, first, count, 0, s.channels, half)
            transformed = first
        for point in range(POINTS):
            weights = shift(packed, (start * POINTS + point * panel) * s.channels)
            for t in range(0, count, ROWS):
                strip, out = shift(inputs, point * in_matrix + t * row), shift(products, point * out_matrix + t * panel)
                tile(strip, row, 1, weights, s.channels, out, panel, nothing, False, count - t, panel)
        for t in range(count):
            image, top, left = _corner(s, first + t)
            rows, columns = min(TILE, s.out_height - top), min(TILE, s.out_width - left)
            at = ((image * s.out_height + top) * s.out_width + left) * s.out_channels
            for c in range(start, end, side):
                source, offset = shift(products, t * panel + c - start), shift(bias, c) if given(bias) else bias
                _finish_tile(shift(y, at + c), source, out_matrix, offset, s, rows, columns, end - c, half)
            own, out, down = shift(products, t * panel), shift(y, at + start), s.out_width * s.out_channels
            if is_spoilt(own, out_matrix, end - start, MOST_FOR_PIXELS, out, rows, down, columns, s.out_channels):
                half[0] = 0
                redo_tile(
                    out, own, out_matrix, shift(x, image * s.height * s.width * s.channels),
                    shift(taps, start * 9 * s.channels), shift(bias, start) if given(bias) else bias, s, top, left,
                    end - start, panel, nothing if is_gradient else half,
                )  # fmt: skip
            for i in range(rows if given(activated) else 0):
                line = at + i * s.out_width * s.out_channels + start
                activate(shift(y, line), shift(activated, line), s.out_channels, columns, end - start, activation)


@Kernel
def transform_filters(
    part: int, parts: int, scratch: int, packed: Pointer, taps: Pointer, panels: int, size: int
) -> None:
    """From [panels, 9, size] to [panels, 36, size]."""
    half, side = pointer_to(scratch, taps), lanes(taps)
    for task in share(panels * size // side, part, parts):
        number, at = divmod(task * side, size)
        for j in range(3):
            put(half, j * side, 3 * side, filters.of_filter(three(taps, (number * 9 + j) * size + at, 3 * size)))
        for i in range(SPAN):
            put(
                packed,
                (number * POINTS + i * SPAN) * size + at,
                size,
                filters.of_filter(three(half, i * 3 * side, side)),
            )


@inlined
def _transform_slopes(
    target: Pointer, matrix: int, row: int, dy: Pointer, s: Sizes, first: int, tiles: int, half: Pointer,
) -> None:  # fmt: skip
    side, channels = lanes(dy), s.out_channels
    for t in range(tiles):
        image, top, left = _corner(s, first + t)
        pixels = shift(dy, image * s.out_height * s.out_width * channels)
        for c in range(0, channels, side):
            source, down, across = (
                shift(pixels, (top * s.out_width + left) * channels + c),
                s.out_width * channels,
                channels,
            )
            if top + TILE > s.out_height or left + TILE > s.out_width or c + side > channels:
                source, down, across = shift(half, POINTS * side), TILE * side, side
                _cut(source, shift(pixels, c), s.out_height, s.out_width, channels, top, left, channels - c, TILE)
            for j in range(TILE):
                put(half, j * side, TILE * side, filters.of_output(four(source, j * across, down)))
            for i in range(SPAN):
                put(
                    target,
                    i * SPAN * matrix + t * row + c,
                    matrix,
                    filters.of_output(four(half, i * TILE * side, side)),
                )


@inlined
def _finish_filters(
    sums: Pointer, totals: Pointer, matrix: int, panel: int, s: Sizes, count: int, half: Pointer
) -> None:
    side = lanes(sums)
    for f in range(s.out_channels):
        for c in range(0, count, side):
            for j in range(SPAN):
                put(
                    half,
                    j * side,
                    SPAN * side,
                    filters.to_filter(six(totals, j * matrix + f * panel + c, SPAN * matrix)),
                )
            for i in range(3):
                line = filters.to_filter(six(half, i * SPAN * side, side))
                for j in range(3):
                    store(sums, (f * 9 + i * 3 + j) * s.channels + c, count - c, line[j])


@inlined
def _redo_filter(sums: Pointer, x: Pointer, dy: Pointer, s: Sizes, tiles: range, count: int) -> None:
    for tap in range(9):
        for c in range(count):
            sums[tap * s.channels + c] = 0
    for number in tiles:
        image, top, left = _corner(s, number)
        slopes = shift(dy, image * s.out_height * s.out_width * s.out_channels)
        add_to_filter(sums, shift(x, image * s.height * s.width * s.channels), slopes, s, top, left, count)


@Kernel
def winograd_correlate(
    part: int, parts: int, scratch: int, sums: Pointer, x: Pointer, dy: Pointer, sizes: Pointer,
    groups: int, shares: int, block: int, panel: int,
) -> None:  # fmt: skip
    """The weights' gradient over each of `groups` shares of the tiles, as [groups, filters, 3, 3, channels].

    A task takes one group, and one of `shares` shares of the channels.
    """
    s, side = read_sizes(sizes), lanes(x)
    panels, row, nothing = -(-s.channels // panel), -(-s.out_channels // side) * side, pointer_to(0, x)
    in_matrix, slope_matrix, total_matrix = block * panel + SKEW, block * row + SKEW, s.out_channels * panel + SKEW
    half, inputs = pointer_to(scratch, x), pointer_to(scratch + SQUARES_BYTES, x)
    slopes, totals = shift(inputs, POINTS * in_matrix), shift(inputs, POINTS * (in_matrix + slope_matrix))
    for task in share(groups * shares, part, parts):
        tiles, own = share(tile_count(s), task // shares, groups), share(panels, task % shares, shares)
        for first in range(tiles.start, tiles.stop, block):
            count = min(block, tiles.stop - first)
            _transform_slopes(slopes, slope_matrix, row, dy, s, first, count, half)
            for number in own:
                start, total = number * panel, shift(totals, (number - own.start) * POINTS * total_matrix)
                _transform_inputs(inputs, in_matrix, panel, x, s, first, count, start, start + panel, half)
                for point in range(POINTS):
                    for f in range(0, s.out_channels, ROWS):
                        tile(
                            shift(slopes, point * slope_matrix + f), 1, row, shift(inputs, point * in_matrix), count,
                            shift(total, point * total_matrix + f * panel), panel, nothing, first > tiles.start,
                            s.out_channels - f, panel,
                        )  # fmt: skip
                if first + count == tiles.stop:
                    target = shift(sums, task // shares * s.out_channels * 9 * s.channels + start)
                    width, step = min(panel, s.channels - start), s.channels
                    _finish_filters(target, total, total_matrix, panel, s, width, half)
                    for f in range(s.out_channels):
                        products, taps = shift(total, f * panel), shift(target, f * 9 * step)
                        if is_spoilt(products, total_matrix, width, MOST_FOR_WEIGHTS, taps, 1, 0, 9, step):
                            _redo_filter(taps, shift(x, start), shift(dy, f), s, tiles, width)
