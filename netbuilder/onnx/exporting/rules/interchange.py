"""The importer's operators that compute, each as the ONNX operator that it came from."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import bit_cast, cast, where, widened
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.interchange_shapes import given, length
from netbuilder.onnx.exporting.tracing import Value, emit, emit_many, need_opset
from operators.core.arrays import placeholder
from operators.interchange.pooling import Sliding
from operators.interchange.reductions import Classes, Reducing
from operators.interchange.resizing import Resizing
from operators.interchange.sampling import Sampling


def _attributes(settings: Any) -> dict[str, Any]:
    """Those that are not at their defaults, so that an older opset may serve."""
    values = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return {
        field.name: values[field.name] for field in dataclasses.fields(settings) if values[field.name] != field.default
    }


rule("ONNXCast")(lambda x, to: cast(x, to))
rule("ONNXPow")(lambda x, e: cast(emit("Pow", widened(x), e if e.dtype.kind == "f" else cast(e, np.int64)), x.dtype))
rule("ONNXBitCast")(lambda x, to: bit_cast(x, to) if x.dtype.itemsize == np.dtype(to).itemsize else None)
rule("ONNXMatMul")(t.matmul)
rule("ONNXDet")(lambda x: emit("Det", x, shape=x.shape[:-2]))
rule("ONNXNonZero")(lambda x: emit("NonZero", cast(x, bool), shape=[x.ndim, None]))
rule("ONNXReverseOrder")(lambda x: -1 - x if x.dtype.kind == "i" else None if x.dtype.kind == "u" else _falling(x))


def _falling(x: Value) -> Value:
    """Only their order is read, so floats serve where an older opset cannot read their bits."""
    return where(np.isnan(x), -math.inf, -x)


@rule("ONNXMod")
def mod(a: Value, b: Value, *, fmod: bool) -> Value:
    if fmod or a.dtype.kind != "f":
        return np.fmod(a, b) if fmod else a % b
    rest = np.fmod(a, b)
    return np.copysign(where((rest != 0) & ((a < 0) != (b < 0)), rest + b, rest), b)


@rule("ONNXEqual")
def equal(a: Value, b: Value) -> Value:
    need_opset(19 if a.dtype == object else 17, "comparing strings")
    return a == b


@rule("ONNXReduce")
def reduce(x: Value, axes: Value | None = None, *, how: Reducing) -> Value | None:
    kind, axes = "Reduce" + how.kind, given(axes)
    if axes is None or axes.known is not None:
        is_plain = x.dtype.kind == "f" and 0 not in x.shape and not (axes is None and how.noop_with_empty_axes)
        return (
            t.reduce(kind, x, None if axes is None else [int(n) for n in t.sizes_in(axes)], how.keepdims)
            if is_plain
            else None
        )
    need_opset(18, "a reduction over axes that are an input")
    shape = [None] * (x.ndim - length(axes) * (not how.keepdims))
    y = emit(kind, widened(x), cast(axes, np.int64), keepdims=int(how.keepdims), shape=shape)
    return y > 0 if x.dtype == bool else cast(y, x.dtype)


def _declare_running(kind: str, opset: int) -> None:
    @rule("ONNX" + kind)
    def running(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
        need_opset(opset, kind)
        return cast(emit(kind, widened(x), t.scalar(axis, np.int64), exclusive=exclusive, reverse=reverse), x.dtype)


def _declare_over_classes(kind: str) -> None:
    @rule("ONNX" + kind)
    def over_classes(x: Value, *, classes: Classes) -> Value:
        return t.like(emit(kind, t.matrix(x, classes.axis)), x) if classes.flatten else emit(kind, x, axis=classes.axis)


_declare_running("CumSum", 17)
_declare_running("CumProd", 26)
_declare_over_classes("Hardmax")
_declare_over_classes("LogSoftmax")


def _window(x: Value, sliding: Sliding) -> dict[str, Any]:
    if set(sliding.dilations) - {1} and sliding.auto_pad.startswith(
        "SAME"
    ):  # onnxruntime pads as if there were no gaps
        stated = sliding.stated(placeholder((1, 1, *(t.fixed(n, "the images' size") for n in x.shape[2:])), x.dtype))
        sliding = dataclasses.replace(sliding, auto_pad="NOTSET", pads=stated.before + stated.after, ceil_mode=False)
    return _attributes(sliding)


@rule("ONNXMaxPoolPlaces")
def max_pool_places(x: Value, *, sliding: Sliding, column_major: bool) -> Value:
    return emit_many("MaxPool", 2, x, storage_order=column_major, **_window(x, sliding))[1]


@rule("ONNXSumPool")
def sum_pool(x: Value, *, sliding: Sliding, divide_by: str) -> Value:
    need_opset(19 if sliding.dilations or divide_by == "nothing" else 17, "pooling with gaps")
    if divide_by == "nothing":
        above, below = (emit("LpPool", emit("Relu", y), p=1, **_window(x, sliding)) for y in (x, -x))
        return above - below
    return emit("AveragePool", x, count_include_pad=divide_by == "inputs_and_padding", **_window(x, sliding))


@rule("ONNXResize", weights=(1, 2, 3))
def resize(x: Value, region: Value, scales: Value, sizes: Value, *, how: Resizing) -> Any:
    attributes = _attributes(how)
    is_recent = how.coordinate_transformation_mode == "half_pixel_symmetric"
    need_opset(
        19 if is_recent else 18 if attributes.keys() & {"antialias", "axes", "keep_aspect_ratio_policy"} else 17,
        "this Resize",
    )
    if how.coordinate_transformation_mode == "tf_half_pixel_for_nn":  # opset 13 dropped it
        return None
    if how.nearest_mode == "by_direction":  # before opset 11, shrinking rounded up and growing down
        passes = {"ceil": np.minimum(scales, 1), "floor": np.maximum(scales, 1)} if how.mode == "nearest" else {}
        for rounding, own in (passes or {"floor": scales}).items():
            if own.known is None or (own.known != 1).any():
                x = resize(x, region, own, sizes, how=dataclasses.replace(how, nearest_mode=rounding))
        return x
    settings = given(region), given(cast(scales, np.float32)), given(cast(sizes, np.int64))
    if all(y is None or y.known is not None for y in settings[1:]):
        return emit("Resize", x, *settings, **attributes)
    is_listed = settings[2] is not None and not how.axes and how.keep_aspect_ratio_policy == "stretch"
    return emit(
        "Resize", x, *settings, shape=t.shape_from(t.sizes_in(sizes)) if is_listed else [None] * x.ndim, **attributes
    )


@rule("ONNXGridSample")
def grid_sample(x: Value, grid: Value, *, how: Sampling) -> Value:
    need_opset(20, "GridSample")
    return emit("GridSample", x, grid, **_attributes(how))


@rule("ONNXUnique")
def unique(x: Value, *, axis: int | None, sorted: bool) -> Sequence[Value]:
    shape = [None] if axis is None else [None if i == axis % x.ndim else size for i, size in enumerate(x.shape)]
    wide = cast(x, np.int64) if x.dtype.kind in "biu" else x
    values, *places = emit_many("Unique", 4, wide, axis=axis, sorted=sorted, shapes=[shape, *[[None]] * 3])
    return cast(values, x.dtype), *places


@rule("ONNXNonMaxSuppression", weights=(2, 3, 4))
def non_max_suppression(boxes: Value, scores: Value, most: Value, *limits: Value, center_point_box: bool) -> Value:
    floats = [cast(x, np.float32) for x in (boxes, scores, *limits)]
    inputs = *floats[:2], cast(most, np.int64), *floats[2:]
    return emit("NonMaxSuppression", *inputs, center_point_box=center_point_box, shape=[None, 3])
