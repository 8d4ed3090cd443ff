"""An export removes only the data file that it has just made useless."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest

import netbuilder.onnx
from netbuilder import core
from netbuilder.onnx import backend
from netbuilder.onnx.exporting import saving
from operators.core.files.atomic import FileError
from tests.support.exporting import feed, run, session

X = np.ones((1, 256), np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(weight, path="model.onnx"):
    net = core.Net("scaled")
    net.Mul(["x", "w"], "y")
    feed({"w": X * weight})
    netbuilder.onnx.export(net, path, {"x": X}, external_data=True)


def weight_in(path):
    return backend.run_model(path, X).y[0, 0]


def data_files(folder="."):
    return sorted(Path(folder).glob("*.data"))


@pytest.mark.parametrize("keep", [os.rename, os.link, shutil.copy])
@pytest.mark.parametrize("name", ["best.onnx", "model.onnx.bak"])
def test_a_model_that_was_set_aside_keeps_its_weights(keep, name):
    export(1)
    keep("model.onnx", name)
    export(2)
    export(3)
    assert (weight_in(name), weight_in("model.onnx"), len(data_files())) == (1, 3, 2)


def test_a_renamed_model_takes_its_data_along_when_it_is_replaced():
    export(1)
    os.rename("model.onnx", "best.onnx")
    export(2, "best.onnx")
    assert (weight_in("best.onnx"), len(data_files())) == (2, 1)


def test_other_peoples_files_are_left():
    export(1)
    model = onnx.load("model.onnx", load_external_data=False)
    model.producer_name = "another"
    onnx.save(model, "model.onnx")
    Path("model.onnx.0123abcd.data").write_text("notes")
    before = data_files()
    export(2)
    assert set(before) < set(data_files())


def test_through_a_link_the_weights_go_beside_the_real_file():
    os.mkdir("v1")
    export(1, "v1/model.onnx")
    os.symlink("v1/model.onnx", "latest.onnx")
    export(2, "latest.onnx")
    assert (weight_in("latest.onnx"), run(session("v1/model.onnx"), {"x": X})["y"][0, 0]) == (2, 2)
    assert (Path("latest.onnx").is_symlink(), data_files(), len(data_files("v1"))) == (True, [], 1)


@pytest.mark.parametrize(("renames", "weight"), [(1, 1), (2, 2)])
def test_an_interruption_after_either_file_leaves_one_whole_model(monkeypatch, renames, weight):
    export(1)
    replace, seen = os.replace, []

    def interrupted(source, target):
        replace(source, target)
        seen.append(weight_in("model.onnx"))  # as a kill would leave it
        if len(seen) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export(2)
    assert (seen[-1], weight_in("model.onnx"), len(os.listdir())) == (weight, weight, 2)


def test_a_private_models_weights_stay_private():
    export(1)
    os.chmod("model.onnx", 0o600)
    export(2)
    assert [stat.S_IMODE(path.stat().st_mode) for path in Path().iterdir()] == [0o600] * 2


def test_strings_past_the_limit_are_refused(monkeypatch):
    export(1)
    monkeypatch.setattr(saving, "MAX_MESSAGE", 5000)
    net = core.Net("words")
    net.Gather(["words", "ids"], "y")
    feed({"words": np.array([b"a" * 3000] * 2, object)})
    with pytest.raises(FileError, match="strings and small tensors take more than the 2 GB"):
        netbuilder.onnx.export(net, "model.onnx", {"ids": np.int32([0])}, external_data=True)
    assert (weight_in("model.onnx"), len(os.listdir())) == (1, 2)
