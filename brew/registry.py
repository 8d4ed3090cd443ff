"""What makes a function a helper: it receives the defaults of its model and of `arg_scope`."""

import functools
import inspect
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from operators.core.errors import nearest

_P = ParamSpec("_P")
_R = TypeVar("_R")

_helpers: dict[str, Callable[..., Any]] = {}

# Caffe2's helpers for operators that netbuilder lacks.
_UNSUPPORTED = {
    "fc_decomp": "FC_Decomp",
    "fc_prune": "FC_Prune",
    "fc_sparse": "FC_Sparse",
    "packed_fc": "PackedFC",
    "video_input": "VideoInput",
}


class _Scoped(threading.local):
    def __init__(self) -> None:
        self.arguments: dict[str, dict[str, Any]] = {}  # by helper


_scoped = _Scoped()


def helper(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Registers `function(model, ...)`. A call's own arguments beat `arg_scope`'s, which beat the model's."""
    name, parameters = function.__name__, inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    positional = [key for key, parameter in parameters.items() if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]

    @functools.wraps(function)
    def with_defaults(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        of_model = getattr(args[0] if args else kwargs.get("model"), "arg_scope", {})
        defaults: dict[str, Any] = {key: value for key, value in of_model.items() if takes_any or key in parameters}
        defaults |= _scoped.arguments.get(name, {})
        for key in positional[: len(args)]:
            defaults.pop(key, None)
        defaults.update(kwargs)
        return function(*args, **defaults)

    _helpers[name] = with_defaults
    return with_defaults


def Register(helper_function: Callable[..., Any]) -> None:
    """Makes `function(model, ...)` available as `brew.<its name>`."""
    if has_helper(helper_function):
        raise AttributeError(f"brew has a helper named '{helper_function.__name__}' already: choose another name")
    helper(helper_function)


def has_helper(name: str | Callable[..., Any]) -> bool:
    return (name if isinstance(name, str) else name.__name__) in _helpers


def find_helper(name: str) -> Callable[..., Any]:
    if name in _helpers:
        return _helpers[name]
    if name in _UNSUPPORTED:
        raise AttributeError(f"brew.{name} is not supported, since the operator {_UNSUPPORTED[name]} is not")
    raise AttributeError(f"brew has no helper '{name}'.{nearest(name, _helpers)}")


@contextmanager
def arg_scope(
    single_helper_or_list: Callable[..., Any] | Iterable[Callable[..., Any]], **kwargs: Any
) -> Iterator[None]:
    """Gives default arguments to one helper or several. Scopes nest, and each thread has its own."""
    helpers = list(single_helper_or_list) if isinstance(single_helper_or_list, Iterable) else [single_helper_or_list]
    if not all(map(callable, helpers)):
        raise TypeError("arg_scope takes a helper, such as brew.conv, or a list of them")
    outer = _scoped.arguments
    _scoped.arguments = outer | {each.__name__: outer.get(each.__name__, {}) | kwargs for each in helpers}
    try:
        yield
    finally:
        _scoped.arguments = outer
