"""On a GPU, Dropout draws one number on the host, and hashes it into the whole mask."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators.proto import caffe2_pb2
from tests import gpu_on_host
from tests.support.gpus import gpu, stand_in_only
from tests.support.twins import reference_kernels

X = np.ones((200, 500), np.float32)


def created(engine, ratio=0.3, seed=5):
    workspace.ResetWorkspace()
    net = core.Net("thinning")
    with core.DeviceScope(core.DeviceOption(caffe2_pb2.CUDA, 0, random_seed=seed)):
        net.AddGradientOperators({net.Dropout("x", ["y", "mask"], ratio=ratio, is_test=0)[0]: "dy"})
    for name in "x", "dy":
        workspace.FeedBlob(name, X, gpu())
    with workspace.engine(engine):
        workspace.CreateNet(net)
    return net


def masks(net, count):
    return np.array([workspace.RunNet(net) and workspace.FetchBlob("mask") for _ in range(count)])


def test_both_engines_draw_the_same_masks_from_a_seed(either_order):
    expected = masks(created("interpreter"), 2)
    assert (masks(created("auto", seed=6), 2) != expected).any()
    np.testing.assert_array_equal(masks(created("auto"), 2), expected)
    for name in "y", "x_grad":
        np.testing.assert_allclose(workspace.FetchBlob(name), expected[-1] / 0.7, rtol=1e-6)


@pytest.mark.parametrize("ratio", [0, 0.3, 0.9])
def test_elements_are_kept_independently(cupy, ratio):
    first, second = masks(created("auto", ratio), 2)
    kept, noise = 1 - ratio, 2.5 / np.sqrt(X.size)  # at least five standard deviations
    assert abs(first.mean() - kept) < noise
    for other in second, np.roll(first, 1, 0), np.roll(first, 1, 1):
        assert abs((first & other).mean() - kept**2) < noise


@stand_in_only
def test_a_step_sends_only_the_seed_and_never_waits(cupy):
    workspace.RunNet(net := created("auto"))
    with gpu_on_host.counting() as counted, reference_kernels() as references:
        workspace.RunNet(net)
    assert (counted.syncs, counted.allocations, counted.uploads, references) == (0, 0, 1, set())
