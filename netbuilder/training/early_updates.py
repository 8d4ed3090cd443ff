"""Moves updates into the backward pass. Nothing moves past an operator that it shares a written blob with."""

from collections.abc import Sequence

from netbuilder.graph.editing import replace_ops
from netbuilder.graph.net import Net
from operators.core.nets import has_effects, hazards, memory_owners, reads_of, views_among, writes_of
from operators.proto.caffe2_pb2 import OperatorDef


def _early_order(ops: Sequence[OperatorDef], backward: range) -> list[int]:
    """A new order of `ops`, in which each one that followed `backward` directly follows the last that it waits for."""
    owners, earliest = memory_owners(views_among(ops)), backward.start - 1
    touched = (
        ({owners.get(name, name) for name in reads_of(op)}, {owners.get(name, name) for name in writes_of(op)})
        for op in ops[backward.start :]
    )
    slots = list(range(len(ops)))
    for position, waits in enumerate(hazards(touched), backward.start):
        op = ops[position]
        if position >= backward.stop and not has_effects(op):
            slots[position] = max([earliest, *(slots[backward.start + earlier] for earlier in waits)])
        elif not op.input and has_effects(op):  # such as a Save of the whole workspace
            earliest = position
    return sorted(range(len(ops)), key=slots.__getitem__)


def move_updates_early(net: Net) -> None:
    ops = list(net.Proto().op)
    if backward := [position for position, op in enumerate(ops) if op.is_gradient_op]:
        order = _early_order(ops, range(backward[0], backward[-1] + 1))
        replace_ops(net, backward[0], [ops[position] for position in order[backward[0] :]])
