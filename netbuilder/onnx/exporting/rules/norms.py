"""Softmax and the normalisation layers. Where their statistics are wanted too, the kernels are traced."""

from typing import Any

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.windows import channels_first, in_order
from netbuilder.onnx.exporting.tracing import Value, emit
from operators.vision.local_response import Response


@rule("Softmax", by_sample=True)
def softmax(x: Value, *, axis: int) -> Value:
    if axis % x.ndim == x.ndim - 1:
        return emit("Softmax", x, axis=-1)
    return t.like(emit("Softmax", t.matrix(x, axis), axis=1), x)


@rule("SpatialBN", weights=(1, 2, 3, 4))
def spatial_bn(x: Value, *weights: Value, is_test: bool, epsilon: float, order: str) -> Value | None:
    image = cast(channels_first(x, order), weights[0].dtype)
    y = emit("BatchNormalization", image, *weights[:4], epsilon=epsilon)
    return in_order(cast(y, x.dtype), order) if is_test else None


@rule("InstanceNorm", weights=(1, 2))
def instance_norm(x: Value, scale: Value, bias: Value, *, epsilon: float, order: str) -> Value | None:
    if x.ndim < 3:
        return None
    return in_order(emit("InstanceNormalization", channels_first(x, order), scale, bias, epsilon=epsilon), order)


@rule("LayerNorm", weights=(1, 2), by_sample=True)
def layer_norm(x: Value, *affine: Value, axis: int, epsilon: float, elementwise_affine: bool) -> Value:
    features = x.dims[axis:]
    weights = [t.reshape(w, features) for w in affine] if elementwise_affine else [t.full(features, 1, x.dtype)]
    return emit("LayerNormalization", x, *weights, axis=axis, epsilon=epsilon)


@rule("LRN")
def lrn(x: Value, *, response: Response) -> Value | None:
    if response.size % 2 == 0 or x.ndim != 4 or min(response.alpha, response.beta) <= 0:  # onnxruntime refuses these
        return None
    settings: Any = {"size": response.size, "alpha": response.alpha, "beta": response.beta, "bias": response.bias}
    return in_order(emit("LRN", channels_first(x, response.order), **settings), response.order)
