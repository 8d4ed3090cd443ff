"""A list of work as one table of words, which the pool replays. New sizes and addresses change a few of the words."""

import itertools
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from operators.core.arrays import allocate
from operators.core.types import Array
from workspace.compiler.constants import Constants, side_by_side, still_needed
from workspace.compiler.cpu import pool, replay
from workspace.compiler.cpu.chains import Chain, staged
from workspace.compiler.cpu.compiling import address_of
from workspace.compiler.cpu.dealing import Load, deal
from workspace.compiler.cpu.launch import REFUSAL, Kernel, Launch
from workspace.compiler.ir.loops import Buffer, MinimalFilter, Named, Nest, Product, Walk, Work
from workspace.compiler.ir.sizes import Dim, Size, evaluator, hint, quotient
from workspace.compiler.kernels.frozen_products import launch_frozen_product
from workspace.compiler.kernels.minimal_filters import launch_minimal_filter
from workspace.compiler.kernels.named import launch_named
from workspace.compiler.kernels.nests import launch_nest
from workspace.compiler.kernels.products import launch_product
from workspace.compiler.kernels.walks import launch_walk

_WORTH_WAKING = 150_000  # nanoseconds of work; a thread takes a good part of that to wake and to fetch its data
_BETWEEN_SIGNALS = 50_000_000  # nanoseconds; Ctrl-C is noticed only between native calls
_HEADROOM = 1.25  # a buffer whose size changes will grow again
_LAUNCHERS: dict[type, Callable[[Any], Launch]] = {Nest: launch_nest, Walk: launch_walk, Named: launch_named}


def launches_of(work: Work, threads: int) -> list[Launch]:
    if isinstance(work, Product):
        launches = (launch_frozen_product if work.is_frozen else launch_product)(work, threads)
    elif isinstance(work, MinimalFilter):
        launches = [launch_minimal_filter(work, threads)]
    else:
        launches = [_LAUNCHERS[type(work)](work)]
    for launch in launches:
        launch.once |= work.once
    return launches


