"""Normalisation."""

from netbuilder.onnx.importing.element_types import FLOAT, carrier
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from operators.core.checks import require


def _working_type(n: Node) -> int:
    """Squares overflow float16."""
    return FLOAT if carrier(n.x.elem_type).itemsize < 4 else n.x.elem_type


def _by_batch_statistics(n: Node, x: Value, scale: Value, bias: Value, mean: Value, variance: Value) -> list[Value]:
    """Caffe2's SpatialBN would keep the unbiased variance, where ONNX keeps the biased one."""
    channel, momentum = {"broadcast": 1, "axis": 1}, n["momentum"]
    own = n.emit("Moments", x, axes=[0, *range(2, n.rank_of(n.x))], keepdims=0)
    factor = n.Div(scale, n.Sqrt(n.Add(own[1], n["epsilon"])))
    y = n.Add(n.Mul(n.Sub(x, own[0], **channel), factor, **channel), bias, **channel)
    running = [n.Add(n.Mul(old, momentum), n.Mul(new, 1 - momentum)) for old, new in zip((mean, variance), own)]
    statistics = [n.cast(each, n.operands[3].elem_type) for each in (*running, *own)]
    return [n.cast(y, n.x.elem_type), *statistics]


@rule("BatchNormalization")
def batch_norm(n: Node) -> list[Value]:
    require(n["spatial"] != 0, "spatial=0 is not supported")
    if n["training_mode"] or (n.version < 14 and n.wants(1) and not n["is_test"]):
        return _by_batch_statistics(n, *(n.cast(each, _working_type(n)) for each in n.operands))
    return [n.SpatialBN(*n.operands, is_test=1, epsilon=n["epsilon"], momentum=n["momentum"])]


@rule("InstanceNormalization")
def instance_norm(n: Node) -> Value:
    return n.InstanceNorm(*n.operands, epsilon=n["epsilon"])


@rule("GroupNormalization")
def group_norm_by_group(n: Node) -> list[Value | None]:
    return n.expand()


@rule("GroupNormalization", since=21)
def group_norm(n: Node) -> Value:
    return n.GroupNorm(*n.operands, group=n["num_groups"], epsilon=n["epsilon"])


@rule("LayerNormalization")
def layer_norm(n: Node) -> list[Value | None]:
    x, scale, *bias = n.operands
    if n.wants(1) or n.wants(2):
        return n.expand()
    working = _working_type(n)
    arguments = {"axis": n["axis"], "epsilon": n["epsilon"]}
    normalised = None if x.shape is None else x.shape[n["axis"] :]
    if bias and normalised and None not in normalised and scale.shape == bias[0].shape == normalised:
        y = n.LayerNorm(*(n.cast(each, working) for each in n.operands), elementwise_affine=1, **arguments)
        return [n.cast(y, x.elem_type)]
    y = n.Mul(n.cast(n.LayerNorm(n.cast(x, working), **arguments), x.elem_type), scale)
    return [n.Add(y, *bias) if bias else y]


@rule("LRN")
def local_response(n: Node) -> Value:
    return n.cast(n.LRN(n.cast(n.x, _working_type(n)), **n.attributes("size alpha beta bias")), n.x.elem_type)


@rule("LpNormalization")
def lp_normalisation(n: Node) -> Value:
    require(n["p"] in (1, 2), f"p is {n['p']}, but must be 1 or 2")
    norms = n.first(f"ReduceL{n['p']}", n.x, axes=[n["axis"]])
    return n.Div(n.x, n.Add(norms, n.cast(n.EQ(norms, 0), n.x.elem_type)))
