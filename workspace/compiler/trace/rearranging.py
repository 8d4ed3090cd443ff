"""numpy's indexing, joins and other functions that only move elements, on stand-ins."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from operators.core.arrays import broadcast_shapes, from_sizes, placeholder
from operators.core.primitives import assign_rows
from operators.optim.rules import update_rows
from workspace.compiler.ir.declined import SIZED_BY_VALUES, fit, need
from workspace.compiler.ir.graph import Along, Node
from workspace.compiler.ir.sizes import Dim, Dims, Size, hint
from workspace.compiler.trace.recorder import Recorder, traces
from workspace.compiler.trace.tensor import Tensor, as_shape


def _span(part: slice, size: Dim) -> tuple[Dim, Dim, int]:
    """The first position, how many there are, and the step."""
    step = 1 if part.step is None else int(part.step)
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def end(given: Any, default: Dim) -> Dim:
        if given is None:
            return default
        (position,) = as_shape([given])
        return max(position + size, low) if position < 0 else min(position, high)

    start, stop = end(part.start, low if step > 0 else high), end(part.stop, high if step > 0 else low)
    return start, max(((stop - start) * (1 if step > 0 else -1) + abs(step) - 1) // abs(step), 0), step


def _is_ids(item: Any) -> bool:
    return isinstance(item, (Tensor, np.ndarray, list))


def _spelt_out(x: Tensor, index: Any) -> list[Any]:
    """An item for each axis, and None for each new one."""
    items = list(index) if isinstance(index, tuple) else [index]
    at = next((i for i, item in enumerate(items) if item is Ellipsis), len(items))
    missing = x.ndim - sum(item is not None and item is not Ellipsis for item in items)
    need(missing >= 0, "it indexes too many axes")
    return [*items[:at], *[slice(None)] * missing, *items[at + 1 :]]


def _sliced(xp: Recorder, x: Tensor, items: Sequence[Any]) -> Tensor:
    graph, sizes = xp.graph, iter(x.shape)
    shape, alongs, inner, corner = list[Dim](), list[Along](), list[Dim](), list[tuple[Dim, Dim]]()
    for item in items:
        if item is None:
            shape.append(1)
            continue
        size = next(sizes)
        if isinstance(item, slice):
            start, count, step = _span(item, size)
            alongs.append(Along(start, ((len(shape), step),)))
            shape.append(count)
        else:
            fit(not isinstance(item, (bool, np.bool_)) and -size <= item < size, "an index is out of range")
            (start,), count, step = as_shape([item + size if item < 0 else item]), 1, 1
            alongs.append(Along(start))
        inner.append(count)
        corner.append((start, step))

    def backward(old: Node, new: Node) -> Node:
        piece = graph.reshape(new, tuple(inner))
        if piece.size == old.size:
            return graph.window(piece, old.shape, corner)  # all of it, perhaps reversed
        return graph.assemble(old.shape, [(piece, corner)], old)

    return x.viewed(lambda node: graph.view(node, tuple(shape), alongs), backward)


def checked_against(xp: Recorder, ids: Node) -> "Dim | None":
    """The bound that these ids are known to be below."""
    while ids not in xp.bounds:
        widens = ids.op == "map" and ids.detail == "cast" and np.can_cast(ids.operands[0].dtype, ids.dtype)
        if ids.op not in ("view", "reshape", "pick") and not widens:
            return None
        ids = ids.operands[0]
    return xp.bounds[ids]


def _in_range(xp: Recorder, given: Any, size: Dim) -> Node:
    ids: Any = xp.lift(given)
    need(ids.dtype.kind in "iu", SIZED_BY_VALUES)
    if (bound := checked_against(xp, ids.node)) is not None and bound <= size:
        return ids.node
    fit(size > 0 or ids.size == 0, "an index is out of range")
    ids = ids.astype(np.int64)
    xp.check(((ids >= -size) & (ids < size)).node, is_error=True)
    return xp.where(ids < 0, ids + size, ids).node


@traces(np.ndarray.__getitem__)
def _item(xp: Recorder, x: Tensor, index: Any) -> Tensor:
    items = _spelt_out(x, index)
    if not any(map(_is_ids, items)):
        return _sliced(xp, x, items)
    by_ids = [axis for axis, item in enumerate(items) if item is not None and not isinstance(item, slice)]
    data = _sliced(xp, x, [slice(None) if axis in by_ids else item for axis, item in enumerate(items)]).node
    ids = [_in_range(xp, items[axis], data.shape[axis]) for axis in by_ids]
    picked, others = broadcast_shapes(*(node.shape for node in ids)), [i for i in range(len(items)) if i not in by_ids]
    at = by_ids[0] if by_ids[-1] - by_ids[0] < len(by_ids) else 0  # numpy puts ids that stand apart first
    shape = (*(data.shape[i] for i in others[:at]), *picked, *(data.shape[i] for i in others[at:]))
    is_shuffled = data.op == "reshape" and data.operands[0].behind_reshapes().op == "view" and not data.in_rule
    if is_shuffled and 4 * hint(math.prod(shape)) > hint(data.size):
        data = xp.graph.node("packed", [data], data.shape, data.dtype)  # or each id would have to be divided up
    places = {axis: n + len(picked) * (n >= at) for n, axis in enumerate(others)}
    alongs = [Along.axis(at + axis) for axis in range(len(picked))]
    spread = [xp.graph.view(xp.graph.broadcast(node, picked), shape, alongs) for node in ids]
    return xp.tensor(xp.graph.node("pick", [data, *spread], shape, x.dtype, tuple(map(places.get, range(len(items))))))


def _fitted(xp: Recorder, value: Any, shape: Dims, dtype: np.dtype[Any]) -> Node:
    node = xp.asarray(value, dtype).node
    node = xp.graph.reshape(node, node.shape[max(len(node.shape) - len(shape), 0) :]) if node.size != 0 else node
    fit(broadcast_shapes(node.shape, shape) == shape, "it writes a value of another shape")
    return xp.graph.broadcast(node, shape)


@traces(np.ndarray.__setitem__)
def _(xp: Recorder, x: Tensor, index: Any, value: Any) -> None:
    items = _spelt_out(x, index)
    if not any(map(_is_ids, items)):
        part = _sliced(xp, x, items)
        return part.assign(_fitted(xp, value, part.shape, x.dtype))
    count = next((axis for axis, item in enumerate(items) if item is None or isinstance(item, slice)), len(items))
    need(
        all(isinstance(item, slice) and item == slice(None) for item in items[count:]),
        "it writes by ids on a later axis",
    )
    cells = [xp.tensor(_in_range(xp, item, size)) for item, size in zip(items[:count], x.shape)]
    ids: Any = cells[0]
    for cell, size in zip(cells[1:], x.shape[1:]):
        ids = ids.astype(np.int64) * size + cell.astype(np.int64)
    table = x.reshape(math.prod(x.shape[:count]), math.prod(x.shape[count:]))
    xp.bounds[ids.node] = table.shape[0]
    rows = xp.tensor(_fitted(xp, value, (*ids.shape, *x.shape[count:]), x.dtype)).reshape(ids.size, table.shape[1])
    xp.primitive(update_rows)(xp, lambda old, new: (new,), [table], ids, rows, widens=False)


@traces(assign_rows)
def _(xp: Recorder, table: Tensor, ids: Tensor, rows: Tensor) -> None:
    table[ids] = rows


@traces(np.take)
def _(xp: Recorder, data: Any, ids: Any, axis: int | None = None) -> Tensor:
    x = xp.lift(data) if axis is not None else xp.lift(data).ravel()
    return _item(xp, x, (*[slice(None)] * normalize_axis_index(axis or 0, x.ndim), ids)).copy()


@traces(np.take_along_axis)
def _(xp: Recorder, data: Any, ids: Any, axis: int) -> Tensor:
    index = [xp.arange(size).reshape(size, *[1] * (data.ndim - 1 - i)) for i, size in enumerate(data.shape)]
    index[axis] = ids
    return _item(xp, xp.lift(data), tuple(index))


@traces(np.broadcast_to)
def _broadcast(xp: Recorder, x: Tensor, shape: Any) -> Tensor:
    fit(broadcast_shapes(x.shape, as_shape(shape)) == as_shape(shape), "it broadcasts to a smaller shape")
    return x.viewed(lambda node: xp.graph.broadcast(node, as_shape(shape)))


@traces(np.expand_dims)
def _expanded(xp: Recorder, x: Tensor, axis: Any) -> Tensor:
    rank, sizes = x.ndim + (len(axis) if isinstance(axis, (tuple, list)) else 1), iter(x.shape)
    added = normalize_axis_tuple(axis, rank)
    return x.reshape([1 if i in added else next(sizes) for i in range(rank)])


@traces(np.ravel)
def _(xp: Recorder, x: Tensor) -> Tensor:
    return x.ravel()


@traces(np.copy)
def _(xp: Recorder, x: Tensor) -> Tensor:
    return x.copy()


@traces(np.concatenate)
def _joined(xp: Recorder, given: Sequence[Any], axis: int = 0) -> Tensor:
    parts = [xp.lift(x) for x in given]
    dtype, axis = np.result_type(*(x.dtype for x in parts)), normalize_axis_index(axis, parts[0].ndim)
    before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
    fit(all((x.shape[:axis], x.shape[axis + 1 :]) == (before, after) for x in parts), "its parts do not fit together")
    starts = list(itertools.accumulate((x.shape[axis] for x in parts), initial=0))
    corners = ([(0, 1)] * axis + [(start, 1)] + [(0, 1)] * len(after) for start in starts)
    pieces = [(x.astype(dtype).node, corner) for x, corner in zip(parts, corners)]
    return xp.tensor(xp.graph.assemble((*before, starts[-1], *after), pieces))


@traces(np.stack)
def _(xp: Recorder, parts: Sequence[Any], axis: int = 0) -> Tensor:
    first, *others = (_expanded(xp, xp.lift(x), axis) for x in parts)
    if not first.node.in_rule:
        return _joined(xp, [first, *others], axis)
    places: Any = xp.arange(len(parts)).reshape(-1, *[1] * (first.ndim - 1 - axis % first.ndim))
    for place, x in enumerate(others, 1):  # a rule is one map
        first = xp.where(places == place, x, first)
    return first


@traces(np.tile)
def _(xp: Recorder, x: Tensor, repeats: Any) -> Tensor:
    counts = as_shape(repeats)
    counts, sizes = (1,) * (x.ndim - len(counts)) + counts, (1,) * (len(counts) - x.ndim) + x.shape
    apart = _expanded(xp, x.reshape(sizes), tuple(range(0, 2 * len(sizes), 2)))
    copies = _broadcast(xp, apart, list(itertools.chain(*zip(counts, sizes))))
    return copies.reshape([count * size for count, size in zip(counts, sizes)]).copy()


@traces(np.repeat)
def _(xp: Recorder, x: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    need(isinstance(repeats, (int, np.integer, Size)), SIZED_BY_VALUES)
    x, axis = (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = _broadcast(xp, _expanded(xp, x, axis + 1), (*before, size, repeats, *after))
    return copies.reshape(*before, size * repeats, *after).copy()


def padded(xp: Recorder, x: Node, before: Dims, after: Dims, value: float) -> Node:
    shape = tuple(map(sum, zip(before, x.shape, after)))
    return xp.graph.assemble(shape, [(x, [(start, 1) for start in before])], xp.graph.number(value, x.dtype, shape))


@traces(np.pad)
def _(xp: Recorder, x: Tensor, widths: Any, mode: str = "constant", constant_values: float = 0) -> Tensor:
    before, after = map(tuple, np.broadcast_to(widths, (x.ndim, 2)).T.tolist())
    need(min(before + after, default=0) >= 0, "it pads by a negative width")
    if mode == "constant":
        return xp.tensor(padded(xp, x.node, before, after, constant_values))
    need(mode in ("edge", "reflect", "symmetric", "wrap"), f"it pads in the mode '{mode}'")
    for axis, pair in enumerate(zip(before, after)):
        x = x.take(xp.pad(np.arange(int(x.shape[axis])), pair, mode), axis) if any(pair) else x
    return x.copy()


@traces(np.full_like)
def _full_like(xp: Recorder, x: Tensor, value: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    return xp.full(x.shape if shape is None else shape, value, x.dtype if dtype is None else dtype)


for _function, _value in (np.zeros_like, 0), (np.empty_like, 0), (np.ones_like, 1):
    traces(_function)(lambda xp, x, *rest, _value=_value, **more: _full_like(xp, x, _value, *rest, **more))


@traces(placeholder)
def _(xp: Recorder, shape: Dims, dtype: Any) -> Tensor:
    return xp.zeros(shape, dtype)


@traces(from_sizes)
def _(xp: Recorder, sizes: Dims, dtype: Any) -> Tensor:
    return _joined(xp, [xp.full(1, size, dtype) for size in sizes])
