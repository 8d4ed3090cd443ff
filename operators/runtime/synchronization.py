"""Objects that threads share: mutexes, counters and flags."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from operators import Array, Context, Index, operator
from operators.core.arrays import to_host
from operators.core.checks import check_size, require
from operators.core.interruptions import freed_at_fork
from operators.core.registry import same_position
from operators.core.stateful import State
from operators.runtime.handles import ANSWERS_ON_HOST, ON_HOST, expect, is_true

_Mutex = type(threading.Lock())


@operator("CreateMutex", shape=lambda: None, **ON_HOST)
def create_mutex() -> object:
    """Makes a lock for the atomic operators."""
    return freed_at_fork(threading.Lock())


def _declare_fetch_add(name: str) -> None:
    @operator(name, outputs="sum previous", in_place=[(1, 0)], **ON_HOST)
    def fetch_add(mutex: object, value: Index, increment: Index, *, context: Context) -> tuple[None, None]:
        """Adds to an integer while holding a mutex. Gives the sum, and the value before it."""
        check_size(value, 1)
        check_size(increment, 1)
        workspace = context.workspace
        with expect(mutex, _Mutex, "CreateMutex"):  # the engine reads and writes blobs outside the lock
            before = to_host(workspace.read(context.inputs[1])).reshape(()).copy()
            workspace.store(context.outputs[0], np.asarray(before + increment.reshape(()), before.dtype))
            workspace.store(context.outputs[1], before)
        return None, None


_declare_fetch_add("AtomicFetchAdd")
_declare_fetch_add("AtomicFetchAdd64")


class Counter:
    def __init__(self, count: int) -> None:
        self.count = count
        self._lock = freed_at_fork(threading.Lock())

    def change(self, *, by: int = 0, to: int | None = None) -> Array:
        """Returns the count before the change."""
        with self._lock:
            before = self.count
            self.count = before + by if to is None else to
        return np.array(before, np.int64)

    def state(self) -> State:
        return {"count": self.count}

    def loader(self, state: State) -> Callable[[], object]:
        return functools.partial(self.change, to=int(state["count"]))


def _counter(value: object) -> Counter:
    return expect(value, Counter, "CreateCounter")


def _checked(init_count: int) -> int:
    require(init_count >= 0, f"init_count is {init_count}, but cannot be negative")
    return init_count


@operator("CreateCounter", **ON_HOST)
def create_counter(*, init_count: int = 0) -> Counter:
    """Makes a counter that threads may share."""
    return Counter(_checked(init_count))


@operator("ResetCounter", outputs=(0, 1), **ANSWERS_ON_HOST)
def reset_counter(counter: object, *, init_count: int = 0) -> Array:
    """Sets a counter, and gives its count before that."""
    return _counter(counter).change(to=_checked(init_count))


@operator("CountUp", **ANSWERS_ON_HOST)
def count_up(counter: object) -> Array:
    """Adds one to a counter, and gives its count before that."""
    return _counter(counter).change(by=1)


@operator("CountDown", **ANSWERS_ON_HOST)
def count_down(counter: object) -> Array:
    """Takes one from a counter, and says whether it had already run out."""
    return _counter(counter).change(by=-1) <= 0


@operator("CheckCounterDone", **ANSWERS_ON_HOST)
def check_counter_done(counter: object) -> Array:
    """Whether a counter has run out."""
    return _counter(counter).change() <= 0


@operator("RetrieveCount", **ANSWERS_ON_HOST)
def retrieve_count(counter: object) -> Array:
    """A counter's count."""
    return _counter(counter).change()


class AtomicBool:
    value = False


@operator("CreateAtomicBool", **ON_HOST)
def create_atomic_bool() -> AtomicBool:
    """Makes a flag that threads may share. It starts false."""
    return AtomicBool()


@operator("ConditionalSetAtomicBool", outputs=0, **ON_HOST)
def conditional_set_atomic_bool(flag: object, condition: object, *, context: Context) -> None:
    """Sets a flag if a condition is true. It never clears the flag."""
    checked = expect(flag, AtomicBool, "CreateAtomicBool")
    if is_true(condition, context.inputs[1]):
        checked.value = True


@operator("CheckAtomicBool", **ANSWERS_ON_HOST)
def check_atomic_bool(flag: object) -> Array:
    """Whether a flag is set."""
    return np.array([expect(flag, AtomicBool, "CreateAtomicBool").value])


@operator("AsyncNetBarrier", outputs="tensors...", in_place=same_position, any_device=True, ignores=("cross_device",))
def async_net_barrier(first: object, *rest: object) -> tuple[Any, ...]:
    """Passes its inputs on, so that whatever reads one output waits for all the inputs."""
    return first, *rest
