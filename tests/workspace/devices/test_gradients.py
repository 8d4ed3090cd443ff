"""The gradients that Caffe2 lacks, and so that no recorded case brings to a GPU."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import catalogue
from tests.support.passing_operators import KEYS, PASSING, ROWS

MORE = [
    ("Range", [np.array(0.5), np.array(3.0), np.array(0.75)], 1, {}),
    ("UniformFill", [KEYS, np.float32([1]), np.float32([1])], 1, {}),
    ("Percentile", [ROWS, np.array([[0.5, 0.1], [2.1, 0.9], [0, 0], [9, 1]]), np.int32([2, 2])], 1, {}),
]


def gradients_on(device, kind, values, count, arguments):
    workspace.ResetWorkspace()
    inputs, net = [f"x{i}" for i in range(len(values))], core.Net("n")
    for position, (name, value) in enumerate(zip(inputs, values)):
        workspace.FeedBlob(name, value, core.DeviceOption(0) if position in catalogue()[kind].host_inputs else device)
    with core.DeviceScope(device):
        net.add_operator(kind, inputs, outputs := [f"y{i}" for i in range(count)], **arguments)
    workspace.RunNetOnce(net)
    gradients = net.AddGradientOperators([y for y in outputs if workspace.FetchBlob(y).dtype.kind == "f"])
    workspace.RunNetOnce(net)
    return [workspace.FetchBlob(gradients[name]) for name in inputs if name in gradients]


@pytest.mark.parametrize("case", PASSING + MORE, ids=lambda case: case[0])
def test_both_devices_agree(cupy, case):
    expected, found = (gradients_on(core.DeviceOption(kind), *case) for kind in (0, 1))
    assert expected
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True)
