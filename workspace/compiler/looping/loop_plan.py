"""One plan of a loop. Its round is traced once, and the pool repeats that table while the rows' addresses move on.

What is the same in every round counts as constant, so work on it, such as packing weights, is done once for each call.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from operators.core.arrays import allocate
from operators.core.loops import Loop, Outcome
from operators.core.types import Array
from workspace.blob import Blob
from workspace.compiler.cpu.host import HAS_HALVES
from workspace.compiler.draws import Draw
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.loops import Buffer
from workspace.compiler.ir.sizes import Facts, evaluator, hint, shape_text
from workspace.compiler.looping.rounds import Key, Round, rows_of
from workspace.compiler.plan.indexing import Layout
from workspace.compiler.plan.lowering import Lowering
from workspace.compiler.plan.planning import planned
from workspace.compiler.program import Program
from workspace.compiler.symbols import Symbols
from workspace.compiler.trace.steps import Trace
from workspace.interpreter import Step


def _layouts(nodes: Mapping[Key, Node], buffers: Mapping[Key, Buffer]) -> dict[Node, Layout]:
    return {node: Layout.in_order(buffers[key], node.shape) for key, node in nodes.items()}


class LoopPlan:
    _program: type[Program] = Program
    _lowering = Lowering

    def __init__(
        self, loop: Loop, steps: Sequence[Step], slots: Mapping[Key, Blob], symbols: Symbols, facts: Facts
    ) -> None:
        """Each of the `slots` holds its value in the first round. Raises Declined."""
        body = Round(loop, steps, slots, symbols, self._new_trace(facts, symbols))
        xp, names = body.trace.xp, list(symbols.sources)
        inputs = {key: x for key, x in body.inputs.items() if key[0] != "sizes"}
        drawn: dict[Key, Node] = {("drawn", node.number): node for node in xp.draws}
        self._draws: dict[Key, Draw] = {key: node.detail for key, node in drawn.items()}
        inputs |= drawn
        self._buffers = {
            key: Buffer(x.size, x.dtype, key, key[0] == "outer") for key, x in (body.outputs | inputs).items()
        }
        self._lists = {Buffer(x.size, x.dtype, x.detail, True): x.detail for x in xp.arrays}
        layouts = _layouts(inputs, self._buffers)
        layouts |= {x: Layout.in_order(buffer, x.shape) for buffer, x in zip(self._lists, xp.arrays)}
        outputs = {self._buffers[key]: node for key, node in body.outputs.items()}
        works, _ = planned(layouts, outputs, checks=xp.checks, lowered_by=self._lowering)
        for work in works:
            work.in_loop = True
        self.each_round = self._program(works, names, rounds=hint(body.rounds))
        self._whole = {key: Buffer(x.size, x.dtype, key) for key, x in (body.stacks | body.totals).items()}
        totals = {self._whole[key]: node for key, node in body.totals.items()}
        works, _ = planned(_layouts(body.stacks, self._whole), totals, lowered_by=self._lowering)
        self.afterwards = self._program(works, names) if totals else None

        key_of = {blob: key for key, blob in slots.items()}
        self._sources = [(key_of[blob], axis, factor) for blob, axis, factor in symbols.sources.values()]
        self._dtypes, self._fixed = (
            [(key, blob.value.dtype, blob.value.ndim) for key, blob in slots.items()],
            body.fixed,
        )
        self._guards = evaluator(names, [*symbols.limits, *facts.guards])
        self._shapes = evaluator(names, map(shape_text, [(body.rounds,), *(x.shape for x in body.inputs.values())]))
        frames = {key: node for key, node in body.outputs.items() if key[0] == "frame"} | drawn
        self._is_just_its_table = not (
            xp.checks or frames or totals or self._fixed or inputs.keys() < body.inputs.keys()
        )
        self._frames = {key: node.dtype for key, node in frames.items()}
        self._frame_shapes = evaluator(names, [shape_text(node.shape) for node in frames.values()])
        self._written_shapes = evaluator(names, [shape_text(body.value(name).shape) for name, _ in loop.written])

    def _new_trace(self, facts: Facts, symbols: Symbols) -> Trace:
        return Trace(facts, symbols.shape_of, HAS_HALVES, may_ask_host=True)

    def _within_reach(self, rows: Array) -> Array:
        """Where the kernels can read them."""
        return rows

    def _symbols(self, values: Mapping[Key, Array]) -> list[int]:
        return [values[key].shape[axis] // factor for key, axis, factor in self._sources]

    def serves(self, values: Mapping[Key, Array]) -> bool:
        if self._dtypes != [(key, x.dtype, x.ndim) for key, x in values.items()]:
            return False
        symbols = self._symbols(values)
        if not all(self._guards(*symbols)) or self._shapes(*symbols) != tuple(x.shape for x in values.values()):
            return False
        return all(values[key].tobytes() == seen for key, seen in self._fixed.items())

    def _draw_ahead(self, frames: Mapping[Key, Array], rounds: range) -> None:
        """In the order of the loop in Python, so that each stream gives the same numbers."""
        for draw in self._draws.values():
            draw.mark()
        if self._draws:
            for t, (key, draw) in itertools.product(rounds, self._draws.items()):
                draw.fill(frames[key][t, ...].reshape(-1))

    def run(self, loop: Loop, values: Mapping[Key, Array]) -> Outcome | None:
        """None if a check has refused."""
        symbols = self._symbols(values)
        shapes = zip(self._frames.items(), self._frame_shapes(*symbols))
        frames = {
            key: (allocate if key in self._draws else self._program.allocate)((loop.rounds, *shape), dtype)
            for (key, dtype), shape in shapes
        }
        moving = {key: rows.sequence[rows.offset :] for key, rows in rows_of(loop).items()} | frames
        first, direction = (loop.rounds - 1, -1) if loop.backwards else (0, 1)
        self._draw_ahead(frames, range(loop.rounds)[::direction])
        moving = {key: self._within_reach(rows) for key, rows in moving.items()}
        starts: dict[Key, Any] = {**values, **{key: x[first:] for key, x in moving.items()}}
        homes = {buffer: starts[key] for key, buffer in self._buffers.items()} | self._lists
        strides = {self._buffers[key]: direction * math.prod(x.shape[1:]) * x.itemsize for key, x in moving.items()}

        def all_rounds() -> int:
            self.each_round.bind(homes, symbols)
            return self.each_round.repeat(loop.rounds, strides)

        if all_rounds():
            for draw in self._draws.values():
                draw.take_back()
            return None
        if self.afterwards is not None:
            whole = {**values, **moving}
            self.afterwards.bind({buffer: whole[key] for key, buffer in self._whole.items()}, symbols)
            self.afterwards.table.run()
        written = dict(zip((name for name, _ in loop.written), self._written_shapes(*symbols)))
        saved = {name: frames["frame", name] for name in loop.saved}
        return Outcome(saved, written, all_rounds if self._is_just_its_table else None)
