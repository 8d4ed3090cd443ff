"""The values that a blob takes in turn, told apart by number."""

import copy
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from operators.proto.caffe2_pb2 import OperatorDef

Version = tuple[str, int]
Ssa = list[tuple[list[Version], list[Version]]]


def versions_of(ops: Iterable[OperatorDef], versions: dict[str, int]) -> Ssa:
    """The version at each listed input and output. A blob from outside is 0, and each write adds 1 in `versions`."""
    ssa = []
    for op in ops:
        reads = [(name, versions.setdefault(name, 0)) for name in op.input]
        writes = []
        for name in op.output:
            versions[name] = versions.get(name, 0) + 1
            writes.append((name, versions[name]))
        ssa.append((reads, writes))
    return ssa


def blob_of(version: str) -> str:
    """The reverse of `Versions.name`."""
    return re.sub(r"#v\d+$", "", version)


class Versions:
    """Copies of operators in which every value has a name, so that gradients can read those which were overwritten.

    The last keeps the blob's name; before it come `x#v0`, the value from outside, `x#v1` and so on.
    """

    def __init__(self, ops: Sequence[OperatorDef]) -> None:
        last: dict[str, int] = {}
        ssa = versions_of(ops, last)
        self.writes = +Counter(last)
        self.ops = [copy.deepcopy(op) for op in ops]
        self.overwritten: list[list[str]] = []  # for each operator, the versions that it ends
        for op, (reads, writes) in zip(self.ops, ssa):
            op.input[:], op.output[:] = ([self.name(*version) for version in side] for side in (reads, writes))
            self.overwritten.append([self.name(blob, number - 1) for blob, number in writes if number > 1])

    def name(self, blob: str, number: int) -> str:
        return blob if number == self.writes[blob] else f"{blob}#v{number}"
