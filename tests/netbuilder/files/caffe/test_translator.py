import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format

import workspace
from netbuilder import caffe_translator, core, files
from tests.support.caffe_models import CLASSIFIER, HEAD, MODELS, Model, NetParameter, X, layer, weights_of
from tests.support.exporting import exported, run, session
from tests.support.finite_differences import check_gradients

each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def result(net, parameters, output="y", **inputs):
    workspace.RunNetOnce(caffe_translator.ConvertTensorProtosToInitNet(parameters, "x"))
    for name, value in ({"x": X} | inputs).items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(net)
    return workspace.FetchBlob(output)


def assert_as_defined(found, model):
    expected = model.expected()
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    assert found.shape == expected.shape


@each_model
@pytest.mark.parametrize("old", [False, True], ids=["new shapes", "old shapes"])
def test_layers_compute_what_caffe_defines(model, old):
    assert_as_defined(result(*caffe_translator.TranslateModel(*model.messages(old), is_test=True)), model)
    np.testing.assert_array_equal(workspace.FetchBlob("x"), X)


@each_model
def test_files_become_onnx(model, tmp_path):
    init, predict = caffe_translator.load_model(*model.save(tmp_path))
    assert (predict.external_input[0], list(predict.external_output)) == ("x", ["y"])
    workspace.RunNetOnce(init)
    assert_as_defined(run(session(exported(predict, {"x": X})), {"x": X})["y"], model)


@pytest.mark.parametrize("name", ["MAX (3, 2, 0)", "MAX (2, 2, 1)", "AVE (3, 2, 1)"])
def test_legacy_padding_can_be_stated_outright(name):
    net, parameters = caffe_translator.TranslateModel(*MODELS[name].messages(), remove_legacy_pad=True)
    assert "legacy_pad" not in str(net)
    assert_as_defined(result(net, parameters), MODELS[name])


def test_a_net_that_works_in_place_can_be_trained():
    model = MODELS["batch norm in place"]
    model = model._replace(layers=model.layers.replace("use_global_stats: true", ""))
    net, parameters = caffe_translator.TranslateModel(*model.messages())
    result(net, parameters)
    assert [tensor.name for tensor in parameters.protos] == [
        "y_scale",
        "y_bias",
        "y_mean",
        "y_var",
        "yscale_w",
        "yscale_b",
    ]
    assert not np.allclose(workspace.FetchBlob("y_mean"), parameters.protos[2].float_data)
    inputs = {name: workspace.FetchBlob(name) for name in ["x", *(tensor.name for tensor in parameters.protos)]}
    check_gradients(net.op, inputs, ["y"], ["x", "yscale_w", "yscale_b"])


def test_old_layers_with_phases_losses_and_data():
    text = """
        layers { name: "d" type: DATA top: "x" top: "label" data_param { source: "s" backend: LMDB } }
        layers { name: "a" type: INNER_PRODUCT bottom: "x" top: "f" blobs_lr: 1 inner_product_param { num_output: 6 } }
        layers { name: "l" type: SOFTMAX_LOSS bottom: "f" bottom: "label" top: "loss" }
        layers { name: "m" type: ACCURACY bottom: "f" bottom: "label" top: "right" include { phase: TEST } }
        layers { name: "n" type: MVN bottom: "f" top: "f" include { stage: "late" } }
    """
    given, p = (text_format.Parse(text, NetParameter()), weights_of(CLASSIFIER.blobs, old=True)), CLASSIFIER.expected()
    labels = np.int32([p[0].argmax(), p[1].argmin()])
    loss = result(*caffe_translator.TranslateModel(*given), "loss", label=labels)
    assert loss == pytest.approx(-np.log(p[[0, 1], labels]).mean(), rel=1e-5) and workspace.FetchBlob("right") == 0.5
    state = caffe_translator.caffe_pb2.NetState(phase="TRAIN")
    assert "Accuracy" not in str(caffe_translator.TranslateModel(*given, net_state=state)[0])
    state.stage.append("late")
    with pytest.raises(RuntimeError, match="not supported: 'MVN'"):
        caffe_translator.TranslateModel(*given, net_state=state)


