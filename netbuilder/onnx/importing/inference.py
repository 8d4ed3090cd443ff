"""What can be known of a node's outputs before the model runs: their types, their shapes, and small constants."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx import helper, numpy_helper

from netbuilder.onnx.importing.element_types import carrier, declared_dtype, feedable
from netbuilder.onnx.importing.nets import NetWriter
from netbuilder.onnx.importing.program import Body, Op, Value
from operators import BadInput, NetError
from operators.core.checks import require
from operators.core.registry import find
from operators.proto.caffe2_pb2 import DeviceOption
from workspace.store import Workspace

_MOST_ELEMENTS = 1024  # a larger tensor is no setting of another operator
_RANDOM = ("UniformFill", "GaussianFill", "Dropout")


def type_proto(value: Value, shaped: bool = True) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(value.elem_type, value.shape if shaped else None)


def described(type: onnx.TypeProto) -> Value:
    """A value of a declared or inferred type. Its element type is 0 if there is none."""
    if (kind := type.WhichOneof("value")) not in ("tensor_type", None):
        raise BadInput(f"only tensors are supported, not a value of {str(kind).replace('_', ' ')}")
    tensor = type.tensor_type
    sizes = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim
    )
    return Value(tensor.elem_type, sizes if tensor.HasField("shape") else None)


def inferred(
    node: onnx.NodeProto, schema: Any, inputs: Sequence[Value | None], opsets: Mapping[str, int]
) -> dict[str, Value]:
    """Checks a node against its schema, and describes those outputs that ONNX can."""
    if any(attribute.HasField("g") for attribute in node.attribute):  # ONNX's inference cannot see around a subgraph
        missing = {name for name, each in schema.attributes.items() if each.required} - {a.name for a in node.attribute}
        require(not missing, f"it lacks the attributes {', '.join(sorted(missing))}")
        require(len(inputs) >= schema.min_input and (node.op_type == "Loop" or None not in inputs), "it lacks an input")
        return {}
    named = {name: value for name, value in zip(node.input, inputs) if value is not None}
    data = {
        name: numpy_helper.from_array(value.array)
        for name, value in named.items()
        if value.array is not None and value.array.size <= _MOST_ELEMENTS
        if value.kind != "O" and value.array.dtype == declared_dtype(value.elem_type)
    }
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]

    def infer(shaped: bool) -> dict[str, onnx.TypeProto]:
        types = {"": onnx.TypeProto()} | {name: type_proto(value, shaped) for name, value in named.items()}
        return onnx.shape_inference.infer_node_outputs(schema, node, types, data if shaped else {}, None, imports)

    try:
        try:
            types = infer(shaped=True)
        except onnx.shape_inference.InferenceError:  # declared sizes may be stale, or be those of the other branch
            types = infer(shaped=False)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError) as problem:
        raise BadInput(f"it is not valid ONNX: {str(problem).strip()}") from None
    return {name: described(type) for name, type in types.items()}


def _is_small(value: Value) -> bool:
    sizes = [size or 1 for size in value.shape or () if size is not None]  # an empty result may still take work
    return len(sizes) == value.rank and math.prod(sizes) <= _MOST_ELEMENTS


def fold(ops: list[Op], outputs: Sequence[Value]) -> None:
    """Makes constants of small outputs that follow from constants other than weights, so that rules can read them."""
    body = Body(ops, [], outputs)
    sources = body.captured()
    if not body.ops or any(value.array is None or value.is_weight for value in sources):
        return
    if not all(map(_is_small, outputs)) or any(op.type in _RANDOM or find(op.type).effects for op in body.ops):
        return
    if any(feedable(value.array) is not value.array for value in sources if value.array is not None):
        return
    values = {*sources, *(value for op in body.ops for value in op.outputs)}
    names, scratch = {value: value.name for value in values}, Workspace()
    try:
        net = NetWriter(names.values(), DeviceOption()).net(body, "constants")
        for value in sources:
            scratch.feed_blob(value.name, value.array)
        scratch.bind(net).run(may_compile=False)
        results = [scratch.fetch_blob(value.name) for value in outputs]
    except NetError:
        return  # an error only if the model gets there
    finally:
        for value, name in names.items():
            value.name = name
    if all(feedable(array) is array and array.dtype == carrier(v.elem_type) for v, array in zip(outputs, results)):
        for value in sources:
            value.is_built_in = True
        for value, array in zip(outputs, results):
            value.array = array
        ops.clear()
