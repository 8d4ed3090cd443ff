"""Compiles one version of a kernel, and keeps it with a checksum in numba's cache folder."""

import contextlib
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
from numba.core.ccallback import CFunc
from numba.core.compiler import Compiler
from numba.core.serialize import dumps

from operators.cpu.native import host
from operators.storage.atomic import FileError, atomic_write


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


class _CheckedFiles:
    """Takes the place of numba's index and data files, from which it would run damaged machine code."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: object) -> Path:
        return Path(self._folder, f"{self._name}.{hashlib.sha256(repr(key).encode()).hexdigest()[:10]}.kernel")

    def _checksum(self, key: object, body: bytes) -> bytes:
        return hashlib.sha256(self._path(key).name.encode() + body).hexdigest().encode()

    def load(self, key: object) -> Any:
        with contextlib.suppress(OSError):
            checksum, _, body = self._path(key).read_bytes().partition(b"\n")
            if checksum == self._checksum(key, body):
                return pickle.loads(body)
        return None

    def save(self, key: object, kernel: Any) -> None:
        body = dumps(kernel)
        with contextlib.suppress(FileError), atomic_write(self._path(key)) as file:  # a full disk only costs time
            file.write(self._checksum(key, body) + b"\n" + body)


class _CheckedCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base)


def build(function: Any, name: str, codes: str, may_compile: bool) -> Any:
    """Without `may_compile` it raises NotKept, unless there is no cache that another process could fill."""
    label = codes.replace("_", "").replace("?", "o").encode().hex()  # some file systems ignore case
    version = types.FunctionType(function.__code__, function.__globals__, f"{name}_{label}", None, function.__closure__)
    version.__qualname__ = f"{version.__name__}_{_fingerprint(function.__code__.co_filename)}"
    parameters = [numba.int64 if c == "_" else numba.types.CPointer(numba.from_dtype(np.dtype(c))) for c in codes]
    options = {"error_model": "numpy", "_nrt": False}
    cfunc = functools.partial(CFunc, version, (tuple(parameters), numba.void), {}, options)
    try:
        kernel: Any = cfunc(_Announcing if may_compile else _Refusing)
        kernel._cache = _CheckedCache(version)
        kernel.compile()
    except (RuntimeError, OSError):  # nowhere to keep it
        kernel = cfunc(_Announcing)
        kernel.compile()
    return kernel
