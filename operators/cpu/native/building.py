"""Compiles one version of a kernel, and keeps it in numba's cache."""

import functools
import hashlib
import pickle
import sys
import types
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler

from operators.cpu.native import host


class NotKept(Exception):
    pass


@functools.cache
def _fingerprint(source: str) -> str:
    """numba notices changes to a kernel's own file only, and two processes must never give one name to two builds."""
    digest = hashlib.sha256(repr((host.VECTOR_BYTES, sorted(host.FEATURES), numba.__version__)).encode())
    for path in (Path(source), *sorted(Path(__file__).parent.glob("*.py"))):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:10]


@functools.cache
def announce() -> None:
    print("netbuilder: compiling CPU kernels for this machine; they are kept for later runs.", file=sys.stderr)


# numba makes a compiler only for a function that is not in its cache.
class _Announcing(Compiler):
    def __init__(self, *arguments: Any) -> None:
        announce()
        super().__init__(*arguments)


class _Refusing(Compiler):
    def __init__(self, *arguments: Any) -> None:
        raise NotKept


def build(function: Any, name: str, codes: str, may_compile: bool) -> Any:
    """Without `may_compile` it raises NotKept, unless there is no cache that another process could fill."""
    label = codes.replace("_", "").replace("?", "o").encode().hex()  # some file systems ignore case
    version = types.FunctionType(function.__code__, function.__globals__, f"{name}_{label}", None, function.__closure__)
    version.__qualname__ = f"{version.__name__}_{_fingerprint(function.__code__.co_filename)}"
    parameters = [numba.int64 if c == "_" else numba.types.CPointer(numba.from_dtype(np.dtype(c))) for c in codes]
    cfunc = functools.partial(numba.cfunc, numba.void(*parameters), error_model="numpy", _nrt=False)
    cached = cfunc(cache=True, pipeline_class=_Announcing if may_compile else _Refusing)
    try:
        try:
            return cached(version)
        except (EOFError, pickle.UnpicklingError):  # a crash or a full disk has cut the kept copy short
            FunctionCache(version).flush()
            return cached(version)
    except (RuntimeError, OSError):  # nowhere to keep it
        return cfunc(pipeline_class=_Announcing)(version)
