#!/usr/bin/env python3
"""Measures start-up with a cold and a warm kernel cache, and how time and memory follow the size of the work."""

import argparse
import compileall
import dataclasses
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from workloads import WORKLOADS

SIZES = {"as it is": (1, 1), "10 times the rows": (10, 1), "10 times the batch": (1, 10)}


def measure(workload: str, rows: int, batch: int) -> dict[str, float]:
    spec, rng = WORKLOADS[workload], np.random.default_rng(0)
    spec = dataclasses.replace(spec, batch=spec.batch * batch)
    if rows > 1:
        spec = dataclasses.replace(spec, rows=tuple(count * rows for count in spec.rows))
    weights, batches = spec.weights(rng), spec.batches(rng)
    began = time.perf_counter()
    import caffe2_engine

    step, _ = caffe2_engine.trainer(spec, weights, batches[0], os.cpu_count(), "")
    del weights
    step(batches[0])
    first, times, stream = time.perf_counter() - began, [], itertools.cycle(batches)
    while len(times) < 20 or sum(times) - max(times) < 2:
        began = time.perf_counter()
        step(next(stream))
        times.append(time.perf_counter() - began)
    memory = int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
    return {"first": first, "compiling": max(times), "step": statistics.median(times), "memory": memory}


def in_a_new_process(cache: str, *arguments: object) -> dict[str, float]:
    command = [sys.executable, __file__, "--measure", json.dumps(arguments)]
    environment = {**os.environ, "NETBUILDER_CACHE_DIR": cache}
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["dlrm-kaggle", "resnet20"])
    for package in "brew", "netbuilder", "operators", "workspace":  # as installing does, and a checkout may not have
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=2)
    for workload in parser.parse_args().workloads:
        print(workload)
        with tempfile.TemporaryDirectory() as cache:
            for state in ("cold", "warm"):
                found = in_a_new_process(cache, workload, 1, 1)
                print(f"  {state}: first step after {found['first']:.1f} s, then {found['compiling']:.1f} s to compile")
            for name, (rows, batch) in SIZES.items():
                if rows == 1 or workload.startswith("dlrm"):
                    found = in_a_new_process(cache, workload, rows, batch)
                    print(f"  {name:20}{found['step'] * 1e3:10.2f} ms/step{found['memory']:8.0f} MB", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(*json.loads(sys.argv[2]))))
    else:
        main()
