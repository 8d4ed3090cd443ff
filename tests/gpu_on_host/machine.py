"""The imagined machine: its settings, its current device, what it counts and the errors it raises."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class Settings:
    devices: int = 2
    reverse: bool = False  # Threads run last to first, and new arrays touch the front guard page, not the end one.


@dataclass
class Counters:
    syncs: int = 0  # Times that the host waited for a device.
    launches: int = 0  # RawKernel launches.
    array_calls: int = 0  # CuPy functions that did work on a device: one or more of CuPy's own kernels each.
    products: int = 0  # Calls of cuBLAS on raw addresses.
    allocations: int = 0
    uploads: int = 0
    peer_copies: int = 0
    collectives: int = 0  # One for each NCCL operation, however many ranks take part.
    sync_causes: list[str] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)
    sources: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)  # Of those kernels, with their options.
    faults: list[str] = field(default_factory=list)  # Every GpuFault, even one that the code under test swallowed.


class _ThisThread(threading.local):
    device = 0


settings = Settings()
this_thread = _ThisThread()
open_counters: list[Counters] = []


class GpuFault(Exception):
    """Something that a real GPU would get wrong in silence, hang on, or leave undefined.

    It is no IndexError, TypeError or RuntimeError, so that it cannot pass for an error that CuPy would raise.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        for counters in open_counters:
            counters.faults.append(message)


class CompileException(Exception):
    """Kernel text that does not compile."""


class CUDARuntimeError(RuntimeError):
    """A failed call of the CUDA runtime."""


@contextlib.contextmanager
def counting() -> Iterator[Counters]:
    """Count what happens inside the `with` block."""
    counters = Counters()
    open_counters.append(counters)
    try:
        yield counters
    finally:
        open_counters[:] = [other for other in open_counters if other is not counters]


def count(name: str) -> None:
    for counters in open_counters:
        setattr(counters, name, getattr(counters, name) + 1)


def count_sync(cause: str) -> None:
    for counters in open_counters:
        counters.syncs += 1
        counters.sync_causes.append(cause)


def count_launch(kernel: str, source: str, options: tuple[str, ...]) -> None:
    for counters in open_counters:
        counters.launches += 1
        counters.kernels.append(kernel)
        counters.sources.add((source, options))


def check_device(device: int) -> int:
    if settings.devices == 0:
        raise CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    if not 0 <= device < settings.devices:
        raise CUDARuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
    return device


def device_count() -> int:
    check_device(0)
    return settings.devices


def current_device() -> int:
    return check_device(this_thread.device)


def set_device(device: int) -> None:
    this_thread.device = check_device(device)


@contextlib.contextmanager
def on_device(device: int) -> Iterator[None]:
    previous = this_thread.device
    set_device(device)
    try:
        yield
    finally:
        this_thread.device = previous
