"""Prints the listing of a loop nest as vector code."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from workspace.compiler.cpu import host
from workspace.compiler.cpu.llvm import WORD, Pointer, Value, Variable, alike, constant, intrinsic, least, loop, vector
from workspace.compiler.kernels.functions import FUNCTIONS, joined, neutral
from workspace.compiler.kernels.listing import Instruction, Listing, Load, Loop, Number, Place, Reduce, Sweep, Word

AHEAD = 24 if host.IS_ZEN_5 else 16  # rows; enough misses in flight to cover the latency of memory
_LINE_BYTES = 64


class Position(NamedTuple):
    """A number, plus a constant for each lane if there are `offsets`."""

    base: Any
    offsets: tuple[int, ...] = ()


class Point:
    """Where the loops stand, and what has been computed there."""

    def __init__(self, loops: dict[int, Position], known: dict[int, Value] | None = None) -> None:
        self.loops, self.known = loops, dict(known or {})

    def within(self, loops: dict[int, Position]) -> "Point":
        return Point(self.loops | loops, self.known)


def _equal_runs(offsets: Sequence[int]) -> list[range]:
    """The runs of neighbours that the offsets make up, if all have one length above 1."""
    places = set(offsets)
    firsts, lasts = (sorted(x for x in places if x + side not in places) for side in (-1, 1))
    runs = [range(first, last + 1) for first, last in zip(firsts, lasts)]
    return runs if len(runs[0]) > 1 and len(set(map(len, runs))) == 1 else []


def _concatenated(parts: Sequence[Value]) -> Value:
    """Of vectors of one length. Further lanes may follow."""
    while len(parts) > 1:
        pairs = zip(parts[::2], [*parts[1::2], parts[-1]])
        parts = [a.shuffled(range(2 * a.lanes), b) for a, b in pairs]
    return parts[0]


class Printer:
    def __init__(self, listing: Listing, words: Value) -> None:
        self.listing, self._words = listing, Pointer.at(words)
        self.coming_row: Value | None = None  # a walk's
        self.repeats: Any = None  # a merging walk's loop number, and a generator of the places

    def number(self, number: Number) -> Any:
        return (self._words + number.place).load(steady=True) if isinstance(number, Word) else number

    def _position(self, place: Place, point: Point) -> Position:
        base, offsets = alike(self.number(place[0]))[0], ()
        for term, number in place[1]:
            own, step = point.loops[term] if term >= 0 else Position(self.value(~term, point)), self.number(number)
            base = base + own.base * step
            if own.offsets and isinstance(step, Value):
                base = base + constant(own.offsets) * step
            elif own.offsets:
                offsets = tuple(old + new * step for old, new in zip(offsets or itertools.repeat(0), own.offsets))
        return Position(base, offsets if any(offsets) else ())

    def _pointers(self, start: Pointer, at: Position) -> list[Pointer]:
        """One for each lane."""
        if at.base.lanes:
            return [start + at.base.lane(i) + (at.offsets[i] if at.offsets else 0) for i in range(at.base.lanes)]
        return [start + at.base + offset for offset in at.offsets or [0]]

    def _prefetch(self, x: Load, start: Pointer, point: Point, lanes: int) -> None:
        assert x.ahead is not None
        in_walk = x.ahead.extent == 0
        coming = (
            self.coming_row
            if in_walk
            else least(point.loops[x.ahead.number].base + AHEAD, self.number(x.ahead.extent) - 1)
        )
        at = start + self._position(x.at, Point(point.loops | {x.ahead.number: Position(coming)})).base
        to_write = in_walk and host.IS_AMD  # asking to own the line at once pays there, and is unmeasured on others
        for lane in dict.fromkeys([*range(0, lanes, _LINE_BYTES // start.dtype.itemsize), (lanes - 1) * x.straddles]):
            (at + lane).prefetch(1 if to_write else host.FAR_PREFETCH_LEVEL, to_write)

    def _load(self, x: Load, dtype: np.dtype[Any], point: Point) -> Value:
        start, at = Pointer.at(self.number(x.address), x.stored), self._position(x.at, point)
        if start.dtype != dtype:
            if x.ahead and not (at.base.lanes or at.offsets):  # a row's scale may lie in a line past its codes
                self._prefetch(x, start, point, 1)
            step = dtype.itemsize // start.dtype.itemsize
            if at.offsets and not at.base.lanes and at.offsets == tuple(range(0, step * len(at.offsets), step)):
                return (start + at.base).of(dtype).load(len(at.offsets), x.is_steady)
            values = [pointer.of(dtype).load(steady=x.is_steady) for pointer in self._pointers(start, at)]
            return vector(values) if at.base.lanes or at.offsets else values[0]
        low, high = min(at.offsets, default=0), max(at.offsets, default=0)
        is_scattered = high - low >= 2 * len(at.offsets) > 0
        if is_scattered and not at.base.lanes and (runs := _equal_runs(at.offsets)):
            whole = _concatenated([(start + at.base + run.start).load(len(run), x.is_steady) for run in runs])
            return whole.shuffled([*map([*itertools.chain(*runs)].index, at.offsets)])
        if at.base.lanes or is_scattered:
            return vector([pointer.load(steady=x.is_steady) for pointer in self._pointers(start, at)])
        if x.ahead:
            self._prefetch(x, start, point, high + 1)
        run = (start + at.base + low).load(high - low + 1 if at.offsets else 0, x.is_steady)
        lanes = [offset - low for offset in at.offsets]
        return run if lanes == list(range(run.lanes)) else run.shuffled(lanes)

    def store(self, address: Word, place: Place, value: Value, point: Point) -> None:
        start, at = Pointer.at(self.number(address), value.dtype), self._position(place, point)
        if not at.base.lanes and at.offsets == tuple(range(len(at.offsets))):
            return (start + at.base).store(value.spread(len(at.offsets)) if at.offsets else value.lane(0))
        for lane, pointer in enumerate(self._pointers(start, at)):
            pointer.store(value.lane(lane))

    def _ends(self, own: Loop, point: Point) -> list[Any]:
        return [self.value(bound, point) for bound in own.bounds] or [0, self.number(own.extent)]

    def loops(self, loops: Sequence[Loop], point: Point) -> Iterator[Point]:
        if not loops:
            yield point
            return
        is_repeats = self.repeats and self.repeats[0] == loops[0].number
        for i in self.repeats[1]() if is_repeats else loop(*self._ends(loops[0], point)):
            yield from self.loops(loops[1:], point.within({loops[0].number: Position(i)}))

    def swept(
        self, sweep: Sweep, point: Point, ends: Sequence[Any] = (), in_halves: bool = False
    ) -> Iterator[tuple[Point, int]]:
        """Each step, and its lanes. A rest of unknown length goes one by one, unless a register's worth fits first."""
        if not sweep.loops:
            yield point, 0
            return
        if (
            all(isinstance(own.extent, int) for own in sweep.loops)
            and np.prod([x.extent for x in sweep.loops]) == sweep.lanes
        ):
            lanes = zip(*itertools.product(*(own.steps for own in sweep.loops)))
            yield (
                point.within({own.number: Position(0, offsets) for own, offsets in zip(sweep.loops, lanes)}),
                sweep.lanes,
            )
            return
        (own,) = sweep.loops
        start, stop = ends or self._ends(own, point)
        halves = [host.VECTOR_BYTES // 4] if in_halves and sweep.lanes > host.VECTOR_BYTES // 2 else []
        for width in [sweep.lanes] if sweep.rest is not None else [sweep.lanes, *halves, 1]:
            end = stop - (sweep.rest if sweep.rest is not None else (stop - start) & (width - 1))
            for i in range(start, end, width) if isinstance(end, int) and end <= 8 * width else loop(start, end, width):
                yield point.within({own.number: Position(i, tuple(range(width)))}), width
            start = end
        if sweep.rest:
            yield point.within({own.number: Position(start, tuple(range(sweep.rest)))}), sweep.rest

    def _reduced(self, x: Instruction, point: Point) -> Value:
        """Terms in whole vectors are reduced lane by lane, and then by halves. The rest are reduced in order."""
        reduce: Reduce = x.detail
        combine, dtype = FUNCTIONS[reduce.function], np.dtype(x.dtype)
        lanes = 0 if reduce.sweep.loops else max((len(at.offsets) for at in point.loops.values()), default=0)
        total = Variable(neutral(reduce.function, dtype, lanes))
        is_wide = reduce.sweep.lanes >= host.VECTOR_BYTES // max(4, dtype.itemsize)
        wide = Variable(neutral(reduce.function, dtype, reduce.sweep.lanes)) if is_wide else None
        for outer in self.loops(reduce.loops, point):
            for steps in itertools.product(*(own.steps for own in reduce.unrolled)):
                here = outer.within({own.number: Position(step) for own, step in zip(reduce.unrolled, steps)})
                for inner, width in self.swept(reduce.sweep, here):
                    term = self.value(x.operands[0], inner)
                    if wide and width == reduce.sweep.lanes:
                        wide.value = combine(wide.value, term)
                    else:
                        for part in [term.lane(lane) for lane in range(width)] or [term]:
                            total.value = combine(total.value, part)
        if wide is None:
            return total.value
        value = wide.value
        while half := value.lanes // 2:
            value = combine(value.shuffled(range(half)), value.shuffled(range(half, 2 * half)))
        return combine(total.value, value.lane(0))

    def value(self, number: int, point: Point) -> Value:
        if number not in point.known:
            point.known[number] = self._computed(self.listing.instructions[number], point)
        return point.known[number]

    def _computed(self, x: Instruction, point: Point) -> Value:
        dtype = np.dtype(x.dtype)
        if x.op == "load":
            return self._load(x.detail, dtype, point)
        if x.op == "reduce":
            return self._reduced(x, point)
        if x.op == "index":
            base, offsets = self._position(x.detail, point)
            return base + constant(offsets) if offsets else base
        if x.op == "number":
            if not isinstance(x.detail, Word):
                return constant(x.detail[1], dtype)
            return self.number(x.detail).bits_as(np.float64 if dtype.kind == "f" else WORD).to(dtype)
        operands = [self.value(operand, point) for operand in x.operands]
        if x.op == "joined":
            return joined(dtype, operands)
        if x.op == "clamp":
            return intrinsic("umin", operands[0].to(WORD), self.number(x.detail) - 1)
        return operands[0].to(dtype) if x.op == "cast" else FUNCTIONS[x.op](*operands)
