"""The walk over a table's rows, into which any update rule is inlined.

The ids have been sorted. Whoever has the first of an id's occurrences takes them all, in order, so a row has one owner.
"""

from collections.abc import Sequence

from workspace.compiler.cuda.functions import in_register
from workspace.compiler.cuda.jobs import Job
from workspace.compiler.cuda.printing import Printer, depends_on, is_shared_sum, lanes_for, place_of
from workspace.compiler.cuda.sorting import Sorted
from workspace.compiler.ir.loops import Access, Expr, Walk
from workspace.compiler.ir.sizes import same

Stores = Sequence[tuple[Access, Expr]]


def _factor_of_scaling(walk: Walk, stores: Stores) -> Expr | None:
    """If the rule only multiplies each row by one number."""
    (target, value), *others = stores
    if others or value.op != "multiply" or (old := value.operands[0]).op != "load":
        return None
    is_uniform = not depends_on(value.operands[1], [walk.position, walk.row, *walk.body.loops])
    return value.operands[1] if is_uniform and not walk.repeats and place_of(old.detail) == place_of(target) else None


def _has_independent_columns(walk: Walk, stores: Stores) -> bool:
    (column,), written = walk.body.loops, {place_of(target) for target, _ in stores}
    return (
        not any(is_shared_sum(x) or (x.op == "load" and x.dtype != x.detail.buffer.dtype) for x in walk.body.scalars)
        and all(same(column.extent, 1) or not same(target.at.step(column), 0) for target, _ in stores)
        and all(place_of(load) in written for load in walk.body.loads if load.buffer in walk.writes())
    )


def _by_element(printer: Printer, walk: Walk, stores: Stores, occurrences: tuple[str, str]) -> None:
    """A thread keeps one element of each table in a register, so a popular id does not wait for memory each time."""
    held: dict[object, str] = {}
    for target, _ in stores:
        if same(target.at.step(walk.position), 0):
            old = printer.value(Expr("load", (), target.buffer.dtype, target))
            held[place_of(target)] = printer.declare(in_register(target.buffer.dtype), old)
    with printer.block(occurrences[0]):
        printer.counters[walk.position] = occurrences[1]
        for x in walk.body.scalars:
            if x.op == "load" and place_of(x.detail) in held:
                printer.known[x] = printer.declare(in_register(x.dtype), held[place_of(x.detail)])
        for (target, _), value in zip(stores, [printer.value(value) for _, value in stores]):
            if place_of(target) in held:
                printer.line(f"{held[place_of(target)]} = {value};")
            else:
                printer.store(target, value)
    for target, _ in stores:
        if place_of(target) in held:
            printer.store(target, held[place_of(target)])


def _by_row(printer: Printer, walk: Walk, stores: Stores, occurrences: tuple[str, str]) -> None:
    """The rule looks at whole rows, so a group of threads takes each occurrence in step."""
    (column,), meet = walk.body.loops, f"__syncwarp(LANES_MASK({printer.lanes}));" * (printer.lanes > 1)
    wide = [store for store in stores if not same(store[0].at.step(column), 0)]
    narrow = [store for store in stores if same(store[0].at.step(column), 0)]
    with printer.block(occurrences[0]):
        printer.counters[walk.position] = occurrences[1]
        for x in filter(is_shared_sum, walk.body.scalars):
            printer.value(x)
        held = [printer.value(value) for _, value in narrow]
        printer.line(meet)
        with printer.loop(column, is_shared=True):
            for (target, _), value in zip(wide, [printer.value(value) for _, value in wide]):
                printer.store(target, value)
        printer.line(meet)
        with printer.block(f"if (thread % {printer.lanes} == 0)"):
            for (target, _), value in zip(narrow, held):
                printer.store(target, value)
        printer.line(meet)


def job_of_walk(walk: Walk, order: Sorted) -> Job:
    stores, (column,) = [(target, value) for target, value in walk.body.stores if target], walk.body.loops
    is_by_element = _has_independent_columns(walk, stores)
    printer = Printer(lanes := 1 if is_by_element else lanes_for(column.extent, 1))
    if factor := _factor_of_scaling(walk, stores):
        printer.line(f"if ({printer.value(factor)} == 1) return;")
    ids, places, count = *map(printer.pointer, order), printer.word(walk.position.extent)
    items = printer.word(width := column.extent if is_by_element else 1)
    with printer.block(f"EACH(item, {count} * {items}, {lanes})"):
        printer.line(f"i64 first = u64(item) / u64({items}), row = {ids}[first], end = first + 1;")
        printer.line(f"if (first && {ids}[first - 1] == row) continue;")
        printer.line(f"while (end < {count} && {ids}[end] == row) ++end;")
        printer.counters[walk.row] = "row"
        if is_by_element:
            printer.counters[column] = printer.declare("i64", f"item - first * {items}")
        occurrences = "for (i64 k = first; k < end; ++k)", f"{places}[k]"
        if walk.repeats:
            printer.own_loops[walk.repeats], occurrences = occurrences, ("", f"{places}[first]")
        (_by_element if is_by_element else _by_row)(printer, walk, stores, occurrences)
    threads, reads = walk.position.extent * width * lanes, [*walk.body.reads(), *order]
    return Job("rows", walk, printer.text, printer.words, threads, reads, walk.writes())
