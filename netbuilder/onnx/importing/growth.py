"""Refuses a model that is far larger than its file once its functions are called and its sparse tensors filled in."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import onnx

from netbuilder.onnx.importing.element_types import carrier
from netbuilder.onnx.importing.functions import FunctionKey, key_of, local_functions
from operators import BadInput
from operators.core.checks import require

DEEPEST = 48  # subgraphs and function calls within one another
MOST_NODES = 100_000
MOST_BYTES = 256 * 2**20
MOST_GROWTH = 32  # a model may pass those two limits if it is at most this many times its file

_NODES, _BYTES = 0, 1
Size = Counter[int | str]  # nodes, bytes, and under each attribute's name the number of copies that are made of it


def too_deep() -> BadInput:
    return BadInput(f"subgraphs and functions are nested more than {DEEPEST} deep, or call themselves")


def _dense_bytes(tensors: Iterable[onnx.SparseTensorProto]) -> int:
    return sum(math.prod(map(abs, each.dims[:64])) * carrier(each.values.data_type).itemsize for each in tensors)


class _Measure:
    """Reads each function once, however often it is called."""

    def __init__(self, functions: Mapping[FunctionKey, onnx.FunctionProto]) -> None:
        self._functions = functions
        self._sizes: dict[FunctionKey, Size] = {}
        self.nodes_read = 0

    def graph(self, graph: onnx.GraphProto, depth: int) -> Size:
        size = self._nodes(graph.node, depth)
        size[_BYTES] += _dense_bytes(graph.sparse_initializer)
        return size

    def _nodes(self, nodes: Iterable[onnx.NodeProto], depth: int) -> Size:
        if depth > DEEPEST:
            raise too_deep()
        size = Size()
        for node in nodes:
            self.nodes_read += 1
            call = self._function(key_of(node), depth + 1) if key_of(node) in self._functions else Size()
            size[_NODES] += 1 + call[_NODES]
            size[_BYTES] += call[_BYTES]
            self._add_attributes(size, node.attribute, call, depth)
        return size

    def _function(self, key: FunctionKey, depth: int) -> Size:
        if key not in self._sizes:
            function = self._functions[key]
            size = self._nodes(function.node, depth)
            size[_BYTES] += function.ByteSize()
            self._add_attributes(size, function.attribute_proto, size.copy(), depth)
            self._sizes[key] = size
        return self._sizes[key]

    def _add_attributes(self, size: Size, attributes: Iterable[onnx.AttributeProto], call: Size, depth: int) -> None:
        for attribute in attributes:
            copies = call[attribute.name]
            if attribute.ref_attr_name:
                size[attribute.ref_attr_name] += 1 + copies
            if copies:
                size[_BYTES] += copies * attribute.ByteSize()
            if attribute.HasField("sparse_tensor"):
                size[_BYTES] += (1 + copies) * _dense_bytes([attribute.sparse_tensor])
            for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                size.update({what: (1 + copies) * count for what, count in self.graph(graph, depth + 1).items()})


def check_growth(model: onnx.ModelProto) -> None:
    measure = _Measure(local_functions(model))
    size = measure.graph(model.graph, 0)
    most = max(MOST_NODES, MOST_GROWTH * measure.nodes_read)
    require(size[_NODES] <= most, f"its functions expand to more than {most:,} nodes")
    if size[_BYTES] > MOST_BYTES:
        graph = model.graph  # in parts, since the whole may be too large for protobuf to measure
        parts = (*model.functions, *graph.node, *graph.sparse_initializer, *graph.initializer)
        most = max(MOST_BYTES, MOST_GROWTH * sum(part.ByteSize() for part in parts))
        require(size[_BYTES] <= most, f"its functions and sparse tensors expand to more than {most:,} bytes")
