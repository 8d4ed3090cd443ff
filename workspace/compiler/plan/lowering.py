"""Turns each stored node into work on memory."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from workspace.compiler.ir.graph import INLINE, Node, reachable
from workspace.compiler.ir.loops import (
    Access,
    Affine,
    Buffer,
    Expr,
    Matrices,
    MinimalFilter,
    Named,
    Nest,
    Product,
    Reduction,
    Var,
    Walk,
    Work,
    combined,
    indirect,
)
from workspace.compiler.ir.sizes import Dim, has_symbols, hint, same
from workspace.compiler.plan.indexing import (
    Index,
    Indexer,
    Layout,
    clamped,
    in_memory_order,
    load,
    new_array,
    over,
    seen_through,
    strides_of,
)
from workspace.compiler.plan.reductions import lower_reduction
from workspace.compiler.plan.storing import Storage, choose_storage, source_of

_SMALL_RESULT = 1 << 16  # elements of a sum over samples, such as a weights' gradient, that threads share by samples
_FEW_ROWS = 32
_ANY_ID = 1 << 62
_SHARES = (8192, 16), (2048, 8)  # from each depth on


def _flat(axes: Sequence[Sequence[Var]]) -> list[Var]:
    return [var for axis in axes for var in axis]


class Lowering:
    """`layouts` starts with the nodes that are in memory already, and gains the others."""

    has_epilogues = True  # the back end can run them

    def __init__(self, layouts: Mapping[Node, Layout]) -> None:
        self.layouts = dict(layouts)
        self.works: list[Work] = []
        self.copies: dict[Node, Layout] = {}
        self._constants = {node for node, layout in layouts.items() if layout.buffer.is_constant}
        self._origin, self._once = 0, False
        self._in_order: Collection[Node] = ()
        self._results: dict[Node, list[Layout | None]] = {}

    def _add(self, work: Work) -> None:
        work.origin, work.once = self._origin, work.once or self._once
        if self._once:
            for buffer in work.writes():
                buffer.is_constant = True
        self.works.append(work)

    def lower_checks(self, checks: Collection[Node]) -> None:
        """Before anything else, so that they read nothing but inputs."""
        for node in checks:
            before = reachable(node.operands if node.op == "call" else [node], self.layouts.__contains__)
            own = self
            if steps := [x for x in before if x.op not in INLINE and x not in self.layouts]:
                own = type(self)(self.layouts)  # in memory of its own, which a refused run may spoil
                own.lower(choose_storage(steps))
            start, own._origin = 0 if steps else len(self.works), node.origin
            if node.op == "call":
                self.layouts[node] = own._call(node)
            else:
                axes, value = own._over(node)
                own._add(Nest(in_memory_order(_flat(axes), value), [(None, value)]))
            for work in own.works[start:]:
                work.checks = True
            self.works += own.works if steps else ()

    def lower(self, storage: Storage) -> None:
        self._in_order, self._live = storage.in_order, set(storage.live)
        for node in storage.live:
            is_fixed = not has_symbols((node.size, node.detail)) and node.op != "input"
            if node not in self.layouts and is_fixed and self._constants.issuperset(node.operands):
                self._constants.add(node)
            self._origin, self._once = node.origin, node in self._constants
            if node.op == "update":
                self._update(node)
            elif node in storage.stored and node not in self.layouts:
                is_empty = node.size == 0 and node.op != "result"
                method = getattr(self, f"_{node.op}", self._map)
                self.layouts[node] = self._allocated(node) if is_empty else method(node)
            if node in storage.kept and _may_change(node, self.layouts[node].buffer):
                self.copies[node] = self.copy(node)
        self._once = False

    def _over(self, node: Node, rigid: Collection[int] = ()) -> tuple[list[list[Var]], Expr]:
        return over(node.shape, lambda index: Indexer(self.layouts).at(node, index), rigid)

    def _allocated(self, node: Node) -> Layout:
        return Layout.in_order(Buffer(node.size, node.dtype), node.shape)

    def _write(self, node: Node, place: Callable[[Index], Access], **marks: Any) -> None:
        if node.size != 0:
            axes, (target, value) = over(
                node.shape, lambda index: (place(index), Indexer(self.layouts).at(node, index))
            )
            self._add(Nest(in_memory_order(_flat(axes), value, target), [(target, value)], **marks))

    def copy(self, node: Node, into: Buffer | None = None) -> Layout:
        """In the order of its axes."""
        layout = self._allocated(node) if into is None else Layout.in_order(into, node.shape)
        self._write(node, layout.at)
        return layout

    def strided(self, node: Node) -> Layout | None:
        """Where it lies, if it is a view of something stored."""
        if node in self.layouts or node.size == 0:
            return self.layouts.get(node)
        axes, value = self._over(node)
        return Layout.of(value.detail, axes) if value.op == "load" and not any(indirect(value.detail.at)) else None

    def _whole(self, node: Node) -> Layout:
        layout = self.strided(node)
        if layout is not None and layout.is_whole:
            return layout
        outer, self._once = self._once, node in self._constants
        layout, self._once = self.copy(node), outer
        return layout

    def _packed(self, node: Node) -> Layout:
        return self._whole(node.operands[0])

    def _map(self, node: Node) -> Layout:
        if node in self._in_order:
            return self.copy(node)
        axes, value = self._over(node)
        loops = in_memory_order(_flat(axes), value)
        self._add(Nest(loops, [(target := new_array(loops, value), value)]))
        return Layout.of(target, axes)

    def _reduce(self, node: Node) -> Layout:
        (function, reduced), (axes, term) = node.detail, self._over(node.operands[0])
        target = lower_reduction(function, term, _flat(axes), _flat([axes[axis] for axis in reduced]), self._add)
        return Layout.of(target, [own for axis, own in enumerate(axes) if axis not in reduced])

    def _segments(self, node: Node) -> Layout:
        ((row,), *inner), term = self._over(node.operands[0], rigid=[0])
        segment, offsets = Var(node.shape[0]), self.layouts[node.operands[1]].buffer
        row.bounds = load(Access(offsets, Affine.of(segment))), load(Access(offsets, Affine(1, ((segment, 1),))))
        value = Expr("reduce", [term], term.dtype, Reduction(node.detail, (row,), not _flat(inner)))
        loops = [segment, *_flat(inner)]
        self._add(Nest(loops, [(target := new_array(loops, value), value)]))
        return Layout.of(target, [[segment], *inner])

    def _order_of_axes(self, node: Node) -> list[int]:
        """As its largest part lies."""
        axes, value = self._over(max(node.operands, key=lambda x: (source_of(x).op != "number", hint(x.size))))
        loops = in_memory_order(_flat(axes), value)
        moved = iter(
            sorted((axis for axis, own in enumerate(axes) if own), key=lambda axis: loops.index(axes[axis][-1]))
        )
        return [next(moved) if own else axis for axis, own in enumerate(axes)]

    def _assemble(self, node: Node) -> Layout:
        order = list(range(len(node.shape))) if node in self._in_order else self._order_of_axes(node)
        strides = dict(zip(order, strides_of([node.shape[axis] for axis in order])))
        layout = Layout(
            Buffer(node.size, node.dtype), tuple(((size, strides[axis]),) for axis, size in enumerate(node.shape))
        )
        for beneath in node.operands[: -len(node.detail)]:
            layout.buffer.is_kept = beneath in self._constants  # then the pieces are all that changes
            self._write(beneath, layout.at, once=layout.buffer.is_kept)
        for piece, corner in zip(node.operands[-len(node.detail) :], node.detail):

            def place(index: Index, corner: Sequence[tuple[Dim, Dim]] = corner) -> Access:
                return layout.at(tuple(combined([(at, step)], start) for at, (start, step) in zip(index, corner)))

            self._write(piece, place, family=node)
        return layout

    def _product(self, node: Node) -> Layout:
        (batch, depth), (a, b) = node.detail, node.operands
        rows_end, left, right = len(a.shape) - depth, self.strided(a) or self._whole(a), self.strided(b)
        if right is None or not _can_be_packed(right, batch, depth):
            right = self._whole(b)
        first = Matrices(
            left.buffer, left.start, left.joined(0, batch), left.joined(batch, rows_end), left.joined(rows_end)
        )
        second = Matrices(
            right.buffer,
            right.start,
            right.joined(0, batch),
            right.joined(batch + depth),
            right.joined(batch, batch + depth),
        )
        if node.dtype.kind == "f" and _is_better_swapped(first, second):
            self._add(Product(second, first, swapped := Buffer(node.size, node.dtype), 1, False))
            loops = row, column = Var(first.lines[0][0]), Var(second.lines[0][0])
            value = load(Access(swapped, Affine(0, ((row, 1), (column, row.extent)))))
            self._add(Nest(list(loops), [(target := new_array(loops, value), value)]))
            return Layout.in_order(target.buffer, node.shape)
        terms, is_over_samples = math.prod(a.shape[rows_end:]), first.depth[0][1] > first.lines[0][1]
        is_shared = is_over_samples and not second.buffer.is_constant
        shares = next((n for least, n in _SHARES if is_shared and terms >= least and node.size <= _SMALL_RESULT), 1)
        out = Buffer(shares * node.size, node.dtype)
        has_zeros = source_of(a).op == "map" and source_of(a).detail in ("maximum", "minimum", "where")
        self._add(work := Product(first, second, out, shares, has_zeros))
        if self.has_epilogues and work.is_frozen and 0 < hint(first.batch_step) < hint(first.lines[-1][1]):
            work.rows_first = True  # as the left factor lies: the groups of a convolution stay channels of one image
            order = [*range(batch, rows_end), *range(batch), *range(rows_end, len(node.shape))]
            axes = Layout.in_order(out, tuple(node.shape[axis] for axis in order)).axes
            return Layout(out, tuple(axes[order.index(axis)] for axis in range(len(order))))
        if shares > 1:
            share, element = Var(shares), Var(node.size)
            term = load(Access(out, Affine(0, ((share, node.size), (element, 1)))))
            out = lower_reduction("add", term, [share, element], [share], self._add).buffer
        return Layout.in_order(out, node.shape)

    def _minimal(self, node: Node) -> Layout:
        (pixels, transformed, taps), out = (self._whole(x).buffer for x in node.operands), self._allocated(node)
        channels, panel = map(hint, node.operands[2].shape[2:])
        self._add(MinimalFilter(pixels, transformed, taps, out.buffer, node.shape, channels, panel))
        return out

    def _scatter(self, node: Node) -> Layout:
        (ids, slices), axis = node.operands, node.detail

        def build(index: Index) -> list[Expr]:
            indexer = Indexer(self.layouts)
            return [indexer.at(ids, index[axis : axis + 1]), indexer.at(slices, index)]

        axes, (id, term) = over(slices.shape, build, rigid=[axis])
        loops, (turn,), place = in_memory_order(_flat(axes), term), axes[axis], Var(node.shape[axis])
        whole = new_array(filling := [place if var is turn else var for var in loops], term)
        self._add(Nest(filling, [(whole, Expr("number", (), node.dtype, 0))]))
        steps = ((clamped(id, place.extent) if var is place else Affine.of(var), step) for var, step in whole.at.terms)
        target = Access(whole.buffer, combined(steps))
        self._add(Nest(loops, [(target, Expr("add", [load(target), term], node.dtype))], in_turn=[turn]))
        return Layout.of(whole, [[place] if own is axes[axis] else own for own in axes])

    def _fold(self, node: Node) -> Layout:
        """The steps of the first axis, and of the last two, never meet."""
        layout, terms = self.copy(node.operands[0]), node.operands[1]

        def build(index: Index) -> tuple[Access, Expr]:
            target = layout.at(seen_through(node.detail, index))
            return target, Expr("add", [load(target), Indexer(self.layouts).at(terms, index)], node.dtype)

        axes, store = over(terms.shape, build)
        self._add(Nest(_flat(axes), [store], in_turn=_flat(axes[1:-2])))
        return layout

    def _call(self, node: Node) -> Layout:
        inputs = [self._whole(x).buffer for x in node.operands]
        out = inputs[0] if node.detail.in_place else Buffer(node.size, node.dtype)
        self._add(Named(node.detail, out, inputs))
        return Layout.in_order(out, node.shape)

    def _result(self, node: Node) -> Layout:
        return self._results[node.operands[0]][node.detail]

    def _update(self, node: Node) -> None:
        count = len(node.detail.in_place)
        ids, rows, values = node.operands[0], node.operands[1 : 1 + count], node.operands[1 + count :]
        tables = {
            row: (self._whole if own else self.copy)(row.operands[0]) for row, own in zip(rows, node.detail.in_place)
        }
        height, width = rows[0].operands[0].shape if rows else (_ANY_ID, 1)
        position, row, column = (Var(extent, rigid=True) for extent in (ids.size, height, width))
        repeats = Var(ids.size, rigid=True) if node.detail.merges else None

        def special(x: Node, index: Index) -> Expr:
            if x.op == "row":
                return load(tables[x].at((Affine.of(row), index[1])))
            if x.op == "reduce":
                function, axes = x.detail
                summed, others = {axis: Var(x.operands[0].shape[axis], rigid=True) for axis in axes}, iter(index)
                inner = (
                    Affine.of(summed[axis]) if axis in axes else next(others) for axis in range(len(index) + len(axes))
                )
                term = indexer.at(x.operands[0], tuple(inner))
                return Expr("reduce", [term], x.dtype, Reduction(function, tuple(summed.values()), True))
            if repeats is None:
                return indexer.at(x.operands[0], index)
            term = indexer.at(x.operands[0], (Affine.of(repeats), *index[1:]))
            return Expr("reduce", [term], x.dtype, Reduction("add", (repeats,), False))

        def columns_of(x: Node) -> list[Index]:
            """A row that is n times as wide as the first table's has n elements for each of its columns."""
            if x.shape[1:] in ((), (1,)):
                return [(Affine(),) * len(x.shape[1:])]
            count = int(x.shape[1] // column.extent)
            return [(Affine(start, ((column, count),)),) for start in range(count)]

        indexer = Indexer(self.layouts, special)
        used = {x.detail for x in self._live if x.op == "result" and x.operands[0] is node} if values[count:] else ()
        others = [self._allocated(x) if i in used else None for i, x in enumerate(values[count:], count)]
        for buffer in (other.buffer for other in others if other and repeats):  # only an id's first place is written
            place, zero = Var(buffer.size), Expr("number", (), buffer.dtype, 0)
            self._add(Nest([place], [(Access(buffer, Affine.of(place)), zero)]))
        layouts = self._results[node] = [*tables.values(), *others]
        stores: list[tuple[Access | None, Expr]] = [
            (layout.at((Affine.of(row if i < count else position), *at)), indexer.at(x, (Affine.of(position), *at)))
            for i, (layout, x) in enumerate(zip(layouts, values))
            if layout is not None
            for at in columns_of(x)
        ]
        id = Expr("clamp", [indexer.at(ids, (Affine.of(position),))], ids.dtype, row.extent)
        self._add(Walk(position, row, id, Nest([column], stores), repeats))


def _may_change(node: Node, buffer: Buffer) -> bool:
    """Before the next run is complete."""
    return (buffer.home is not None and not buffer.is_constant) or (node.op == "call" and node.detail.checks)


def _is_better_swapped(left: Matrices, right: Matrices) -> bool:
    """A few samples against large weights: it is then the samples that are packed. The bits are the same."""
    if left.batch or right.buffer.is_constant or not all(len(axes) == 1 for axes in (*left[3:], right.depth)):
        return False
    are_rows = same(left.depth[0][1], 1) and same(right.depth[0][1], 1)
    return (
        are_rows
        and hint(left.lines[0][0]) <= _FEW_ROWS
        and hint(right.lines[0][0] * right.depth[0][0]) >= _SMALL_RESULT
    )


def _can_be_packed(right: Layout, batch: int, depth: int) -> bool:
    columns, terms = right.joined(batch + depth), right.joined(batch, batch + depth)
    return len(columns) == 1 and (same(columns[0][1], 1) or (len(terms) == 1 and same(terms[0][1], 1)))
