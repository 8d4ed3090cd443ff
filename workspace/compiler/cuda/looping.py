"""An operator's whole loop on a GPU. The round is traced once, and its launches repeat as the addresses move on."""

import functools
from collections.abc import Sequence
from typing import Any

from operators.core.arrays import on_device
from operators.core.loops import Loop
from operators.core.types import Array
from operators.cuda.runtime import brought_to
from workspace.compiler.cuda.lowering import GpuLowering
from workspace.compiler.cuda.program import GpuProgram
from workspace.compiler.cuda.tracing import GpuTrace
from workspace.compiler.ir.declined import need
from workspace.compiler.ir.sizes import Facts
from workspace.compiler.looping.engine import NativeLoops
from workspace.compiler.looping.loop_plan import LoopPlan
from workspace.compiler.looping.rounds import Key
from workspace.compiler.symbols import Symbols
from workspace.interpreter import Step


class _GpuLoopPlan(LoopPlan):
    _program, _lowering = GpuProgram, GpuLowering

    def __init__(self, gpu: int, *rest: Any) -> None:
        self._gpu = gpu
        super().__init__(*rest)

    def _new_trace(self, facts: Facts, symbols: Symbols) -> GpuTrace:
        return GpuTrace(facts, symbols.shape_of, self._gpu)

    def _within_reach(self, rows: Array) -> Array:
        return brought_to(rows, self._gpu)


class GpuLoops(NativeLoops):
    """Its operator makes the GPU the current one."""

    def __init__(self, gpu: int) -> None:
        super().__init__()
        self._gpu, self._new_plan = gpu, functools.partial(_GpuLoopPlan, gpu)

    def _values(self, loop: Loop, steps: Sequence[Step]) -> dict[Key, Any]:
        filled = [*(rows.sequence for _, rows in (*loop.written, *loop.added)), *(total for _, total in loop.summed)]
        need(all(map(on_device, filled)), "it fills a tensor on the host")
        for step in steps:
            step.gather_inputs()
        return super()._values(loop, steps)
