"""What each of Caffe's layers is in Caffe2's operators. No rule knows a blob's shape, so any image size works."""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from netbuilder.files.caffe import windows
from netbuilder.files.caffe.layer import Layer, supported
from netbuilder.files.caffe.messages import enum_name
from operators.core.checks import require
from operators.core.types import Array

Rule = Callable[[Layer], object]


def _inner_product(layer: Layer) -> None:
    settings = layer.settings("inner_product")
    count = settings.num_output
    require(settings.bias_term or len(layer.blobs) < 2, "its weights hold a bias, but bias_term is false")
    weights = layer.parameter("_w", layer.matrix(count, settings.transpose))
    bias = layer.blob(1, count).ravel() if settings.bias_term else np.zeros(count, np.float32)
    layer.emit(
        "FC", [layer.x, weights, layer.parameter("_b", bias)], axis=settings.axis if settings.axis != 1 else None
    )


def _batch_norm(layer: Layer) -> None:
    """Caffe stores running sums, and in a third blob the weight by which to divide them."""
    settings, weight, count = layer.settings("batch_norm"), layer.blob(2, 1).item(), layer.blob(0).size
    mean, variance = (layer.blob(position, count).ravel() * (1 / weight if weight else 0) for position in (0, 1))
    values = {"_scale": np.ones_like(mean), "_bias": np.zeros_like(mean), "_mean": mean, "_var": variance}
    names = [layer.parameter(suffix, array) for suffix, array in values.items()]
    frozen = settings.use_global_stats if settings.HasField("use_global_stats") else layer.is_test
    outputs = [layer.y] if frozen else [layer.y, *names[2:], layer.y + "_saved_mean", layer.y + "_saved_var"]
    momentum = None if frozen else settings.moving_average_fraction
    layer.emit("SpatialBN", [layer.x, *names], outputs, is_test=int(frozen), epsilon=settings.eps, momentum=momentum)


def _own_axes(blob: Array, count: int) -> Array:
    """Without the leading axes of size 1 that old files add."""
    if 0 <= count < blob.ndim and set(blob.shape[: blob.ndim - count]) == {1}:
        return blob.reshape(blob.shape[blob.ndim - count :] or (1,))
    return blob


def _operands(layer: Layer, settings: Any, suffix: str) -> list[str]:
    """The first bottom, and either a second one or the layer's own first blob."""
    supported(settings.axis >= 0, "a negative axis")
    if len(layer.bottoms) == 2:
        return layer.bottoms
    return [layer.x, layer.parameter(suffix, _own_axes(layer.blob(0), settings.num_axes))]


def _scale(layer: Layer) -> None:
    settings = layer.settings("scale")
    factors, along = _operands(layer, settings, "scale_w"), {"broadcast": 1, "axis": settings.axis}
    position = 2 - len(layer.bottoms)
    if not settings.bias_term:
        require(len(layer.blobs) <= position, "its weights hold a bias, but bias_term is false")
        layer.emit("Mul", factors, **along)
        return
    bias = layer.parameter("scale_b", _own_axes(layer.blob(position), settings.num_axes if position else -1))
    layer.emit("Add", [layer.step("Mul", factors, **along), bias], **along)


def _bias(layer: Layer) -> None:
    settings = layer.settings("bias")
    layer.emit("Add", _operands(layer, settings, "_b"), broadcast=1, axis=settings.axis)


def _relu(layer: Layer) -> None:
    slope = layer.settings("relu").negative_slope
    layer.emit("LeakyRelu" if slope else "Relu", [layer.x], alpha=slope or None)


def _clip(layer: Layer) -> None:
    settings = layer.settings("clip")
    layer.emit("Clip", [layer.x], min=settings.min, max=settings.max)


def _power(layer: Layer) -> None:
    settings = layer.settings("power")
    shift = layer.step("ConstantFill", [], shape=[1], value=settings.shift)
    base = layer.step("Add", [layer.step("Scale", [layer.x], scale=settings.scale), shift])
    layer.emit("Pow", [base], exponent=settings.power)


def _dropout(layer: Layer) -> None:
    ratio = layer.settings("dropout").dropout_ratio
    layer.emit("Dropout", [layer.x], [layer.y, layer.hidden("mask")], ratio=ratio, is_test=int(layer.is_test))


def _eltwise(layer: Layer) -> None:
    settings, terms = layer.settings("eltwise"), layer.bottoms
    require(len(terms) > 1, f"it has {len(terms)} bottoms, but must have at least 2")
    operation = enum_name(settings, "operation")
    if operation == "PROD":
        layer.emit("Mul", [functools.reduce(lambda *pair: layer.step("Mul", pair), terms[:-1]), terms[-1]])
    elif operation == "MAX":
        layer.emit("Max", terms)
    else:
        factors = list(settings.coeff) or [1] * len(terms)
        require(len(factors) == len(terms), f"it has {len(factors)} coefficients for {len(terms)} bottoms")
        layer.emit("Sum", [x if k == 1 else layer.step("Scale", [x], scale=k) for x, k in zip(terms, factors)])


