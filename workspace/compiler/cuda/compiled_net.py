"""A compiled net that has operators on GPUs: segments on each, and reference kernels between them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from operator import attrgetter
from typing import Any

from operators.core.arrays import on_device
from operators.core.errors import NetError
from workspace.blob import Blob, Sharing
from workspace.compiler.compiled_net import Holder, Interpreted, Plan, Unit
from workspace.compiler.cuda.grouping import grouped, state_of
from workspace.compiler.cuda.looping import GpuLoops
from workspace.compiler.cuda.products import Gemm
from workspace.compiler.cuda.tracing import GpuTrace
from workspace.compiler.cuda.variant import GpuVariant
from workspace.compiler.ir.sizes import Facts
from workspace.compiler.segment import Knowledge, Segment, Watch
from workspace.compiler.symbols import Symbols
from workspace.devices import faults
from workspace.interpreter import Step

_REUSED_BELOW = 1 << 20  # bytes; a smaller result is copied into the blob's memory, so its readers stay bound
_sharing_of = attrgetter("sharing")


class GpuSegment(Segment):
    _new_variant = GpuVariant

    def __init__(self, known: Knowledge, start: int, state: Collection[Blob], gpus: Sequence[int]) -> None:
        """`gpus` are all those of the net."""
        self._gpu: Any = known.steps[start].node.gpu
        self._device = known.steps[start].xp.cuda.Device(self._gpu)
        with self._device:
            super().__init__(known, start)
        self._must_agree = gpus if gpus[1:] and any(blob in state for blob in self.writes) else ()

    def _new_trace(self, facts: Facts, symbols: Symbols) -> GpuTrace:
        return GpuTrace(facts, symbols.shape_of, self._gpu)

    def _interpret(self, refusal: int, run: Callable[[Step], None]) -> None:
        faults.raise_any()
        super()._interpret(refusal, run)

    def run(self) -> None:
        if self._must_agree:
            faults.share(self._must_agree)
        with self._device:
            super().run()

    def lines(self) -> Iterator[str]:
        variant: Any
        for variant in self._variants[:1]:
            calls = variant.program.table.stages
            products, wait = sum(isinstance(call, Gemm) for call in calls), ", after a wait" * variant.waits
            yield f"gpu {self._gpu}, {len(calls) - products} launches and {products} products{wait}:"
            yield from (f"  {text}" for text, *_ in self._groups(variant))


class Reference(Interpreted):
    def __init__(self, step: Step, reason: str, may_retry: bool, state: Collection[Blob]) -> None:
        super().__init__(step, reason, may_retry)
        self._state = [blob for blob in step.writes if blob in state]

    def run(self) -> None:
        # A reference kernel knows nothing of the fault flag, and must not train on what a bad id left unwritten.
        if faults.unread and any(on_device(blob.value) for blob in self._state):
            faults.raise_any()
        is_unlike = self._declined is not None and self._declined != self._kinds()
        self.step.run(_REUSED_BELOW)
        self.outdated |= is_unlike


class GpuHolder(Holder):
    def run(self) -> None:
        if (wiring := self.step.node.operator.wiring) and not wiring.follows_values:
            for blob in self.step.reads:  # whole sequences, or else its loop would move them row by row
                blob.move_if_unplaced(self.step.node.gpu)
        super().run()


class GpuPlan(Plan):
    def __init__(
        self,
        steps: Sequence[Step],
        run_units: Callable[[Sequence[Unit]], Callable[[], None]],
        transient: Collection[Blob],
    ) -> None:
        self._steps, self._state = steps, state_of(steps)
        self._blobs = list({blob for step in steps for blob in (*step.reads, *step.writes)})
        self._gpus = sorted({step.node.gpu for step in steps if step.node.gpu is not None})
        self._is_grouped = not any(step.node.operator.views for step in steps)
        super().__init__(grouped(steps, self._state) if self._is_grouped else steps, run_units, transient)

    def run(self, watch: Watch | None = None) -> None:
        # Blobs that share memory depend on each other in ways that their names do not show.
        if self._is_grouped and Sharing.ALIAS in map(_sharing_of, self._blobs):
            self._is_grouped = False
            super().__init__(self._steps, self._run_units, self._known.transient)
        try:
            super().run(watch)
        except NetError:
            faults.raise_any()  # an earlier bad id may be the cause, and the CPU would have stopped there
            raise

    def _unit_at(self, position: int) -> Unit:
        step = self._known.steps[position]
        if step.node.gpu is None:
            return Reference(step, "it is on the CPU, in a net that uses a GPU", False, self._state)
        if step.node.operator.wiring is not None:
            return GpuHolder(
                step, "it reaches beyond its inputs", self._loops.setdefault(step, GpuLoops(step.node.gpu))
            )
        segment = GpuSegment(self._known, position, self._state, self._gpus)
        return segment if segment.steps else Reference(step, segment.reason, self._may_retry, self._state)
