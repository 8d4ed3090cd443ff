"""The tuned way to run a net that has operators on GPUs. Every blob gets the interpreter's value."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from operators.core.arrays import on_device
from operators.core.errors import NetError
from workspace.blob import Blob, Sharing
from workspace.devices import faults
from workspace.gpu import schedule
from workspace.gpu.tuned import TunedBatch
from workspace.interpreter import Step

# A reference kernel's smaller results are copied into the blob's memory, so the launches that read them stay valid.
_REUSE_BELOW = 1 << 20
_sharing_of = attrgetter("sharing")


def _state_of(steps: Sequence[Step]) -> set[Blob]:
    """The blobs that a run reads before it writes them: parameters, and optimizers' state."""
    written: set[Blob] = set()
    given: set[Blob] = set()
    for step in steps:
        given.update(blob for blob in step.reads if blob not in written)
        written.update(step.writes)
    return given & written


class GpuPlan:
    """The caller silences numpy's floating-point warnings, and runs a plan in one thread at a time."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._blobs = list({blob for step in steps for blob in (*step.reads, *step.writes)})
        self._gpus = sorted({step.node.gpu for step in steps if step.node.gpu is not None})
        self._state = _state_of(steps)
        self._tuned: dict[schedule.Batch, TunedBatch] = {}
        # Blobs that share memory depend on each other in ways that their names do not show.
        self._arrange(keep_order=any(step.node.operator.views for step in steps))

    def __str__(self) -> str:
        return "\n".join(line for batch in self._batches for line in self._describe(batch))

    def run(self) -> None:
        if not self._keeps_order and Sharing.ALIAS in map(_sharing_of, self._blobs):
            self._arrange(keep_order=True)
        try:
            for action in self._actions:
                action()
        except NetError:
            faults.raise_any()  # an earlier bad id may be the cause, and the CPU would have stopped there
            raise

    def _arrange(self, keep_order: bool) -> None:
        self._keeps_order = keep_order
        self._batches = (schedule.one_by_one if keep_order else schedule.in_batches)(self._steps)
        self._tuned.clear()
        self._actions = [self._action(batch) for batch in self._batches]

    def _action(self, batch: schedule.Batch) -> Callable[[], None]:
        steps = [step for unit in batch.units for step in unit]
        gpu = batch.kind and batch.kind[1]
        if gpu is None:
            return lambda: self._run_references(steps)
        changes_state = any(blob in self._state for step in steps for blob in step.writes)
        tuned = self._tuned[batch] = TunedBatch(batch.units, gpu, changes_state)

        def run() -> None:
            if changes_state and len(self._gpus) > 1:
                faults.share(self._gpus)
            tuned.run()
            if tuned.declined:
                self._run_references(tuned.declined)

        return run

    def _run_references(self, steps: Sequence[Step]) -> None:
        for step in steps:
            # A reference kernel knows nothing of the fault flag, and must not train on what a bad id left unwritten.
            if faults.unread and any(blob in self._state and on_device(blob.value) for blob in step.writes):
                faults.raise_any()
            step.run(_REUSE_BELOW)

    def _describe(self, batch: schedule.Batch) -> list[str]:
        tuned = self._tuned.get(batch)
        lines: list[str] = []
        for unit in batch.units:
            way = "reference" if tuned is None or unit[0] in tuned.declined else "tuned"
            place = "cpu" if unit[0].node.gpu is None else f"gpu {unit[0].node.gpu}"
            lines.append(f"{'  with' if lines else place:7}{way:11}{' + '.join(map(str, unit))}")
        return lines
