"""Offers normalizers, by name, to the code that builds layers within a block."""

from typing import Any

from netbuilder.modeling.context import DefaultManaged
from netbuilder.modeling.modifier_context import ModifierContext, UseModifierBase

__all__ = ["NormalizerContext", "UseNormalizer"]


class NormalizerContext(ModifierContext, DefaultManaged):
    def has_normalizer(self, name: str) -> bool:
        return self._has_modifier(name)

    def get_normalizer(self, name: str) -> Any:
        return self._require("normalizer", name)


class UseNormalizer(UseModifierBase):
    def _context_class(self) -> type:
        return NormalizerContext
