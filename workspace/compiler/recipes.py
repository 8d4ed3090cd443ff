"""Blobs that a compiled net does not write out. Each is computed from what the last run left, if someone reads it.

The same planner and kernels give it, so the bits do not depend on who reads it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from operators.core.deferred import Deferred
from operators.core.int8 import Grid, on_grid
from operators.core.types import Array, Shape
from workspace.compiler.ir.graph import Graph, Node, reachable
from workspace.compiler.ir.loops import Buffer
from workspace.compiler.ir.sizes import Size, evaluator
from workspace.compiler.plan.indexing import Layout
from workspace.compiler.plan.planning import planned
from workspace.compiler.program import Program

OFTEN = 32  # reads of one blob, after which the net is planned again to write it


class Leftovers:
    """What the last complete run of one plan has left behind."""

    def __init__(self, kept: Mapping[Node, Layout], names: Sequence[str]) -> None:
        self.kept, self.names = kept, names
        self.arrays: Mapping[Buffer, Array] = {}
        self.symbols: Sequence[int] = ()
        self.is_read_often = False

    def program_for(self, inputs: Mapping[Node, Layout], outputs: Mapping[Buffer, Node]) -> Program:
        return Program(planned(inputs, outputs)[0])

    def with_numbers(self, x: Any, used: dict[Size, int]) -> Any:
        """`x`, with that run's value for each size in it."""
        if isinstance(x, Size):
            if x not in used:
                (used[x],) = evaluator(self.names, [x])(*self.symbols)
            return used[x]
        if isinstance(x, tuple):
            items = [self.with_numbers(item, used) for item in x]
            return type(x)(*items) if hasattr(x, "_fields") else tuple(items)
        return x


class _Prepared:
    """A program for one value, at the sizes of one run."""

    def __init__(self, node: Node, left: Leftovers) -> None:
        graph, copies, inputs, used = Graph(), dict[Node, Node](), dict[Node, Layout](), dict[Size, int]()
        self._sources: dict[Buffer, Buffer] = {}
        for old in reachable([node], left.kept.__contains__):
            shape = left.with_numbers(old.shape, used)
            if layout := left.kept.get(old):
                kept, new = layout.buffer, graph.fresh("input", (), shape, old.dtype)
                buffer = self._sources.setdefault(
                    kept, Buffer(left.with_numbers(kept.size, used), kept.dtype, home=kept)
                )
                inputs[new] = left.with_numbers(layout, used)._replace(buffer=buffer)
            else:
                new = graph.fresh(
                    old.op, [copies[x] for x in old.operands], shape, old.dtype, left.with_numbers(old.detail, used)
                )
            copies[old] = new
        self._shape, self._out = shape, Buffer(new.size, new.dtype, home=self)
        self._program = left.program_for(inputs, {self._out: new})
        self._sizes: Callable[..., tuple[int, ...]] = evaluator(left.names, used)
        self._made_for = tuple(used.values())

    def suits(self, left: Leftovers) -> bool:
        return self._sizes(*left.symbols) == self._made_for

    def run(self, left: Leftovers) -> Array:
        out = self._program.allocate(self._shape, self._out.dtype)
        sources = {own: left.arrays[kept.memory] for kept, own in self._sources.items()}
        self._program.bind({**sources, self._out: out})
        self._program.table.run()
        return out


class Recipe(Deferred):
    def __init__(self, node: Node, left: Leftovers) -> None:
        self._node, self._left, self.dtype = node, left, node.dtype
        self._idle: list[_Prepared] = []
        self._operands = [Recipe(x, left) for x in node.operands] if node.op == "opaque" else None
        self.reads = 0
        self.grid: Grid | None = None  # if its value is the codes of an Int8 tensor

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return self.compute().shape if self._operands else self._left.with_numbers(self._node.shape, {})

    def _value(self) -> Array:
        if self._operands:
            with np.errstate(all="ignore"):
                return self._node.detail(*(x._value() for x in self._operands))
        try:
            prepared = self._idle.pop()  # so that two threads never run one program
        except IndexError:
            prepared = None
        if prepared is None or not prepared.suits(self._left):
            prepared = _Prepared(self._node, self._left)
        out = prepared.run(self._left)
        self._idle[:] = [prepared]
        return out

    def compute(self) -> Array:
        self.reads += self._operands is None
        self._left.is_read_often |= self.reads == OFTEN
        return on_grid(self._value(), self.grid)
