"""The gradients of Do, If and While.

Each is one Do, so that the names inside it cannot clash with those of the backward pass around it. Inside, blobs go
by the names that the forward sub-nets use, and gradients are dense.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from operators import Gradient, NetError
from operators.core.nets import Versions, blob_of, make_op, read_from_outside, written_by
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from operators.runtime.control import if_, while_
from operators.runtime.scopes import do

Ops = list[OperatorDef]


def _op(kind: str, inputs: Sequence[str], outputs: Sequence[str], **arguments: Any) -> OperatorDef:
    op = make_op(kind, inputs, outputs, **arguments)
    op.is_gradient_op = True
    return op


def _copy(source: str, target: str) -> OperatorDef:
    return _op("Copy", [source], [target])


def _zeros(like: str, target: str) -> OperatorDef:
    return _op("ConstantFill", [like], [target], value=0.0, dtype_of_input=1)


def _holding(kind: str, condition: str, **nets: Ops) -> OperatorDef:
    reads = dict.fromkeys([condition, *(name for ops in nets.values() for name in read_from_outside(ops))])
    writes = written_by(op for ops in nets.values() for op in ops)
    return _op(kind, list(reads), writes, **{name: NetDef(op=ops) for name, ops in nets.items()})


def _seed(blob: str) -> str:
    return blob + "#seed"


def _pull_back(g: Gradient, forward: Sequence[OperatorDef], seeds: Mapping[str, str]) -> tuple[Ops, dict[str, str]]:
    """From the gradients of blobs after some operators, new blobs that hold their gradients before them."""
    versions = Versions(forward)
    outside = read_from_outside(forward)
    touched = {*outside, *versions.writes}
    ops, found = g.differentiate(versions.ops, {blob: seed for blob, seed in seeds.items() if blob in touched})
    shares: dict[str, Any] = {blob: seed for blob, seed in seeds.items() if blob not in touched}
    shares |= {blob: found[first] for blob in outside if (first := versions.name(blob, 0)) in found}
    for blob, share in shares.items():
        if not isinstance(share, str):
            shares[blob] = blob + "#dense"
            ops.append(_op("SparseToDense", [*share, versions.name(blob, 0)], [shares[blob]]))
        elif share in seeds.values():  # writing another result could overwrite that seed
            shares[blob] = blob + "#passed"
            ops.append(_copy(share, shares[blob]))
    return ops, shares


class _Boundary:
    """An operator's inputs and outputs, by the names that its sub-nets use."""

    def __init__(self, g: Gradient, bindings: Mapping[str, str] | None = None) -> None:
        self._g = g
        inputs = {blob_of(name): name for name in reversed(g.inputs)}
        outputs = {blob_of(name): position for position, name in enumerate(g.outputs)}
        outer = {name: name for name in inputs | outputs} if bindings is None else bindings
        self.inputs = {inner: inputs[blob_of(name)] for inner, name in outer.items() if blob_of(name) in inputs}
        self.outputs = {inner: outputs[blob_of(name)] for inner, name in outer.items() if blob_of(name) in outputs}
        self.seeds = {blob: _seed(blob) for blob, at in self.outputs.items() if g.of_outputs[at] is not None}

    def _outer(self, inner: str, local: Collection[str]) -> str:
        blob = blob_of(inner)
        if inner.endswith("#seed"):
            return self._g.of_output(self.outputs[inner.removesuffix("#seed")])
        if inner in self.outputs:
            return self._g.outputs[self.outputs[inner]]
        if blob in self.inputs and inner in (blob, blob + "#v0"):
            return self.inputs[blob]
        if blob in local:
            raise NetError(
                f"the gradient of {self._g.op.type} needs a value of '{blob}' that is not kept: write it once and "
                "list it among the operator's outputs, or build the operator with brew or net_builder"
            )
        return inner

    def emit(self, ops: Ops, gradients: Mapping[str, str], forward: Sequence[OperatorDef], **more: Any) -> None:
        """Adds the Do that runs `ops`, and hands the inputs their `gradients`. `more` marks the gradient of a Do."""
        g = self._g
        g.withheld |= {
            self.inputs[blob].position: why for blob, why in g.withheld_inside.items() if blob in self.inputs
        }
        results = {blob + "#result": blob for blob in gradients if blob in self.inputs}
        ops = [*ops, *(_copy(gradients[blob], result) for result, blob in results.items())]
        reads = [name for name in read_from_outside(ops) if name not in more.get("saved_fwd_blobs", ())]
        inputs = [self._outer(name, written_by(forward)) for name in reads]
        scope = g.outputs[-1] if more else g.temporary(g.outputs[0] + "_grad_scope")
        if not more:
            g.emit("CreateScope", [], [scope])
        g.emit(
            do,
            [*inputs, scope],
            [*(g.of(self.inputs[blob]) for blob in results.values()), scope],
            inherit=False,
            net=NetDef(name=g.outputs[0] + "_grad", op=ops),
            inner_blobs=[*reads, *results],
            outer_blobs_idx=range(len(reads) + len(results)),
            **more,
        )


