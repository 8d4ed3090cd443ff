"""Direct convolution of channels-last images, and its two gradients, on the register tile.

One row of a window is a run of `kernel_width * channels` elements in memory, so no window is ever copied out.
A kernel pads the rows that it needs in its thread's scratch memory, where they stay in cache.
"""

from operators.cpu.native.functions import activate
from operators.cpu.native.kernel import SCRATCH_BYTES, Kernel, inlined, share, shared
from operators.cpu.native.memory import given, pointer_to, shift
from operators.cpu.native.tile import listed_tile
from operators.cpu.native.vectors import Pointer, lanes, load, store
from operators.cpu.native.windows import Sizes, read_sizes

MOST_LISTED = 1 << 16  # rows of a tile's two offset lists, which take the end of the scratch memory
PADDED_BYTES = SCRATCH_BYTES - 2 * 8 * MOST_LISTED - 1024  # the tile may read a few vectors past the last run
_LISTS = SCRATCH_BYTES - 2 * 8 * MOST_LISTED


@inlined
def _clear(target: Pointer, start: int, end: int) -> None:
    for i in range(start, end, lanes(target)):
        store(target, i, end - i, 0.0)


@inlined
def _copy(target: Pointer, source: Pointer, count: int) -> None:
    for i in range(0, count, lanes(target)):
        store(target, i, count - i, load(source, i, count - i))


@shared
def _pad(padded: Pointer, image: Pointer, s: Sizes, first: int, rows: int) -> None:
    """The padded rows that the output rows from `first` on read."""
    line, margin, inner = s.padded_width * s.channels, s.left * s.channels, s.width * s.channels
    for i in range((rows - 1) * s.stride_down + s.kernel_height):
        source = first * s.stride_down + i - s.top
        if 0 <= source < s.height:
            _clear(padded, i * line, i * line + margin)
            _copy(shift(padded, i * line + margin), shift(image, source * inner), inner)
            _clear(padded, i * line + margin + inner, (i + 1) * line)
        else:
            _clear(padded, i * line, (i + 1) * line)


@inlined
def _list_pixels(windows: Pointer, pixels: Pointer, s: Sizes, rows: int) -> None:
    """For each output pixel of a band, where its window starts and where it lies."""
    for i in range(rows):
        for j in range(s.out_width):
            windows[i * s.out_width + j] = (i * s.stride_down * s.padded_width + j * s.stride_across) * s.channels
            pixels[i * s.out_width + j] = (i * s.out_width + j) * s.out_channels


