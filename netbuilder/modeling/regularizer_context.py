"""Offers regularizers, by name, to the code that builds layers within a block."""

from typing import Any

from netbuilder.modeling.context import DefaultManaged
from netbuilder.modeling.modifier_context import ModifierContext, UseModifierBase

__all__ = ["RegularizerContext", "UseRegularizer"]


class RegularizerContext(ModifierContext, DefaultManaged):
    def has_regularizer(self, name: str) -> bool:
        return self._has_modifier(name)

    def get_regularizer(self, name: str) -> Any:
        return self._require("regularizer", name)


class UseRegularizer(UseModifierBase):
    def _context_class(self) -> type:
        return RegularizerContext
