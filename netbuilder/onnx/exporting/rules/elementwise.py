"""Functions of one tensor, element by element."""

import functools
import math

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import clip
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value, current_opset, emit
from operators.core.arrays import placeholder
from operators.math.unary import Bounds

for _name in ("Reciprocal", "Relu", "Sigmoid", "Softplus", "Softsign"):
    rule(_name)(functools.partial(lambda kind, x: emit(kind, x), _name))

rule("Dropout")(lambda x, is_test: x if is_test else None)
rule("Mish")(lambda x: x * np.tanh(emit("Softplus", x)))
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
