"""The ONNX form of each primitive, and of those of numpy's functions that the compiler has no form of."""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import loops, ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.tracing import Value, emit
from operators.core import arrays, checks, primitives
from operators.interchange.products import contract
from operators.math.functions import erf
from operators.optim import counters, policies, rates, rules
from operators.sparse import scatter, segments
from operators.tensor import twister
from operators.vision.window import Geometry
from workspace.compiler.ir.declined import fit, need
from workspace.compiler.ir.sizes import Dim, Dims, Size
from workspace.compiler.trace.recorder import Recorder
from workspace.compiler.trace.tensor import Tensor

Form = Callable[..., Any]  # it gets the trace's array module first

# The compiler's own forms of these serve ONNX too.
_AS_COMPILED = (
    *(arrays.from_sizes, arrays.host_number, arrays.placeholder, primitives.matmul, primitives.matmul_keeping_ties),
    *(contract, erf, Geometry.fold, Geometry.unfold),
)


def _of_values(function: Callable[..., Any]) -> Form:
    def form(xp: Any, *arguments: Any) -> Any:
        def lowered(x: Any) -> Any:
            return xp.value(x) if arrays.is_array(x) else xp.lowering.size(x) if isinstance(x, Size) else x

        return xp.stand_in(function(*map(lowered, arguments)))

    return form


def _measure(function: Callable[[Value], Any]) -> Form:
    return lambda xp, x: xp.lowering.symbol(function(xp.value(x)))


def _broadcast_shapes(xp: Any, *shapes: Dims) -> Dims:
    def common(a: Dim, b: Dim) -> Dim:
        if xp.facts.are_equal(a, b) or xp.facts.are_equal(b, 1):
            return a
        if xp.facts.are_equal(a, 1):
            return b
        if isinstance(a, Size) and isinstance(b, Size):
            first, second = xp.lowering.sizes((a, b))
            return xp.lowering.symbol(where(first == 1, second, first))
        fit(isinstance(a, Size) or isinstance(b, Size), "its shapes do not broadcast")
        return b if isinstance(a, Size) else a

    by_axis = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(functools.reduce(common, sizes) for sizes in by_axis)[::-1]


def _check_indices(xp: Any, ids: Any, count: Dim, of: str = "") -> None:
    xp.bounds[xp.lift(ids).node] = count  # so that they are not taken to count from the end


def _segment_ids(xp: Any, lengths: Tensor, total: Dim) -> Tensor:
    _check_indices(xp, ids := _of_values(ragged.segment_ids)(xp, lengths, total), lengths.shape[0])
    return ids


def _distinct_ids(xp: Any, ids: Tensor) -> tuple[Tensor, Tensor]:
    distinct, _, positions = map(xp.stand_in, ragged.unique(xp.value(ids.ravel())))
    return distinct, positions.astype(np.int32).reshape(ids.shape)


def _scatter_add(xp: Any, target: Tensor, ids: Any, rows: Any) -> None:
    terms = rows.reshape(ids.size, *target.shape[1:])
    target[...] = _of_values(ragged.scatter_rows)(xp, target, ids.ravel(), terms, "add")


def _assign_rows(xp: Any, table: Tensor, ids: Any, rows: Any) -> None:
    table[...] = _of_values(ragged.assign_rows)(xp, table, ids, rows)


def _scale_rows(xp: Any, table: Tensor, ids: Tensor, factor: Any) -> None:
    if (known := xp.value(factor).known) is None or known != 1:
        factors = xp.full((ids.size, *table.shape[1:]), factor, table.dtype)
        table[...] = _of_values(ragged.scatter_rows)(xp, table, ids, factors, "mul")


def _update_rows(xp: Any, rule: rules.Rule, tables: Sequence[Any], ids: Any, *given: Any, widens: bool = True) -> Any:
    """As if one id were updated after another: each turn of a loop takes the next occurrence of every id."""
    count = xp.lowering.symbol(Value(np.int64, [1]))  # of the ids of a turn
    rows = [xp.tensor(xp.graph.fresh("input", (), (count, *x.shape[1:]), x.dtype)) for x in (*tables, *given)]
    results = list(map(xp.lift, rule(*(rules.widened(x, tables[0]) if widens else x for x in rows))))
    results[: len(tables)] = [xp.broadcast_to(y.astype(x.dtype), x.shape) for x, y in zip(rows, results[: len(tables)])]
    if len(given) == 1 and [y.node for y in results] == [rows[1].node]:
        _assign_rows(xp, tables[0], ids.ravel(), given[0])
        return []
    (distinct, _, slots), sources = ragged.unique(xp.value(ids.ravel())), list(map(xp.value, given))

    def turn(number: Value, carried: list[Value]) -> tuple[Value, list[Value], list[Value]]:
        pending, *held = carried
        now, first, _ = ragged.unique(t.take(slots, pending))
        positions = t.take(pending, first)
        values = [*(t.take(x, now) for x in held[: len(tables)]), *(t.take(x, positions) for x in sources)]
        inner = xp.lowering.given({x.node: value for x, value in zip(rows, values)}, count, now.dim(0))
        targets = [now] * len(tables) + [positions] * (len(results) - len(tables))
        later = t.compress(pending, ragged.occurrences(first, pending.dim(0)) == 0)
        written = map(ragged.scatter_rows, held, targets, (inner.whole(y.node) for y in results))
        return t.vector(later.dims) > 0, [later, *written], []

    others = [xp.value(xp.zeros((ids.size, *y.shape[1:]), y.dtype)) for y in results[len(tables) :]]
    start = [t.arange(slots.dim(0)), *(t.take(xp.value(x), distinct) for x in tables), *others]
    _, *held = loops.loop(turn, start, t.vector(slots.dims) > 0)
    for table, new in zip(tables, held):
        table[...] = xp.stand_in(ragged.scatter_rows(xp.value(table), distinct, new))
    return [xp.stand_in(t.like(y, x)) for x, y in zip(others, held[len(tables) :])]


