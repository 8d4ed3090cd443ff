"""Puts launches into stages, and those of one stage that depend on each other into chains.

Where each slice of a launch's input is made by the same slice of the launch before it, no thread has to wait between
the two. A thread takes a block of rows through the whole chain while it is in cache: a product, the maps behind it,
the next product. That is how maps are fused into products, and it compiles nothing new.
"""

import functools
from collections.abc import Sequence

from workspace.compiler.cpu.launch import Launch
from workspace.compiler.ir.sizes import Dim, common_factor, hint, quotient
from workspace.compiler.ir.waits import waits_of

_BRIEF = 12_000  # nanoseconds: one thread does so much before another could have fetched its data
_TIME_PER_PART = 8_000
_PARTS_PER_THREAD = 4  # enough to even out threads that start late or run slowly
_BYTES_PER_PART = 192 << 10  # that one launch touches
_ALIGNED = 16  # items, so that parts share no cache line and no vector


class Chain:
    """Its launches' items fall into `grains` equal runs, each of which depends on nothing in the others."""

    def __init__(self, members: Sequence["Chain | Launch"], grains: Dim, stage: int) -> None:
        self.launches = [x for member in members for x in getattr(member, "launches", [member])]
        self.grains, self.stage = grains, stage
        self.time: float = sum(member.time for member in members)
        self.most_parts: float = min(member.most_parts for member in members)
        self.repeats_work: bool = any(member.repeats_work for member in members)
        self.sliced_bytes: int = max(member.sliced_bytes for member in members)

    def parts(self, threads: int) -> int:
        parts = min(int(self.time // _TIME_PER_PART), threads * _PARTS_PER_THREAD if threads > 1 else 1)
        if len(self.launches) > 1:
            parts = max(parts, 1 << (self.sliced_bytes // _BYTES_PER_PART).bit_length() >> 1)
        parts = max(1, int(min(parts, self.most_parts, hint(self.grains))))
        even = (
            parts if parts < threads else parts - parts % threads
        )  # so that a thread gets the same rows at every step
        return next((n for n in range(even, even // 2, -min(threads, even)) if hint(self.grains) % n == 0), even)

    def aligned_grains(self, parts: int) -> Dim:
        coarse = quotient(self.grains, _ALIGNED)
        return coarse if coarse is not None and (hint(coarse) % parts == 0 or hint(coarse) > 8 * parts) else self.grains


def _common_slices(earlier: Launch, later: Launch) -> Dim:
    counts = [
        launch.slices.get(buffer, 1)
        for a, b in ((earlier.writes, (*later.reads, *later.writes)), (earlier.reads, later.writes))
        for first in a
        for second in b
        if first.memory is second.memory
        for launch, buffer in ((earlier, first), (later, second))
    ]
    return functools.reduce(common_factor, counts, later.count)


def _loses_little(chains: Sequence[Chain], grains: Dim, threads: int) -> bool:
    long = [chain for chain in chains if chain.time > _BRIEF]
    if not long and sum(chain.time for chain in chains) <= 2 * _BRIEF:
        return True
    if any(chain.repeats_work for chain in long):
        return False
    count, wanted = hint(grains), max(threads, 2)
    if len(long) == 1 and count == hint(long[0].grains):
        return True
    is_enough = count >= min(max(chain.parts(threads) for chain in chains), _PARTS_PER_THREAD * wanted)
    return is_enough and (count % wanted == 0 or count >= _PARTS_PER_THREAD * wanted)


def staged(launches: Sequence[Launch], threads: int) -> list[list[Chain]]:
    """The checks have the first stage to themselves."""
    chain_of: dict[Launch, Chain] = {}
    for launch, waits in zip(launches, waits_of(launches)):
        before = [launches[position] for position in sorted(waits)]
        own = Chain([launch], launch.count, max([not launch.work.checks, *(chain_of[x].stage for x in before)]))
        if latest := [x for x in before if chain_of[x].stage == own.stage]:
            chains = [*dict.fromkeys(chain_of[x] for x in latest), own]
            counts = [*(chain.grains for chain in chains), *(_common_slices(x, launch) for x in latest)]
            grains = functools.reduce(common_factor, counts)
            if launch.work.checks or _loses_little(chains, grains, threads):
                own = Chain(chains, grains, own.stage)
            else:
                own.stage += 1
        chain_of.update(dict.fromkeys(own.launches, own))
    stages: dict[int, list[Chain]] = {}
    for chain in dict.fromkeys(chain_of.values()):
        stages.setdefault(chain.stage, []).append(chain)
    return [stages[stage] for stage in sorted(stages)]
