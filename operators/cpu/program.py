"""Kernel calls, and the table that the pool replays them from."""

import itertools
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.cpu import pool
from operators.cpu.dealing import Dealer, Load
from operators.cpu.native.kernel import Kernel
from operators.cpu.native.replay import ADDRESS, FIRST_ARGUMENT, PARTS, ROW_WORDS
from operators.cpu.precompiling import precompile
from operators.types import Array

_WORK_PER_PART = 8_000  # nanoseconds
_PARTS_PER_THREAD = 4  # enough to even out threads that start late or run slowly
_WORTH_WAKING = 150_000  # nanoseconds of work; a thread takes a good part of that to wake and to fetch its data


class Launch(NamedTuple):
    kernel: Kernel
    codes: str
    row: list[int]  # without the kernel's address, so that a whole program's kernels can be compiled together
    arrays: tuple[Any, ...]  # kept alive, since the row holds only their addresses
    work: int
    table: int


class Addresses(np.ndarray[Any, Any]):
    """Where many arrays lie, as one argument. The caller keeps them alive."""

    @classmethod
    def of(cls, arrays: Sequence[Array]) -> "Addresses":
        return np.array([array.ctypes.data for array in arrays], np.int64).view(cls)


def parts_for(work: float, threads: int) -> int:
    parts = max(1, min(int(work // _WORK_PER_PART), threads * _PARTS_PER_THREAD if threads > 1 else 1))
    return parts if parts < threads else parts - parts % threads  # so that a thread gets the same rows at every step


def make_launch(
    kernel: Kernel, arguments: Sequence[Any], work: float, parts: int, table: Array | None = None
) -> Launch:
    """An array is passed as a pointer, None as a null pointer like the first array, and a float as its bits."""
    words, codes, null = [], "___", None
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            null = null or argument.dtype.char
            words.append(argument.ctypes.data)
            codes += argument.dtype.char
        elif argument is None:
            words.append(0)
            codes += null or "B"
        else:
            words.append(struct.unpack("q", struct.pack("d", argument))[0] if type(argument) is float else argument)
            codes += "_"
    row = [0, parts, *words] + [0] * (ROW_WORDS - FIRST_ARGUMENT - len(words))
    return Launch(kernel, codes, row, tuple(arguments), int(work), 0 if table is None else id(table))


class Schedule:
    """A table of calls, and which thread is to make which."""

    def __init__(self, table: Array, hands: Sequence[Sequence[int]], threads: int, refused: Array) -> None:
        """`hands` are the tasks of each thread, stage after stage."""
        tasks = np.fromiter(itertools.chain(*hands), np.int64)
        starts = np.array([0, *itertools.accumulate(map(len, hands))], np.int64)
        self._arrays = table, tasks, starts, refused
        self._arguments = (
            *(x.ctypes.data for x in self._arrays[:3]),
            len(hands) // threads,
            threads,
            refused.ctypes.data,
        )
        self._is_shared = any(len(hand) for number, hand in enumerate(hands) if number % threads)

    def run(self) -> None:
        pool.run(self._arguments, self._is_shared)


class Program:
    """Stages of launches. Those of one stage are independent of each other, and may run side by side."""

    def __init__(self, stages: Sequence[Sequence[Launch]], refused: Array | None = None) -> None:
        self.launches = [launch for stage in stages for launch in stage]
        self._table = np.array([launch.row for launch in self.launches], np.int64).reshape(-1, ROW_WORDS)
        precompile([*pool.ENTRIES, *((launch.kernel, launch.codes) for launch in self.launches)])
        self._table[:, ADDRESS] = [launch.kernel.address(launch.codes) for launch in self.launches]
        self.words = self._table.reshape(-1).data
        self._refused = np.zeros(1, np.int64) if refused is None else refused
        self._flag = self._refused.data
        self._ends = list(itertools.accumulate(len(stage) for stage in stages if stage))
        self._schedule: Schedule | None = self._deal()

    def _deal(self) -> Schedule:
        threads = pool.resize() if sum(launch.work for launch in self.launches) > _WORTH_WAKING else 1
        loads = [Load(i, launch.row[PARTS], launch.work, launch.table) for i, launch in enumerate(self.launches)]
        dealer = Dealer(threads)
        hands = [hand for start, end in zip([0, *self._ends], self._ends) for hand in dealer.deal(loads[start:end])]
        return Schedule(self._table, hands, threads, self._refused)

    def replace(self, position: int, launch: Launch) -> None:
        old = self.launches[position]
        if launch.row[PARTS] != old.row[PARTS] or launch.work.bit_length() != old.work.bit_length():
            self._schedule = None
        self._table[position] = launch.row
        self.words[position * ROW_WORDS + ADDRESS] = launch.kernel.address(launch.codes)
        self.launches[position] = launch

    def arguments(self) -> Iterator[tuple[int, Any]]:
        """Every argument of every launch, with its place in `words`."""
        for row, launch in enumerate(self.launches):
            yield from enumerate(launch.arrays, row * ROW_WORDS + FIRST_ARGUMENT)

    def addresses(self) -> Iterator[tuple[memoryview, int, int]]:
        """Every address that a kernel is given, with the words among which it stands, and its place there."""
        for place, argument in self.arguments():
            if isinstance(argument, np.ndarray):
                yield self.words, place, self.words[place]
            if type(argument) is Addresses:
                yield from ((argument.data, i, address) for i, address in enumerate(argument.tolist()))

    def run(self) -> bool:
        """False if a guard refused its input, so that no later stage ran."""
        if self._schedule is None:
            self._schedule = self._deal()
        self._flag[0] = 0
        self._schedule.run()
        return not self._flag[0]
