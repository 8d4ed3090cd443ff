"""What becomes an input and what a weight, and which of an input's sizes stay open."""

import numpy as np
import onnx
import pytest

import brew
import netbuilder.onnx
import workspace
from netbuilder import core, model_helper
from netbuilder.onnx import backend, frontend
from operators import NetWarning
from tests.support.exporting import assert_same_as_net, exported, feed, normal, run, session


def names(values):
    return [value.name for value in values]


def sizes(model):
    return {v.name: [dim.dim_value or None for dim in v.type.tensor_type.shape.dim] for v in model.graph.input}


@pytest.mark.parametrize(
    "fill",
    [
        lambda init: init.ConstantFill([], "shift", shape=[1, 3]),
        lambda init: init.GivenTensorFill([], "shift", shape=[1, 3], values=[0.0] * 3),
        lambda init: workspace.FeedBlob("shift", np.zeros((1, 3), np.float32)),
    ],
)
def test_an_input_that_is_not_listed_stays_feedable(fill):
    init, net = core.Net("init"), core.Net("shifted")
    fill(init)
    net.Mul([net.Add(["x", "shift"], "sum"), init.Const(np.float32([3]), "gain")], "y")
    running, x = session(exported(net, {"x": normal(1, 3)}, init)), normal(4, 3)
    assert names(running.get_overridable_initializers()) == ["shift"]
    np.testing.assert_array_equal(run(running, {"x": x})["y"], x * 3)
    np.testing.assert_array_equal(run(running, {"x": x, "shift": x})["y"], (x + x) * 3)


def test_a_blank_that_onnx_needs_as_a_constant_is_named():
    init, net = core.Net("init"), core.Net("median")
    net.Add(["x", net.Quantile(init.ConstantFill([], "blank", shape=[5]), "q", quantile=0.5)], "y")
    with pytest.warns(NetWarning, match="holds 'blank' as constants"):
        model = exported(net, {"x": normal(2)}, init)
    np.testing.assert_array_equal(run(session(model), {"x": normal(3)})["y"], normal(3))


@pytest.mark.parametrize(
    ("fill", "shape"), [("ConstantFill", [1]), ("ConstantFill", [2, 3]), ("GaussianFill", [2, 3]), ("XavierFill", [1])]
)
def test_the_last_batch_does_not_become_a_weight(tmp_path, fill, shape):
    model = model_helper.ModelHelper("layer")
    getattr(model.param_init_net, fill)([], "x", shape=shape)
    h = brew.fc(model, model.net.StopGradient("x", "x"), "h", 3, 3)
    model.net.Mul([h, model.param_init_net.Const(np.float32([3]), "temperature")], "y")
    workspace.RunNetOnce(model.param_init_net)
    feed({"x": normal(2, 3)})
    netbuilder.onnx.export(model, tmp_path / "model.onnx")
    assert sorted(names(onnx.load(tmp_path / "model.onnx").graph.initializer)) == ["h_b", "h_w", "temperature"]
    assert_same_as_net(session(tmp_path / "model.onnx"), model.net, {"x": normal(5, 3)})


def test_a_saved_models_placeholder_is_its_input(tmp_path):
    init, net = core.Net("init"), core.Net("saved")
    net.Mul([init.ConstantFill([], "x", shape=[1]), init.Const(np.float32([3]), "gain")], "y")
    with pytest.raises(netbuilder.onnx.ExportError, match="the shape of the input 'x' is not known"):
        netbuilder.onnx.export(net, tmp_path / "model.onnx", init_net=init)


@pytest.mark.parametrize("inputs", [None, ["ids"]])
@pytest.mark.parametrize("shape", [[1], [6, 3]])
def test_a_frozen_table_that_was_fed_is_kept(tmp_path, inputs, shape):
    model = model_helper.ModelHelper("frozen")
    rows = model.net.Gather([model.param_init_net.ConstantFill([], "table", shape=shape), "ids"], "rows")
    brew.fc(model, rows, "y", 3, 2)
    workspace.RunNetOnce(model.param_init_net)
    feed({"table": normal(6, 3), "ids": np.int32([1, 2])})
    netbuilder.onnx.export(model, tmp_path / "model.onnx", inputs)
    assert_same_as_net(session(tmp_path / "model.onnx"), model.net, {"ids": np.int32([5, 0, 3])})


