"""Copies between devices and their gradients, NCCL's collectives, muji, and injected copies."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from netbuilder.distributed import muji
from netbuilder.graph.device_copies import InjectCrossDeviceCopies, InjectDeviceCopiesAmongNets
from tests import gpu_on_host
from tests.support.gpus import gpu, need_two, stand_in_only
from tests.workspace.devices.test_placement import place_of, run

A, B = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([[10, 20, 30], [40, 50, 60]])
CPU = core.DeviceOption(0)


@pytest.fixture
def two(cupy):
    need_two(cupy)
    workspace.FeedBlob("a", A, gpu(0))
    workspace.FeedBlob("b", B, gpu(1))
    return cupy


def found(*names):
    return [(place_of(name), workspace.FetchBlob(name).tolist()) for name in names]


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
def test_gradients_come_back_through_every_copy(two, engine):
    workspace.FeedBlob("x", A)
    net = core.Net("tour")
    net.CopyCPUToGPU("x", "first", device_option=gpu(0))
    net.Sqr(net.Copy("first", "second", device_option=gpu(1)), "squares", device_option=gpu(1))
    net.SumElements(net.CopyGPUToCPU("squares", "back", device_option=gpu(1)), "loss")
    gradients = net.AddGradientOperators(["loss"])
    with workspace.engine(engine):
        workspace.CreateNet(net)
    workspace.RunNet(net, 3)
    twice = (2 * A).tolist()
    assert found(*(gradients[name] for name in ("x", "first", "second"))) == [(None, twice), (0, twice), (1, twice)]


def test_a_sparse_gradient_crosses_to_the_host(cupy):
    workspace.FeedBlob("table", A)
    workspace.FeedBlob("ids", np.int32([1]), gpu())
    net = core.Net("sparse")
    with core.DeviceScope(gpu()):
        net.SumElements(net.Gather([net.CopyCPUToGPU("table", "there"), "ids"], "rows"), "loss")
    gradient = net.AddGradientOperators(["loss"])["table"]
    workspace.RunNetOnce(net)
    assert found(*gradient) == [(None, [1]), (None, [[1, 1, 1]])]


def test_copies_are_ordered_on_the_users_own_streams(two):
    net = core.Net("streams")
    net.Scale("a", "a", scale=2.0, device_option=gpu(0))
    net.Add([net.Copy("a", "moved", device_option=gpu(1)), "b"], "b", device_option=gpu(1))
    workspace.CreateNet(net)
    with two.cuda.Stream():
        workspace.RunNet(net, 2)
        assert found("b") == [(1, (6 * A + B).tolist())]


@pytest.mark.parametrize(
    ("kind", "outputs", "arguments", "expected"),
    [
        ("NCCLAllreduce", ["a", "b"], {}, [(0, A + B), (1, A + B)]),
        ("NCCLAllreduce", ["c", "d"], {}, [(0, A + B), (1, A + B)]),
        ("NCCLBroadcast", ["a", "b"], {"root": 1}, [(0, B), (1, B)]),
        ("NCCLBroadcast", ["c", "d"], {}, [(0, A), (1, A)]),
        ("NCCLReduce", ["c"], {"root": 1}, [(1, A + B)]),
        ("NCCLReduce", ["a"], {}, [(0, A + B)]),
        ("NCCLAllGather", ["c", "d"], {}, [(0, np.stack([A, B])), (1, np.stack([A, B]))]),
        ("NCCLReduceScatter", ["c", "d"], {}, [(0, (A + B)[0]), (1, (A + B)[1])]),
    ],
)
def test_collectives(two, kind, outputs, arguments, expected):
    net = core.Net("collective")
    getattr(net, kind)(["a", "b"], outputs, device_option=gpu(0), **arguments)
    shapes, _ = workspace.InferShapesAndTypes([net])
    workspace.RunNetOnce(net)
    assert found(*outputs) == [(place, value.tolist()) for place, value in expected]
    assert [shapes[name] for name in outputs] == [list(value.shape) for _, value in expected]
    if "a" not in outputs:
        assert found("a", "b") == [(0, A.tolist()), (1, B.tolist())]


@pytest.mark.parametrize(
    ("value", "device", "message"),
    [
        (B, None, "'b' is on the CPU"),
        (B, 0, "'b' is on GPU 0 like an input before it"),
        (B[0], 1, r"'b' has shape \[3\]"),
        (B.astype(np.float64), 1, "'b' is float64"),
    ],
)
def test_collectives_refuse_what_nccl_would_hang_on(two, value, device, message):
    workspace.FeedBlob("b", value, None if device is None else gpu(device))
    with pytest.raises(RuntimeError, match=message):
        run("NCCLAllreduce", ["a", "b"], ["a", "b"], None)


@stand_in_only
def test_without_nccl(two, monkeypatch):
    monkeypatch.setattr(two.cuda.nccl, "available", False)
    with pytest.raises(RuntimeError, match="NCCL is not installed"):
        run("NCCLAllreduce", ["a", "b"], ["a", "b"], None)


@stand_in_only
@pytest.mark.parametrize(("gpus", "affix"), [([0], "_sum"), ([1, 0], "_sum"), ([2, 0, 3], ""), ([0, 1, 2, 3], "_sum")])
def test_muji_allreduce(cupy, gpus, affix):
    with gpu_on_host.configured(devices=4):
        for number in gpus:
            workspace.FeedBlob(f"x{number}", A + number, muji.OnGPU(number))
        net = core.Net("muji")
        sums = muji.Allreduce(net, [f"x{number}" for number in gpus], affix, gpus)
        workspace.RunNetOnce(net)
        assert found(*sums) == [(number, (len(gpus) * A + sum(gpus)).tolist()) for number in gpus]


def test_injected_copies_have_caffe2s_names_and_are_renewed(two):
    net = core.Net("mixed")
    net.Relu("x", "h")
    net.Add(["h", "a"], "p", device_option=gpu(0))
    net.Add(["h", "p"], "q", device_option=gpu(1))
    net.Scale("h", "h", scale=2.0)
    net.Add(["h", "p"], "p", device_option=gpu(0))
    net.Scale("q", "q", scale=0.5)  # in place, on another device than its blob's
    net.Add(["q", "p"], "r")
    crossing, devices = InjectCrossDeviceCopies(net, {"x": CPU, "a": gpu(0)})
    copies = [(op.type, op.output[0]) for op in crossing.Proto().op if op.type.startswith("Copy")]
    assert copies[:3] == [("CopyCPUToGPU", "h_gpu_0"), ("CopyCPUToGPU", "h_gpu_1"), ("Copy", "p_gpu_1")]
    assert (devices["q"], devices["q_cpu"].device_type) == (gpu(1), CPU.device_type)
    workspace.FeedBlob("x", A)
    workspace.RunNetOnce(crossing)
    assert found("r") == [(None, (5.5 * A).tolist())]


def test_injection_follows_blobs_from_net_to_net_and_leaves_counters_on_the_host(cupy):
    init, net = core.Net("init"), core.Net("main")
    init.ConstantFill([], "w", shape=[1], value=3.0)
    init.ConstantFill([], "step", shape=[1], value=0)
    net.Mul(["w", net.LearningRate("step", "rate", base_lr=2.0, policy="fixed")], "y", broadcast=1)
    net.RunAllOnGPU()
    nets, _ = InjectDeviceCopiesAmongNets([init, net])
    for each in nets:
        workspace.RunNetOnce(each)
    assert found("y") == [(0, [6])] and not workspace.HasBlob("step_gpu_0")


def test_scripts_can_ask_about_the_gpus(cupy):
    count = workspace.C.num_cuda_devices()
    assert count == workspace.NumGpuDevices() > 0 and workspace.C.has_gpu_support
    assert workspace.GetCUDAVersion() >= 12000 and isinstance(workspace.GetDeviceProperties(0)["name"], str)
    pattern = workspace.GetGpuPeerAccessPattern()
    assert pattern.shape == (count, count) and pattern.dtype == bool and pattern.diagonal().all()
