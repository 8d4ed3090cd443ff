"""Names optimizers for the parameters that are created within a block."""

import threading
from collections.abc import Mapping
from typing import Any

from netbuilder.modeling.errors import demand
from operators.core.errors import nearest

__all__ = ["DEFAULT_OPTIM", "OptimizerContext", "UseOptimizer"]

DEFAULT_OPTIM = "DEFAULT"


class OptimizerContext:
    """The optimizers of this thread's open `UseOptimizer` blocks. An inner block's hide an outer's of the same name."""

    def __init__(self) -> None:
        self._blocks: list[Mapping[str, Any]] = [{}]

    @staticmethod
    def current() -> "OptimizerContext":
        return _thread.context

    def has_optimizer(self, name: str) -> bool:
        return name in self._blocks[-1]

    def get_optimizer(self, name: str) -> Any:
        known = self._blocks[-1]
        demand(name in known, f"no UseOptimizer block names an optimizer '{name}'.{nearest(name, known)}")
        return known[name]


class _Thread(threading.local):
    def __init__(self) -> None:
        self.context = OptimizerContext()


_thread = _Thread()


def default_optimizer() -> Any:
    """The optimizer for a parameter that is created now, or None."""
    return _thread.context._blocks[-1].get(DEFAULT_OPTIM)


class UseOptimizer:
    """`with UseOptimizer(opt):` gives `opt` to the parameters created in the block. A dict offers several by name."""

    def __init__(self, modifier_or_dict: Any) -> None:
        given = modifier_or_dict
        self._optimizers = dict(given) if isinstance(given, Mapping) else {DEFAULT_OPTIM: given}

    def __enter__(self) -> "UseOptimizer":
        blocks = _thread.context._blocks
        blocks.append({**blocks[-1], **self._optimizers})
        return self

    def __exit__(self, *exception: object) -> None:
        _thread.context._blocks.pop()
