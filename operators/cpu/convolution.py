"""Two-dimensional convolution without groups or dilation: which kernel takes it, and how the work is cut up."""

from collections.abc import Callable
from typing import Any

import numpy as np

from operators.cpu import filter_kernels as kernels
from operators.cpu import winograd
from operators.cpu.column_sums import launch_column_sums, shortened
from operators.cpu.direct import computed
from operators.cpu.filter_layout import Packing, direct_work, forward_packing, panel_for, tile_cost, window_offsets
from operators.cpu.images import Image, as_array, image_output, outline, pixels_of
from operators.cpu.lowering import Builder, Launcher, lowers, need, need_floats
from operators.cpu.native.functions import ACTIVATIONS
from operators.cpu.native.windows import Sizes
from operators.cpu.postponed import postpone
from operators.cpu.program import parts_for
from operators.types import Array
from operators.vision.convolution import conv_geometry
from operators.vision.layout import image_shape, is_channels_last
from operators.vision.window import Window

_PASS_BYTES = 160 << 10  # of weights that one pass keeps in L2
_BAND_BYTES = 256 << 10  # of the input and output that go with them
_SUMMED_BAND_BYTES = 24 << 10  # both operands of the weights' gradient stay in L1
_MOST_GROUPS = 8  # shares of the batch in that gradient. They fix the order of summation, so threads have no say.
_GROUPS_BYTES = 4 << 20

LaunchGradient = Callable[[Launcher, Array, Array], None]  # of the input, from that of the output


def _packed(b: Builder, w: Array, packing: Packing) -> Array:
    """Weights that cannot change, such as a predictor's, are packed once. Any others are packed in every run."""
    if not w.flags.writeable:
        return b.derived(w, lambda: computed(packing.launch, packing.shape, w.dtype, w))
    packing.launch(b, packed := b.private(packing.shape, w.dtype), w)
    return packed


def _sizes(b: Builder, x: Image, w: Array, bias: Array | None, window: Window) -> tuple[Array, Sizes]:
    geometry = conv_geometry(outline(x), w, bias, window, group=1)
    need_floats(x, w, w if bias is None else bias)
    need(geometry.dilations == (1, 1) and w.size)
    pixels = pixels_of(b, x, window.order)
    return pixels, Sizes.of(pixels, geometry, len(w))


