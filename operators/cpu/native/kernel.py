"""Kernels, which have one compiled version for each combination of dtypes.

A kernel is a serial function `(part, parts, scratch, *arguments)` that does one of `parts` shares of the work.
Each output element belongs to one share, so results do not depend on the number of threads.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

from operators.cpu.native.building import NotKept, build
from operators.interruptions import setting_up

Function = TypeVar("Function", bound=Callable[..., Any])

SCRATCH_BYTES = 1 << 24  # of each thread, and mostly never touched; `scratch` is its address


def inlined(function: Function) -> Function:
    """Lets kernels call a helper. It stays a plain function, which numba's cache can name in a closure."""
    return register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function)


def shared(function: Function) -> Function:
    """Like `inlined`, for a large helper that is called from several places."""
    return register_jitable(error_model="numpy", _nrt=False)(function)


@inlined
def share(count: int, part: int, parts: int) -> range:
    return range(count * part // parts, count * (part + 1) // parts)


@inlined
def vector_share(count: int, lanes: int, part: int, parts: int) -> range:
    """Where each vector of this part's share of `count` elements starts."""
    vectors = -(-count // lanes)
    return range(vectors * part // parts * lanes, vectors * (part + 1) // parts * lanes, lanes)


class Kernel:
    """`codes` names a version, with a letter for each parameter: numpy's for a pointer, and "_" for an integer."""

    def __init__(self, function: Callable[..., None], name: str = "", made_by: tuple[Any, Any] | None = None) -> None:
        """`made_by` is the factory of a kernel that has no name in its module, and the arguments that it was given."""
        self.function, self._made_by = function, made_by
        self.name = name or function.__name__
        self.__module__ = function.__module__
        self._versions: dict[str, Any] = {}

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._made_by or self.name

    def address(self, codes: str) -> int:
        if codes not in self._versions:
            self._load(codes, may_compile=True)
        return self._versions[codes].address

    def is_missing(self, codes: str) -> bool:
        """Whether this version has yet to be compiled and kept on disk."""
        if codes not in self._versions:
            with contextlib.suppress(NotKept):
                self._load(codes, may_compile=False)
        return codes not in self._versions

    def _load(self, codes: str, may_compile: bool) -> None:
        with setting_up():
            if codes not in self._versions:
                self._versions[codes] = build(self.function, self.name, codes, may_compile)
