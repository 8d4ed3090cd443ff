"""What a gradient maker works with: names in, new operators out."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from operators.core.errors import NetError
from operators.core.registry import GradientMaker, Operator, find
from operators.proto.arguments import set_argument, value_of
from operators.proto.caffe2_pb2 import OperatorDef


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


# What may be frozen on purpose, if it comes from outside the net: the input itself, or also all that it is made from.
Frozen = Literal["", "itself", "sources"]


class Withheld(NamedTuple):
    """Why an input that matters gets no gradient."""

    reason: str
    frozen: Frozen = ""


class Names(Protocol):
    """Gives out blob names that clash with nothing the backward pass still needs."""

    def dense(self, blob: str) -> str: ...
    def sparse_values(self, blob: str) -> str: ...
    def temporary(self, hint: str) -> str: ...
    def lasting(self, hint: str) -> str: ...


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
        self.shapes_needed: set[str] = set()
        self.copies: dict[str, str] = {}  # the inputs to copy before the operator runs, and the copies' names
        self.withheld: dict[int, Withheld] = {}  # by the input's position
        self.withheld_inside: dict[str, Withheld] = {}  # by the name that a differentiated sub-net has for a blob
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
        self.shapes_needed.add(input)
        return str(input)

    def kept(self, input: Input) -> str:
        """An input's value. If the operator overwrites it, the forward pass gains a copy for the gradient to read."""
        if input not in self.outputs:
            return input
        if input not in self.copies:
            self.copies[str(input)] = self._names.lasting(input + "_kept")
        return self.copies[input]

    def withhold(self, *inputs: Input, switch: str = "", frozen: Frozen = "") -> None:
        """Says that these inputs matter but get no gradient, so that whatever they come from cannot be trained.

        `switch` is the argument that would give them one.
        """
        for input in inputs:
            remedy = f"Set {switch}=1 there, or, if none is wanted," if switch else "If none is wanted,"
            reason = (
                f"{self.op.type}, which makes '{self.outputs[0]}', gives no gradient to its input '{input}'. "
                f"{remedy} pass that input through StopGradient."
            )
            self.withheld[input.position] = Withheld(reason, frozen)

    def refuse_by_products(self, first: int = 1) -> None:
        """For an operator whose gradient takes no account of its outputs from `first` on."""
        for output, gradient in zip(self.outputs[first:], self.of_outputs[first:]):
            if gradient is not None:
                raise NetError(
                    f"{self.op.type} has no gradient through its by-product '{output}'. Compute that with other "
                    "operators or, if none is wanted, pass it through StopGradient."
                )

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
    """The maker of an operator whose derivative is 0: it reads data or shapes, compares, or is meant to stop."""


def frozen_table(g: Gradient) -> None:
    """The maker of an operator that reads a quantised table, which is right to freeze unless the net computes it."""
    g.withhold(*g.inputs, frozen="sources")


class Refusal:
    """The maker of an operator that has no gradient, for a reason that continues the sentence "it ..."."""

    def __init__(self, reason: str = "") -> None:
        self._reason = reason and f": it {reason}"

    def __call__(self, g: Gradient) -> None:
        raise NetError(
            f"{g.op.type}, which makes '{g.outputs[0]}', has no gradient{self._reason}. If none is wanted, pass its "
            "output through StopGradient."
        )


def maker_of(operator: Operator) -> GradientMaker | None:
    """An operator that takes no floats has nothing to be differentiated by, and need not say so."""
    takes_floats = any(accepts is None or "f" in accepts.kinds for accepts in operator.schema.inputs)
    return operator.gradient_maker or (None if takes_floats else no_gradient)


def gradient_kind(operator: Operator) -> Literal["given", "stopped", "refused"]:
    maker = maker_of(operator)
    if maker is None or isinstance(maker, Refusal):
        return "refused"
    return "stopped" if maker in (no_gradient, frozen_table) else "given"


def pass_through(g: Gradient) -> None:
    """The maker of an operator whose inputs all have their output's gradient."""
    for input in g.inputs:
        g.assign(input, g.of_outputs[0])
