#!/usr/bin/env python3
"""Times look-ups in 8-, 4- and 2-bit tables beside the original Caffe2, in alternating rounds, and prints the ratios.

A call feeds new ids, runs the net and fetches the result. Results that differ from Caffe2's end the run.
"""

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

PEERS = Path(os.environ.get("NETBUILDER_PEERS", Path.home() / ".cache/netbuilder-peers"))
BAGS, IDS_IN_A_BAG = 1024, 20


def look_up(bits, reduction, rows, width):
    from caffe2.python import core, workspace

    rng, bits, rows, width = np.random.RandomState(0), int(bits), int(rows), int(width)
    workspace.FeedBlob("floats", rng.rand(1000, width).astype(np.float32))
    workspace.RunOperatorOnce(core.CreateOperator(f"FloatToFused{bits}BitRowwiseQuantized", "floats", "table"))
    workspace.FeedBlob("table", workspace.FetchBlob("table")[rng.randint(0, 1000, rows)])
    batches = itertools.cycle(rng.randint(0, rows, (64, BAGS * IDS_IN_A_BAG)))
    workspace.FeedBlob("ids", next(batches))
    workspace.FeedBlob("lengths", rng.multinomial(BAGS * IDS_IN_A_BAG, [1 / BAGS] * BAGS).astype(np.int32))
    workspace.FeedBlob("weights", rng.rand(BAGS * IDS_IN_A_BAG).astype(np.float32))
    net, weights = core.Net("look_up"), ["weights"] * ("Weighted" in reduction)
    getattr(net, f"SparseLengths{reduction}Fused{bits}BitRowwise")(["table", *weights, "ids", "lengths"], "bags")
    workspace.CreateNet(net)

    def call():
        workspace.FeedBlob("ids", next(batches))
        workspace.RunNet(net)
        return workspace.FetchBlob("bags")

    return call


def serve():
    """Answers the name of a case with a digest of its results, and a number of seconds with the time of a call."""
    from caffe2.python import workspace

    for request in map(json.loads, sys.stdin):
        if isinstance(request, str):
            workspace.ResetWorkspace()
            call = look_up(*request.split("-"))
            result = [call() for _ in range(50)][-1].astype(np.float64)
            print((result * np.random.RandomState(1).rand(*result.shape) ** 8).sum(), flush=True)
            continue
        times, end = [], time.perf_counter() + request
        while len(times) < 3 or time.perf_counter() < end:
            began = time.perf_counter()
            call()
            times.append(time.perf_counter() - began)
        print(statistics.median(times), flush=True)


def start(python, threads):
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    if python != sys.executable:
        environment.pop("PYTHONPATH", None)  # it may lead to netbuilder, which would hide the real Caffe2
    command = [python, "-B", __file__, "--serve"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)


def ask(worker, request):
    time.sleep(0.02)  # lets the other worker's threads stop spinning
    print(json.dumps(request), file=worker.stdin, flush=True)
    return float(worker.stdout.readline() or sys.exit(f"{worker.args[0]} stopped before it answered"))


def compare(case, workers, options):
    digests = [ask(worker, case) for worker in workers]
    if not math.isclose(*digests, rel_tol=1e-5):
        sys.exit(f"{case}: the results differ: {digests}")
    rounds = [[ask(worker, options.seconds) for worker in workers] for _ in range(options.rounds)]
    ours, theirs = map(statistics.median, zip(*rounds))
    print(f"{case:32}{ours * 1e3:8.3f} ms, Caffe2{theirs * 1e3:8.3f} ms{theirs / ours:7.2f}x", flush=True)
    return theirs / ours


def main():
    shapes = ["Sum-100000-64", "Sum-10000-16", "WeightedSum-1000000-128", "Mean-1000000-40", "Mean-10000-128"]
    cases = [f"{bits}-{shape}" for bits in (8, 4, 2) for shape in shapes]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=cases, help="each is BITS-REDUCTION-ROWS-WIDTH")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.1, help="of one round")
    parser.add_argument("--at-least", type=float, default=0.0, help="exit 1 under this ratio")
    options = parser.parse_args()
    workers = [start(python, options.threads) for python in (sys.executable, str(PEERS / "caffe2/bin/python"))]
    ratios = [compare(case, workers, options) for case in options.cases]
    for worker in workers:
        worker.communicate()
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x")
    sys.exit(min(ratios) < options.at_least)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
