"""A resumed run is bit-identical to an unbroken one."""

import hashlib
import subprocess
import sys

import numpy as np
import pytest

import workspace
from netbuilder import checkpoint, core, model_helper
from tests.netbuilder.files import models
from tests.support import ROOT
from workspace.current import current


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def is_compiled(model):
    return "native" in str(current().net(model.net))


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
@pytest.mark.parametrize("create_first", [True, False])
def test_resumes_under_each_engine(path, engine, create_first):
    with workspace.engine(engine):
        model = models.start()
        models.train(model, range(3))
        checkpoint.save(model, path, metadata={"epoch": np.int64(3), "note": "größe"})
        unbroken = models.train(model, range(3, 7))
        model = models.start(create=create_first)
        assert checkpoint.restore(model, path) == {"epoch": 3, "note": "größe"}
        if not create_first:
            workspace.CreateNet(model.net)
        assert models.train(model, range(3, 7)) == unbroken


def steps_until_compiled():
    with workspace.engine("auto"):
        model = models.start()
    for step in range(2000):
        models.train(model, [step])
        if is_compiled(model):
            return step
    raise AssertionError("the net was never compiled")


@pytest.mark.parametrize("offset", [-3, 0, 3])
def test_resumes_around_the_change_to_compiled_code(path, offset):
    stop = steps_until_compiled() + offset
    with workspace.engine("auto"):
        model = models.start()
        models.train(model, range(stop))
        checkpoint.save(model, path)
        unbroken = models.train(model, range(stop, stop + 8))
        checkpoint.restore(model, path)  # back in time, with a net that is compiled by now
        assert models.train(model, range(stop, stop + 8)) == unbroken
        model = models.start()
        checkpoint.restore(model, path)
        assert models.train(model, range(stop, stop + 8)) == unbroken
    assert is_compiled(model)


def test_resumes_in_a_new_process(path):
    stop = steps_until_compiled() - 2
    with workspace.engine("auto"):
        model = models.start()
    models.train(model, range(stop))
    checkpoint.save(model, path)
    unbroken = hashlib.sha1(b"".join(models.train(model, range(stop, stop + 6)))).hexdigest()
    script = f"""
import hashlib, netbuilder, workspace
from tests.netbuilder.files import models
with workspace.engine("auto"):
    model = models.start()
netbuilder.checkpoint.restore(model, {str(path)!r})
print(hashlib.sha1(b"".join(models.train(model, range({stop}, {stop + 6})))).hexdigest())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.stdout.strip() == unbroken, done.stderr


@pytest.mark.parametrize("created", [True, False])
def test_a_stream_that_has_not_been_drawn_from_resumes_too(path, created):
    model = models.start(create=created)
    checkpoint.save(model, path)
    if not created:
        workspace.CreateNet(model.net)
    unbroken = models.train(model, range(2))
    model = models.start()
    checkpoint.restore(model, path)
    assert models.train(model, range(2)) == unbroken


def noisy_model():
    """Random streams inside branches, one of them first taken after the save, and state of other kinds."""
    workspace.ResetWorkspace()
    model = model_helper.ModelHelper("noisy")
    init, net = model.param_init_net, model.net
    init.GaussianFill([], "frozen", shape=[3])
    init.ConstantFill([], "total", shape=[3])
    init.ConstantFill([], "drawn", shape=[3])
    init.GivenTensorStringFill([], "words", shape=[2], values=["", "é"])
    init.CreateCounter([], "counter")
    init.StringIndexCreate([], "index")
    init.ConstantFill([], "four", shape=[1], value=4, dtype=core.DataType.INT64)
    late = net.GT([net.Iter([], "turn"), "four"], "late")
    branches = {name: core.Net(name) for name in ("then_net", "else_net")}
    for branch in branches.values():
        branch.GaussianFill([], "drawn", shape=[3])  # an odd count leaves a spare number
    net.If(late, "drawn", **{name: branch.Proto() for name, branch in branches.items()})
    net.Sum(["total", "drawn", "frozen"], "total")
    net.CountUp("counter", "count")
    net.IndexGet(["index", "words"], "known")
    net.IndexGet(["index", "word"], "number")
    net.AccumulateHistogram("drawn", ["now", "ever"], lower_bound=-1.0, upper_bound=1.0, num_buckets=4)
    workspace.RunNetOnce(init)
    workspace.CreateNet(net, input_blobs=["word"])
    return model


def run_noisy(model, steps):
    for step in steps:
        workspace.FeedBlob("word", np.array([f"word {step}"]))
        workspace.RunNet(model.net)
    return [workspace.FetchBlob(name).tolist() for name in ("total", "count", "number", "ever", "turn", "words")]


def test_sub_nets_counters_indexes_and_totals_resume(path):
    model = noisy_model()
    run_noisy(model, range(3))
    checkpoint.save(model, path)
    unbroken = run_noisy(model, range(3, 7))
    checkpoint.restore(model, path)
    assert run_noisy(model, range(3, 7)) == unbroken
    model = noisy_model()
    checkpoint.restore(model, path)
    checkpoint.save(model, path)  # before the sub-nets have been bound again
    model = noisy_model()
    checkpoint.restore(model, path)
    assert run_noisy(model, range(3, 7)) == unbroken


def test_a_plan_starts_its_nets_afresh_as_in_an_unbroken_run(path):
    def epoch(model):
        workspace.RunPlan(core.execution_step("epoch", model.net, num_iter=2))
        return models.train(model, [])

    seeded = core.DeviceOption(0, random_seed=5)
    model = models.start(create=False, device=seeded)
    epoch(model)
    checkpoint.save(model, path)
    unbroken = epoch(model)
    model = models.start(create=False, device=seeded)
    checkpoint.restore(model, path)
    assert epoch(model) == unbroken
