"""What is worked out from frozen weights, such as their packed form. All the plans of a net share one copy."""

import itertools
import weakref
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from operators.core.arrays import ALIGNMENT, allocate
from operators.core.types import Array
from workspace.compiler.cpu.launch import Launch
from workspace.compiler.ir.loops import Buffer


def side_by_side(buffers: Collection[Buffer]) -> dict[Buffer, Array]:
    """In one block, for which the system has huge pages, and in which a prefetch runs on into the next buffer."""
    starts = [0, *itertools.accumulate(-(-x.bytes // ALIGNMENT) * ALIGNMENT for x in buffers)]
    block = allocate((starts[-1],), np.uint8)
    return {x: np.ndarray(x.bytes // x.dtype.itemsize, x.dtype, block, start) for x, start in zip(buffers, starts)}


class Constants:
    """Contents are numbered by how they are made. An array lasts as long as some plan uses it."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._sources: dict[int, Array] = {}  # so that no other array gets the identity of one
        self._arrays = weakref.WeakValueDictionary[int, Array]()

    def _number(self, *contents: Hashable) -> int:
        return self._numbers.setdefault(contents, len(self._numbers))

    def _at_first(self, buffer: Buffer) -> int:
        if buffer.home is None:
            return self._number(buffer.size, buffer.dtype)
        if isinstance(buffer.home, np.ndarray):
            return self._number(buffer.home.tobytes())
        self._sources[id(buffer.home.value)] = buffer.home.value
        return self._number(id(buffer.home.value))

    def numbers_of(self, launches: Sequence[Launch]) -> dict[Buffer, int]:
        """Of what each buffer holds after the launches."""
        numbers: dict[Buffer, int] = {}

        def described(word: Any) -> Hashable:
            if isinstance(word, Buffer):
                return (numbers[word] if word in numbers else self._at_first(word), word.dtype)
            return repr(word) if isinstance(word, float) else getattr(word, "text", word)

        for launch in launches:
            made = self._number(launch.kernel, launch.count, *map(described, launch.words))
            numbers.update((x, self._number(made, position)) for position, x in enumerate(launch.writes))
        return numbers

    def find(self, numbers: dict[Buffer, int]) -> dict[Buffer, Array]:
        return {x: array for x, number in numbers.items() if (array := self._arrays.get(number)) is not None}

    def keep(self, arrays: dict[int, Array]) -> None:
        self._arrays.update(arrays)


def still_needed(launches: Sequence[Launch], wanted: Collection[Buffer]) -> list[Launch]:
    """Those on which the wanted buffers depend."""
    needed, missing = list[Launch](), set(wanted)
    for launch in reversed(launches):
        if not missing.isdisjoint(x.memory for x in launch.writes):
            needed.append(launch)
            missing.update(x.memory for x in launch.reads)
    return needed[::-1]
