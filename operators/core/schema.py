"""Reads a kernel's signature as the operator's schema, and holds inputs and arguments to it."""

import dataclasses
import inspect
import math
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.core.arrays import describe, is_array
from operators.core.errors import BadInput
from operators.core.types import Accepts
from operators.proto.caffe2_pb2 import NetDef

REQUIRED = inspect.Parameter.empty


class Setting(NamedTuple):
    """One argument of an operator."""

    kind: Any
    default: Any


def _without_none(annotation: Any) -> Any:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        choices = [choice for choice in typing.get_args(annotation) if choice is not type(None)]
        return _without_none(choices[0]) if len(choices) == 1 else Any
    return annotation


def _accepts(annotation: Any) -> Accepts | None:
    return next((mark for mark in getattr(annotation, "__metadata__", ()) if isinstance(mark, Accepts)), None)


def _convert(value: Any, kind: Any) -> Any:
    """Raises TypeError if an argument's value cannot serve as a `kind`."""
    if typing.get_origin(kind) is tuple:
        items = value.tolist() if isinstance(value, np.ndarray) else value if isinstance(value, tuple) else [value]
        return tuple(_convert(item, typing.get_args(kind)[0]) for item in items)
    if kind is float and isinstance(value, (int, float)):
        return float(value)
    if kind in (int, bool) and (isinstance(value, int) or (isinstance(value, float) and value.is_integer())):
        return kind(value)
    if kind is str and isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if kind is Any or isinstance(value, kind):
        return value
    raise TypeError


def wanted_of(kind: Any) -> str:
    if typing.get_origin(kind) is tuple:
        return f"a list, each item {wanted_of(typing.get_args(kind)[0])}"
    wanted = {int: "an integer", bool: "0 or 1", float: "a number", NetDef: "a net", Any: "any value"}
    return wanted.get(kind, "a string")


class Schema:
    """Positional parameters are inputs, and keyword-only ones are arguments.

    A keyword parameter annotated with a dataclass stands for all of that class's fields, so that a family of
    operators declares its shared arguments once.
    """

    def __init__(self, kernel: Callable[..., Any]) -> None:
        hints = typing.get_type_hints(kernel, include_extras=True)
        self.inputs: list[Accepts | None] = []
        self.min_inputs = 0
        self.max_inputs: float = 0
        self.settings: dict[str, Setting] = {}
        self.groups: dict[str, Any] = {}
        self.takes_context = False
        for name, parameter in inspect.signature(kernel).parameters.items():
            annotation = _without_none(hints.get(name, Any))
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                self.inputs.append(_accepts(annotation))
                self.min_inputs += parameter.default is REQUIRED
                self.max_inputs += 1
            elif parameter.kind is parameter.VAR_POSITIONAL:
                self.inputs.append(_accepts(annotation))
                self.max_inputs = math.inf
            elif name == "context":
                self.takes_context = True
            elif dataclasses.is_dataclass(annotation):
                self._add_group(name, annotation)
            elif parameter.kind is parameter.KEYWORD_ONLY:
                self.settings[name] = Setting(annotation, parameter.default)
        self._own_settings = set(self.settings) & set(hints)

    def _add_group(self, name: str, group: Any) -> None:
        self.groups[name] = group
        hints = typing.get_type_hints(group)
        for field in dataclasses.fields(group):
            default = REQUIRED if field.default is dataclasses.MISSING else field.default
            self.settings[field.name] = Setting(_without_none(hints[field.name]), default)

    def keywords(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords to call the kernel with, defaults included, from the values of an operator's arguments."""
        values = {name: self._value(name, setting, arguments) for name, setting in self.settings.items()}
        keywords = {name: values[name] for name in self._own_settings}
        for name, group in self.groups.items():
            keywords[name] = group(**{field.name: values[field.name] for field in dataclasses.fields(group)})
        return keywords

    def defaults(self) -> dict[str, Any]:
        optional = {name for name, setting in self.settings.items() if setting.default is not REQUIRED}
        own = {name: self.settings[name].default for name in self._own_settings & optional}
        groups = self.groups.items()
        return own | {
            name: group() for name, group in groups if optional >= {f.name for f in dataclasses.fields(group)}
        }

    @staticmethod
    def _value(name: str, setting: Setting, arguments: Mapping[str, Any]) -> Any:
        if name not in arguments:
            if setting.default is REQUIRED:
                raise BadInput(f"the argument '{name}' is required")
            return setting.default
        try:
            return _convert(arguments[name], setting.kind)
        except TypeError:
            found = f"{arguments[name]!r:.60}"
            raise BadInput(f"the argument '{name}' is {found}, but must be {wanted_of(setting.kind)}") from None

    def check_inputs(self, values: Sequence[Any]) -> None:
        agreed = None
        for position, value in enumerate(values):
            accepts = self.inputs[min(position, len(self.inputs) - 1)]
            if accepts is None:
                continue
            if not is_array(value) or value.dtype.kind not in accepts.kinds or (accepts.single and value.size != 1):
                raise BadInput(f"is {describe(value)}, but must be {accepts.wanted}", value)
            if accepts.agrees:
                agreed = value.dtype if agreed is None else agreed
                if value.dtype != agreed:
                    raise BadInput(f"is {value.dtype}, but must be {agreed} like the inputs before it", value)
