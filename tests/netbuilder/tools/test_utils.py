import gc
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.message import DecodeError

import workspace
from netbuilder import core, dyndep, utils
from operators.proto.caffe2_pb2 import NetDef, PlanDef
from tests.support.gpus import gpus
from tests.support.summary import wiring

TEXT = 'name: "cuda_gpu_id é"  # it\'s old\nop {\n  type: "Relu"\n  device_option { cuda_gpu_id: 2 }\n}\n'
NET = NetDef(name="cuda_gpu_id é", op=[{"type": "Relu", "device_option": {"device_id": 2}}])


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        "\ufeff" + TEXT,
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-16"),
        NET.SerializeToString(),
    ],
)
def test_a_net_reads_the_same_however_it_was_saved(saved):
    assert utils.TryReadProtoWithClass(NetDef, saved) == NET


def test_binary_that_looks_like_text():
    for net in NetDef(name="a" * 40), NetDef(name="#" * 35, op=[{"type": "Relu"}]):
        assert utils.TryReadProtoWithClass(NetDef, net.SerializeToString()) == net


@pytest.mark.parametrize(
    ("saved", "message"),
    [(TEXT.replace("type", "typo").encode(), "3:3 .*typo"), (NET.SerializeToString()[:-1], "whole binary")],
)
def test_a_damaged_net_is_refused(saved, message):
    with pytest.raises(DecodeError, match=f"cannot read a NetDef: .*{message}"):
        utils.TryReadProtoWithClass(NetDef, saved)


def test_converting_a_file_writes_all_or_nothing(tmp_path):
    source, target = tmp_path / "net.pbtxt", tmp_path / "net.pb"
    source.write_text(TEXT, encoding="utf-8")
    utils.ConvertProtoToBinary(NetDef, source, target)
    with pytest.raises(DecodeError):
        utils.ConvertProtoToBinary(PlanDef, source, target)
    assert NetDef.FromString(target.read_bytes()) == NET and len(list(tmp_path.iterdir())) == 2


def test_the_first_class_that_fits_decides():
    assert utils.GetContentFromProtoString(TEXT, {PlanDef: lambda plan: None, NetDef: lambda net: len(net.op)}) == 1


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4", "i8", "u1", "?"])
def test_tensors_survive_the_round_trip(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(
        utils.Caffe2TensorToNumpyArray(utils.NumpyArrayToCaffe2Tensor(array)), array, strict=True
    )


def test_arguments_and_operators():
    op = core.CreateOperator("Any", "x", "y", a=1, b=[0.5], c="text", d=[])
    assert utils.ArgsToDict(op.arg) == {"a": 1, "b": [0.5], "c": b"text", "d": None}
    other = core.CreateOperator("Any", "x", "z", arg=op.arg)
    assert utils.OpAlmostEqual(op, other, "output") and not utils.OpAlmostEqual(op, other)


def test_layouts():
    assert utils.NHWC2NCHW(np.empty((1, 2, 3, 4))).shape == (1, 4, 2, 3)
    assert utils.NCHW2NHWC(np.empty((1, 2, 3, 4, 5))).shape == (1, 3, 4, 5, 2)


def test_the_shared_counter_advances_once_a_run():
    init, net = core.Net("init"), core.Net("train")
    with core.NameScope("s"):
        counters = [utils.BuildUniqueMutexIter(init, net, iter_val=5) for _ in range(2)]
    assert counters == ["s/optimizer_iteration"] * 2 and len(wiring(net)) == 1
    workspace.RunNetOnce(init)
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob(counters[0]).tolist() == [6]


def test_debug_opens_the_debugger_only_on_failure(monkeypatch):
    opened = []
    monkeypatch.setattr("pdb.post_mortem", lambda: opened.append(True))
    invert = utils.debug(lambda x: 1 / x)
    assert invert(2) == 0.5 and not opened
    with pytest.raises(SystemExit):
        invert(0)
    assert opened


def test_operator_libraries(tmp_path, capsys):
    dyndep.InitOpsLibrary("@/some/build:target")
    assert "Ignoring @/some/build:target" in capsys.readouterr().out
    (library := tmp_path / "ops.so").touch()
    with pytest.raises(RuntimeError, match="not supported"):
        dyndep.InitOpsLibrary(str(library))


def test_detectron_finds_its_library_and_may_load_any_copy(tmp_path):
    name = "libcaffe2_detectron_ops_gpu.so"
    found = [str(path) for folder in sys.path if (path := Path(folder, "lib", name)).exists()]
    (tmp_path / name).touch()
    for library in found[0], str(tmp_path / name):
        dyndep.InitOpsLibrary(library)
        assert library in dyndep.GetImportedOpsLibraries()


def test_gpu_memory_is_counted_for_each_device():
    with gpus() as cupy:
        gc.collect()
        before = utils.GetGPUMemoryUsageStats()
        held = cupy.empty(1 << 24, np.uint8)
        after = utils.GetGPUMemoryUsageStats()
    grown = (after["total_by_gpu"] - before["total_by_gpu"]) / held.nbytes
    assert grown.round().tolist() == [1] + [0] * (len(grown) - 1)
    assert after["max_total"] == after["max_by_gpu"].sum() >= after["total"] == after["total_by_gpu"].sum()
