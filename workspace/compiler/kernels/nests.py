"""The kernel of a loop nest: a map, a reduction or a check, with all that is inlined into it."""

import math
from typing import Any

from workspace.compiler.cpu.launch import REFUSAL, Kernel, Launch
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, loop, when
from workspace.compiler.ir.loops import Access, Affine, Buffer, Nest, Var
from workspace.compiler.ir.sizes import Dim, Size, hint, same
from workspace.compiler.kernels.listing import Lister, Listing, Word, cost_of
from workspace.compiler.kernels.printing import Point, Position, Printer

_ENOUGH_ITEMS = 32
_ONE_ITEM = 64  # elements
_NANOSECONDS = 0.03  # for each element and instruction


def nest(
    listing: Listing, shared: int, refusal: tuple[Word, ...], words: Value, first: Value, last: Value, _: Value
) -> None:
    """The items are the steps of the `shared` outer loops; or if there are none, of the sweep."""
    printer, failures = Printer(listing, words), Variable(0)
    is_flat = not listing.outer and listing.sweep.rest is None
    for item in [None] if is_flat else loop(first, last):
        positions: dict[int, Position] = {}
        for own in listing.outer[1:shared][::-1]:
            positions[own.number], item = (
                Position(item % printer.number(own.extent)),
                item // printer.number(own.extent),
            )
        positions |= {own.number: Position(item) for own in listing.outer[: min(shared, 1)]}
        for outer in printer.loops(listing.outer[shared:], Point(positions)):
            for point, _lanes in printer.swept(listing.sweep, outer, (first, last) * is_flat, in_halves=True):
                values = [printer.value(result, point) for *_place, result in listing.stores]
                for (address, place, _result), value in zip(listing.stores, values):
                    if address is None:
                        failures.value |= (~value).spread(1).mask()
                    else:
                        printer.store(address, place, value, point)
    if refusal:
        with when(failures.value != 0):
            Pointer.at(printer.number(refusal[0])).store_atomic(printer.number(refusal[1]))


def _slices(access: Access, outermost: Var, extents: dict[Var, Dim], reduced: set[Var]) -> "Dim | None":
    step, extent = access.at.step(outermost), extents[outermost]
    if same(step, 0) or not same(step * extent, access.buffer.size):
        return None
    others = [(term, factor) for term, factor in access.at.terms if term is not outermost]
    if any(isinstance(term, Var) and term.bounds and term.rigid for term, _ in others):
        return None
    live = tuple(
        (Var(extents[term]) if isinstance(term, Var) and term in extents else term, factor)
        for term, factor in others
        if not isinstance(term, Var) or term in extents or term in reduced
    )
    low, high = Affine(access.at.start, live).span()
    return extent if low >= 0 and high < step else None


def launch_nest(work: Nest) -> Launch:
    lister = Lister(work)
    extents, outer = lister.extents, lister.outer
    shared = 0
    while shared < len(outer) and outer[shared] not in work.in_turn:
        shared += 1
        if hint(math.prod(extents[var] for var in outer[:shared])) >= _ENOUGH_ITEMS:
            break
    size = math.prod(extents.values())
    is_flat = not outer and len(lister.swept) == 1 and (isinstance(size, Size) or size > _ONE_ITEM)
    listing = lister.listing(is_shared=is_flat)
    refusal: tuple[Any, ...] = (
        (lister.word(REFUSAL), lister.word(work.origin + 1)) if work.checks and not work.writes() else ()
    )
    reduced = {var for x in work.scalars if x.op == "reduce" for var in x.detail.loops}
    terms = math.prod(hint(var.extent) / (hint(work.loops[0].extent) if var.rigid else 1) for var in reduced)
    rows = sum(
        load.buffer.home is not None and x.detail.ahead is not None
        for load, x in zip(work.loads, (x for x in listing.instructions if x.op == "load"))
    )
    time = 10 + hint(size) * max(terms, 1) * (
        _NANOSECONDS * (3 + cost_of(work.scalars)) + 0.3 * rows + (not lister.swept and not reduced)
    )
    slices: dict[Buffer, Any] = {}
    if shared or is_flat:
        for access in [*work.loads, *(target for target, _ in work.stores if target)]:
            found = _slices(access._replace(at=lister.in_own_loops(access.at)), next(iter(extents)), extents, reduced)
            slices[access.buffer] = found if slices.get(access.buffer, found) is not None else None
    return Launch(
        "check" if refusal else "reduce" if reduced else "map",
        work,
        Kernel(nest, (listing, shared, refusal)),
        lister.words,
        size if is_flat else math.prod(extents[var] for var in outer[:shared]),
        time,
        work.reads(),
        work.writes(),
        {buffer: count for buffer, count in slices.items() if count is not None},
    )
