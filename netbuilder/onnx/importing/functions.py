"""Functions: a model's own, and those by which ONNX defines its composite operators."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import onnx

from netbuilder.onnx.importing.inference import type_proto
from netbuilder.onnx.importing.program import Value
from operators import BadInput

FunctionKey = tuple[str, str, str]

# Operators that ONNX has dropped, but that old files hold.
_RETIRED = [
    onnx.parser.parse_function('<domain: "", opset_import: ["": 15]> ' + text)
    for text in (
        "DynamicSlice (x, starts, ends, axes) => (y) { y = Slice(x, starts, ends, axes) }",
        "Scale <scale: float = 1.0> (x) => (y) { s = Constant<value_float: float = @scale>()"
        " t = CastLike(s, x) y = Mul(x, t) }",
    )
]


def key_of(node: onnx.NodeProto) -> FunctionKey:
    return node.domain, node.op_type, node.overload


def local_functions(model: onnx.ModelProto) -> dict[FunctionKey, onnx.FunctionProto]:
    return {(each.domain, each.name, each.overload): each for each in (*_RETIRED, *model.functions)}


def opsets_of(holder: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    """The standard operators' version, under both names of their domain. No other domain has rules."""
    versions = {entry.domain: entry.version for entry in holder.opset_import}
    standard = versions.get("", versions.get("ai.onnx"))
    return {} if standard is None else {"": standard, "ai.onnx": standard}


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def definition(node: onnx.NodeProto, schema: Any, inputs: Sequence[Value | None], opset: int) -> onnx.FunctionProto:
    """ONNX's function for a node, written in the newest opset that the model has, or else in the oldest there is."""
    in_context = schema.has_context_dependent_function
    versions = schema.context_dependent_function_opset_versions if in_context else schema.function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions, default=opset))
    if in_context:
        types = [b"" if value is None else type_proto(value).SerializeToString() for value in inputs]
        try:
            body = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types)
        except (onnx.shape_inference.InferenceError, RuntimeError) as problem:
            raise BadInput(f"it is not valid ONNX: {problem}") from None
    else:
        body = schema.get_function_with_opset_version(version)
    if not body:
        raise BadInput("ONNX does not define it for these attributes and inputs: declare their shapes in the model")
    return onnx.FunctionProto.FromString(body)


def instantiated(function: onnx.FunctionProto, call: onnx.NodeProto, schema: Any = None) -> Sequence[onnx.NodeProto]:
    """A copy of the function's nodes, with the attributes of the call in place of references to them."""
    given = {name: each.default_value for name, each in (schema.attributes if schema else {}).items()}
    given |= {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
    nodes = onnx.GraphProto(node=function.node).node
    for node in list(all_nodes(nodes)):
        _resolve(node, given)
    return nodes


def _resolve(node: onnx.NodeProto, given: Mapping[str, onnx.AttributeProto]) -> None:
    for position in reversed(range(len(node.attribute))):
        attribute = node.attribute[position]
        name, source = attribute.name, given.get(attribute.ref_attr_name)
        if attribute.ref_attr_name and source is not None and source.type:
            attribute.CopyFrom(source)
            attribute.name = name
        elif attribute.ref_attr_name:
            del node.attribute[position]
