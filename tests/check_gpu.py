"""Runs the GPU tests on a real card, then the benchmarks beside PyTorch, and writes one report.

    python -m tests.check_gpu [--report FILE] [--minutes M] [--stand-in]

It needs no installation: only numpy, protobuf, CuPy, pytest and hypothesis, and PyTorch for the benchmarks. What the
time does not allow is reported as not finished, and fails the check. `--stand-in` rehearses the tests without a card.
"""

import argparse
import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
WORKLOADS = ("dlrm-kaggle", "dlrm-pooled", "dlrm-adagrad", "dlrm-paper", "mlp-small", "lenet", "resnet20")
ENGINES = "torch-cuda,torch-compile-cuda,netbuilder-cuda"
SHARE_FOR_TESTS = 0.4
MOST_SHARDS = 8  # CuPy compiles each elementwise kernel at its first use, so the tests are bound by the CPU
DESCRIBE = """
import cupy, workspace
from operators.cuda.runtime import count_devices
print("CuPy", cupy.__version__)
for gpu in range(count_devices()):
    print(f"GPU {gpu}:", cupy.cuda.runtime.getDeviceProperties(gpu)["name"].decode())
"""


class Outcome(NamedTuple):
    title: str
    verdict: str
    output: str = ""


def pytest_collection_modifyitems(items):
    """This module is also the pytest plugin that gives each process its share of the tests."""
    shard, shards = map(int, os.environ["NETBUILDER_TEST_SHARD"].split("/"))
    items[:] = items[shard::shards]


def pytest_runtest_logreport(report):
    """At once, since a part that runs out of time never reaches pytest's summary."""
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", flush=True)


pytest_collectreport = pytest_runtest_logreport


def run(title, arguments, deadline, **variables):
    """Runs Python in the checkout. At the deadline it is ended, with the processes that it started."""
    if time.monotonic() >= deadline:
        return Outcome(title, "not finished")
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    process = subprocess.Popen(
        [sys.executable, "-u", *arguments],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": path, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    )
    try:
        output = process.communicate(timeout=deadline - time.monotonic())[0]
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return Outcome(title, "not finished", process.communicate()[0])
    return Outcome(title, "failed" if process.returncode else "passed", output)


def run_tests(deadline, stand_in):
    shards = min(MOST_SHARDS, os.cpu_count() or 1)
    command = [
        "-m",
        "pytest",
        "tests/workspace/compiler/cuda",
        "tests/workspace/devices",
        "--ignore-glob=*test_stand_in*",
        "-q",
        "--tb=short",
        "--no-summary",
    ]
    command += ["-p", "tests.check_gpu", "-p", "no:cacheprovider"]
    machine = "stand-in" if stand_in else "card"

    def run_shard(shard):
        variables = {"NETBUILDER_TEST_SHARD": f"{shard}/{shards}", "NETBUILDER_TEST_GPU": machine, "CI": "true"}
        return run(f"Tests, part {shard + 1} of {shards}", command, deadline, OMP_NUM_THREADS="1", **variables)

    with ThreadPoolExecutor(shards) as pool:
        return list(pool.map(run_shard, range(shards)))


def run_benchmarks(deadline):
    if importlib.util.find_spec("torch") is None:
        return [Outcome("Benchmarks", "failed", "PyTorch is not installed")]
    command = ["benchmarks/compare.py", "--engines", ENGINES, "--rounds", "3", "--seconds", "0.3"]
    return [run(f"Benchmark {name}", [*command, name], deadline) for name in WORKLOADS]


def check(seconds, stand_in):
    start = time.monotonic()
    if stand_in:
        rehearsal = Outcome("Machine", "passed", "The stand-in. No GPU was used, and no benchmark was run.")
        return [rehearsal, *run_tests(start + seconds, stand_in)]
    machine = run("Machine", ["-c", DESCRIBE], start + seconds)
    if machine.verdict != "passed":
        return [machine._replace(output=machine.output.strip().rpartition("\n")[2])]
    return [machine, *run_tests(start + seconds * SHARE_FOR_TESTS, stand_in), *run_benchmarks(start + seconds)]


def report(outcomes):
    lines = ["# GPU check", "", "| Part | Result |", "|---|---|", *(f"| {o.title} | {o.verdict} |" for o in outcomes)]
    for outcome in outcomes:
        if outcome.output:
            lines += ["", f"## {outcome.title}", "", "```", outcome.output.strip(), "```"]
    return "\n".join(lines) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--report", type=Path, default=ROOT / "build" / "gpu-report.md")
    parser.add_argument("--minutes", type=float, default=7.5)
    parser.add_argument("--stand-in", action="store_true")
    options = parser.parse_args()
    options.report.parent.mkdir(parents=True, exist_ok=True)
    outcomes = check(60 * options.minutes, options.stand_in)
    options.report.write_text(text := report(outcomes), encoding="utf-8")
    print(f"{text}\nThe report is in {options.report}")
    return any(outcome.verdict != "passed" for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
