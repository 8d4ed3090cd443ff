"""Batch normalisation, the statistics that share it among devices, and its frozen form, AffineChannel."""

import math
from typing import Any

import numpy as np

from operators import AnyReal, Array, BadInput, Context, Gradient, Real, operator
from operators.core.checks import check_shape, require
from operators.core.image_layout import all_but_channels, channels_first, in_order, per_channel
from operators.vision.statistics import average, check_per_channel, moments, total


def _count(x: Array) -> int:
    """How many values a channel has."""
    return x.shape[0] * math.prod(x.shape[2:])


def _scale_and_shift(x: Array, scale: Array, shift: Array) -> Array:
    y = x * per_channel(scale, x)
    y += per_channel(shift, x)
    return y


def _batch_statistics(
    x: Array, sums: Array | None, squares: Array | None, num_batches: int
) -> tuple[Array, Array, int]:
    """The mean, the variance and how many values they come from."""
    if num_batches <= 1:
        mean, variance = moments(x, all_but_channels(x))
        return mean.ravel(), variance.ravel(), _count(x)
    if sums is None or squares is None:
        raise BadInput("with num_batches, it needs the sums and the sums of squares as inputs")
    count = _count(x) * num_batches
    return sums / count, np.maximum(squares / count - np.square(sums / count), 0), count


def _bn_shape(x: Array, scale: Array, bias: Array, mean: Array, *others: Array, order: str, **_: Any) -> Any:
    check_per_channel(channels_first(x, order), scale, bias, mean, *others)
    return x, mean, mean, mean, mean


@operator(
    "SpatialBN",
    outputs="normalised running_mean? running_variance? mean? inverse_std?",
    results=1,
    in_place=[(0, 0), (5, 3), (6, 4)],
    updates=[(3, 1), (4, 2)],
    shape=_bn_shape,
)
def spatial_bn(
    x: Real,
    scale: AnyReal,
    bias: AnyReal,
    running_mean: AnyReal,
    running_variance: AnyReal,
    sums: AnyReal | None = None,
    squares: AnyReal | None = None,
    *,
    is_test: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    num_batches: int = 1,
    order: str = "NCHW",
    context: Context,
) -> tuple[Array, ...]:
    """Standardises each channel by the running statistics if `is_test`, or else by the batch's, which update them."""
    found, wanted = len(context.outputs), 1 if is_test else 5
    require(found == wanted, f"it has {found} outputs, but takes {wanted} with is_test={int(is_test)}")
    image = channels_first(x, order).astype(scale.dtype, copy=False)  # float16 images have float32 parameters
    check_per_channel(image, scale, bias, running_mean, running_variance, sums, squares)
    if not _count(image):
        return x, running_mean, running_variance, np.zeros_like(scale), np.zeros_like(scale)
    mean, variance = running_mean, running_variance
    if not is_test:
        mean, variance, count = _batch_statistics(image, sums, squares, num_batches)
        running_mean[...] = momentum * running_mean + (1 - momentum) * mean
        running_variance[...] = momentum * running_variance + (1 - momentum) * count / max(count - 1, 1) * variance
    inverse_std = 1 / np.sqrt(variance + epsilon)
    y = _scale_and_shift(image, scale * inverse_std, bias - mean * scale * inverse_std)
    return in_order(y.astype(x.dtype, copy=False), order), running_mean, running_variance, mean, inverse_std


def _parameter_gradients(standard: Array, dy: Array) -> tuple[Array, Array]:
    return total(dy * standard, all_but_channels(dy)), total(dy, all_but_channels(dy))


def _standardise(x: Array, mean: Array, inverse_std: Array) -> Array:
    return (x - per_channel(mean, x)) * per_channel(inverse_std, x)


@operator(
    "SpatialBNGradient",
    outputs=3,
    in_place=[(5, 1), (6, 2)],
    shape=lambda x, scale, *others, **_: (x, scale, scale),
    ignores=("momentum",),
)
def spatial_bn_gradient(
    x: Real,
    scale: AnyReal,
    dy: Real,
    mean: AnyReal,
    spread: AnyReal,
    summed_d_scale: AnyReal | None = None,
    summed_d_bias: AnyReal | None = None,
    *,
    epsilon: float = 1e-5,
    num_batches: int = 1,
    order: str = "NCHW",
    is_test: bool = False,
) -> tuple[Array, ...]:
    """The gradients of X, the scale and the bias. `spread` is 1 / std, or with `is_test` the variance."""
    check_shape(dy, x.shape)
    image, dy = (channels_first(operand, order).astype(scale.dtype, copy=False) for operand in (x, dy))
    check_per_channel(image, scale, mean, spread, summed_d_scale, summed_d_bias)
    inverse_std = 1 / np.sqrt(spread + epsilon) if is_test else spread
    standard = _standardise(image, mean, inverse_std)
    if num_batches > 1 and _count(dy) and summed_d_scale is not None and summed_d_bias is not None:
        d_scale, d_bias = summed_d_scale / num_batches, summed_d_bias / num_batches
    else:
        d_scale, d_bias = _parameter_gradients(standard, dy)
    if not is_test:
        dy = dy - _scale_and_shift(standard, d_scale / max(_count(dy), 1), d_bias / max(_count(dy), 1))
    dx = dy * per_channel(scale * inverse_std, dy)
    return in_order(dx.astype(x.dtype, copy=False), order), d_scale, d_bias


