"""Tile with its count as an input, where Caffe2 takes any axis and tiles the first."""

import numpy as np
import pytest
from caffe2.python import core, workspace
from caffe2.python.onnx import frontend


@pytest.fixture
def net():
    workspace.FeedBlob("x", np.float32([1, 2]))
    workspace.FeedBlob("count", np.int64([3]))
    return core.Net("tiling")


@pytest.mark.parametrize("axis", [1, 5, -2])
def test_an_axis_that_is_not_there_means_the_first(net, axis):
    y = net.Tile(["x", "count"], "y", axis=axis)
    net.AddGradientOperators({y: y})
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("y").tolist() == [1, 2, 1, 2, 1, 2]
    assert workspace.FetchBlob("x_grad").tolist() == [3, 6]


@pytest.mark.parametrize(("inputs", "arguments"), [(["x"], {"tiles": 3, "axis": 1}), (["x", "count", "count"], {})])
def test_the_other_forms_refuse_it(net, inputs, arguments):
    net.Tile(inputs, "y", **arguments)
    with pytest.raises(RuntimeError, match="there is no axis"):
        workspace.RunNetOnce(net)


def test_the_onnx_form_tiles_the_same_axis(net):
    onnxruntime = pytest.importorskip("onnxruntime")
    net.AddExternalInput("grid")
    net.AddExternalOutput(
        net.Tile(["grid", net.ConstantFill([], shape=[1], value=3, dtype=core.DataType.INT64)], "y", axis=3)
    )
    model = frontend.caffe2_net_to_onnx_model(net.Proto(), value_info={"grid": (1, (1, 2))})
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"grid": np.float32([[1, 2]])})
    assert y.tolist() == [[1, 2]] * 3
