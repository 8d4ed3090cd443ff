"""Tensors as a graph of immutable values. A blob that is written twice is two nodes.

| `op` | operands | `detail` |
|---|---|---|
| input | | its blob, or the array of a constant |
| number | | a Python number or a `Size`; it has no axes |
| count | | it holds 0, 1, 2, ... |
| map | of its own shape | the function's name |
| view | a source | for each of the source's axes, an `Along` |
| reshape, packed | a source | `packed` lies in memory in the order of its axes |
| pick | data, and ids of its own shape | for each axis of the data, one of its own, or None for the next ids |
| reduce | a source | the function's name and the axes, which are dropped |
| segments | rows, and where each segment starts | the function's name |
| assemble | what lies beneath, or a number; and pieces | each piece's (start, step) on each axis |
| product | [batch, rows, depth] and [batch, depth, columns] | how many axes the batch and the depth have |
| minimal | what a `MinimalFilter` reads | |
| scatter | a vector of ids, and slices | the axis along which each slice is added, in its id's place, to zeros |
| fold | what lies beneath, and terms | a view of the first, as `view` has it, to which the terms are added in order |
| update | ids, tables, and the rule's results | an `Update`. It has no value, but each `result` of it has |
| row, given | a table; a tensor with a row for each id | what a rule is called with |
| call | arrays | a `Call` |
| opaque | arrays | a host function. It is computed only for a fetch |

In a product of int32, each element is four codes, unsigned on the left and signed on the right, and all are summed.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from workspace.compiler.ir.declined import SIZED_BY_VALUES, need
from workspace.compiler.ir.sizes import Dim, Dims, Size, same

VIEWS = ("view", "reshape")
INLINE = (*VIEWS, "number", "count", "map", "pick", "row", "given")  # they need no loop of their own
MOST_MERGED = 1 << 18  # ids of an update, whose repeats a back end can find


class Along(NamedTuple):
    """A position on an axis of the source: `start`, and a step for some of the view's own axes."""

    start: Dim = 0
    steps: tuple[tuple[int, Dim], ...] = ()

    @classmethod
    def axis(cls, axis: int) -> "Along":
        return cls(0, ((axis, 1),))


class Update(NamedTuple):
    in_place: tuple[bool, ...]  # for each table: it is a blob's own memory
    merges: bool  # the rule is applied once for each distinct id, to the sum of what is given


class Call(NamedTuple):
    kernel: str
    numbers: Dims = ()
    in_place: bool = False  # on its first operand
    checks: bool = False  # it runs before anything is written, and may refuse


class Node:
    __slots__ = ("detail", "dtype", "in_rule", "number", "op", "operands", "origin", "shape", "size")

    def __init__(
        self,
        op: str,
        operands: tuple["Node", ...],
        shape: Dims,
        dtype: np.dtype[Any],
        detail: Any,
        number: int,
        origin: int,
    ) -> None:
        self.op, self.operands, self.shape, self.dtype, self.detail = op, operands, shape, dtype, detail
        self.number, self.origin = number, origin  # its place in the graph, and that of its operator in the segment
        self.size: Dim = math.prod(shape)
        self.in_rule: bool = op in ("row", "given") or (op != "update" and any(x.in_rule for x in operands))

    def __repr__(self) -> str:
        return f"%{self.number} = {self.op}({', '.join(f'%{x.number}' for x in self.operands)}) {list(self.shape)}"

    def behind_views(self) -> "Node":
        return self.operands[0].behind_views() if self.op in VIEWS else self

    def behind_reshapes(self) -> "Node":
        keeps_order = self.op == "reshape" or (self.op == "view" and _only_adds_axes(self))
        return self.operands[0].behind_reshapes() if keeps_order else self


def _only_adds_axes(view: Node) -> bool:
    steps = [step for along in view.detail for step in along.steps]
    in_order = all(a[0] < b[0] for a, b in zip(steps, steps[1:])) and all(same(step, 1) for _, step in steps)  # noqa: RUF007
    return (
        in_order
        and same_shape(_long_axes(view.shape), _long_axes(view.operands[0].shape))
        and all(len(along.steps) == (not same(size, 1)) for along, size in zip(view.detail, view.operands[0].shape))
    )


def _long_axes(shape: Dims) -> Dims:
    return tuple(size for size in shape if not same(size, 1))


