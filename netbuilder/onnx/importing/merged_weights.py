"""Exporters store equal weights once. That is harmless until the model is trained."""

from collections import Counter
from collections.abc import Collection

import onnx

from netbuilder.onnx.importing.functions import all_nodes

_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)


def _weights(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    return {tensor.name: tensor for tensor in graph.initializer if tensor.dims and tensor.data_type in _FLOATS}


def _readers(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for node in all_nodes(graph.node) if node.op_type not in ("Shape", "Size")]


def _add_copy(graph: onnx.GraphProto, tensor: onnx.TensorProto, name: str) -> onnx.TensorProto:
    graph.initializer.append(tensor)
    graph.initializer[-1].name = name
    return graph.initializer[-1]


def restore_named(graph: onnx.GraphProto) -> dict[str, str]:
    """PyTorch leaves an Identity under the name of each weight that it has merged into another. Gives each's original.

    Running statistics are left out: a batch norm gets its own when it starts to learn.
    """
    weights, originals = _weights(graph), dict[str, str]()
    kept = {info.name for info in graph.output}
    kept.update(name for node in graph.node if node.op_type == "BatchNormalization" for name in node.input[3:])
    for node in list(graph.node):
        is_copy = node.op_type == "Identity" and len(node.input) == len(node.output) == 1
        if is_copy and node.input[0] in weights and node.output[0] not in kept:
            weights[node.output[0]] = _add_copy(graph, weights[node.input[0]], node.output[0])
            originals[node.output[0]] = originals.get(node.input[0], node.input[0])
            graph.node.remove(node)
    return originals


def shared(graph: onnx.GraphProto) -> list[str]:
    """The weights that several nodes read. Nothing tells whether they were tied or merged."""
    readers = Counter(name for node in _readers(graph) for name in set(node.input))
    return [name for name in _weights(graph) if readers[name] > 1]


def separate(graph: onnx.GraphProto, names: Collection[str]) -> None:
    """The first reader keeps the weight, and each later one gets a copy, `<weight>@<its output>`."""
    weights, seen = _weights(graph), set[str]()
    for node in _readers(graph):
        for name in seen.intersection(node.input):
            own = _add_copy(graph, weights[name], f"{name}@{next(filter(None, node.output), '')}").name
            node.input[:] = [own if read == name else read for read in node.input]
        seen.update(name for name in node.input if name in names)
