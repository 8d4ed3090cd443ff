"""What a rule works with: one ONNX node in, Caffe2's operators out."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from netbuilder.onnx.importing import functions
from netbuilder.onnx.importing.element_types import BOOL, INT64, WIDE_UNSIGNED, carrier
from netbuilder.onnx.importing.program import Body, Op, Value
from operators import BadInput
from operators.core.registry import find
from operators.core.tensor_protos import DATA_TYPES

if TYPE_CHECKING:
    from netbuilder.onnx.importing.translator import Scope

_PREDICATES = frozenset({"EQ", "NE", "LT", "LE", "GT", "GE"})


def _python_value(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == attribute.STRINGS:
        return [text.decode(errors="replace") for text in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class Node:
    """`n["axis"]` is an attribute, its default or None; `n.Add(a, 1)` adds an operator and gives its first output."""

    def __init__(self, proto: onnx.NodeProto, schema: Any, inputs: Sequence[Value | None], scope: "Scope") -> None:
        self.proto, self.schema, self.scope = proto, schema, scope
        self.op_type: str = proto.op_type
        self.version: int = schema.since_version
        self.inputs = list(inputs)
        self.operands = [value for value in inputs if value is not None]

    def __getitem__(self, name: str) -> Any:
        given = next((attribute for attribute in self.proto.attribute if attribute.name == name), None)
        if given is None and name in (declared := self.schema.attributes):
            given = declared[name].default_value
        return _python_value(given) if given is not None and given.type else None

    def attributes(self, names: str) -> dict[str, Any]:
        return {name: self[name] for name in names.split()}

    @property
    def x(self) -> Value:
        return self.operands[0]

    def input(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def setting(self, position: int, attribute: str, elem_type: int = INT64) -> Value | None:
        """What older versions take as an attribute, and newer ones as an input."""
        return self.input(position) if self[attribute] is None else self.constant(self[attribute], elem_type)

    def wants(self, output: int) -> bool:
        return output < len(self.proto.output) and bool(self.proto.output[output])

    def rank_of(self, value: Value) -> int:
        if value.rank is None:
            raise BadInput(f"the rank of '{value.name or value.hint}' must be known: declare its shape in the model")
        return value.rank

    def constant(self, elements: Any, elem_type: int = INT64) -> Value:
        array = np.asarray(elements, carrier(elem_type))
        return self.usable(Value(elem_type, array.shape, array))

    def usable(self, value: Value) -> Value:
        return self.scope.usable(value)

    def emit(self, op_type: str, *inputs: Value | float, outputs: int | None = None, **arguments: Any) -> list[Value]:
        """Adds an operator. Numbers among its inputs, and its outputs, take the type of its first input."""
        elem_type = next((value.elem_type for value in inputs if isinstance(value, Value)), onnx.TensorProto.FLOAT)
        values = [value if isinstance(value, Value) else self.constant(value, elem_type) for value in inputs]
        hint = f"{next(filter(None, self.proto.output), '')}/{op_type}"
        count = find(op_type).output_range[0] if outputs is None else outputs
        made = [Value(BOOL if op_type in _PREDICATES else elem_type, hint=hint) for _ in range(count)]
        seed = arguments.pop("random_seed", None)
        self.scope.ops.append(Op(op_type, values, made, arguments, seed))
        return made

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return functools.partial(self.first, op_type)

    def first(self, op_type: str, *inputs: Value | float, **arguments: Any) -> Value:
        return self.emit(op_type, *inputs, **arguments)[0]

    def typed(self, value: Value, elem_type: int) -> Value:
        """States the type of a new value."""
        value.elem_type = elem_type
        return value

    def cast(self, x: Value, elem_type: int) -> Value:
        """X in the carrier of a type."""
        old, new = carrier(x.elem_type), carrier(elem_type)
        if old == new:
            return x
        if {old, new} & {*WIDE_UNSIGNED, np.dtype(object)}:
            return self.typed(self.ONNXCast(x, to=new.name), elem_type)
        return self.typed(self.Cast(x, to=DATA_TYPES[new], from_type=DATA_TYPES[old]), elem_type)

    def sizes(self, x: Value, axes: Sequence[int] | None = None) -> Value:
        sizes = self.typed(self.Shape(x, axes=axes), INT64)
        sizes.is_measured = True
        return sizes

    def expand(self) -> list[Value | None]:
        """Translates the function by which ONNX defines this operator."""
        body = functions.definition(self.proto, self.schema, self.inputs, self.scope.opsets[self.proto.domain])
        return self.scope.call(body, self.proto, self.inputs, self.schema)

    def body(self, inputs: Sequence[Value], fill: Callable[["Node"], Sequence[Value]]) -> Body:
        """A sub-net. `fill` adds its operators through the node that it is given, and returns its outputs."""
        inner = Node(self.proto, self.schema, self.inputs, self.scope.nested())
        outputs = fill(inner)
        return Body(inner.scope.ops, inputs, outputs)
