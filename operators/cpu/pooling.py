"""Two-dimensional maximum and average pooling."""

from collections.abc import Callable

import numpy as np

from operators.cpu.images import Image, image_output, outline, pixels_of
from operators.cpu.lowering import Builder, lowers, need_floats, streaming
from operators.cpu.native.kernel import Kernel, inlined, share
from operators.cpu.native.memory import real
from operators.cpu.native.vectors import Pointer, Vector, lanes, load, maximum, splat, store, where
from operators.cpu.native.windows import Sizes, read_sizes
from operators.types import Array
from operators.vision.pooling import pool_geometry
from operators.vision.window import Window

_MAXIMUM, _MEAN, _MEAN_WITH_PADDING = range(3)


@inlined
def _window(s: Sizes, i: int, j: int, mode: int) -> tuple[range, range, int]:
    """The input rows and columns of an output pixel, and what their sum is divided by."""
    top, left = i * s.stride_down - s.top, j * s.stride_across - s.left
    bottom, right = min(top + s.kernel_height, s.height), min(left + s.kernel_width, s.width)
    top, left = max(top, 0), max(left, 0)
    whole = s.kernel_height * s.kernel_width
    return (
        range(top, bottom),
        range(left, right),
        whole if mode != _MEAN else max(bottom - top, 0) * max(right - left, 0),
    )


@inlined
def _pooled(x: Pointer, corner: int, rows: int, run: int, s: Sizes, mode: int, result: Vector) -> Vector:
    """One vector of a window. Counted loops would be unrolled, at a cost that small windows never repay."""
    line = s.width * s.channels
    size, end = s.images * s.height * line, corner + rows * line
    while corner < end:
        at = corner
        while at < corner + run:
            value = load(x, at, size - at)
            result = maximum(result, value) if mode == _MAXIMUM else result + value
            at += s.channels
        corner += line
    return result


@Kernel
def pool(part: int, parts: int, scratch: int, y: Pointer, x: Pointer, sizes: Pointer, mode: int, lowest: int) -> None:
    """A pixel's last vector is written whole, which is faster, since the next pixel then overwrites its spare lanes."""
    s = read_sizes(sizes)
    for line in share(s.images * s.out_height, part, parts):
        first_row, i, end = line // s.out_height * s.height, line % s.out_height, (line + 1) * s.out_width * s.channels
        for j in range(s.out_width):
            rows, columns, count = _window(s, i, j, mode)
            corner, c = ((first_row + rows.start) * s.width + columns.start) * s.channels, 0
            height, run = rows.stop - rows.start, (columns.stop - columns.start) * s.channels
            start = splat(x, 0.0 if mode != _MAXIMUM else -np.inf if height > 0 and run > 0 else real(lowest))
            while c < s.channels:
                out = (line * s.out_width + j) * s.channels + c
                if mode == _MAXIMUM:
                    store(y, out, end - out, _pooled(x, corner + c, height, run, s, _MAXIMUM, start))
                else:
                    store(y, out, end - out, _pooled(x, corner + c, height, run, s, _MEAN, start) / count)
                c += lanes(x)


@Kernel
def tiled_pool_gradient(
    part: int, parts: int, scratch: int, dx: Pointer, x: Pointer, y: Pointer, dy: Pointer, sizes: Pointer, mode: int
) -> None:
    """For windows that cover each pixel once. Pixels are written in order, and with whole vectors, as in `pool`."""
    s = read_sizes(sizes)
    line, out_line, area = s.width * s.channels, s.out_width * s.channels, s.kernel_height * s.kernel_width
    for row in share(s.images * s.height, part, parts):
        pixel, end, out_end = row * line, (row + 1) * line, (row // s.kernel_height + 1) * out_line
        for window in range(out_end - out_line, out_end, s.channels):
            window_end = pixel + s.kernel_width * s.channels
            while pixel < window_end:
                at, out = pixel, window
                pixel += s.channels
                while at < pixel:
                    slope = load(dy, out, out_end - out)
                    if mode == _MAXIMUM:
                        slope = where(load(x, at, end - at) == load(y, out, out_end - out), slope, 0.0)
                    else:
                        slope = slope / area
                    store(dx, at, end - at, slope)
                    at, out = at + lanes(x), out + lanes(x)


@Kernel
def pool_gradient(
    part: int, parts: int, scratch: int, dx: Pointer, x: Pointer, y: Pointer, dy: Pointer, sizes: Pointer, mode: int
) -> None:
    s = read_sizes(sizes)
    size = s.height * s.width * s.channels
    overlapping = s.kernel_height > s.stride_down or s.kernel_width > s.stride_across
    for image in share(s.images, part, parts):
        for at in range(0, size, lanes(dx)):
            store(dx, image * size + at, size - at, 0.0)
        for i in range(s.out_height):
            for j in range(s.out_width):
                rows, columns, count = _window(s, i, j, mode)
                for c in range(0, s.channels, lanes(x)):
                    n, out = s.channels - c, ((image * s.out_height + i) * s.out_width + j) * s.channels + c
                    slope = load(dy, out, n) if mode == _MAXIMUM else load(dy, out, n) / count
                    for row in rows:
                        for column in columns:
                            at, own = image * size + (row * s.width + column) * s.channels + c, slope
                            if mode == _MAXIMUM:
                                own = where(load(x, at, n) == load(y, out, n), slope, 0.0)
                            store(dx, at, n, load(dx, at, n) + own if overlapping else own)


def _sizes(b: Builder, x: Image, window: Window, *pooled: Image) -> tuple[Array, Sizes]:
    need_floats(x, *pooled)
    geometry = pool_geometry(outline(x), window, *map(outline, pooled))
    pixels = pixels_of(b, x, window.order)
    return pixels, Sizes.of(pixels, geometry, pixels.shape[-1])


def _forward(b: Builder, x: Image, window: Window, mode: int) -> None:
    pixels, s = _sizes(b, x, window)
    y = image_output(b, 0, s.output, x.dtype, window.order)
    b.launch(pool, y, pixels, s.words(), mode, float(np.finfo(y.dtype).min), work=2 * streaming(pixels, y))


def _is_tiled(s: Sizes) -> bool:
    return (
        (s.kernel_height, s.kernel_width, s.top, s.left) == (s.stride_down, s.stride_across, 0, 0)
        and s.out_height * s.kernel_height == s.height
        and s.out_width * s.kernel_width == s.width
    )


def _backward(b: Builder, x: Image, y: Image, dy: Image, window: Window, mode: int) -> None:
    pixels, s = _sizes(b, x, window, y, dy)
    maxima, slopes = pixels_of(b, y, window.order), pixels_of(b, dy, window.order)
    dx = image_output(b, 0, pixels.shape, x.dtype, window.order)
    kernel = tiled_pool_gradient if _is_tiled(s) else pool_gradient
    b.launch(kernel, dx, pixels, maxima, slopes, s.words(), mode, work=2 * streaming(dx, pixels))


def _declare(suffix: str, rule: Callable[..., None]) -> None:
    @lowers("MaxPool" + suffix, takes_images=True)
    def _(b: Builder, *inputs: Image, window: Window) -> None:
        rule(b, *inputs, window, _MAXIMUM)

    @lowers("AveragePool" + suffix, takes_images=True)
    def _(b: Builder, *inputs: Image, window: Window, count_include_pad: bool) -> None:
        rule(b, *inputs, window, _MEAN_WITH_PADDING if count_include_pad else _MEAN)


for _rank in ("", "2D"):
    _declare(_rank, _forward)
    _declare(_rank + "Gradient", _backward)
