"""Work grows in step with a net's size, and memory does not grow with the number of steps."""

import gc
import itertools
import sys
import tracemalloc

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support import compiled_models as models
from tests.support.running import feed
from tests.workspace import training


def chain(net, length):
    """Unnamed outputs, and one weight whose gradient every link adds to."""
    blob = core.BlobReference("x", net)
    for _ in range(length // 2):
        blob = blob.Sum("w").Tanh()
    return blob


def fan(net, length):
    """Independent branches, each with an input of its own."""
    feed(**{f"x{i}": np.ones(2, np.float32) for i in range(length)})
    return net.Sum([net.Tanh(f"x{i}") for i in range(length)])


def pieces(net, length):
    """One operator with many outputs, and one with many inputs."""
    feed(x=np.ones(length, np.float32))
    return net.Concat(net.Split("x", length, axis=0), 2, axis=0)[0]


def lines_to_train(build, length, net_type, counts=True):
    """How many lines of Python are run. A count of calls would miss a loop that calls nothing."""
    workspace.ResetWorkspace()
    feed(x=np.ones(2, np.float32), w=np.ones(2, np.float32))
    lines, usual = itertools.count(), sys.gettrace()

    def count(frame, event, argument):
        next(lines)
        return count

    sys.settrace(count if counts else usual)
    try:
        net = core.Net("large")
        net.Proto().type = net_type
        net.AddGradientOperators([build(net, length)])
        workspace.CreateNet(net)
        workspace.RunNet(net, 2)
    finally:
        sys.settrace(usual)
    return next(lines)


@pytest.mark.parametrize(("build", "net_type"), [(chain, "simple"), (fan, "dag"), (pieces, "simple")])
def test_work_grows_linearly_with_the_operators(engine, build, net_type):
    for length in 40, 120, 200:  # the first time, kernels are compiled
        lines_to_train(build, length, net_type, counts=False)
    small, medium, large = (lines_to_train(build, length, net_type) for length in (40, 120, 200))
    assert large - medium < 1.02 * (medium - small)


def test_a_chain_deeper_than_the_stack(engine):
    net = core.Net("deep")
    for _ in range(1500):
        net.Scale("x", "x", scale=-1.0)
    net.AddGradientOperators(["x"])
    feed(x=np.float32([3]))
    workspace.RunNetOnce(net)
    assert workspace.FetchBlobs(["x", "x_grad"]) == [3, 1]


def test_memory_is_flat_as_batch_sizes_change(engine):
    run, rng = training.Run(models.dlrm(), models.dlrm_batch, [64]), np.random.default_rng(1)
    for size in 1, 40, *range(6, 33, 3):  # a plan for each kind of size
        run.step(models.dlrm_batch(rng, size))

    def held_after(steps):
        for size in rng.integers(6, 33, steps):
            run.step(models.dlrm_batch(rng, size))
        run.train()
        gc.collect()
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # Python's own, which fill slowly
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(15), held_after(45)
    finally:
        tracemalloc.stop()
    assert late - early < 20_000