def _softmax(layer: Layer) -> None:
    """Caffe's runs over one axis, but Caffe2's over that axis and all later ones."""
    axis = layer.settings("softmax").axis
    supported(axis >= -1, "an axis below -1")
    if axis == -1 or (axis == 1 and layer.reads_vectors()):
        layer.emit("Softmax", [layer.x], axis=axis)
        return
    swapped, outputs = [*range(axis), axis + 1, axis], [layer.hidden("grouped"), layer.hidden("shape")]
    grouped = layer.emit("Reshape", [layer.x], outputs, shape=[0] * (axis + 1) + [-1])
    shares = layer.step("Softmax", [layer.step("Transpose", [grouped], axes=swapped)], axis=axis + 1)
    layer.emit("ResizeLike", [layer.step("Transpose", [shares], axes=swapped), layer.x])


def _scores_and_labels(layer: Layer, axis: int, settings: Any) -> list[str]:
    scores, labels = layer.inputs(2)
    supported(axis == 1 and layer.reads_vectors(), "a label for anything but the rows of a matrix")
    supported(not settings.HasField("ignore_label"), "ignore_label")
    return [layer.step("Flatten", [scores]), labels]


def _softmax_loss(layer: Layer) -> None:
    settings = layer.settings("loss")
    supported(enum_name(settings, "normalization") != "NONE", "a loss without normalization")
    inputs = _scores_and_labels(layer, layer.settings("softmax").axis, settings)
    layer.emit("SoftmaxWithLoss", inputs, [layer.hidden("probabilities"), layer.y])


def _accuracy(layer: Layer) -> None:
    settings = layer.settings("accuracy")
    layer.emit("Accuracy", _scores_and_labels(layer, settings.axis, settings), top_k=settings.top_k)


def _concat(layer: Layer) -> None:
    settings = layer.settings("concat")
    axis = settings.concat_dim if settings.HasField("concat_dim") else settings.axis
    layer.emit("Concat", layer.bottoms, [layer.y, layer.hidden("dims")], axis=axis)


def _slice(layer: Layer) -> None:
    settings = layer.settings("slice")
    axis, points = settings.slice_dim if settings.HasField("slice_dim") else settings.axis, settings.slice_point
    if not points:
        layer.emit("Split", [layer.x], layer.tops, axis=axis)
        return
    supported(axis >= 0, "a negative axis")
    require(len(points) + 1 == len(layer.tops), f"it has {len(points)} slice points for {len(layer.tops)} tops")
    for top, (start, end) in zip(layer.tops, pairwise([0, *points, -1])):
        layer.emit("Slice", [layer.x], [top], starts=[0] * axis + [start], ends=[-1] * axis + [end])


def _crop(layer: Layer) -> None:
    settings, (x, like) = layer.settings("crop"), layer.inputs(2)
    supported(settings.axis == 2 and len(settings.offset) < 3, "cropping anything but the height and the width")
    top, left = (2 * (list(settings.offset) or [0]))[:2]
    shifted = layer.step("Slice", [x], starts=[0, 0, top, left], ends=[-1] * 4)
    plane = layer.step("ReduceSum", [like], axes=[1], keepdims=0)  # the two may differ in their channels
    layer.emit("SpatialNarrowAs", [shifted, plane])


def _flatten(layer: Layer) -> None:
    settings = layer.settings("flatten")
    supported(settings.axis >= 0 and settings.end_axis == -1, "a negative axis, or an end_axis,")
    if settings.axis == 1:
        layer.emit("Flatten", [layer.x])
    else:
        layer.emit("Reshape", [layer.x], [layer.y, layer.hidden("dims")], shape=[0] * settings.axis + [-1])


def _reshape(layer: Layer) -> None:
    settings = layer.settings("reshape")
    supported(settings.axis >= 0 and settings.num_axes == -1, "a negative axis, or num_axes,")
    layer.emit("Reshape", [layer.x], [layer.y, layer.hidden("dims")], shape=[0] * settings.axis + [*settings.shape.dim])


def _split(layer: Layer) -> None:
    for top in layer.tops:
        layer.emit("Copy", [layer.x], [top])


def _plain(kind: str) -> Rule:
    return lambda layer: layer.emit(kind, [layer.x])


def _nothing(layer: Layer) -> None:
    """The tops, if any, are the net's inputs."""


RULES: dict[str, Rule] = {
    **dict.fromkeys(("Input", "Data", "HDF5Data", "ImageData", "MemoryData", "Silence"), _nothing),
    "AbsVal": _plain("Abs"),
    "Accuracy": _accuracy,
    "BatchNorm": _batch_norm,
    "Bias": _bias,
    "Clip": _clip,
    "Concat": _concat,
    "Convolution": windows.convolution,
    "Crop": _crop,
    "Deconvolution": windows.deconvolution,
    "Dropout": _dropout,
    "ELU": lambda layer: layer.emit("Elu", [layer.x], alpha=layer.settings("elu").alpha),
    "Eltwise": _eltwise,
    "Flatten": _flatten,
    "InnerProduct": _inner_product,
    "LRN": windows.local_response,
    "PReLU": lambda layer: layer.emit("PRelu", [layer.x, layer.parameter("_Slope", layer.blob(0).ravel())]),
    "Pooling": windows.pooling,
    "Power": _power,
    "ROIPooling": windows.roi_pooling,
    "ReLU": _relu,
    "Reshape": _reshape,
    "Scale": _scale,
    "Sigmoid": _plain("Sigmoid"),
    "Slice": _slice,
    "Softmax": _softmax,
    "SoftmaxWithLoss": _softmax_loss,
    "Split": _split,
    "TanH": _plain("Tanh"),
}
