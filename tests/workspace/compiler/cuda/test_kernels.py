"""The printed kernels themselves: sorting, sharing launches, and faults planted in their text."""

import numpy as np
import pytest

from netbuilder import core
from operators.core import gpu_kernels
from operators.core.primitives import segment_sum
from tests import gpu_on_host
from tests.support.gpus import stand_in_only
from tests.support.twins import forbid_planning
from tests.workspace.compiler.cuda.twins import GpuTwins, check_nvrtc_compiles
from workspace.compiler.cuda import jobs, launching, named

RNG = np.random.default_rng(0)


def skewed(count, rows):
    return np.minimum(RNG.zipf(1.3, count) - 1, rows - 1)


def adagrad_twins(count, rows=300, width=3):
    net = core.Net("rows")
    net.SparseAdagrad(["table", "squares", "ids", "grad", "rate"], ["table", "squares"])
    table = RNG.standard_normal((rows, width), np.float32)

    def batch(count):
        return {"ids": skewed(count, rows), "grad": RNG.standard_normal((count, width), np.float32)}

    return GpuTwins(net, {"table": table, "squares": 0 * table, "rate": np.float32([-0.1]), **batch(count)}), batch


def test_skewed_ids_keep_their_order_however_many_come(either_order):
    twins, batch = adagrad_twins(700)
    for count in (700, 690):
        twins.feed(batch(count))
        twins.run()
    with forbid_planning():
        for count in (2, 63, 64, 65, 1024, 1025, 5000):
            twins.feed(batch(count))
            twins.run()
    assert not twins.fell_back
    np.testing.assert_array_equal(twins.compiled.fetch_blob("table"), twins.interpreted.fetch_blob("table"))


@stand_in_only
def test_the_passes_of_a_sort_grow_with_the_logarithm(cupy):
    def passes(count):
        with gpu_on_host.counting() as counted:
            adagrad_twins(count)[0].net.run()
        return sum("sort" in name for name in counted.kernels)

    assert [passes(count) for count in (250, 1000, 4000, 16000)] == [2, 3, 4, 5]


def test_threads_stride_over_more_elements_than_the_grid_has(either_order, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_BLOCKS", 1)
    net = core.Net("wide")
    net.Softmax("x", "y")
    GpuTwins(net, {"x": RNG.standard_normal((20, 70), np.float32)}).step()


def test_a_node_without_a_kernel_is_declined(cupy, monkeypatch):
    monkeypatch.delitem(named.KERNELS, "running_add")
    net = core.Net("running")
    net.Relu(net.ONNXCumSum(["x", "axis"], "sums"), "y")
    twins = GpuTwins(net, {"x": np.float32([1, -2, 3]), "axis": np.int64([0])})
    twins.step()
    assert twins.fell_back == {"ONNXCumSum"} and "because a GPU has no kernel for 'running_add'" in str(twins.net)


@stand_in_only
def test_nvrtc_compiles_the_reference_kernels_own_sum(cupy):
    with gpu_on_host.counting() as counted:
        for dtype in ("bool", "int8", "uint64", "float16", "float64"):
            segment_sum(cupy.ones(2, dtype), cupy.zeros(2, np.int32), 1)
    assert len(counted.sources) == 5
    check_nvrtc_compiles(counted)


def pools_rightly_in_both_orders():
    net = core.Net("pool")
    net.LengthsSum(["x", "lengths"], "y")
    for reverse in (False, True):
        with gpu_on_host.installed(reverse=reverse):
            twins = GpuTwins(net, {"x": np.arange(700, dtype=np.float32), "lengths": np.full(350, 2, np.int32)})
            try:
                twins.step()
            except (gpu_on_host.GpuFault, AssertionError, RuntimeError):
                return False
    return True


@stand_in_only
@pytest.mark.parametrize(
    ("right", "wrong"),
    [("i < (count)", "i <= (count)"), ("starts[0] = 0", "starts[-1] = 0"), ("__syncthreads();", "")],
    ids=["overrun", "underrun", "missing barrier"],
)
def test_a_planted_fault_is_caught(monkeypatch, right, wrong):
    assert pools_rightly_in_both_orders()
    monkeypatch.setattr(launching, "module_of", lambda source: gpu_kernels.module_of(source.replace(right, wrong)))
    assert not pools_rightly_in_both_orders()
