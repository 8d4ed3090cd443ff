"""Turns a traced graph into ONNX's messages, without the nodes that no output depends on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnx
from onnx import helper, numpy_helper

from netbuilder.onnx.exporting.tracing import Graph, Node, Value, type_of
from operators.core.types import Array

LARGEST_MESSAGE = 2**31 - 2**20  # protobuf's limit, with room to spare
PRODUCER = "netbuilder"


def _stored_size(name: str, array: Array) -> int:
    """No less than an initializer takes, with protobuf's tags and lengths."""
    elements = sum(len(text) + 6 for text in array.flat) if array.dtype == object else array.nbytes
    return elements + len(name.encode()) + 11 * array.ndim + 24


class Draft(NamedTuple):
    """A model without its initializers, which may be too large for one message."""

    model: onnx.ModelProto
    arrays: dict[str, Array]

    @property
    def size(self) -> int:
        return self.model.ByteSize() + sum(_stored_size(*entry) for entry in self.arrays.items())

    def whole(self) -> onnx.ModelProto:
        """Moves the arrays into the model."""
        while self.arrays:
            name = next(iter(self.arrays))
            self.model.graph.initializer.append(numpy_helper.from_array(self.arrays.pop(name), name))
        return self.model


def _prune(graph: Graph, live: set[Value]) -> None:
    live.update(graph.outputs)
    kept = []
    for node in reversed(graph.nodes):
        if not live.isdisjoint(node.outputs):
            kept.append(node)
            live.update(value for value in node.inputs if value is not None)
            for attribute in node.attributes.values():
                if isinstance(attribute, Graph):
                    _prune(attribute, live)
    graph.nodes = kept[::-1]


class _Writer:
    def __init__(self, reserved: Sequence[str]) -> None:
        self.arrays: dict[str, Array] = {}
        self.names: dict[Value, str] = {}
        self._uses = dict.fromkeys(reserved, 0)

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._uses:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._uses[name] = 0
        return name

    def name(self, value: Value, stem: str = "constant") -> str:
        if value not in self.names:
            self.names[value] = self.fresh(value.label or stem)
            if value.known is not None:
                self.arrays[self.names[value]] = value.known
        return self.names[value]

    def node(self, node: Node) -> onnx.NodeProto:
        inputs = ["" if value is None else self.name(value) for value in node.inputs]
        attributes: dict[str, Any] = {
            key: self.graph(value, self.fresh(key)) if isinstance(value, Graph) else value
            for key, value in node.attributes.items()
        }
        outputs = [self.name(value, node.kind.lower()) for value in node.outputs]
        return helper.make_node(node.kind, inputs, outputs, name=outputs[0], **attributes)

    def graph(self, graph: Graph, name: str, outputs: Sequence[str] | None = None) -> onnx.GraphProto:
        inputs = [helper.make_value_info(self.name(value, "carried"), type_of(value)) for value in graph.inputs]
        outputs = outputs or [self.fresh(value.label or "result") for value in graph.outputs]
        made = {value for node in graph.nodes for value in node.outputs}
        for output, value in zip(outputs, graph.outputs):
            if value in made:
                self.names.setdefault(value, output)
        nodes = [self.node(node) for node in graph.nodes]
        for output, value in zip(outputs, graph.outputs):
            if self.name(value) != output:
                nodes.append(helper.make_node("Identity", [self.name(value)], [output], name=output))
        results = [helper.make_value_info(output, type_of(value)) for output, value in zip(outputs, graph.outputs)]
        return helper.make_graph(nodes, name, inputs, results)


def draft_of(graph: Graph, name: str, outputs: Sequence[str], defaults: Mapping[str, Array], opset: int) -> Draft:
    """The graph's inputs are named by their labels. Those in `defaults` need not be fed."""
    _prune(graph, set())
    writer = _Writer([*(str(value.label) for value in graph.inputs), *outputs])
    writer.names.update({value: str(value.label) for value in graph.inputs})
    imports = [helper.make_opsetid("", opset)]
    model = helper.make_model(writer.graph(graph, name, outputs), producer_name=PRODUCER, opset_imports=imports)
    model.ir_version = helper.find_min_ir_version_for(imports)  # so that older runtimes read the file
    return Draft(model, {**defaults, **writer.arrays})
