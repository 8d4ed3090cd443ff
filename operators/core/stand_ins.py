"""What lets the compiler call a reference kernel on stand-ins, and see each primitive whole."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class StandIn:
    """A tensor or a size that is being traced. `xp` is its array module, which records what it is asked to do."""

    __slots__ = ()
    xp: Any


class TracedTensor(StandIn):
    __slots__ = ()


def primitive(function: Function) -> Function:
    """Marks a function that the compiler has its own form of. It is told of a call that involves a stand-in."""

    @functools.wraps(function)
    def dispatch(*arguments: Any, **keywords: Any) -> Any:
        for argument in arguments:
            for item in argument if type(argument) is tuple else (argument,):
                if isinstance(item, StandIn):
                    return item.xp.primitive(dispatch)(item.xp, *arguments, **keywords)
        return function(*arguments, **keywords)

    return dispatch  # type: ignore[return-value]
