"""Traces a run of operators, one after another, over the blobs' present shapes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from operators.core.arrays import bytes_needed, is_writable, on_device
from operators.core.errors import BadInput
from operators.core.int8 import Grid, codes_and_grid, on_grid
from operators.core.stand_ins import StandIn
from workspace.blob import Blob, Sharing
from workspace.compiler.ir.declined import SIZED_BY_VALUES, Declined, need
from workspace.compiler.ir.graph import VIEWS, Node
from workspace.compiler.ir.sizes import Dims, Facts, hint
from workspace.compiler.trace import arithmetic, contractions, integers, orders, rearranging, windows  # noqa: F401  they declare their rules
from workspace.compiler.trace.counters import Unseen
from workspace.compiler.trace.recorder import Recorder
from workspace.compiler.trace.rows import UNKNOWN
from workspace.compiler.trace.tensor import Tensor
from workspace.interpreter import Step

_MOST_NODES, _NODES_PER_BLOB = 1500, 12  # of one operator; more come from a loop in Python, which is better run there
_MOST_VIEWS = 16  # of views; indexing recurses through them


class TracedContext(StandIn):
    """What a kernel may ask for while it is traced."""

    def __init__(self, step: Step, xp: Recorder) -> None:
        self.inputs, self.outputs, self.xp, self.empty = step.inputs, step.outputs, xp, xp.empty
        self.step = step

    def __getattr__(self, name: str) -> Any:
        raise Declined(_BEYOND_INPUTS.get(name, "it reaches beyond its inputs"))


_BEYOND_INPUTS = {"random": "it draws random numbers", "state": "it keeps state", "previous": "it reads its output"}


def owner_of(node: Node) -> Any:
    """The blob whose own memory holds this value, if any does."""
    while True:
        node = node.behind_reshapes()
        if node.op == "result":
            update, position = node.operands[0], node.detail
            if not any(update.detail.in_place[position : position + 1]):
                return None
            node = update.operands[1 + position].operands[0]
        elif node.op == "call" and node.detail.in_place:
            node = node.operands[0]
        else:
            return node.detail if node.op == "input" and isinstance(node.detail, Blob) else None


def _views_in_a_row(node: Node) -> int:
    return 1 + _views_in_a_row(node.operands[0]) if node.op in VIEWS else 0


class Trace:
    gpu: int | None = None  # where its operators run

    def __init__(
        self, facts: Facts, shape_of: Callable[[Blob, Any], Dims], has_halves: bool, may_ask_host: bool = False
    ) -> None:
        self.xp, self._shape_of = Recorder(facts, has_halves, may_ask_host), shape_of
        self.steps: list[Step] = []
        self.inputs: dict[Blob, Node | Unseen] = {}
        self.outputs: dict[Blob, Node] = {}  # the last version of each
        self.input_grids: dict[Blob, Grid | None] = {}  # of Int8 tensors, whose nodes are their codes
        self.output_grids: dict[Blob, Grid | None] = {}
        self.versions: dict[Node, None] = {}  # all that any blob has held

    def add(self, step: Step) -> None:
        """Raises Declined, and is then as it was."""
        xp = self.xp
        records: list[dict[Any, Any]] = [self.inputs, xp.checks, xp.effects, xp.fixed, xp.hooks, xp.draws, xp.measures]
        records.append(xp.facts.guards)
        lengths, bounds = list(map(len, records)), dict(xp.bounds)
        try:
            results = self._results_of(step)
            need(not any(UNKNOWN in guard for guard in list(xp.facts.guards)[lengths[-1] :]), SIZED_BY_VALUES)
        except Exception as problem:
            for record, length in zip(records, lengths):
                while len(record) > length:
                    record.popitem()
            xp.bounds = bounds
            if isinstance(problem, Declined):
                raise
            reason = "it refuses its input" if isinstance(problem, BadInput) else f"tracing it raised {problem!r:.80}"
            raise Declined(reason) from problem
        self.steps.append(step)
        for blob, node, grid in results:
            self.outputs[blob], self.output_grids[blob], self.versions[node] = node, grid, None

    def _value(self, blob: Blob) -> Any:
        if blob not in self.outputs and blob not in self.inputs:
            value = blob.read()
            value, self.input_grids[blob] = codes_and_grid(value) if self.xp.multiplies_bytes else (value, None)
            if isinstance(value, np.ndarray) or (self.xp.on_gpu and on_device(value)):
                need(value.flags.c_contiguous, "an input is not contiguous")
                node = self.inputs[blob] = self.xp.graph.fresh(
                    "input", (), self._shape_of(blob, value), value.dtype, blob
                )
                self.xp.actual[node] = value
            else:
                self.inputs[blob] = Unseen(value)
        held = self.outputs.get(blob) or self.inputs[blob]
        return Unseen(held.value) if isinstance(held, Unseen) else self.xp.tensor(held)

    def _results_of(self, step: Step) -> list[tuple[Blob, Node, Grid | None]]:
        xp, operator, graph = self.xp, step.node.operator, self.xp.graph
        need(operator.traced or operator.is_built_in, "it is declared without traced=True")
        need(
            not (operator.effects or operator.runs_user_code or operator.waits_for_ranks),
            "it reaches beyond its inputs",
        )
        is_aliased = operator.views or any(blob.sharing is Sharing.ALIAS for blob in (*step.reads, *step.writes))
        need(not is_aliased, "one of its blobs shares memory with another")
        graph.origin, made_before = len(self.steps), graph.count
        graph.most = graph.count + _MOST_NODES + _NODES_PER_BLOB * (len(step.reads) + len(step.writes))
        values = [self._value(blob) for blob in step.reads]
        before: list[Any] = [getattr(x, "node", None) for x in values]
        updated = [i for i, o in operator.updates if i < len(values) and o < len(step.writes) and before[i]]
        own = (i for i in updated if owner_of(before[i]) is step.reads[i] and step.reads.count(step.reads[i]) == 1)
        xp.updatable = {before[i].behind_reshapes() for i in own}
        need(all(is_writable(xp.actual[x]) for x in xp.updatable if x in xp.actual), "it updates a read-only tensor")
        grids = (self.output_grids.get(blob, self.input_grids.get(blob)) for blob in step.reads)
        operator.schema.check_inputs(arguments := list(map(on_grid, values, grids)))
        context = {"context": TracedContext(step, xp)} if operator.schema.takes_context else {}
        returned = operator.kernel(*arguments, **step.node.keywords, **context)
        results: Sequence[Any] = returned if isinstance(returned, tuple) else (returned,)
        need(len(results) >= len(step.writes), "it refuses its input")
        for position, (x, node) in enumerate(zip(values, before)):
            need(
                x.is_understood if node is None else x.node is node or position in updated,
                "an input is no plain tensor",
            )
        made = zip(step.writes, (codes_and_grid(x) if xp.multiplies_bytes else (x, None) for x in results))
        nodes = [(blob, self._node_of(x, blob), grid) for blob, (x, grid) in made if x is not None]
        need(all(x.op != "opaque" or x.detail or x.number <= made_before for _, x, _ in nodes), SIZED_BY_VALUES)
        return nodes

    def _node_of(self, result: Any, blob: Blob) -> Node:
        need(isinstance(result, (StandIn, np.ndarray, np.generic)), "an output is no tensor")
        tensor: Tensor = self.xp.lift(result)
        node = tensor.node
        bytes_needed(tuple(map(hint, node.shape)), node.dtype)
        if _views_in_a_row(node) > _MOST_VIEWS:
            return self.xp.graph.fresh("map", [node], node.shape, node.dtype, "cast")  # a plan can store a copy
        if owner_of(node.behind_views()) is not None and owner_of(node) is not blob:
            return self.xp.graph.fresh("map", [node], node.shape, node.dtype, "cast")  # that memory may change
        return node
