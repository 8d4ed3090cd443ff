"""A model between its two forms: Caffe2's operators on values that have no names yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from netbuilder.onnx.importing.element_types import carrier
from operators import Array

Sizes = tuple[int | None, ...]


class Coded(NamedTuple):
    """The 8-bit codes that a float32 value was made from."""

    codes: "Value"
    scale: "Value"
    zero: "Value | None"
    axis: int


@dataclass(eq=False)
class Value:
    """A tensor. Rules may rely on its type and rank, but on its sizes only if it is a layer's weight."""

    elem_type: int
    shape: Sizes | None = None
    array: Array | None = None  # of a constant
    is_weight: bool = False  # a floating-point initializer
    is_built_in: bool = False  # a rule has read the constant, so feeding another could not change the net
    is_measured: bool = False  # a shape in which 0 can only be the size of an empty axis
    coded: Coded | None = None
    name: str = ""  # the blob's, if the model's own graph has a name for it
    hint: str = "constant"

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def kind(self) -> str:
        """numpy's letter for the type of the blob."""
        return carrier(self.elem_type).kind

    def known(self) -> list[Any] | None:
        """The elements of a constant."""
        if self.array is None:
            return None
        self.is_built_in = True
        return self.array.ravel().tolist()


@dataclass
class Op:
    type: str
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    arguments: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None

    def reads(self) -> Iterator[Value]:
        """Its inputs, and what its bodies read from around them."""
        yield from self.inputs
        for argument in self.arguments.values():
            if isinstance(argument, Body):
                yield from argument.captured()


@dataclass
class Body:
    """A net or a sub-net. Operators that its outputs do not need are dropped."""

    ops: list[Op]
    inputs: Sequence[Value]
    outputs: Sequence[Value]

    def __post_init__(self) -> None:
        wanted, needed = set(self.outputs), []
        for op in reversed(self.ops):
            if not wanted.isdisjoint(op.outputs):
                needed.append(op)
                wanted.update(op.reads())
        self.ops = needed[::-1]

    def captured(self) -> list[Value]:
        own = {*self.inputs, *(value for op in self.ops for value in op.outputs)}
        read = [*(value for op in self.ops for value in op.reads()), *self.outputs]
        return [value for value in dict.fromkeys(read) if value not in own]
