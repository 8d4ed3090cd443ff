"""Resizing images, one axis after another."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from operators import AnyReal, Array, Context, Gradient, Operator, Real, operator
from operators.core.arrays import along_rows, namespace, placeholder, to_host
from operators.core.checks import check_rank, check_shape, require
from operators.core.image_layout import channels_first, image_shape, in_order, shape_of_first, shape_of_second
from operators.core.primitives import sum_picks

# For each output position along an axis: a position to read, and its weight or None for 1. Several are summed.
Taps = list[tuple[Array, Array | None]]
Method = Callable[[Array, int, int, float], Taps]


def _weigh(lines: Array, weights: Array | None) -> Array:
    return lines if weights is None else lines * along_rows(weights, lines)


def resample(x: Array, axis: int, taps: Taps) -> Array:
    parts = [np.take(x, sources, axis).swapaxes(0, axis) for sources, _ in taps]
    first, *others = (_weigh(part, weights) for part, (_, weights) in zip(parts, taps))
    return sum(others, first).swapaxes(0, axis)


def resample_gradient(dy: Array, axis: int, taps: Taps, size: int) -> Array:
    outer, inner = dy.shape[:axis], dy.shape[axis + 1 :]
    slices = dy.reshape(math.prod(outer), dy.shape[axis], math.prod(inner))
    first, *others = (sum_picks(slices if w is None else slices * w[:, None], sources, size) for sources, w in taps)
    return sum(others, first).reshape(*outer, size, *inner)


def _nearest(like: Array, size: int, resized: int, scale: float) -> Taps:
    positions = namespace(like).arange(resized, dtype=np.float32) / scale  # float32 decides the ties, as in Caffe2
    return [(np.minimum(positions.astype(np.int64), size - 1), None)]


def _linear(like: Array, size: int, resized: int, scale: float) -> Taps:
    positions = namespace(like).arange(resized) * ((size - 1) / max(resized - 1, 1))
    low = positions.astype(np.int64)
    share = (positions - low).astype(like.dtype)
    return [(low, 1 - share), (np.minimum(low + 1, size - 1), share)]


def scaled_size(size: int, scale: float) -> int:
    return size * int(scale) if scale % 1 == 0 else int(np.float32(size) * np.float32(scale))


def _resized_shape(x: Array, scales: Sequence[float], order: str) -> tuple[int, ...]:
    check_rank(x, len(scales) + 2)
    require(all(0 < scale < math.inf for scale in scales), f"the scales are {list(scales)}, but must be above 0")
    batch, channels, *size = channels_first(x, order).shape
    return image_shape(batch, channels, tuple(map(scaled_size, size, scales)), order)


def _only_repeats(method: Method, scale: float) -> bool:
    return method is _nearest and scale % 1 == 0


def _resize(x: Array, scales: Sequence[float], order: str, method: Method, context: Context) -> Array:
    y = context.empty(_resized_shape(x, scales, order), x.dtype)  # first, to refuse an absurd size at once
    x, resized = channels_first(x, order), channels_first(y, order)
    for axis, scale in enumerate(scales, 2):
        if _only_repeats(method, scale):
            x = np.repeat(x, int(scale), axis)
        else:
            x = resample(x, axis, method(x, x.shape[axis], resized.shape[axis], scale))
    resized[...] = x
    return y


def _resize_gradient(dy: Array, x: Array, scales: Sequence[float], order: str, method: Method) -> Array:
    check_shape(dy, _resized_shape(x, scales, order))
    dy, original = channels_first(dy, order), channels_first(x, order).shape
    for axis, scale in enumerate(scales, 2):
        if _only_repeats(method, scale):
            dy = dy.reshape(*original[: axis + 1], int(scale), *dy.shape[axis + 1 :]).sum(axis + 1)
        else:
            dy = resample_gradient(dy, axis, method(dy, original[axis], dy.shape[axis], scale), original[axis])
    return in_order(dy, order)


def _plane_scales(scales: Array | None, height_scale: float, width_scale: float) -> list[float]:
    if scales is None:
        return [height_scale, width_scale]
    check_shape(scales, (2,))
    return to_host(scales).tolist()


def _resize_maker(backward: Operator) -> Callable[[Gradient], None]:
    def maker(g: Gradient) -> None:
        x, *scales = g.inputs
        g.emit(backward, [g.of_output(), g.shape_of(x), *scales], [g.of(x)])

    return maker


def _declare(name: str, method: Method, summary: str) -> Operator:
    def shape(
        x: Array, scales: Array | None = None, *, height_scale: float, width_scale: float, order: str, **_: Any
    ) -> Array:
        return placeholder(_resized_shape(x, _plane_scales(scales, height_scale, width_scale), order), x.dtype)

    @operator(name, shape=shape, sized_by=[1])
    def forward(
        x: Real,
        scales: AnyReal | None = None,
        *,
        height_scale: float = 1,
        width_scale: float = 1,
        order: str = "NCHW",
        context: Context,
    ) -> Array:
        return _resize(x, _plane_scales(scales, height_scale, width_scale), order, method, context)

    @operator(name + "Gradient", shape=shape_of_second)
    def backward(
        dy: Real,
        x: Array,
        scales: AnyReal | None = None,
        *,
        height_scale: float = 1,
        width_scale: float = 1,
        order: str = "NCHW",
    ) -> Array:
        """The gradient of X."""
        return _resize_gradient(dy, x, _plane_scales(scales, height_scale, width_scale), order, method)

    forward.kernel.__doc__ = f"Scales the height and the width, by the arguments or a second input: {summary}."
    forward.gradient(_resize_maker(backward))
    return forward


resize_nearest = _declare("ResizeNearest", _nearest, "each output repeats one input")
upsample_bilinear = _declare("UpsampleBilinear", _linear, "interpolates, with the corner pixels aligned")


def _volume_shape(
    x: Array, *, temporal_scale: float, height_scale: float, width_scale: float, order: str, **_: Any
) -> Array:
    return placeholder(_resized_shape(x, (temporal_scale, height_scale, width_scale), order), x.dtype)


@operator("ResizeNearest3D", shape=_volume_shape)
def resize_nearest_3d(
    x: Real,
    *,
    temporal_scale: float = 1,
    height_scale: float = 1,
    width_scale: float = 1,
    order: str = "NCHW",
    context: Context,
) -> Array:
    """Scales a video's length, height and width: each output repeats one input."""
    return _resize(x, (temporal_scale, height_scale, width_scale), order, _nearest, context)


