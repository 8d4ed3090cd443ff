"""Normalisation layers."""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.windows import channels_first, in_order
from netbuilder.onnx.exporting.tracing import (
    Size,
    Value,
    emit,
)
from operators.vision.local_response import Response


def _others(image: Value) -> list[int]:
    return [0, *range(2, image.ndim)]


def _affine(image: Value, scale: Value, bias: Value) -> Value:
    return image * t.along(scale, image, 1) + t.along(bias, image, 1)


def _moments(x: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    mean = t.mean(x, axes, keepdims=True)
    return mean, t.mean(np.square(x - mean), axes, keepdims=True)


@rule("SpatialBN", weights=(1, 2, 3, 4))
def spatial_bn(
    x: Value,
    scale: Value,
    bias: Value,
    *statistics: Value,
    is_test: bool,
    epsilon: float,
    momentum: float,
    num_batches: int,
    order: str,
) -> Sequence[Value]:
    image, (old_mean, old_variance, *sums) = cast(channels_first(x, order), scale.dtype), statistics
    if is_test:
        y = emit("BatchNormalization", image, scale, bias, old_mean, old_variance, epsilon=epsilon)
        return [in_order(cast(y, x.dtype), order)]
    count = t.scalar(image.dim(0) * t.count(image, 2) * max(num_batches, 1), image.dtype)
    if num_batches > 1:
        mean, variance = sums[0] / count, np.maximum(sums[1] / count - np.square(sums[0] / count), 0)
    else:
        mean, variance = map(t.flat, _moments(image, _others(image)))
    inverse_std = 1 / np.sqrt(variance + epsilon)
    y = _affine(image, scale * inverse_std, bias - mean * scale * inverse_std)
    unbiased = variance * (count / np.maximum(count - 1, 1))
    pairs = ((old_mean, mean), (old_variance, unbiased))
    running = [where(count > 0, momentum * old + (1 - momentum) * new, old) for old, new in pairs]
    return [in_order(cast(y, x.dtype), order), *running, *(where(count > 0, saved, 0) for saved in (mean, inverse_std))]


@rule("AffineChannel", weights=(1, 2))
def affine_channel(x: Value, scale: Value, bias: Value, *, order: str) -> Value:
    return in_order(_affine(channels_first(x, order), scale, bias), order)


@rule("ChannelStats")
def channel_stats(x: Value, *, order: str) -> Sequence[Value]:
    return [t.total(channels_first(y, order), _others(x)) for y in (x, x * x)]


@rule("ChannelBackpropStats", weights=(1, 2))
def channel_backprop_stats(x: Value, mean: Value, inverse_std: Value, dy: Value, *, order: str) -> Sequence[Value]:
    x, dy = channels_first(x, order), channels_first(dy, order)
    return t.total(dy * (x - t.along(mean, x, 1)), _others(x)) * inverse_std, t.total(dy, _others(x))


@rule("BatchMoments")
def batch_moments(x: Value, *, order: str) -> Sequence[Value]:
    return [t.mean(channels_first(y, order), _others(x)) for y in (x, x * x)]


@rule("GroupNorm", weights=(1, 2))
def group_norm(x: Value, scale: Value, bias: Value, *, group: Size, epsilon: float, order: str) -> Sequence[Value]:
    image = channels_first(x, order)
    values = t.reshape(image, [image.dim(0), group, t.count(image, 1) // group])
    mean, variance = _moments(values, [2])
    inverse_std = 1 / np.sqrt(variance + epsilon)
    y = _affine(t.like((values - mean) * inverse_std, image), scale, bias)
    return in_order(y, order), t.squeeze(mean, 2), t.squeeze(inverse_std, 2)


@rule("InstanceNorm", weights=(1, 2))
def instance_norm(x: Value, scale: Value, bias: Value, *, epsilon: float, order: str) -> Sequence[Value]:
    image = channels_first(x, order)
    y, *statistics = group_norm(x, scale, bias, group=image.dim(1), epsilon=epsilon, order=order)
    if x.ndim > 2:
        y = in_order(emit("InstanceNormalization", image, scale, bias, epsilon=epsilon), order)
    return y, *statistics


@rule("LayerNorm", weights=(1, 2), by_sample=True)
def layer_norm(x: Value, *affine: Value, axis: int, epsilon: float, elementwise_affine: bool) -> Sequence[Value]:
    features = x.dims[axis:]
    weights = [t.reshape(w, features) for w in affine] if elementwise_affine else [t.full(features, 1, x.dtype)]
    mean, variance = _moments(t.matrix(x, axis), [1])
    statistics = (t.reshape(y, [*x.dims[:axis], 1]) for y in (mean, np.sqrt(variance + epsilon)))
    return emit("LayerNormalization", x, *weights, axis=axis, epsilon=epsilon), *statistics


@rule("RMSNorm", weights=(1, 2), by_sample=True)
def rms_norm(x: Value, scale: Value, bias: Value, *, axis: int, eps: float) -> Sequence[Value]:
    rows = t.matrix(x, axis)
    inverse_rms = 1 / np.sqrt(t.mean(rows * rows, 1, keepdims=True) + eps)
    return t.like(rows * inverse_rms * t.flat(scale) + t.flat(bias), x), t.reshape(inverse_rms, x.dims[:axis])


@rule("LRN")
def lrn(x: Value, *, response: Response) -> Sequence[Value]:
    image, size, rest = channels_first(x, response.order), response.size, [0] * (x.ndim - 2)
    squares = t.pad(image * image, [(size - 1) // 2, *rest], [size // 2, *rest])
    neighbours = (t.part(squares, 1, first, first + 1 - size or t.END) for first in range(size))
    scale = functools.reduce(operator.add, neighbours) * (response.alpha / size) + response.bias
    if size % 2 and x.ndim == 4 and min(response.alpha, response.beta) > 0:  # all that onnxruntime's LRN takes
        y = emit("LRN", image, size=size, alpha=response.alpha, beta=response.beta, bias=response.bias)
    else:
        y = image * scale**-response.beta
    return in_order(y, response.order), in_order(scale, response.order)
