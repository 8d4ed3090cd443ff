"""Scheduled calls as one module of CUDA C and one table of words. New sizes and addresses change a few of the words.

A launch gets its part of the table by value. That lists where each job's blocks end, so a block can look its job up.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from operators.core.gpu_kernels import BLOCK, cublas, module_of
from operators.core.types import Array
from workspace.compiler.cuda.functions import HELPERS
from workspace.compiler.cuda.jobs import RUN_WORDS, Job
from workspace.compiler.cuda.products import Gemm
from workspace.compiler.cuda.schedule import MOST_WORDS, Call
from workspace.compiler.ir.loops import Buffer
from workspace.compiler.ir.sizes import Size
from workspace.devices import faults

_RUN_SIZE = 3  # the words of a Run
_ROOMS = (28, 124, MOST_WORDS)  # a few sizes of arguments, so that more launches share a kernel

_DISPATCH = """
struct Entry { unsigned end; unsigned short kind, words; };
template <int N> struct Words { Run run; i64 jobs; union { Entry entries[N]; i64 w[N]; }; };
struct Share { int kind, words; i64 thread, threads; };
__device__ Share share_of(const Entry* entries, int jobs) {
  int low = 0, high = jobs - 1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (entries[middle].end <= blockIdx.x) low = middle + 1; else high = middle;
  }
  i64 first = low ? entries[low - 1].end : 0, end = entries[low].end;
  return {entries[low].kind, entries[low].words, (blockIdx.x - first) * BLOCK + threadIdx.x, (end - first) * BLOCK};
}
"""
_FUNCTION = "__device__ __forceinline__ void job{}(const Run& run, const i64* w, i64 thread, i64 threads) {{\n{}\n}}"
_KERNEL = """extern "C" __global__ void __launch_bounds__(BLOCK) {}(const __grid_constant__ Words<{}> all) {{
Share own = share_of(all.entries, all.jobs);
switch (own.kind) {{
{}
}}
}}"""
_CASE = "case {}: job{}(all.run, all.w + own.words, own.thread, own.threads); break;"


def _kinds(jobs: Iterable[Job]) -> tuple[str, ...]:
    return tuple(sorted({job.text for job in jobs}))


def _room(jobs: Sequence[Job]) -> int:
    needed = sum(len(job.words) + 1 for job in jobs)
    return next((room for room in _ROOMS if needed <= room), needed)


def kernels_of(calls: Iterable[Call]) -> tuple[str, dict[tuple[Any, ...], str]]:
    """The text of a module, and the name of the kernel for each form of launch."""
    names: dict[tuple[Any, ...], str] = {}
    numbers: dict[str, int] = {}
    kernels = []
    for jobs in calls:
        if not isinstance(jobs, Gemm) and (form := (_kinds(jobs), _room(jobs))) not in names:
            names[form] = "_".join([*sorted({job.name for job in jobs}), str(len(names))])
            cases = (_CASE.format(i, numbers.setdefault(text, len(numbers))) for i, text in enumerate(form[0]))
            kernels.append(_KERNEL.format(names[form], form[1], "\n".join(cases)))
    functions = (_FUNCTION.format(number, text) for text, number in numbers.items())
    return "\n".join([HELPERS, RUN_WORDS, _DISPATCH, *functions, *kernels]), names


def _words_of(jobs: Sequence[Job]) -> list[Any]:
    kinds, entries, words, end = _kinds(jobs), [], list[Any](), 0
    for job in jobs:
        end += job.blocks
        entries.append(end | kinds.index(job.text) << 32 | len(jobs) + len(words) << 48)
        words += job.words
    return [*[0] * _RUN_SIZE, len(jobs), *entries, *words, *[0] * (_room(jobs) - len(jobs) - len(words))]


class Table:
    """`place_of` says where each changing value stands among those that `fill` gets. Its GPU is the current one."""

    def __init__(self, phases: Sequence[Sequence[Call]], place_of: Callable[[Any], int]) -> None:
        """The `phases` are the checks, and all else."""
        self._cupy = sys.modules["cupy"]
        self._fault, self._refusal = faults.flag_of(self._cupy.cuda.runtime.getDevice()).data.ptr, faults.new_flag()
        self.stages = calls = [call for phase in phases for call in phase]
        parts = [call.words if isinstance(call, Gemm) else _words_of(call) for call in calls]
        words, starts = [word for part in parts for word in part], np.cumsum([0, *map(len, parts)]).tolist()
        changing = {i: place_of(word) for i, word in enumerate(words) if isinstance(word, (Buffer, Size))}
        self._places, self._sources = np.array([*changing], np.intp), np.array([*changing.values()], np.intp)
        self._table = np.array([0 if i in changing else word for i, word in enumerate(words)], np.int64)
        launches = [start for call, start in zip(calls, starts) if not isinstance(call, Gemm)]
        self._runs = np.array(launches, np.intp)[:, None] + np.arange(_RUN_SIZE)
        self._has_products = len(launches) < len(calls)
        source, names = kernels_of(calls)

        def action(call: Call, own: Array) -> Callable[[int], None]:
            if isinstance(call, Gemm):
                return functools.partial(call.run, cublas(), own)
            kernel = module_of(source).get_function(names[_kinds(call), _room(call)])
            grid, by_value = (sum(job.blocks for job in call),), own.view([("words", np.int64, own.shape)])
            return lambda _: kernel(grid, (BLOCK,), (by_value,))

        actions = iter([action(call, self._table[a:b]) for call, a, b in zip(calls, starts, starts[1:])])
        self._checks, self._others = [[next(actions) for _ in phase] for phase in phases]

    def fill(self, values: Array) -> None:
        self._table[self._places] = values[self._sources]

    def _launch(self, actions: Sequence[Callable[[int], None]]) -> None:
        handle = self._cupy.cuda.get_cublas_handle() if self._has_products else 0
        for action in actions:
            action(handle)

    def queue(self, ticket: int) -> None:
        """A check that fails sets the device's fault flag."""
        self._table[self._runs] = self._fault, self._fault, ticket
        self._launch([*self._checks, *self._others])

    def repeat(self, rounds: int, steps: Array) -> int:
        """As the CPU's, but all rounds are done before the host hears of a refusal. What they write may be spoilt."""
        self._table[self._runs], moves = (self._fault, self._refusal.data.ptr, 0), steps[self._sources]
        for _ in range(rounds):
            self._launch([*self._checks, *self._others])
            self._table[self._places] += moves
        return self._refused()

    def _refused(self) -> int:
        origin = faults.take(self._refusal) if self._checks else faults.NO_FAULT
        return 0 if origin == faults.NO_FAULT else origin + 1

    def run(self) -> int:
        """It waits for any checks. 0, or one more than the origin of one that refused; then nothing was written."""
        self._table[self._runs] = self._fault, self._refusal.data.ptr, 0
        self._launch(self._checks)
        if not (refusal := self._refused()):
            self._launch(self._others)
        return refusal
