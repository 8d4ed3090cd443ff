"""Functions of one tensor, element by element, and their gradients."""

import math
from collections.abc import Sequence

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, clip
from netbuilder.onnx.exporting.rules import rule, traced
from netbuilder.onnx.exporting.tracing import (
    Value,
    current_opset,
    emit,
)
from operators.core.arrays import placeholder
from operators.math.unary import Bounds

_SAME_NAME = """
    Abs Acos Asin Atan Ceil Cos Cosh Erf Exp Floor Log Not Reciprocal Relu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt
    Tan Tanh
"""
_WITH_TRACED_GRADIENTS = """
    Abs Acos Asin Atan Cbrt Clip Cos Cosh Cube Elu Erf HardSigmoid LeakyRelu Logit Reciprocal Relu ReluN Rsqrt Sigmoid
    Sin Sinh Softplus Softsign Swish Tan Tanh ThresholdedRelu
"""


def _direct(name: str, kind: str) -> None:
    rule(name)(lambda x: emit(kind, x))


for _name in _SAME_NAME.split():
    _direct(_name, _name)
_direct("Negative", "Neg")
traced("Logit", "ReluN", "ReplaceNaN", "Scale", *(name + "Gradient" for name in _WITH_TRACED_GRADIENTS.split()))

rule("Cbrt")(lambda x: np.sign(x) * abs(x) ** (1 / 3))
rule("Cube")(lambda x: x * x * x)
rule("IsNaN")(lambda x: cast(np.isnan(x), np.uint8))
rule("Mish")(lambda x: x * np.tanh(emit("Softplus", x)))
rule("Rsqrt")(lambda x: emit("Reciprocal", np.sqrt(x)))
rule("Sqr")(lambda x: x * x)
rule("Swish")(lambda x: x * emit("Sigmoid", x))
rule("Elu")(lambda x, alpha: emit("Elu", x, alpha=alpha))
rule("HardSigmoid")(lambda x, alpha, beta: emit("HardSigmoid", x, alpha=alpha, beta=beta))
rule("LeakyRelu")(lambda x, alpha: emit("LeakyRelu", x, alpha=alpha))
rule("Selu")(lambda x, alpha, scale: emit("Selu", x, alpha=alpha, gamma=scale))
rule("ThresholdedRelu")(lambda x, alpha: emit("ThresholdedRelu", x, alpha=alpha))


@rule("Clip")
def clip_(x: Value, *, bounds: Bounds) -> Value:
    low, high = bounds.finite(placeholder((), x.dtype))
    return clip(x, low, max(low, high))  # where the bounds cross, the lower one wins


@rule("Gelu")
def gelu(x: Value, *, fast_gelu: bool) -> Value:
    if current_opset() >= 20:
        return emit("Gelu", x, approximate="tanh" if fast_gelu else "none")
    gate = np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)) if fast_gelu else emit("Erf", x / math.sqrt(2))
    return x * (gate + 1) * 0.5


@rule("Glu")
def glu(x: Value, *, dim: int) -> Value:
    values, gates = t.equal_parts(x, dim, 2)
    return values * emit("Sigmoid", gates)


@rule("PRelu", weights=(1,))
def prelu(x: Value, slopes: Value, *, order: str) -> Value:
    if set(slopes.shape) <= {1}:
        return emit("PRelu", x, t.reshape(slopes, []))
    return emit("PRelu", x, t.along(slopes, x, 1 if order == "NCHW" else x.ndim - 1))


@rule("Mod")
def mod(x: Value, *, divisor: int, sign_follow_divisor: bool) -> Value:
    wide = cast(x, np.int64)  # onnxruntime's fmod goes through doubles, so the quotient is used instead
    return cast(
        wide % divisor if sign_follow_divisor else wide - emit("Div", wide, np.int64(divisor)) * divisor, x.dtype
    )


@rule("Dropout")
def dropout(x: Value, *, ratio: float, is_test: bool) -> Sequence[Value]:
    if is_test:
        return x, t.full(x.dims, True, bool)
    mask = emit("RandomUniformLike", cast(x, np.float32)) >= ratio
    return x * (1 / (1 - ratio)) * cast(mask, x.dtype), mask


@rule("DropoutGrad")
def dropout_gradient(dy: Value, mask: Value | None = None, *, ratio: float, is_test: bool) -> Value:
    return dy if is_test or mask is None else dy * (1 / (1 - ratio)) * cast(t.like(mask, dy), dy.dtype)
