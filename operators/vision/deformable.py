"""Deformable convolution (Dai et al., 2017): learned offsets move each point that the kernel reads."""

import math
from typing import Any

import numpy as np

from operators import Array, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_rank, check_shape, require
from operators.core.image_layout import is_channels_last, per_channel
from operators.core.primitives import matmul, scatter_add, steps_of
from operators.vision.bilinear import Corners, blend, from_pixel_rows, pixel_rows
from operators.vision.convolution import ENGINE_HINTS, check_groups, conv_geometry, filter_gradient, gradient_outputs
from operators.vision.filtering import grouped
from operators.vision.window import Geometry, Window


def _check(x: Array, offsets: Array, w: Array, b: Array | None, window: Window, group: int, fields: int) -> Geometry:
    require(not is_channels_last(window.order), "deformable convolution supports only the order NCHW")
    check_rank(x, 4)
    check_rank(w, 4)
    geometry = conv_geometry(x, w, b, window, group)
    check_groups(x.shape[1], "channels", fields, x)
    check_shape(offsets, (len(x), fields * math.prod(geometry.kernel) * 2, *geometry.output))
    return geometry


class _Sampled:
    """What the kernel reads in one image. Each of the `fields` of offsets moves its own share of the channels."""

    def __init__(self, image: Array, offsets: Array, geometry: Geometry, fields: int) -> None:
        xp, (height, width) = namespace(image), geometry.input
        down, across = (
            (xp.arange(k)[:, None] * dilation + xp.arange(n) * stride - before).astype(image.dtype)
            for k, dilation, n, stride, before in zip(
                geometry.kernel, geometry.dilations, geometry.output, geometry.strides, geometry.before
            )
        )
        offsets = offsets.reshape(fields, *geometry.kernel, 2, *geometry.output)
        y, x = offsets[:, :, :, 0] + down[:, None, :, None], offsets[:, :, :, 1] + across[:, None, :]
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        self._parts = image.reshape(fields, len(image) // fields, height, width)
        self._corners = Corners(xp.arange(fields).reshape(-1, 1, 1, 1, 1), y, x, inside, geometry.input)
        self._values = pixel_rows(self._parts)[self._corners.rows]

    def columns(self) -> Array:
        """[fields, channels of a field, *kernel, *output]"""
        return np.moveaxis(blend(self._values, self._corners.weights), -1, 1)

    def gradients(self, of_columns: Array) -> tuple[Array, Array]:
        """The gradients of the image and of the offsets, in any shape."""
        of_samples, corners = np.moveaxis(of_columns, 1, -1), self._corners
        of_pixels = np.zeros_like(pixel_rows(self._parts))
        scatter_add(of_pixels, corners.rows, corners.weights[..., None] * of_samples[..., None, :])
        of_offsets = [(blend(self._values, slope) * of_samples).sum(-1) for slope in corners.slopes()]
        return from_pixel_rows(of_pixels, self._parts.shape), np.stack(of_offsets, 3)


def _shape(
    x: Array, offsets: Array, w: Array, b: Array | None = None, *, window: Window, group: int, deformable_group: int
) -> Array:
    return placeholder((len(x), len(w), *_check(x, offsets, w, b, window, group, deformable_group).output), x.dtype)


@operator("DeformConv", shape=_shape, ignores=ENGINE_HINTS)
def deform_conv(
    x: Real, offsets: Real, w: Real, b: Real | None = None, *, window: Window, group: int = 1, deformable_group: int = 1
) -> Array:
    """A convolution that reads X at points moved by (down, across) offsets; points outside X read as zero."""
    geometry = _check(x, offsets, w, b, window, group, deformable_group)
    y = namespace(x).empty((len(x), len(w), *geometry.output), x.dtype)
    for n in steps_of(x):  # an image at a time bounds the memory
        columns = _Sampled(x[n], offsets[n], geometry, deformable_group).columns()
        y[n] = matmul(grouped(w, group), grouped(columns, group, 4)).reshape(y.shape[1:])
    return y if b is None else y + per_channel(b, y)


def _gradient_shape(x: Array, offsets: Array, w: Array, dy: Array, *, no_bias: bool, **_: Any) -> tuple[Array, ...]:
    return offsets, *gradient_outputs(w, placeholder((len(w),), w.dtype), x, no_bias)


@operator("DeformConvGradient", outputs=(2, 4), shape=_gradient_shape, ignores=ENGINE_HINTS)
def deform_conv_gradient(
    x: Real,
    offsets: Real,
    w: Real,
    dy: Real,
    *,
    window: Window,
    group: int = 1,
    deformable_group: int = 1,
    no_bias: bool = False,
) -> tuple[Array, ...]:
    """The gradients of the offsets, of W, of the bias unless `no_bias`, and of X."""
    geometry = _check(x, offsets, w, None, window, group, deformable_group)
    check_shape(dy, (len(x), len(w), *geometry.output))
    dx, d_offsets, dw = np.empty_like(x), np.empty_like(offsets), np.zeros_like(w)
    for n in steps_of(x):
        sampled, of_output = _Sampled(x[n], offsets[n], geometry, deformable_group), grouped(dy[n], group)
        columns = sampled.columns()
        dw += matmul(of_output, grouped(columns, group, 4).swapaxes(1, 2)).reshape(w.shape)
        of_columns = matmul(grouped(w, group).swapaxes(1, 2), of_output).reshape(columns.shape)
        of_image, of_offsets = sampled.gradients(of_columns)
        dx[n], d_offsets[n] = of_image.reshape(x.shape[1:]), of_offsets.reshape(offsets.shape[1:])
    return d_offsets, *gradient_outputs(dw, dy.sum((0, 2, 3)), dx, no_bias)


deform_conv.gradient(filter_gradient(deform_conv_gradient))
