"""What gives nets, models and references a method for each operator. The stub beside this file lists them."""

from collections.abc import Callable, Iterable
from typing import Any

from operators.core.registry import catalogue


class OperatorMethods:
    """A subclass defines `_method`. Type checkers see the stub, not `__getattr__`, and so refuse a wrong name."""

    def _method(self, op_type: str) -> Callable[..., Any]:
        raise NotImplementedError

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if op_type.startswith("_"):
            raise AttributeError(op_type)
        return self._method(op_type)

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *catalogue()]
