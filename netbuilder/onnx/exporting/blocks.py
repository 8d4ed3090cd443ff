"""Operators that hold nets: If, While, ONNXWhile, Do and RecurrentNetwork."""

import functools
from collections.abc import Callable, Sequence, Set

import numpy as np

from netbuilder.onnx.exporting import fused_cells, loops
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast
from netbuilder.onnx.exporting.tracing import Unsupported, Value, constant
from operators.core.nets import body, written_by
from operators.core.nets.wirings import Bound, Loop
from operators.proto.caffe2_pb2 import OperatorDef
from operators.sequence.recurrent_layout import Layout, Link
from workspace.graph.nodes import Node


class Blobs(dict[str, Value | None]):
    """What each blob holds at one point of a net. None is something other than a tensor, such as a mutex."""

    def __setitem__(self, name: str, value: Value | None) -> None:
        if value is not None and value.label is None and value.known is None:
            value.label = name
        super().__setitem__(name, value)

    def read(self, name: str) -> Value | None:
        if name not in self:
            raise Unsupported(f"it reads '{name}', which nothing has made")
        return self[name]

    def tensor(self, name: str) -> Value:
        if (value := self.read(name)) is None:
            raise Unsupported(f"'{name}' is not a tensor")
        return value

    def assign(self, names: Sequence[str], values: Sequence[Value | None]) -> "Blobs":
        for name, value in zip(names, values):
            self[name] = value
        return self


Run = Callable[[Sequence[OperatorDef], Blobs, Set[str]], None]  # translates what some wanted blobs depend on


def choose(
    op: OperatorDef, later: Sequence[OperatorDef], wanted: Set[str], blobs: Blobs, run: Run, are_outputs: bool = False
) -> None:
    """An If, each branch of which goes on with the `later` operators."""
    names = [name for name in written_by([op, *later]) if name in wanted]

    def results(net: str) -> list[Value]:
        inner = Blobs(blobs)
        run([*body(op, net), *later], inner, set(names))
        return [inner.tensor(name) for name in names]

    then, otherwise = (functools.partial(results, net) for net in ("then_net", "else_net"))
    blobs.assign(names, loops.branch(blobs.tensor(op.input[0]), then, otherwise, are_outputs))


def _if(op: OperatorDef, node: Node, wanted: Set[str], blobs: Blobs, run: Run) -> None:
    choose(op, [], wanted, blobs, run)


def _while(op: OperatorDef, node: Node, wanted: Set[str], blobs: Blobs, run: Run) -> None:
    condition, live = op.input[0], Loop.wanted_at_test(op, wanted)
    names = [name for name in written_by([op]) if name in live]
    run(body(op, "cond_net"), blobs, {*names, condition})

    def turn(number: Value, carried: list[Value]) -> tuple[Value, list[Value], list[Value]]:
        inner = Blobs(blobs).assign(names, carried)
        run([*body(op, "loop_net"), *body(op, "cond_net")], inner, {*names, condition})
        return inner.tensor(condition), [inner.tensor(name) for name in names], []

    blobs.assign(names, loops.loop(turn, [blobs.tensor(name) for name in names], blobs.tensor(condition)))


def _onnx_while(op: OperatorDef, node: Node, wanted: Set[str], blobs: Blobs, run: Run) -> None:
    net, count = node.keywords["body"], node.keywords["num_loop_carried_deps"]
    limit, going, *initial = op.input if count < 0 else op.input[: 2 + count]

    def turn(number: Value, carried: list[Value]) -> tuple[Value | None, list[Value], list[Value]]:
        inner = Blobs(blobs).assign(net.external_input, [number, constant(True), *carried])
        run(net.op, inner, set(net.external_output))
        again, *results = map(inner.tensor, net.external_output)
        return again if node.keywords["has_cond"] else None, results[: len(carried)], results[len(carried) :]

    condition = blobs.tensor(going) if node.keywords["has_cond"] else None
    turns = blobs.tensor(limit) if node.keywords["has_trip_count"] else None
    results = loops.loop(turn, list(map(blobs.tensor, initial)), condition, turns)
    joined = [t.reshape(rows, [t.count(rows, 0, 2), *rows.dims[2:]]) for rows in results[len(initial) :]]
    blobs.assign(op.output, [*results[: len(initial)], *joined])


