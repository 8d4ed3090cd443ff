"""One training step of each sample of the vision operators."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.vision_samples import SAMPLES

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.kind)


def train(sample, feeds, device=None):
    """Runs the operator and its gradient, seeded with its own output. Returns the net and every blob."""
    workspace.ResetWorkspace()
    for name, value in feeds.items():
        workspace.FeedBlob(name, value, device)
    net = core.Net("sample")
    net.Proto().op.extend([sample.operator(device)])
    net.AddGradientOperators({"y0": "y0"})
    workspace.RunNetOnce(net)
    return net, {name: workspace.FetchBlob(name) for name in workspace.Blobs()}


def assert_same_blobs(found, expected, tolerance=1e-10):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=tolerance, atol=tolerance, err_msg=name, strict=True)
