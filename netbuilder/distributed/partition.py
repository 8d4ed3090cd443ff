"""Parts a training net into what needs the data, and what updates the parameters.

An operator that holds sub-nets is never opened. It goes whole to one side, with all that its sub-nets read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.core.nets import backward_slice, reads_of, writes_of, written_by
from operators.core.nets.slices import Slice
from operators.proto.caffe2_pb2 import OperatorDef

_ACCUMULATORS = ("Sum", "Concat", "SparseToDense", "Copy")  # what differentiation adds without marking it


def blobs_of(gradient: object) -> list[str]:
    return list(map(str, gradient)) if isinstance(gradient, GradientSlice) else [str(gradient)]


def _raw_gradients(ops: Sequence[OperatorDef], names: set[str]) -> set[tuple[int, str]]:
    """Where the backward pass last writes each of these blobs, before any clipping or decay."""
    backward = set(backward_slice(ops, kept=[i for i, op in enumerate(ops) if op.is_gradient_op]).positions)
    last: dict[str, int] = {}
    processed: set[str] = set()
    for position, op in enumerate(ops):
        if position in backward or (op.type in _ACCUMULATORS and processed.isdisjoint(op.input)):
            last.update(dict.fromkeys(names.intersection(op.output), position))
            processed -= writes_of(op)
        else:
            processed |= writes_of(op)
    return {(position, name) for name, position in last.items()}


@dataclass
class Group:
    """Parameters whose updates depend on each other, and so must share a server."""

    params: list[str]
    seeds: list[int]


class Partition:
    """`backward` and `trainer` are positions in `ops`. What needs no data, such as a counter, may be on both sides."""

    def __init__(self, model: ModelHelper, ops: Sequence[OperatorDef]) -> None:
        self.ops = ops
        changed = {name for op in ops for name in writes_of(op)}
        self.gradients = {str(param): grad for param, grad in model.param_to_grad.items() if str(param) in changed}
        if not self.gradients:
            raise NetError(f"net '{model.net}' updates no parameter: add the optimizer before splitting it")
        apart = model.net.ledger.accumulated_parts
        self.pieces = {param: apart.get(param, [gradient]) for param, gradient in self.gradients.items()}
        self._pushed = {name for pieces in self.pieces.values() for piece in pieces for name in blobs_of(piece)}
        self._raw = _raw_gradients(ops, self._pushed)
        self.backward, _, read = backward_slice(ops, kept=[position for position, _ in self._raw])
        self._updates = self._find_updates()
        self.trainer = sorted(set(range(len(ops))) - set(self._updates) | set(self.backward))
        data = read - self._pushed - set(map(str, model.params)) - set(written_by(model.param_init_net.Proto().op))
        self._check(data)

    def server_ops(self, seeds: Iterable[int]) -> Slice:
        return backward_slice(self.ops, kept=seeds, given=self._raw)

    def _find_updates(self) -> list[int]:
        """What writes a parameter, what that depends on, and what follows from any of them."""
        backward = set(self.backward)
        others = [position for position in range(len(self.ops)) if position not in backward]
        updates = {position for position in others if writes_of(self.ops[position]) & self.gradients.keys()}
        while True:
            chosen, _, needed = self.server_ops(updates)
            found = set(chosen) - backward
            state = {name for position in found for name in writes_of(self.ops[position])}
            state -= {*self.gradients, *self._pushed}
            for position in others:
                op = self.ops[position]
                if position in found or reads_of(op) & state or writes_of(op) & (needed - self._pushed):
                    found.add(position)
                    state |= writes_of(op)
            if found == updates:
                return sorted(updates)
            updates = found

    def _check(self, data: set[str]) -> None:
        for op in (self.ops[position] for position in self.backward):
            if changed := sorted(writes_of(op) & self.gradients.keys()):
                raise NetError(f"{op.type} changes '{changed[0]}' before its gradient is made, which a trainer cannot")
        if not self.server_ops(self._updates).needs & data:
            return
        for position in self._updates:
            op = self.ops[position]
            if needed := sorted(self.server_ops([position]).needs & data):
                raise NetError(
                    f"{op.type}({', '.join(op.input)}) goes to a server with the updates, but depends on "
                    f"'{needed[0]}', which only trainers are fed. If that is a constant, make it in the init net"
                )

    def groups(self) -> list[Group]:
        """The first group also gets the operators that belong to no parameter, and that no update needs."""
        start = {param: {param} for param in self.gradients}
        for param, pieces in self.pieces.items():
            for piece in pieces:
                start.setdefault(blobs_of(piece)[-1], set()).add(param)
        labels, concerned = dict(start), {}
        for _ in range(2):  # the second pass sees whose the state from the step before is
            labels |= start
            for position in self._updates:
                op = self.ops[position]
                sources = reads_of(op) | (writes_of(op) & self.gradients.keys())
                concerned[position] = params = set[str]().union(*(labels.get(name, ()) for name in sources))
                labels |= dict.fromkeys(writes_of(op), params)
        together = {param: {param} for param in self.gradients}
        for params in concerned.values():
            merged = set[str]().union(*(together[param] for param in params))
            together |= dict.fromkeys(merged, merged)
        groups = [
            Group(list(members), [position for position, params in concerned.items() if params.intersection(members)])
            for members in dict.fromkeys(tuple(sorted(members)) for members in together.values())
        ]
        needed = set(self.server_ops(seed for group in groups for seed in group.seeds).positions)
        groups[0].seeds += [position for position in self._updates if position not in needed]
        return groups
