"""A long reduction is taken in blocks, whose results are reduced in turn. Threads can then share it, a block stays in
cache, and rounding errors stay small. The blocks depend on sizes alone."""

import math
from collections.abc import Callable

from workspace.compiler.ir.loops import WORD, Access, Affine, Expr, Nest, Reduction, Var, Work, affines, scalars
from workspace.compiler.ir.sizes import Dim, quotient, rounded_up, same
from workspace.compiler.plan.indexing import in_memory_order, load, new_array

_SHORT = 64  # terms that are never cut up
_SHORT_RUN = 32  # the lanes are better spent on a run of terms and on the results beside it together
_RUN_BLOCK = 4096  # terms that lie side by side
_NARROW, _NARROW_BLOCK, _WIDE_BLOCK = 128, 256, 64  # rows of terms, by their width


def _merged(summed: list[Var], term: Expr) -> list[Var]:
    places, merged = affines(scalars([term])), list[Var]()
    for var in summed:
        if merged and all(same(at.step(merged[-1]), at.step(var) * var.extent) for at in places):
            outer = merged.pop()
            var.extent, outer.extent = var.extent * outer.extent, 1
        merged.append(var)
    return merged


def _blocks_of(var: Var, length: Dim, term: Expr) -> Var:
    """Makes `var` count within a block, and returns the loop over the blocks."""
    blocks = Var(rounded_up(var.extent, length))
    for x in scalars([term]):
        for at in affines([x]):
            if not same(step := at.step(var), 0):
                moved = Affine(at.start, (*at.terms, (blocks, step * length)))
                x.detail = x.detail._replace(at=moved) if x.op == "load" else moved
    if quotient(var.extent, length) is None:
        left, most = Expr("index", (), WORD, Affine(var.extent, ((blocks, -length),))), Expr("number", (), WORD, length)
        var.bounds = Expr("number", (), WORD, 0), Expr("minimum", [left, most], WORD)
    var.extent = length
    return blocks


def _first_round(order: list[Var], summed: list[Var], term: Expr) -> list[Var]:
    """The loops that are reduced first. It may add one to `order`, and to `summed`."""
    is_one_run = summed == order[-1:]  # so that a length that changes leaves no guard here
    if not is_one_run and math.prod(var.extent for var in summed) <= _SHORT:
        return list(summed)
    candidates = (
        summed[:-1] if summed[1:] and summed[-1] is order[-1] and summed[-1].extent < _SHORT_RUN else list(summed)
    )
    width = math.prod(var.extent for var in order[order.index(candidates[-1]) + 1 :])
    block = _RUN_BLOCK if candidates[-1] is order[-1] else _NARROW_BLOCK if width <= _NARROW else _WIDE_BLOCK
    taken: list[Var] = []
    for var in reversed(candidates):
        size = math.prod(other.extent for other in taken)
        if size * var.extent > 2 * block:
            if 4 * size > block:
                break
            order.insert(order.index(var), blocks := _blocks_of(var, block // size, term))
            summed.insert(summed.index(var), blocks)
            return [var, *taken]
        taken.insert(0, var)
    return taken


def lower_reduction(
    function: str, term: Expr, loops: list[Var], summed: list[Var], add: Callable[[Work], None]
) -> Access:
    """Reduces over `summed`, which are among `loops`. Returns where the result lies."""
    order = in_memory_order(loops, term)
    summed = _merged([var for var in order if var in summed], term)
    order = [var for var in order if not same(var.extent, 1) or var in summed]
    first = _first_round(order, summed, term)
    kept = [var for var in order if var not in first]
    target = new_array(kept, term)
    add(
        Nest(
            kept, [(target, Expr("reduce", [term], term.dtype, Reduction(function, tuple(first), order[-1] in first)))]
        )
    )
    if not (later := {var: Var(var.extent) for var in summed if var not in first}):
        return target
    partial = Affine(0, tuple((later.get(x, x) if isinstance(x, Var) else x, step) for x, step in target.at.terms))
    return lower_reduction(
        function, load(Access(target.buffer, partial)), [later.get(var, var) for var in kept], [*later.values()], add
    )
