"""Cuts a sharded model down to one rank's share: the operators and blobs of other ranks' tables go.

A blob belongs to a rank if it is computed from that rank's tables, or from what was sent to them. Where such a blob
meets another rank's, or changes a replicated parameter, its owner broadcasts it: so the norm of all gradients works.
"""

from collections.abc import Iterator, Sequence

from netbuilder.distributed.building import forget_parameters
from netbuilder.distributed.replicas import WORLD, Replicas, without_device
from netbuilder.graph.editing import ops_of, set_ops, with_branches_rewritten
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.core.nets import (
    argument,
    backward_slice,
    device_of,
    make_op,
    read_from_outside,
    reads_of,
    writes_of,
    written_by,
)
from operators.core.registry import find
from operators.proto.caffe2_pb2 import OperatorDef


class _Survey:
    """One pass over a net. `owners` holds the rank of each blob that only one rank has at that point."""

    def __init__(self, replicas: Replicas, replicated: set[str], owners: dict[str, int]) -> None:
        self._replicas, self._replicated, self.owners = replicas, replicated, dict(owners)

    def own_ops(self, ops: Sequence[OperatorDef]) -> Iterator[OperatorDef]:
        for op in ops:
            kept_by_owner = self._replicas.owners if op.input else self.owners  # a fill resets its owner's state
            touched = sorted(reads_of(op) & self.owners.keys() | writes_of(op) & kept_by_owner.keys())
            ranks = {self.owners[name] for name in touched}
            if touched and find(op.type).only_chooses and op.input[0] not in self.owners:
                yield with_branches_rewritten(op, self.own_ops)
                continue
            is_exchange = op.type in ("AlltoallToOwners", "AlltoallFromOwners")
            if len(ranks) == 1 and not is_exchange and not writes_of(op) & self._replicated and WORLD not in op.input:
                self.owners |= dict.fromkeys(writes_of(op), *ranks)
                if self._replicas.rank in ranks:
                    yield op
                continue
            if op.type != "AlltoallFromOwners":
                yield from (self._broadcast(name, op) for name in touched)
            for name in writes_of(op):
                self.owners.pop(name, None)
            if op.type == "AlltoallToOwners":
                self.owners.update(zip(op.output, map(int, argument(op, "owners"))))
            yield op

    def _broadcast(self, name: str, reader: OperatorDef) -> OperatorDef:
        if name in self._replicas.owners:
            raise NetError(f"{reader.type} needs all of '{without_device(name)}' on every rank, but it is sharded")
        root = self.owners.pop(name)
        inputs = [WORLD, name] if root == self._replicas.rank else [WORLD]
        return make_op("BroadcastBucket", inputs, [name], device_of(reader), root=root)


def keep_own_share(model: ModelHelper, replicas: Replicas) -> None:
    if not replicas.owners or replicas.ranks == 1:
        return
    ops, init_ops = ops_of(model.net), ops_of(model.param_init_net)
    replicated = set(map(str, model.GetAllParams(""))) - replicas.owners.keys()
    lasting = {*read_from_outside(ops), *written_by(init_ops)}
    owners = dict(replicas.owners)
    while True:  # state that one step leaves with an owner is the owner's when the next step starts
        survey = _Survey(replicas, replicated, owners)
        own_ops = list(survey.own_ops(ops))
        if not (found := {name: rank for name, rank in survey.owners.items() if name in lasting - owners.keys()}):
            break
        owners |= found
    for op in init_ops:
        for name in reads_of(op) & owners.keys() - writes_of(op):
            owners |= dict.fromkeys(writes_of(op) - replicated, owners[name])
    foreign = {name for name, rank in owners.items() if rank != replicas.rank}
    replicas.held_alone = owners.keys() - foreign
    set_ops(model.net, own_ops)
    set_ops(model.param_init_net, [*_without_fills_of(foreign, init_ops, own_ops), *_stand_ins(own_ops)])
    forget_parameters(model, foreign)
    for name in foreign:
        model.param_init_net.ledger.state.pop(name, None)


def _without_fills_of(foreign: set[str], init_ops: list[OperatorDef], ops: list[OperatorDef]) -> list[OperatorDef]:
    """What only led up to another rank's table, such as its random numbers before scaling, goes too."""
    read = {name for op in init_ops for name in reads_of(op)}
    kept = [op for op in init_ops if not writes_of(op) & foreign]
    ends = [i for i, op in enumerate(kept) if not op.output or not read.issuperset(op.output) or WORLD in op.output]
    return backward_slice(kept, (name for op in ops for name in reads_of(op)), kept=ends).ops


def _stand_ins(ops: Sequence[OperatorDef]) -> Iterator[OperatorDef]:
    """An exchange lists every rank's tensors. It reads only this rank's, but the others must exist."""
    absent = set(read_from_outside(ops))
    for op in ops:
        if op.type == "AlltoallFromOwners":
            yield from (make_op("ConstantFill", [], [x], device_of(op), shape=[0]) for x in op.input[2:] if x in absent)
