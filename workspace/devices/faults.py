"""Bad ids that a GPU has found, and that the host has yet to hear of.

A failed check sets its device's flag, after which no compiled kernel there writes anything. The host looks at the flags
when it has to wait for the device anyway, and raises the error that the reference kernel would have.

A flag holds the least code of any failure: the run's ticket, and in the low bits the place of its operator.
"""

import contextlib
import functools
import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from operators.cuda.runtime import brought_to, copy_into

ORIGIN_BITS = 16
NO_FAULT = 2**64 - 1
_MOST_UNREAD = 4096  # runs whose results nobody reads would otherwise pile up

unread: dict[int, Callable[[int], Exception]] = {}  # by ticket: the error of the operator at a place
_tickets = itertools.count(1)
_flagged: dict[int, Any] = {}  # the flags that may be set, by GPU
_shared: set[int] = set()  # the GPUs whose flags agree
_lock = threading.RLock()


def new_flag() -> Any:
    """On the current GPU."""
    return sys.modules["cupy"].full(1, NO_FAULT, np.uint64)


@functools.cache
def _flag(cupy: Any, gpu: int) -> Any:
    with cupy.cuda.Device(gpu):
        return new_flag()


def flag_of(gpu: int) -> Any:
    with _lock:
        return _flag(sys.modules["cupy"], gpu)


@contextlib.contextmanager
def expecting(gpu: int, explain: Callable[[int], Exception]) -> Iterator[int]:
    """Gives the ticket for a run that is queued inside. Meanwhile no other thread can clear the flag."""
    if len(unread) >= _MOST_UNREAD:
        raise_any()
    with _lock:
        unread[ticket := next(_tickets)], _flagged[gpu] = explain, flag_of(gpu)
        _shared.clear()
        yield ticket


def share(gpus: Sequence[int]) -> None:
    """Makes a fault on any of these GPUs stop them all, so that replicas stay alike. The host does not wait."""
    with _lock:
        if not unread or _shared.issuperset(gpus):
            return
        _flagged.update({gpu: flag_of(gpu) for gpu in gpus})
        home, *others = (_flagged[gpu] for gpu in gpus)
        with home.device:
            for flag in others:
                np.minimum(home, brought_to(flag, gpus[0]), out=home)
        for flag in others:
            copy_into(flag, home)
        _shared.update(gpus)


def take(flag: Any) -> int:
    """Waits for a flag, and clears it."""
    with flag.device:
        if (code := flag.item()) != NO_FAULT:
            flag.fill(np.uint64(NO_FAULT))
    return code


def raise_any() -> None:
    """Waits for the checks that have been queued, and raises the error of the first that failed."""
    if not unread:
        return
    with _lock:
        code, explainers = min(map(take, _flagged.values()), default=NO_FAULT), unread.copy()
        unread.clear()
        _flagged.clear()
        if code != NO_FAULT:
            ticket, origin = divmod(code, 1 << ORIGIN_BITS)
            raise explainers[ticket](origin) from None
