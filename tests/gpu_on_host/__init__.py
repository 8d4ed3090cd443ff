"""Run GPU code without a GPU: NVRTC compiles the kernels, g++ runs them, and a strict stand-in replaces `cupy`.

    from tests import gpu_on_host

    gpu_on_host.require()                        # skips with a reason; fails instead when CI=true
    cupy = gpu_on_host.install(devices=2)        # `import cupy` now gives the stand-in, until uninstall()
    with gpu_on_host.configured(reverse=True):   # or devices=N; 0 is a machine with no card
        with gpu_on_host.counting() as counted:
            ...
    assert counted.syncs == 0, counted.sync_causes
    gpu_on_host.nvrtc.compile_all(source)        # sm_80 and sm_90

`with installed() as cupy:` does the first two and undoes them. `python -m tests.gpu_on_host [--devices N] [--reverse]
SCRIPT [ARGS]` runs a script. Builds are kept in `$XDG_CACHE_HOME/netbuilder/gpu_on_host` (by default under ~/.cache).

Run each kernel test with `reverse` off and on, and make its arrays inside the block. Off, threads run first to last and
arrays end at a guard page; on, threads run last to first and arrays start at one. Most faults show in only one order.

What CuPy refuses raises an ordinary error. What a GPU would get wrong in silence raises `GpuFault`:

- Arrays: an index array out of range, different values assigned to one index, `add.reduceat`, an overlapping memcpy,
  an operand on another device.
- Kernels: an access out of bounds or misaligned, a divergent barrier or shuffle, an argument of the wrong type, size,
  layout or device. Fresh, freed and shared memory hold NaN. Addresses in structs and 64-bit arrays are followed.
- Streams: reading what another stream may still write, and writing or reusing what it may still read. A non-blocking
  copy to pinned memory lands only when the host waits for it.
- NCCL: a missing rank or group, ranks that disagree, a buffer that is too short or on the wrong device.

The stand-in is stricter than CuPy where that keeps it simple: a few functions that CuPy lets take host data take only
device arrays here. A name that CuPy has and the stand-in lacks raises an AttributeError which says so.

Not modelled: speed, memory limits and pools, CuPy's own rounding and random numbers, flushed denormals, the order of
atomics, a plain `+=` that should be atomic, 32-bit offsets that overflow only at real sizes, inline PTX, bfloat16,
`__half2`, ElementwiseKernel and its kin, graph capture, cuBLAS's rounding, NCCL across processes, and a host address
inside a struct, which works here. `Event.done` is always true. `functions.py` lists the functions that synchronise.
"""

import contextlib
import functools
import importlib
import os
import shutil
import sys
from collections.abc import Iterator
from types import ModuleType

from . import machine, modules, nvrtc, ordering, real
from .machine import CompileException, Counters, GpuFault, counting

__all__ = [
    "CompileException",
    "Counters",
    "GpuFault",
    "configured",
    "counting",
    "install",
    "installed",
    "nvrtc",
    "require",
    "unavailable_reason",
    "uninstall",
]


@functools.cache
def unavailable_reason() -> str | None:
    """Why this machine cannot run the stand-in, or None if it can."""
    if sys.platform != "linux":
        return "the host runner needs Linux"
    if shutil.which("g++") is None:
        return "g++ is not installed"
    try:
        real.module("cupy.cuda.nvrtc").getVersion()
    except (ImportError, OSError, RuntimeError) as error:
        return f"CuPy or NVRTC is missing (install the `dev` extra): {error}"
    return None


def require() -> None:
    """Skip the calling test or test module if the tools are missing. In CI, fail it."""
    if reason := unavailable_reason():
        pytest = importlib.import_module("pytest")
        if os.environ.get("CI", "").lower() in ("true", "1"):
            pytest.fail(f"the GPU tests must run in CI, but {reason}", pytrace=False)
        pytest.skip(reason, allow_module_level=True)


def _swap_in(replacement: dict[str, ModuleType]) -> None:
    for name in real.loaded_modules():
        del sys.modules[name]
    sys.modules.update(replacement)


def install(devices: int = 2) -> ModuleType:
    """Make `import cupy` give the stand-in, with this many devices, and return it."""
    if reason := unavailable_reason():
        raise RuntimeError(f"tests.gpu_on_host cannot run here: {reason}")
    _swap_in(modules.build())
    machine.settings.devices = devices
    return sys.modules["cupy"]


def uninstall() -> None:
    """Put the real CuPy back. Code that has imported the stand-in keeps it."""
    _swap_in(real.modules())


@contextlib.contextmanager
def configured(devices: int | None = None, reverse: bool | None = None) -> Iterator[None]:
    """Change the number of devices, or the thread order and guard side, inside the `with` block."""
    settings = machine.settings
    previous = settings.devices, settings.reverse, machine.this_thread.device
    settings.devices = settings.devices if devices is None else devices
    settings.reverse = settings.reverse if reverse is None else reverse
    try:
        yield
    finally:
        settings.devices, settings.reverse, machine.this_thread.device = previous
        ordering.finish()  # So that work which one test left pending cannot fail the next.


@contextlib.contextmanager
def installed(devices: int = 2, reverse: bool = False) -> Iterator[ModuleType]:
    """For fixtures: `require`, `install` and `configured` in one, all undone at the end."""
    require()
    previous = real.loaded_modules()
    try:
        with configured(reverse=reverse):
            yield install(devices)
    finally:
        _swap_in(previous)
