"""The rules of translation, by operator and version."""

import functools
import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from netbuilder.onnx.importing.node import Node
    from netbuilder.onnx.importing.program import Value

NEWEST_OPSET = 29  # a later version of an operator may mean something else, and is refused

Translate = Callable[["Node"], "Value | Sequence[Value | None]"]


class Rule(NamedTuple):
    since: int
    translate: Translate


_rules: defaultdict[str, list[Rule]] = defaultdict(list)


def rule(op_types: str, since: int = 1) -> Callable[[Translate], Translate]:
    """Declares the translation of some operators, from version `since` up to that of their next rule."""

    def declare(translate: Translate) -> Translate:
        for op_type in op_types.split():
            _rules[op_type].append(Rule(since, translate))
            _rules[op_type].sort(key=lambda each: each.since)
        return translate

    return declare


@functools.cache
def all_rules() -> Mapping[str, list[Rule]]:
    package = importlib.import_module("netbuilder.onnx.importing.rules")
    for family in pkgutil.iter_modules(package.__path__, package.__name__ + "."):
        importlib.import_module(family.name)
    return dict(sorted(_rules.items()))


def find_rule(op_type: str, version: int) -> Rule | None:
    return next(
        (each for each in reversed(all_rules().get(op_type, ())) if each.since <= version <= NEWEST_OPSET), None
    )
