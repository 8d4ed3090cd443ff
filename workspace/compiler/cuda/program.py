"""A list of work on one GPU. What the host holds, such as a counter, is sent over whenever it has changed."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from operators.core.types import Array, Shape
from operators.cuda.runtime import copy_into
from workspace.compiler.cuda.jobs import Gate
from workspace.compiler.cuda.launching import Table
from workspace.compiler.cuda.named import job_of_named
from workspace.compiler.cuda.nests import job_of_copy, job_of_nest
from workspace.compiler.cuda.products import Gemm
from workspace.compiler.cuda.schedule import Task, scheduled
from workspace.compiler.cuda.sorting import Sorter
from workspace.compiler.cuda.walks import job_of_walk
from workspace.compiler.ir.loops import Buffer, Named, Nest, Product, Walk, Work
from workspace.compiler.program import Program
from workspace.devices import faults
from workspace.devices.placement import allocate_on_device

# From the copies of what the checks have read, the run's symbols, and the place of the operator that refused.
Explain = Callable[[Mapping[Buffer, Array], Sequence[int], int], Exception]

_WORTH_COMPARING = 1 << 12  # bytes


def _tasks_of(works: Sequence[Work]) -> Iterator[Task]:
    sorter = Sorter()
    for work in works:
        if isinstance(work, Walk):
            jobs, order = sorter.sort(work)
            yield from (*jobs, job_of_walk(work, order))
        elif isinstance(work, Product) and work.out.memory.home is not None and not work.in_loop:
            yield Gemm(work, apart := Buffer(work.out.size, work.out.dtype))  # a fault does not stop cuBLAS
            yield job_of_copy(apart, work.out, work.origin)
        elif isinstance(work, Product):
            yield Gemm(work, work.out)
        else:
            assert isinstance(work, (Nest, Named))
            yield job_of_nest(work) if isinstance(work, Nest) else job_of_named(work)
        sorter.forget(work.writes())


class _Mirror:
    def __init__(self) -> None:
        self.source: Any = None
        self.array: Any = None
        self._sent: bytes | None = None

    def follow(self, source: Array) -> Array:
        if self.array is None or self.array.size != source.size:
            self.array, self._sent = GpuProgram.allocate((source.size,), source.dtype), None
        self.source = source
        self.refresh()
        return self.array

    def refresh(self) -> None:
        seen = self.source.tobytes() if self.source.nbytes <= _WORTH_COMPARING else None
        if seen is None or seen != self._sent:
            copy_into(self.array, self.source.reshape(-1))
            self._sent = seen


class GpuProgram(Program):
    """Its GPU must be the current one.

    With `explain`, nobody waits for the checks: one that fails stops the device's later work, and is raised later.
    """

    table: Any
    _address = attrgetter("data.ptr")

    def __init__(
        self,
        works: Sequence[Work],
        symbols: Sequence[str] = (),
        others: Iterable[Buffer] = (),
        rounds: int = 0,
        explain: Explain | None = None,
    ) -> None:
        self._gpu, self._explain = sys.modules["cupy"].cuda.runtime.getDevice(), explain
        self._mirrors: dict[Buffer, _Mirror] = {}
        self._evidence: dict[Buffer, Buffer] = {}
        self._checks = any(work.checks for work in works)
        super().__init__(works, symbols, others, rounds)

    @staticmethod
    def allocate(shape: Shape, dtype: Any) -> Array:
        return allocate_on_device(sys.modules["cupy"], shape, dtype)

    def _launches_of(self, works: Sequence[Work]) -> list[Any]:
        """Later feeds may overwrite the bad input before the host hears of it, so the run that fails keeps a copy."""
        read = (buffer for work in works if work.checks and self._explain for buffer in work.reads())
        self._evidence = {buffer: Buffer(buffer.size, buffer.dtype) for buffer in read if buffer.home is not None}
        copies = [job_of_copy(*pair, origin=0) for pair in self._evidence.items()]
        for job in copies:
            job.name, job.gate = "keep", Gate.UNLESS_THIS_RUN_FAILED
        return [*copies, *_tasks_of(works)]

    def table_of(self, launches: Sequence[Any], rounds: int = 1) -> Any:
        phases = [scheduled([task for task in launches if task.work.checks is checks]) for checks in (True, False)]
        return Table(phases, self._place_of)

    def bind(self, homes: Mapping[Buffer, Array], symbols: Sequence[int] = ()) -> None:
        sent = {
            buffer: self._mirrors.setdefault(buffer, _Mirror()).follow(array)
            for buffer, array in homes.items()
            if type(array) is np.ndarray and buffer in self._places
        }
        super().bind({**homes, **sent}, symbols)

    def run(self) -> int:
        """As `Table.run`."""
        for buffer, mirror in self._mirrors.items():
            if not buffer.is_constant:
                mirror.refresh()
        if not (self._checks and (explain := self._explain)):
            return self.table.run()
        evidence, symbols = {x: self.arrays[copy] for x, copy in self._evidence.items()}, self._last_symbols
        with faults.expecting(self._gpu, lambda origin: explain(evidence, symbols, origin)) as ticket:
            self.table.queue(ticket)
        return 0
