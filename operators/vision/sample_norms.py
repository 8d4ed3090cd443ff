"""Normalisation within each sample: over groups of channels, single channels, or all features."""

import math

import numpy as np

from operators import Array, Gradient, Real, operator
from operators.core.arrays import as_matrix, canonical_axis
from operators.core.checks import check_shape, check_size, require
from operators.core.image_layout import all_but_channels, channels_first, in_order, per_channel
from operators.vision.convolution import check_groups
from operators.vision.statistics import average, check_per_channel, moments, through_standardising, total

_LAST = (-1,)


def _in_groups(x: Array, groups: int) -> Array:
    """A channels-first `x` as [samples, groups, values]."""
    return x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)


@operator("GroupNorm", outputs="normalised means? inverse_stds?", results=1, ignores=("num_groups", "is_test"))
def group_norm(
    x: Real, scale: Real, bias: Real, *, group: int = 32, epsilon: float = 1e-5, order: str = "NCHW"
) -> tuple[Array, ...]:
    """Standardises each of a sample's groups of channels, then scales and shifts. Also gives the means and 1 / std."""
    image = channels_first(x, order)
    check_per_channel(image, scale, bias)
    check_groups(image.shape[1], "channels", group, x)
    values = _in_groups(image, group)
    mean, variance = moments(values, _LAST)
    inverse_std = 1 / np.sqrt(variance + epsilon)
    y = ((values - mean) * inverse_std).reshape(image.shape) * per_channel(scale, image) + per_channel(bias, image)
    return in_order(y, order), mean[..., 0], inverse_std[..., 0]


@operator("GroupNormGradient", outputs=3, ignores=("epsilon",))
def group_norm_gradient(
    dy: Real, x: Real, scale: Real, bias: Real, mean: Real, inverse_std: Real, *, group: int = 32, order: str = "NCHW"
) -> tuple[Array, ...]:
    """The gradients of X, the scale and the bias."""
    check_shape(dy, x.shape)
    image, dy = channels_first(x, order), channels_first(dy, order)
    check_per_channel(image, scale, bias)
    check_groups(image.shape[1], "channels", group, x)
    for statistic in mean, inverse_std:
        check_shape(statistic, (x.shape[0], group))
    standard = (_in_groups(image, group) - mean[..., None]) * inverse_std[..., None]
    dx = through_standardising(_in_groups(dy * per_channel(scale, dy), group), standard, inverse_std[..., None], _LAST)
    axes = all_but_channels(dy)
    return in_order(dx.reshape(dy.shape), order), total(dy * standard.reshape(dy.shape), axes), total(dy, axes)


@group_norm.gradient
def _(g: Gradient) -> None:
    g.refuse_by_products()
    statistics = g.outputs[1:]
    if len(statistics) < 2:
        again = [g.temporary(g.outputs[0] + suffix) for suffix in ("_again", "_mean", "_inverse_std")]
        statistics = list(g.emit(group_norm, g.inputs, again).output[1:])
    g.emit(group_norm_gradient, [g.of_output(), *g.inputs, *statistics], [g.of(input) for input in g.inputs])


@operator("InstanceNorm", outputs="normalised means? inverse_stds?", results=1, in_place=[(0, 0)], ignores=("is_test",))
def instance_norm(x: Real, scale: Real, bias: Real, *, epsilon: float = 1e-5, order: str = "NCHW") -> tuple[Array, ...]:
    """GroupNorm with one channel to a group."""
    return group_norm(x, scale, bias, group=channels_first(x, order).shape[1], epsilon=epsilon, order=order)


@operator("InstanceNormGradient", outputs=3)
def instance_norm_gradient(
    x: Real,
    scale: Real,
    bias: Real,
    dy: Real,
    mean: Real | None = None,
    inverse_std: Real | None = None,
    *,
    epsilon: float = 1e-5,
    order: str = "NCHW",
) -> tuple[Array, ...]:
    """The gradients of X, the scale and the bias. Statistics that were not saved are computed again."""
    if inverse_std is None:
        _, mean, inverse_std = instance_norm(x, scale, bias, epsilon=epsilon, order=order)
    return group_norm_gradient(dy, x, scale, bias, mean, inverse_std, group=scale.size, order=order)


