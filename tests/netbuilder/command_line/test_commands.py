import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from netbuilder import core, files
from netbuilder.command_line import conversion, convert, main
from operators.proto.caffe2_pb2 import NetDef
from tests.support.files import CAFFE2_FILES, ROOT

MODEL = [str(CAFFE2_FILES / "init_net.pb"), str(CAFFE2_FILES / "predict_net.pb")]
DATABASE = [str(CAFFE2_FILES / "predictor.minidb")]
IMAGE, BELIEF = (np.load(CAFFE2_FILES / "convnet.npz")[name] for name in ("image", "belief"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("image.npy", IMAGE)


@pytest.fixture
def command(capsys):
    def run(*arguments, status=0):
        assert main(arguments) == status
        printed = capsys.readouterr()
        return printed.out + printed.err

    return run


def net_file(*ops):
    files.save_net(NetDef(name="net", op=ops), "net.pb")
    return "net.pb"


@pytest.mark.parametrize("model", [MODEL, DATABASE])
def test_run(command, model):
    assert command("run", *model, "-i", "image.npy", "-o", "out.npy") == "belief: float32[3, 4]\n"
    np.testing.assert_allclose(np.load("out.npy"), BELIEF, rtol=1e-5)
    command("run", *model, "--input", "image=image.npy", "-o", "out.npz", "-b", "score", "-b", "belief")
    assert list(np.load("out.npz")) == ["score", "belief"]
    assert "0.3715" in command("run", *model, "-i", "image.npy")


def test_a_model_pinned_to_cuda(command, monkeypatch):
    monkeypatch.setattr("netbuilder.command_line.run.NumGpuDevices", lambda: 0)
    files.save_model(*files.load_model(*MODEL, core.DeviceOption(1, 2)), "init.pb", "predict.pbtxt")
    pinned = ["init.pb", "predict.pbtxt", "-i", "image.npy"]
    assert "add --device cpu" in command("run", *pinned, status=1)
    assert "0.3715" in command("run", *pinned, "--device", "cpu")
    assert "on cuda:2" in command("inspect", *pinned)
    assert "checked in onnxruntime" in command("convert", *pinned, "-o", "out.onnx")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", *MODEL], "the model needs 'image': add --input image=FILE.npy"),
        (["run", *MODEL[::-1], "-i", "image.npy"], "are swapped"),
        (["run", *MODEL, "-i", "imag=image.npy"], "no input 'imag'. Did you mean 'image'?"),
        (["run", *MODEL, "-i", "image.npy", "-i", "image.npy"], "no further input"),
        (["run", *MODEL, "-i", MODEL[0]], "it is not a .npy file"),
        (["run", *MODEL, "-i", "pickled.npy"], "holds Python objects"),
        (["run", *MODEL, "-i", "image.npy", "-o", "./image.npy"], "would overwrite 'image.npy'"),
        (["run", *MODEL, "-i", "image.npy", "-b", "scor"], "Did you mean 'score'?"),
        (["run", *MODEL, "image.npy"], "inputs follow --input"),
        (["convert", *MODEL, "-o", "out.onnx"], "add --input image:SHAPE"),
        (["convert", *MODEL, "-o", "out.onnx", "-i", "image:1x1x6x6:real"], "must be one of float32"),
        (["convert", *MODEL, "-o", "out.onnx", "-i", "image:99999999x99999999"], "but this machine has"),
        (["draw", *MODEL, "-o", "out.doc"], "must end in one of .svg"),
        (["inspect", "absent.pb"], "cannot read 'absent.pb': No such file"),
    ],
)
def test_mistakes_get_one_line(command, arguments, message):
    np.save("pickled.npy", np.array([{}]))
    printed = command(*arguments, status=1)
    assert printed.startswith("netbuilder: error: ") and message in printed and printed.count("\n") == 1
    assert sorted(os.listdir()) == ["image.npy", "pickled.npy"]


SAVE = core.CreateOperator("Save", "x", [], db="written", db_type="minidb")


