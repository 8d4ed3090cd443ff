"""Runs the independent operators of a `dag` or `async_scheduling` net side by side.

Compiled steps do that within a segment, on the native pool. This serves what runs in Python: reference kernels, which
release the GIL in numpy, and operators that wait.
"""

import functools
import heapq
import queue
import time
from collections.abc import Iterable, Sequence
from typing import Any

from operators.core import threads
from operators.core.nets import hazards, memory_owners
from operators.runtime.cancellation import POLL, stop_if_cancelled
from workspace.blob import Blob
from workspace.interpreter import Step
from workspace.scheduling.thread_group import ThreadGroup
from workspace.scheduling.turns import Turns

_WORTH_A_THREAD = 5e-4  # seconds; starting one costs a good part of that
_OTHER_RANKS = Blob("the other ranks")  # every collective counts as writing it, which keeps them in order


def _operator_of(unit: Any) -> Any:
    """None for a segment, which keeps the pool busy by itself."""
    step = getattr(unit, "step", unit)
    return step.node.operator if hasattr(step, "node") else None


def _steps_of(unit: Any) -> list[Step]:
    unit = getattr(unit, "step", unit)
    return [unit] if isinstance(unit, Step) else [step for part in unit.steps for step in _steps_of(part)]


def _named(step: Step, names: Iterable[str]) -> list[Blob | str]:
    """A blob that only a branch makes does not exist yet, so its name stands for it."""
    return [step.workspace.blob(name) if step.workspace.has_blob(name) else name for name in names]


def _touched(unit: Any) -> tuple[list[Blob | str], list[Blob | str]]:
    """What a unit reads or waits for, and what it may change."""
    reads, writes, operator = list(unit.reads), list(unit.writes), _operator_of(unit)
    if getattr(operator, "effects", False):  # it may change whatever it reads, such as a queue
        writes += reads
    if getattr(operator, "waits_for_ranks", False):
        writes.append(_OTHER_RANKS)
    for step in _steps_of(unit):
        reads += _named(step, [*step.node.control_inputs, *step.node.inner.reads])
        writes += _named(step, step.node.inner.writes)
    return reads, writes


def _prerequisites(units: Sequence[Any]) -> list[set[int]]:
    steps = (step for unit in units for step in _steps_of(unit))
    views = ((step.reads[input], step.writes[output]) for step in steps for input, output in step.node.operator.views)
    owners: dict[Any, Any] = memory_owners(views)
    touched = (
        ([owners.get(blob, blob) for blob in reads], [owners.get(blob, blob) for blob in writes])
        for reads, writes in map(_touched, units)
    )
    return list(hazards(touched))


def _run_away(turns: Turns, position: int, returned: "queue.SimpleQueue[int]") -> None:
    returned.put(turns.run(position))


class Dag:
    """A unit has `reads`, `writes` and `run()`. Those that have proved quick run on the calling thread, in order."""

    def __init__(self, units: Sequence[Any], workers: int) -> None:
        self._units = units
        self._helpers = (workers if workers > 0 else threads.count()) - 1
        needs = _prerequisites(units)
        self._waiting_for = [len(before) for before in needs]
        self._followers: list[list[int]] = [[] for _ in units]
        for position, before in enumerate(needs):
            for earlier in before:
                self._followers[earlier].append(position)
        operators = [_operator_of(unit) for unit in units]
        self._movable = [operator is not None for operator in operators]
        self._slow = [operator is not None and operator.effects for operator in operators]

    def _run_unit(self, position: int) -> None:
        began = time.perf_counter()
        self._units[position].run()
        self._slow[position] = self._movable[position] and time.perf_counter() - began > _WORTH_A_THREAD

    def run(self) -> None:
        if self._helpers < 1 or not any(self._slow):
            for position in range(len(self._units)):
                self._run_unit(position)
            return
        turns = Turns(self._run_unit)
        try:
            with ThreadGroup() as group:  # a failure or Ctrl-C wakes what is waiting, and nothing writes afterwards
                self._run_side_by_side(group, turns)
        except Exception as failure:
            if (first := turns.settle(len(self._units))) is None or first is failure:
                raise
        else:
            return
        raise first

    def _may_run_early(self, position: int, turns: Turns) -> bool:
        """Operators with effects may, since they can be waited for. Others must be undone after a failure."""
        unit = self._units[position]
        if (operator := _operator_of(unit)) is None:
            return False
        return operator.effects or turns.prepare_to_undo(position, *_steps_of(unit))

    def _run_side_by_side(self, group: ThreadGroup, turns: Turns) -> None:
        waiting_for, returned, away = list(self._waiting_for), queue.SimpleQueue[int](), 0
        ready = [position for position, count in enumerate(waiting_for) if count == 0]
        held: set[int] = set()  # ready, but for their turn
        while ready or away:
            stop_if_cancelled()
            if not returned.empty() or not ready:
                try:
                    finished = returned.get(timeout=POLL)
                except queue.Empty:
                    continue
                away -= 1
            elif (position := heapq.heappop(ready)) != turns.due and not self._may_run_early(position, turns):
                held.add(position)
                continue
            elif self._slow[position] and (ready or away) and away < self._helpers:
                group.start(functools.partial(_run_away, turns, position, returned))
                away += 1
                continue
            else:
                finished = turns.run(position)
            for follower in self._followers[finished]:
                waiting_for[follower] -= 1
                if waiting_for[follower] == 0:
                    heapq.heappush(ready, follower)
            turns.finish(finished)
            if turns.due in held:
                held.remove(turns.due)
                heapq.heappush(ready, turns.due)
