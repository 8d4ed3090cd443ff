"""Checks that the device makes, and those for which the host waits."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests import gpu_on_host
from tests.support.device_comparison import created
from tests.support.gpus import gpu
from tests.support.twins import forbid_planning
from tests.workspace.compiler.cuda.twins import GpuTwins
from tests.workspace.compiler.test_merged_updates import batch_of, merging_net, state_of

RNG = np.random.default_rng(0)


def error_of(net, fetch):
    with pytest.raises(RuntimeError) as raised:
        net.run()
        fetch()
    return str(raised.value)


@pytest.mark.parametrize(("update", "width"), [("SparseAdagrad", 5), ("RowWiseSparseAdagrad", 37)])
def test_unique_and_its_segment_sum_need_no_wait(either_order, update, width):
    batches = [batch_of(RNG, 30, width, 40, 6) for _ in range(4)]
    twins = GpuTwins(merging_net(update), state_of(RNG, 30, width, update) | batches[0])
    with gpu_on_host.counting() as counted:
        for batch in batches[:2]:
            twins.feed(batch)
            twins.run()
        with forbid_planning():
            twins.feed(batches[2])
            twins.net.run()
            twins.interpret()
    assert not twins.fell_back and len(counted.sync_causes) == 0
    twins.compare()

    batches[3]["ids"][[4, 9]] = 31, -2
    twins.feed(batches[3])
    before = twins.compiled.fetch_blob("a")
    assert error_of(twins.net, lambda: twins.compiled.fetch_blob("a")) == error_of(twins.reference, lambda: None)
    np.testing.assert_array_equal(twins.compiled.fetch_blob("a"), before)


def test_a_branch_on_values_is_waited_for_and_loses_no_step(cupy):
    net = core.Net("guessing")
    net.EnforceFinite("x", [])
    net.Add(["total", "x"], "total")
    twins = GpuTwins(net, {"x": np.ones(300, np.float32), "total": np.zeros(300, np.float32)})
    twins.step()
    assert "after a wait" in str(twins.net) and not twins.fell_back
    twins.feed({"x": np.full(300, np.inf, np.float32)})
    assert "EnforceFinite" in twins.attempt()
    twins.step({"x": np.ones(300, np.float32)})


@pytest.mark.parametrize("is_in_the_net", [True, False])
@pytest.mark.parametrize("update", ["MatMul", "Concat"])
def test_no_state_is_lost_to_a_bad_id(cupy, update, is_in_the_net):
    """cuBLAS knows nothing of faults, and state that grows moves to new memory."""
    looking = core.Net("looking")
    looking.Gather(["table", "ids"], "rows")
    changing = looking if is_in_the_net else core.Net("changing")
    getattr(changing, update)(["table", "table"], ["new", "sizes"][: 1 + (update == "Concat")])
    changing.Copy("new", "table")
    blobs = {"table": np.ones((3, 3), np.float32), "ids": np.int64([1, 3])}
    nets = [created(net, blobs, gpu()) for net in dict.fromkeys([looking, changing])]
    with pytest.raises(RuntimeError, match="'ids' holds 3 at position 1"):
        for net in nets:
            net.run()
        workspace.FetchBlob("table")
    np.testing.assert_array_equal(workspace.FetchBlob("table"), blobs["table"], strict=True)


def test_the_host_checks_its_own_counter_at_once(cupy):
    net = core.Net("rate")
    net.LearningRate("step", "rate", base_lr=1.0, policy="inv", gamma=1.0, power=1.0)
    twins = GpuTwins(net, {"step": np.int64([3])})
    twins.step()
    assert "after a wait" not in str(twins.net)
    twins.feed({"step": np.int64([-1])})
    assert "a counter cannot be negative" in twins.attempt()
