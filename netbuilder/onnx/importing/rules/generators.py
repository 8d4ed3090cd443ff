"""Constants, ranges and random tensors."""

import numpy as np

from netbuilder.onnx.importing.element_types import FLOAT, INT64, STRING, carrier, read_sparse_tensor, read_tensor
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from operators.core.checks import require
from operators.core.tensor_protos import DATA_TYPES

_LISTED_TYPES = {"float": FLOAT, "int": INT64, "string": STRING}


@rule("Constant")
def constant(n: Node) -> Value:
    require(len(n.proto.attribute) == 1, "it must have exactly one attribute")
    (attribute,) = n.proto.attribute
    if attribute.name == "value":
        return n.constant(read_tensor(attribute.t), attribute.t.data_type)
    if attribute.name == "sparse_value":
        return n.constant(read_sparse_tensor(attribute.sparse_tensor), attribute.sparse_tensor.values.data_type)
    elements = {"value_string": attribute.s, "value_strings": list(attribute.strings)}
    elem_type = _LISTED_TYPES[attribute.name.removeprefix("value_").removesuffix("s")]
    return n.constant(elements.get(attribute.name, n[attribute.name]), elem_type)


def _filled(n: Node, shape: Value, element: Value) -> Value:
    """A scalar, repeated."""
    dtype, known = carrier(element.elem_type), element.known()
    if known is None or dtype.name not in ("float32", "int32", "int64", "bool"):
        return n.Expand(element, shape)
    y = n.ConstantFill(shape, input_as_shape=1, value=known[0], dtype=DATA_TYPES[dtype])
    return n.typed(y, element.elem_type)


@rule("ConstantOfShape")
def constant_of_shape(n: Node) -> Value:
    if (tensor := n["value"]) is None:
        return _filled(n, n.x, n.constant(0, FLOAT))
    element = read_tensor(tensor)
    require(element.size == 1, f"its value has {element.size} elements, but must have one")
    return _filled(n, n.x, n.constant(element.reshape(()), tensor.data_type))


@rule("Range")
def range_(n: Node) -> Value:
    working = FLOAT if carrier(n.x.elem_type) == np.float16 else n.x.elem_type
    return n.cast(n.Range(*(n.cast(bound, working) for bound in n.operands)), n.x.elem_type)


@rule("EyeLike")
def eye_like(n: Node) -> Value:
    ones, diagonal = n.typed(n.ConstantFill(n.x, value=1.0), FLOAT), n.constant(n["k"])
    return n.cast(n.ONNXTrilu(n.ONNXTrilu(ones, diagonal), diagonal, upper=0), n["dtype"] or n.x.elem_type)


def seed_of(n: Node) -> int | None:
    """The bits of the attribute, which most operators have as a float."""
    seed = n["seed"]
    return int(np.float32(seed).view(np.uint32)) if isinstance(seed, float) else seed and seed % 2**32


def uniform_like(n: Node, x: Value) -> Value:
    return n.typed(n.UniformFill(x, min=0.0, max=1.0, random_seed=seed_of(n)), FLOAT)


@rule("RandomNormal RandomNormalLike RandomUniform RandomUniformLike")
def random(n: Node) -> Value:
    if "Normal" in n.op_type:
        y = n.GaussianFill(*n.operands, shape=n["shape"], mean=n["mean"], std=n["scale"], random_seed=seed_of(n))
    else:
        y = n.UniformFill(*n.operands, shape=n["shape"], min=n["low"], max=n["high"], random_seed=seed_of(n))
    return n.cast(n.typed(y, FLOAT), n["dtype"] or n.x.elem_type)


@rule("Bernoulli")
def bernoulli(n: Node) -> Value:
    return n.cast(n.LT(uniform_like(n, n.x), n.cast(n.x, FLOAT)), n["dtype"] or n.x.elem_type)
