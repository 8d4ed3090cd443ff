"""Walks a model's graph, and hands each node to the rule for its operator's version."""

import dataclasses
import functools
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from netbuilder.onnx.importing import functions, growth
from netbuilder.onnx.importing.collecting import collecting_rows
from netbuilder.onnx.importing.element_types import (
    WIDE_UNSIGNED,
    carried,
    carrier,
    elem_type_of,
    feedable,
    read_sparse_tensor,
    read_tensor,
)
from netbuilder.onnx.importing.inference import described, fold, inferred
from netbuilder.onnx.importing.nets import NetWriter
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Body, Op, Value
from netbuilder.onnx.importing.registry import find_rule
from netbuilder.onnx.importing.support import schema_of, unsupported_operators
from operators import Array, BadInput, NetError
from operators.core.nets.declarations import declare_input
from operators.proto.caffe2_pb2 import DeviceOption, NetDef

_MOST_AXES = 64  # numpy's limit; each Gather of a tensor by itself would double them
_LONGEST_PREFIX = 200  # every blob within a call repeats it


@dataclass
class Scope:
    """One graph or function call under translation."""

    opsets: Mapping[str, int]
    local_functions: Mapping[functions.FunctionKey, onnx.FunctionProto]
    values: ChainMap[str, Value | None] = field(default_factory=ChainMap)
    declared: Mapping[str, onnx.TypeProto] = field(default_factory=dict)
    sources: dict[str, Value] = field(default_factory=dict)  # inputs and initializers, as they are fed
    ops: list[Op] = field(default_factory=list)
    prefix: str = ""  # of the blobs' names, which only the model's own graph keeps as they are
    depth: int = 0

    def nested(self, **changes: Any) -> "Scope":
        if self.depth == growth.DEEPEST:
            raise growth.too_deep()
        usual: dict[str, Any] = {
            "values": self.values.new_child(),
            "ops": [],
            "declared": {},
            "sources": {},
            "depth": self.depth + 1,
        }
        return dataclasses.replace(self, **(usual | changes))

    def find(self, name: str) -> Value | None:
        if name and name not in self.values:
            raise BadInput(f"'{name}' is neither an input, nor an initializer, nor the output of an earlier node")
        return self.values[name] if name else None

    def result(self, name: str) -> Value:
        if (value := self.find(name)) is None:
            raise BadInput(f"nothing makes the output '{name}'")
        return value

    def define(self, name: str, value: Value | None) -> None:
        if name in self.values.maps[0] and not self.depth:
            raise BadInput(f"two values are named '{name}'")
        if value is not None and (value.rank or 0) > _MOST_AXES:
            raise BadInput(f"'{name}' has {value.rank} axes, but a tensor has at most {_MOST_AXES}")
        self.values[name] = value
        if value is not None and not value.name:
            value.name, value.hint = "" if self.depth else name, self.prefix + name

    def usable(self, source: Value) -> Value:
        """An input or a constant, in its own type if it has to enter the net in another."""
        if (dtype := carrier(source.elem_type)) not in WIDE_UNSIGNED:
            return source
        converted = Value(source.elem_type, source.shape, hint=f"{source.name or source.hint}/{dtype.name}")
        self.ops.append(Op("ONNXCast", [source], [converted], {"to": dtype.name}))
        return converted

    def add_source(self, name: str, value: Value) -> None:
        self.define(name, value)
        self.values[name], self.sources[name] = self.usable(value), value

    def add_initializers(self, graph: onnx.GraphProto, replaced: Mapping[str, Array]) -> None:
        arrays = {
            each.name: (read_tensor(each), each.data_type) for each in graph.initializer if each.name not in replaced
        }
        arrays |= {
            each.values.name: (read_sparse_tensor(each), each.values.data_type) for each in graph.sparse_initializer
        }
        arrays |= {name: (carried(a, elem_type_of(a.dtype)), elem_type_of(a.dtype)) for name, a in replaced.items()}
        for name, (array, elem_type) in arrays.items():
            self.add_source(name, Value(elem_type, array.shape, array, is_weight=array.dtype.kind == "f"))

    def graph(self, graph: onnx.GraphProto, inputs: Sequence[Value]) -> list[Value]:
        """Translates a subgraph, and gives its outputs."""
        if len(inputs) != len(graph.input):
            raise BadInput(f"its subgraph takes {len(graph.input)} inputs, but is given {len(inputs)}")
        self.add_initializers(graph, {})
        self.values.update({info.name: value for info, value in zip(graph.input, inputs)})
        return self.run(graph)

    def run(self, graph: onnx.GraphProto) -> list[Value]:
        self.declared = {info.name: info.type for info in (*graph.value_info, *graph.output)}
        self.translate(graph.node)
        return [self.result(info.name) for info in graph.output]

    def call(
        self, function: onnx.FunctionProto, node: onnx.NodeProto, inputs: Sequence[Value | None], schema: Any = None
    ) -> list[Value | None]:
        arguments = dict.fromkeys(function.input) | dict(zip(function.input, inputs))
        opsets = {**self.opsets, **functions.opsets_of(function)}
        prefix = f"{next(filter(None, node.output), '')[-_LONGEST_PREFIX:]}/"
        inner = self.nested(values=ChainMap(arguments), opsets=opsets, ops=self.ops, prefix=prefix)
        inner.translate(functions.instantiated(function, node, schema))
        return [inner.values.get(name) for name in function.output]

    def translate(self, nodes: Iterable[onnx.NodeProto]) -> None:
        for node in nodes:
            try:
                inputs = [self.find(name) for name in node.input]
                function = self.local_functions.get(functions.key_of(node))
                outputs = self._apply_rule(node, inputs) if function is None else self.call(function, node, inputs)
                for position, name in enumerate(node.output):
                    if name:
                        self.define(name, outputs[position] if position < len(outputs) else None)
            except BadInput as problem:
                if self.depth:
                    raise
                raise BadInput(f"{node.op_type} -> '{next(filter(None, node.output), '')}': {problem}") from None

    def _apply_rule(self, node: onnx.NodeProto, inputs: Sequence[Value | None]) -> Sequence[Value | None]:
        schema = schema_of(node, self.opsets)
        if schema is None or (rule := find_rule(node.op_type, schema.since_version)) is None:
            raise BadInput(f"it needs {node.op_type}, which is not supported")
        node = _without_absent_inputs(node, inputs)
        found = inferred(node, schema, inputs, self.opsets)
        around, self.ops = self.ops, []
        try:
            made = rule.translate(Node(node, schema, inputs, self))
            outputs = [made] if isinstance(made, Value) else list(made)
            named = [(name, value) for name, value in zip(node.output, outputs) if name and value is not None]
            written = {value for op in self.ops for value in op.outputs}
            for name, value in named:
                if value in written:
                    self._describe(value, name, found.get(name))
            if not any(functions.subgraphs(node)):  # what is small within a branch has been folded already
                fold(self.ops, [value for _, value in named])
            around += self.ops
        except (LookupError, ValueError, ZeroDivisionError, OverflowError) as problem:  # past ONNX's own checks
            raise BadInput(f"its attributes do not fit its inputs ({problem})") from problem
        finally:
            self.ops = around
        return outputs

    def _describe(self, value: Value, name: str, found: Value | None) -> None:
        if found is not None and found.elem_type:
            value.elem_type, value.shape = found.elem_type, value.shape if found.shape is None else found.shape
        if value.shape is None and name in self.declared and (rank := described(self.declared[name]).rank) is not None:
            value.shape = (None,) * rank


