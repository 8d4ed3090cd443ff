"""When each blob of a net holds a value that matters, and which blobs can therefore take turns under one name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from netbuilder.graph.analysis import InferBlobDevices
from operators.core.nets import has_sub_nets, nested, read_from_outside
from operators.core.registry import catalogue
from operators.proto.caffe2_pb2 import NetDef, OperatorDef


class LiveRange(NamedTuple):
    defined: int  # the position of the first operator that writes the blob
    used: int  # and of the last one that reads or writes it
    size: int


def _tied_down_by(op: OperatorDef) -> Iterator[str]:
    """Blobs that the operator knows by name, shares memory between, or may keep something in."""
    operator = catalogue().get(op.type)
    if operator is None or operator.effects or operator.runs_user_code or operator.views or has_sub_nets(op):
        yield from (name for each in nested(op) for name in (*each.input, *each.output))
    elif operator.remembers:
        yield from op.output
    yield from op.control_input


def temporaries(net: NetDef, sizes: Mapping[str, int] | None = None) -> dict[str, LiveRange]:
    """The blobs that could be renamed or freed without changing any result, in the order they are made."""
    fixed = {*net.external_input, *net.external_output, *read_from_outside(net.op)}
    fixed.update(name for op in net.op for name in _tied_down_by(op))
    return {name: live for name, live in live_ranges(net, sizes).items() if name not in fixed}


def live_ranges(net: NetDef, sizes: Mapping[str, int] | None = None) -> dict[str, LiveRange]:
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    for position, op in enumerate(net.op):
        for name in (*op.input, *op.output):
            first.setdefault(name, position)
            last[name] = position
    return {name: LiveRange(first[name], last[name], (sizes or {}).get(name, 1)) for name in first}


class _Precedence:
    """Whether an operator waits for every user of a blob, even if independent operators run side by side."""

    def __init__(self, net: NetDef) -> None:
        self._users: defaultdict[str, int] = defaultdict(int)  # these hold a bit for each operator
        self._ancestors: list[int] = []
        lineage: defaultdict[str, int] = defaultdict(int)
        for position, op in enumerate(net.op):
            ancestors = 0
            for name in op.input:
                ancestors |= lineage[name]
            self._ancestors.append(ancestors)
            lineage.update(dict.fromkeys(op.output, ancestors | 1 << position))
            for name in (*op.input, *op.output):
                self._users[name] |= 1 << position

    def waits_for(self, position: int, blob: str) -> bool:
        return not self._users[blob] & ~self._ancestors[position]


def take_turns(net: NetDef, ranges: Mapping[str, LiveRange], keep_parallel: bool = False) -> list[list[str]]:
    """Groups of blobs on one device whose ranges do not overlap. With `keep_parallel`, no new dependency arises."""
    device = {name: (option.device_type, option.device_id) for name, option in InferBlobDevices(net).items()}
    precedence = _Precedence(net) if keep_parallel else None
    groups: list[list[str]] = []
    capacity: list[int] = []
    free: defaultdict[tuple[int, int], dict[int, None]] = defaultdict(dict)  # ordered sets, by device
    ending: defaultdict[int, list[int]] = defaultdict(list)
    position = 0
    for name, (defined, used, size) in ranges.items():
        while position < defined:  # an operator's own inputs stay taken, since few may run in place
            for group in ending.pop(position, ()):
                free[device[groups[group][0]]][group] = None
            position += 1
        usable = (
            g for g in reversed(free[device[name]]) if not precedence or precedence.waits_for(defined, groups[g][-1])
        )
        group = _closest(usable, capacity, size)
        if group == len(groups):
            groups.append([])
            capacity.append(size)
        else:
            del free[device[name]][group]
        groups[group].append(name)
        capacity[group] = max(capacity[group], size)
        ending[used].append(group)
    return groups


def _closest(groups: Iterator[int], capacity: list[int], size: int) -> int:
    """The group whose memory is nearest in size, or the number of a new one."""
    best = None
    for group in groups:
        if capacity[group] == size:
            return group
        if best is None or abs(capacity[group] - size) < abs(capacity[best] - size):
            best = group
    return len(capacity) if best is None else best
