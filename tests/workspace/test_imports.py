"""Caffe2's import names, what importing costs, and users' modules that hide ours."""

import importlib.metadata

import pytest

import brew
import netbuilder
import workspace
from netbuilder._public_modules import CAFFE2_NAMES, HOMES
from tests.support.running import run_python, start_python

HEAVY = {"cupy", "llvmlite", "lmdb", "mpi4py", "onnx", "onnxruntime", "PIL", "pydot", "safetensors", "scipy"}
HEAVY |= {"tensorboardX", "torch", "tqdm"}


@pytest.mark.parametrize("name", CAFFE2_NAMES)
def test_every_spelling_gives_the_same_module(name):
    module = importlib.import_module(name)
    package, _, last = name.rpartition(".")
    assert module is importlib.import_module(CAFFE2_NAMES[name]) is getattr(importlib.import_module(package), last)
    assert module.__name__ == module.__spec__.name == CAFFE2_NAMES[name]
    if package == "caffe2.python" and name in HOMES:
        assert getattr(netbuilder, last) is module


def test_the_usual_import_line():
    from caffe2.python import brew as old_brew
    from caffe2.python import core
    from caffe2.python.workspace import FeedBlob

    assert old_brew is brew and core is netbuilder.core and core.C is workspace.C and FeedBlob is workspace.FeedBlob


def test_a_module_that_is_not_supported_says_so():
    with pytest.raises(ImportError, match=r"does not support the Caffe2 module 'caffe2\.python\.mint'"):
        import caffe2.python.mint  # noqa: F401
    with pytest.raises(ImportError, match=r"does not support the Caffe2 module 'caffe2\.python\.mint'"):
        from caffe2.python import mint  # noqa: F401


def test_no_heavy_library_is_imported_even_to_train_a_small_net():
    script = """
        import sys
        import caffe2.python.core
        print(*sys.modules)
        from caffe2.python import brew, model_helper, optimizer, workspace
        model = model_helper.ModelHelper()
        model.GaussianFill([], "x", shape=[16, 8])
        model.AddGradientOperators([brew.fc(model, "x", "y", 8, 4).AveragedLoss()])
        optimizer.build_adam(model, 0.1)
        workspace.RunNetOnce(model.param_init_net)
        workspace.CreateNet(model.net)
        workspace.RunNet(model.net, 100)
        print(*sys.modules)
    """
    out, err = run_python(script)
    assert [HEAVY.intersection(line.split()) for line in out.splitlines()] == [set(), set()] and err == ""


@pytest.mark.parametrize(
    ("file", "statement"),
    [
        ("operators.py", "from caffe2.python import core"),
        ("operators.py", "import workspace"),
        ("workspace.py", "import brew"),
        ("workspace/__init__.py", "import operators"),
        ("brew.py", "import netbuilder"),
        ("netbuilder.py", "import caffe2"),
    ],
)
def test_a_module_that_hides_ours_is_named(tmp_path, file, statement):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    last_line = start_python(statement, tmp_path).communicate()[1].splitlines()[-1]
    assert last_line.startswith(f"ImportError: {tmp_path.resolve() / file} hides netbuilder's")


def test_plain_folders_hide_nothing_from_the_installed_package(tmp_path):
    for name in "workspace", "operators", "brew", "netbuilder", "caffe2":
        (tmp_path / name).mkdir()
    if "netbuilder" not in {each.name for each in importlib.metadata.distributions()}:
        pytest.skip("netbuilder is not installed")
    assert run_python("from caffe2.python import workspace; print(workspace.Blobs())", tmp_path, path=None)[0] == "[]\n"
