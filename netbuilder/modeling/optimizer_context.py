"""Names optimizers for the parameters that are created within a block."""

from typing import Any

from netbuilder.modeling.context import DefaultManaged
from netbuilder.modeling.modifier_context import DEFAULT_MODIFIER, ModifierContext, UseModifierBase

__all__ = ["DEFAULT_OPTIM", "OptimizerContext", "UseOptimizer"]

DEFAULT_OPTIM = DEFAULT_MODIFIER


class OptimizerContext(ModifierContext, DefaultManaged):
    """The optimizers of this thread's open `UseOptimizer` blocks."""

    def has_optimizer(self, name: str) -> bool:
        return self._has_modifier(name)

    def get_optimizer(self, name: str) -> Any:
        return self._require("optimizer", name)


def default_optimizer() -> Any:
    """The optimizer for a parameter that is created now, or None."""
    return OptimizerContext.current()._get_modifier(DEFAULT_OPTIM)


class UseOptimizer(UseModifierBase):
    """`with UseOptimizer(opt):` gives `opt` to the parameters created in the block. A dict offers several by name."""

    def _context_class(self) -> type:
        return OptimizerContext