def test_trained_weights_are_kept_beside_a_blob_that_differs_from_the_init_nets():
    init, net = core.Net("init"), core.Net("layer")
    h = net.FC(["x", init.GaussianFill([], "w", shape=[4, 3]), init.ConstantFill([], "b", shape=[4])], "h")
    net.Mul([h, init.ConstantFill([], "gains", shape=[1], value=1.0)], "y")
    feed({"w": normal(4, 3), "b": normal(4), "gains": normal(4, seed=1)})
    assert_same_as_net(session(exported(net, {"x": normal(2, 3)}, init)), net, {"x": normal(5, 3)})


@pytest.mark.parametrize(
    "layer",
    [
        lambda net: net.FC(["x", "w", "b"], "y", axis=2),
        lambda net: net.FC([net.Relu("x", "x"), "w", "b"], "y", axis=-1),
        lambda net: net.FCTransposed([net.FC(["x", "w", "b"], "h", axis=2), "w", "b"], "y", axis=2),
        lambda net: net.ElementwiseLinear(["x", "b", "b"], "y", axis=2),
        lambda net: net.LayerNorm("x", ["y", "mean", "deviation"], axis=2),
        lambda net: net.Softmax("x", "y", axis=2),
    ],
)
def test_the_axes_that_count_samples_stay_open(layer):
    net, x = core.Net("steps"), normal(2, 5, 4)
    layer(net)
    feed({"w": normal(4, 4), "b": normal(4)})
    model = exported(net, {"x": normal(3, 1, 4)})
    assert sizes(model) == {"x": [None, None, 4]}
    y = assert_same_as_net(session(model), net, {"x": x})["y"]
    np.testing.assert_allclose(backend.run_model(model, [x]).y, y, atol=1e-5, strict=True)


def test_they_stay_open_through_a_look_up_but_not_through_a_convolution():
    net = core.Net("two_inputs")
    net.FC([net.Gather(["table", "ids"], "rows"), "w", "b"], "y", axis=2)
    net.FC([net.Conv(["image", "filters"], "features", kernel=1), "w", "b"], "z", axis=3)
    feed({"table": normal(9, 4), "filters": normal(2, 2, 1, 1), "w": normal(4, 4), "b": normal(4)})
    model = exported(net, {"ids": np.int32([[1], [2]]), "image": normal(1, 2, 3, 4)})
    assert sizes(model) == {"ids": [None, None], "image": [None, 2, 3, 4]}
    assert_same_as_net(session(model), net, {"ids": np.int32([[1, 8, 0]]), "image": normal(2, 2, 3, 4)})


def test_a_size_that_another_operator_needs_stays_fixed():
    net = core.Net("pooled")
    net.Softmax("x", "y", axis=3)
    net.MaxPool("x", "z", kernel=2, stride=3, legacy_pad=3)
    assert sizes(frontend.caffe2_net_to_onnx_model(net, None, {"x": (1, (1, 2, 5, 5))})) == {"x": [None, 2, 5, 5]}


@pytest.mark.parametrize(("kernel", "stride", "pad"), [(3, 2, 0), (3, 2, 1), (2, 2, 1), (3, 3, 2), (4, 1, 1)])
def test_pooling_that_rounds_up_takes_images_of_any_size(kernel, stride, pad):
    net, window = core.Net("pools"), {"kernel": kernel, "stride": stride, "pad": pad, "legacy_pad": 3}
    net.AddExternalOutput(net.MaxPool("x", **window), net.AveragePool("x", **window))
    running = session(frontend.caffe2_net_to_onnx_model(net, None, {"x": (np.float32, (1, 1, "height", "width"))}))
    for size in range(4, 8):
        assert_same_as_net(running, net, {"x": normal(1, 1, size, size + 3)})
