"""Puts jobs that do not depend on each other into one launch. Launches and products then go to one stream."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from workspace.compiler.cuda.jobs import MOST_BLOCKS, Job
from workspace.compiler.cuda.products import Gemm
from workspace.compiler.ir.waits import waits_of

Task = Job | Gemm
Call = list[Job] | Gemm

MOST_WORDS = 500  # a kernel's arguments may take 4,096 bytes
_FILLS_A_CARD = MOST_BLOCKS // 4  # blocks; such a job should not pay for the registers of another's code


def _launches(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    alike: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        alike[job.text if job.blocks >= _FILLS_A_CARD else ""].append(job)
    for group in alike.values():
        launch, words = list[Job](), 0
        for job in group:
            if launch and words + len(job.words) >= MOST_WORDS:
                yield launch
                launch, words = [], 0
            launch.append(job)
            words += len(job.words) + 1
        yield launch


def scheduled(tasks: Sequence[Task]) -> list[Call]:
    """Every product that is ready goes first, so that more jobs are ready for the next launch."""
    waits, followers = waits_of(tasks), defaultdict(list)
    for position, own in enumerate(waits):
        for earlier in own:
            followers[earlier].append(position)
    ready, calls = [position for position, own in enumerate(waits) if not own], list[Call]()
    while ready:
        products = [position for position in ready if isinstance(tasks[position], Gemm)]
        now = sorted(products or ready)
        ready = sorted(set(ready).difference(now))
        chosen = [tasks[position] for position in now]
        calls += [task for task in chosen if isinstance(task, Gemm)]
        calls += _launches([task for task in chosen if isinstance(task, Job)])
        for position in now:
            for later in followers[position]:
                waits[later].remove(position)
                ready += [] if waits[later] else [later]
    return calls
