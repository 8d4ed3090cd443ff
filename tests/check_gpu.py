"""Runs the GPU tests on a real card, and the benchmarks beside PyTorch, the most telling first.

    python -m tests.check_gpu [--report FILE] [--minutes M] [--stand-in]

It needs no installation: only numpy, protobuf, llvmlite, CuPy, pytest, hypothesis and PyTorch. The report is written
again after each part. Tests that the time does not allow fail the check, and so does a benchmark under 1x PyTorch.
`--stand-in` rehearses it without a card, beside PyTorch on the CPU if `benchmarks/install-peers` has installed that.
"""

import argparse
import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
DEVICES, CUDA = "tests/workspace/devices", "tests/workspace/compiler/cuda"
FIRST = [f"{DEVICES}/test_first_card.py"]
KERNELS = [f"{CUDA}/test_kernels.py", f"{CUDA}/test_refusals.py", f"{DEVICES}/test_training.py"]
MODELS = [f"{CUDA}/test_models.py"]
OTHERS = [CUDA, DEVICES, "--ignore-glob=*test_stand_in*", *(f"--ignore={path}" for path in FIRST + KERNELS + MODELS)]
ENGINES = "torch-cuda,torch-compile-cuda,netbuilder-cuda"
SHARE_FOR_TESTS = 0.7  # of the time, with the first benchmark
MOST_SHARDS = 8  # kernels are compiled at their first use, so the tests are bound by the CPU
RUNNING, SKIPPED = "RUNNING ", "SKIPPED "
DESCRIBE = """
import cupy
from operators.cuda.runtime import count_devices, cupy_for
print("CuPy", cupy.__version__)
for gpu in range(count_devices()):
    print(f"GPU {gpu}:", cupy_for(gpu).cuda.runtime.getDeviceProperties(gpu)["name"].decode())
"""


class Outcome(NamedTuple):
    title: str
    verdict: str
    output: str = ""


# This module is also a pytest plugin. It prints at once, since a part that runs out of time never reaches a summary.


def pytest_collection_modifyitems(items):
    shard, shards = map(int, os.environ["NETBUILDER_TEST_SHARD"].split("/"))
    items[:] = items[shard::shards]


def pytest_runtest_logstart(nodeid):
    print(f"\n{RUNNING}{nodeid}", flush=True)


def pytest_runtest_logreport(report):
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", flush=True)
    elif report.skipped:
        print(
            f"\n{SKIPPED}{report.nodeid.partition('[')[0]}: {report.longrepr[2].removeprefix('Skipped: ')}", flush=True
        )


pytest_collectreport = pytest_runtest_logreport


def run(title, arguments, deadline, **variables):
    """Runs Python in the checkout. At the deadline it shows where it is, and ends with its child processes."""
    if time.monotonic() >= deadline:
        return Outcome(title, "not started")
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    process = subprocess.Popen(
        [sys.executable, "-u", *arguments],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": path, "PYTHONFAULTHANDLER": "1", **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    )
    try:
        output = process.communicate(timeout=deadline - time.monotonic())[0]
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGABRT)
            process.wait(5)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return Outcome(title, "not finished", process.communicate()[0])
    return Outcome(title, "failed" if process.returncode else "passed", output)


def shortened(outcome):
    """Of the tests that were begun, it names only one that never ended."""
    lines = [line for line in outcome.output.splitlines() if line.strip(".sFE ")]
    begun = [line for line in lines if line.startswith(RUNNING)]
    last = begun[-1:] if outcome.verdict != "passed" else []
    return outcome._replace(output="\n".join(line for line in lines if line in last or not line.startswith(RUNNING)))


