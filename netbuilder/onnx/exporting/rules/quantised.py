"""ONNX's own quantised operators, as they were imported."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.windows import filter_attributes
from netbuilder.onnx.exporting.tracing import Value, emit, emit_many
from operators.vision.window import Window


def _plain(values: Value) -> Value:
    """onnxruntime takes a vector of one element for one value on each index of an axis."""
    return t.reshape(values, []) if values.shape == (1,) else values


@rule("ONNXQuantizeLinear", weights=(1, 2))
def quantise(x: Value, scale: Value, zero: Value, *, axis: int) -> Value:
    return emit("QuantizeLinear", x, _plain(scale), _plain(zero), axis=axis)


@rule("ONNXDequantizeLinear", weights=(1, 2))
def dequantise(codes: Value, scale: Value, *zero: Value, axis: int) -> Value:
    return emit("DequantizeLinear", codes, _plain(cast(scale, np.float32)), *map(_plain, zero), axis=axis)


@rule("ONNXDynamicQuantizeLinear")
def quantise_by_range(x: Value) -> Sequence[Value]:
    return emit_many("DynamicQuantizeLinear", 3, cast(x, np.float32))


rule("ONNXMatMulInteger", weights=(1, 3))(lambda *inputs: emit("MatMulInteger", *inputs))


@rule("ONNXQLinearMatMul", weights=range(1, 8))
def quantised_mat_mul(*inputs: Value) -> Value:
    return emit("QLinearMatMul", *(cast(x, np.float32) if x.dtype.kind == "f" else x for x in inputs))


def _sliding(x: Value, w: Value, window: Window, group: int, pads_first: bool) -> dict[str, Any]:
    attributes: dict[str, Any] = filter_attributes(x, w, window) | {"group": group}
    if pads_first and "pads" in attributes:
        return attributes | {"pads": attributes["pads"][x.ndim - 2 :] + attributes["pads"][: x.ndim - 2]}
    return attributes | {"auto_pad": "SAME_LOWER"} if pads_first else attributes


@rule("ONNXConvInteger", weights=(1, 3))
def conv_integer(x: Value, w: Value, *zeros: Value, window: Window, group: int, pads_first: bool) -> Value:
    """onnxruntime takes only one zero point for all the filters."""
    convolved = functools.partial(emit, "ConvInteger", x, **_sliding(x, w, window, group, pads_first))
    if len(zeros) < 2 or zeros[1].shape in ((), (1,)):
        return convolved(w, *zeros)
    x_zero, w_zero = zeros
    if w_zero.known is not None and np.unique(w_zero.known).size == 1:
        return convolved(w, x_zero, w_zero.known.flat[0])
    windows = convolved(t.full(w.dims, 1, w.dtype), x_zero)
    return convolved(w, x_zero) - windows * t.along(cast(w_zero, np.int32), windows, 1)


@rule("ONNXQLinearConv", weights=range(1, 9))
def quantised_conv(*inputs: Value, window: Window, group: int, pads_first: bool) -> Value:
    return emit("QLinearConv", *inputs, **_sliding(inputs[0], inputs[3], window, group, pads_first))
