"""Operators that reorder a tensor's axes, or move blocks of it between axes."""

import numpy as np

from operators import Array, Gradient, Ints, Number, operator
from operators.core.checks import check_rank, require
from operators.core.image_layout import is_channels_last
from operators.core.makers import applying


@operator("Transpose")
def transpose(x: Array, *, axes: Ints = ()) -> Array:
    """X with its axes in the order `axes`, or else reversed."""
    if not axes:
        return x.T
    require(sorted(axes) == list(range(x.ndim)), f"has {x.ndim} dimensions, but 'axes' is {list(axes)}", x)
    return x.transpose(axes)


@transpose.gradient
def _(g: Gradient) -> None:
    axes = g.settings["axes"]
    inverse = sorted(range(len(axes)), key=axes.__getitem__)
    g.emit(transpose, [g.of_output()], [g.of(g.inputs[0])], axes=inverse or None)


@operator("NCHW2NHWC")
def nchw_to_nhwc(x: Array) -> Array:
    """X with its channels moved from the second axis to the last."""
    check_rank(x, 3, or_more=True)
    return np.moveaxis(x, 1, -1)


@operator("NHWC2NCHW")
def nhwc_to_nchw(x: Array) -> Array:
    """X with its channels moved from the last axis to the second."""
    check_rank(x, 3, or_more=True)
    return np.moveaxis(x, -1, 1)


def _channel_groups(x: Array, group: int, order: str) -> tuple[int, int]:
    """The axis of the channels, and how many of them each group has."""
    check_rank(x, 2, or_more=True)
    axis = x.ndim - 1 if is_channels_last(order) else 1
    require(group > 0 and x.shape[axis] % group == 0, f"has {x.shape[axis]} channels, which are not {group} groups", x)
    return axis, x.shape[axis] // group


def _interleaved(x: Array, axis: int, runs: int, length: int) -> Array:
    return x.reshape(*x.shape[:axis], runs, length, *x.shape[axis + 1 :]).swapaxes(axis, axis + 1).reshape(x.shape)


@operator("ChannelShuffle", ignores=("kernel",))
def channel_shuffle(x: Array, *, group: int = 1, order: str = "NCHW") -> Array:
    """Interleaves the channels of `group` groups: the first of each, then the second of each, and so on."""
    axis, length = _channel_groups(x, group, order)
    return _interleaved(x, axis, group, length)


@operator("ChannelShuffleGradient", ignores=("kernel",))
def channel_shuffle_gradient(dy: Array, *, group: int = 1, order: str = "NCHW") -> Array:
    """Undoes ChannelShuffle."""
    axis, length = _channel_groups(dy, group, order)
    return _interleaved(dy, axis, length, group)


def _check_blocks(x: Array, block_size: int, pad: int, order: str) -> None:
    check_rank(x, 4)
    require(order.upper() == "NCHW", f"'order' is '{order}', but only NCHW is supported")
    require(block_size > 0, f"'block_size' is {block_size}, but must be positive")
    require(pad >= 0, f"'pad' is {pad}, but cannot be negative")


@operator("SpaceToBatch")
def space_to_batch(x: Number, *, block_size: int = 2, pad: int = 0, order: str = "NCHW") -> Array:
    """Pads the images with zeros, and makes a smaller image of each position within their blocks."""
    _check_blocks(x, block_size, pad, order)
    padded = np.pad(x, ((0, 0), (0, 0), (pad, pad), (pad, pad)))
    batch, channels, height, width = padded.shape
    require(
        height % block_size == width % block_size == 0,
        f"is {height} by {width} after padding, which is not whole blocks of {block_size}",
        x,
    )
    rows, columns = height // block_size, width // block_size
    blocks = padded.reshape(batch, channels, rows, block_size, columns, block_size)
    return blocks.transpose(3, 5, 0, 1, 2, 4).reshape(block_size**2 * batch, channels, rows, columns)


@operator("BatchToSpace")
def batch_to_space(x: Number, *, block_size: int = 2, pad: int = 0, order: str = "NCHW") -> Array:
    """Undoes SpaceToBatch: weaves the images together, and crops `pad` from each side."""
    _check_blocks(x, block_size, pad, order)
    images, channels, rows, columns = x.shape
    require(images % block_size**2 == 0, f"has {images} images, which is not a multiple of {block_size**2}", x)
    batch, height, width = images // block_size**2, rows * block_size, columns * block_size
    require(2 * pad <= min(height, width), f"makes images of {height} by {width}, too small to crop by {pad}", x)
    blocks = x.reshape(block_size, block_size, batch, channels, rows, columns)
    woven = blocks.transpose(2, 3, 4, 0, 5, 1).reshape(batch, channels, height, width)
    return woven[:, :, pad : height - pad, pad : width - pad]


nchw_to_nhwc.gradient(applying(nhwc_to_nchw))
nhwc_to_nchw.gradient(applying(nchw_to_nhwc))
channel_shuffle.gradient(applying(channel_shuffle_gradient))
space_to_batch.gradient(applying(batch_to_space))
batch_to_space.gradient(applying(space_to_batch))
