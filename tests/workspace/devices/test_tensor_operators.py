"""The tensor operators' own cases, which have no recording, give on a GPU what they give on the host."""

import pytest

import workspace
from netbuilder import core
from tests.support.gpus import gpu
from tests.support.seeded_fills import RECORDED
from tests.support.tensor_cases import AS_CAFFE2, BEYOND_CAFFE2
from tests.support.tensor_runs import assert_same, floats, longs, run


@pytest.mark.parametrize("kind, inputs, options", [case[:3] for case in RECORDED + AS_CAFFE2 + BEYOND_CAFFE2])
def test_both_devices_agree(kind, inputs, options, cupy):
    run(kind, *inputs, **options)
    on_host = workspace.FetchBlob("y0")
    workspace.ResetWorkspace()
    run(kind, *inputs, device=gpu(), **options)
    assert_same(workspace.FetchBlob("y0"), on_host)


def test_a_fill_takes_its_shape_and_value_from_the_host(cupy):
    workspace.FeedBlob("shape", longs([2]))
    workspace.FeedBlob("value", floats([7]))
    fill = core.CreateOperator("ConstantFill", ["shape", "value"], "y", input_as_shape=1, device_option=gpu())
    workspace.RunOperatorsOnce([fill, core.CreateOperator("Flatten", "y", "z", device_option=gpu())])
    assert_same(workspace.FetchBlob("z"), floats([[7], [7]]))