@do.gradient
def _(g: Gradient) -> None:
    block = g.settings["block"]
    if any(op.is_gradient_op for op in block.net.op):
        raise NetError(f"the Do that makes '{g.outputs[0]}' holds gradient operators, so it has no gradient itself")
    if inherited := block.inherited():
        raise NetError(
            f"the Do that makes '{g.outputs[0]}' reads '{inherited[0]}' through reuse_workspace, which no gradient "
            "follows: pass it as an input"
        )
    boundary = _Boundary(g, block.bindings(g.inputs, g.outputs))
    ops, gradients = _pull_back(g, block.net.op, boundary.seeds)
    saved = block.saved(Versions(block.net.op))
    boundary.emit(ops, gradients, block.net.op, saved_fwd_blobs=sorted(saved.intersection(read_from_outside(ops))))


def _ops_of(net: NetDef | None) -> Ops:
    return [] if net is None else list(net.op)


@if_.gradient
def _(g: Gradient) -> None:
    boundary = _Boundary(g)
    forward = {name: _ops_of(g.settings[name]) for name in ("then_net", "else_net")}
    branches = {name: _pull_back(g, ops, boundary.seeds) for name, ops in forward.items()}
    reached = {blob: blob + "#either" for blob in boundary.inputs if any(blob in of for _, of in branches.values())}
    for ops, gradients in branches.values():
        for blob, target in reached.items():
            like = boundary.seeds.get(blob, blob)
            ops.append(_copy(gradients[blob], target) if blob in gradients else _zeros(like, target))
    choice = _holding("If", blob_of(g.inputs[0]) + "#v0", **{name: ops for name, (ops, _) in branches.items()})
    boundary.emit([choice], reached, [op for ops in forward.values() for op in ops])


def _undo(g: Gradient, forward: Ops, totals: Mapping[str, str], carried: Collection[str]) -> Ops:
    """Takes the `totals` back past `forward`: those of carried blobs are replaced, and the others added to."""
    ops, gradients = _pull_back(g, forward, {blob: totals[blob] for blob in carried})
    for blob, total in totals.items():
        if blob in carried:
            ops.append(_copy(gradients[blob], total) if blob in gradients else _zeros(total, total))
        elif blob in gradients:
            ops.append(_op("Sum", [total, gradients[blob]], [total]))
    return ops


def _reached_in_loop(g: Gradient, turn: Ops, boundary: _Boundary) -> tuple[list[str], list[str]]:
    """The blobs that have a gradient after any number of turns: those that the loop writes, and the others."""
    carried, known = list(boundary.seeds), 0
    while known < len(carried):
        known = len(carried)
        reached = [blob for blob in _pull_back(g, turn, {c: _seed(c) for c in carried})[1] if blob not in carried]
        carried += [blob for blob in reached if blob in boundary.outputs]
    return carried, [blob for blob in reached if blob in boundary.inputs]


def _check_every_turn_is_kept(g: Gradient, backward: Ops, turn: Ops) -> None:
    changing = set(written_by(turn)).difference(op.input[-1] for op in turn if op.type == "Do")
    for blob in map(blob_of, read_from_outside(backward)):
        if blob in changing:
            raise NetError(
                f"the gradient of the While that makes '{g.outputs[0]}' needs the value of '{blob}' at every turn: "
                "build the loop with brew.loop or ops.WhileNet"
            )


@while_.gradient
def _(g: Gradient) -> None:
    boundary, body, test = _Boundary(g), _ops_of(g.settings["loop_net"]), _ops_of(g.settings["cond_net"])
    scope = next((op.input[-1] for op in body if op.type == "Do"), None)
    if scope is None:
        raise NetError(
            f"the While that makes '{g.outputs[0]}' keeps no record of its turns, so it has no gradient: build it "
            "with brew.loop or ops.WhileNet"
        )
    carried, only_read = _reached_in_loop(g, body + test, boundary)
    totals = {blob: blob + "#total" for blob in (*carried, *only_read)}
    each_turn, first_test = _undo(g, body + test, totals, carried), _undo(g, test, totals, carried)
    if not any(scope in op.output for op in each_turn):  # the body has no gradient, but its frames count the turns
        each_turn.append(_op("Do", [scope], [scope], net=NetDef(), saved_fwd_blobs=[]))
    _check_every_turn_is_kept(g, each_turn + first_test, body + test)
    ops = [
        *(_copy(_seed(blob), totals[blob]) for blob in carried),
        *(_zeros(blob, totals[blob]) for blob in only_read),
        _op("HasScope", [scope], ["#more"], rewind=1),
        _holding("While", "#more", loop_net=[*each_turn, _op("HasScope", [scope], ["#more"])]),
        *first_test,
    ]
    boundary.emit(ops, totals, body + test)
