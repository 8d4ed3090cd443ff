"""Deals the parts of a stage's chains to threads, so that each thread mostly meets data that it has in cache.

On many processors a line from another core's cache comes as slowly as one from memory. So every large chain is cut the
same way, first parts to the first thread.
"""

from collections.abc import Sequence
from typing import NamedTuple

_SHARED_TIME = 25_000  # nanoseconds: a smaller stage is done before another core could have fetched its data


class Load(NamedTuple):
    chain: int
    parts: int
    time: float


def deal(stage: Sequence[Load], threads: int) -> list[list[tuple[int, int]]]:
    """Each thread's tasks in order, as a chain and a part."""
    hands: list[list[tuple[int, int]]] = [[] for _ in range(threads)]
    if threads == 1 or sum(load.time for load in stage) < _SHARED_TIME:
        hands[0] = [(load.chain, part) for load in stage for part in range(load.parts)]
        return hands
    burdens = [0.0] * threads
    for load in sorted(stage, key=lambda load: (load.parts >= threads, -load.time)):
        for part in range(load.parts):
            thread = part * threads // load.parts if load.parts >= threads else burdens.index(min(burdens))
            hands[thread].append((load.chain, part))
            burdens[thread] += load.time / load.parts
    return hands
