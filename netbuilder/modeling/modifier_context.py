"""Offers optimizers, regularizers and the like, by name, to the code inside a block."""

from collections.abc import Mapping
from typing import Any

from netbuilder.modeling.errors import demand
from operators.core.errors import nearest

__all__ = ["DEFAULT_MODIFIER", "ModifierContext", "UseModifierBase"]

DEFAULT_MODIFIER = "DEFAULT"


class ModifierContext:
    """An inner block's modifiers hide an outer's of the same name."""

    def __init__(self) -> None:
        self._blocks: list[Mapping[str, Any]] = [{}]

    def push_modifiers(self, modifiers: Mapping[str, Any]) -> None:
        self._blocks.append({**self._blocks[-1], **modifiers})

    def pop_modifiers(self) -> None:
        demand(len(self._blocks) > 1, "no modifiers have been pushed")
        self._blocks.pop()

    def _has_modifier(self, name: str) -> bool:
        return name in self._blocks[-1]

    def _get_modifier(self, name: str) -> Any:
        return self._blocks[-1].get(name)

    def _require(self, kind: str, name: str) -> Any:
        problem = f"no Use{kind.title()} block names the {kind} '{name}'.{nearest(name, self._blocks[-1])}"
        demand(self._has_modifier(name), problem)
        return self._get_modifier(name)


class UseModifierBase:
    """A block that offers one modifier as the default, or a dict of them by name."""

    def __init__(self, modifier_or_dict: Any) -> None:
        given = modifier_or_dict
        self._modifiers = dict(given) if isinstance(given, Mapping) else {DEFAULT_MODIFIER: given}

    def _context_class(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _context_class()")

    def __enter__(self) -> Any:
        self._context_class().current().push_modifiers(self._modifiers)
        return self

    def __exit__(self, *exception: object) -> None:
        self._context_class().current().pop_modifiers()
