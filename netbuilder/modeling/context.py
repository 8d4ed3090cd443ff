"""Objects that are current inside a `with` block. Each thread has its own."""

import contextlib
import threading
from typing import Any

__all__ = ["DefaultManaged", "Managed"]


class _Open(threading.local):
    def __init__(self) -> None:
        self.blocks: list[Any] = []
        self.default: Any = None


class Managed(contextlib.ContextDecorator):
    """Inside `with instance:`, or a function that it decorates, `current()` of its class and its bases gives it."""

    _open = _Open()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._open = _Open()

    @classmethod
    def current(cls, value: Any = None, required: bool = True) -> Any:
        """`value` if there is one, or else the instance of the innermost block."""
        if value is not None:
            if not isinstance(value, cls):
                raise AssertionError(f"wanted a {cls.__name__}, but found {type(value).__name__}")
            return value
        if cls._open.blocks:
            return cls._open.blocks[-1]
        return cls._outside_any_block() if required else None

    @classmethod
    def _outside_any_block(cls) -> Any:
        raise AssertionError(f"no {cls.__name__} is current: open a `with` block")

    def _stacks(self) -> list[list[Any]]:
        return [cls._open.blocks for cls in type(self).__mro__ if issubclass(cls, Managed)]

    def __enter__(self) -> Any:
        for blocks in self._stacks():
            blocks.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        for blocks in self._stacks():
            blocks.pop()


class DefaultManaged(Managed):
    """Outside any block, the current one is an instance made without arguments."""

    @classmethod
    def _outside_any_block(cls) -> Any:
        if cls._open.default is None:
            cls._open.default = cls()
        return cls._open.default
