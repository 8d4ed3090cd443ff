"""The job of a loop nest. Each step of its loops is an item, which one thread takes, or a few if it has a long sum."""

import contextlib
import math

from workspace.compiler.cuda.jobs import Job
from workspace.compiler.cuda.printing import Printer, is_shared_sum, lanes_for
from workspace.compiler.ir.loops import Access, Affine, Buffer, Expr, Nest, Var, affines
from workspace.compiler.ir.sizes import Dim, same

_TERMS_PER_LANE = 2


def _merged(nest: Nest) -> dict[Var, Dim]:
    """The loops that threads share. Neighbours that step through memory as one are one, which saves a division."""
    places = [*affines(nest.scalars), *(target.at for target, _ in nest.stores if target)]
    extents: dict[Var, Dim] = {}
    for var in nest.loops:
        if var not in nest.in_turn and not same(extent := var.extent, 1):
            outer = next(reversed(extents), None)
            if outer and all(same(at.step(outer), at.step(var) * extent) for at in places):
                extent = extent * extents.pop(outer)
            extents[var] = extent
    return extents


def _lanes(nest: Nest) -> int:
    swept = [x.detail.loops[-1] for x in nest.scalars if is_shared_sum(x)]
    is_ragged = any(var.bounds and var.rigid for var in swept)  # a segment is summed in order
    return 1 if is_ragged or nest.in_turn else max((lanes_for(var.extent, _TERMS_PER_LANE) for var in swept), default=1)


def job_of_nest(nest: Nest) -> Job:
    extents, printer = _merged(nest), Printer(lanes := _lanes(nest))
    count = math.prod(extents.values())
    with printer.block(f"EACH(item, {printer.word(count)}, {lanes})"), contextlib.ExitStack() as inside:
        rest = "item"
        for var, extent in list(extents.items())[:0:-1]:
            above = printer.declare("i64", f"u64({rest}) / u64({(size := printer.word(extent))})")
            printer.counters[var], rest = printer.declare("i64", f"{rest} - {above} * {size}"), above
        printer.counters |= dict.fromkeys(list(extents)[:1], rest)
        for var in nest.in_turn:
            inside.enter_context(printer.loop(var))
        values = [printer.value(value) for _, value in nest.stores]
        inside.enter_context(printer.block(f"if (thread % {lanes} == 0)"))
        for (target, _), value in zip(nest.stores, values):
            if target is None:
                printer.line(f"if (!{value}) refuse(run, {printer.word(nest.origin)});")
            else:
                printer.store(target, value)
    name = "reduce" if any(x.op == "reduce" for x in nest.scalars) else "map" if nest.writes() else "check"
    return Job(name, nest, printer.text, printer.words, count * lanes, nest.reads(), nest.writes())


def job_of_copy(source: Buffer, target: Buffer, origin: int) -> Job:
    at = Affine.of(element := Var(source.size))
    value = Expr("load", (), source.dtype, Access(source, at))
    return job_of_nest(Nest([element], [(Access(target, at), value)], origin=origin))
