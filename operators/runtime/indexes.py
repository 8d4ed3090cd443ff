"""Indexes, which number keys from 1 in the order that they are first seen. 0 stands for an unknown key."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators import Array, operator
from operators.core.arrays import describe
from operators.core.checks import check_rank, require
from operators.core.interruptions import freed_at_fork
from operators.core.stateful import State
from operators.runtime.handles import ON_HOST, expect


class KeyIndex:
    def __init__(self, dtype: DTypeLike, max_elements: int) -> None:
        self.dtype = np.dtype(dtype)
        self.max_elements = max_elements  # counts the entry for unknown keys
        self.numbers: dict[Any, int] = {}
        self.frozen = False
        self.lock = freed_at_fork(threading.Lock())

    def listed(self, keys: Array) -> list[Any]:
        wanted = "string" if self.dtype == object else self.dtype.name
        require(keys.dtype == self.dtype, f"is {describe(keys)}, but the index has {wanted} keys", keys)
        return keys.ravel().tolist()

    def check_room(self, count: int) -> None:
        require(count < self.max_elements, f"would have {count} keys, but has room for {self.max_elements - 1}", self)

    def state(self) -> State:
        with self.lock:
            return {"keys": np.array(list(self.numbers), self.dtype), "frozen": self.frozen}

    def loader(self, state: State) -> Callable[[], object]:
        numbers = {key: number for number, key in enumerate(self.listed(state["keys"]), 1)}

        def load() -> None:
            with self.lock:
                self.numbers, self.frozen = numbers, state["frozen"]

        return load


def _index(value: object) -> KeyIndex:
    return expect(value, KeyIndex, "IntIndexCreate, LongIndexCreate or StringIndexCreate")


def _declare_create(name: str, dtype: DTypeLike, kind: str) -> None:
    @operator(name, **ON_HOST)
    def create(*, max_elements: int = 2**31 - 1) -> KeyIndex:
        return KeyIndex(dtype, max_elements)

    create.kernel.__doc__ = f"Makes an index of {kind} keys."


_declare_create("IntIndexCreate", np.int32, "int32")
_declare_create("LongIndexCreate", np.int64, "int64")
_declare_create("StringIndexCreate", object, "string")


@operator("IndexGet", **ON_HOST)
def index_get(handle: object, keys: Array) -> Array:
    """The number of each key. New keys are added, unless the index is frozen: then they give 0."""
    index = _index(handle)
    listed = index.listed(keys)
    with index.lock:
        if not index.frozen:
            new = [key for key in dict.fromkeys(listed) if key not in index.numbers]
            index.check_room(len(index.numbers) + len(new))
            index.numbers.update({key: number for number, key in enumerate(new, len(index.numbers) + 1)})
        return np.array([index.numbers.get(key, 0) for key in listed], np.int64).reshape(keys.shape)


@operator("IndexFreeze", in_place=[(0, 0)], **ON_HOST)
def index_freeze(handle: object) -> KeyIndex:
    """Stops an index from taking new keys."""
    index = _index(handle)
    index.frozen = True
    return index


@operator("IndexLoad", in_place=[(0, 0)], **ON_HOST)
def index_load(handle: object, keys: Array, *, skip_first_entry: bool = False) -> KeyIndex:
    """Replaces an index's keys."""
    index = _index(handle)
    check_rank(keys, 1)
    listed = index.listed(keys)[skip_first_entry:]
    numbers = {key: number for number, key in enumerate(listed, 1)}
    require(len(numbers) == len(listed), "holds a key twice", keys)
    index.check_room(len(numbers))
    with index.lock:
        index.numbers = numbers
    return index


@operator("IndexStore", **ON_HOST)
def index_store(handle: object) -> Array:
    """An index's keys, in order."""
    return _index(handle).state()["keys"]


@operator("IndexSize", **ON_HOST)
def index_size(handle: object) -> Array:
    """The number of an index's keys, plus one for unknown keys."""
    return np.array(len(_index(handle).numbers) + 1, np.int64)
