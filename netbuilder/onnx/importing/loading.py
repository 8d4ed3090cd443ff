"""Reads a model, and says what is wrong with one that is not whole."""

import os
from collections.abc import Iterator

import onnx
from google.protobuf.message import DecodeError

from netbuilder.onnx.importing.external_data import bring_in
from netbuilder.onnx.importing.functions import all_nodes, subgraphs
from operators import BadInput
from operators.core.files.messages import MAX_MESSAGE
from operators.core.files.reading import impostor, open_to_read, unreadable

ModelSource = onnx.ModelProto | bytes | str | os.PathLike[str]


def load_model(source: ModelSource) -> onnx.ModelProto:
    """A model from a message, its bytes or its path. Only a path can lead to external data."""
    if isinstance(source, onnx.ModelProto):
        return _whole(source)
    if isinstance(source, bytes):
        return _parsed(source)
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"an ONNX model is a ModelProto, its bytes or its path, not {type(source).__name__}")
    with open_to_read(source) as file:
        if (size := os.fstat(file.fileno()).st_size) > MAX_MESSAGE:
            raise unreadable(source, _too_large(size))
        data = file.read()
    try:
        model = _parsed(data)
    except BadInput as problem:
        raise unreadable(source, problem) from None
    bring_in(_tensors(model), source)
    return model


def _too_large(size: int) -> BadInput:
    return BadInput(f"it has {size:,} bytes, but an ONNX model holds at most 2 GB: is it the model's data file?")


def _parsed(data: bytes) -> onnx.ModelProto:
    if len(data) > MAX_MESSAGE:
        raise _too_large(len(data))
    if cause := impostor(data):
        raise BadInput(cause)
    try:
        return _whole(onnx.ModelProto.FromString(data))
    except (DecodeError, UnicodeDecodeError):
        raise BadInput("it is truncated, or is not an ONNX model") from None


def _whole(model: onnx.ModelProto) -> onnx.ModelProto:
    """A file that was cut between two fields still parses."""
    if not model.graph.output:
        raise BadInput("it has no graph with outputs, so it is truncated, or is not an ONNX model")
    if not model.opset_import and model.ir_version >= 3:
        raise BadInput("it names no opset, so it is truncated, or is not an ONNX model")
    if damaged := next((name for name in _names(model) if isinstance(name, bytes)), None):
        raise BadInput(f"it is damaged: the name {damaged!r:.60} is not UTF-8")
    if model.opset_import:
        return model
    return onnx.ModelProto(graph=model.graph, opset_import=[onnx.helper.make_opsetid("", 1)])


def _parts(model: onnx.ModelProto) -> tuple[list[onnx.NodeProto], list[onnx.GraphProto]]:
    nodes = list(all_nodes([*model.graph.node, *(node for function in model.functions for node in function.node)]))
    return nodes, [model.graph, *(graph for node in nodes for graph in subgraphs(node))]


def _names(model: onnx.ModelProto) -> Iterator[str | bytes]:
    """Protobuf gives bytes for a name that is not UTF-8."""
    nodes, graphs = _parts(model)
    yield from (entry.domain for entry in model.opset_import)
    for node in nodes:
        yield from (node.op_type, node.domain, *node.input, *node.output, *(each.name for each in node.attribute))
    for graph in graphs:
        yield from (graph.name, *(info.name for info in (*graph.input, *graph.output)))
        yield from (tensor.name for tensor in graph.initializer)


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    nodes, graphs = _parts(model)
    for graph in graphs:
        yield from graph.initializer
        yield from (part for sparse in graph.sparse_initializer for part in (sparse.values, sparse.indices))
    yield from (attribute.t for node in nodes for attribute in node.attribute if attribute.HasField("t"))
