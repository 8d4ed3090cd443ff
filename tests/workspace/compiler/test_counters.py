"""Counters and learning rates inside a native call."""

import threading

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.twins import Twins


def schedule(counts=1, **policy):
    init, net = core.Net("init"), core.Net("schedule")
    init.ConstantFill([], "step", shape=[1], value=0, dtype=core.DataType.INT64)
    init.CreateMutex([], "mutex")
    for _ in range(counts):
        net.AtomicIter(["mutex", "step"], "step")
    net.LearningRate("step", "rate", base_lr=-0.1, **policy)
    return init, net


@pytest.mark.parametrize("counts", [0, 1, 3])
def test_rates_are_the_interpreter_s_over_many_steps_and_after_jumps(counts):
    init, net = schedule(counts, policy="inv", gamma=0.01, power=0.7)
    twins = Twins(net, {}, init)
    for step in range(900):
        if step in (700, 800):
            twins.feed({"step": np.array([10**6 if step == 700 else 5])})
        twins.run()
        assert twins.compiled.fetch_blob("rate") == twins.interpreted.fetch_blob("rate")
    assert not twins.fell_back


def test_a_policy_fails_at_its_own_step_and_no_sooner():
    init, net = schedule(policy="poly", max_iter=5, power=0.5)
    twins = Twins(net, {}, init)
    for _ in range(5):
        twins.step()
    assert not twins.fell_back
    with pytest.raises(RuntimeError, match="ends at max_iter=5"):
        twins.net.run()


def test_a_negative_counter_is_refused():
    init, net = schedule(policy="fixed")
    twins = Twins(net, {}, init)
    twins.step()
    twins.feed({"step": np.array([-4])})
    with pytest.raises(RuntimeError, match="cannot be negative"):
        twins.net.run()


def test_compiled_and_interpreted_threads_lose_no_count():
    init, net = schedule(policy="fixed")
    workspace.RunNetOnce(init)
    threads = []
    for number, engine in enumerate(["compiler", "compiler", "interpreter"]):
        own = net.Clone(f"trainer{number}", blob_remap={"rate": f"rate{number}"})
        with workspace.engine(engine):
            workspace.CreateNet(own)
        threads.append(threading.Thread(target=workspace.RunNet, args=(own, 3000)))
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert workspace.FetchBlob("step") == 9000
