"""Rearranging the operators of nets that are built already. Names here are full names."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from netbuilder.graph.net import Net
from operators.core.nets import flow_of, has_effects, read_from_outside, reads_of, rename, writes_of, written_by
from operators.proto.arguments import nets_of
from operators.proto.caffe2_pb2 import OperatorDef
from workspace.graph import origins


def ops_of(net: Net) -> list[OperatorDef]:
    return list(map(copy.deepcopy, net.Proto().op))


def replace_ops(net: Net, start: int, ops: Sequence[OperatorDef]) -> None:
    """Puts `ops`, which may be the net's own, in place of its operators from `start` on."""
    copies = list(map(copy.deepcopy, ops))
    del net.Proto().op[start:]
    net.Proto().op.extend(copies)


def set_ops(net: Net, ops: Sequence[OperatorDef]) -> None:
    """Replaces a net's operators by `ops`, and lists the inputs that they need."""
    replace_ops(net, 0, ops)
    proto = net.Proto()
    proto.external_input[:] = read_from_outside(ops)
    written, here = set(written_by(ops)), origins.caller()
    proto.external_output[:] = [name for name in proto.external_output if name in written]
    for op in ops:
        if origins.lookup(origins.key_of(op), proto.name) is None:
            origins.record(op, here)


def append_ops(net: Net, ops: Iterable[OperatorDef]) -> None:
    set_ops(net, [*ops_of(net), *ops])


def renamed(op: OperatorDef, names: Mapping[str, str]) -> OperatorDef:
    twin = copy.deepcopy(op)
    rename(twin, names)
    return twin


def with_branches_rewritten(
    choice: OperatorDef, rewrite: Callable[[Sequence[OperatorDef]], Iterable[OperatorDef]]
) -> OperatorDef:
    """A copy of an If, which lists what its new branches use."""
    twin = copy.deepcopy(choice)
    for branch in nets_of(twin):
        ops = list(rewrite(list(map(copy.deepcopy, branch.op))))
        del branch.op[:]
        branch.op.extend(ops)
    flow = flow_of(op for branch in nets_of(twin) for op in branch.op)
    twin.input[1:], twin.output[:] = flow.requires, flow.writes
    return twin


def in_groups(
    ops: Iterable[OperatorDef], is_member: Callable[[OperatorDef], bool]
) -> Iterator[OperatorDef | list[OperatorDef]]:
    """The operators in an order that gives the same results, with as many members side by side as can be."""
    group: list[OperatorDef] = []
    delayed: list[OperatorDef] = []
    read: set[str] = set()  # by the group and by what waits for it
    written: set[str] = set()
    for op in ops:
        reads, writes = reads_of(op), writes_of(op)
        waits = bool(reads & written or writes & (read | written)) or (bool(group) and has_effects(op))
        if is_member(op) and (waits or any(map(has_effects, delayed))):
            yield group
            yield from delayed
            group, delayed, read, written = [], [], set(), set()
        elif not is_member(op) and not waits:
            yield op
            continue
        (group if is_member(op) else delayed).append(op)
        read |= reads
        written |= writes
    if group:
        yield group
        yield from delayed
