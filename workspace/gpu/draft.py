"""What a lowering works with: one operator's inputs in, outputs and launches out.

A lowering runs again only when a blob has been given another array. It declines whatever it is not sure of, bad
input included, and the reference kernel then runs or raises.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from operators.core.types import Array, Shape
from operators.cuda import checks
from operators.cuda.launcher import BLOCK, INDICES, REALS, Job, Kernel
from workspace.blob import Blob
from workspace.devices import faults
from workspace.devices.feeding import HEADROOM, reserve
from workspace.interpreter import Step

Lowering = Callable[..., None]
LOWERINGS: dict[tuple[str, ...], Lowering] = {}  # by the names of one operator, or of two that are fused

_REALS, _INDICES = (frozenset(map(np.dtype, names)) for names in (REALS, INDICES))


class Unsuited(Exception):
    """These inputs are for the reference kernel."""


def lowers(*names: str, then: Collection[str] = ()) -> Callable[[Lowering], Lowering]:
    """The function takes a Draft, and then what the reference kernel takes. It also fuses an operator in `then`."""

    def declare(lowering: Lowering) -> Lowering:
        for name in names:
            LOWERINGS.update(dict.fromkeys([(name,), *((name, second) for second in then)], lowering))
        return lowering

    return declare


def need(condition: object) -> None:
    if not condition:
        raise Unsuited


def need_reals(first: Any, *others: Any) -> None:
    """They have one dtype, in which the kernels ship."""
    need(first.dtype in _REALS and all(other.dtype == first.dtype for other in others))


def need_indices(array: Any) -> None:
    need(array.dtype in _INDICES)


def need_rate(rate: Any) -> None:
    need(rate.dtype == np.float32 and rate.size == 1)


class Draft:
    """Work is queued in phases. Within one, jobs are independent, and join other operators' jobs in one launch."""

    def __init__(self, steps: Sequence[Step], gpu: int, kept: dict[Any, Any]) -> None:
        self.steps, self.gpu = steps, gpu
        self.values = [blob.value for blob in steps[0].reads]
        self.writes = list(dict.fromkeys(blob for step in steps for blob in step.writes))
        self.results: dict[Blob, Any] = {}
        self.jobs: list[tuple[int, Kernel, Job]] = []
        self.calls: list[tuple[int, Callable[[], object]]] = []
        self.sites: dict[int, faults.Site] = {}
        self.host_values: list[tuple[Array, bytes]] = []
        self._kept, self._phase = kept, 0
        self._flag = faults.flag_of(gpu)

    def output(self, position: int, shape: Shape, dtype: Any, in_place: Collection[int] = (), gpu: int = -1) -> Any:
        """Memory for an output, which may be the blob of only those inputs that `in_place` lists."""
        blob = self.writes[position]
        if blob in self.steps[0].reads:
            need(all(i in in_place for i, read in enumerate(self.steps[0].reads) if read is blob))
            need(blob.value.shape == shape and blob.value.dtype == dtype)
        array = self.results[blob] = reserve(blob, shape, dtype, self.gpu if gpu < 0 else gpu)
        return array

    def updated(self, *pairs: tuple[int, int]) -> None:
        """These inputs must be these outputs, and no other input."""
        for input, output in pairs:
            need(self.steps[0].reads[input] is self.writes[output])
            self.output(output, self.values[input].shape, self.values[input].dtype, in_place=(input,))

    def result(self, position: int, value: Any) -> None:
        """An output that is not on the GPU: a host array, or a deferred tensor."""
        blob = self.writes[position]
        need(blob not in self.steps[0].reads)
        self.results[blob], blob.buffer = value, None

    def watch(self, array: Array) -> Array:
        """Says that the work depends on the values of a host array."""
        self.host_values.append((array, array.tobytes()))
        return array

    def scratch(self, name: str, size: int, dtype: Any = np.int64) -> Any:
        """At least `size` elements, which are this operator's own from run to run."""
        array = self._kept.get(name)
        if array is None or array.size < size or array.dtype != dtype:
            array = self._kept[name] = self.steps[0].empty((size if array is None else int(size * HEADROOM),), dtype)
        return array

    def launch(self, kernel: Kernel, threads: int, *values: Any) -> None:
        """The kernel's first field is the fault flag, which is passed here."""
        self.launch_regardless(kernel, threads, self._flag, *values)

    def launch_regardless(self, kernel: Kernel, threads: int, *values: Any) -> None:
        self.jobs.append((self._phase, kernel, Job(threads, values)))

    def call(self, function: Callable[..., object], *arguments: Any, **keywords: Any) -> None:
        self.calls.append((self._phase, functools.partial(function, *arguments, **keywords)))

    def then(self) -> None:
        """What is queued next needs what has been queued so far."""
        self._phase += 1

    def check_ids(self, ids: Any, limit: int, of: str = "rows", *, wrap: bool = False) -> None:
        need_indices(ids)
        self.launch(checks.check_ids, ids.size, self._report(ids, of), ids, ids.size, -limit * wrap, limit)

    def offsets(self, lengths: Any, total: int, of: str) -> Any:
        """Where each segment starts, and where the last one ends. The lengths are checked."""
        need_indices(lengths)
        need(lengths.ndim == 1)
        offsets = self.scratch("offsets", lengths.size + 1)
        self.launch(checks.offsets_of_lengths, BLOCK, self._report(lengths, of), lengths, offsets, lengths.size, total)
        return offsets

    def _report(self, subject: Any, of: str) -> Any:
        key = ("report", len(self.sites))
        if key not in self._kept:
            self._kept[key] = self.steps[0].xp.zeros(checks.REPORT_SIZE, np.int64)
        report = self._kept[key]
        position = next(i for i, value in enumerate(self.values) if value is subject)
        inputs = [(value.shape, value.dtype) for value in self.values]
        self.sites[report.data.ptr] = faults.Site(report, self.steps[0].node, inputs, position, of)
        return report
