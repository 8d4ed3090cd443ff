"""Device memory: host pages between guard pages, filled with 0xFF (NaN as a float, -1 as an integer)."""

import bisect
import ctypes
import mmap
import weakref
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from . import machine, ordering
from .machine import GpuFault

PAGE = mmap.PAGESIZE
MAX_GUARDED = 20_000  # Each costs two or three of the 65,530 mappings that Linux allows. Later ones get no guards.
_MAX_POOLED_PAGES = 64
_MAX_POOLED_PER_SIZE = 64
_CUPY_BLOCK = 512  # CuPy's pool rounds sizes up to this.

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class _Region:
    """Pages that hold one allocation at a time. Small regions are used again, which saves the system calls."""

    def __init__(self, pages: int) -> None:
        self.pages = pages
        self.mapping = mmap.mmap(-1, (pages + 2) * PAGE, flags=mmap.MAP_PRIVATE)
        self.start = ctypes.addressof(ctypes.c_char.from_buffer(self.mapping)) + PAGE
        self.end = self.start + pages * PAGE
        self.tenant: weakref.ref[Allocation] | None = None
        self.guarded = len(_regions) < MAX_GUARDED
        if self.guarded:
            for guard in (self.start - PAGE, self.end):
                if _libc.mprotect(guard, PAGE, 0):
                    raise OSError(ctypes.get_errno(), "cannot protect a guard page")
        _regions[self.start] = self
        bisect.insort(_starts, self.start)

    def poison(self) -> None:
        ctypes.memset(self.start, 0xFF, self.end - self.start)

    def release(self) -> None:
        pool = _pools.setdefault(self.pages, []) if self.guarded and self.pages <= _MAX_POOLED_PAGES else None
        if pool is not None and len(pool) < _MAX_POOLED_PER_SIZE:
            self.poison()  # A kernel that follows a stale address then reads NaN.
            pool.append(self)
        else:
            del _starts[bisect.bisect_left(_starts, self.start)], _regions[self.start]
            self.mapping.close()


_regions: dict[int, _Region] = {}
_starts: list[int] = []
_pools: dict[int, list[_Region]] = {}
_released: list[_Region] = []  # The garbage collector may free at any moment, so it only appends here.


class Allocation:
    """One block of device memory. It is the `base` of every numpy view of it, and so lives as long as they do."""

    def __init__(self, size: int) -> None:
        self._queue = ordering.current_queue()
        self.device_id = self._queue.device
        self.size = size
        machine.count("allocations")
        pages = max(1, -(-size // PAGE))
        with ordering.lock:
            while _released:
                _released.pop().release()
            pool = _pools.get(pages)
            region = pool.pop(0) if pool else _Region(pages)
            region.tenant = weakref.ref(self)
            self.ptr = region.start if machine.settings.reverse else region.end - size
            self.accesses = self._accesses_to_reused_block() if self._queue.freed else {}
        region.poison()
        self._region = region

    def _accesses_to_reused_block(self) -> ordering.Accesses:
        """CuPy hands a freed block to the next request on its stream, whoever else may still be using it."""
        queue, inherited = self._queue, {}
        queue.freed[:] = [(size, left) for size, accesses in queue.freed[:] if (left := queue.unordered(accesses))]
        for index, (size, accesses) in enumerate(queue.freed):
            if -(-size // _CUPY_BLOCK) == -(-self.size // _CUPY_BLOCK):
                whole = (self.ptr, self.ptr + self.size, False)
                inherited = {other: {whole: max(spans.values())} for other, spans in accesses.items()}
                del queue.freed[index]
                break
        return inherited

    def __del__(self, released: list[_Region] = _released) -> None:
        if hasattr(self, "_region"):
            if any(queue is not self._queue for queue in self.accesses):
                self._queue.freed.append((self.size, self.accesses))
            released.append(self._region)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {"version": 3, "shape": (self.size,), "typestr": "|u1", "data": (self.ptr, False)}

    def span(self, address: int, size: int, what: str) -> np.ndarray:
        """`size` bytes from `address`, which must lie inside this block."""
        offset = address - self.ptr
        if offset < 0 or offset + size > self.size:
            raise GpuFault(f"{what} reaches bytes {offset} to {offset + size} of an allocation of {self.size}")
        return np.asarray(self)[offset : offset + size]

    def touch(self, view: np.ndarray, queue: ordering.Queue, write: bool, what: str) -> None:
        if view.size:
            start, end = byte_bounds(view)
            queue.access(self.accesses, start, end, write, what)


def owner(view: Any) -> Allocation | None:
    """The allocation that a numpy array is a view of, if any."""
    while view is not None and not isinstance(view, Allocation):
        view = getattr(view, "base", None)
    return view


def find(address: int) -> Allocation | None:
    """The live allocation that holds `address`, or ends at it."""
    with ordering.lock:
        index = bisect.bisect_right(_starts, address) - 1
        tenant = _regions[_starts[index]].tenant if index >= 0 else None
    allocation = tenant() if tenant else None
    return allocation if allocation and 0 <= address - allocation.ptr <= allocation.size else None


def find_all(words: np.ndarray) -> list[Allocation]:
    """The allocations that any of these unsigned 64-bit words point into."""
    plausible = words[(words >= _starts[0]) & (words < 1 << 57)] if _starts else words[:0]
    return list({allocation for word in set(plausible.tolist()) if (allocation := find(word))})


def at(address: int, size: int, what: str) -> tuple[Allocation, np.ndarray]:
    allocation = find(address)
    if allocation is None:
        raise GpuFault(f"{what}: {address:#x} is not the address of live device memory")
    return allocation, allocation.span(address, size, what)


class MemoryPool:
    """What the current device's live allocations take. Unlike CuPy's pool, it keeps no freed block."""

    def used_bytes(self) -> int:
        with ordering.lock:
            live = [region.tenant() for region in _regions.values() if region.tenant]
        sizes = (block.size for block in live if block and block.device_id == machine.current_device())
        return sum(-(-size // _CUPY_BLOCK) * _CUPY_BLOCK for size in sizes)

    total_bytes = used_bytes
