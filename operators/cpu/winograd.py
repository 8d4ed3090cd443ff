"""When a 3×3 convolution takes Winograd's form, and how its work is cut up.

Its rounding depends on a pixel's place in its tile, so equal windows give outputs that differ in the last bits. That
would break the ties that the gradients of MaxPool and Relu depend on. So a net that trains computes its forward pass
directly, and only a predictor's forward pass and the two gradients come here.
"""

from typing import Any, NamedTuple

import numpy as np

from operators.cpu import winograd_kernels as kernels
from operators.cpu.direct import computed
from operators.cpu.filter_layout import Packing, direct_work, forward_packing, panel_for, window_offsets
from operators.cpu.lowering import Builder, Launcher
from operators.cpu.native.functions import ACTIVATIONS
from operators.cpu.native.kernel import SCRATCH_BYTES
from operators.cpu.native.minimal_filters import POINTS, TILE
from operators.cpu.native.tile import ROWS
from operators.cpu.native.windows import Sizes
from operators.cpu.program import parts_for
from operators.types import Array

_CHANNELS = range(16, 513)  # with fewer the transforms cost too much; with more the scratch memory runs out
_LEAST_TILES = 16  # the transformed weights are four times as large, and each tile must repay reading them
_LEAST_TILES_IN_TRAINING = 48  # where they are transformed in every run
_BLOCK_BYTES = 128 << 10  # of transformed inputs
_SUMMED_TILES = 64  # a block of the weights' gradient. It fixes the order of summation, as do the groups.
_MOST_GROUPS = 8
_SPEED_UP = 3


class Weights(NamedTuple):
    packed: Array  # transformed
    taps: Array  # as they are, for the tiles that an outlier spoils
    are_flipped: bool


def suits(s: Sizes, is_training: bool) -> bool:
    tiles = kernels.tile_count(s)
    return (
        (s.kernel_height, s.kernel_width, s.stride_down, s.stride_across) == (3, 3, 1, 1)
        and s.channels in _CHANNELS
        and s.out_channels in _CHANNELS
        and tiles >= (_LEAST_TILES_IN_TRAINING if is_training else _LEAST_TILES)
        and 2 * s.images * s.out_height * s.out_width >= tiles * TILE * TILE
    )


def _launch_transform(launcher: Launcher, packed: Array, taps: Array) -> None:
    launcher.launch(kernels.transform_filters, packed, taps, len(taps), taps[0].size // 9, work=packed.size / 4)


def _transformed_shape(packing: Packing) -> tuple[int, ...]:
    return packing.shape[0], POINTS, packing.rows.size // 9, packing.panel


def launch_winograd(
    b: Launcher, y: Array, x: Array, weights: Weights, bias: Array | None, s: Sizes, *activation: Any
) -> None:
    packed, tiles, work = weights.packed, kernels.tile_count(s), direct_work(s, x.itemsize) / _SPEED_UP
    most = ROWS * min(max(_BLOCK_BYTES // (POINTS * ROWS * s.channels * x.itemsize), 3), 4)
    block = -(-tiles // (-(-tiles // most) * ROWS)) * ROWS
    blocks, (activated, function) = -(-tiles // block), activation or (None, ACTIVATIONS[0])
    # Parts that share a block each transform it, so it is shared only to keep the threads busy.
    parts = min(parts_for(work, b.threads), max(blocks, b.threads), blocks * len(packed))
    arguments = y, x, packed, bias, s.words(), activated, ACTIVATIONS.index(function), block, packed.shape[-1]
    parts = parts if parts < b.threads else parts - parts % b.threads
    b.launch(kernels.winograd, *arguments, weights.taps, weights.are_flipped, work=work, parts=parts)


def frozen_weights(b: Builder, w: Array, s: Sizes, order: str) -> Weights:
    packing = forward_packing(s, order, w.itemsize)
    taps = b.derived(w, lambda: computed(packing.launch, packing.shape, w.dtype, w))
    packed = b.derived(w, lambda: computed(_launch_transform, _transformed_shape(packing), w.dtype, taps), "winograd")
    return Weights(packed, taps, are_flipped=False)


def flipped_weights(b: Builder, w: Array, s: Sizes, order: str) -> Weights:
    """Those of the convolution that gives the input's gradient. They take two phases."""
    offsets = window_offsets(s, order)
    rows = offsets[:, :: s.channels][::-1, ::-1, None] + np.arange(s.out_channels) * offsets.size
    packing = Packing(rows.ravel(), offsets[0, : s.channels], panel_for(s.channels, w.itemsize)[0])
    packing.launch(b, taps := b.private(packing.shape, w.dtype), w)
    b.then()
    _launch_transform(b, packed := b.private(_transformed_shape(packing), w.dtype), taps)
    return Weights(packed, taps, are_flipped=True)


def reversed_sizes(s: Sizes) -> Sizes:
    """Those of the convolution that gives the input's gradient."""
    return Sizes(*s.output, *s[1:4], 3, 3, 1, 1, 2 - s.top, 2 - s.left, s.height + 2, s.width + 2)  # type: ignore[call-arg]


def launch_correlation(b: Builder, x: Array, dy: Array, s: Sizes) -> Array:
    """Returns the weights' gradient in shares, as [groups, filters, 3 * 3 * channels]."""
    groups = min(max(kernels.tile_count(s) // (2 * max(_SUMMED_TILES, s.out_channels)), 1), _MOST_GROUPS)
    panel, _ = panel_for(s.channels, x.itemsize)
    panels, room = -(-s.channels // panel), SCRATCH_BYTES // (POINTS * x.itemsize)
    fitting = (room - _SUMMED_TILES * (s.out_channels + 2 * panel) - 1024) // (s.out_channels * panel + kernels.SKEW)
    shares = min(panels, max(-(-panels // fitting), -(-b.threads // groups)))
    sums, work = b.private((groups, s.out_channels, 9 * s.channels), x.dtype), direct_work(s, x.itemsize) / _SPEED_UP
    arguments = sums, x, dy, s.words(), groups, shares, _SUMMED_TILES, panel
    b.launch(kernels.winograd_correlate, *arguments, work=work, parts=min(groups * shares, parts_for(work, b.threads)))
    return sums
