import numpy as np
import onnxruntime
import pytest

from netbuilder.command_line import main
from tests.support.caffe_models import CLASSIFIER, Model, X, layer


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


@pytest.mark.parametrize("order", [1, -1])
def test_two_files_become_checked_onnx(order, tmp_path, capsys):
    assert main(["convert", *CLASSIFIER.save(tmp_path)[::order], "-o", "out.onnx"]) == 0
    assert "checked in onnxruntime" in capsys.readouterr().out
    (found,) = onnxruntime.InferenceSession("out.onnx").run(None, {"x": X[:1]})
    np.testing.assert_allclose(found, CLASSIFIER.expected()[:1], atol=1e-5)


def test_run_and_inspect(tmp_path, capsys):
    paths = CLASSIFIER.save(tmp_path)
    assert main(["run", *paths, "-i", "x.npy", "-o", "y.npy"]) == main(["inspect", *paths]) == 0
    np.testing.assert_allclose(np.load("y.npy"), CLASSIFIER.expected(), atol=1e-5)
    assert "float32[2, 4, 7, 6]" in capsys.readouterr().out


def test_what_is_missing_is_named(tmp_path, capsys):
    second = layer("Input", "input_param { shape { dim: [2, 4, 7, 6] } }", "", "z")
    paths = Model(second + layer("Eltwise", "", "x z", name="b"), None).save(tmp_path)
    assert main(["run", *paths, "-i", "x.npy"]) == main(["inspect", paths[1]]) == 1
    assert main(["inspect", paths[0]]) == 1
    errors = capsys.readouterr().err
    assert "needs 'z'" in errors and "its .prototxt and its .caffemodel" in errors and "looks like a Caffe" in errors
