#!/usr/bin/env python3
"""Trains DLRM on one rank and on several, beside PyTorch's DistributedDataParallel on Gloo, and prints the ratios.

Every rank has one thread, and the ranks share the workload's batch. A step feeds a batch, trains and fetches the loss.
Rounds alternate among the jobs, whose first losses must agree. dlrm-paper needs about 18 GB for all six. Linux only.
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
from pathlib import Path

from compare import HERE, TORCH
from workloads import WORKLOADS, Dlrm

JOBS = {  # name: the one-rank job that it is measured against
    "netbuilder": None,
    "netbuilder-sharded": "netbuilder",
    "netbuilder-rows": "netbuilder",
    "netbuilder-replicated": "netbuilder",
    "torch": None,
    "torch-ddp": "torch",
}
LOSS_TOLERANCE = 1e-3


class Job:
    def __init__(self, name: str, workload: str, ranks: int, folder: str) -> None:
        self.name, self.ranks, self.seconds = name, ranks if JOBS[name] else 1, list[float]()
        worker = ["-B", str(HERE / "distributed_worker.py"), workload, name]
        if name.startswith("torch"):
            commands = [[TORCH, *worker, str(rank), str(self.ranks), f"{folder}/{name}"] for rank in range(self.ranks)]
        else:
            mpiexec = Path(sys.executable).with_name("mpiexec")
            launcher = [str(mpiexec) if mpiexec.exists() else "mpiexec", "-n", str(self.ranks)]
            commands = [[*launcher * (self.ranks > 1), sys.executable, *worker]]
        settings = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "NETBUILDER_MPI_TIMEOUT": "3600"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.processes = [subprocess.Popen(command, env=os.environ | settings, **pipes) for command in commands]
        self.start = self.reply()

    def reply(self) -> dict:
        for line in self.processes[0].stdout:
            if line.startswith("{"):
                return json.loads(line)
        sys.exit(f"{self.name} stopped before it answered")

    def tell(self, steps: int) -> None:
        print(steps, file=self.processes[0].stdin, flush=True)

    def run_round(self, steps: int) -> None:
        self.tell(steps)
        self.last = self.reply()
        self.seconds.append(self.last["seconds"] / steps)

    def stop(self) -> None:
        self.tell(0)
        for process in self.processes:
            process.communicate()


def report(jobs: dict[str, Job], batch: int) -> dict[str, float]:
    """Prints the table, and returns each job's speed over its own one-rank job's: the median of the rounds' ratios."""
    ratios, first = {}, next(iter(jobs.values()))
    print(f"{'':24}{'ranks':>6}{'samples/s':>11}{'over 1 rank':>13}{'tables, MB':>12}{'peak, MB':>10}  (largest rank)")
    for name, job in jobs.items():
        losses = job.start["losses"], first.start["losses"]
        if not all(math.isclose(a, b, rel_tol=LOSS_TOLERANCE) for a, b in zip(*losses)):
            sys.exit(f"{name} trains differently from {first.name}: {losses[0]} against {losses[1]}")
        if JOBS[name] in jobs:
            ratios[name] = statistics.median(alone / ours for alone, ours in zip(jobs[JOBS[name]].seconds, job.seconds))
        speed, ratio = batch / statistics.median(job.seconds), f"{ratios[name]:.2f}x" if name in ratios else ""
        print(
            f"{name:24}{job.ranks:6}{speed:11,.0f}{ratio:>13}{job.start['tables_mb']:12,.0f}{job.last['peak_mb']:10,.0f}"
        )
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [name for name, spec in WORKLOADS.items() if isinstance(spec, Dlrm) and spec.optimizer == "sgd"]
    parser.add_argument("workload", nargs="?", default="dlrm-paper", choices=choices)
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=list(JOBS))
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=5, help="in one round")
    parser.add_argument("--at-least", type=float, default=0.0, help="exit 1 if the sharded job's ratio is under this")
    options = parser.parse_args()
    batch = WORKLOADS[options.workload].batch
    if min(options.ranks, options.rounds, options.steps) < 1 or batch % options.ranks:
        parser.error(f"the counts must be positive, and the ranks must share a batch of {batch} equally")
    with tempfile.TemporaryDirectory() as folder:
        jobs = {name: Job(name, options.workload, options.ranks, folder) for name in options.jobs}
        for _ in range(options.rounds):
            for job in jobs.values():
                job.run_round(options.steps)
        for job in jobs.values():
            job.stop()
    sys.exit(report(jobs, batch).get("netbuilder-sharded", 0.0) < options.at_least)


if __name__ == "__main__":
    main()
