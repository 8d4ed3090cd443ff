#!/usr/bin/env python3
"""Trains and scores the same models on netbuilder and its peers, in alternating rounds, and prints the ratios.

A step is what a user pays for: feed a new batch, run forward, backward and update, fetch the loss.
Each engine's first losses, and how far they moved every table and layer, must agree with the first engine's,
or its time does not count; so must the scores of a workload that only scores.
Memory is the peak while training. Start-up is the time to the end of the first step, plus the longest later step, in
which an engine may compile. Linux only.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import GROUPS, SCORING, WORKLOADS, Dlrm

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("NETBUILDER_PEERS", Path.home() / ".cache/netbuilder-peers"))
SCORE_TOLERANCE = 1e-4
UPDATE_TOLERANCE = 0.35  # loose: PyTorch's Adagrad sums a repeated id's gradients, Caffe2's applies them in turn
CAFFE2, TORCH, FBGEMM, JAX = (str(PEERS / name / "bin/python") for name in ("caffe2", "torch", "fbgemm", "jax"))
ENGINES = {  # name: interpreter, module, variant
    "caffe2": (CAFFE2, "caffe2_engine", ""),
    "caffe2-async": (CAFFE2, "caffe2_engine", "async_scheduling"),
    "torch": (TORCH, "torch_engine", ""),
    "torch-compile": (TORCH, "torch_engine", "compile"),
    "torch-fbgemm": (FBGEMM, "fbgemm_engine", ""),
    "jax": (JAX, "jax_engine", ""),
    "onnxruntime": (sys.executable, "onnxruntime_engine", ""),
    "netbuilder": (sys.executable, "caffe2_engine", ""),
    "torch-cuda": (sys.executable, "torch_engine", "cuda"),
    "torch-compile-cuda": (sys.executable, "torch_engine", "compile cuda"),
    "netbuilder-cuda": (sys.executable, "caffe2_engine", "cuda"),
}
ON_CPU = ",".join(engine for engine in ENGINES if not engine.endswith("cuda"))
CACHES = ("NETBUILDER_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
FASTER_TWINS = {"caffe2": "caffe2-async", "torch": "torch-fbgemm"}


def takes_part(engine: str, workload: str, engines: list[str]) -> bool:
    if workload == "dlrm-paper" and FASTER_TWINS.get(engine) in engines:  # seven copies of it need 19 GB
        return False
    return {
        "torch-fbgemm": isinstance(WORKLOADS[workload], Dlrm),
        "jax": workload not in (*SCORING, "lstm"),
        "onnxruntime": workload in SCORING,
    }.get(engine, True)


class Worker:
    def __init__(self, engine: str, workload: str, threads: int, caches: dict[str, str]) -> None:
        python, module, variant = ENGINES.get(engine, (sys.executable, engine, ""))  # any other name is a module
        self.engine = engine
        environment = {**os.environ, **caches, "OMP_NUM_THREADS": str(threads)}
        if python != sys.executable:
            environment.pop("PYTHONPATH", None)  # it may lead to netbuilder, which would hide the real Caffe2
        if python == CAFFE2 and "AuthenticAMD" in Path("/proc/cpuinfo").read_text():
            environment["MKL_DEBUG_CPU_TYPE"] = "5"  # without it, Caffe2's MKL runs at half speed on AMD
        self.process = subprocess.Popen(
            [python, "-B", str(HERE / "worker.py"), workload, module, variant, str(threads)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment,
        )  # fmt: skip
        self.start = self.reply()
        self.rounds: list[dict[str, float]] = []

    def reply(self) -> dict:
        for line in self.process.stdout:
            if line.startswith("{"):
                return json.loads(line)
        sys.exit(f"{self.engine} stopped before it answered")

    def run_round(self, seconds: float) -> None:
        time.sleep(0.25)  # lets the previous engine's threads stop spinning
        print(seconds, file=self.process.stdin, flush=True)
        self.rounds.append(self.reply())

    def step(self) -> float:
        return statistics.median(r["step"] for r in self.rounds)

    def start_up(self) -> float:
        return self.start["first_step"] + max(r["longest"] for r in [self.start, *self.rounds])


def how_it_differs(found: dict, wanted: dict) -> str | None:
    if "scores" in wanted:
        error = math.dist(found["scores"], wanted["scores"]) / math.hypot(*wanted["scores"])
        return None if error < SCORE_TOLERANCE else f"its scores are off by {error:.2%}"
    if not all(math.isclose(a, b, rel_tol=0.01) for a, b in zip(found["losses"], wanted["losses"])):
        return f"its losses are {found['losses']}, against {wanted['losses']}"
    for name, expected in wanted["moved"].items():
        error = math.dist(found["moved"][name], expected) / math.hypot(*expected)
        if not error < UPDATE_TOLERANCE:
            return f"the update of {name} is off by {error:.0%}"
    return None


def compare(workload: str, options: argparse.Namespace) -> float | None:
    """Prints one workload's table; returns netbuilder's speed over the fastest peer's."""
    named = options.engines.split(",")
    engines = [engine for engine in named if takes_part(engine, workload, named)]
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(CACHES if options.cold else (), empty)
        workers = [Worker(engine, workload, options.threads, caches) for engine in engines]
        for _ in range(options.rounds):
            for worker in workers:
                worker.run_round(options.seconds)
    print(workload)
    for worker in workers:
        worker.process.communicate()
        if difference := how_it_differs(worker.start, workers[0].start):
            sys.exit(f"{workload}: {worker.engine} differs from {workers[0].engine}: {difference}")
        start_and_peak = f"{worker.start_up():8.1f} s start-up{worker.rounds[-1]['peak_mb']:8.0f} MB peak"
        print(f"  {worker.engine:20}{worker.step() * 1e3:10.3f} ms/step{start_and_peak}", flush=True)
    ours = [w for w in workers if not w.engine.startswith(("caffe2", "torch", "jax", "onnxruntime"))]
    peers = [w for w in workers if w not in ours]
    cost = Worker.start_up if options.cold else Worker.step
    return min(map(cost, peers)) / cost(ours[0]) if ours and peers else None