@instance_norm.gradient
def _(g: Gradient) -> None:
    g.refuse_by_products()
    g.emit(instance_norm_gradient, [*g.inputs, g.of_output(), *g.outputs[1:]], [g.of(input) for input in g.inputs])


def _rows(x: Array, axis: int, *per_feature: Array) -> Array:
    """X as [samples, features]."""
    rows = as_matrix(x, canonical_axis(axis, x))
    for parameter in per_feature:
        check_size(parameter, rows.shape[1])
    return rows


def _column(statistic: Array, rows: Array) -> Array:
    check_size(statistic, rows.shape[0])
    return statistic.reshape(rows.shape[0], 1)


def _affine_gradients(dy: Array, standard: Array, scale: Array) -> tuple[Array, Array]:
    return total(dy * standard, (0,)).reshape(scale.shape), total(dy, (0,)).reshape(scale.shape)


@operator("LayerNorm", outputs="normalised means stds", results=1)
def layer_norm(
    x: Real, *affine: Real, axis: int = 1, epsilon: float = 1e-5, elementwise_affine: bool = False
) -> tuple[Array, ...]:
    """Standardises over the axes from `axis` on, and may scale and shift. Also gives the means and the stds."""
    require(len(affine) == 2 or not (affine or elementwise_affine), "it needs both a scale and a bias after X")
    rows = _rows(x, axis, *affine)
    mean, variance = moments(rows, _LAST)
    std = np.sqrt(variance + epsilon)
    y = (rows - mean) / std
    if elementwise_affine:
        y = y * affine[0].ravel() + affine[1].ravel()
    return y.reshape(x.shape), mean.reshape(*x.shape[:axis], 1), std.reshape(*x.shape[:axis], 1)


@operator("LayerNormGradient", outputs=(1, 3), ignores=("epsilon", "elementwise_affine"))
def layer_norm_gradient(
    dy: Real, y: Real, mean: Real, std: Real, x: Real, scale: Real | None = None, *, axis: int = 1
) -> tuple[Array, ...]:
    """The gradient of X and, given the scale, those of the scale and the bias."""
    check_shape(dy, x.shape)
    dy = _rows(dy, axis, *([] if scale is None else [scale]))
    inverse_std = 1 / _column(std, dy)
    standard = (x.reshape(dy.shape) - _column(mean, dy)) * inverse_std
    dx = through_standardising(dy if scale is None else dy * scale.ravel(), standard, inverse_std, _LAST)
    return dx.reshape(x.shape), *([] if scale is None else _affine_gradients(dy, standard, scale))


@layer_norm.gradient
def _(g: Gradient) -> None:
    g.refuse_by_products()
    learned = g.inputs if g.settings["elementwise_affine"] else g.inputs[:1]
    g.emit(layer_norm_gradient, [g.of_output(), *g.outputs, *learned[:2]], [g.of(input) for input in learned])


@operator("RMSNorm", outputs="normalised inverse_rms", results=1, ignores=("epsilon",))
def rms_norm(x: Real, scale: Real, bias: Real, *, axis: int = 1, eps: float = 0.0) -> tuple[Array, Array]:
    """Divides by the root mean square over the axes from `axis` on, then scales and shifts. Also gives 1 / rms."""
    rows = _rows(x, axis, scale, bias)
    inverse_rms = 1 / np.sqrt(average(np.square(rows), _LAST) + eps)
    return (rows * inverse_rms * scale.ravel() + bias.ravel()).reshape(x.shape), inverse_rms.reshape(x.shape[:axis])


@operator("RMSNormGradient", outputs=3, ignores=("eps",))
def rms_norm_gradient(dy: Real, x: Real, scale: Real, inverse_rms: Real, *, axis: int = 1) -> tuple[Array, ...]:
    """The gradients of X, the scale and the bias."""
    check_shape(dy, x.shape)
    dy = _rows(dy, axis, scale)
    inverse_rms = _column(inverse_rms, dy)
    standard, scaled = x.reshape(dy.shape) * inverse_rms, dy * scale.ravel()
    dx = (scaled - standard * average(scaled * standard, _LAST)) * inverse_rms
    return dx.reshape(x.shape), *_affine_gradients(dy, standard, scale)


@rms_norm.gradient
def _(g: Gradient) -> None:
    g.refuse_by_products()
    g.emit(rms_norm_gradient, [g.of_output(), *g.inputs[:2], g.outputs[1]], [g.of(input) for input in g.inputs])
