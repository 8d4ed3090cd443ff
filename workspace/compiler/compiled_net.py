"""A compiled net. It is planned during a real run, so that each segment is traced on the shapes that it gets."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from operator import attrgetter, is_
from typing import Any

import numpy as np

from operators.core import threads
from workspace.blob import Blob
from workspace.compiler.freeing import release_freed_memory
from workspace.compiler.looping.engine import NativeLoops
from workspace.compiler.segment import Knowledge, Segment, Watch
from workspace.interpreter import Step

_REUSED_BELOW = 1 << 16  # bytes; copying a smaller result costs less than binding its readers again
_WORTH_RELEASING = 1 << 24  # bytes that the interpreter has left in a net's blobs
_MOST_RETRIES = 4  # of operators that were declined, when their inputs change

_value, _is_outdated = attrgetter("value"), attrgetter("outdated")


def _kind(value: Any) -> tuple[Any, ...]:
    shape = getattr(value, "shape", ())
    return getattr(value, "dtype", None), len(shape), 0 in shape


def _is_light(value: Any) -> bool:
    """Whether a kernel gets it as it is, and holding on to it costs nothing."""
    return value.nbytes < _REUSED_BELOW if type(value) is np.ndarray else isinstance(value, AbstractContextManager)


class Interpreted:
    """An operator that runs its reference kernel."""

    def __init__(self, step: Step, reason: str, may_retry: bool) -> None:
        self.step, self.reads, self.writes, self.reason = step, step.reads, step.writes, reason
        self.outdated = False  # it was declined on other inputs than these
        self._declined = self._kinds() if may_retry and not step.node.operator.effects else None
        self._is_simple = len(step.writes) == 1 and not step.node.operator.views
        self._accepted: list[Any] | None = None  # the last run's inputs, if all of its tensors were small

    def _kinds(self) -> list[tuple[Any, ...]]:
        return [_kind(blob.value) for blob in self.reads]

    def run(self) -> None:
        if self._accepted is not None and all(map(is_, map(_value, self.reads), self._accepted)):
            return self.step.repeat(self._accepted, _REUSED_BELOW)
        is_unlike = self._declined is not None and self._declined != self._kinds()
        inputs, self._accepted = list(map(_value, self.reads)), None
        self.step.run(_REUSED_BELOW)
        self.outdated |= is_unlike
        if self._is_simple and all(map(_is_light, inputs)):
            self._accepted = inputs

    def run_apart(self, watch: Watch) -> None:
        watch(str(self.step), [self.step], self.run)

    def lines(self) -> Iterator[str]:
        yield f"reference: {self.step}, because {self.reason}"


class Holder(Interpreted):
    """An operator that holds nets. Its kernel may hand a whole loop over."""

    def __init__(self, step: Step, reason: str, loops: NativeLoops) -> None:
        super().__init__(step, reason, may_retry=False)
        self._loops = loops

    def run(self) -> None:
        try:
            self.step.loops = self._loops
            self.step.run(_REUSED_BELOW)
        finally:
            self.step.loops = None

    def lines(self) -> Iterator[str]:
        yield from [f"loop: {self.step}: {self._loops.report}"] if self._loops.report else super().lines()


Unit = Segment | Interpreted


class Plan:
    def __init__(
        self,
        steps: Sequence[Step],
        run_units: Callable[[Sequence[Unit]], Callable[[], None]],
        transient: Collection[Blob],
    ) -> None:
        """`run_units` is given the units of a finished plan, and returns the function that runs them all."""
        self._known, self._run_units, self._cuts = Knowledge(steps, transient), run_units, 0
        self._units: list[Unit] = []
        self._run: Callable[[], None] | None = None
        self._chosen_threads = threads.chosen()
        self._loops: dict[Step, NativeLoops] = defaultdict(NativeLoops)

    def __str__(self) -> str:
        return "\n".join(line for unit in self._units for line in unit.lines())

    def replay(self) -> bool:
        """The shortest way through a plan that is one native call. If it returns False, nothing has been done."""
        if len(self._units) != 1 or self._chosen_threads != threads.chosen():
            return False
        return type(unit := self._units[0]) is Segment and unit.replay()

    def run(self, watch: Watch | None = None) -> None:
        if self._chosen_threads != threads.chosen():
            self._loops.clear()
        if self._chosen_threads != threads.chosen() or any(map(_is_outdated, self._units)):
            self._units, self._run, self._chosen_threads = [], None, threads.chosen()
        if self._run is not None and watch is None:
            self._run()
        else:
            self._run_one_by_one(watch)

    def _run_one_by_one(self, watch: Watch | None) -> None:
        done = []
        held = sum(
            getattr(blob.value, "nbytes", 0)
            for step in self._known.steps
            for blob in step.writes
            if blob not in step.reads
        )
        for unit in self._cut() if self._run is None else self._units:
            unit.run() if watch is None else unit.run_apart(watch)
            done.append(unit)
        if self._run is None:
            self._units, self._run, self._cuts = done, self._run_units(done), self._cuts + 1
            if self._cuts == 1 and held > _WORTH_RELEASING:
                release_freed_memory()

    def _cut(self) -> Iterator[Unit]:
        """Each unit must be run before the next is asked for."""
        position = 0
        while position < len(self._known.steps):
            yield (unit := self._unit_at(position))
            position += len(unit.steps) if isinstance(unit, Segment) else 1

    def _unit_at(self, position: int) -> Unit:
        segment = Segment(self._known, position)
        return segment if segment.steps else self._declined(self._known.steps[position], segment.reason)

    def _declined(self, step: Step, reason: str) -> Interpreted:
        if step.node.operator.wiring is not None:
            return Holder(step, reason, self._loops[step])
        return Interpreted(step, reason, self._may_retry)

    @property
    def _may_retry(self) -> bool:
        return self._cuts < _MOST_RETRIES