def same_shape(a: Dims, b: Dims) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def reachable(roots: Iterable[Node], stops_at: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """In the order in which they were made. It includes those that it stops at."""
    found = set(roots)
    pending = list(found)
    while pending:
        if not stops_at(node := pending.pop()):
            pending += (fresh := {x for x in node.operands if x not in found})
            found |= fresh
    return sorted(found, key=lambda node: node.number)


class Graph:
    """Makes nodes. Asking twice for one value gives one node."""

    def __init__(self) -> None:
        self.count = self.origin = 0
        self.most = math.inf
        self._made: dict[tuple[Any, ...], Node] = {}

    def fresh(self, op: str, operands: Sequence[Node], shape: Dims, dtype: DTypeLike, detail: Any = None) -> Node:
        self.count += 1
        need(self.count <= self.most, "it loops in Python")
        node = Node(op, tuple(operands), tuple(shape), np.dtype(dtype), detail, self.count, self.origin)
        need(not node.in_rule or op in INLINE or op == "reduce", f"its update rule has a step of the kind '{op}'")
        need(op == "opaque" or all(x.op != "opaque" for x in operands), SIZED_BY_VALUES)
        return node

    def node(self, op: str, operands: Sequence[Node], shape: Dims, dtype: DTypeLike, detail: Any = None) -> Node:
        is_float = type(detail) is float  # -0.0 equals 0.0, and NaN does not equal itself
        key = op, tuple(operands), tuple(shape), np.dtype(dtype), repr(detail) if is_float else detail
        if (found := self._made.get(key)) is None:
            found = self._made[key] = self.fresh(op, operands, shape, dtype, detail)
        return found

    def number(self, value: Any, dtype: DTypeLike, shape: Dims = ()) -> Node:
        exact = value if isinstance(value, Size) else np.array(value, dtype).item()
        return self.broadcast(self.node("number", (), (), dtype, exact), shape)

    def map(self, function: str, operands: Sequence[Node], dtype: DTypeLike) -> Node:
        return self.node("map", operands, operands[0].shape, dtype, function)

    def cast(self, x: Node, dtype: DTypeLike) -> Node:
        return x if x.dtype == dtype else self.map("cast", [x], dtype)

    def view(self, x: Node, shape: Dims, alongs: Sequence[Along]) -> Node:
        if x.op == "view":
            alongs, x = [_composed(along, alongs) for along in x.detail], x.operands[0]
        kept = tuple(
            Along(start, tuple(step for step in steps if not same(shape[step[0]], 1))) for start, steps in alongs
        )
        plain = (Along() if same(size, 1) else Along.axis(axis) for axis, size in enumerate(shape))
        if same_shape(shape, x.shape) and all(hash(a) == hash(b) and a == b for a, b in zip(kept, plain)):
            return x
        return self.node("view", [x], shape, x.dtype, kept)

    def broadcast(self, x: Node, shape: Dims) -> Node:
        if same_shape(x.shape, shape):
            return x
        added = len(shape) - len(x.shape)
        return self.view(x, shape, [Along() if n == 1 else Along.axis(added + i) for i, n in enumerate(x.shape)])

    def transpose(self, x: Node, axes: Sequence[int]) -> Node:
        shape = tuple(x.shape[axis] for axis in axes)
        return self.view(x, shape, [Along.axis(list(axes).index(axis)) for axis in range(len(axes))])

    def window(self, x: Node, shape: Dims, corner: Sequence[tuple[Dim, Dim]]) -> Node:
        """`corner` has a start and a step for each axis."""
        return self.view(x, shape, [Along(start, ((axis, step),)) for axis, (start, step) in enumerate(corner)])

    def reshape(self, x: Node, shape: Dims) -> Node:
        while x.op == "reshape":
            x = x.operands[0]
        if x.behind_views().op == "number":
            return self.broadcast(x.behind_views(), shape)
        if not same_shape(_long_axes(shape), _long_axes(x.shape)):
            return self.node("reshape", [x], shape, x.dtype)
        axes = (axis for axis, size in enumerate(shape) if not same(size, 1))
        return self.view(x, shape, [Along() if same(size, 1) else Along.axis(next(axes)) for size in x.shape])

    def reduce(self, function: str, x: Node, axes: Sequence[int]) -> Node:
        shape = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
        if all(same(x.shape[axis], 1) for axis in axes):
            return self.reshape(x, shape)
        return self.node("reduce", [x], shape, x.dtype, (function, tuple(sorted(axes))))

    def assemble(
        self, shape: Dims, pieces: Sequence[tuple[Node, Sequence[tuple[Dim, Dim]]]], beneath: Node | None = None
    ) -> Node:
        """The pieces do not overlap. Without `beneath`, they cover it."""
        dtype = (beneath or pieces[0][0]).dtype
        pieces = [piece for piece in pieces if piece[0].size != 0]
        if not pieces:
            return beneath or self.number(0, dtype, shape)
        if len(pieces) == 1 and same_shape(pieces[0][0].shape, shape):
            return pieces[0][0]
        corners = tuple(tuple(corner) for _, corner in pieces)
        nodes = [piece for piece, _ in pieces]
        return self.node("assemble", [beneath, *nodes] if beneath else nodes, shape, dtype, corners)

    def product(self, a: Node, b: Node, batch: int, depth: int) -> Node:
        """One with too few rows, columns or terms for the register tile is a sum of a map."""
        rows, inner, columns = (
            a.shape[batch : len(a.shape) - depth],
            b.shape[batch : batch + depth],
            b.shape[batch + depth :],
        )
        shape = (*a.shape[:batch], *rows, *columns)
        if a.dtype == np.float16:
            return self.cast(self.product(self.cast(a, np.float32), self.cast(b, np.float32), batch, depth), a.dtype)
        if (
            a.dtype.kind == "f"
            and math.prod(rows) > 1
            and all(math.prod(side) > 2 for side in (inner, columns))
            and math.prod(shape) != 0
        ):
            return self.node("product", [a, b], shape, a.dtype, (batch, depth))
        whole, shared = (*shape, *inner), list(range(len(shape), len(shape) + depth))
        sides = [*range(batch + len(rows)), *shared], [*range(batch), *shared, *range(batch + len(rows), len(shape))]
        factors = [self.view(x, whole, [Along.axis(axis) for axis in axes]) for x, axes in zip((a, b), sides)]
        return self.reduce("add", self.map("multiply", factors, a.dtype), shared)


def _composed(along: Along, inner: Sequence[Along]) -> Along:
    start, steps = along.start, dict[int, Dim]()
    for axis, step in along.steps:
        start = start + step * inner[axis].start
        for own, factor in inner[axis].steps:
            steps[own] = steps.get(own, 0) + step * factor
    return Along(start, tuple(sorted(steps.items(), key=lambda step: step[0])))
