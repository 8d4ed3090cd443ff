"""Convolution, pooling and the other operators that slide a window over an image."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value, emit
from operators.core.arrays import placeholder
from operators.core.image_layout import image_shape, is_channels_last
from operators.core.types import Ints
from operators.vision.convolution import RANK_SUFFIXES
from operators.vision.transposed import TransposedWindow
from operators.vision.window import Geometry, LegacyPad, Window, per_axis


def channels_first(x: Value, order: str) -> Value:
    return t.move_axis(x, -1, 1) if is_channels_last(order) else x


def in_order(x: Value, order: str) -> Value:
    return t.move_axis(x, 1, -1) if is_channels_last(order) else x


def _of_all_ranks(name: str) -> list[str]:
    return [name + suffix for suffix in RANK_SUFFIXES]


def _size(image: Value, what: str = "the size of the images") -> Ints:
    return tuple(t.fixed(size, what) for size in image.shape[2:])


def _example(image: Value, order: str) -> Any:
    return placeholder(image_shape(1, 1, _size(image), order), image.dtype)


def geometry_of(image: Value, window: Window, filters: Value | None = None) -> Geometry:
    return window.resolve(
        _example(image, window.order), None if filters is None else _size(filters, "the filters' size")
    )


def _attributes(image: Value, window: Window, kernel: Ints | None = None) -> dict[str, Any]:
    is_sized, geometry = (
        all(isinstance(n, int) for n in image.shape[2:]),
        window.stated((1,) * (image.ndim - 2), kernel),
    )
    rounds_up = window.legacy_pad == LegacyPad.CAFFE_LEGACY_POOLING
    axes = list(zip(geometry.extent, geometry.strides, geometry.before))
    if is_sized or (rounds_up and any(max(stride, before + 1) > extent for extent, stride, before in axes)):
        geometry = window.resolve(_example(image, window.order), kernel)
    elif rounds_up:  # room for one more window, which must begin inside the image
        geometry = replace(geometry, after=tuple(min(before + stride, extent) - 1 for extent, stride, before in axes))
    same = not is_sized and window.legacy_pad == LegacyPad.SAME
    padding = {"auto_pad": "SAME_UPPER"} if same else {"pads": geometry.before + geometry.after}
    dilations = {} if kernel is None else {"dilations": geometry.dilations}
    return {"kernel_shape": geometry.kernel, "strides": geometry.strides, **padding, **dilations}


def filter_attributes(image: Value, filters: Value, window: Window) -> dict[str, Any]:
    """Of a convolution, whose operands are channels first."""
    return _attributes(image, window, _size(filters, "the size of the filters"))


@rule(*_of_all_ranks("Conv"), weights=(1, 2))
def conv(x: Value, w: Value, *bias: Value, window: Window, group: int) -> Value:
    x, w = channels_first(x, window.order), channels_first(w, window.order)
    return in_order(emit("Conv", x, w, *bias, group=group, **filter_attributes(x, w, window)), window.order)


@rule("ConvTranspose", weights=(1, 2))
def conv_transpose(x: Value, w: Value, *bias: Value, window: TransposedWindow, group: int) -> Value:
    x, w = channels_first(x, window.order), channels_first(w, window.order)
    kernel = _size(w, "the size of the filters")
    stated = window.stated(kernel, kernel)
    extra = per_axis("adjs", len(kernel), window.adjs, window.adj, window.adj_h, window.adj_w)
    attributes = {"strides": stated.strides, "dilations": stated.dilations, "pads": stated.before + stated.after}
    y = emit("ConvTranspose", x, w, *bias, group=group, kernel_shape=kernel, output_padding=extra, **attributes)
    return in_order(y, window.order)


def _pooled(kind: str, image: Value, window: Window, **more: Any) -> Value:
    if window.global_pooling:
        return emit("Global" + kind, image)
    attributes = _attributes(image, window)
    pads, rank = attributes.get("pads", ()), image.ndim - 2
    if any(pad >= size for pad, size in zip(pads, 2 * attributes["kernel_shape"])):
        # Caffe's rounding up can add a window that lies wholly in the padding, which ONNX forbids.
        if kind == "AveragePool" and not more["count_include_pad"]:
            sums, counts = (
                _pooled(kind, x, window, count_include_pad=1) for x in (image, t.full(image.dims, 1, image.dtype))
            )
            return sums / counts
        filler = np.finfo(image.dtype).min if kind == "MaxPool" else 0
        image, attributes["pads"] = t.pad(image, pads[:rank], pads[rank:], filler), None
    return emit(kind, image, **attributes, **more)


@rule(*_of_all_ranks("MaxPool"))
def max_pool(x: Value, *, window: Window) -> Value:
    return in_order(_pooled("MaxPool", channels_first(x, window.order), window), window.order)


@rule(*_of_all_ranks("AveragePool"))
def average_pool(x: Value, *, window: Window, count_include_pad: bool) -> Value:
    y = _pooled("AveragePool", channels_first(x, window.order), window, count_include_pad=int(count_include_pad))
    return in_order(y, window.order)


@rule("LpPool")
def lp_pool(x: Value, *, window: Window, p: float) -> Value:
    """ONNX's own takes only a whole p."""
    powers = abs(channels_first(x, window.order)) ** p
    size = t.count(powers, 2) if window.global_pooling else math.prod(_attributes(powers, window)["kernel_shape"])
    sums = _pooled("AveragePool", powers, window, count_include_pad=1) * t.scalar(size, x.dtype)
    return in_order(sums ** (1 / p), window.order)
