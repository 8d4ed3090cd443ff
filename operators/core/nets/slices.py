"""Which operators some blobs depend on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from operators.core.nets.flow import flow_through, wiring_of
from operators.core.nets.ordering import memory_owners, views_among
from operators.proto.caffe2_pb2 import OperatorDef


class Step(NamedTuple):
    op: OperatorDef
    wanted: frozenset[str]  # those of its results that are needed after it


class Slice(NamedTuple):
    positions: list[int]
    steps: list[Step]  # one for each position
    needs: set[str]  # the blobs whose values from before the first operator matter

    @property
    def ops(self) -> list[OperatorDef]:
        return [step.op for step in self.steps]


def _sharing_memory(ops: Sequence[OperatorDef]) -> dict[str, tuple[int, list[str]]]:
    """For each blob that is tied to others: the position from which it is, and all those blobs."""
    views = [(position, pair) for position, op in enumerate(ops) for pair in views_among([op])]
    owners, groups = memory_owners(pair for _, pair in views), defaultdict(list)
    for name, owner in owners.items():
        groups[owner].append(name)
    return {name: (position, groups[owners[name]]) for position, pair in reversed(views) for name in pair}


def backward_slice(
    ops: Sequence[OperatorDef],
    wanted: Iterable[str] = (),
    *,
    kept: Iterable[int] = (),
    given: Collection[str | tuple[int, str]] = (),
    into_sub_nets: bool = False,
) -> Slice:
    """The operators that the last values of the `wanted` blobs, and the operators at the `kept` positions, depend on.

    The search stops at what is `given`: every value of a blob, or only that of (its writer's position, the blob).
    An operator that holds nets needs all that they read, unless the caller will cut them too: `into_sub_nets`.
    """
    live, kept, given, shared = set(wanted), set(kept), set(given), _sharing_memory(ops)
    positions, steps = [], []
    for position in reversed(range(len(ops))):
        op = ops[position]
        flow = flow_through(op)
        live.difference_update(name for name in flow.writes if (position, name) in given)
        results = frozenset(name for name in flow.writes if name in live and name not in given)
        ties = (shared[name] for name in flow.writes if name in shared and name not in given)
        if results or position in kept or any(since < position and live.intersection(tied) for since, tied in ties):
            positions.append(position)
            steps.append(Step(op, results))
            if into_sub_nets:
                live -= results
                live.update(op.input if (wiring := wiring_of(op)) is None else wiring.needs(op, results))
            else:
                live.difference_update(flow.replaces)
                live.update(flow.reads)
    return Slice(positions[::-1], steps[::-1], live)
