"""Rules for the layers that slide a window over an image."""

from typing import Any

import numpy as np

from netbuilder.files.caffe.layer import Layer, supported
from netbuilder.files.caffe.messages import enum_name
from operators.core.checks import require
from operators.vision.window import LegacyPad


def _per_axis(settings: Any, field: str, rank: int, default: int) -> list[int]:
    """A setting that is given once, for each axis, or by `_h` and `_w`."""
    sides = [f"{field.removesuffix('_size')}_{side}" for side in "hw"]
    if any(hasattr(settings, side) and settings.HasField(side) for side in sides):
        return [getattr(settings, side) for side in sides]
    given = getattr(settings, field)
    values = [given] if isinstance(given, int) else list(given) or [default]
    return values * rank if len(values) == 1 else values


def _window(settings: Any, rank: int) -> dict[str, list[int]]:
    return {
        "kernels": _per_axis(settings, "kernel_size", rank, 0),
        "strides": _per_axis(settings, "stride", rank, 1),
        "pads": 2 * _per_axis(settings, "pad", rank, 0),
    }


def _filtering(layer: Layer, kind: str) -> None:
    settings, weights = layer.settings("convolution"), layer.blob(0)
    supported(settings.axis == 1, "an axis other than 1")
    require(weights.ndim > 2, f"its weights have shape {list(weights.shape)}, but must have at least 3 axes")
    window, count = _window(settings, weights.ndim - 2), settings.num_output
    filters = weights.shape[0] if kind == "Conv" else weights.shape[1] * settings.group
    require(
        (filters, list(weights.shape[2:])) == (count, window["kernels"]),
        f"its weights have shape {list(weights.shape)}, but it has {count} filters of size {window['kernels']}",
    )
    inputs = [layer.x, layer.parameter("_w", weights)]
    if settings.bias_term or len(layer.blobs) > 1:  # Detectron's converter adds zeros for a missing one
        bias = layer.blob(1, count).ravel()
        require(settings.bias_term or not np.any(bias), "its weights hold a bias, but bias_term is false")
        inputs.append(layer.parameter("_b", bias))
    dilations = _per_axis(settings, "dilation", weights.ndim - 2, 1)
    group = settings.group if settings.group != 1 else None
    layer.emit(kind, inputs, **window, dilations=dilations if max(dilations) > 1 else None, group=group)


def convolution(layer: Layer) -> None:
    _filtering(layer, "Conv")


def deconvolution(layer: Layer) -> None:
    _filtering(layer, "ConvTranspose")


def pooling(layer: Layer) -> None:
    settings = layer.settings("pooling")
    kind = {"MAX": "MaxPool", "AVE": "AveragePool"}.get(enum_name(settings, "pool"), "")
    supported(kind, "stochastic pooling")
    supported(len(layer.tops) < 2, "a second top, for the positions of the maxima,")
    if settings.global_pooling:
        layer.emit(kind, [layer.x], global_pooling=1)
        return
    window = _window(settings, 2)
    rounds_up = enum_name(settings, "round_mode") == "CEIL" and max(window["strides"]) > 1
    rounding = {"legacy_pad": int(LegacyPad.CAFFE_LEGACY_POOLING)} if rounds_up else {}
    if kind == "MaxPool" or not any(window["pads"]):
        layer.emit(kind, [layer.x], **window, **rounding)
    elif not rounds_up:
        layer.emit(kind, [layer.x], **window, count_include_pad=1)
    else:
        _average_with_overhang(layer, window, rounding)


def _average_with_overhang(layer: Layer, window: dict[str, Any], rounding: dict[str, Any]) -> None:
    """Caffe's mean counts the padding, but not the part of a window that hangs over the padding's end."""
    padded, bare = layer.step("PadImage", [layer.x], pads=window["pads"]), window | {"pads": None}
    if all(stride + pad <= kernel for kernel, stride, pad in zip(*window.values())):
        layer.emit("AveragePool", [padded], **bare, **rounding)
    else:  # a last window may start in the padding, and Caffe drops that one
        means = layer.step("AveragePool", [padded], **bare, **rounding)
        layer.emit("SpatialNarrowAs", [means, layer.step("AveragePool", [layer.x], **window, **rounding)])


def roi_pooling(layer: Layer) -> None:
    settings = layer.settings("roi_pooling")
    bins = {name: getattr(settings, name) for name in ("pooled_h", "pooled_w", "spatial_scale")}
    outputs = [layer.y] if layer.is_test else [layer.y, layer.hidden("argmax")]
    layer.emit("RoIPool", layer.inputs(2), outputs, is_test=int(layer.is_test), **bins)


def local_response(layer: Layer) -> None:
    settings = layer.settings("lrn")
    size, alpha, beta = settings.local_size, settings.alpha, settings.beta
    require(size % 2, f"its local_size is {size}, but must be odd")
    if enum_name(settings, "norm_region") == "ACROSS_CHANNELS":
        layer.emit(
            "LRN", [layer.x], [layer.y, layer.hidden("scale")], size=size, alpha=alpha, beta=beta, bias=settings.k
        )
        return
    squares = layer.step("Sqr", [layer.x])
    means = layer.step("AveragePool", [squares], kernel=size, pad=size // 2, count_include_pad=1)
    one = layer.step("ConstantFill", [], shape=[1], value=1.0)  # here Caffe does not read `k`
    base = layer.step("Add", [layer.step("Scale", [means], scale=alpha), one])
    layer.emit("Mul", [layer.x, layer.step("Pow", [base], exponent=-beta)])