@pytest.mark.parametrize(
    "op",
    [
        SAVE,
        core.CreateOperator("Print", "x", [], to_file=1),
        core.CreateOperator("If", "x", [], then_net=NetDef(op=[SAVE])),
        core.CreateOperator("RecurrentNetwork", "x", ["y", "z"], step_net=str(NetDef(op=[SAVE]))),
        core.CreateOperator("Python", "x", "y", token="f:0"),
    ],
    ids=lambda op: op.type,
)
def test_operators_that_write_files_are_refused(command, op):
    arguments = [net_file(op), "-i", "image.npy"]
    assert "refuses this model" in command("run", *arguments, status=1)
    assert "refuses this model" in command("convert", *arguments, "-o", "out.onnx", status=1)
    assert "`run` and `convert` refuse it" in command("inspect", *arguments, status=1)
    assert sorted(os.listdir()) == ["image.npy", "net.pb"]


@pytest.mark.parametrize("model", [MODEL, DATABASE])
def test_convert(command, model):
    assert "checked in onnxruntime" in command("convert", *model, "-o", "out.onnx", "--input", "image:1x1x6x6")
    (belief,) = onnxruntime.InferenceSession("out.onnx").run(None, {"image": IMAGE})
    np.testing.assert_allclose(belief, BELIEF, rtol=1e-4)


def test_convert_reports_other_results(command, monkeypatch):
    monkeypatch.setattr(convert, "_in_onnxruntime", lambda *_: {"belief": BELIEF * 1.01})
    arguments = ["convert", *MODEL, "-o", "out.onnx", "-i", "image.npy"]
    assert "'belief' differs by 1.0e-02" in command(*arguments, status=1)
    assert command(*arguments, "--no-check") == "wrote out.onnx\n"


def test_convert_does_not_blame_random_numbers(command):
    noise = core.CreateOperator("GaussianFill", "x", "noise", device_option=core.DeviceOption(0, random_seed=1))
    net = net_file(noise, core.CreateOperator("Add", ["x", "noise"], "y"))
    assert "the model draws random numbers" in command("convert", net, "-o", "out.onnx", "-i", "x:2x3")


@pytest.mark.parametrize("model", [MODEL, DATABASE])
def test_inspect(command, model):
    printed = " ".join(command("inspect", *model, "-i", "image:5x1x6x6").split())
    for part in ("Inputs: image float32[5, 1, 6, 6] Parameters (154 numbers", "5 FC score float32[5, 4]", "Conv 1"):
        assert part in printed
    assert "Unknown" not in printed and printed.endswith("Every operator is supported.")


@pytest.mark.parametrize("given", ["image:5x3x6x6", "image:5x1x16x16", "image:5", "image:5x1x6x6:int32"])
def test_inspect_fails_on_an_input_that_cannot_work(command, given):
    printed = command("inspect", *MODEL, "-i", given, status=1)
    assert "Cannot run" in printed and "Unknown" not in printed and "is supported" not in printed


def test_inspect_passes_a_shape_that_only_a_run_would_tell(command):
    printed = command("inspect", net_file(core.CreateOperator("Unique", "x", "y")), "-i", "x:4:int32")
    assert "Unknown shapes" in printed


def test_inspect_lists_everything_unsupported_and_keeps_names_as_text(command):
    ops = [core.CreateOperator(kind, "x", "y\x1b[2J") for kind in ("Int8Tanh", "FC", "Relu")]
    printed = command("inspect", net_file(*ops), status=1)
    assert "Int8Tanh  there is no such operator" in printed and "it has 1 inputs, but takes 3" in printed
    assert "y\\x1b[2J" in printed and "\x1b" not in printed


def test_draw(command, monkeypatch):
    if shutil.which("dot"):
        command("draw", *MODEL, "-o", "net.svg")
        assert "edge_w</text>" in Path("net.svg").read_text()
    monkeypatch.setenv("PATH", "")
    assert "needs Graphviz" in command("draw", MODEL[1], "-o", "net.png", status=1)
    command("draw", MODEL[1], "-o", "net.dot", "--minimal")
    assert Path("net.dot").read_text().count("->") == 6


