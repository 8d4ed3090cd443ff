"""Has child processes compile a net's missing kernels into the cache, from which this process then loads them.

numba compiles one function at a time, and never gives back the memory that it takes. The children are only a
short cut: whatever they leave undone is compiled here when it is first wanted.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import numba

from operators.cpu import threads
from operators.cpu.native import host
from operators.cpu.native.building import announce
from operators.cpu.native.kernel import Kernel

Version = tuple[Kernel, str]

_FEWEST = 8  # versions; fewer are compiled in about the time that a child takes to start
_MOST = 256  # so that one byte names each
_MOST_CHILDREN = 6  # more would only wait for the largest kernel
_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _compile_some; _compile_some(sys.argv[1])"


def precompile(versions: Iterable[Version]) -> None:
    missing = [(kernel, codes) for kernel, codes in dict.fromkeys(versions) if kernel.is_missing(codes)]
    if len(missing) >= _FEWEST and _can_start_python():
        announce()
        missing.sort(key=lambda version: -len(version[0].function.__code__.co_code))  # so that all end together
        with contextlib.suppress(OSError):
            _run_children(missing[:_MOST], min(threads.count(), _MOST_CHILDREN, len(missing) // 3))


def _can_start_python() -> bool:
    """In a frozen or embedded Python, `sys.executable` is the application itself."""
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("python")


def _run_children(versions: list[Version], count: int) -> None:
    """They share one pipe, from which each takes the number of its next version."""
    command = [sys.executable, "-B", "-c", _CHILD, pickle.dumps(versions).hex(), *map(str, sys.path)]
    settings = {"NUMBA_CACHE_DIR": numba.config.CACHE_DIR, "NETBUILDER_VECTOR_BYTES": str(host.VECTOR_BYTES)}
    numbers, writing = os.pipe()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, numbers)
        with open(writing, "wb") as pipe:
            pipe.write(bytes(range(len(versions))))
        quiet, children = subprocess.DEVNULL, []
        for _ in range(count):
            child = subprocess.Popen(command, stdin=numbers, stdout=quiet, stderr=quiet, env=os.environ | settings)
            children.append(stack.enter_context(child))
            stack.callback(child.kill)  # after Ctrl-C
        for child in children:
            child.wait()


def _compile_some(pickled: str) -> None:
    versions = pickle.loads(bytes.fromhex(pickled))
    while number := os.read(0, 1):
        kernel, codes = versions[number[0]]
        kernel.address(codes)
    os._exit(0)  # taking numba apart takes a second
