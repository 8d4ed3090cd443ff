"""One plan of a segment on a GPU, and the recipes of the blobs that it does not write out."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from operators.core.arrays import on_device
from operators.core.deferred import Deferred
from operators.core.types import Array, Shape
from operators.cuda.runtime import gpu_holding
from workspace.blob import Blob, Sharing
from workspace.compiler.cuda.lowering import GpuLowering
from workspace.compiler.cuda.program import GpuProgram
from workspace.compiler.cuda.refusals import Explainer, holds_on_host, is_for_the_host
from workspace.compiler.cuda.tracing import GpuTrace
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.loops import Buffer
from workspace.compiler.plan.indexing import Layout
from workspace.compiler.plan.planning import planned
from workspace.compiler.recipes import Leftovers, Recipe
from workspace.compiler.symbols import Symbols
from workspace.compiler.trace.foreseeing import foreseen
from workspace.compiler.variant import Input, Variant
from workspace.devices import faults, feeding


class _GpuInput(Input):
    def takes(self, value: Any) -> bool:
        blob, gpu = self.blob, gpu_holding(self.array)
        if blob.unplaced and value is blob.value:
            blob.move_if_unplaced(gpu)
            value = blob.value
        array = value.compute() if isinstance(value, Deferred) else value
        if gpu_holding(array) != gpu or array.dtype != self.buffer.dtype or blob.sharing is Sharing.ALIAS:
            return False
        self.array = array
        return array.ndim == len(self.shape) if self.changes else array.shape == self.shape


class _GpuLeftovers(Leftovers):
    def program_for(self, inputs: Mapping[Node, Layout], outputs: Mapping[Buffer, Node]) -> GpuProgram:
        return GpuProgram(planned(inputs, outputs, lowered_by=GpuLowering)[0])


class _GpuRecipe(Recipe):
    def __init__(self, node: Node, left: Leftovers, gpu: int) -> None:
        super().__init__(node, left)
        self._device = sys.modules["cupy"].cuda.Device(gpu)

    def compute(self) -> Array:
        with self._device:
            return super().compute()


class _ListOfSizes(Recipe):
    """It belongs on the host, which knows the sizes."""

    def compute(self) -> Array:
        def settle(size: Any) -> int:
            return self._left.with_numbers(size, {})

        return np.vectorize(settle, [self.dtype])(foreseen(self._node, lambda x: x.detail, settle))


class GpuVariant(Variant):
    """Only a check of bad input can be left to the device. If one guesses at a branch, the host waits for it."""

    program: GpuProgram

    def __init__(self, trace: GpuTrace, symbols: Symbols, wanted: Collection[Blob], *rest: Any) -> None:
        self._gpu = trace.gpu
        super().__init__(trace, symbols, set(wanted) - trace.on_host, *rest)

    def _input(self, blob: Blob, node: Node, array: Array) -> Input:
        return (_GpuInput if on_device(array) else Input)(blob, node, array)

    def _plan(
        self,
        trace: Any,
        names: Sequence[str],
        layouts: Mapping[Node, Layout],
        written: Mapping[Buffer, Node],
        lazy: Mapping[Blob, Node],
    ) -> None:
        xp = trace.xp
        self._host_checks = [check for check in xp.checks if is_for_the_host(check, trace)]
        checks = [check for check in xp.checks if check not in self._host_checks]
        works, kept = planned(
            layouts,
            written,
            checks=checks,
            effects=xp.effects,
            lazy=[node for blob, node in lazy.items() if blob not in trace.on_host],
            versions=trace.versions,
            lowered_by=GpuLowering,
        )
        homes = {layout.buffer for layout in layouts.values()}
        self._moves_state = any(buffer.home in trace.inputs and buffer not in homes for buffer in written)
        explain = Explainer(trace, layouts, names) if xp.errors.issuperset(checks) and not self._moves_state else None
        self.waits = bool(explain is None or xp.measures or any(on_device(xp.actual[node]) for node in xp.fixed))
        self.program = GpuProgram(works, names, [layout.buffer.memory for layout in kept.values()], explain=explain)
        self.left = left = _GpuLeftovers(kept, names)
        self.recipes = {
            blob: _ListOfSizes(node, left) if blob in trace.on_host else _GpuRecipe(node, left, self._gpu)
            for blob, node in lazy.items()
        }

    def _memory_for(self, buffer: Buffer, shape: Shape, before: Input | None) -> Array:
        if before and before.buffer is buffer:
            return super()._memory_for(buffer, shape, before)
        if before:  # its memory is not free
            buffer.home.buffer = buffer.home.sharing = buffer.home.landing = None
            return GpuProgram.allocate(shape, buffer.dtype)
        return feeding.reserve(buffer.home, shape, buffer.dtype, self._gpu)

    def run(self, table: Any) -> int:
        if self._moves_state:  # its new memory must not be left unwritten
            faults.raise_any()
        refusal = next((check.origin + 1 for check in self._host_checks if not holds_on_host(check)), 0)
        return refusal or super().run(self.program)  # type: ignore[arg-type]
