"""Activation functions, softmax and dropout."""

from netbuilder.onnx.importing.element_types import BOOL, FLOAT
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from netbuilder.onnx.importing.rules.elementwise import extreme
from netbuilder.onnx.importing.rules.generators import seed_of, uniform_like


@rule("Elu HardSigmoid LeakyRelu Mish Sigmoid Softplus Softsign Tanh ThresholdedRelu")
def same(n: Node) -> Value:
    return n.first(n.op_type, n.x, **n.attributes("alpha beta"))


@rule("Relu")
def relu(n: Node) -> Value:
    return n.Relu(n.x) if n.x.kind == "f" else extreme(n, "Max", n.x, 0)


@rule("Selu")
def selu(n: Node) -> Value:
    return n.Selu(n.x, alpha=n["alpha"], scale=n["gamma"])


@rule("Gelu")
def gelu(n: Node) -> Value:
    return n.Gelu(n.x, fast_gelu=n["approximate"] == "tanh")


@rule("PRelu")
def prelu_by_channel(n: Node) -> Value:
    return n.PRelu(*n.operands)


@rule("PRelu", since=7)
def prelu(n: Node) -> Value:
    x, slope = n.operands
    if x.kind == "f" and x.rank is not None and slope.shape is not None:
        sizes = (1,) * (x.rank - len(slope.shape)) + slope.shape
        if all(size == 1 for axis, size in enumerate(sizes) if axis != 1):
            return n.PRelu(x, slope)
    return n.ONNXWhere(n.Mul(x, slope), x, n.LT(x, 0))


@rule("Softmax")
def softmax_of_rows(n: Node) -> Value:
    return n.Softmax(n.x, axis=n["axis"])


@rule("Softmax", since=13)
def softmax(n: Node) -> Value:
    x, axis = n.x, n["axis"]
    if x.rank is None and axis != -1:
        return n.Exp(n.ONNXLogSoftmax(x, axis=axis))
    if not x.rank or axis in (-1, x.rank - 1):
        return n.Softmax(x, axis=-1)
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], order[axis]
    return n.Transpose(n.Softmax(n.Transpose(x, axes=order), axis=-1), axes=order)


@rule("Hardmax LogSoftmax")
def over_classes(n: Node) -> Value:
    return n.first("ONNX" + n.op_type, n.x, axis=n["axis"], flatten=n.version < 13)


@rule("Dropout")
def dropout(n: Node) -> list[Value]:
    ratio = n.setting(1, "ratio", FLOAT) or n.constant(0.5, FLOAT)
    training = n.input(2) or n.constant(n["is_test"] == 0, BOOL)
    share, mode = ratio.known(), training.known()
    if mode and (share or not mode[0]):
        arguments = {"ratio": share[0] if share else None, "is_test": not mode[0], "random_seed": seed_of(n)}
        y, *masks = n.emit("Dropout", n.x, outputs=1 + (mode[0] or n.wants(1)), **arguments)
        return [y, *(n.cast(n.typed(mask, BOOL), n.x.elem_type if n.version < 10 else BOOL) for mask in masks)]
    dropped = n.Mul(n.cast(ratio, FLOAT), n.cast(training, FLOAT))
    mask = n.GE(uniform_like(n, n.x), dropped)
    return [n.Mul(n.x, n.cast(n.Div(n.cast(mask, FLOAT), n.Sub(1, dropped)), n.x.elem_type)), mask]
