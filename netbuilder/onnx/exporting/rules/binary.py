"""Elementwise combinations of two or more tensors, and their gradients."""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import (
    Value,
    emit,
    need_opset,
)
from operators.math.broadcasting import Broadcasting

_FUNCTIONS: dict[str, Callable[[Value, Value], Value]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
}


def placed(a: Value, b: Value, how: Broadcasting) -> Value:
    """B by Caffe2's older rule, shaped for numpy's."""
    if set(b.shape) <= {1} or b.ndim > a.ndim:
        return t.reshape(b, [])
    start = how.order.index(how.axis_str) if how.axis_str else a.ndim - b.ndim if how.axis == -1 else how.axis
    if not 0 <= start <= a.ndim - b.ndim:
        return t.reshape(b, [])  # only a single element fits anywhere
    return t.unsqueeze(b, *range(b.ndim, a.ndim - start))


def _aligned(a: Value, b: Value, how: Broadcasting) -> Value:
    return placed(a, b, how) if how.broadcast else b


def _declare(name: str, function: Callable[[Value, Value], Value]) -> None:
    rule(name)(lambda a, b, rule: function(a, _aligned(a, b, rule)))


def _bitwise(kind: str, a: Value, b: Value) -> Value:
    if a.dtype == bool:
        return emit(kind, a, b)
    need_opset(18, f"Bitwise{kind} of integers")
    return emit("Bitwise" + kind, a, b)


for _name, _function in _FUNCTIONS.items():
    _declare(_name, _function)
for _name in ("And", "Or", "Xor"):
    _declare(_name, functools.partial(emit, _name))
    _declare("Bitwise" + _name, functools.partial(_bitwise, _name))


def _declare_gradient(name: str, slopes: Callable[..., tuple[Value, Value]]) -> None:
    @rule(name)
    def gradient(dy: Value, a: Value, b: Value, *y: Value, rule: Broadcasting) -> Sequence[Value]:
        if name == "DivGradient" and not y:  # older nets pass (B, Y, dY)
            dy, b, y = b, dy, (a,)
        aligned = _aligned(a, b, rule)
        da, db = slopes(t.like(dy, a + aligned), a, aligned, *y)
        return t.sum_to(da, a), t.like(t.sum_to(db, aligned), b)


_declare_gradient("AddGradient", lambda dy, a, b: (dy, dy))
_declare_gradient("SubGradient", lambda dy, a, b: (dy, -dy))
_declare_gradient("MulGradient", lambda dy, a, b: (dy * b, dy * a))
_declare_gradient("DivGradient", lambda dy, a, b, y: (dy / b, -dy * y / b))


@rule("Pow")
def power(x: Value, exponents: Value | None = None, *, exponent: float, rule: Broadcasting) -> Value:
    return x**exponent if exponents is None else x ** _aligned(x, exponents, rule)


@rule("PowGradient")
def power_gradient(dy: Value, x: Value, exponents: Value, y: Value, *, rule: Broadcasting) -> Sequence[Value]:
    dy, e = t.like(dy, x), _aligned(x, exponents, rule)
    dx, de = where(e == 0, 0, dy * e * x ** (e - 1)), where((x == 0) & (e >= 0), 0, dy * y * np.log(x))
    return dx, t.like(t.sum_to(de, e), exponents)


@rule("SumReduceLike")
def sum_reduce_like(a: Value, b: Value, *, rule: Broadcasting) -> Value:
    return t.like(t.sum_to(a, placed(a, b, rule)), b)


@rule("Where")
def where_(condition: Value, a: Value, b: Value, *, broadcast_on_rows: bool) -> Value:
    return where(t.along(condition, a) if broadcast_on_rows else condition, a, b)


rule("Conditional")(lambda condition, a, b: where(t.along(condition, a), a, b))
rule("Max")(lambda *inputs: emit("Max", *inputs))
rule("Min")(lambda *inputs: emit("Min", *inputs))
rule("MeanGradient")(lambda dy, outputs: [dy / outputs] * outputs)
rule("MaxGradient", "MinGradient")(lambda y, dy, *inputs: [where(x == y, dy, 0) for x in inputs])


@rule("Sum", "SumInt")
def sum_(*inputs: Value) -> Value:
    return functools.reduce(operator.add, inputs)


rule("Mean")(lambda *inputs: sum_(*inputs) / len(inputs))


@rule("WeightedSum")
def weighted_sum(*inputs: Value) -> Value:
    terms = (t.like(x, inputs[0]) * t.reshape(weight, []) for x, weight in zip(inputs[::2], inputs[1::2]))
    return cast(sum_(*terms), inputs[0].dtype)
