"""Joins the one map that reads a result to the work that makes it, so that the result itself never goes to memory."""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence

from workspace.compiler.ir.loops import (
    Access,
    Affine,
    Buffer,
    Epilogue,
    Expr,
    Matrices,
    MinimalFilter,
    Nest,
    Product,
    Var,
    Work,
    affines,
    combined,
    indirect,
)
from workspace.compiler.ir.sizes import Dim, hint, same
from workspace.compiler.plan.indexing import coalesced, strides_of


def _loops_along(nest: Nest, source: Buffer, shape: Sequence[Dim]) -> list[list[Var]] | None:
    """The nest's loops over each axis of the source, if it reads every element once."""
    at, *others = (load.at for load in nest.loads if load.buffer is source)
    loops = sorted((var for var in nest.loops if not same(var.extent, 1)), key=lambda var: -hint(at.step(var)))
    is_alike = all(same(other.step(var), at.step(var)) for other in others for var in loops)
    is_whole = all(map(same, map(at.step, loops), strides_of([var.extent for var in loops])))
    if not (is_alike and is_whole and all(same(x.start, 0) for x in (at, *others))):
        return None
    axes: list[list[Var]] = []
    for size in shape:
        axes.append(own := list[Var]())
        while not same(math.prod(var.extent for var in own), size):
            if not loops:
                return None
            own.append(loops.pop(0))
    return None if loops else axes


def _is_plain_map(work: Work) -> bool:
    if not isinstance(work, Nest) or work.in_turn or work.once or work.checks or len(work.stores) != 1:
        return False
    (target, _), found = work.stores[0], {x.op for x in work.scalars}
    return target is not None and not any(indirect(target.at)) and found.isdisjoint(("reduce", "index", "clamp"))


def _with_epilogue(work: Product | MinimalFilter, nest: Nest) -> Work | None:
    order = (1, 0, 2) if isinstance(work, Product) and work.rows_first else (0, 1, 2)
    (target, value), axes = nest.stores[0], _loops_along(nest, work.out, [work.as_matrices[i] for i in order])
    if axes is None or target is None:
        return None

    def as_matrices(x: Access) -> Matrices:
        return Matrices(x.buffer, x.at.start, *(coalesced((v.extent, x.at.step(v)) for v in axes[i]) for i in order))

    loads = {x: x.detail for x in nest.scalars if x.op == "load"}
    operands = {x: as_matrices(access) for x, access in loads.items() if access.buffer is not work.out}
    out, kinds = as_matrices(target), {x.dtype.kind for x in (*loads, value)}
    for x in out, *operands.values():
        if x.batch[1:] or len(x.depth) != 1 or not (same(step := x.depth[0][1], 1) or (same(step, 0) and x is not out)):
            return None
    if "b" in kinds or any(x.dtype != access.buffer.dtype for x, access in loads.items()):
        return None
    epilogue = Epilogue(value, operands, out)
    return dataclasses.replace(work, out=target.buffer, epilogue=epilogue, origin=nest.origin, family=nest.family)


def _with_window(work: Nest, nest: Nest) -> Work | None:
    """A reduction whose lanes are its results, such as a depthwise convolution, is computed within the map."""
    (source, total), (target, value) = work.stores[0], nest.stores[0]
    if source is None or total.op != "reduce" or total.detail.is_along_memory or not work.loops:
        return None
    if any(var.bounds for var in total.detail.loops) or any(any(indirect(at)) for at in affines(work.scalars)):
        return None
    axes = _loops_along(nest, source.buffer, [var.extent for var in work.loops])
    if axes is None or [var for own in axes for var in own] != [x for x in nest.loops if not same(x.extent, 1)]:
        return None
    places = {
        var: Affine(0, tuple(zip(own, strides_of([x.extent for x in own])))) for var, own in zip(work.loops, axes)
    }

    def moved(at: Affine) -> Affine:
        return combined(((places.get(term, Affine.of(term)), step) for term, step in at.terms), at.start)  # type: ignore[arg-type]

    copies: dict[Expr, Expr] = {}
    for x in [*work.scalars, *nest.scalars]:
        detail = x.detail
        if x.op in ("load", "index"):
            detail = detail._replace(at=moved(detail.at)) if x.op == "load" else moved(detail)
        is_total = x.op == "load" and detail.buffer is source.buffer
        copies[x] = copies[total] if is_total else Expr(x.op, [copies[y] for y in x.operands], x.dtype, detail)
    return Nest(nest.loops, [(target, copies[value])], origin=nest.origin, family=nest.family)


def _joined(work: Work, nest: Nest) -> Work | None:
    if isinstance(work, MinimalFilter) or (isinstance(work, Product) and work.is_frozen):
        return _with_epilogue(work, nest) if work.epilogue is None else None
    return _with_window(work, nest) if isinstance(work, Nest) and not work.in_turn else None


def with_epilogues(works: Sequence[Work]) -> list[Work]:
    """The joined work takes the map's place."""
    uses = Counter(x.memory for work in works for x in (*{*work.reads()}, *work.writes()))
    done, makers = list[Work | None](), dict[Buffer, int]()
    for work in works:
        if _is_plain_map(work):
            for source in dict.fromkeys(work.reads()):
                if (
                    source in makers
                    and uses[source] == 2
                    and (maker := done[makers[source]])
                    and isinstance(work, Nest)
                ):
                    later = [*filter(None, done[makers[source] + 1 :]), work]
                    changed, own = ({x.memory for each in some for x in each.writes()} for some in (later, [work]))
                    is_safe = changed.isdisjoint(x.memory for x in maker.reads())
                    if is_safe and own.isdisjoint(x.memory for x in work.reads()) and (joined := _joined(maker, work)):
                        done[makers[source]], work = None, joined
                        break
        if len(writes := work.writes()) == 1 and not (work.once or work.checks):
            out = writes[0]
            makers |= {out: len(done)} if out.home is None and not (out.is_kept or out.shares) else {}
        done.append(work)
    return list(filter(None, done))