def _band(s: Sizes, itemsize: int, budget: int, channels: int) -> int:
    """The output rows, dealt out evenly, whose windows and `channels` of output take about `budget` bytes."""
    line = s.padded_width * s.channels * itemsize
    most = min(budget // (s.stride_down * line + s.out_width * channels * itemsize), kernels.MOST_LISTED // s.out_width)
    band = -(-s.out_height // -(-s.out_height // max(most, 1)))
    need(((band - 1) * s.stride_down + s.kernel_height) * line <= kernels.PADDED_BYTES)
    need(s.out_width <= kernels.MOST_LISTED)
    return band


def _launch_convolution(
    b: Builder, y: Array, x: Array, w: Array, bias: Array | None, s: Sizes, order: str, *activation: Any
) -> None:
    """`activation` is nothing, or an array and the name of the function of Y to put there."""
    if not w.flags.writeable and winograd.suits(s, is_training=False):
        return winograd.launch_winograd(b, y, x, winograd.frozen_weights(b, w, s, order), bias, s, *activation)
    panel, tile_rows = panel_for(s.out_channels, x.itemsize)
    packed = _packed(b, w, forward_packing(s, order, x.itemsize))
    if w.flags.writeable:
        b.then()
    work, run, panels = direct_work(s, x.itemsize), s.kernel_width * s.channels, len(packed)
    most_depth = _PASS_BYTES // (panel * x.itemsize)
    depth = most_depth if run <= most_depth else -(-run // -(-run // most_depth))
    band, wanted = _band(s, x.itemsize, _BAND_BYTES, panel), parts_for(work, b.threads)
    if w.nbytes > x.nbytes:  # the weights are then read once, and the image again for each panel
        band = _band(s, x.itemsize, 3 * _BAND_BYTES, panel)
    while s.images * -(-s.out_height // band) * panels < wanted and band > 1:
        band = -(-band // 2)
    tasks = s.images * -(-s.out_height // band) * panels
    activated, function = activation or (None, ACTIVATIONS[0])
    arguments = activated, ACTIVATIONS.index(function), band, panel, tile_rows, depth
    b.launch(kernels.convolve, y, x, packed, bias, s.words(), *arguments, work=work, parts=min(tasks, wanted))


def _declare(name: str, *activation: str) -> None:
    @lowers(name, *activation, takes_images=True)
    def _(b: Builder, x: Image, *parameters: Image, window: Window) -> None:
        w, bias = as_array(b, parameters[0]), as_array(b, parameters[1]) if parameters[1:] else None
        pixels, s = _sizes(b, x, w, bias, window)
        y = image_output(b, 0, s.output, x.dtype, window.order)
        over = (b.held(1),) if activation and b.held(1) is not x and b.held(1) is not w else ()
        after = [image_output(b, 1, s.output, x.dtype, window.order, over), *activation] if activation else []
        _launch_convolution(b, y, pixels, w, bias, s, window.order, *after)


def _launch_correlation(b: Builder, x: Array, dy: Array, s: Sizes) -> Array:
    """Returns the weights' gradient in shares, as [groups, filters, kernel_height * run]."""
    run, work = s.kernel_width * s.channels, direct_work(s, x.itemsize)
    (panel, tile_rows), size = panel_for(run, x.itemsize), s.out_channels * s.kernel_height * run * x.itemsize
    groups = max(1, min(s.images, _MOST_GROUPS, _GROUPS_BYTES // size))
    blocks = min(-(-parts_for(work, b.threads) // groups), -(-s.out_channels // tile_rows))
    sums = b.private((groups, s.out_channels, s.kernel_height * run), x.dtype)
    band = _band(s, x.itemsize, max(_SUMMED_BAND_BYTES, size // 2), s.out_channels)
    arguments = sums, x, dy, s.words(), groups, blocks, band, panel, tile_rows
    b.launch(kernels.correlate, *arguments, work=work, parts=min(groups * blocks, parts_for(work, b.threads)))
    return sums


def _suits_across_filters(s: Sizes, itemsize: int) -> bool:
    """As in a first layer, whose few channels leave most of `correlate`'s lanes empty."""
    run, size = s.kernel_width * s.channels, s.kernel_height * s.kernel_width * s.channels
    one_band = (s.kernel_height * s.padded_width * s.channels + s.out_width * s.out_channels) * itemsize
    along_runs = s.kernel_height * tile_cost(s.out_channels, run, itemsize)
    return (
        s.images >= _MOST_GROUPS
        and max(one_band, size * s.out_channels * itemsize) <= _BAND_BYTES
        and tile_cost(size, s.out_channels, itemsize) < 0.8 * along_runs
    )


def _launch_correlation_across_filters(b: Builder, x: Array, dy: Array, s: Sizes) -> Array:
    """Returns the weights' gradient in shares, as [groups, 1, kernel_height * run * filters]."""
    sums = b.private((_MOST_GROUPS, 1, s.kernel_height * s.kernel_width * s.channels * s.out_channels), x.dtype)
    band, work = _band(s, x.itemsize, _SUMMED_BAND_BYTES, s.out_channels), direct_work(s, x.itemsize)
    arguments = sums, x, dy, s.words(), _MOST_GROUPS, band, *panel_for(s.out_channels, x.itemsize)
    b.launch(
        kernels.correlate_across_filters, *arguments, work=work, parts=min(_MOST_GROUPS, parts_for(work, b.threads))
    )
    return sums


def _direct_backwards(b: Builder, w: Array, s: Sizes, order: str) -> LaunchGradient:
    need(s.padded_height * s.padded_width * s.channels * w.itemsize <= kernels.PADDED_BYTES)
    need(s.out_height * s.out_width <= kernels.MOST_LISTED)
    offsets, work = window_offsets(s, order), direct_work(s, w.itemsize)
    panel, tile_rows = panel_for(offsets.shape[1], w.itemsize)
    rows = offsets[:, :1] + np.arange(s.out_channels) * offsets.size
    packed = _packed(b, w, Packing(rows.ravel(), offsets[0], panel))

    def launch(launcher: Launcher, dx: Array, dy: Array) -> None:
        arguments, parts = (dx, dy, packed, s.words(), panel, tile_rows), parts_for(work, launcher.threads)
        launcher.launch(kernels.convolve_backwards, *arguments, work=work, parts=min(s.images, parts))

    return launch


def _winograd_backwards(b: Builder, w: Array, s: Sizes, order: str) -> LaunchGradient:
    flipped, sizes = winograd.flipped_weights(b, w, s, order), winograd.reversed_sizes(s)
    return lambda launcher, dx, dy: winograd.launch_winograd(launcher, dx, dy, flipped, None, sizes)


def _conv_gradient(b: Builder, x: Image, w: Image, dy: Image, *, window: Window, no_bias: bool) -> None:
    weights, order, last = as_array(b, w), window.order, b.output_count - 1
    pixels, s = _sizes(b, x, weights, None, window)
    need(dy.shape == image_shape(s.images, s.out_channels, s.output[1:3], order) and dy.dtype == x.dtype)
    need(b.output_count <= 3 - no_bias)
    slopes, dw = pixels_of(b, dy, order), b.output(0, weights.shape, weights.dtype)
    is_minimal, offsets = winograd.suits(s, is_training=True), window_offsets(s, order).ravel()
    if is_minimal:
        sums = winograd.launch_correlation(b, pixels, slopes, s)
    elif _suits_across_filters(s, dw.itemsize):
        sums = _launch_correlation_across_filters(b, pixels, slopes, s)
        offsets = np.add.outer(offsets, np.arange(s.out_channels) * offsets.size).ravel()
    else:
        sums = _launch_correlation(b, pixels, slopes, s)
    has_bias = not no_bias and b.output_count > 1
    bias_shares = shortened(b, slopes.reshape(-1, s.out_channels)) if has_bias else None
    backwards = None
    if b.output_count == 3 - no_bias:
        backwards = (_winograd_backwards if is_minimal else _direct_backwards)(b, weights, s, order)
        stored_as = pixels.shape, (0, 1, 2, 3) if is_channels_last(order) else (0, 3, 1, 2)
        work = direct_work(s._replace(channels=max(s.channels, 8)), dw.itemsize)  # few channels still fill a tile
        backwards = None if postpone(b, last, outline(x), backwards, (slopes,), work, stored_as) else backwards
    b.then()
    b.launch(kernels.unpack_sums, dw, sums, *sums.shape[:2], offsets, offsets.size, work=dw.size + sums.size / 8)
    if bias_shares is not None:
        launch_column_sums(b, b.output(1, (s.out_channels,), dw.dtype), bias_shares)
    if backwards is not None:
        backwards(b, image_output(b, last, pixels.shape, pixels.dtype, order), slopes)


for _name in ("Conv", "Conv2D"):
    _declare(_name)
    lowers(_name + "Gradient", takes_images=True)(_conv_gradient)
    for _activation in ACTIVATIONS:
        _declare(_name, _activation)
