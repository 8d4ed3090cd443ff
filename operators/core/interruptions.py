"""Keeps Ctrl-C and `fork` from leaving anything half made, or locked for ever."""

import contextlib
import logging  # noqa: F401  its fork handler must run after ours, or it locks out the imports that ours waits for
import os
import signal
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

AnyLock = TypeVar("AnyLock")
Result = TypeVar("Result")

_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_setting_up = threading.RLock()
_forking = threading.RLock()
_awaited_threads: set[int] = set()


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C waits until the block is over."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    caught: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if caught:
            signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def setting_up() -> Iterator[None]:
    """For importing and compiling, which cannot be resumed half way. Ctrl-C, forks and other such blocks wait."""
    with uninterrupted(), _setting_up:
        yield


def between_forks(function: Callable[..., Result], *arguments: Any, **keywords: Any) -> Result:
    """Calls it while no thread forks. OpenBLAS stops its workers at a fork, and hangs if one of them is busy."""
    thread = threading.get_ident()
    try:
        with _forking:
            _awaited_threads.add(thread)
        return function(*arguments, **keywords)
    finally:
        _awaited_threads.discard(thread)


def freed_at_fork(lock: AnyLock) -> AnyLock:
    """A forked child finds this lock free, unless it is a reentrant one that the forking thread holds."""
    _locks.add(lock)
    return lock


def _before_fork() -> None:
    with uninterrupted():  # Python would drop the KeyboardInterrupt, and fork at once
        _setting_up.acquire()
        _forking.acquire()
        while _awaited_threads - {threading.get_ident()}:
            time.sleep(1e-4)


def _after_fork() -> None:
    _forking.release()
    _setting_up.release()


def _in_child() -> None:
    _after_fork()
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # as the standard library does with its own


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