class Table:
    """The stages of some launches. `place_of` says where each changing value stands among those that `fill` gets."""

    def __init__(self, launches: Sequence[Launch], threads: int, place_of: Callable[[Any], int], rounds: int) -> None:
        self._time = sum(launch.time for launch in launches)
        threads = threads if self._time * rounds > _WORTH_WAKING else 1
        self.stages, self._refusal = staged(launches, threads), np.zeros(1, np.int64)
        self._words: list[int] = [0] * (replay.MOVE_COUNT + 1)
        self._changing: list[tuple[int, int]] = []
        self._own: list[int] = []  # the words that are places in this table, and become addresses
        self._place_of = place_of
        hands = [hand for stage in self.stages for hand in deal(self._loads(stage, threads), threads)]
        self.is_shared = any(hand for number, hand in enumerate(hands) if number % threads)
        tasks = self._append(word for hand in hands for task in hand for word in task)
        self._own += [0, 1, *range(tasks, len(self._words), 2)]
        starts = self._append(itertools.accumulate(map(len, hands), initial=0))
        self._words[: replay.MOVES] = tasks, starts, len(self.stages), threads, self._refusal.ctypes.data, 1
        self._table = np.array(self._words, np.int64)
        self.address = self._table.ctypes.data
        self._table[self._own] = self._table[self._own] * self._table.itemsize + self.address
        self._places, self._sources = np.array(self._changing, np.intp).reshape(-1, 2).T.copy()
        del self._words, self._changing, self._own, self._place_of

    def _append(self, words: Iterable[Any]) -> int:
        start = len(self._words)
        for word in words:
            if isinstance(word, (Buffer, Size)):
                self._changing.append((len(self._words), self._place_of(word)))
                word = 0
            elif isinstance(word, Kernel):
                word = address_of(word.generate, *word.settings)
            elif isinstance(word, float):
                (word,) = struct.unpack("q", struct.pack("d", word))
            self._words.append(self._refusal.ctypes.data if word is REFUSAL else word)
        return start

    def _loads(self, stage: Sequence[Chain], threads: int) -> list[Load]:
        loads, whole = [], sum(chain.time for chain in stage)
        for chain in stage:
            parts = chain.parts(threads)
            if chain.repeats_work:  # it is cut only if the stage would be uneven
                parts = 1 if chain.time * threads <= whole / 2 else min(parts, threads)
            grains: Dim = chain.aligned_grains(parts) if parts > 1 else 1
            rows = [(x.kernel, self._append(x.words), quotient(x.count, grains)) for x in chain.launches]
            start = self._append([parts, grains, len(rows), *itertools.chain(*rows)])
            self._own += range(start + 4, start + 3 + 3 * len(rows), 3)
            loads.append(Load(start, parts, chain.time))
        return loads

    def fill(self, values: Array) -> None:
        self._table[self._places] = values[self._sources]

    def run(self) -> int:
        """0, or one more than the origin of a check that refused, after which nothing was written."""
        return pool.run(self.address, self.is_shared)

    def repeat(self, rounds: int, steps: Array) -> int:
        """Runs many times. After each, every value that `fill` has set grows by its one of the `steps`."""
        moving = np.flatnonzero(steps[self._sources])
        moves = np.empty((len(moving), 2), np.int64)
        moves.T[:] = self.address + self._table.itemsize * self._places[moving], steps[self._sources[moving]]
        self._table[[replay.MOVES, replay.MOVE_COUNT]] = moves.ctypes.data, len(moves)
        at_once = int(_BETWEEN_SIGNALS // (self._time + 1)) + 1
        try:
            for done in range(0, rounds, at_once):
                self._table[replay.ROUNDS] = min(at_once, rounds - done)
                if refusal := self.run():
                    return refusal
            return 0
        finally:
            self._table[[replay.ROUNDS, replay.MOVE_COUNT]] = 1, 0


class Program:
    """`arrays` has the memory of each buffer. It is replaced when any moves, so that a recipe can keep the last."""

    allocate = staticmethod(allocate)
    _address = attrgetter("ctypes.data")

    def __init__(
        self,
        works: Sequence[Work],
        symbols: Sequence[str] = (),
        others: Iterable[Buffer] = (),
        rounds: int = 0,
        constants: Constants | None = None,
    ) -> None:
        """`others` are buffers that need memory even if no work touches them.

        With a guess at its `rounds`, it is the body of a loop, and its constants last only until the next `bind`.
        Or else they may be shared with other programs, as `constants`.
        """
        launches, self._is_loop = self._launches_of(works), rounds > 0
        self.launches = [launch for launch in launches if not launch.once]
        in_use = {*others, *(x.memory for launch in self.launches for x in (*launch.reads, *launch.writes))}
        self._constants, self._numbers, self._found = constants, dict[Buffer, int](), dict[Buffer, Array]()
        if constants is not None and len(launches) > len(self.launches):
            launches = [*self._not_yet_done(constants, [x for x in launches if x.once], in_use), *self.launches]
        buffers = dict.fromkeys([*others, *(x.memory for launch in launches for x in (*launch.reads, *launch.writes))])
        self._sources = {x for launch in launches if launch.once for x in launch.reads if x.home is not None}
        self._set_up_for: Mapping[Buffer, Array] = {}
        self._places: dict[Any, int] = {buffer: place for place, buffer in enumerate(buffers)}
        self._sizes: list[Size] = []
        self._own = [buffer for buffer in buffers if buffer.home is None]
        self._only_for_setting_up = [x for x in self._own if x not in in_use and not x.is_kept]
        self._growing = [buffer for buffer in self._own if isinstance(buffer.size, Size)]
        self._needs = np.array([self._place_of(buffer.size) for buffer in self._growing], np.intp)
        self._room = np.full(len(self._growing), -1)
        self._setting_up = (
            self.table_of([launch for launch in launches if launch.once])
            if len(launches) > len(self.launches)
            else None
        )
        self.table = self.table_of(self.launches, max(rounds, 1))
        self._symbols, self._evaluate = symbols, evaluator(symbols, self._sizes)
        self._values = np.zeros(len(self._places), np.int64)
        self._first_size = len(buffers)
        self.arrays: Mapping[Buffer, Array] = {}

    def _launches_of(self, works: Sequence[Work]) -> list[Launch]:
        self._threads = pool.resize()
        return [launch for work in works for launch in launches_of(work, self._threads)]

    def _not_yet_done(self, constants: Constants, once: Sequence[Launch], in_use: set[Buffer]) -> list[Launch]:
        written = {x.memory for launch in self.launches for x in launch.writes}
        numbers = constants.numbers_of(once)
        self._numbers = {x: numbers[x] for x in numbers if x in in_use and x.home is None and x not in written}
        needed = still_needed(once, in_use.difference(found := constants.find(self._numbers)))
        remade = {x for launch in needed for x in launch.writes}  # another thread may be reading the shared one
        self._found = {x: array for x, array in found.items() if x not in remade}
        return needed

    def _first_arrays(self) -> dict[Buffer, Array]:
        fixed = [x for x in self._own if not isinstance(x.size, Size) and x not in self._found]
        arrays = dict(self._found)
        if self._numbers:
            others = [x for x in fixed if x not in self._numbers and x not in self._only_for_setting_up]
            arrays |= side_by_side([x for x in self._numbers if x not in arrays]) | side_by_side(others)
        return arrays | {x: self.allocate((hint(x.size),), x.dtype) for x in fixed if x not in arrays}

    def _place_of(self, value: Any) -> int:
        if isinstance(value, Buffer):
            return self._places[value.memory]
        if value.text not in self._places:
            self._places[value.text] = len(self._places)
            self._sizes.append(value)
        return self._places[value.text]

    def table_of(self, launches: Sequence[Launch], rounds: int = 1) -> Table:
        return Table(launches, self._threads, self._place_of, rounds)

    def bind(self, homes: Mapping[Buffer, Array], symbols: Sequence[int] = ()) -> None:
        """`homes` are the buffers that have moved: at first, all that the program does not allocate."""
        moved, values, self._last_symbols = {}, self._values, symbols
        if not self.arrays:
            moved = self._first_arrays()
        values[self._first_size :] = self._evaluate(*symbols)
        if self._growing:
            for position in np.flatnonzero(values[self._needs] > self._room).tolist():
                room = int(values[self._needs[position]] * _HEADROOM)
                moved[self._growing[position]] = self.allocate((room,), self._growing[position].dtype)
        for buffer, array in itertools.chain(moved.items(), homes.items()):
            if buffer in self._places:
                values[self._places[buffer]] = self._address(array)
        if moved or not self.arrays:
            constants = {x: array for x, array in homes.items() if x.is_constant and not self._is_loop}
            self.arrays = {**self.arrays, **moved, **constants}
            self._room = np.array([self.arrays[buffer].size for buffer in self._growing], np.int64)
        self.table.fill(values)
        if self._setting_up is not None and not self._is_set_up_for(homes):
            self._setting_up.fill(values)
            self._setting_up.run()
            self._set_up_for = {
                x: y for x, y in homes.items() if self._is_loop and x.is_constant and not y.flags.writeable
            }
        if self._setting_up is not None and not self._is_loop:
            self._setting_up = None
            if self._constants is not None:
                self._constants.keep({number: self.arrays[x] for x, number in self._numbers.items()})
            self.arrays = {x: array for x, array in self.arrays.items() if x not in self._only_for_setting_up}

    def _is_set_up_for(self, homes: Mapping[Buffer, Array]) -> bool:
        """Whether a loop's last call had the same frozen arrays for all that is set up."""
        last = self._set_up_for
        return bool(last) and all(x in last and homes[x] is last[x] for x in self._sources)

    def repeat(self, rounds: int, strides: Mapping[Buffer, int]) -> int:
        """Runs the body of a loop. Some buffers move on by so many bytes after each round."""
        steps = np.zeros_like(self._values)
        for buffer in strides.keys() & self._places.keys():
            steps[self._places[buffer]] = strides[buffer]
        return self.table.repeat(rounds, steps)

    def apart(self, groups: Iterable[Sequence[Launch]]) -> list[Table]:
        """A table for each group of its launches, with the present sizes and addresses."""
        tables = [self.table_of(group) for group in groups]
        self._evaluate = evaluator(self._symbols, self._sizes)
        self._values = np.array([*self._values[: self._first_size], *self._evaluate(*self._last_symbols)], np.int64)
        for table in tables:
            table.fill(self._values)
        return tables
