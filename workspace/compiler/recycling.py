"""Lets blobs that nobody will fetch take turns in a few buffers, which then stay in cache."""

import contextlib
import math
from collections.abc import Collection

import numpy as np

from operators.cpu.images import ChannelsLast
from operators.cpu.lowering import Declined
from operators.deferred import Deferred
from operators.types import Array
from workspace.blob import Blob
from workspace.compiler.binding import TunedStep
from workspace.compiler.segment import Segment

_LEAST_BYTES = 1 << 16  # smaller blobs are better left apart, so that their steps can run side by side


def _is_large(result: Array | Deferred) -> bool:
    has_buffer = isinstance(result, (np.ndarray, ChannelsLast))  # the others may not know their shapes yet
    return has_buffer and math.prod(result.shape) * result.dtype.itemsize >= _LEAST_BYTES


def _overwritable(step: TunedStep, position: int) -> list[Blob]:
    """The blobs whose memory an output may take over, if this step is the last to use them."""
    first = step.steps[0]
    if position >= len(first.writes):
        return first.writes[:1]
    if len(first.reads) == 1:  # its rule knows best: Flatten, for one, then has nothing to copy
        return first.reads
    return [blob for i, blob in enumerate(first.reads) if first.node.operator.allows_in_place(i, position)]


class _Slots:
    def __init__(self, last_step: dict[Blob, TunedStep]) -> None:
        self._last_step = last_step
        self._taken: dict[Blob, Blob] = {}
        self._free: list[Blob] = []

    def assign(self, step: TunedStep, in_place: bool) -> dict[Blob, Blob]:
        taken, free, given = dict(self._taken), list(self._free), set()
        for position, blob in enumerate(step.writes):
            if blob in self._last_step and blob not in taken:
                ending = (old for old in _overwritable(step, position) if self._last_step.get(old) is step)
                if old := next((old for old in ending if in_place and old not in given), None):
                    given.add(old)
                taken[blob] = taken[old] if old else free.pop() if free else Blob(blob.name)
        return taken

    def advance(self, step: TunedStep, taken: dict[Blob, Blob]) -> None:
        self._taken = {blob: slot for blob, slot in taken.items() if self._last_step[blob] is not step}
        self._free = [s for s in dict.fromkeys([*self._free, *taken.values()]) if s not in self._taken.values()]


def recycled(segment: Segment, transient: Collection[Blob]) -> Segment:
    """The same steps over fewer buffers. Only this segment, which has not run yet, uses the `transient` blobs."""
    large = {
        blob
        for step in segment.steps
        for blob, result in zip(step.writes, step.results)
        if blob in transient and _is_large(result)
    }.difference(segment.reads)
    slots = _Slots({blob: step for step in segment.steps for blob in (*step.reads, *step.writes) if blob in large})
    lean = Segment(segment.prospect.afresh())
    for step in segment.steps:
        for in_place in (True, False):
            with contextlib.suppress(Declined):
                lean.add(step.renamed(taken := slots.assign(step, in_place)))
                break
        else:
            return segment
        slots.advance(step, taken)
    lean.close()
    for blob in large:
        blob.replace(None)
    return lean