def _do(op: OperatorDef, node: Node, wanted: Set[str], blobs: Blobs, run: Run) -> None:
    if node.keywords["block"].saved_fwd_blobs is not None:
        raise Unsupported("the gradient of a branch or a loop has no ONNX form")
    if node.keywords["block"].reuse_workspace:
        raise Unsupported("a Do with reuse_workspace has no ONNX form")
    outer = Bound.bindings(op)
    inner = Blobs({name: blobs[outer[name]] for name in outer if outer[name] in blobs})
    names = [name for name in written_by(body(op, "net")) if outer.get(name) in wanted]
    run(body(op, "net"), inner, set(names))
    blobs.assign([outer[name] for name in names], [inner[name] for name in names])


def _written_links(layout: Layout, made: Set[str]) -> list[Link]:
    """For each state, the link through which a step adds its row. The other links must read earlier rows."""
    links, written = layout.links(), []
    for state in layout.recurrent_states:
        own = [link for link in links if link.external == state]
        new = [link for link in own if link.internal in made]
        ends = [link.offset + link.window for link in own if link not in new]
        if len(new) != 1 or new[0].window != 1 or max(ends, default=1) > new[0].offset:
            raise Unsupported(f"each step must add one row to the state '{state}', and read only earlier rows")
        written += new
    return written


def _recurrent(op: OperatorDef, node: Node, wanted: Set[str], blobs: Blobs, run: Run) -> None:
    """A Loop that carries the last rows of each state, unless ONNX's own LSTM or GRU can do the work."""
    layout: Layout = node.keywords["layout"]
    step, inputs = body(op, "step_net"), [blobs.tensor(name) for name in op.input]
    steps, batch = inputs[0].dims[:2]
    new = _written_links(layout, set(written_by(step)))
    first = {
        link.external: t.expand(x, [link.offset, batch, x.dim(-1)])
        for link, x in zip(new, (inputs[i] for i in layout.initial_recurrent_state_ids))
    }
    sources = {name: source for name, source in zip(op.output, layout.sources(op.output)) if name in wanted}

    def turn(number: Value, carried: list[Value]) -> tuple[None, list[Value], list[Value]]:
        inner, windows = Blobs(blobs), dict(zip(first, carried))
        inner[layout.timestep] = t.unsqueeze(cast(number, np.int32), 0)
        for link in (link for link in layout.links() if link not in new):
            if link.external in windows:
                inner[link.internal] = t.part(windows[link.external], 0, link.offset, link.offset + link.window)
            else:
                inner[link.internal] = t.take(blobs.tensor(link.external), number + link.offset + t.arange(link.window))
        run(step, inner, {link.internal for link in new})
        rows = [t.reshape(inner.tensor(link.internal), x.dims[1:]) for link, x in zip(new, carried)]
        added = [t.unsqueeze(row, 0) for row in rows]
        after = [y if x.shape[0] == 1 else t.concat([t.part(x, 0, 1, t.END), y]) for x, y in zip(carried, added)]
        return None, after, rows

    results = fused_cells.translate(layout, step, op.input[0], first, blobs.tensor, set(sources.values()))
    if results is None:
        outputs = loops.loop(turn, list(first.values()), turns=steps)
        results = {}
        for (state, start), last, rows in zip(first.items(), outputs, outputs[len(first) :]):
            rows = t.reshape(rows, [steps, *start.dims[1:]])
            for offset in {offset for source, offset in sources.values() if source == state}:
                is_rows, is_last = offset == start.shape[0], offset == -t.fixed(start.shape[0], "a window")
                results[state, offset] = (
                    rows if is_rows else last if is_last else t.part(t.concat([start, rows]), 0, offset, t.END)
                )
    blobs.assign([op.output[-1], *sources], [None, *(results[source] for source in sources.values())])


BLOCKS = {"If": _if, "While": _while, "ONNXWhile": _onnx_while, "Do": _do, "RecurrentNetwork": _recurrent}
