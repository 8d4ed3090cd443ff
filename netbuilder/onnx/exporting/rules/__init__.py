"""What each operator means in ONNX, one module to a family.

A rule takes the operator's inputs as traced values, and whichever of the kernel's keywords it names. The keyword
`outputs` is the number of outputs. It returns one value or several, and None for an output that ONNX cannot give.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from netbuilder.onnx.exporting.tracing import Value
from operators.core.registry import find

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    weights: Collection[int]  # the inputs that hold weights or an optimizer's state, and so have no batch axis
    by_sample: bool  # whether the first input's axes before `axis` only count samples

    @functools.cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    def __call__(self, inputs: Sequence[Value | None], keywords: Mapping[str, Any], outputs: int) -> list[Value | None]:
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in self._parameters.values())
        wanted = {name: value for name, value in keywords.items() if takes_all or name in self._parameters}
        if "outputs" in self._parameters:
            wanted["outputs"] = outputs
        results = self.function(*inputs, **wanted)
        return [results] if isinstance(results, Value) else list(results)


_rules: dict[str, Rule] = {}


def rule(*names: str, weights: Collection[int] = (), by_sample: bool = False) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        _rules.update(dict.fromkeys(names, Rule(function, weights, by_sample)))
        return function

    return declare


def traced(*names: str) -> None:
    """Declares that these operators' reference kernels, which work element by element, serve as their rules."""
    for name in names:
        rule(name)(inspect.unwrap(find(name).kernel))


@functools.cache
def all_rules() -> Mapping[str, Rule]:
    for family in pkgutil.iter_modules(__path__, __name__ + "."):
        importlib.import_module(family.name)
    return _rules
