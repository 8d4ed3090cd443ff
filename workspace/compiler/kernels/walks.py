"""The walk over a table's rows, into which any update rule is inlined. It waits on memory, so it fetches rows ahead.

An item is an owner of rows. Every part reads all the ids and keeps its owners', so repeats keep their order.
"""

from collections.abc import Callable, Iterator

import numpy as np

from workspace.compiler.cpu.launch import Kernel, Launch
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, as_long_as, constant, intrinsic, least, loop, when
from workspace.compiler.ir.graph import MOST_MERGED
from workspace.compiler.ir.loops import Walk
from workspace.compiler.ir.sizes import hint
from workspace.compiler.kernels.listing import Lister, Listing, Word, cost_of
from workspace.compiler.kernels.printing import AHEAD, Point, Position, Printer

_OWNERS = 64
_CHUNK = 4096  # ids that are sorted out at a time
_POSITION, _ROW, _REPEATS = range(3)  # the numbers of a walk's own loops


class _Lists:
    """In the scratch memory: the rows to visit, and the first place of each among the ids."""

    def __init__(self, scratch: Value, first: Value, last: Value) -> None:
        self.rows, self._first, self._last = Pointer.at(scratch), first, last
        self.places, self.tails, self.following, self.slots = (
            Pointer.at(scratch + 4 * MOST_MERGED * at + 1024 * at, np.int32) for at in range(2, 6)
        )

    def _is_mine(self, row: Value) -> Value:
        owner = ((row >> 4) * 37) & (_OWNERS - 1)  # by sixteens, so that parts share no cache line
        return (owner >= self._first) & (owner < self._last)

    def sort_out(self, id_at: Callable[[Value], Value], start: Value | int, end: Value) -> Value:
        count = Variable(0)
        for j in loop(start, end):
            row, at = id_at(j), count.value
            self.rows[at], self.places[at] = row, j - start
            count.value = at + self._is_mine(row).to(np.int64)
        return count.value

    def find_distinct(self, id_at: Callable[[Value], Value], size: Value) -> Value:
        """With a hash table. `following` leads from each place to the next one of the same row."""
        count, shift = Variable(0), intrinsic("ctlz", 2 * size - 1, flags=[constant(False, bool)])
        mask = (1 << (64 - shift)) - 1
        for slot in loop(0, mask + 1, 16):
            self.slots[slot] = constant(-1, np.int32, 16)
        for j in loop(0, size):
            with when(self._is_mine(row := id_at(j))):
                probe = Variable(
                    ((row * -0x61C8864680B583EB).bits_as(np.uint64) >> shift.bits_as(np.uint64)).bits_as(np.int64)
                )

                def is_another_s(probe: Variable = probe, row: Value = row) -> Value:
                    found = self.slots[probe.value].to(np.int64)
                    return (found >= 0) & (self.rows[intrinsic("smax", found, 0)] != row)

                with as_long_as(is_another_s):
                    probe.value = (probe.value + 1) & mask
                found, self.following[j] = self.slots[probe.value].to(np.int64), -1
                with when(found < 0):
                    at = self.slots[probe.value] = count.value
                    self.rows[at], self.places[at], self.tails[at], count.value = row, j, j, at + 1
                with when(found >= 0):
                    self.following[self.tails[found].to(np.int64)] = self.tails[found] = j
        return count.value

    def repeats(self, place: Value) -> Iterator[Value]:
        j = Variable(place)
        with as_long_as(lambda: j.value >= 0):
            yield j.value
            j.value = self.following[j.value].to(np.int64)


def walk(
    listing: Listing, id: int, size: Word, merges: bool, words: Value, first: Value, last: Value, scratch: Value
) -> None:
    printer, lists = Printer(listing, words), _Lists(scratch, first, last)
    total, swept = printer.number(size), {own.number for own in listing.sweep.loops}

    def id_at(place: Value) -> Value:
        return printer.value(id, Point({_POSITION: Position(place)}))

    stores = [(address, at, result) for address, at, result in listing.stores if address is not None]
    wide = [store for store in stores if any(term in swept for term, _ in store[1][1])]
    narrow = [store for store in stores if store not in wide]
    for start in [0] if merges else loop(0, total, _CHUNK):
        count = (
            lists.find_distinct(id_at, total) if merges else lists.sort_out(id_at, start, least(start + _CHUNK, total))
        )
        for i in loop(0, count):
            place, printer.coming_row = lists.places[i].to(np.int64) + start, lists.rows[least(i + AHEAD, count - 1)]
            printer.repeats = merges and (_REPEATS, lambda place=place: lists.repeats(place))
            row = Point({_POSITION: Position(place), _ROW: Position(lists.rows[i])})
            for number, x in enumerate(listing.instructions):  # they read the whole row, before any of it changes
                if x.op == "reduce" and x.detail.sweep.loops:
                    printer.value(number, row)
            held = [printer.value(result, row) for *_, result in narrow]
            if wide:
                for point, _ in printer.swept(listing.sweep, row):
                    values = [printer.value(result, point) for *_, result in wide]
                    for (address, at, _), value in zip(wide, values):
                        printer.store(address, at, value, point)
            for (address, at, _), value in zip(narrow, held):
                printer.store(address, at, value, row)


def launch_walk(work: Walk) -> Launch:
    lister = Lister(work.body, [work.position, work.row, *filter(None, [work.repeats])], work.row)
    id, size = lister.instruction(work.id), lister.word(work.position.extent)
    kernel = Kernel(walk, (lister.listing(), id, size, work.repeats is not None))
    each = 5 + hint(work.body.loops[0].extent) * (0.3 * len(work.writes()) + 0.02 * cost_of(work.body.scalars))
    time = each * hint(work.position.extent)
    return Launch("rows", work, kernel, lister.words, _OWNERS, time, work.reads(), work.writes(), repeats_work=True)
