"""What the layers compute, above all where Caffe2's helpers lose an argument."""

import numpy as np
import pytest

import brew
import workspace
from brew import cnn
from brew.models import resnet
from netbuilder import core, model_helper
from tests.support.summary import wiring


@pytest.fixture
def model():
    return model_helper.ModelHelper()


def run(model, output, **inputs):
    for name, value in inputs.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    return workspace.FetchBlob(output)


def test_accuracy_honours_top_k(model):
    accuracy = brew.accuracy(model, ["scores", "labels"], "accuracy", top_k=2)
    assert run(model, accuracy, scores=np.float32([[3, 2, 1], [3, 2, 1]]), labels=np.int32([1, 2])) == 0.5


def test_concat_along_the_first_axis(model):
    assert run(model, brew.concat(model, ["x", "x"], "y", axis=0), x=np.ones((2, 3), "f")).shape == (4, 3)


@pytest.mark.parametrize(
    "layer",
    [
        lambda m: brew.prelu(m, "x", "y", 4, ("GivenTensorFill", {"values": [1.0, 2.0, 3.0, 4.0]})),
        lambda m: brew.spatial_gn(m, "x", "y", 4, group=2),
    ],
)
def test_layers_follow_the_models_order(layer):
    x = np.random.default_rng(0).normal(size=(2, 4, 3, 3)).astype("f")
    first, last = cnn.CNNModelHelper(), cnn.CNNModelHelper()
    last.order = "NHWC"
    expected = run(first, layer(first), x=x).transpose(0, 2, 3, 1)
    np.testing.assert_allclose(run(last, layer(last), x=x.transpose(0, 2, 3, 1)), expected, atol=1e-5)


def test_a_transposed_convolution_without_bias_has_none(model):
    y = brew.conv_transpose(model, "x", "y", 2, 3, (2, 3), stride=2, no_bias=True)
    assert run(model, y, x=np.ones((1, 2, 2, 2), "f")).shape == (1, 3, 4, 5) and model.params == ["y_w"]


def test_weight_decay_reaches_weights_that_have_gradients(model):
    brew.fc(model, "x", "y", 1, 1, ("ConstantFill", {"value": 4.0}), ("ConstantFill", {"value": 4.0}))
    brew.fc(model, "x", "unused", 1, 1)
    model.AddGradientOperators(["y"])
    brew.add_weight_decay(model, 2)
    assert run(model, "y_w_grad", x=np.float32([[3]])) == 11 and workspace.FetchBlob("y_b_grad") == 1


def test_the_counter_counts_runs(model):
    assert run(model, brew.iter(model, "count")).tolist() == [1]


def test_image_input_changes_layout_only_if_needed(model):
    with core.NameScope("s"):
        assert brew.image_input(model, "db", ["x", "label"], is_test=1) == ("s/x", "s/label")
    brew.image_input(model, "db", ["x", "label"], is_test=1, order="NHWC")
    assert wiring(model) == [
        "ImageInput s/db -> s/x_nhwc s/label",
        "NHWC2NCHW s/x_nhwc -> s/x",
        "ImageInput db -> x label",
    ]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: brew.dropout(m, "x", "y"), AssertionError, "needs is_test"),
        (lambda m: brew.conv(m, "x", "y", 4, 6, 1, group=3), ValueError, "4 channels .* 3 groups"),
        (lambda m: brew.conv(m, "x", "y", 4, 6, [1, 1, 1]), ValueError, "conv_nd"),
        (lambda m: brew.conv(m, "x", "y", 4, 6, 1, order="CHW"), ValueError, "not 'CHW'"),
        (lambda m: resnet.create_resnext(m, "x", 3, 10, 20, 1, 64), ValueError, "num_layers is 20"),
    ],
)
def test_a_bad_layer_adds_nothing(model, call, error, message):
    with pytest.raises(error, match=message):
        call(model)
    assert wiring(model.net) == wiring(model.param_init_net) == model.params == []


def test_a_small_resnet_gives_every_parameter_a_gradient(model):
    softmax = resnet.create_resnet_32x32(model, "x", 3, 1, 4)
    model.AddGradientOperators([model.LabelCrossEntropy([softmax, "labels"], "loss")])
    images = np.random.default_rng(0).normal(size=(2, 3, 32, 32)).astype("f")
    assert run(model, softmax, x=images, labels=np.int32([0, 3])).shape == (2, 4)
    assert list(model.param_to_grad) == model.params
    assert all(workspace.FetchBlob(model.param_to_grad[weight]).any() for weight in model.weights)
