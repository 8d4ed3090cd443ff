"""The one thread pool. Its workers are Python threads that spin in native code while there is work, and then sleep.

It is our own because an OpenMP runtime aborts in a forked child, and scripts fork beside us.
"""

import atexit
import contextlib
import ctypes
import functools
import os
import threading
import time
from collections.abc import Callable

import numpy as np

from operators.core import threads
from operators.core.arrays import allocate
from workspace.compiler.cpu import replay
from workspace.compiler.cpu.compiling import address_of
from workspace.compiler.cpu.crowding import Crowding
from workspace.compiler.cpu.launch import SCRATCH_BYTES

_CALLS_AFTER_CLASH = 100


@functools.cache
def _entry(generate: Callable[..., object]) -> Callable[..., int]:
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(address_of(generate))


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
        self.crowding = Crowding(size)
        self._alarms = [threading.Event() for _ in range(1, size)]
        self._workers: list[threading.Thread] = []
        self._clocks: list[int] = []
        self._sampled = 0

    def _wake(self, count: int) -> None:
        if not self._workers:
            assist = _entry(replay.assist)
            for number in range(1, self.size):
                self._workers.append(threading.Thread(None, self._work, "netbuilder", (assist, number), daemon=True))
                self._workers[-1].start()
                if hasattr(time, "pthread_getcpuclockid"):
                    self._clocks.append(time.pthread_getcpuclockid(self._workers[-1].ident or 0))
        for alarm in self._alarms[: count - 1]:
            if not alarm.is_set():
                alarm.set()

    def _time_on_cores(self, worker: int) -> float | None:
        """Of the caller and one worker. The process's own clock lags by a tick, and so could miss whole runs."""
        with contextlib.suppress(IndexError, OSError):  # this system has no such clocks, or the pool has stopped
            return time.clock_gettime(self._clocks[worker]) + time.thread_time()
        return None

    def share(self, call: Callable[..., int], schedule: int, count: int) -> int:
        self.words[replay.RUNNING] = self.words[replay.WANTED] = count
        self._wake(count)
        self._sampled = (self._sampled + 1) % (count - 1)
        began, before = time.perf_counter(), self._time_on_cores(self._sampled)
        refusal = call(schedule, self.address, _scratch.address)
        if before is not None and (after := self._time_on_cores(self._sampled)) is not None:
            self.crowding.note(now := time.perf_counter(), now - began, (after - before) * count / 2)
        return refusal

    def _work(self, assist: Callable[..., int], number: int) -> None:
        alarm = self._alarms[number - 1]
        while not self.words[replay.STOP]:
            if self.words[replay.RUNNING] <= number:  # or a replay that began just now has found the alarm still set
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


def run(schedule: int, is_shared: bool) -> int:
    """While several Python threads run, each keeps to its own core."""
    call, pool = _entry(replay.replay), _pool
    if not is_shared:
        return call(schedule, _ALONE.address, _scratch.address)
    caller = threading.get_ident()
    try:
        if pool.user.setdefault(None, caller) != caller:
            pool.calls_to_run_alone = _CALLS_AFTER_CLASH
        elif pool.calls_to_run_alone <= 0 and (count := pool.crowding.threads_at(time.perf_counter())) > 1:
            return pool.share(call, schedule, count)
        pool.calls_to_run_alone -= 1
        return call(schedule, _ALONE.address, _scratch.address)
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
