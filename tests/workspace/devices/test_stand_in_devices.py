"""Several devices: stream order, pinned memory, NCCL, and the command that runs a script."""

import subprocess
import sys

import numpy as np
import pytest

from tests import gpu_on_host
from tests.gpu_on_host import GpuFault
from tests.support import ROOT


@pytest.fixture
def cupy():
    with gpu_on_host.installed() as module:
        yield module


def wait(cupy, device, for_device):
    with cupy.cuda.Device(for_device):
        event = cupy.cuda.get_current_stream().record()
    with cupy.cuda.Device(device):
        cupy.cuda.get_current_stream().wait_event(event)


def copy_to_device_1(cupy, x):
    wait(cupy, 1, for_device=0)
    with cupy.cuda.Device(1):
        return x.copy()


def test_device_count(cupy):
    assert cupy.cuda.runtime.getDeviceCount() == 2
    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match="InvalidDevice"):
        cupy.cuda.Device(2).use()
    with gpu_on_host.configured(devices=0), pytest.raises(RuntimeError, match="NoDevice"):
        cupy.zeros(1)


def test_only_views_may_be_made_of_another_devices_array(cupy):
    x = cupy.ones(4)
    with cupy.cuda.Device(1):
        assert x.reshape(2, 2)[0].device.id == 0
        with pytest.raises(GpuFault, match="array on device 0"):
            x + 1


def test_a_copy_must_wait_for_its_source(cupy):
    x = cupy.ones(4)
    with cupy.cuda.Device(1), pytest.raises(GpuFault, match="still be writing"):
        x.copy()
    with gpu_on_host.counting() as counted:
        y = copy_to_device_1(cupy, x)
    assert (counted.peer_copies, counted.syncs, y.device.id, y.tolist()) == (1, 0, 1, [1] * 4)


def test_a_source_must_wait_for_its_copy(cupy):
    x = cupy.ones(4)
    copy_to_device_1(cupy, x)
    with pytest.raises(GpuFault, match="still be reading"):
        x += 1
    wait(cupy, 0, for_device=1)
    x += 1
    assert x.tolist() == [2] * 4


def test_a_freed_source_must_wait_too(cupy):
    copy_to_device_1(cupy, cupy.ones(4))
    with pytest.raises(GpuFault, match="freed array"):
        cupy.zeros(4)


def test_only_blocking_streams_wait_for_the_null_stream(cupy):
    x = cupy.ones(4)
    with cupy.cuda.Stream(non_blocking=True), pytest.raises(GpuFault, match="still be writing"):
        x.sum()
    with cupy.cuda.Stream():
        total = x.sum()
    assert total.item() == 4


def test_an_event_belongs_to_its_device(cupy):
    event = cupy.cuda.Event()
    with cupy.cuda.Device(1), pytest.raises(RuntimeError, match="InvalidResourceHandle"):
        event.record()


def test_pinned_copies_finish_when_the_host_waits(cupy):
    host = np.frombuffer(cupy.cuda.alloc_pinned_memory(8), "i4", 2)
    x = cupy.arange(2, dtype="i4")
    with gpu_on_host.counting() as counted:
        x.get(out=host, blocking=False)
    assert (counted.syncs, host.tolist()) == (0, [-1, -1])
    cupy.cuda.get_current_stream().record().synchronize()
    assert host.tolist() == [0, 1]
    x.set(host)
    host[0] = 5
    with pytest.raises(GpuFault, match="pinned memory was changed"):
        cupy.cuda.Device().synchronize()


def collective(cupy, name, out_size, *arguments, ranks=(0, 1), buffers=(0, 1)):
    nccl = cupy.cuda.nccl
    communicators, sent, received = nccl.NcclCommunicator.initAll([0, 1]), [], []
    for device, values in enumerate([[1, 2], [10, 20]]):
        with cupy.cuda.Device(device):
            sent.append(cupy.array(values, "f4"))
            received.append(cupy.zeros(out_size, "f4"))
    count, *rest = arguments
    nccl.groupStart()
    for rank in ranks:
        pointers = sent[buffers[rank]].data.ptr, received[rank].data.ptr
        getattr(communicators[rank], name)(*pointers, count, nccl.NCCL_FLOAT32, *rest, 0)
    nccl.groupEnd()
    return [array.tolist() for array in received]


def test_collectives(cupy):
    total, largest = cupy.cuda.nccl.NCCL_SUM, cupy.cuda.nccl.NCCL_MAX
    assert collective(cupy, "allReduce", 2, 2, total) == [[11, 22]] * 2
    assert collective(cupy, "reduce", 2, 2, largest, 1) == [[0, 0], [10, 20]]
    assert collective(cupy, "broadcast", 2, 2, 1) == [[10, 20]] * 2
    assert collective(cupy, "allGather", 4, 2) == [[1, 2, 10, 20]] * 2
    assert collective(cupy, "reduceScatter", 1, 1, total) == [[11], [22]]


def test_misused_collectives(cupy):
    with pytest.raises(GpuFault, match="would hang"):
        collective(cupy, "allGather", 4, 2, ranks=[0])
    with pytest.raises(GpuFault, match="allocation of 12"):
        collective(cupy, "allGather", 3, 2)
    with pytest.raises(GpuFault, match="memory on device 1"):
        collective(cupy, "allGather", 4, 2, buffers=(1, 0))


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_missing_tools_skip_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setattr(gpu_on_host, "unavailable_reason", lambda: "g++ is not installed")
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="not installed") as raised:
        gpu_on_host.require()
    assert raised.type is outcome


def test_running_a_script(tmp_path):
    gpu_on_host.require()
    (tmp_path / "sibling.py").write_text("STATUS = 7")
    (tmp_path / "script.py").write_text(
        "import sys, cupy, sibling\n"
        "print(__name__, sys.argv[1:], cupy.cuda.runtime.getDeviceCount(), cupy.arange(4).sum())\n"
        "sys.exit(sibling.STATUS)"
    )
    command = [sys.executable, "-m", "tests.gpu_on_host", "--devices", "3", tmp_path / "script.py", "--devices", "x"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (7, "__main__ ['--devices', 'x'] 3 6\n"), result.stderr
