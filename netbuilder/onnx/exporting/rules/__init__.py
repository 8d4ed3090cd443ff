"""The operators that ONNX has one of its own for, or whose kernels cannot be traced, one module to a family.

A rule takes the operator's inputs as traced values, and whichever of the kernel's keywords it names. The keyword
`outputs` is the number of outputs. It returns one value or several. If it gives None, or leaves out an output that is
wanted, the operator's kernel is traced instead.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from netbuilder.onnx.exporting.tracing import Value

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    weights: Collection[int]  # the inputs that hold weights or an optimizer's state, and so have no batch axis
    by_sample: bool  # whether the first input's axes before `axis` only count samples

    @functools.cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    def __call__(self, inputs: Sequence[Value | None], keywords: Mapping[str, Any], outputs: int) -> list[Value]:
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in self._parameters.values())
        wanted = {name: value for name, value in keywords.items() if takes_all or name in self._parameters}
        if "outputs" in self._parameters:
            wanted["outputs"] = outputs
        results = self.function(*inputs, **wanted)
        return [results] if isinstance(results, Value) else list(results or ())


_rules: dict[str, Rule] = {}


def rule(*names: str, weights: Collection[int] = (), by_sample: bool = False) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        _rules.update(dict.fromkeys(names, Rule(function, weights, by_sample)))
        return function

    return declare


def traced(names: str, *, weights: Collection[int] = (), by_sample: bool = False) -> None:
    """Says what the export must know of operators that need no rule."""
    _rules.update(dict.fromkeys(names.split(), Rule(lambda *inputs: None, weights, by_sample)))


@functools.cache
def all_rules() -> Mapping[str, Rule]:
    for family in pkgutil.iter_modules(__path__, __name__ + "."):
        importlib.import_module(family.name)
    return _rules
