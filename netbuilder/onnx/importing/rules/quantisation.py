"""Quantised models. Codes of 8 bits have operators of their own, and the rarer types are spelt out."""

from typing import Any

import ml_dtypes

from netbuilder.onnx.importing.element_types import FLOAT, INT32, UINT8, carrier, declared_dtype
from netbuilder.onnx.importing.integer_layers import BYTES
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Coded, Value
from netbuilder.onnx.importing.registry import rule
from netbuilder.onnx.importing.rules.casts import converted
from netbuilder.onnx.importing.rules.convolution import integer_window_of


def _spread(n: Node, values: Value, like: Value, elem_type: int, axis: int | None = None) -> Value:
    if values.rank == 0:
        return n.cast(values, elem_type)
    axis = n["axis"] if axis is None else axis
    return n.ONNXSpread(n.cast(values, elem_type), like, axis=axis, block_size=n["block_size"])


def _quantised(n: Node, steps: Value, zero: Value | None, elem_type: int) -> Value:
    """From a number of steps, and the zero point made to broadcast against it."""
    is_integer = carrier(elem_type).kind != "f"
    y = n.ONNXRound(steps) if is_integer else steps
    y = y if zero is None else n.Add(y, zero)
    if is_integer:
        limits = ml_dtypes.iinfo(declared_dtype(elem_type))
        return n.cast(n.Clip(y, min=float(limits.min), max=float(limits.max)), elem_type)
    return converted(n, y, elem_type)


@rule("QuantizeLinear")
def quantise(n: Node) -> Value:
    x, scale, zero = n.x, n.operands[1], n.input(2)
    precision = n["precision"] or (scale.elem_type if scale.kind == "f" else FLOAT)
    elem_type = n["output_dtype"] or (zero.elem_type if zero else UINT8)
    if elem_type in BYTES and precision == FLOAT and not n["block_size"]:
        inputs = n.cast(x, FLOAT), n.cast(scale, FLOAT), zero or n.constant(0, elem_type)
        return n.typed(n.ONNXQuantizeLinear(*inputs, axis=n["axis"]), elem_type)
    steps = n.cast(n.Div(n.cast(x, precision), _spread(n, scale, x, precision)), FLOAT)
    return _quantised(n, steps, zero and _spread(n, zero, x, FLOAT), elem_type)


@rule("DequantizeLinear")
def dequantise(n: Node) -> Value:
    x, scale, zero = n.x, n.operands[1], n.input(2)
    if x.elem_type in (*BYTES, INT32) and not n["block_size"]:
        y = n.typed(n.ONNXDequantizeLinear(*n.operands, axis=n["axis"]), FLOAT)
        if x.elem_type in BYTES and scale.elem_type == FLOAT and n["output_dtype"] in (None, 0, FLOAT):
            y.coded = Coded(x, scale, zero, 1 if n["axis"] is None else n["axis"])
        return n.cast(y, n["output_dtype"] or scale.elem_type)
    steps = n.cast(x, FLOAT) if zero is None else n.Sub(n.cast(x, FLOAT), _spread(n, zero, x, FLOAT))
    return n.cast(n.Mul(steps, _spread(n, scale, x, FLOAT)), n["output_dtype"] or scale.elem_type)


@rule("DynamicQuantizeLinear")
def quantise_by_range(n: Node) -> list[Value]:
    return list(map(n.typed, n.emit("ONNXDynamicQuantizeLinear", n.x), (UINT8, FLOAT, UINT8)))


def _sliding(n: Node, weights: Value) -> dict[str, Any]:
    return integer_window_of(n, weights) if "Conv" in n.op_type else {}


@rule("ConvInteger MatMulInteger")
def integer_product(n: Node) -> Value:
    a, b = n.operands[:2]
    zeros = [n.input(2) or n.constant(0, a.elem_type), n.operands[-1]] if n.input(3) else n.operands[2:]
    return n.typed(n.first("ONNX" + n.op_type, a, b, *zeros, **_sliding(n, b)), INT32)


@rule("QLinearConv QLinearMatMul")
def quantised_product(n: Node) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = n.operands[:8]
    if all(x.elem_type in BYTES for x in (a, b, zero)):
        return n.typed(n.first("ONNX" + n.op_type, *n.operands, **_sliding(n, b)), zero.elem_type)

    def beside(values: Value, like: Value, axis: int) -> Value:
        return n.cast(values, FLOAT) if (values.rank or 0) > 1 else _spread(n, values, like, FLOAT, axis)

    left = n.Mul(n.Sub(n.cast(a, FLOAT), beside(a_zero, a, -2)), beside(a_scale, a, -2))
    y = n.ONNXMatMul(left, n.Mul(n.Sub(n.cast(b, FLOAT), beside(b_zero, b, -1)), beside(b_scale, b, -1)))
    return _quantised(n, n.Div(y, beside(scale, y, -2)), beside(zero, y, -2), zero.elem_type)
