"""Arithmetic, comparisons and functions of one tensor."""

import functools

import numpy as np

from netbuilder.onnx.importing.element_types import BOOL, carrier
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule

_RENAMED = {
    "Neg": "Negative",
    "Less": "LT",
    "LessOrEqual": "LE",
    "Greater": "GT",
    "GreaterOrEqual": "GE",
}


def _legacy_broadcast(n: Node) -> dict[str, int | None]:
    """Before opset 7, ONNX had Caffe2's older rule."""
    return n.attributes("broadcast axis") if n["broadcast"] else {}


@rule("Abs Acos Asin Atan Ceil Cos Cosh Erf Exp Floor Log Not Reciprocal Sign Sin Sinh Sqrt Tan")
@rule("Add And BitwiseAnd BitwiseOr BitwiseXor Div Mul Or Sub Xor")
@rule("Greater GreaterOrEqual Less LessOrEqual Neg")
def same(n: Node) -> Value:
    return n.first(_RENAMED.get(n.op_type, n.op_type), *n.operands, **_legacy_broadcast(n))


@rule("Acosh Asinh Atanh BitwiseNot Expm1 IsInf Log1p Mod Round")
def added(n: Node) -> Value:
    return n.first("ONNX" + n.op_type, *n.operands, **n.attributes("fmod detect_negative detect_positive"))


@rule("Equal")
def equal(n: Node) -> Value:
    return n.ONNXEqual(*n.operands) if n.x.kind == "O" else n.EQ(*n.operands, **_legacy_broadcast(n))


@rule("IsNaN")
def is_nan(n: Node) -> Value:
    return n.typed(n.NE(n.x, n.x), BOOL)


@rule("BitShift")
def bit_shift(n: Node) -> Value:
    return n.ONNXBitShift(*n.operands, left=n["direction"] == "LEFT")


@rule("Pow")
def power(n: Node) -> Value:
    x, exponent = n.operands
    if n["broadcast"]:
        return n.Pow(x, exponent, **_legacy_broadcast(n))
    if (
        x.kind == "f"
        and exponent.shape == ()
        and (known := exponent.known())
        and np.float32(known[0]).item() == known[0]
    ):
        return n.Sqr(x) if known[0] == 2 else n.Pow(x, exponent=float(known[0]))
    return n.ONNXPow(x, exponent)


@rule("Sum Mean")
def total(n: Node) -> Value:
    summed = functools.reduce(n.Add, n.operands)
    return summed if n.op_type == "Sum" else n.Div(summed, len(n.operands))


def extreme(n: Node, op_type: str, *operands: Value | float) -> Value:
    """Max or Min, with broadcasting."""
    return n.first(op_type, *n.emit("ONNXBroadcast", *operands, outputs=len(operands)))


@rule("Max Min")
def extreme_of_one_shape(n: Node) -> Value:
    return n.first(n.op_type, *n.operands)


@rule("Max Min", since=8)
def extreme_with_broadcasting(n: Node) -> Value:
    return extreme(n, n.op_type, *n.operands)


@rule("Where")
def where(n: Node) -> Value:
    condition, a, b = n.operands
    return n.ONNXWhere(a, b, condition)


@rule("Clip")
def clip(n: Node) -> Value:
    x = n.x
    bounds = {name: n.setting(position, name, x.elem_type) for position, name in enumerate(("min", "max"), 1)}
    given = {name: bound for name, bound in bounds.items() if bound is not None}
    known = {name: values[0] for name, bound in given.items() if (values := bound.known())}
    is_ordered = len(known) < 2 or known["min"] <= known["max"]
    if carrier(x.elem_type) == np.float32 and known.keys() == given.keys() and is_ordered:
        return n.Clip(x, **known)
    for name, bound in given.items():
        x = extreme(n, "Max" if name == "min" else "Min", x, bound)
    return x
