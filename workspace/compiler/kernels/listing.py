"""Describes a loop nest without its sizes and addresses, so that nests of one form share a kernel."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workspace.compiler.cpu.host import VECTOR_BYTES
from workspace.compiler.ir.functions import COSTS
from workspace.compiler.ir.loops import Access, Affine, Buffer, Expr, Nest, Var, affines, indirect, scalars
from workspace.compiler.ir.sizes import Dim, Size, hint, same

_PLAIN_NUMBERS = (0, 1, -1, 0.5, 2)
_MOST_LANES = 64  # of short loops that together make one vector
_MOST_UNROLLED = 9  # terms of a reduction
_WORTH_PREFETCHING = 1 << 17  # bytes of a table


class Word(NamedTuple):
    """A number that comes with the launch."""

    place: int


Number = int | Word
Place = tuple[Number, tuple[tuple[int, Number], ...]]  # a term is a loop's number, or ~ an instruction's


class Loop(NamedTuple):
    number: int
    extent: Number
    bounds: tuple[int, ...] = ()

    @property
    def steps(self) -> range:
        """Of a loop whose extent is baked in."""
        assert isinstance(self.extent, int)
        return range(self.extent)


class Sweep(NamedTuple):
    """Loops taken a vector at a time. One loop goes in steps of `lanes`, and then takes the `rest` if that is known."""

    loops: tuple[Loop, ...] = ()
    lanes: int = 0
    rest: int | None = 0


class Load(NamedTuple):
    address: Word
    stored: str  # the dtype that `at` counts in; a load of a wider one takes several
    at: Place
    is_steady: bool  # the nest does not write it
    ahead: Loop | None  # the loop along which to prefetch
    straddles: bool  # its rows do not start with a cache line


class Reduce(NamedTuple):
    function: str
    loops: tuple[Loop, ...]
    unrolled: tuple[Loop, ...]
    sweep: Sweep


class Instruction(NamedTuple):
    op: str
    dtype: str
    operands: tuple[int, ...]
    detail: Any


class Listing(NamedTuple):
    instructions: tuple[Instruction, ...]
    stores: tuple[tuple[Word | None, Place, int], ...]
    outer: tuple[Loop, ...]
    sweep: Sweep


def cost_of(found: Sequence[Expr]) -> int:
    return sum(COSTS.get(x.op, x.op == "load") for x in found)


def _is_field(x: Expr) -> bool:
    """Such as the scale at the end of a row of bytes."""
    return x.op == "load" and x.dtype != x.detail.buffer.dtype


def _is_short(extent: Dim, most: int) -> bool:
    return not isinstance(extent, Size) and extent <= most


class Lister:
    """`extents` has the nest's loops after merging. `bound` are the loops that its caller runs."""

    def __init__(self, nest: Nest, bound: Sequence[Var] = (), row: Var | None = None) -> None:
        self.nest, self._row = nest, row
        self.words: list[Any] = []
        self._places: dict[Any, Word] = {}
        self._numbers = {var: number for number, var in enumerate(bound)}
        self._ids: dict[Expr, int] = {}
        self._instructions: list[Instruction] = []
        self._ahead: dict[Var, Loop] = {}  # the loads of one row share it, and so the address that they prefetch
        self._baked: set[Var] = set()
        self._affines = [*affines(nest.scalars), *(target.at for target, _ in nest.stores if target)]
        self.extents: dict[Var, Dim] = {}
        self._in_turn = set(nest.in_turn)
        for var in nest.loops:
            self._add_loop(var)
        self._bound = len(bound)
        self._split: tuple[Var, Var] | None = None
        self.swept, self._lanes = self._choose_sweep()
        self.outer = [var for var in self.extents if var not in self.swept]

    def _add_loop(self, var: Var) -> None:
        extent, outer = var.extent, next(reversed(self.extents), None)
        if same(extent, 1):
            return
        may_merge = outer in self._in_turn or var not in self._in_turn
        if outer and may_merge and all(same(at.step(outer), at.step(var) * extent) for at in self._affines):
            extent = extent * self.extents.pop(outer)
        self.extents[var] = extent

    def _register(self) -> int:
        dtypes = (load.buffer.dtype for load in self.nest.loads if load.at.terms)  # a lone number is read once
        return VECTOR_BYTES // max([4, *(dtype.itemsize for dtype in dtypes if dtype.kind == "f")])

    def _choose_sweep(self) -> tuple[list[Var], int]:
        loops, value, register = list(self.extents), self.nest.stores[0][1], self._register()
        is_reduction = value.op == "reduce" and not self._bound
        if not loops or loops[-1] in self._in_turn or (is_reduction and value.detail.is_along_memory):
            return [], 0
        cost, inner = cost_of(self.nest.scalars), self.extents[loops[-1]]
        if is_reduction and (row := self._whole_row(loops, register)):
            return row, hint(math.prod(self.extents[var] for var in row))
        is_narrow = len(loops) > 1 and _is_short(inner, register - 1)
        if is_narrow and (together := self._taken_together(loops[-2], loops[-1], register)):
            return together, hint(math.prod(self.extents[var] for var in together))
        is_scattered = any(not (same(step := at.step(loops[-1]), 1) or same(step, 0)) for at in self._affines)
        is_scattered |= any(self._moves_with(x, loops[-1]) for at in self._affines for x in indirect(at))
        is_light = cost <= 8 or any(map(_is_field, self.nest.scalars))  # a quantised row's scale is read in each pass
        registers = (8 if is_light else 4) if is_reduction else 4 if cost <= 8 else 2 if cost <= 48 else 1
        return loops[-1:], register * (1 if is_scattered or cost > 100 else registers)

    def _whole_row(self, loops: list[Var], register: int) -> list[Var]:
        """The loops along a row in a sum of looked-up rows, if the registers hold it. Each row is then read once."""
        ids = [x for at in self._affines for x in indirect(at)]
        bounds = [x for var in self.nest.stores[0][1].detail.loops for x in var.bounds or ()]
        row, room = loops[1:], 8 * register
        if not (row and ids and bounds) or any(self._moves_with(x, var) for x in ids + bounds for var in row):
            return []
        are_close = all(_is_short(abs(at.step(var)), room) for at in self._affines for var in row)
        return row if are_close and _is_short(math.prod(self.extents[var] for var in row), room) else []

    def _taken_together(self, outer: Var, inner: Var, register: int) -> list[Var]:
        """A loop too short for a vector, with some steps of the loop around it, if those lie close in memory."""
        width, extent = hint(self.extents[inner]), self.extents[outer]
        is_ragged = any(x.op == "reduce" and any(var.bounds for var in x.detail.loops) for x in self.nest.scalars)
        are_close = all(_is_short(abs(at.step(outer)), 2 * width) and not any(indirect(at)) for at in self._affines)
        if self._in_turn or is_ragged or not are_close or isinstance(extent, Size):
            return []
        if extent * width <= _MOST_LANES:
            return [outer, inner]
        if (steps := next(n for n in range(4 * register // width, 0, -1) if extent % n == 0)) == 1:
            return []
        self._split = outer, Var(steps)
        del self.extents[inner]
        self.extents |= {outer: extent // steps, self._split[1]: steps, inner: width}
        return [self._split[1], inner]

    def in_own_loops(self, at: Affine) -> Affine:
        if self._split is None:
            return at
        outer, within = self._split
        terms = ((term, step * within.extent if term is outer else step) for term, step in at.terms)
        return Affine(at.start, (*terms, (within, at.step(outer)))) if not same(at.step(outer), 0) else at

    @staticmethod
    def _moves_with(x: Expr, var: Var) -> bool:
        return any(not same(at.step(var), 0) for at in affines(scalars([x])))

    def word(self, value: Any) -> Word:
        key = (
            value
            if isinstance(value, Buffer)
            else (type(value), value.text if isinstance(value, Size) else repr(value))
        )
        if key not in self._places:
            self._places[key] = Word(len(self.words))
            self.words.append(value)
        return self._places[key]

    def _own_word(self, value: Dim) -> Word:
        """Sizes that are equal by chance would make a kernel of their own if they shared a word."""
        self.words.append(value)
        return Word(len(self.words) - 1)

    def _number(self, value: Dim, is_baked: bool = False) -> Number:
        if isinstance(value, Size) or not (is_baked or value in (0, 1)):
            return self.word(value)
        return value

    def loop(self, var: Var, is_baked: bool = False) -> Loop:
        number, extent = self._numbers.setdefault(var, len(self._numbers)), self.extents.get(var, var.extent)
        bounds = tuple(map(self.instruction, var.bounds or ()))
        return Loop(number, hint(extent) if is_baked else self._own_word(extent), bounds)

    def _sweep(self, loops: Sequence[Var], lanes: int, is_shared: bool = False) -> Sweep:
        self._baked.update(loops)
        size = math.prod(self.extents.get(var, var.extent) for var in loops)
        if not loops:
            return Sweep()
        if is_shared or isinstance(size, Size) or loops[0].bounds:
            return Sweep((self.loop(loops[0]),), lanes, None)
        if size <= lanes:
            return Sweep(tuple(self.loop(var, is_baked=True) for var in loops), size)
        return Sweep((self.loop(loops[0], is_baked=bool(self._bound)),), lanes, size % lanes)

    def _place(self, at: Affine) -> Place:
        at = self.in_own_loops(at)
        terms = [
            (~self.instruction(term), self._number(step, bool(self._bound)))
            for term, step in at.terms
            if isinstance(term, Expr)
        ]
        known = ((term, step) for term, step in at.terms if term in self._numbers)
        loops = [(self._numbers[term], self._number(step, term in self._baked)) for term, step in known]
        return self._number(at.start), (*sorted(loops, key=lambda term: term[0]), *terms)

    def _load(self, access: Access) -> Load:
        at, ahead = self._place(access.at), None
        stride: Dim = 0
        if self._row is not None and not same(stride := access.at.step(self._row), 0):
            ahead = Loop(self._numbers[self._row], 0)
        elif access.buffer.home is not None and access.buffer.bytes > _WORTH_PREFETCHING:
            for id in indirect(access.at):
                moving = [var for var in self._numbers if self._moves_with(id, var)]
                if moving and self._baked.isdisjoint(moving) and self._numbers[moving[-1]] >= self._bound:
                    if moving[-1] not in self._ahead:
                        self._ahead[moving[-1]] = self.loop(moving[-1])._replace(bounds=())
                    ahead, stride = self._ahead[moving[-1]], access.at.step(id)
        fields = [x.detail for x in self.nest.scalars if _is_field(x) and x.detail.buffer is access.buffer]
        if any(access is field for field in fields[:-1]):  # prefetching the last is enough
            ahead = None
        return Load(
            self.word(access.buffer),
            access.buffer.dtype.char,
            at,
            access.buffer not in self.nest.writes(),
            ahead,
            bool(ahead and not fields and hint(stride) * access.buffer.dtype.itemsize % 64),
        )

    def _reduce(self, x: Expr) -> Reduce:
        function, loops, is_along_memory = x.detail
        swept, lanes = loops[-1:] if is_along_memory else (), VECTOR_BYTES // max(4, x.dtype.itemsize)
        loops, first_unrolled = loops[: len(loops) - len(swept)], len(loops) - len(swept)
        while first_unrolled and not swept and not any(var.bounds or var in self._numbers for var in loops):
            if not _is_short(math.prod(var.extent for var in loops[first_unrolled - 1 :]), _MOST_UNROLLED):
                break
            first_unrolled -= 1
        self._baked.update(loops[first_unrolled:])
        return Reduce(
            function,
            tuple(map(self.loop, loops[:first_unrolled])),
            tuple(self.loop(var, is_baked=True) for var in loops[first_unrolled:]),
            self._sweep(swept, 4 * lanes if swept and not swept[0].bounds and swept[0].extent >= 16 * lanes else lanes),
        )

    def instruction(self, x: Expr) -> int:
        if x not in self._ids:
            detail: Any = None
            if x.op == "number":
                is_plain = not isinstance(x.detail, Size) and x.detail in _PLAIN_NUMBERS
                detail = (repr(x.detail), x.detail) if is_plain else self.word(as_word(x))
            elif x.op in ("load", "index", "clamp", "reduce"):
                describe: Any = {"load": self._load, "index": self._place, "clamp": self._number}.get(x.op)
                detail = self._reduce(x) if describe is None else describe(x.detail)
            dtype = "q" if x.op == "clamp" else x.dtype.char
            self._instructions.append(Instruction(x.op, dtype, tuple(map(self.instruction, x.operands)), detail))
            self._ids[x] = len(self._instructions) - 1
        return self._ids[x]

    def listing(self, is_shared: bool = False) -> Listing:
        """`is_shared`: the sweep's loop is the one that threads share."""
        outer, sweep = tuple(map(self.loop, self.outer)), self._sweep(self.swept, self._lanes, is_shared)
        stores = tuple(
            (self.word(target.buffer), self._place(target.at), self.instruction(value))
            if target
            else (None, (0, ()), self.instruction(value))
            for target, value in self.nest.stores
        )
        return Listing(tuple(self._instructions), stores, outer, sweep)


def as_word(x: Expr) -> Any:
    """Of a number."""
    return x.detail if isinstance(x.detail, (Size, float)) else np.array(x.detail, x.dtype).astype(np.int64).item()
