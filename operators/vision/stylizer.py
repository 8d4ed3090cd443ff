"""Between a camera's packed BGRA bytes and the planes that the published style models work on."""

from typing import Any

import numpy as np

from operators import Array, Context, Index, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_rank, check_shape, check_size, require
from operators.core.image_layout import channels_first, in_order, per_channel


def _planes_shape(pixels: Array, mean: Array, **_: Any) -> Array:
    check_rank(pixels, 4)
    check_shape(pixels, (*pixels.shape[:3], 4))
    check_size(mean, 3)
    return placeholder((len(pixels), 3, *pixels.shape[1:3]), mean.dtype)


@operator("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", shape=_planes_shape)
def preprocess(pixels: Index, mean: Real, *, noise_std: float = 10.0, noise_size: int = 491, context: Context) -> Array:
    """Drops alpha, subtracts the mean and adds Gaussian noise, which repeats so that a video does not flicker."""
    _planes_shape(pixels, mean)
    require(noise_size > 0, f"the argument 'noise_size' is {noise_size}, but must be at least 1")
    xp, colours = namespace(mean), pixels[..., :3].astype(mean.dtype)
    if "noise" not in context.state:
        context.state["noise"] = xp.asarray(context.random.standard_normal(noise_size) * noise_std)
    height, width = pixels.shape[1:3]
    cycle = xp.arange(height * width * 3).reshape(height, width, 3) % noise_size
    return channels_first(colours - mean.ravel() + context.state["noise"].astype(mean.dtype)[cycle], "NHWC")


@operator("BRGNCHWCToPackedInt8BGRAStylizerDeprocess")
def deprocess(planes: Real, mean: Real) -> Array:
    """Adds the mean back and packs the planes as opaque BGRA bytes."""
    check_rank(planes, 4)
    check_shape(planes, (planes.shape[0], 3, *planes.shape[2:]))
    check_size(mean, 3)
    pixels = namespace(planes).full((planes.shape[0], *planes.shape[2:], 4), 255, np.uint8)
    pixels[..., :3] = in_order(np.clip(planes + per_channel(mean, planes), 0, 255), "NHWC").astype(np.uint8)
    return pixels