@spatial_bn.gradient
def _(g: Gradient) -> None:
    x, scale, bias, mean, variance = g.inputs[:5]
    inputs, outputs = [x, scale, g.of_output()], [g.of(x), g.of(scale), g.of(bias)]
    g.refuse_by_products()
    if g.settings["is_test"]:
        g.withhold(mean, variance, frozen="itself")
        g.emit(spatial_bn_gradient, [*inputs, mean, variance], outputs)
    else:
        # With several batches, whoever shares them out first sums ChannelBackpropStats into these two gradients.
        summed = outputs[1:] if g.settings["num_batches"] > 1 else []
        g.emit(spatial_bn_gradient, [*inputs, *g.outputs[3:], *summed], outputs)


@operator("ChannelStats", outputs="sums sums_of_squares")
def channel_stats(x: Real, *, order: str = "NCHW") -> tuple[Array, Array]:
    """Each channel's sum and sum of squares."""
    x = channels_first(x, order)
    return total(x, all_but_channels(x)), total(np.square(x), all_but_channels(x))


@operator("ChannelBackpropStats", outputs="scale_gradient bias_gradient")
def channel_backprop_stats(x: Real, mean: Real, inverse_std: Real, dy: Real, *, order: str = "NCHW") -> Any:
    """This batch's share of the gradients of SpatialBN's scale and bias."""
    check_shape(dy, x.shape)
    x, dy = channels_first(x, order), channels_first(dy, order)
    check_per_channel(x, mean, inverse_std)
    return _parameter_gradients(_standardise(x, mean, inverse_std), dy)


@operator("BatchMoments", outputs="means mean_squares")
def batch_moments(x: Real, *, order: str = "NCHW") -> tuple[Array, Array]:
    """Each channel's mean and mean square."""
    x = channels_first(x, order)
    return average(x, all_but_channels(x)).ravel(), average(np.square(x), all_but_channels(x)).ravel()


@operator("BatchMomentsGradient")
def batch_moments_gradient(d_mean: Real, d_square: Real, x: Real, *, order: str = "NCHW") -> Array:
    """The gradient of X."""
    x = channels_first(x, order)
    check_per_channel(x, d_mean, d_square)
    return in_order(_scale_and_shift(x, 2 * d_square, d_mean) / _count(x), order)


@batch_moments.gradient
def _(g: Gradient) -> None:
    g.emit(batch_moments_gradient, [g.of_output(0), g.of_output(1), g.inputs[0]], [g.of(g.inputs[0])])


@operator("AffineChannel", in_place=[(0, 0)])
def affine_channel(x: Real, scale: Real, bias: Real, *, order: str = "NCHW", is_learnable: bool = False) -> Array:
    """Scales and shifts each channel. The scale and the bias get gradients only if `is_learnable`."""
    x = channels_first(x, order)
    check_per_channel(x, scale, bias)
    return in_order(_scale_and_shift(x, scale, bias), order)


@operator("AffineChannelGradient", outputs=(1, 3), in_place=[(0, 0)], ignores=("is_learnable",))
def affine_channel_gradient(dy: Real, second: Real, third: Real | None = None, *, order: str = "NCHW") -> Any:
    """From dY and the scale, the gradient of X; from dY, X and the scale, also those of the scale and the bias."""
    scale, by_channel = second if third is None else third, channels_first(dy, order)
    check_per_channel(by_channel, scale)
    dx = in_order(by_channel * per_channel(scale, by_channel), order)
    if third is None:
        return dx
    check_shape(second, dy.shape)
    return dx, *_parameter_gradients(channels_first(second, order), by_channel)


@affine_channel.gradient
def _(g: Gradient) -> None:
    x, scale, bias = g.inputs
    if g.settings["is_learnable"]:
        g.emit(affine_channel_gradient, [g.of_output(), x, scale], [g.of(x), g.of(scale), g.of(bias)])
    else:
        g.withhold(scale, bias, switch="is_learnable", frozen="itself")
        g.emit(affine_channel_gradient, [g.of_output(), scale], [g.of(x)])
