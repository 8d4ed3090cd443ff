"""Checks of ids, sums over segments and updates of a table's rows, on stand-ins. Each stays one node."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.core.checks import check_indices, check_lengths, check_rank
from operators.core.primitives import distinct_ids, scatter_add, segment_ids, segment_max, segment_sum, sum_picks
from operators.math.totals import sum_of_squares
from operators.optim.rules import Rule, update_rows, widened
from operators.sparse.scatter import scale_rows
from operators.sparse.segments import id_count, total_length
from workspace.compiler.ir.declined import SIZED_BY_VALUES, NotYetComputed, need
from workspace.compiler.ir.graph import MOST_MERGED, Call, Node, Update, reachable
from workspace.compiler.ir.sizes import Dim, quotient, same
from workspace.compiler.trace.rearranging import checked_against
from workspace.compiler.trace.recorder import Recorder, traces
from workspace.compiler.trace.tensor import Tensor

UNKNOWN = "unknown"  # begins the name of a size that depends on values, and so is never evaluated


def _distinct(ids: Any) -> Any:
    return distinct_ids(ids)[0]


def _positions(ids: Any) -> Any:
    return distinct_ids(ids)[1]


def _sums(rows: Any, ids: Any) -> Any:
    distinct, positions = distinct_ids(ids)
    return segment_sum(rows, positions, len(distinct))


def _is(x: Any, function: Any) -> bool:
    return isinstance(x, Tensor) and x.node.op == "opaque" and x.node.detail is function


@traces(distinct_ids)
def _(xp: Recorder, ids: Tensor) -> tuple[Tensor, Tensor]:
    """Nothing is computed: an update of the distinct rows by their summed gradients finds the repeats itself."""
    need(ids.ndim == 1 and ids.size > 1 and (xp.on_gpu or ids.size <= MOST_MERGED), SIZED_BY_VALUES)
    count = xp.facts.symbol(f"{UNKNOWN}{ids.node.number}", 2)
    positions = xp.graph.node("opaque", [ids.node], ids.shape, np.int32, _positions)
    xp.bounds[positions] = count
    return xp.tensor(xp.graph.node("opaque", [ids.node], (count,), ids.dtype, _distinct)), xp.tensor(positions)


@traces(id_count)
def _(xp: Recorder, ids: Tensor) -> Dim:
    if _is(ids, _positions):
        return xp.bounds[ids.node]
    return xp.measured(id_count, ids.node)


@traces(total_length)
def _(xp: Recorder, lengths: Tensor) -> Dim:
    source = lengths.node.behind_reshapes()
    for check in xp.checks:
        if check.op == "call" and check.operands[0] is source:
            return check.detail.numbers[0]
    if (each := source.behind_views()).op == "number" and each.detail >= 0:
        return each.detail * source.size
    return xp.measured(total_length, source)


@traces(check_indices)
def _check_ids(xp: Recorder, given: Any, count: Dim, of: str = "") -> None:
    ids: Any = xp.tensor(given.node.operands[0]) if _is(given, _distinct) else xp.lift(given)
    if (bound := checked_against(xp, ids.node)) is None or bound > count:
        need(ids.dtype.kind in "iu" and (count > 0 or ids.size == 0), "an id is out of range")
        source = xp.tensor(ids.node.behind_reshapes())  # so that one check serves every shape of these ids
        xp.check((source.astype(np.int64).astype(np.uint64) < xp.asarray(count, np.uint64)).node, is_error=True)
        xp.bounds[source.node] = count


def _offsets(xp: Recorder, lengths: Any, total: Dim) -> Node:
    check_rank(lengths, 1)
    if not xp.can_check(source := xp.lift(lengths).node.behind_reshapes()):
        raise NotYetComputed("it checks a value that it has computed")
    offsets = xp.graph.node("call", [source], (source.size + 1,), np.int64, Call("offsets", (total,), checks=True))
    xp.checks[offsets] = None
    xp.errors.add(offsets)
    return offsets


@traces(check_lengths)
def _(xp: Recorder, lengths: Tensor, total: Dim, of: str = "") -> None:
    _offsets(xp, lengths, total)


@traces(segment_ids)
def _(xp: Recorder, lengths: Tensor, total: Dim) -> Tensor:
    offsets = _offsets(xp, lengths, total)
    need(lengths.size < 2**31, "it has too many segments")
    ids = xp.graph.node("call", [offsets], (total,), np.int32, Call("segment_ids"))
    xp.bounds[ids] = lengths.size
    return xp.tensor(ids).astype(np.int64)


def offsets_behind(ids: Any) -> Node | None:
    """Where each segment starts, if these segment ids came from lengths."""
    made = (
        ids.node.operands[0] if isinstance(ids, Tensor) and ids.node.op == "map" and ids.node.detail == "cast" else None
    )
    return made.operands[0] if made and made.op == "call" and made.detail.kernel == "segment_ids" else None


def _scattered(xp: Recorder, slices: Tensor, ids: Any, axis: int, count: Dim) -> Tensor:
    shape = (*slices.shape[:axis], count, *slices.shape[axis + 1 :])
    return xp.tensor(xp.graph.node("scatter", [xp.lift(ids).node, slices.node], shape, slices.dtype, axis))


@traces(segment_sum)
def _(xp: Recorder, given: Any, segments: Any, count: Dim) -> Tensor:
    rows = xp.lift(given)
    shape = (count, *rows.shape[1:])
    if _is(segments, _positions) and same(count, xp.bounds[segments.node]):
        return xp.tensor(xp.graph.node("opaque", [rows.node, *segments.node.operands], shape, rows.dtype, _sums))
    if (offsets := offsets_behind(segments)) and offsets.size == count + 1 and rows.size != 0:
        return xp.tensor(xp.graph.node("segments", [rows.node, offsets], shape, rows.dtype, "add"))
    ids = xp.lift(segments)
    if rows.size != 0 and ids.shape == rows.shape[:1] and not any(x in xp.actual for x in reachable([ids.node])):
        return _scattered(xp, rows, ids, 0, count)  # a fixed pattern, as in resizing, and not the rows of a table
    _add_rows(xp, total := xp.zeros(shape, rows.dtype), segments, rows)
    return total


@traces(sum_of_squares)
def _(xp: Recorder, x: Any) -> Any:
    """Of the summed gradients of distinct ids, it takes a walk that finds the repeats and changes no table."""
    if not _is(x, _sums):
        return inspect.unwrap(sum_of_squares)(x)
    (rows, ids), graph = x.node.operands, xp.graph
    need(checked_against(xp, ids) is not None and rows.size != 0 and x.dtype != np.float16, SIZED_BY_VALUES)
    matrix = xp.tensor(rows).reshape(ids.size, -1).node
    sums: Any = xp.tensor(graph.fresh("given", [matrix], matrix.shape, x.dtype))
    walk = graph.fresh("update", [ids, (sums * sums).sum(1).node], (), bool, Update((), merges=True))
    return xp.tensor(graph.fresh("result", [walk], ids.shape, x.dtype, 0)).sum()


@traces(segment_max)
def _(xp: Recorder, rows: Tensor, segments: Tensor, count: Dim) -> Tensor:
    shape, width = (count, *rows.shape[1:]), math.prod(rows.shape[1:])
    if (offsets := offsets_behind(segments)) and offsets.size == count + 1 and rows.size != 0:
        return xp.tensor(xp.graph.node("segments", [rows.node, offsets], shape, rows.dtype, "maximum"))
    largest = xp.full((count, width), -math.inf, rows.dtype)
    _update(xp, lambda old, new: (np.maximum(old, new),), [largest], segments, rows.reshape(rows.shape[0], width))
    return largest.reshape(shape)


@traces(scatter_add)
def _add_rows(xp: Recorder, target: Tensor, ids: Any, rows: Any) -> None:
    need(isinstance(target, Tensor), "it writes into an array that is no stand-in")
    width = math.prod(target.shape[1:])
    table, terms = target.reshape(target.shape[0], width), xp.lift(rows).reshape(ids.size, width)
    _update(xp, lambda old, term: (old + term,), [table], xp.lift(ids), terms, widens=False, checks=False)


@traces(scale_rows)
def _(xp: Recorder, table: Tensor, ids: Tensor, factor: Any) -> None:
    """A factor that is 1 is expected to stay so."""
    if xp.on_gpu or not (xp.can_check(factor.node) and xp.expects((factor == 1).node, False) and factor == 1):
        rows = table.reshape(table.shape[0], math.prod(table.shape[1:]))
        _update(xp, lambda old: (old * factor,), [rows], ids, widens=False)


@traces(sum_picks)
def _(xp: Recorder, slices: Tensor, ids: Tensor, count: Dim) -> Tensor:
    outer, _, width = slices.shape
    if outer != 1 and slices.size != 0:
        return _scattered(xp, slices, ids, 1, count)
    total = xp.zeros((outer, count, width), slices.dtype)
    if outer == 1:
        _add_rows(xp, total[0], ids, slices)
    return total


@traces(update_rows)
def _update(
    xp: Recorder, rule: Rule, tables: Sequence[Any], indices: Any, *given: Any, widens: bool = True, checks: bool = True
) -> list[Any]:
    graph, merges = xp.graph, _is(indices, _distinct)
    if checks:
        _check_ids(xp, indices, tables[0].shape[0])
    ids, sources = indices.node.operands[0] if merges else indices.ravel().node, [xp.lift(x).node for x in given]
    if merges:
        need(all(_is(x, _sums) and x.node.operands[1] is ids for x in given), SIZED_BY_VALUES)
        sources = [x.operands[0] for x in sources]
    rows = [graph.fresh("row", [x.node], (ids.size, x.shape[1]), x.dtype) for x in tables]
    arguments: list[Any] = [
        xp.tensor(x) for x in (*rows, *(graph.fresh("given", [x], x.shape, x.dtype) for x in sources))
    ]
    results = [xp.lift(x) for x in rule(*(widened(x, tables[0]) if widens else x for x in arguments))]
    values = [graph.broadcast(graph.cast(x.node, row.dtype), row.shape) for x, row in zip(results, rows)]
    others = results[len(tables) :]
    if ids.size == 0 or tables[0].size == 0:
        need(ids.size == 0 or all(x.size == 0 for x in tables), "it updates the state of rows that are empty")
        return [xp.zeros(x.shape, x.dtype) for x in others]
    widths = {x.shape[1] for x in (*rows, *(x.node for x in others)) if len(x.shape) > 1} - {1}
    need(all(quotient(width, rows[0].shape[1]) in (1, 2) for width in widths), "its rule gives rows of another width")
    in_place = tuple(x.node.behind_reshapes() in xp.updatable for x in tables)
    update = graph.fresh("update", [ids, *rows, *values, *(x.node for x in others)], (), bool, Update(in_place, merges))
    if any(in_place):
        xp.effects[update] = None
    for position, table in enumerate(tables):
        table.assign(graph.fresh("result", [update], table.shape, table.dtype, position))
    if merges:  # they would have a row for each distinct id
        return [xp.tensor(graph.fresh("opaque", (), (indices.size, *x.shape[1:]), x.dtype)) for x in others]
    return [xp.tensor(graph.fresh("result", [update], x.shape, x.dtype, i)) for i, x in enumerate(others, len(tables))]
