"""Traces one round of a loop, and says where each result goes: to rows that move on, to frames, or to a total."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from operators.core.arrays import from_sizes
from operators.core.loops import Loop, Rows
from workspace.blob import Blob
from workspace.compiler.ir.declined import SIZED_BY_VALUES, Declined, need
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.sizes import Dim, Dims
from workspace.compiler.looping.totals import Totals, can_wait
from workspace.compiler.plan.storing import source_of
from workspace.compiler.symbols import Symbols
from workspace.compiler.trace.steps import Trace
from workspace.interpreter import Step

BAD_INPUT = "it refuses its input"
UNSTEADY = "it takes values that change from round to round as constants"
ROUNDS = "rounds", 0
_MOST_SAVED = 2  # of one operand of a total, as a multiple of all the rows that a round has anyway

Key = tuple[str, Any]  # a part of a Loop, or 'outer', 'frame', 'drawn' or 'sizes'; and a name or position
_MOST_SIZES = 64


class ListsSizes(Declined):
    """The nets take the values of these slots as sizes, as the gradient of Reshape does.

    Each needs a further slot of the part 'sizes', whose shape is those values, so that they can become symbols.
    """

    def __init__(self, keys: Sequence[Key]) -> None:
        self.keys = keys


def rows_of(loop: Loop) -> dict[Key, Rows]:
    found: dict[Key, Rows] = {("given", name): rows for name, rows in loop.given.items()}
    for part in "written", "added":
        found |= {(part, position): rows for position, (_, rows) in enumerate(getattr(loop, part))}
    return found


def _meet(a: Rows, b: Rows) -> bool:
    return a.sequence is b.sequence and a.offset < b.offset + b.window and b.offset < a.offset + a.window


def _first_of_same_rows(loop: Loop) -> dict[Key, Key]:
    """A blob may be written where it was given, and several may be added to the same rows. Nothing else may meet."""
    found: dict[Key, Key] = {}
    for (first, a), (second, b) in itertools.combinations(rows_of(loop).items(), 2):
        if second[0] != "given" and _meet(a, b):
            is_in_place = second[0] == "written" and first == ("given", loop.written[second[1]][0])
            need(a[1:3] == b[1:3] and (is_in_place or first[0] == "added"), "its links overlap")
            found.setdefault(second, first)
    return found


class Round:
    """The graph of one round, and of what is left for afterwards."""

    def __init__(self, loop: Loop, steps: Sequence[Step], slots: Mapping[Key, Blob], symbols: Symbols, trace: Trace):
        self.trace, self._loop, self._rows = trace, loop, rows_of(loop)
        self._graph, self._same = self.trace.xp.graph, _first_of_same_rows(loop)
        self.inputs = {key: self._input(blob, symbols.shape_of(blob, blob.value)) for key, blob in slots.items()}
        self.rounds: Dim = self.inputs.pop(ROUNDS).shape[0]
        self.outputs: dict[Key, Node] = {}
        self.stacks: dict[Key, Node] = {}  # what the totals read
        self.totals: dict[Key, Node] = {}
        self._follow(steps)
        self._find_outputs()

    def _input(self, blob: Blob, shape: Dims) -> Node:
        node = self._graph.fresh("input", (), shape, blob.value.dtype, blob)
        self.trace.xp.actual[node] = blob.value
        return node

    def _as_seen(self, key: Key) -> Node:
        node, xp = self.inputs[key], self.trace.xp
        if (sizes := self.inputs.get(("sizes", key))) is None or not sizes.shape:
            return node
        return self._graph.reshape(xp.primitive(from_sizes)(xp, sizes.shape, node.dtype).node, node.shape)

    def _follow(self, steps: Sequence[Step]) -> None:
        trace, xp = self.trace, self.trace.xp
        self._values = {key[1]: self._as_seen(key) for key in self.inputs if key[0] in ("given", "outer")}
        for step in steps:
            trace.inputs |= {blob: self._values[x] for x, blob in zip(step.inputs, step.reads) if x in self._values}
            need(step.node.gpu == trace.gpu, "a part of its net is on another device")
            trace.add(step)
            need(not any(("outer", name) in self.inputs for name in step.outputs), "its net changes an outer blob")
        made = {name: blob for step in steps for name, blob in zip(step.outputs, step.writes)}
        need(trace.outputs.keys() >= set(made.values()), "an output is no tensor")
        self._values |= {name: trace.outputs[blob] for name, blob in made.items()}
        need(not (xp.effects or xp.hooks), "its net keeps state")
        need(not xp.measures, SIZED_BY_VALUES)
        fixed = {key: xp.actual[node] for key, node in self.inputs.items() if node in xp.fixed}
        small = (key for key, x in fixed.items() if x.dtype.kind == "i" and x.size <= _MOST_SIZES)
        if lists := [key for key in small if ("sizes", key) not in self.inputs]:
            raise ListsSizes(lists)
        self.fixed = {key: x.tobytes() for key, x in fixed.items()}
        need(all(part == "outer" for part, _ in self.fixed), UNSTEADY)

    def value(self, name: str, like: Node | None = None) -> Node:
        node = self._values[name]
        need(node.op != "opaque", SIZED_BY_VALUES)
        need(like is None or (node.dtype == like.dtype and node.size == like.size), BAD_INPUT)
        return node

    def _add_to(self, key: Key, node: Node) -> None:
        old = self.outputs.get(key, self.inputs[key])
        self.outputs[key] = self._graph.map("add", [old, self._graph.reshape(node, old.shape)], old.dtype)

    def _find_outputs(self) -> None:
        self.outputs |= {("frame", name): self.value(name) for name in self._loop.saved}
        self.outputs |= {self._same.get(key, key): node for key, node in self._values_for("written")}
        summed, totals = dict(self._values_for("summed")), Totals(self._graph, self.rounds, self._stacked)
        room = _MOST_SAVED * sum(self.inputs[key].size for key in self._rows)
        for key, node in [*summed.items()] * 2:  # a later product may save the terms of a sum
            if key not in self.totals and node.size != 0 and can_wait(node, room, lambda x: bool(self._holder_of(x))):
                self.totals[key] = totals.of(node)
        for key, node in (*self._values_for("added"), *summed.items()):
            if key not in self.totals:
                self._add_to(self._same.get(key, key), node)

    def _values_for(self, part: str) -> list[tuple[Key, Node]]:
        names = enumerate(name for name, _ in getattr(self._loop, part))
        return [((part, position), self.value(name, self.inputs[part, position])) for position, name in names]

    def _holds_every_round(self, key: Key) -> bool:
        if (rows := self._rows.get(key)) is None:
            return key[0] == "frame"
        others = (x for other, x in self._rows.items() if other != key and other[0] != "given")
        return rows.window == 1 and key[0] != "added" and all(x.sequence is not rows.sequence for x in others)

    def _holder_of(self, node: Node) -> Key | None:
        """The sequence that will have its value in each round."""
        given = {key: x for key, x in self.inputs.items() if key[0] == "given"}
        holders = (key for key, x in (given | self.outputs).items() if source_of(x) is node and _is_all_of(x, node))
        return next(filter(self._holds_every_round, holders), None)

    def _stacked(self, node: Node) -> Node:
        if (key := self._holder_of(node)) is None:
            self.outputs[key := ("frame", node.number)] = node
        if key not in self.stacks:
            self.stacks[key] = self._graph.fresh("input", (), (self.rounds, *node.shape), node.dtype)
        return self.stacks[key]


def _is_all_of(x: Node, source: Node) -> bool:
    x = x.behind_reshapes()
    return x is source or (x.op == "map" and _is_all_of(x.operands[0], source))