def test_regions_are_pooled():
    settings = "roi_pooling_param { pooled_h: 1 pooled_w: 1 spatial_scale: 0.5 }"
    given = Model(layer("ROIPooling", settings, "x rois"), None).messages()
    pooled = result(*caffe_translator.TranslateModel(*given), rois=np.float32([[1, 2, 0, 6, 4]]))
    np.testing.assert_array_equal(pooled, X[1:, :, :3, 1:4].max((2, 3), keepdims=True))


def test_a_user_adds_a_layer(monkeypatch):
    registry = caffe_translator.TranslatorRegistry
    monkeypatch.setattr(registry, "registry_", dict(registry.registry_))

    @registry.Register("Triple")
    def triple(layer, pretrained_blobs, is_test, **kwargs):
        op = caffe_translator.BaseTranslate(layer, "Scale")
        caffe_translator.AddArgument(op, "scale", 3.0)
        return op, []

    net, parameters = caffe_translator.TranslateModel(*Model(layer("Triple"), None).messages())
    np.testing.assert_array_equal(result(core.Net(net), parameters), 3 * X)


def test_caffe2s_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["caffe_translator", *CLASSIFIER.save(tmp_path), "--init_net", "init.pb"])
    monkeypatch.delitem(sys.modules, "caffe2.python.caffe_translator", raising=False)
    runpy.run_module("caffe2.python.caffe_translator", run_name="__main__")
    assert_as_defined(workspace.Predictor(*files.load_model("init.pb", "predict_net.pb")).run([X])[0], CLASSIFIER)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_definition_saved_on_windows(encoding, tmp_path):
    paths = CLASSIFIER.save(tmp_path)
    clean = caffe_translator.load_model(*paths)
    Path(paths[0]).write_text("# é\n" + HEAD + CLASSIFIER.layers, encoding, newline="\r\n")
    assert caffe_translator.load_model(*paths) == clean


_CONVOLUTION = layer("Convolution", "convolution_param { num_output: 2 kernel_size: 1 bias_term: false }")


@pytest.mark.parametrize(
    ("layers", "blobs", "message"),
    [
        (layer("SPP") + layer("MVN"), {}, "not supported: 'MVN', 'SPP'"),
        (layer("Pooling", "pooling_param { ceil_mode: false }"), {}, "ceil_mode.*a fork of Caffe"),
        (layer("Pooling", "pooling_param { pool: STOCHASTIC }"), {}, "layer 'a': stochastic pooling is not supported"),
        (layer("ReLU", bottoms="z"), {}, "the blob 'z'"),
        (layer("ReLU", bottoms="x x"), {}, "2 bottoms"),
        (_CONVOLUTION, {"other": [np.ones((2, 4, 1, 1))]}, "Convolution layer 'a': the weights hold 0 blobs"),
        (_CONVOLUTION, {"a": [np.ones((3, 4, 1, 1))]}, r"shape \[3, 4, 1, 1\], but it has 2 filters"),
        (_CONVOLUTION, {"a": [np.ones((2, 4, 1, 1)), np.ones(2)]}, "bias_term is false"),
        ("", {}, "holds no layers"),
    ],
)
def test_what_cannot_be_translated_is_named(layers, blobs, message, tmp_path):
    with pytest.raises(RuntimeError, match=message):
        caffe_translator.load_model(*Model(layers, None, blobs).save(tmp_path))


def test_truncated_weights_are_refused(tmp_path):
    definition, weights = CLASSIFIER.save(tmp_path)
    Path(weights).write_bytes(Path(weights).read_bytes()[:-9])
    with pytest.raises(files.FileError, match=r"weights\.caffemodel': it is truncated"):
        caffe_translator.load_model(definition, weights)
