"""One declaration per operator. Every list of operators is derived from these."""

import functools
import importlib
import math
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from operators.core.errors import NetError, nearest
from operators.core.interruptions import setting_up
from operators.core.schema import Schema
from operators.core.unsupported import unsupported_kind

if TYPE_CHECKING:
    from operators.core.gradient import Gradient
    from operators.core.nets.flow import Wiring

MANY = math.inf
_NOT_FAMILIES = ("core", "proto", "cuda")

Kernel = Callable[..., Any]
GradientMaker = Callable[["Gradient"], None]
Pairs = Collection[tuple[int, int]]
SizedBy = Callable[[Mapping[str, Any], int], Collection[int]]  # from the kernel's keywords and the number of inputs


def _is_ours(kernel: Kernel) -> bool:
    return (kernel.__module__ or "").startswith("operators.")


def same_position(input: int, output: int) -> bool:
    """An `in_place` rule: output i may be input i."""
    return input == output


def anywhere(input: int, output: int) -> bool:
    """An `in_place` rule: any output may be any input."""
    return True


def every_input(keywords: Mapping[str, Any], count: int) -> range:
    """A `sized_by` rule."""
    return range(count)


@dataclass(eq=False)
class Operator:
    """An operator's reference kernel, and what an engine must know about it.

    A kernel returns one value, or a tuple of them. Values past the operator's last output are dropped, and None
    leaves an output as it is. It may return a view of an input, which the engine copies. It must copy an input that
    it keeps beyond the call, because blobs reuse their memory.
    """

    name: str
    kernel: Kernel
    outputs: int | tuple[int, float] | str = 1  # how many, the least and the most, or "names optional? several..."
    in_place: Pairs | Callable[[int, int], bool] = ()  # (input, output) pairs that may be one blob
    updates: Pairs = ()  # pairs that must be one blob, which the kernel changes in place after its last check
    views: Pairs = ()  # pairs that share memory afterwards
    results: int | None = None  # outputs[results:] are by-products, which only its gradient reads
    remembers: bool = False  # reads what its outputs held before, even if they are not among its inputs
    keeps_value: bool = False  # its output equals its input, so in place it changes nothing
    additive: bool = False  # unless it is told to `average`, its result is the sum of those for its input's rows
    flat: bool = False  # a small change of its inputs changes nothing, so fine-tuning needs no gradient of it
    wiring: "Wiring | None" = None  # how the nets in its arguments meet the blobs around it
    shape: Kernel | None = None  # stands in for a costly or value-dependent kernel; called as the kernel is
    sized_by: Collection[int] | SizedBy = ()  # inputs whose values decide the outputs' shapes
    shape_or_tensor: Collection[int] = ()  # inputs of which an int64 vector may stand for the shape
    from_shapes: Collection[int] = ()  # outputs whose values follow from the inputs' shapes
    host_inputs: Collection[int] = ()  # inputs and outputs that stay on the host when the operator runs on a GPU
    host_outputs: Collection[int] = ()
    host_only: bool = False  # under a GPU's scope, inputs are brought to the host and outputs are sent back
    any_device: bool = False  # inputs come from wherever they are, and outputs stay where the kernel puts them
    transfers: bool = False  # copies a tensor between devices, so its own device says nothing of where its input is
    effects: bool = False  # reaches beyond its inputs and outputs: shape inference must not run it
    only_chooses: bool = False  # has no effects but those of its nets, of which it runs one
    writes_files: bool = False  # the command line does not run it
    waits_for_ranks: bool = False  # every rank must run such operators in the same order, even in a dag net
    runs_user_code: bool = False  # exceptions other than BadInput pass through as they are
    spreads: bool = False  # its one output only repeats rows of its inputs, so it is cheaper made again than stored
    traced: bool = False  # a user's kernel is a pure function of its inputs and arguments, so it may be compiled
    ignores: Collection[str] = ()  # arguments that Caffe2 knows, and that have no effect here
    more_arguments: str | None = None  # a pattern for the names that the kernel takes as **keywords
    gradient_maker: GradientMaker | None = None  # also set by decorating a maker with `gradient`

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        return self.kernel(*inputs, **keywords)

    @functools.cached_property
    def schema(self) -> Schema:
        return Schema(self.kernel)

    @functools.cached_property
    def default_keywords(self) -> dict[str, Any]:
        """The kernel's keywords when no argument is given, leaving out those that are required."""
        return self.schema.defaults()

    @property
    def is_built_in(self) -> bool:
        return _is_ours(self.kernel)

    @functools.cached_property
    def output_range(self) -> tuple[int, float]:
        if isinstance(self.outputs, str):
            names = self.outputs.split()
            return sum("?" not in name for name in names), MANY if "..." in self.outputs else len(names)
        return (self.outputs, self.outputs) if isinstance(self.outputs, int) else self.outputs

    @property
    def output_names(self) -> list[str]:
        """Empty if the declaration gives only their number."""
        return re.findall(r"\w+", self.outputs) if isinstance(self.outputs, str) else []

    def gradient(self, maker: GradientMaker) -> GradientMaker:
        """Decorates the function that emits this operator's gradient."""
        self.gradient_maker = maker
        return maker

    def allows_in_place(self, input: int, output: int) -> bool:
        declared = self.in_place(input, output) if callable(self.in_place) else (input, output) in self.in_place
        return declared or (input, output) in self.updates

    def sizing_inputs(self, keywords: Mapping[str, Any], count: int) -> list[int]:
        listed = self.sized_by(keywords, count) if callable(self.sized_by) else self.sized_by
        return [position for position in range(count) if position in listed]

    def reads(self, argument: str) -> bool:
        return argument in self.schema.settings or self._takes_as_extra(argument)

    def keywords(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        extras = {name: value for name, value in arguments.items() if self._takes_as_extra(name)}
        return extras | self.schema.keywords(arguments)

    def _takes_as_extra(self, argument: str) -> bool:
        return self.more_arguments is not None and re.fullmatch(self.more_arguments, argument) is not None


_operators: dict[str, Operator] = {}
_loaded = False


def operator(name: str, **traits: Any) -> Callable[[Kernel], Operator]:
    """Declares the decorated function as the operator `name`. `traits` are the fields of `Operator`, such as these.

    - `outputs`: how many there are, the least and the most, or their names, as in "rows lengths? parts...".
    - `in_place`, `updates`: (input, output) pairs that may be one blob, or must be.
    - `traced`: the kernel depends on nothing but its inputs and arguments, so it may be compiled.
    - `effects`, `writes_files`: it reaches beyond its inputs and outputs.
    - `shape`: a cheap stand-in for shape inference, which otherwise runs the kernel on zeros that take no memory.
    - `sized_by`: inputs whose values decide the outputs' shapes.
    - `host_inputs`, `host_only`: what stays on the host under a GPU's scope.
    - `results`: how many outputs come before those that only its gradient reads.

    It replaces an earlier one of the user's own, with its gradient, so that a notebook's cell can be run again.
    """

    def declare(kernel: Kernel) -> Operator:
        if not _is_ours(kernel):
            catalogue()  # so that a user's clash with one of ours is reported in the user's code
        if name in _operators and _operators[name].is_built_in:
            raise NetError(f"there is already a built-in operator named '{name}': choose another name")
        _operators[name] = Operator(name, kernel, **traits)
        return _operators[name]

    return declare


def catalogue() -> Mapping[str, Operator]:
    """All operators by name. The families are imported at the first call."""
    global _loaded
    if not _loaded:
        with setting_up():
            for package in pkgutil.iter_modules(importlib.import_module("operators").__path__, "operators."):
                if package.ispkg and package.name.split(".")[1] not in _NOT_FAMILIES:
                    for family in pkgutil.walk_packages(
                        importlib.import_module(package.name).__path__, package.name + "."
                    ):
                        importlib.import_module(family.name)
            _loaded = True
    return _operators


def unknown_operator(name: str) -> str:
    if kind := unsupported_kind(name):
        return f"'{name}' is one of Caffe2's {kind}, which are not supported."
    return f"there is no operator named '{name}'.{nearest(name, catalogue())}"


def find(name: str) -> Operator:
    try:
        return catalogue()[name]
    except KeyError:
        raise NetError(unknown_operator(name)) from None
