"""`dag` nets run independent operators side by side, and dependent ones in order."""

import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workspace
from netbuilder import core
from tests.support import compiled_models as models
from tests.support.running import PATIENCE, feed
from tests.workspace import training
from workspace.scheduling import dag


def dag_net(workers=3, kind="dag"):
    net = core.Net("dag")
    net.Proto().type, net.Proto().num_workers = kind, workers
    return net


@pytest.fixture
def everything_is_slow(monkeypatch):
    monkeypatch.setattr(dag, "_WORTH_A_THREAD", -1)


@pytest.mark.parametrize("kind", ["dag", "async_scheduling"])
def test_independent_operators_meet(kind, engine, everything_is_slow):
    net, barrier = dag_net(3, kind), []
    for name in "abc":
        net.Python(lambda inputs, outputs: outputs[0].feed([each.wait(PATIENCE) for each in barrier]))([], name)
    workspace.CreateNet(net)
    workspace.RunNet(net)  # the run in which a net is compiled goes in order
    barrier.append(threading.Barrier(3))
    workspace.RunNet(net, 2)
    assert sorted(workspace.FetchBlobs("abc")) == [0, 1, 2]


@pytest.mark.parametrize(("kind", "workers", "most"), [("simple", 4, 1), ("dag", 1, 1), ("dag", 2, 2)])
def test_no_more_run_at_once_than_there_are_workers(kind, workers, most):
    net, running, counts = dag_net(workers, kind), [], []

    def work(inputs, outputs):
        running.append(1)
        time.sleep(0.002)
        counts.append(len(running))
        running.pop()

    for name in "abcdef":
        net.Python(work)([], name)
    workspace.RunNetOnce(net)
    assert len(counts) == 6 and max(counts) <= most


def test_quick_operators_stay_on_the_calling_thread(monkeypatch):
    monkeypatch.setattr(dag, "_WORTH_A_THREAD", PATIENCE)
    net, seen = dag_net(), []
    for name in "abc":
        net.Python(lambda inputs, outputs: seen.append(threading.current_thread()))([], name)
    workspace.CreateNet(net)
    workspace.RunNet(net, 2)
    assert seen[3:] == [threading.current_thread()] * 3


def slowly(function):
    def operator(inputs, outputs):
        time.sleep(0.01)
        function(inputs, outputs)

    return operator


def test_a_control_input_is_waited_for(engine, everything_is_slow):
    net, order = dag_net(), []
    net.Python(slowly(lambda *_: order.append("first")))([], "signal")
    net.Python(lambda *_: order.append("second"))([], "other", control_input=["signal"])
    workspace.CreateNet(net)
    workspace.RunNet(net, 2)
    assert order == ["first", "second"] * 2


def test_a_write_is_waited_for_through_an_alias(engine, everything_is_slow):
    net = dag_net()
    net.Alias("x", "same")
    net.Python(slowly(lambda inputs, outputs: outputs[0].feed(inputs[0].data + 1)))("x", "x")
    net.Copy("same", "seen")
    feed(x=np.float32([0]))
    workspace.CreateNet(net)
    workspace.RunNet(net, 2)
    assert workspace.FetchBlob("seen") == 2


@pytest.mark.parametrize("failing_first", [True, False])
def test_a_failure_wakes_an_operator_that_waits_and_stops_what_follows(failing_first):
    workspace.RunOperatorOnce(core.CreateOperator("CreateBlobsQueue", [], "queue", capacity=1, num_blobs=1))
    net, reached = dag_net(2), []
    parts = [lambda: net.Python(slowly(lambda *_: 1 / 0))([], "lost"), lambda: net.DequeueBlobs("queue", "item")]
    for add in parts if failing_first else reversed(parts):
        add()
    net.Python(lambda *_: reached.append(1))(["lost", "item"], "later")
    with pytest.raises(ZeroDivisionError):
        workspace.RunNetOnce(net)
    assert not reached


NAMES = st.sampled_from("abcde")


@given(st.lists(st.tuples(st.sampled_from(["Add", "Mul", "Sub"]), NAMES, NAMES, NAMES), min_size=2, max_size=25))
def test_random_graphs_that_overwrite_their_blobs_give_the_serial_result(operators):
    results = []
    for kind in "simple", "dag":
        net, rng = dag_net(4, kind), np.random.default_rng(0)
        for name, left, right, out in operators:
            net.Tanh(net.add_operator(name, [left, right]), out)
        feed(**{name: rng.standard_normal(5000) for name in "abcde"})
        with workspace.engine("interpreter"), pytest.MonkeyPatch.context() as patch:
            patch.setattr(dag, "_WORTH_A_THREAD", -1)
            workspace.CreateNet(net)
            workspace.RunNet(net, 2)
        results.append(workspace.FetchBlobs("abcde"))
    np.testing.assert_array_equal(*results)


def test_training_gives_the_same_bits_in_every_type_of_net(engine, everything_is_slow):
    model, digests = models.dlrm("adam"), set()
    for kind in "simple", "dag", "async_scheduling":
        model.Proto().type, model.Proto().num_workers = kind, 3
        digests.add(training.dlrm_run(model).train())
    assert len(digests) == 1


@pytest.mark.parametrize("workers", [2, 4])
@pytest.mark.parametrize("failing", range(4))
def test_a_failure_leaves_what_the_written_order_would(failing, workers, engine):
    """Whichever tower fails, the others are quicker, and the counter and the random stream depend on none of them."""

    def check(inputs, outputs):
        time.sleep(0.005)
        outputs[0].feed(inputs[0].data * (1 / float(inputs[0].data[0])))

    results = []
    for kind in "simple", "dag":
        net = dag_net(workers, kind)
        for tower in range(4):
            x = net.Python(check)(f"x{tower}", f"checked{tower}") if tower == failing else f"x{tower}"
            net.Softsign(net.Sin(x, f"y{tower}"), f"y{tower}")
            net.Add([f"y{tower}", f"total{tower}"], f"total{tower}")
        net.Iter("steps", "steps")
        net.UniformFill([], "noise", shape=[3], device_option=core.DeviceOption(0, random_seed=1))
        feed(steps=np.array([0]), **{f"{name}{n}": np.ones(50_000) for name in ("x", "total") for n in range(4)})
        workspace.CreateNet(net)
        workspace.RunNet(net, 2)
        feed(**{f"x{n}": np.full(50_000, 0.0 if n == failing else 2.0) for n in range(4)})
        with pytest.raises(ZeroDivisionError):
            workspace.RunNet(net)
        results.append(workspace.FetchBlobs([name for op in net.Proto().op for name in op.output]))
    np.testing.assert_equal(*results)


def test_the_earliest_of_two_failures_is_raised(engine):
    net, is_failing = dag_net(), []
    net.Python(slowly(lambda *_: is_failing and 1 / 0))([], "first")
    net.Python(lambda *_: is_failing and is_failing[1])([], "second")
    workspace.CreateNet(net)
    workspace.RunNet(net)
    is_failing.append(True)
    with pytest.raises(ZeroDivisionError):
        workspace.RunNet(net)
