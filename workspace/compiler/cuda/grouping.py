"""Puts a net's steps in an order in which those of one GPU follow each other, so that few segments hold them all."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from operators.core.nets import hazards
from workspace.blob import Blob
from workspace.interpreter import Step

_COUNTERS, _BETWEEN = "counters", "between"  # lanes, as each GPU is one


def state_of(steps: Sequence[Step]) -> set[Blob]:
    """The blobs that a run reads before it writes them: parameters, and optimizers' state."""
    written, given = set[Blob](), set[Blob]()
    for step in steps:
        given.update(blob for blob in step.reads if blob not in written)
        written.update(step.writes)
    return given & written


def _lanes(steps: Sequence[Step]) -> Iterator[int | str]:
    made_on: dict[Blob, int | None] = {}
    for step in steps:
        operator, gpu = step.node.operator, step.node.gpu
        crosses = operator.any_device and any(made_on.get(blob, gpu) != gpu for blob in step.reads)
        yield _COUNTERS if operator.host_only and operator.updates else _BETWEEN if gpu is None or crosses else gpu
        made_on.update((blob, gpu) for blob in step.writes if blob not in step.reads)


def _by_lanes(steps: Sequence[Step], state: Collection[Blob]) -> Iterator[Step]:
    """The lane of the first step that is left goes as far as it can. No update passes a step that may still refuse."""
    lanes, waits = list(_lanes(steps)), list(hazards((step.reads, step.writes) for step in steps))
    updates = [lane != _COUNTERS and any(blob in state for blob in step.writes) for lane, step in zip(lanes, steps)]
    followers, ready = defaultdict[int, list[int]](list), defaultdict[int | str, list[int]](list)
    for position, own in enumerate(waits):
        ready[lanes[position]] += [] if own else [position]
        for earlier in own:
            followers[earlier].append(position)
    done, plain = [False] * len(steps), 0  # the first step that is left and is no update
    for first in range(len(steps)):
        if not done[first]:
            for lane in (_COUNTERS, lanes[first]):
                while ready[lane]:
                    while plain < len(steps) and (done[plain] or updates[plain]):
                        plain += 1
                    if updates[ready[lane][0]] and ready[lane][0] > plain:
                        break
                    done[position := heapq.heappop(ready[lane])] = True
                    yield steps[position]
                    for later in followers[position]:
                        waits[later].remove(position)
                        if not waits[later]:
                            heapq.heappush(ready[lanes[later]], later)


def _reaches_far(step: Step) -> bool:
    return step.node.operator.effects or step.node.operator.runs_user_code


def grouped(steps: Sequence[Step], state: Collection[Blob]) -> list[Step]:
    """No two of their blobs share memory. Nothing passes an operator that may reach blobs which it does not name."""
    runs = ((is_fixed, list(run)) for is_fixed, run in itertools.groupby(steps, _reaches_far))
    return [step for is_fixed, run in runs for step in (run if is_fixed else _by_lanes(run, state))]
