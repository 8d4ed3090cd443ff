"""An image's windows laid out as columns, and back."""

import math
from dataclasses import dataclass

import numpy as np

from operators import Array, Gradient, Real, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_shape
from operators.core.image_layout import channels_first, image_shape, in_order, is_channels_last, shape_of_second
from operators.vision.window import Geometry, Window


@dataclass(frozen=True)
class Patches:
    """Unlike a `Window`'s, each `_h` or `_w` argument overrides the plain one by itself."""

    order: str = "NCHW"
    pad: int = 0
    kernel: int = 0
    kernel_h: int | None = None
    kernel_w: int | None = None
    stride: int = 1
    stride_h: int | None = None
    stride_w: int | None = None
    dilation: int = 1
    dilation_h: int | None = None
    dilation_w: int | None = None

    def resolve(self, image: Array) -> Geometry:
        def pair(both: int, *sides: int | None) -> tuple[int, ...]:
            return tuple(both if side is None else side for side in sides)

        return Window(
            order=self.order,
            pad=self.pad,
            kernels=pair(self.kernel, self.kernel_h, self.kernel_w),
            strides=pair(self.stride, self.stride_h, self.stride_w),
            dilations=pair(self.dilation, self.dilation_h, self.dilation_w),
        ).resolve(image)


def _columns_shape(x: Array, *, patches: Patches) -> Array:
    geometry = patches.resolve(x)
    depth = channels_first(x, patches.order).shape[1] * math.prod(geometry.kernel)
    return placeholder(image_shape(x.shape[0], depth, geometry.output, patches.order), x.dtype)


def _column_axes(order: str) -> tuple[int, ...]:
    """Where the axes of `unfold` (channel, kernel position, sample, row, column) stand in the output."""
    return (2, 3, 4, 1, 0) if is_channels_last(order) else (2, 0, 1, 3, 4)


@operator("Im2Col", shape=_columns_shape)
def im2col(x: Real, *, patches: Patches) -> Array:
    """Gathers each window's values into the channels of one output position."""
    geometry = patches.resolve(x)
    columns = geometry.unfold(geometry.pad(channels_first(x, patches.order)).swapaxes(0, 1))
    return columns.transpose(_column_axes(patches.order)).reshape(_columns_shape(x, patches=patches).shape)


@operator("Col2Im", shape=shape_of_second)
def col2im(columns: Real, image: Array, *, patches: Patches) -> Array:
    """Adds the windows of Im2Col back into an image shaped like the second input."""
    geometry, axes = patches.resolve(image), _column_axes(patches.order)
    check_shape(columns, _columns_shape(image, patches=patches).shape)
    batch, channels = channels_first(image, patches.order).shape[:2]
    unfolded = (channels, math.prod(geometry.kernel), batch, *geometry.output)
    columns = np.moveaxis(columns.reshape([unfolded[axis] for axis in axes]), tuple(range(5)), axes)
    padded = geometry.blank(columns, (batch, channels))
    geometry.fold(columns, padded.swapaxes(0, 1))
    return in_order(geometry.crop(padded), patches.order)


@im2col.gradient
def _(g: Gradient) -> None:
    g.emit(col2im, [g.of_output(), g.shape_of(g.inputs[0])], [g.of(g.inputs[0])])


@col2im.gradient
def _(g: Gradient) -> None:
    g.emit(im2col, [g.of_output()], [g.of(g.inputs[0])])
