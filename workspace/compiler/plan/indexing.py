"""Turns a node, at an index made of loop counters, into a scalar expression over memory.

An index stays affine through a reshape if each counter falls within one axis of the source. One that straddles two is
split into two loops, and the expression is built again. Loops that turn out to be one are merged when they are printed.
"""

import functools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from workspace.compiler.ir.graph import Along, Node
from workspace.compiler.ir.loops import WORD, Access, Affine, Axes, Buffer, Expr, Var, affines, combined, scalars
from workspace.compiler.ir.sizes import Dim, Dims, hint, quotient, same, text_of

Index = tuple[Affine, ...]
Built = TypeVar("Built")


class _Split(Exception):
    def __init__(self, var: Var, outer: Dim, inner: Dim) -> None:
        self.var, self.extents = var, [outer, inner]


class _Irregular(Exception):
    pass


def strides_of(shape: Sequence[Dim]) -> list[Dim]:
    strides: list[Dim] = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


def coalesced(axes: Iterable[tuple[Dim, Dim]]) -> Axes:
    merged: list[tuple[Dim, Dim]] = []
    for extent, stride in axes:
        if merged and same(merged[-1][1], extent * stride):
            merged[-1] = merged[-1][0] * extent, stride
        elif not same(extent, 1):
            merged.append((extent, stride))
    return tuple(merged)


class Layout(NamedTuple):
    """Where a tensor lies. One of its axes may be several in memory."""

    buffer: Buffer
    axes: tuple[Axes, ...]
    start: Dim = 0

    @classmethod
    def in_order(cls, buffer: Buffer, shape: Dims) -> "Layout":
        return cls(buffer, tuple(coalesced([axis]) for axis in zip(shape, strides_of(shape))))

    @classmethod
    def of(cls, access: Access, axes: Sequence[Sequence[Var]]) -> "Layout":
        factors = (coalesced((var.extent, access.at.step(var)) for var in axis) for axis in axes)
        return cls(access.buffer, tuple(factors), access.at.start)

    def joined(self, first: int = 0, end: int | None = None) -> Axes:
        return coalesced(factor for axis in self.axes[first:end] for factor in axis)

    @property
    def is_whole(self) -> bool:
        """It is all of its buffer, in order."""
        (extent, stride), *others = self.joined() or [(1, 1)]
        return not others and same(stride, 1) and same(self.start, 0) and same(extent, self.buffer.size)

    def at(self, index: Index) -> Access:
        parts = (part for axis, position in zip(self.axes, index) for part in _in_memory(position, axis))
        return Access(self.buffer, combined(parts, self.start))


def flattened(index: Sequence[Affine], shape: Sequence[Dim]) -> Affine:
    return combined(zip(index, strides_of(shape)))


