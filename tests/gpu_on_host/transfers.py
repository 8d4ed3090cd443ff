"""Copies to, from and between devices; raw pointers; pinned host memory."""

import ctypes
import math
import weakref
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import machine, memory, ordering
from .machine import GpuFault
from .streams import Device, Stream, queue_of


class PinnedMemoryPointer(bytearray):
    """Host memory that copies do not wait for. Like CuPy's, it offers the buffer protocol."""

    @property
    def ptr(self) -> int:
        return np.frombuffer(self, np.uint8).ctypes.data

    def size(self) -> int:
        return len(self)


_UNREGISTERED, _HOST, _DEVICE = range(3)  # cudaMemoryType
_pinned: "weakref.WeakValueDictionary[int, PinnedMemoryPointer]" = weakref.WeakValueDictionary()


def alloc_pinned_memory(size: int) -> PinnedMemoryPointer:
    machine.current_device()
    block = PinnedMemoryPointer(b"\xff" * size)
    _pinned[block.ptr] = block
    return block


def _is_pinned_address(address: int) -> bool:
    return any(start <= address < start + len(block) for start, block in _pinned.items())


def pointer_attributes(ptr: int) -> SimpleNamespace:
    return SimpleNamespace(type=_HOST if _is_pinned_address(ptr) else _DEVICE if memory.find(ptr) else _UNREGISTERED)


def empty_pinned(shape: Any, dtype: Any = float, order: str = "C") -> np.ndarray:
    size = math.prod(shape) if np.iterable(shape) else shape
    return np.ndarray(shape, dtype, alloc_pinned_memory(size * np.dtype(dtype).itemsize), order=order)


def zeros_pinned(shape: Any, dtype: Any = float, order: str = "C") -> np.ndarray:
    array = empty_pinned(shape, dtype, order)
    array[...] = 0
    return array


def is_pinned(array: Any) -> bool:
    return _is_pinned_address(array.ctypes.data)


def upload(target: np.ndarray, source: np.ndarray, queue: ordering.Queue) -> None:
    machine.count("uploads")
    memory.owner(target).touch(target, queue.advance(), True, "a copy from the host")
    np.copyto(target, source)
    if is_pinned(source):
        sent = source.tobytes()

        def check_unchanged() -> None:
            if source.tobytes() != sent:
                raise GpuFault("pinned memory was changed before the host had waited for the copy that reads it")

        queue.when_finished(check_unchanged)


def download(target: np.ndarray, source: np.ndarray, queue: ordering.Queue, blocking: bool, cause: str) -> None:
    memory.owner(source).touch(source, queue.advance(), False, cause)
    if blocking or not is_pinned(target):  # A copy to pageable memory waits, whatever was asked for.
        queue.synchronize(cause)
        np.copyto(target, source)
    else:
        snapshot = source.copy()
        queue.when_finished(lambda: np.copyto(target, snapshot))  # A host that does not wait reads the old values.


def copy_on_devices(target: np.ndarray, source: np.ndarray, queue: ordering.Queue) -> None:
    """cudaMemcpyAsync: any two devices, on one stream, waiting for no other."""
    to, origin = memory.owner(target), memory.owner(source)
    if to is origin and target.ctypes.data != source.ctypes.data and np.may_share_memory(target, source):
        raise GpuFault("a copy between overlapping contiguous arrays is a memcpy in CuPy, with an undefined result")
    machine.count("array_calls" if to.device_id == origin.device_id else "peer_copies")
    origin.touch(source, queue.advance(), False, "a copy")
    to.touch(target, queue, True, "a copy")
    np.copyto(target, source)


class MemoryPointer:
    def __init__(self, mem: memory.Allocation, offset: int) -> None:
        self.mem = mem
        self.ptr = mem.ptr + offset if mem.size else 0
        self.device_id = mem.device_id

    @property
    def device(self) -> Device:
        return Device(self.device_id)

    def __int__(self) -> int:
        return self.ptr

    def __add__(self, offset: int) -> "MemoryPointer":
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)

    def _bytes(self, size: int) -> np.ndarray:
        return self.mem.span(self.ptr or self.mem.ptr, size, "a raw copy")

    def copy_from_device_async(self, src: "MemoryPointer", size: int, stream: Stream | None = None) -> None:
        copy_on_devices(self._bytes(size), src._bytes(size), queue_of(stream))

    def copy_from_host_async(self, mem: Any, size: int, stream: Stream | None = None) -> None:
        address = mem if isinstance(mem, int) else mem.value
        upload(self._bytes(size), np.frombuffer(ctypes.string_at(address, size), np.uint8), queue_of(stream))

    def memset_async(self, value: int, size: int, stream: Stream | None = None) -> None:
        target = self._bytes(size)
        machine.count("array_calls")
        self.mem.touch(target, queue_of(stream).advance(), True, "memset")
        target[...] = value & 0xFF


def alloc(size: int) -> MemoryPointer:
    return MemoryPointer(memory.Allocation(size), 0)
