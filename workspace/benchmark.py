"""Times a created net, as a whole and step by step."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from operators.core.errors import NetError
from operators.core.files.atomic import atomic_write
from workspace.current import current
from workspace.diagnostics import progress_bar
from workspace.interpreter import Step
from workspace.net import CreatedNet


class _Span(NamedTuple):
    label: str
    steps: tuple[Step, ...]
    start: float
    seconds: float


def _profile(net: CreatedNet, runs: int) -> list[_Span]:
    spans = []

    def watch(label: str, steps: Sequence[Step], action: Callable[[], object]) -> None:
        start = time.perf_counter()
        action()
        spans.append(_Span(label, tuple(steps), start, time.perf_counter() - start))

    for _ in progress_bar.rounds(runs, f"{net.name}, step by step"):
        net.run_apart(watch)
    return spans


def _write_trace(path: str | os.PathLike[str], spans: Sequence[_Span]) -> None:
    events = [
        {"name": span.label, "ph": "X", "pid": 0, "tid": 0, "ts": span.start * 1e6, "dur": span.seconds * 1e6}
        for span in spans
    ]
    with atomic_write(path) as file:
        file.write(json.dumps({"traceEvents": events}).encode())


def BenchmarkNet(
    name: Any, warmup_runs: int, main_runs: int, run_individual: bool, *, trace: str | os.PathLike[str] | None = None
) -> list[float]:
    """Prints a table and returns milliseconds per run: the whole net's, then each operator's if asked for.

    The net is compiled during the warm-up, if there is one. Steps are timed one at a time, in `main_runs` further
    runs, and fused operators share their step's time equally. `trace` names a file for Chrome's trace viewer.
    """
    if warmup_runs < 0 or main_runs < 1:
        raise NetError(f"cannot time {main_runs} runs after {warmup_runs} warm-up runs")
    net = current().net(name)
    net.compile_soon()
    net.run(warmup_runs)
    began = time.perf_counter()
    net.run(main_runs, may_compile=False)
    whole = (time.perf_counter() - began) * 1e3 / main_runs
    print(f"Net '{net.name}': {whole:.4f} ms per run, {1e3 / whole:.1f} runs per second")
    spans = _profile(net, main_runs) if run_individual or trace else []
    if trace:
        _write_trace(trace, spans)
    if not run_individual:
        return [whole]
    by_label: defaultdict[tuple[str, tuple[Step, ...]], float] = defaultdict(float)
    by_operator = dict.fromkeys(net.steps, 0.0)
    for span in spans:
        by_label[span.label, span.steps] += (spent := span.seconds * 1e3 / main_runs)
        for step in span.steps:
            by_operator[step] += spent / len(span.steps)
    everything = sum(by_label.values())
    for (label, _), spent in by_label.items():
        print(f"{spent:10.4f} ms {spent / everything:6.1%}  {label}")
    return [whole, *by_operator.values()]
