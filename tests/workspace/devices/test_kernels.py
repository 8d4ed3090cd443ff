"""NVRTC compiles every kernel; the launcher refuses wrong arguments; faults planted in our kernels are caught."""

import importlib
import pkgutil

import numpy as np
import pytest

import operators.cuda
from operators.cuda import dense, launcher, losses
from operators.cuda.launcher import BLOCK, Job
from tests import gpu_on_host
from tests.support.gpus import need_two, stand_in_only

for module in pkgutil.iter_modules(operators.cuda.__path__, "operators.cuda."):
    importlib.import_module(module.name)


@stand_in_only
@pytest.mark.parametrize("kernel", launcher.KERNELS, ids=lambda kernel: kernel.name)
def test_nvrtc_compiles_every_dtype(kernel):
    gpu_on_host.require()
    for dtypes in kernel.variants():
        cubins = gpu_on_host.nvrtc.compile_all(kernel.source(dtypes), launcher.OPTIONS)
        assert set(cubins) == {"sm_80", "sm_90"}
        assert all(entry.encode() in cubin for entry in kernel.stages for cubin in cubins.values())


def test_threads_stride_over_more_elements_than_the_grid_has(either_order):
    y = either_order.zeros(1000, np.float32)
    dense.fill(1, either_order.zeros(1, np.int64), y, y.size, 2.0)
    assert y.tolist() == [2] * 1000


def test_jobs_of_different_dtypes_and_of_no_size(cupy):
    flag, arrays = cupy.zeros(1, np.int64), [cupy.zeros(n, dtype) for n, dtype in [(2, "f4"), (0, "f4"), (1, "f8")]]
    launches = dense.fill.prepare([Job(y.size, (flag, y, y.size, 3.0)) for y in arrays])
    for launch in launches:
        launch.run()
    assert (len(launches), [y.tolist() for y in arrays]) == (2, [[3, 3], [], [3]])


WRONG_ARGUMENTS = {
    "must be a GPU's array, but is a ndarray": lambda y: (y, y.get(), 4, 2.0),
    "'all_x' must be float32, but is float64": lambda y: (y, y.astype(np.float64), 4, 2.0),
    "takes float32, float64, but is given int32": lambda y: (y.astype(np.int32), y.astype(np.int32), 4, 2.0),
    "must be contiguous": lambda y: (y, y[::2], 2, 2.0),
    "a scalar argument has the wrong type": lambda y: (y, y, 4.0, 2.0),
    "takes 5 arguments, but is given 4": lambda y: (y, y, 4),
}


@pytest.mark.parametrize("complaint", WRONG_ARGUMENTS)
def test_the_launcher_refuses_wrong_arguments(cupy, complaint):
    with pytest.raises(TypeError, match=complaint):
        dense.scale(4, cupy.zeros(1, np.int64), *WRONG_ARGUMENTS[complaint](cupy.ones(4, np.float32)))


def test_the_launcher_refuses_an_array_of_another_gpu(cupy):
    need_two(cupy)
    with cupy.cuda.Device(1):
        y = cupy.ones(4, np.float32)
    with pytest.raises(TypeError, match="on GPU 0"):
        dense.fill(4, cupy.zeros(1, np.int64), y, 4, 2.0)


def total_is_right_in_both_orders():
    x = np.arange(700, dtype=np.float32)
    for reverse in (False, True):
        with gpu_on_host.installed(reverse=reverse) as cupy:
            total = cupy.empty((), np.float32)
            try:
                losses.scaled_total(BLOCK, cupy.zeros(1, np.int64), total, cupy.asarray(x), x.size, 1.0)
            except gpu_on_host.GpuFault:
                return False
            if total.item() != x.sum():
                return False
    return True


@stand_in_only
@pytest.mark.parametrize(
    ("right", "wrong"),
    [("i < count", "i <= count"), ("x[i]", "x[i - 1]"), ("__syncthreads();", "")],
    ids=["overrun", "underrun", "missing barrier"],
)
def test_a_planted_fault_is_caught(monkeypatch, right, wrong):
    assert total_is_right_in_both_orders()
    planted = {entry: body.replace(right, wrong) for entry, body in losses.scaled_total.stages.items()}
    monkeypatch.setattr(losses.scaled_total, "stages", planted)
    monkeypatch.setattr(launcher, "_compiled", launcher._compiled.__wrapped__)
    assert not total_is_right_in_both_orders()
