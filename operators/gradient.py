"""What a gradient maker works with: names in, new operators out."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from operators.proto.arguments import set_argument, value_of
from operators.proto.caffe2_pb2 import OperatorDef
from operators.registry import Operator, find


class GradientSlice(NamedTuple):
    """A sparse gradient: `values[i]` belongs to the row `indices[i]`. Repeated indices add up."""

    indices: Any
    values: Any


BlobGradient = str | GradientSlice
Differentiate = Callable[
    [Sequence[OperatorDef], Mapping[str, BlobGradient | None]], tuple[list[OperatorDef], dict[str, BlobGradient]]
]


class Input(str):
    """The name of a forward input, which remembers its position: one blob may be two inputs."""

    position: int


class Names(Protocol):
    """Gives out blob names that clash with nothing the backward pass still needs."""

    def dense(self, blob: str) -> str: ...
    def sparse_values(self, blob: str) -> str: ...
    def temporary(self, hint: str) -> str: ...


class Gradient:
    """One forward operator during differentiation. An input that the maker does not mention gets no gradient."""

    def __init__(
        self, op: OperatorDef, of_outputs: Sequence[BlobGradient | None], names: Names, differentiate: Differentiate
    ) -> None:
        self.op = op
        self.inputs = [Input(name) for name in op.input]
        for position, name in enumerate(self.inputs):
            name.position = position
        self.outputs: list[str] = list(op.output)
        self.of_outputs = list(of_outputs)
        self.of_inputs: list[BlobGradient | None] = [None] * len(self.inputs)
        self.differentiate = differentiate  # for operators that hold a sub-net
        self.ops: list[OperatorDef] = []
        self.values_needed: set[str] = set()  # inputs that are read as they were before the operator ran
        self.vectors: set[str] = set()  # the ids of sparse gradients that the operator takes only with one axis
        self._names = names

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """The forward kernel's keywords, defaults included."""
        return find(self.op.type).keywords({argument.name: value_of(argument) for argument in self.op.arg})

    def of_output(self, position: int = 0) -> str:
        """An output's gradient, dense: zeros if it has none."""
        gradient, output = self.of_outputs[position], self.outputs[position]
        if isinstance(gradient, str):
            return gradient
        dense = self.of_outputs[position] = self.temporary(output + "_grad_dense")
        if gradient is None:
            self.emit("ConstantFill", [output], [dense], inherit=False, value=0.0, dtype_of_input=1)
        else:
            self.emit("SparseToDense", [gradient.indices, gradient.values, output], [dense], inherit=False)
        return dense

    def of(self, input: Input) -> str:
        """The name to write an input's dense gradient to."""
        gradient = self.of_inputs[input.position]
        if not isinstance(gradient, str):
            gradient = self.of_inputs[input.position] = self._names.dense(str(input))
        return gradient

    def values_of(self, input: Input, indices: str) -> str:
        """The name to write an input's sparse gradient to: one row for each of `indices`."""
        values = self._names.sparse_values(str(input))
        self.assign(input, GradientSlice(indices, values))
        return values

    def assign(self, input: Input, gradient: BlobGradient | None) -> None:
        """Says that blobs which exist already are an input's gradient."""
        self.of_inputs[input.position] = gradient

    def shape_of(self, input: Input) -> str:
        """An input of which only the shape is needed, so that the operator may have overwritten it in place."""
        return str(input)

    def temporary(self, hint: str) -> str:
        return self._names.temporary(hint)

    def emit(
        self,
        operator: Operator | str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        *,
        inherit: bool = True,
        **arguments: Any,
    ) -> OperatorDef:
        """Adds an operator on the forward one's device.

        It inherits those forward arguments that it reads, unless they are given here; None drops one.
        """
        target = find(operator if isinstance(operator, str) else operator.name)  # it may have been declared again
        op = OperatorDef(type=target.name, name="", input=map(str, inputs), output=outputs, is_gradient_op=True)
        if inherit:
            op.arg.extend(arg for arg in self.op.arg if arg.name not in arguments and target.reads(arg.name))
        for name, value in arguments.items():
            if value is not None:
                set_argument(op.arg.add(name=name), value)
        if self.op.HasField("device_option"):
            op.device_option.CopyFrom(self.op.device_option)
        if self.op.HasField("engine"):
            op.engine = self.op.engine
        self.values_needed.update(name for name in inputs if isinstance(name, Input))
        self.ops.append(op)
        return op


def no_gradient(g: Gradient) -> None:
    """The maker of an operator at which gradients stop."""


def pass_through(g: Gradient) -> None:
    """The maker of an operator whose inputs all have their output's gradient."""
    for input in g.inputs:
        g.assign(input, g.of_outputs[0])
