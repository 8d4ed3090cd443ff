"""Elementwise combinations of two or more tensors."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value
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
    **{
        prefix + name: getattr(np, f"bitwise_{name.lower()}")
        for name in ("And", "Or", "Xor")
        for prefix in ("", "Bitwise")
    },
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


for _name, _function in _FUNCTIONS.items():
    _declare(_name, _function)


@rule("Pow")
def power(x: Value, exponents: Value | None = None, *, exponent: float, rule: Broadcasting) -> Value:
    return x**exponent if exponents is None else x ** _aligned(x, exponents, rule)


rule("Conditional")(lambda condition, a, b: where(t.along(condition, a), a, b))
rule("Max")(lambda *inputs: functools.reduce(np.maximum, inputs))
rule("Min")(lambda *inputs: functools.reduce(np.minimum, inputs))


rule("Sum", "SumInt")(lambda *inputs: functools.reduce(operator.add, inputs))
rule("Where")(lambda mask, a, b, broadcast_on_rows: where(t.along(mask, a) if broadcast_on_rows else mask, a, b))
