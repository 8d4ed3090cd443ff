"""`Layers` as the operators that a Caffe2 script would use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from caffe2.python.modeling.initializers import Initializer
from layers import Layers, Tensor


def operator(kind: str, **fixed: Any) -> Callable:
    return lambda self, *inputs: self.emit(kind, inputs, **fixed)


class Caffe2Layers(Layers):
    add, sub, mul = operator("Add"), operator("Sub"), operator("Mul")
    relu, sigmoid, tanh, exp = operator("Relu"), operator("Sigmoid"), operator("Tanh"), operator("Exp")
    elu, gelu, square, unit = operator("Elu"), operator("Gelu"), operator("Sqr"), operator("Normalize")
    relu6, leaky_relu = operator("ReluN", n=6.0), operator("LeakyRelu", alpha=0.1)
    look_up, max_last = operator("Gather"), operator("ReduceBackMax")
    max_pool, pool_all = operator("MaxPool", kernel=2, stride=2), operator("AveragePool", global_pooling=True)
    convolve_up = operator("ConvTranspose", kernel=2, stride=2)

    def __init__(self, model: Any) -> None:
        self.model = model

    def emit(
        self, kind: str, inputs: Sequence[Tensor], outputs: int | Sequence[Tensor] = 1, **arguments: Any
    ) -> Tensor:
        made = getattr(self.model.net, kind)(list(inputs), outputs, **arguments)
        return made if outputs == 1 else made[0]

    def input(self, name: str) -> Tensor:
        return name

    def param(self, name: str, shape: Sequence[int], fill: float | None = None) -> Tensor:
        return self.model.create_param(name, list(shape), Initializer("ConstantFill"))

    def linear(self, x: Tensor, w: Tensor, b: Tensor, axis: int) -> Tensor:
        return self.emit("FC", [x, w, b], axis=axis)

    def convolve(
        self, x: Tensor, w: Tensor, kernel: Sequence[int], stride: int, pads: Sequence[int], group: int, dilation: int
    ) -> Tensor:
        return self.emit("Conv", [x, w], kernels=list(kernel), strides=[stride] * len(kernel), pads=pads * 2,
                         dilations=[dilation] * len(kernel), group=group)  # fmt: skip

    def batch_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        running = [
            self.model.param_init_net.ConstantFill([], f"{scale}_{v}", shape=[width], value=float(v)) for v in (0, 1)
        ]
        outputs = [f"{scale}_y", *running, f"{scale}_mean", f"{scale}_spread"]
        return self.emit("SpatialBN", [x, scale, shift, *running], outputs, is_test=False)

    def layer_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        return self.emit("LayerNorm", [x, scale, shift], 3, axis=2, elementwise_affine=True)

    def group_norm(self, x: Tensor, scale: Tensor, shift: Tensor, width: int) -> Tensor:
        return self.emit("GroupNorm", [x, scale, shift], 3, group=4)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return self.emit("Reshape", [x], 2, shape=list(shape))

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self.emit("Transpose", [x], axes=list(axes))

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return self.emit("Concat", parts, 2, axis=axis)

    def scale(self, x: Tensor, by: float) -> Tensor:
        return self.emit("Scale", [x], scale=by)

    def sum(self, x: Tensor, axis: int) -> Tensor:
        return self.emit("ReduceSum", [x], axes=[axis], keepdims=0)

    def mean(self, x: Tensor, axis: int) -> Tensor:
        return self.emit("ReduceMean", [x], axes=[axis], keepdims=0)

    def average(self, x: Tensor) -> Tensor:
        return self.emit("AveragedLoss", [x])

    def softmax(self, x: Tensor, axis: int) -> Tensor:
        return self.emit("Softmax", [x], axis=axis)

    def matmul(self, a: Tensor, b: Tensor, transposed: bool = False) -> Tensor:
        return self.emit("BatchMatMul", [a, b], trans_b=int(transposed))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, width: int) -> Tensor:
        return self.matmul(self.softmax(self.scale(self.matmul(q, k, True), width**-0.5), 3), v)

    def click_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.average(self.emit("SigmoidCrossEntropyWithLogits", [logits, targets]))

    def class_loss(self, logits: Tensor, label: Tensor) -> Tensor:
        return self.model.net.SoftmaxWithLoss([logits, label], 2)[1]