def _without_absent_inputs(node: onnx.NodeProto, inputs: Sequence[Value | None]) -> onnx.NodeProto:
    """Within a function, a name may stand for an optional input that the call left out."""
    names = ["" if value is None else name for name, value in zip(node.input, inputs)]
    if names == list(node.input) and not node.domain:
        return node
    return onnx.NodeProto(op_type=node.op_type, input=names, output=node.output, attribute=node.attribute)


class Translation:
    """A model as a predict net, and the constants that it reads."""

    def __init__(self, model: onnx.ModelProto, device: DeviceOption, replaced: Mapping[str, Array]) -> None:
        if lacking := unsupported_operators(model := collecting_rows(model)):
            raise NetError(f"the model holds ONNX operators that are not supported: {', '.join(lacking)}")
        growth.check_growth(model)
        graph, scope = model.graph, Scope(functions.opsets_of(model), functions.local_functions(model))
        scope.add_initializers(graph, replaced)
        self.inputs = {info.name: _input(info) for info in graph.input if info.name not in scope.values}
        for name, value in self.inputs.items():
            scope.add_source(name, value)
        results = scope.run(graph)
        self.outputs = [_output(info.name, value, scope) for info, value in zip(graph.output, results)]
        body = Body(scope.ops, list(self.inputs.values()), self.outputs)
        self._writer = NetWriter(scope.values, device)
        self.predict_net = self._writer.net(body, (graph.name or "model") + "_predict")
        for info in graph.input:
            if info.name in self.inputs and info.type.tensor_type.HasField("shape"):
                _declare(self.predict_net, info)
        self.constants = {value.name: value for value in body.captured()}
        self.defaults = {info.name for info in graph.input} - self.inputs.keys()  # initializers that a caller may feed

    @functools.cached_property
    def init_net(self) -> NetDef:
        return self._writer.init_net(self.constants, self.predict_net.name.removesuffix("predict") + "init")


def _input(info: onnx.ValueInfoProto) -> Value:
    try:
        value = described(info.type)
        if not value.elem_type:
            raise BadInput("it has no element type")
        carrier(value.elem_type)
    except BadInput as problem:
        raise BadInput(f"the input '{info.name}': {problem}") from None
    return value


def _declare(net: NetDef, info: onnx.ValueInfoProto) -> None:
    """So that an export leaves the same axes free. Some exporters write "?" or -1 for any size."""
    tensor = info.type.tensor_type
    sizes = (dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor.shape.dim)
    shape = [None if str(size) in ("", "?", "-1", "None") else size for size in sizes]
    declare_input(net, info.name, feedable(np.empty(0, carrier(tensor.elem_type))).dtype, shape)


def _output(name: str, value: Value, scope: Scope) -> Value:
    """The value under the output's own name."""
    if value.name == name or name in scope.sources:
        return scope.sources.get(name, value)
    renamed = Value(value.elem_type, value.shape, name=name)
    scope.ops.append(Op("Copy", [value], [renamed]))
    return renamed
