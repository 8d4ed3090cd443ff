"""Makes a `dag` net that fails leave what it would have left had its operators run in their written order."""

import contextlib
import contextvars
from collections.abc import Callable

import numpy as np

from operators.runtime import cancellation
from workspace.interpreter import Step


class _Before:
    """What a step's outputs held before it ran."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._blobs = [(blob, blob.value, blob.buffer, blob.sharing) for blob in step.writes]
        self._copies = [(blob.value, blob.value.copy()) for blob in step.writes if type(blob.value) is np.ndarray]

    def restore(self) -> None:
        for blob, value, buffer, sharing in self._blobs:
            blob.value, blob.buffer, blob.sharing = value, buffer, sharing
        for array, copy in self._copies:
            array[...] = copy
        self._step.stream, self._step.state = None, {}


class Turns:
    """The progress of one run. Only `run` may be called from other threads."""

    def __init__(self, run_unit: Callable[[int], None]) -> None:
        self.due = 0  # the first unit that has not finished
        self._run_unit = run_unit
        self._finished: set[int] = set()
        self._outcomes: dict[int, BaseException | None] = {}
        self._early: dict[int, _Before] = {}

    def prepare_to_undo(self, position: int, step: Step) -> bool:
        """False for a step that has a memory, or that updates what may be a whole table."""
        if step.node.operator.updates or step.state or step.stream is not None:
            return False
        self._early[position] = _Before(step)
        return True

    def run(self, position: int) -> int:
        try:
            self._run_unit(position)
        except BaseException as failure:
            self._outcomes[position] = failure
            raise
        self._outcomes[position] = None
        return position

    def finish(self, position: int) -> None:
        self._finished.add(position)
        while self.due in self._finished:
            self._early.pop(self.due, None)
            self.due += 1

    def settle(self, count: int) -> Exception | None:
        """Once all threads have ended: runs what comes before the first failure, and undoes what came after it."""
        for position in range(self.due, count):
            if position not in self._outcomes:
                contextvars.copy_context().run(self._run_without_waiting, position)
            if (outcome := self._outcomes[position]) is not None:
                for later in sorted((early for early in self._early if early > position), reverse=True):
                    self._early[later].restore()
                return outcome if isinstance(outcome, Exception) else None
        return None

    def _run_without_waiting(self, position: int) -> None:
        cancellation.current.set(cancelled := cancellation.Cancellation())
        cancelled.cancel()
        with contextlib.suppress(Exception, cancellation.Cancelled):
            self.run(position)
