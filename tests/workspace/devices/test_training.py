"""Whole models on one GPU and on two."""

import dataclasses

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators.cuda import nccl
from tests import gpu_on_host
from tests.conformance.check_operators import compare
from tests.support import ROOT
from tests.support.gpus import need_two, stand_in_only
from tests.workspace.devices import dlrm
from tests.workspace.devices.comparison import ways
from tests.workspace.devices.dlrm import Dlrm

STEPS = 4
CPU = [core.DeviceOption(0)]


def check_trains_as_on_the_cpu(gpus):
    on_cpu = Dlrm(CPU)
    losses, weights = on_cpu.train(STEPS), on_cpu.weights()
    model = Dlrm.on_gpus(gpus)
    found = model.train(STEPS)
    for replica in range(1, gpus):
        np.testing.assert_equal(model.weights(replica), model.weights(0), "the replicas differ")
    compare("losses", losses, found)
    for name, value in model.weights().items():
        compare(name, weights[name], value)


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
@pytest.mark.parametrize("gpus", [1, 2])
def test_dlrm_trains_as_on_the_cpu(either_order, gpus, engine):
    if gpus > 1:
        need_two(either_order)
    with workspace.engine(engine):
        check_trains_as_on_the_cpu(gpus)


def test_an_allreduce_that_does_nothing_is_caught(cupy, monkeypatch):
    need_two(cupy)
    monkeypatch.setattr(nccl, "run", lambda *_: None)
    with pytest.raises(AssertionError, match="the replicas differ"):
        check_trains_as_on_the_cpu(2)


def test_training_repeats_bit_for_bit(cupy):
    def trained():
        model = Dlrm.on_gpus(1)
        model.train(STEPS)
        return model.weights()

    first = trained()
    with gpu_on_host.configured(reverse=True):
        np.testing.assert_equal(trained(), first)


@stand_in_only
@pytest.mark.parametrize("gpus", [1, 2])
def test_a_step_never_waits_for_a_device(cupy, gpus):
    model = Dlrm.on_gpus(gpus)
    with gpu_on_host.counting() as counted:
        for seed in range(3):
            model.step(dlrm.batch(seed))
    assert counted.sync_causes == []
    assert counted.kernels.count("pool") == counted.kernels.count("weighted_sum") == 3 * gpus
    assert ways(apart_from=["NCCLAllreduce"]) == {"tuned"}


def spoil(name, position, value):
    values = dlrm.batch(7)
    values[name][position] = value
    return values


BAD_BATCHES = {
    "too large": spoil("ids1", [2, 5], [50, 51]),
    "negative": spoil("ids2", -1, -1),
    "huge": spoil("ids0", 0, 2**40),
    "negative length": spoil("lengths1", 3, -2),
    "too long": spoil("lengths0", 0, 2**31 - 1),
    "too short": spoil("lengths2", slice(None), 0),
    "label": spoil("label", 1, 2),
}


@pytest.mark.parametrize("fault", BAD_BATCHES)
def test_bad_input_writes_nothing_and_raises_as_on_the_cpu(either_order, fault):
    messages = []
    for make in (lambda: Dlrm(CPU), lambda: Dlrm.on_gpus(1)):
        model = make()
        before = model.weights()
        with pytest.raises(RuntimeError) as raised:
            model.step(BAD_BATCHES[fault])
            model.loss()
        messages.append(str(raised.value))
        np.testing.assert_equal(model.weights(), before)
        assert np.isfinite(model.train(1)).all()
    assert messages[0] == messages[1]


def test_the_error_survives_later_steps_and_stops_every_gpu(cupy):
    need_two(cupy)
    model = Dlrm.on_gpus(2)
    before = model.weights()
    model.step(BAD_BATCHES["too large"])
    model.step(dlrm.batch(1))
    with pytest.raises(RuntimeError, match="'ids1' holds 50 at position 2, but there are 50 rows"):
        workspace.FetchBlob("gpu_0/loss")
    np.testing.assert_equal([model.weights(0), model.weights(1)], [before, before])


@pytest.mark.parametrize("reader", ["CopyGPUToCPU", "Negative"])
def test_operators_that_leave_the_device_or_change_weights_raise_first(cupy, reader):
    model = Dlrm.on_gpus(1)
    before = model.weights()
    model.step(BAD_BATCHES["negative"])
    net = core.Net("reader")
    getattr(net, reader)("table0", "table0" if reader == "Negative" else "copy", device_option=model.devices[0])
    with pytest.raises(RuntimeError, match="'ids2' holds -1"):
        workspace.RunNetOnce(net)
    np.testing.assert_equal(model.weights(), before)


@pytest.fixture
def benchmark_modules(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import caffe2_engine
    import workloads

    return caffe2_engine, workloads


@pytest.mark.parametrize("name", ["dlrm-kaggle", "dlrm-pooled", "dlrm-adagrad", "dlrm-paper"])
def test_the_benchmark_models_give_the_losses_of_the_cpu(cupy, benchmark_modules, name):
    engine, workloads = benchmark_modules
    spec = workloads.WORKLOADS[name]
    spec = dataclasses.replace(spec, rows=tuple(min(rows, 200) for rows in spec.rows), batch=6)
    batches = spec.batches(np.random.default_rng(0))[:STEPS]
    losses = {}
    for variant in ("", "cuda"):
        workspace.ResetWorkspace()
        with workspace.engine("auto" if variant else "interpreter"):
            step, _ = engine.trainer(spec, spec.weights(np.random.default_rng(1)), batches[0], 0, variant)
        with gpu_on_host.counting() as counted:
            losses[variant] = np.float32([step(batch) for batch in batches])
    compare("losses", losses[""], losses["cuda"])
    assert set(counted.sync_causes) <= {"ndarray.get", "ndarray.item"} and counted.syncs <= 2 * STEPS  # the fetches