def _unflattened(flat: Affine, shape: Sequence[Dim]) -> list[Affine]:
    strides = strides_of(shape)
    terms: list[list[tuple[Var | Expr, Dim]]] = [[] for _ in shape]
    for term, factor in flat.terms:
        axis = next(axis for axis, stride in enumerate(strides) if abs(hint(factor)) >= hint(stride))
        if (step := quotient(factor, strides[axis])) is None:
            raise _Irregular
        if axis and abs(hint(step)) * (hint(term.extent) - 1) >= hint(shape[axis]):
            inner = quotient(shape[axis], step if hint(step) > 0 else -step)
            outer = None if term.rigid or inner is None else quotient(term.extent, inner)
            if isinstance(term, Expr) or inner is None or outer is None:
                raise _Irregular
            raise _Split(term, outer, inner)
        terms[axis].append((term, step))
    index, rest = [], flat.start
    for own, size, stride in zip(terms, shape, strides):
        index.append(Affine(start := rest // stride, tuple(own)))
        rest = rest - start * stride
        low, high = index[-1].span()
        if len(index) > 1 and (low < 0 or high >= size):
            raise _Irregular
    return index


def _by_division(flat: Affine, shape: Sequence[Dim]) -> list[Affine]:
    position, index = Expr("index", (), WORD, flat), []
    for size, stride in zip(shape, strides_of(shape)):
        above = Expr("quotient", [position, Expr("number", (), WORD, stride)], WORD)
        index.append(clamped(Expr("rest", [above, Expr("number", (), WORD, size)], WORD), size))
    return index


def _cut(flat: Affine, shape: Sequence[Dim]) -> list[Affine]:
    if len(shape) < 2:
        return [flat][: len(shape)]
    try:
        return _unflattened(flat, shape)
    except _Irregular:
        return _by_division(flat, shape)


def _in_memory(position: Affine, axes: Axes) -> Iterable[tuple[Affine, Dim]]:
    return zip(_cut(position, [extent for extent, _ in axes]), (stride for _, stride in axes))


def clamped(position: Expr, size: Dim) -> Affine:
    """Ids have been checked. The clamp keeps memory safe if another thread feeds new ones meanwhile."""
    return Affine.of(Expr("clamp", [position], WORD, size))


def _reshaped(index: Index, shape: Dims, source: Dims, cut: Callable[..., list[Affine]]) -> Index:
    """Only the axes that the reshape joins or cuts are flattened."""
    result = [Affine()] * len(source)
    new, old = ([axis for axis, size in enumerate(sizes) if not same(size, 1)] for sizes in (shape, source))
    while new and old:
        ours, theirs = [new.pop(0)], [old.pop(0)]
        while not same(a := math.prod(shape[i] for i in ours), b := math.prod(source[i] for i in theirs)) and (
            new or old
        ):
            ours.append(new.pop(0)) if new and (hint(a) <= hint(b) or not old) else theirs.append(old.pop(0))
        flat = flattened([index[i] for i in ours], [shape[i] for i in ours])
        for axis, position in zip(theirs, cut(flat, [source[i] for i in theirs]) if theirs[1:] else [flat]):
            result[axis] = position
    return tuple(result)


def seen_through(view: Sequence[Along], index: Index) -> Index:
    return tuple(combined(((index[axis], step) for axis, step in steps), start) for start, steps in view)


def load(access: Access) -> Expr:
    return Expr("load", (), access.buffer.dtype, access)


class Indexer:
    """The expressions of one loop nest. `special` builds those of the nodes that are not inline by themselves."""

    def __init__(self, layouts: Mapping[Node, Layout], special: Callable[[Node, Index], Expr] | None = None) -> None:
        self._layouts, self._special = layouts, special
        self.at, self._flat = functools.cache(self._at), functools.cache(self._at_flat)

    def _at(self, node: Node, index: Index) -> Expr:
        if node in self._layouts:
            return load(self._layouts[node].at(index))
        op, operands = node.op, node.operands
        if op == "map":
            return _applied(node, [self.at(x, index) for x in operands])
        if op == "view":
            return self.at(operands[0], seen_through(node.detail, index))
        if op == "reshape":
            return self._through_reshape(node, index)
        if op == "pick":
            data, ids = operands[0], (self.at(x, index) for x in operands[1:])
            places = (
                _position(next(ids), size) if axis is None else index[axis]
                for axis, size in zip(node.detail, data.shape)
            )
            return self.at(data, tuple(places))
        if op in ("number", "count"):
            return Expr("number", (), node.dtype, node.detail) if op == "number" else Expr("index", (), WORD, index[0])
        return self._special(node, index) if self._special else self.at(operands[0], index)

    def _through_reshape(self, node: Node, index: Index) -> Expr:
        (source,) = node.operands
        if source not in self._layouts or len(self._layouts[source].joined()) > 1:
            try:
                return self.at(source, _reshaped(index, node.shape, source.shape, _unflattened))
            except _Irregular:
                if not self._lies_in_order(source):
                    return self.at(source, _reshaped(index, node.shape, source.shape, _cut))
        return self._flat(source, flattened(index, node.shape))

    def _lies_in_order(self, node: Node) -> bool:
        if node in self._layouts:
            return len(self._layouts[node].joined()) < 2
        is_plain = node.op in ("map", "reshape") and all(map(self._lies_in_order, node.operands))
        return is_plain or node.behind_views().size == 1

    def _at_flat(self, node: Node, flat: Affine) -> Expr:
        if layout := self._layouts.get(node):
            return load(Access(layout.buffer, combined(_in_memory(flat, layout.joined()), layout.start)))
        if node.op == "map":
            return _applied(node, [self._flat(x, flat) for x in node.operands])
        return (
            self._flat(node.operands[0], flat) if node.op == "reshape" else self.at(node, tuple(_cut(flat, node.shape)))
        )


def _position(id: Expr, size: Dim) -> Affine:
    is_counter = id.op == "index" and id.detail.span()[1] < size
    return id.detail if is_counter else clamped(id, size)


def _lie_in_a_row(parts: Sequence[Expr]) -> bool:
    def place(x: Expr, back: int) -> tuple[object, ...]:
        buffer, (start, terms) = x.detail
        steps = [(term.operands[0] if isinstance(term, Expr) else term, text_of(step)) for term, step in terms]
        return buffer, text_of(start - back), steps

    return all(x.op == "load" and x.dtype == x.detail.buffer.dtype for x in parts) and all(
        place(x, i) == place(parts[0], 0) for i, x in enumerate(parts)
    )


def _applied(node: Node, operands: list[Expr]) -> Expr:
    if node.detail == "joined" and operands[1:] and _lie_in_a_row(operands):
        return Expr("load", (), node.dtype, operands[0].detail)
    return (
        operands[0]
        if node.detail == "cast" and node.dtype == operands[0].dtype
        else Expr(node.detail, operands, node.dtype)
    )


def over(shape: Dims, build: Callable[[Index], Built], rigid: Collection[int] = ()) -> tuple[list[list[Var]], Built]:
    """The loops of each axis, and what `build` makes of their index. A `rigid` axis is always one loop."""
    extents = [[size] if axis in rigid or not same(size, 1) else [] for axis, size in enumerate(shape)]
    while True:
        axes = [[Var(extent, axis in rigid) for extent in own] for axis, own in enumerate(extents)]
        index = tuple(Affine(0, tuple(zip(axis, strides_of(own)))) for axis, own in zip(axes, extents))
        try:
            return axes, build(index)
        except _Split as split:
            axis = next(axis for axis, own in enumerate(axes) if split.var in own)
            at = axes[axis].index(split.var)
            extents[axis][at : at + 1] = split.extents


def _steps(at: Affine) -> dict[Var | Expr, Dim]:
    """A loop over ids is taken to step from one row to the next."""
    ids = ((term, step) for term, step in at.terms if isinstance(term, Expr))
    return {var: step for id, step in ids for own in affines(scalars([id])) for var, _ in own.terms} | dict(at.terms)


def in_memory_order(loops: Sequence[Var], value: Expr, target: Access | None = None) -> list[Var]:
    """Outermost first, as the target lies; or else as the largest of the loads that tell two loops apart."""
    loads = [_steps(x.detail.at) for x in scalars([value]) if x.op == "load"]
    loads.sort(key=lambda steps: -math.prod(hint(term.extent) for term in steps if isinstance(term, Var)))
    accesses = [dict(target.at.terms), *loads] if target else loads
    order: list[Var] = []
    for var in loops:
        place = len(order)
        for earlier in reversed(range(len(order))):
            pairs = ((abs(x[var]), abs(x[order[earlier]])) for x in accesses if var in x and order[earlier] in x)
            is_outer = next((own > other for own, other in pairs if own != other), None)
            if is_outer is False:
                break
            place = earlier if is_outer else place
        order.insert(place, var)
    return order


def new_array(loops: Sequence[Var], value: Expr) -> Access:
    """Memory that these loops fill in order."""
    extents = [var.extent for var in loops]
    return Access(Buffer(math.prod(extents), value.dtype), Affine(0, tuple(zip(loops, strides_of(extents)))))