@operator("ResizeNearest3DGradient", shape=shape_of_second)
def resize_nearest_3d_gradient(
    dy: Real,
    x: Array,
    *,
    temporal_scale: float = 1,
    height_scale: float = 1,
    width_scale: float = 1,
    order: str = "NCHW",
) -> Array:
    """The gradient of X."""
    return _resize_gradient(dy, x, (temporal_scale, height_scale, width_scale), order, _nearest)


resize_nearest_3d.gradient(_resize_maker(resize_nearest_3d_gradient))


def _as_batch(x: Array) -> Array:
    require(x.ndim in (3, 4), f"has {x.ndim} dimensions, but must have 3 or 4", x)
    return x if x.ndim == 4 else x[None]


def _upsampled_shape(x: Array, *, scale: int, **_: Any) -> Array:
    return placeholder(_resized_shape(_as_batch(x), (scale, scale), "NCHW")[-x.ndim :], x.dtype)


@operator("UpsampleNearest", shape=_upsampled_shape)
def upsample_nearest(x: Real, *, scale: int = 2, context: Context) -> Array:
    """Repeats each pixel `scale` times along the last two axes."""
    y = _resize(_as_batch(x), (scale, scale), "NCHW", _nearest, context)
    return y if x.ndim == 4 else y[0]


@operator("UpsampleNearestGradient", shape=shape_of_first)
def upsample_nearest_gradient(x: Real, dy: Real, *, scale: int = 2) -> Array:
    """The gradient of X."""
    return _resize_gradient(_as_batch(dy), _as_batch(x), (scale, scale), "NCHW", _nearest).reshape(x.shape)


@upsample_nearest.gradient
def _(g: Gradient) -> None:
    g.emit(upsample_nearest_gradient, [g.shape_of(g.inputs[0]), g.of_output()], [g.of(g.inputs[0])])
