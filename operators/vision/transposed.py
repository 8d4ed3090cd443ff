"""Transposed convolution: the adjoint of a convolution, run forwards."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from operators import Array, Context, Ints, Real, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_shape, require
from operators.core.image_layout import all_but_channels, channels_first, image_shape, in_order, per_channel
from operators.vision.convolution import (
    ENGINE_HINTS,
    check_groups,
    check_ranks_agree,
    filter_gradient,
    gradient_outputs,
    wants_input_gradient,
)
from operators.vision.filtering import convolve, input_gradient, weight_gradient
from operators.vision.window import Geometry, Window, per_axis


@dataclass(frozen=True)
class TransposedWindow(Window):
    """`adj` lengthens the output's far side. As in Caffe2, `legacy_pad` adds no padding here."""

    adjs: Ints = ()
    adj: int | None = None
    adj_h: int | None = None
    adj_w: int | None = None

    def resolve(self, x: Array, kernel: tuple[int, ...] | None = None) -> Geometry:
        """The geometry of the convolution that is transposed: its `input` is the size of our output."""
        stated = self.stated(self.size_of(x), kernel)
        rank = len(stated.input)
        extra = per_axis("adjs", rank, self.adjs, self.adj, self.adj_h, self.adj_w) or rank * (0,)
        require(
            all(0 <= adj < stride for adj, stride in zip(extra, stated.strides)),
            f"'adj' is {list(extra)}, but must be from 0 to one less than the stride, {list(stated.strides)}",
        )
        axes = zip(stated.input, stated.strides, stated.extent, extra, stated.before, stated.after)
        size = tuple((n - 1) * stride + extent + adj - before - after for n, stride, extent, adj, before, after in axes)
        require(min(size + stated.input) > 0, f"is too small: the output would have size {list(size)}", x)
        return dataclasses.replace(stated, input=size)


def transposed_geometry(
    x: Array, w: Array, b: Array | None, window: TransposedWindow, group: int
) -> tuple[Geometry, Array]:
    """The geometry, and a placeholder for the output."""
    check_ranks_agree(x, w, window)
    channels, (taken, depth, *kernel) = channels_first(x, window.order).shape[1], channels_first(w, window.order).shape
    require(channels == taken, f"has {channels} channels, but the weights take {taken}", x)
    check_groups(channels, "channels", group, x)
    if b is not None:
        check_shape(b, (depth * group,))
    geometry = window.resolve(x, tuple(kernel))
    return geometry, placeholder(image_shape(x.shape[0], depth * group, geometry.input, window.order), x.dtype)


def _shape(x: Array, w: Array, b: Array | None = None, *, window: TransposedWindow, group: int) -> Array:
    return transposed_geometry(x, w, b, window, group)[1]


@operator("ConvTranspose", shape=_shape, ignores=ENGINE_HINTS)
def conv_transpose(x: Real, w: Real, b: Real | None = None, *, window: TransposedWindow, group: int = 1) -> Array:
    """Each value of X adds a scaled copy of its channel's filters to the output."""
    geometry, _ = transposed_geometry(x, w, b, window, group)
    y = input_gradient(channels_first(x, window.order), channels_first(w, window.order), geometry, group)
    return in_order(y if b is None else y + per_channel(b, y), window.order)


def _gradient_shape(x: Array, w: Array, dy: Array, *, window: Window, no_bias: bool, **_: Any) -> tuple[Array, ...]:
    return gradient_outputs(w, placeholder(channels_first(dy, window.order).shape[1:2], w.dtype), x, no_bias)


@operator("ConvTransposeGradient", outputs=(1, 3), shape=_gradient_shape, ignores=ENGINE_HINTS)
def conv_transpose_gradient(
    x: Real, w: Real, dy: Real, *, window: TransposedWindow, group: int = 1, no_bias: bool = False, context: Context
) -> tuple[Array, ...]:
    """The gradients of W, of the bias unless `no_bias`, and of X."""
    geometry, y = transposed_geometry(x, w, None, window, group)
    check_shape(dy, y.shape)
    x, w, dy = (channels_first(operand, window.order) for operand in (x, w, dy))
    dw = in_order(weight_gradient(dy, x, geometry, group), window.order)
    dx = in_order(convolve(dy, w, geometry, group), window.order) if wants_input_gradient(context, no_bias) else None
    return gradient_outputs(dw, dy.sum(all_but_channels(dy)), dx, no_bias)


conv_transpose.gradient(filter_gradient(conv_transpose_gradient))