def run_tests(title, paths, deadline, stand_in, most_shards=MOST_SHARDS):
    shards = min(most_shards, os.cpu_count() or 1)
    command = ["-m", "pytest", *paths, "-q", "--tb=short", "--no-summary", "-p", "tests.check_gpu"]
    command += ["-p", "no:cacheprovider"]
    machine = {"NETBUILDER_TEST_GPU": "stand-in" if stand_in else "card", "CI": "true", "OMP_NUM_THREADS": "1"}

    def run_shard(shard):
        name = f"{title}, part {shard + 1} of {shards}" if shards > 1 else title
        return shortened(run(name, command, deadline, NETBUILDER_TEST_SHARD=f"{shard}/{shards}", **machine))

    with ThreadPoolExecutor(shards) as pool:
        yield from (done.result() for done in as_completed([pool.submit(run_shard, n) for n in range(shards)]))


def run_benchmark(name, deadline, stand_in):
    command = ["benchmarks/compare.py", name, "--rounds", "3", "--seconds", "0.3", "--engines"]
    if stand_in:  # its speed says nothing, but its losses and updates must agree
        peer = "torch" if Path(importlib.import_module("compare").TORCH).exists() else "netbuilder"
        return run(f"Benchmark {name}", [*command, f"{peer},tests.gpu_on_host.engine"], deadline)
    if importlib.util.find_spec("torch") is None:
        return Outcome(f"Benchmark {name}", "failed", "PyTorch is not installed")
    return run(f"Benchmark {name}", [*command, ENGINES, "--at-least", "1"], deadline)


def check(seconds, stand_in):
    sys.path.append(str(ROOT / "benchmarks"))
    groups, start = importlib.import_module("workloads").GROUPS, time.monotonic()
    first, *others = ["mlp-small", "vae"] if stand_in else [*groups["standard"], *groups["everyday"]]
    for_tests, end = start + seconds * SHARE_FOR_TESTS, start + seconds
    if stand_in:
        yield Outcome("Machine", "passed", "The stand-in. No GPU was used, and no speed is judged.")
    else:
        yield (machine := run("Machine", ["-c", DESCRIBE], end))
        if machine.verdict != "passed":
            return
    yield from run_tests("Libraries", FIRST, for_tests, stand_in, most_shards=1)
    yield from run_tests("Kernels and bad ids", KERNELS, for_tests, stand_in)
    yield from run_tests("Models", MODELS, for_tests, stand_in)
    yield run_benchmark(first, end, stand_in)
    yield from run_tests("Other tests", OTHERS, for_tests, stand_in)
    for name in others:
        outcome = run_benchmark(name, end, stand_in)
        is_late = outcome.verdict in ("not started", "not finished")
        yield outcome._replace(verdict="skipped for lack of time") if is_late else outcome


def report(outcomes):
    lines = ["# GPU check"]
    skipped = {line: None for o in outcomes for line in o.output.splitlines() if line.startswith(SKIPPED)}
    for outcome in outcomes:
        if output := [line for line in outcome.output.strip().splitlines() if line not in skipped]:
            lines += ["", f"## {outcome.title}", "", "```", *output, "```"]
    if skipped:
        lines += ["", "## Skipped tests", "", *(f"- {line.removeprefix(SKIPPED)}" for line in skipped)]
    lines += ["", "## Verdicts", "", "| Part | Result |", "|---|---|"]
    return "\n".join([*lines, *(f"| {o.title} | {o.verdict} |" for o in outcomes)]) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--report", type=Path, default=ROOT / "build" / "gpu-report.md")
    parser.add_argument("--minutes", type=float, default=7.5)
    parser.add_argument("--stand-in", action="store_true")
    options, outcomes = parser.parse_args(), []
    options.report.parent.mkdir(parents=True, exist_ok=True)
    print(f"The report is in {options.report}", flush=True)
    for outcome in check(60 * options.minutes, options.stand_in):
        outcomes.append(outcome)
        options.report.write_text(report(outcomes), encoding="utf-8")
    print(report(outcomes), end="")
    return any(not outcome.verdict.startswith(("passed", "skipped")) for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