@Kernel
def convolve(
    part: int, parts: int, scratch: int, y: Pointer, x: Pointer, packed: Pointer, bias: Pointer, sizes: Pointer,
    activated: Pointer, activation: int, band: int, panel: int, tile_rows: int, depth: int,
) -> None:  # fmt: skip
    """`packed` is [panels, kernel_height, run, panel]. A run longer than `depth` is taken in several passes."""
    s = read_sizes(sizes)
    windows, pixels = pointer_to(scratch + _LISTS, sizes), pointer_to(scratch + _LISTS + 8 * MOST_LISTED, sizes)
    run, line = s.kernel_width * s.channels, s.padded_width * s.channels
    lines = s.kernel_height if s.kernel_height * run <= depth else 1
    bands, panels = -(-s.out_height // band), -(-s.out_channels // panel)
    _list_pixels(windows, pixels, s, band)
    source, padded_for = x, -1
    for task in share(s.images * bands * panels, part, parts):
        image, first = task // panels // bands, task // panels % bands * band
        count = min(band, s.out_height - first) * s.out_width
        if task // panels != padded_for:
            source, padded_for = shift(x, image * s.height * s.width * s.channels), task // panels
            if s.padded_height == s.height and s.padded_width == s.width:
                source = shift(source, first * s.stride_down * line)
            else:
                _pad(pointer_to(scratch, x), source, s, first, count // s.out_width)
                source = pointer_to(scratch, x)
        left = task % panels * panel
        at, columns = (
            (image * s.out_height + first) * s.out_width * s.out_channels + left,
            min(panel, s.out_channels - left),
        )
        offset = shift(bias, left) if given(bias) else bias
        for i in range(0, s.kernel_height, lines):
            for k in range(0, run, depth):
                steps, weights = (
                    min(depth, run - k),
                    shift(packed, left * s.kernel_height * run + (i * run + k) * panel),
                )
                ahead = lines * steps * panel  # the first tiles of a pass fetch the next pass's weights
                for p in range(0, count, tile_rows):
                    rows = min(tile_rows, count - p)
                    listed_tile(
                        shift(source, i * line + k), shift(windows, p), weights,
                        (lines, line, run * panel), (steps, 1, panel), shift(weights, ahead),
                        shift(y, at), shift(pixels, p), offset, i + k > 0, rows, columns,
                    )  # fmt: skip
                    if ahead + steps * lanes(x) < 2 * lines * steps * panel:
                        ahead += steps * lanes(x)
                    if given(activated) and i + lines == s.kernel_height and k + steps == run:
                        to = at + pixels[p]
                        activate(shift(y, to), shift(activated, to), s.out_channels, rows, columns, activation)


@Kernel
def convolve_backwards(
    part: int, parts: int, scratch: int,
    dx: Pointer, dy: Pointer, packed: Pointer, sizes: Pointer, panel: int, tile_rows: int,
) -> None:  # fmt: skip
    """Each output pixel's gradient, times the weights, is added to its window. `packed` is [panels, rows, panel]."""
    s = read_sizes(sizes)
    windows, pixels = pointer_to(scratch + _LISTS, sizes), pointer_to(scratch + _LISTS + 8 * MOST_LISTED, sizes)
    run, line, inner = s.kernel_width * s.channels, s.padded_width * s.channels, s.width * s.channels
    padded, count, nothing = pointer_to(scratch, dx), s.out_height * s.out_width, pointer_to(0, dx)
    _list_pixels(windows, pixels, s, s.out_height)
    for image in share(s.images, part, parts):
        _clear(padded, 0, s.padded_height * line)
        for left in range(0, run, panel):
            for i in range(s.kernel_height):
                weights = shift(packed, (left * s.kernel_height + i * panel) * s.out_channels)
                for p in range(0, count, tile_rows):
                    listed_tile(
                        shift(dy, image * count * s.out_channels), shift(pixels, p), weights,
                        (1, 0, 0), (s.out_channels, 1, panel), weights,
                        shift(padded, i * line + left), shift(windows, p), nothing, True,
                        min(tile_rows, count - p), min(panel, run - left),
                    )  # fmt: skip
        for i in range(s.height):
            _copy(
                shift(dx, (image * s.height + i) * inner),
                shift(padded, (i + s.top) * line + s.left * s.channels),
                inner,
            )


@Kernel
def correlate(
    part: int, parts: int, scratch: int, sums: Pointer, x: Pointer, dy: Pointer, sizes: Pointer,
    groups: int, blocks: int, band: int, panel: int, tile_rows: int,
) -> None:  # fmt: skip
    """The weights' gradient over each of `groups` shares of the batch, as [groups, filters, kernel_height, run]."""
    s = read_sizes(sizes)
    filters, starts = pointer_to(scratch + _LISTS, sizes), pointer_to(scratch + _LISTS + 8 * MOST_LISTED, sizes)
    run, line = s.kernel_width * s.channels, s.padded_width * s.channels
    padded, size, nothing = pointer_to(scratch, x), s.kernel_height * run, pointer_to(0, x)
    for f in range(tile_rows):
        filters[f], starts[f] = f, f * size
    for task in share(groups * blocks, part, parts):
        group, started = task // blocks, False
        for image in share(s.images, group, groups):
            for first in range(0, s.out_height, band):
                rows = min(band, s.out_height - first)
                _pad(padded, shift(x, image * s.height * s.width * s.channels), s, first, rows)
                slopes = shift(dy, (image * s.out_height + first) * s.out_width * s.out_channels)
                for left in range(0, run, panel):
                    for strip in share(-(-s.out_channels // tile_rows), task % blocks, blocks):
                        f = strip * tile_rows
                        for i in range(s.kernel_height):
                            listed_tile(
                                shift(slopes, f), filters, shift(padded, i * line + left),
                                (rows, s.out_width * s.out_channels, s.stride_down * line),
                                (s.out_width, s.out_channels, s.stride_across * s.channels), padded,
                                shift(sums, (group * s.out_channels + f) * size + i * run + left), starts, nothing,
                                started, min(tile_rows, s.out_channels - f), min(panel, run - left),
                            )  # fmt: skip
                started = True


@Kernel
def correlate_across_filters(
    part: int, parts: int, scratch: int, sums: Pointer, x: Pointer, dy: Pointer, sizes: Pointer,
    groups: int, band: int, panel: int, tile_rows: int,
) -> None:  # fmt: skip
    """`correlate` for runs that would not fill a vector, as [groups, kernel_height, run, filters].

    The tile reads whole vectors, past the end of a band of `dy`, so that is copied too.
    """
    s = read_sizes(sizes)
    taps, starts = pointer_to(scratch + _LISTS, sizes), pointer_to(scratch + _LISTS + 8 * MOST_LISTED, sizes)
    run, line, out_line = s.kernel_width * s.channels, s.padded_width * s.channels, s.out_width * s.out_channels
    size, nothing = s.kernel_height * run, pointer_to(0, x)
    for t in range(size):
        taps[t], starts[t] = t // run * line + t % run, t * s.out_channels
    for group in share(groups, part, parts):
        started = False
        for image in share(s.images, group, groups):
            for first in range(0, s.out_height, band):
                rows = min(band, s.out_height - first)
                slopes, padded = pointer_to(scratch, x), shift(pointer_to(scratch, x), rows * out_line)
                _copy(slopes, shift(dy, (image * s.out_height + first) * out_line), rows * out_line)
                _pad(padded, shift(x, image * s.height * s.width * s.channels), s, first, rows)
                for left in range(0, s.out_channels, panel):
                    for t in range(0, size, tile_rows):
                        listed_tile(
                            padded, shift(taps, t), shift(slopes, left), (rows, s.stride_down * line, out_line),
                            (s.out_width, s.stride_across * s.channels, s.out_channels), slopes,
                            shift(sums, group * size * s.out_channels + left), shift(starts, t), nothing,
                            started, min(tile_rows, size - t), min(panel, s.out_channels - left),
                        )  # fmt: skip
                started = True


@Kernel
def pack_weights(
    part: int, parts: int, scratch: int,
    packed: Pointer, w: Pointer, row_offsets: Pointer, rows: int, column_offsets: Pointer, columns: int, panel: int,
) -> None:  # fmt: skip
    """Lays a matrix out as [panels, rows, panel]. Its element (i, j) is at row_offsets[i] + column_offsets[j]."""
    for task in share(-(-columns // panel) * rows, part, parts):
        left, source = task // rows * panel, shift(w, row_offsets[task % rows])
        count = min(panel, columns - left)
        for j in range(count):
            packed[task * panel + j] = source[column_offsets[left + j]]
        _clear(packed, task * panel + count, (task + 1) * panel)


@Kernel
def unpack_sums(
    part: int, parts: int, scratch: int,
    dw: Pointer, sums: Pointer, groups: int, filters: int, offsets: Pointer, size: int,
) -> None:  # fmt: skip
    """Adds up `correlate`'s groups. Element j of a filter goes to `offsets[j]`."""
    for f in share(filters, part, parts):
        own = shift(sums, f * size)
        for j in range(0, size, lanes(sums)):
            total = load(own, j, size - j)
            for group in range(1, groups):
                total += load(own, group * filters * size + j, size - j)
            store(own, j, size - j, total)
        for j in range(size):
            dw[f * size + offsets[j]] = own[j]
