"""The one thread pool. Its workers are Python threads that spin in native code while there is work, and then sleep.

numba's own threading layers are not used: one aborts when two Python threads enter it, another in a forked child.
"""

import atexit
import ctypes
import functools
import os
import threading
from collections.abc import Callable

import numpy as np

from operators.arrays import allocate
from operators.cpu import threads
from operators.cpu.native import replay
from operators.cpu.native.kernel import SCRATCH_BYTES, Kernel

_CALLS_AFTER_CLASH = 100
_WORDS = np.dtype(np.int64).char
ENTRIES = _REPLAY, _ASSIST = (
    (replay.replay, "***__**_".replace("*", _WORDS)),
    (replay.assist, "*__".replace("*", _WORDS)),
)


@functools.cache
def _entry(kernel: Kernel, codes: str) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(codes))(kernel.address(codes))


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.memory = allocate((SCRATCH_BYTES,), np.uint8)
        self.address = self.memory.ctypes.data


_scratch = _Scratch()


class _Pool:
    def __init__(self, size: int) -> None:
        self.size = size
        self.words = allocate((replay.TICKETS + size * replay.LINE_WORDS,), np.int64)
        self.words[:] = 0
        self.words[replay.THREADS] = size
        if os.name == "posix":
            self.words[replay.YIELD_FUNCTION] = ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p).value
        self.address = self.words.ctypes.data
        self.user: dict[None, int] = {}  # unlike a lock, it says whose it is, so Ctrl-C cannot leave it taken
        self.calls_to_run_alone = 0
        self._alarms = [threading.Event() for _ in range(1, size)]
        self._workers: list[threading.Thread] = []

    def wake(self) -> None:
        if not self._workers:
            assist = _entry(*_ASSIST)
            for number in range(1, self.size):
                self._workers.append(threading.Thread(None, self._work, "netbuilder", (assist, number), daemon=True))
                self._workers[-1].start()
        for alarm in self._alarms:
            if not alarm.is_set():
                alarm.set()

    def _work(self, assist: Callable[..., None], number: int) -> None:
        alarm = self._alarms[number - 1]
        while not self.words[replay.STOP]:
            if not self.words[replay.RUNNING]:  # a replay that began just now has found the alarm still set
                alarm.wait()
            assist(self.address, number, _scratch.address)
            alarm.clear()

    def stop(self) -> None:
        self.words[replay.STOP] = 1
        for alarm, worker in zip(self._alarms, self._workers):
            while worker.is_alive():
                alarm.set()
                worker.join(0.01)


_ALONE = _Pool(1)
_pool = _ALONE


def resize() -> int:
    """Follows `threads.count()`, and returns it."""
    global _pool
    if _pool.size != (size := threads.count()):
        old, _pool = _pool, _Pool(size)
        if old is not _ALONE:
            old.stop()
    return size


def run(schedule: tuple[int, ...], is_shared: bool) -> None:
    """`schedule` is `replay`'s first arguments. While several Python threads run, each keeps to its own core."""
    call, pool = _entry(*_REPLAY), _pool
    if not is_shared:
        return call(*schedule, _ALONE.address, _scratch.address)
    caller = threading.get_ident()
    try:
        if pool.user.setdefault(None, caller) != caller:
            pool.calls_to_run_alone = _CALLS_AFTER_CLASH
        elif pool.calls_to_run_alone <= 0:
            pool.words[replay.RUNNING] = 1
            pool.wake()
            return call(*schedule, pool.address, _scratch.address)
        pool.calls_to_run_alone -= 1
        call(*schedule, _ALONE.address, _scratch.address)
    finally:
        if pool.user.get(None) == caller:
            pool.words[replay.RUNNING] = 0
            pool.user.clear()


def _start_afresh() -> None:
    global _pool
    _pool = _Pool(_pool.size)  # the parent's workers do not exist here


atexit.register(lambda: _pool.stop())  # before the code that they spin in is unloaded
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