def _count_in(xp: Any, counter: Tensor, least: int = 0) -> Any:
    return arrays.host_number(counter)  # type: ignore[arg-type]


def _rate_at(xp: Any, counter: Tensor, policy: str, arguments: Mapping[str, Any], context: Any) -> Tensor:
    return xp.full((), arguments["base_lr"] * policies.curve_of(policy, arguments)(_count_in(xp, counter)), np.float32)


def _running_sum(xp: Any, x: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    x = x.astype(np.cumsum(np.zeros(1, x.dtype), dtype=dtype).dtype)
    return _of_values(t.cumsum)(xp, x.ravel() if axis is None else x, axis or 0)


def _nonzero(xp: Any, x: Tensor) -> Tensor:
    places = _of_values(lambda x: t.compress(t.arange(x.dim(0)), cast(x, bool)))(xp, x.ravel())
    _check_indices(xp, places, x.size)
    return places


def _order(xp: Any, x: Any, axis: int = -1, kind: str | None = None) -> Any:
    """TopK is stable. A second pass moves NaN behind infinity, as numpy has it."""
    need(x.dtype != np.uint64, "it sorts uint64")
    is_real = x.dtype.kind == "f"
    keys = np.where(np.isnan(x), -np.inf, -x) if is_real else -1 - x.astype(np.int64)
    places: Any = _of_values(lambda keys: t.top(keys, keys.dim(axis), axis % x.ndim)[1])(xp, keys)
    _check_indices(xp, places, x.shape[axis])
    if not is_real:
        return places
    return np.take_along_axis(places, _order(xp, np.isnan(np.take_along_axis(x, places, axis)), axis), axis)


def _item(xp: Any, x: Tensor, index: Any) -> Tensor:
    if isinstance(index, Tensor) and index.dtype == bool:
        fit(index.shape == x.shape[: index.ndim], "its mask has another shape")
        x, index = x.reshape(index.size, *x.shape[index.ndim :]), _nonzero(xp, index)
    return Recorder.rule_for(xp, np.ndarray.__getitem__)(x, index)


def _fraction_and_exponent(xp: Any, x: Any) -> tuple[Any, Any]:
    """The logarithm may be rounded across a power of two, so the powers beside it are compared."""
    below = np.floor(np.log2(abs(x)))
    exponent = np.where(np.isfinite(below), below + (abs(x) >= np.exp2(below)) + (abs(x) >= np.exp2(below + 1)), 0)
    return x / np.exp2(exponent), exponent.astype(np.int32)


def _drawn(xp: Any, context: Any, shape: Dims, dtype: Any, draw: Any, a: Any = 0.0, b: Any = 1.0) -> Any:
    """The distribution is the operator's, but the numbers are the runtime's own."""
    like = xp.value(xp.zeros(shape, np.float64 if draw is twister.whole else np.float32))
    x = xp.stand_in(emit("RandomNormalLike" if draw is twister.normal else "RandomUniformLike", like))
    if draw is twister.whole:
        return np.minimum(np.floor(x * (b - a + 1)) + a, b).astype(dtype)
    return (x < a if draw is twister.chance else x * (b if draw is twister.normal else b - a) + a).astype(dtype)


_FORMS: dict[Any, Form] = {
    arrays.broadcast_shapes: _broadcast_shapes,
    checks.check_indices: _check_indices,
    checks.check_lengths: lambda xp, lengths, total, of="": checks.check_rank(lengths, 1),
    counters.advance: lambda xp, counter, *mutexes: counter + 1,
    counters.count_in: _count_in,
    np.argsort: _order,
    np.sort: lambda xp, x, axis=-1: np.take_along_axis(x, _order(xp, x, axis), axis),
    np.cumsum: _running_sum,
    np.flatnonzero: _nonzero,
    np.ndarray.__getitem__: _item,
    np.frexp: _fraction_and_exponent,
    np.ldexp: lambda xp, x, exponent: x * np.exp2(exponent.astype(x.dtype)),
    primitives.assign_rows: _assign_rows,
    primitives.distinct_ids: _distinct_ids,
    primitives.scatter_add: _scatter_add,
    primitives.segment_ids: _segment_ids,
    primitives.segment_max: _of_values(ragged.segment_max),
    rates.rate_at: _rate_at,
    rules.update_rows: _update_rows,
    scatter.scale_rows: _scale_rows,
    segments.id_count: _measure(ragged.id_count),
    segments.total_length: _measure(ragged.total_length),
    twister.drawn: _drawn,
}


def form_of(function: Any, is_primitive: bool = False) -> Form | None:
    """None leaves it to the compiler's tracer. A primitive that is not named here is traced through."""
    if function in _FORMS or function in _AS_COMPILED or not is_primitive:
        return _FORMS.get(function)
    return lambda xp, *arguments, **keywords: inspect.unwrap(function)(*arguments, **keywords)
