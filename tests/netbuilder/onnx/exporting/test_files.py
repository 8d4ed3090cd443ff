"""`netbuilder.onnx.export`: from a trained model to a file."""

import errno
import os

import numpy as np
import onnx
import pytest

import brew
import netbuilder.onnx
import workspace
from netbuilder import model_helper, optimizer
from netbuilder.onnx import ExportError, frontend
from netbuilder.onnx.exporting import saving
from operators.core.files.atomic import FileError
from tests.support.exporting import assert_same_as_net, exported, feed, normal, session

IMAGES = {"data": normal(5, 2, 6, 6)}


def convnet(is_test):
    model = model_helper.ModelHelper("convnet", init_params=not is_test)
    if not is_test:
        model.net.Scale("pixels", "data", scale=0.5)
    x = brew.spatial_bn(model, brew.conv(model, "data", "conv", 2, 8, 3), "bn", 8, is_test=is_test)
    x = brew.dropout(model, brew.relu(model, x, x), "dropped", is_test=is_test)
    model.net.SoftmaxWithLoss([brew.fc(model, x, "fc", 128, 3), "label"], ["softmax", "loss"])
    return model


@pytest.fixture
def trained():
    model = convnet(is_test=False)
    model.AddGradientOperators(["loss"])
    optimizer.build_sgd(model, 0.01)
    feed({"pixels": normal(4, 2, 6, 6) + 1, "label": np.array([0, 1, 2, 0], np.int32)})
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    return model


def check(path):
    feed({"label": np.zeros(5, np.int32)})
    running = session(path)
    assert [value.name for value in running.get_inputs()] == ["data"]
    assert list(assert_same_as_net(running, convnet(is_test=True).net, IMAGES)) == ["softmax"]


@pytest.mark.parametrize(
    "inputs",
    [
        "data",
        ["data"],
        IMAGES,
        {"data": (1, 2, 6, 6)},
        {"data": (np.float32, ("n", 2, 6, 6))},
        {"data": (1, (1, 2, 6, 6))},
    ],
)
def test_a_training_model_exports_its_predictor_with_the_running_statistics(trained, tmp_path, inputs):
    before = trained.net.Proto().SerializeToString()
    netbuilder.onnx.export(trained, tmp_path / "model.onnx", inputs, "softmax")
    check(tmp_path / "model.onnx")
    assert workspace.FetchBlob("bn_rm").any()
    assert (trained.net.Proto().SerializeToString(), os.listdir(tmp_path)) == (before, ["model.onnx"])


def test_a_test_model_finds_its_inputs(trained, tmp_path):
    netbuilder.onnx.export(convnet(is_test=True), str(tmp_path / "model.onnx"), outputs=["softmax"])
    check(tmp_path / "model.onnx")


def test_weights_past_the_limit_go_to_a_second_file_and_old_ones_are_removed(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "LARGEST_MESSAGE", 1000)
    path = tmp_path / "model.onnx"
    for _ in range(2):
        netbuilder.onnx.export(trained, path, "data", "softmax")
        check(path)
    external = [
        tensor for tensor in onnx.load(path, load_external_data=False).graph.initializer if tensor.external_data
    ]
    assert [tensor.name for tensor in external] == ["fc_w"]
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", external[0].external_data[0].value]
    monkeypatch.undo()
    netbuilder.onnx.export(trained, path, "data", "softmax")
    assert os.listdir(tmp_path) == ["model.onnx"]


def test_a_message_past_the_limit_drops_the_defaults_of_inputs_or_says_what_to_do(trained, monkeypatch):
    monkeypatch.setattr(frontend, "LARGEST_MESSAGE", 2500)
    net = convnet(is_test=True).net
    net.Proto().external_output[:] = ["fc"]
    with pytest.raises(ExportError, match=r"netbuilder\.onnx\.export writes the weights to a second file"):
        exported(net, IMAGES)
    running = session(exported(net, IMAGES | {"fc_w": workspace.FetchBlob("fc_w")}))
    assert [value.name for value in running.get_inputs()] == ["data", "fc_w"]


@pytest.mark.parametrize("failing", ["model.onnx", ".data"])
def test_a_full_disk_leaves_the_previous_files_whole(trained, tmp_path, monkeypatch, failing):
    netbuilder.onnx.export(trained, tmp_path / "model.onnx", "data", "softmax", external_data=True)
    before, replace = {path.name: path.read_bytes() for path in tmp_path.iterdir()}, os.replace

    def full(source, target):
        if str(target).endswith(failing):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(FileError, match="No space left"):
        netbuilder.onnx.export(trained, tmp_path / "model.onnx", "data", "fc", external_data=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_mistakes_are_named_and_write_nothing(trained, tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(ExportError, match=r"reads the input 'dta'\. Did you mean 'data'"):
        netbuilder.onnx.export(trained, path, "dta", "softmax")
    with pytest.raises(ExportError, match="ConvGradient has no ONNX form"):
        netbuilder.onnx.export(trained, path, training=True)
    with pytest.raises(FileError, match="its folder does not exist"):
        netbuilder.onnx.export(trained, tmp_path / "nowhere" / "model.onnx", "data", "softmax")
    workspace.ResetWorkspace()
    with pytest.raises(ExportError, match="the shape of the input 'pixels' is not known"):
        netbuilder.onnx.export(trained, path, outputs="softmax")
    with pytest.raises(ExportError, match=r"'conv_w', .* no init net or workspace gives its value"):
        netbuilder.onnx.export(trained, path, IMAGES, "softmax")
    assert os.listdir(tmp_path) == []
