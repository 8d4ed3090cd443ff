"""Whole models on one GPU and on two."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators.cuda import nccl
from tests import gpu_on_host
from tests.conformance.check_operators import compare
from tests.support.device_comparison import references
from tests.support.gpus import need_two, stand_in_only
from tests.workspace.devices import dlrm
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
    assert references() == ({"Copy", "CopyOnDeviceLike", "NCCLAllreduce"} if gpus > 1 else set())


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