def test_doctor_finds_what_hides_netbuilder(command):
    assert "No problems found." in command("doctor")
    Path("torch/caffe2").mkdir(parents=True)
    Path("torch/caffe2/__init__.py").touch()
    paths = os.pathsep.join([os.path.abspath("torch"), str(ROOT)])
    done = subprocess.run(
        [sys.executable, "-m", "netbuilder", "doctor"],
        env={**os.environ, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 1 and "__init__.py hides netbuilder's caffe2.py" in done.stdout
    assert ["numpy", np.__version__] in map(str.split, done.stdout.splitlines()) and "threads" in done.stdout


def test_no_member_of_an_npz_leaves_its_folder(command):
    keys = {
        "gpu_0/größe:0": "gpu_0/größe:0",
        "../up": "..%2Fup",
        "/fc/Gemm": "%2Ffc%2FGemm",
        "a/../../b": "a%2F..%2F..%2Fb",
        "..\\up": "..%5Cup",
        "C:/x": "C%3A%2Fx",
        "cut\0here": "cut%00here",
    }

    def filling(names):
        ops = [core.CreateOperator("ConstantFill", [], name, shape=[2], value=1.0 * n) for n, name in enumerate(names)]
        files.save_net(NetDef(op=ops, external_output=names), "net.pb")
        return "run", "net.pb", "-o", "out.npz"

    assert "../up: float32[2], as ..%2Fup\n" in command(*filling(list(keys)))
    assert main(filling(["/a", "%2Fa"])) == 1
    assert {key: array[0] for key, array in np.load("out.npz").items()} == {k: n for n, k in enumerate(keys.values())}


LAYER = """<ir_version: 8, opset_import: ["": 17]> layer (float[batch, 2] x, int64[batch, length] ids) => (y)
    <float[2, 2] w = {1, 2, 3, 4}> { rows = Gather(w, ids)  sum = ReduceMax<axes = [1], keepdims = 0>(rows)
    y = Add(x, sum) }"""


@pytest.fixture
def layer():
    onnx.save(onnx.parser.parse_model(LAYER), "layer.onnx")
    np.save("x.npy", [[0.5, 0.5]])
    np.save("ids.npy", np.int32([[0, 1, 0]]))
    return "layer.onnx"


def test_an_onnx_file_is_run_inspected_and_converted(command, layer):
    assert command("run", layer, "-i", "x.npy", "-i", "ids.npy") == "y: float32[1, 2]\n[[3.5 4.5]]\n"
    assert "'ids' is float64, but the model takes int64" in command("run", layer, "-i", "ids=x.npy", status=1)
    shutil.copy(layer, "layer.pb")
    assert "int64[batch, length]" in command("inspect", "layer.pb")
    assert "y float32[5, 2]" in command("inspect", layer, "-i", "ids:5x7")
    assert "add --input ids" in command("convert", layer, "-o", "again.onnx", status=1)
    assert "checked in onnxruntime" in command("convert", layer, "-o", "again.onnx", "-i", "ids:1x3")
    assert onnxruntime.InferenceSession("again.onnx").get_inputs()[1].shape == ["batch", "length"]
    assert "add --init-net-output" in command("convert", layer, "-o", "predict.pb", status=1)
    command("convert", layer, "-o", "predict.pb", "--init-net-output", "init.pb")
    assert "[[3.5 4.5]]" in command("run", "init.pb", "predict.pb", "-i", "x.npy", "-i", "ids.npy")


def test_caffe2_s_two_commands(layer, capsys):
    assert conversion.onnx_to_caffe2([layer, "--output", "net.pb", "--init-net-output", "init.pb"]) == 0
    arguments = ["net.pb", "--caffe2-init-net", "init.pb", "--caffe2-net-name", "named", "-o", "back.onnx"]
    assert conversion.caffe2_to_onnx([*arguments, "--value-info", '{"x": [1, [1, 2]], "ids": [7, [1, 1]]}']) == 0
    assert onnx.load("back.onnx").graph.name == "named"
    (y,) = onnxruntime.InferenceSession("back.onnx").run(None, {"x": np.float32([[1, 1]]), "ids": [[0, 1]]})
    assert y.tolist() == [[4, 5]]
    assert conversion.onnx_to_caffe2([layer, "-o", "net.pb", "--init-net-output", layer]) == 1
    assert "would overwrite" in capsys.readouterr().err