def summarise(group: str, ratios: dict[str, float], options: argparse.Namespace) -> bool:
    """Returns whether the ratios are as high as was asked."""
    mean, lowest = statistics.geometric_mean(ratios.values()), min(ratios.values())
    listed = ", ".join(f"{name} {ratio:.2f}x" for name, ratio in ratios.items())
    print(f"{group}, {'start-up ' * options.cold}speed over the fastest peer: {listed}")
    if len(ratios) > 1:
        print(f"  geometric mean {mean:.2f}x, lowest {lowest:.2f}x")
    return lowest >= options.at_least and mean >= options.mean_at_least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = "; ".join(f"{group}, or any of {' '.join(members)}" for group, members in GROUPS.items())
    parser.add_argument("workloads", nargs="*", default=list(GROUPS), help=choices)
    parser.add_argument("--engines", default=ON_CPU, help=",".join(ENGINES))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0, help="of one round")
    parser.add_argument("--cold", action="store_true", help="compare start-up, with empty caches of compiled code")
    parser.add_argument("--at-least", type=float, default=0.0, help="exit 1 under this ratio")
    parser.add_argument("--mean-at-least", type=float, default=0.0, help="exit 1 under this geometric mean of a group")
    options = parser.parse_args()
    names = [name for given in options.workloads for name in GROUPS.get(given, [given])]
    if unknown := [name for name in names if name not in WORKLOADS]:
        parser.error(f"there is no workload '{unknown[0]}'. Choose {choices}")
    ratios = {name: ratio for name in names if (ratio := compare(name, options))}
    by_group = {group: {name: ratios[name] for name in members if name in ratios} for group, members in GROUPS.items()}
    verdicts = [summarise(group, own, options) for group, own in by_group.items() if own]
    if not all(verdicts) or (not ratios and (options.at_least or options.mean_at_least)):
        sys.exit(1)


if __name__ == "__main__":
    main()
