"""Net files, Predictor and the two exporters."""

import codecs
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from caffe2.python import predictor_constants
from caffe2.python.predictor import mobile_exporter, predictor_exporter, predictor_py_utils

import brew
import workspace
from netbuilder import core, files, model_helper, trainable
from operators import NetError, NetWarning
from operators.core.files.messages import MAX_NESTING
from operators.core.nets.fills import inputs_of
from operators.proto import metanet_pb2
from operators.proto.caffe2_pb2 import NetDef
from tests.support.files import CAFFE2_FILES, once, read_db
from tests.support.gpus import gpu

INIT, PREDICT = CAFFE2_FILES / "init_net.pb", CAFFE2_FILES / "predict_net.pb"
IMAGE, BELIEF = (np.load(CAFFE2_FILES / "convnet.npz")[name] for name in ("image", "belief"))
CPU = core.DeviceOption(0)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.replace("\n", "\r").encode("utf-16-be"),
        lambda text: f"# größe\n\n{text}\n\n".encode("cp1252"),
    ],
)
def test_text_as_people_save_it(encode):
    Path("net").write_bytes(encode((CAFFE2_FILES / "predict_net.pbtxt").read_text()))
    assert files.load_net("net") == files.load_net(PREDICT)


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
def test_saving_and_loading_lose_nothing(suffix):
    init, predict = files.load_model(INIT, PREDICT)
    predict.name = 'größe "cuda_gpu_id"\n'
    files.save_model(init, predict, "init" + suffix, "predict" + suffix)
    assert files.load_model("init" + suffix, "predict" + suffix) == (init, predict)
    with pytest.raises(NetError, match="its folder does not exist"):
        files.save_model(predict, predict, "init" + suffix, "absent/predict")
    assert files.load_net("init" + suffix) == init


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "it is a Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "it is a web page"),
        (PREDICT.read_bytes()[:-3], "it is truncated"),
        (b'op { type: "Relu"', "1:.*Expected"),
        (b'\nname: "gr\xf6\xdfe"', "line 2 is not UTF-8"),
        (b"# nothing\n", "it holds no operators"),
        (b"\x80\x04\x95", "it is not a NetDef; it looks like a pickle"),
        (b"op { arg { n { " * 5000, f"its nets are nested more than {MAX_NESTING} deep"),
    ],
    ids=range(9),
)
def test_errors_name_the_file_and_the_cause(content, cause):
    Path("net.pb").write_bytes(content)
    with pytest.raises(files.FileError, match=f"cannot read 'net.pb': {cause}"):
        files.load_net("net.pb")


@pytest.mark.parametrize("depth", [MAX_NESTING, MAX_NESTING + 1, 60])
def test_nesting_has_a_limit(depth):
    inner = net = NetDef()
    for _ in range(depth):
        inner = inner.op.add(type="If").arg.add(name="then_net").n
    inner.name = "last"
    Path("net.pb").write_bytes(net.SerializeToString())
    if depth <= MAX_NESTING:
        assert files.load_net("net.pb") == net
    else:
        with pytest.raises(files.FileError, match="nested more than"):
            files.load_net("net.pb")


def test_swapped_nets_are_noticed():
    with pytest.raises(NetError, match=r"predict_net\.pb' and .*init_net\.pb' are swapped"):
        files.load_model(PREDICT, INIT)
    with pytest.raises(NetError, match="are swapped"):
        workspace.Predictor(PREDICT.read_bytes(), INIT.read_bytes())
    with pytest.raises(NetError, match="cannot read the init net: it is truncated"):
        workspace.Predictor(INIT.read_bytes()[:-1], PREDICT.read_bytes())


def test_a_predictor_keeps_to_itself_and_serves_several_threads():
    predictor = workspace.Predictor(*files.load_model(INIT, PREDICT))
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda row: predictor.run([IMAGE[row % 3, None]])[0][0], range(30)))
    np.testing.assert_allclose(results, np.tile(BELIEF, (10, 1)), rtol=1e-5)
    assert workspace.Blobs() == []
    with pytest.raises(NetError, match=r"no input 'imag'\. Did you mean 'image'"):
        predictor.run({"imag": IMAGE})
    with pytest.raises(NetError, match="a list of arrays or a dict"):
        predictor.run(IMAGE)


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
def test_a_predictor_follows_the_blobs_that_its_init_net_lacks(engine):
    workspace.blobs.update(x=np.float32([[9]]), w=np.float32([[2]]), b=np.float32([-1]), total=np.float32([[0]]))
    init, net = core.Net("init"), core.Net("net")
    init.ConstantFill([], "b", shape=[1], value=100.0)
    net.Add(["total", net.FC(["x", "w", "b"], "y")], "total")
    net.AddExternalOutput("y")
    with workspace.engine(engine):
        predictor = workspace.Predictor(init, net)
    found = [predictor.run({})[0].item()]
    for w in 2, 5, 7:
        workspace.FeedBlob("w", np.float32([[w]]))
        found.append(predictor.run([np.float32([[3]])])[0].item())
    assert found == [118, 106, 115, 121]
    assert {name: workspace.FetchBlob(name).item() for name in workspace.Blobs()} == {
        "x": 9,
        "w": 7,
        "b": -1,
        "total": sum(found),
    }


@pytest.mark.parametrize("held_on, served_on", [(CPU, gpu(0)), (gpu(0), CPU), (gpu(0), gpu(0))])
def test_a_predictor_follows_a_weight_from_any_device(cupy, held_on, served_on):
    workspace.FeedBlob("w", np.float32([2]), held_on)
    predictor = workspace.Predictor(b"", NetDef(op=[core.CreateOperator("Mul", ["x", "w"], "y")]), served_on)
    for w in 3, 4, 5:
        workspace.FeedBlob("w", np.float32([w]), held_on)
        assert predictor.run([np.float32([10])])[0].tolist() == [10 * w]


PINNED = """
op { type: "CopyCPUToGPU" input: "x" output: "there" device_option { device_type: 1 cuda_gpu_id: 3 } }
op { type: "If" input: "yes" arg { name: "then_net" n {
  op { type: "Relu" input: "there" output: "there" engine: "CUDNN" device_option { device_type: 1 } } } } }
op { type: "CopyGPUToCPU" input: "there" output: "y" }
device_option { device_type: 1 hip_gpu_id: 2 }
"""


def test_a_model_pinned_to_cuda_runs_on_the_cpu():
    Path("net.pbtxt").write_text(PINNED)
    pinned = files.load_net("net.pbtxt")
    for predictor in (
        workspace.Predictor(b"", pinned, CPU),
        workspace.Predictor(b"", files.load_net("net.pbtxt", CPU)),
    ):
        assert predictor.run([np.float32([-1, 2]), np.array(True)])[0].tolist() == [0, 2]
    assert pinned.op[0].device_option.device_id == 3


def normalizing_model():
    model = model_helper.ModelHelper("normalizing")
    h = brew.dropout(model, brew.spatial_bn(model, "x", "norm", 2, is_test=True), "kept", is_test=True)
    model.net.Concat([h, "z"], ["y", "sizes"])
    workspace.RunNetOnce(model.param_init_net)
    x = np.arange(4, dtype="f4").reshape(1, 2, 1, 2)
    for name, value in {"norm_rm": np.float32([1, 2]), "norm_riv": np.float32([4, 9]), "x": x, "z": x}.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(model.net)
    return model, x, workspace.FetchBlob("y")


def test_a_mobile_export_has_the_statistics_and_only_real_outputs():
    model, x, y = normalizing_model()
    with core.NameScope("elsewhere"), core.DeviceScope(core.DeviceOption(1)):
        init, predict = mobile_exporter.Export(workspace, model.net, model.params)
    np.testing.assert_array_equal(workspace.Predictor(init, predict).run([x, x]), [y])


def tempered_model():
    """Computes 3 * x + 6 + z, with one constant that is given and one that the init net computes."""
    model = model_helper.ModelHelper("tempered")
    three = model.param_init_net.Const(np.float32([3]), "three")
    six = model.param_init_net.Scale(three, "six", scale=2.0)
    model.net.Sum([model.net.Add([model.net.Mul(["x", three]), six]), "z"], "y")
    workspace.RunNetOnce(model.param_init_net)
    workspace.FeedBlob("raw", np.float32([4321]))
    once("Copy", "raw", "x")
    workspace.FeedBlob("z", np.float32([4321]))
    workspace.RunNetOnce(model.net)
    return model


def test_a_mobile_export_keeps_constants_and_leaves_batches_out():
    init, predict = mobile_exporter.Export(workspace, tempered_model().net, [])
    assert "4321" not in str(init)
    predictor = workspace.Predictor(init, predict)
    with pytest.raises(NetError, match="'z' has not been given"):
        predictor.run([np.float32([1])])
    assert predictor.run({"x": np.float32([1]), "z": np.float32([10])})[0].tolist() == [19]


def test_a_model_that_is_loaded_and_exported_again_has_the_same_inputs():
    init, predict = mobile_exporter.Export(workspace, tempered_model().net, [])
    workspace.ResetWorkspace()
    workspace.RunNetOnce(init)
    assert inputs_of(*mobile_exporter.Export(workspace, predict, [])) == ["x", "z"]


def test_a_predictor_database_keeps_constants_and_loads_into_the_device_scope():
    meta = predictor_exporter.PredictorExportMeta(tempered_model().net, [], ["x", "z"], ["y"])
    predictor_exporter.save_to_db("minidb", "served", meta)
    workspace.ResetWorkspace()
    with core.DeviceScope(core.DeviceOption(0, 1)):
        net = predictor_exporter.prepare_prediction_net("served", "minidb")
    assert net.Proto().device_option.device_id == 1
    workspace.RunNet(net)
    assert workspace.FetchBlob("y").tolist() == [6]


def test_an_exported_model_trains_neither_its_placeholders_nor_its_constants():
    model = tempered_model()
    brew.fc(model, model.net.ExpandDims("y", dims=[0]), "out", 1, 2)
    workspace.RunNetOnce(model.param_init_net)
    tuned = trainable.from_nets(*mobile_exporter.Export(workspace, model.net, model.params))
    assert sorted(map(str, tuned.params)) == ["out_b", "out_w"]
    assert not {"x", "z"} & tuned.param_init_net.UsedBlobNames()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "?", "S"])
@pytest.mark.parametrize("shape", [(2, 3), (), (0, 2)])
def test_an_init_net_holds_every_type(dtype, shape):
    workspace.FeedBlob("wanted", np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype))
    mobile_exporter.add_tensor(net := NetDef(), "found", workspace.FetchBlob("wanted"))
    workspace.RunNetOnce(net)
    np.testing.assert_array_equal(*workspace.FetchBlobs(["found", "wanted"]), strict=True)


def test_rounding_is_not_silent():
    with pytest.warns(NetWarning, match="'w' is rounded to float32"):
        mobile_exporter.add_tensor(NetDef(), "w", np.array([0.1]))


@pytest.mark.parametrize(("db_type", "name"), [("minidb", ""), ("lmdb", "tower")])
def test_a_predictor_database_has_the_statistics_and_moves_to_the_cpu(db_type, name):
    model, x, y = normalizing_model()
    model.RunAllOnGPU()
    meta = predictor_exporter.PredictorExportMeta(model.net, model.params, ["x", "z"], ["y"], name=name)
    predictor_exporter.save_to_db(db_type, "served", meta)
    workspace.ResetWorkspace()
    net = predictor_exporter.prepare_prediction_net("served", db_type, CPU)
    workspace.blobs.update(x=x, z=x)
    workspace.RunNet(net)
    np.testing.assert_array_equal(workspace.FetchBlob("y"), y)
    described = predictor_exporter.load_from_db("served", db_type)
    assert predictor_py_utils.GetBlobs(described, meta.parameters_name()) == ["norm_s", "norm_b", "norm_rm", "norm_riv"]


def test_a_predictor_database_that_lacks_a_weight_changes_nothing():
    transaction = core.C.create_db("minidb", "served", core.C.Mode.new).new_transaction()
    for key, value in read_db(CAFFE2_FILES / "predictor.minidb"):
        if not key.startswith(b"score_w"):
            transaction.put(key, value)
    transaction.commit()
    with pytest.raises(NetError, match="'served': there is no blob 'score_w'"):
        predictor_exporter.prepare_prediction_net("served", "minidb")
    assert workspace.Blobs() == []
    workspace.FeedBlob("x", IMAGE)
    once("Save", "x", [], db="other", db_type="minidb")
    with pytest.raises(NetError, match="'other': it is truncated, or is not a predictor"):
        predictor_exporter.load_from_db("other", "minidb")


def test_export_descriptions_are_checked():
    with pytest.raises(AssertionError, match="'w' is a parameter"):
        predictor_exporter.PredictorExportMeta(NetDef(), ["w"], ["w"], ["y"])
    with pytest.raises(NetError, match="the shape of 'y' is not known"):
        meta = predictor_exporter.PredictorExportMeta(NetDef(), [], ["x"], ["y"], {"x": [1]})
        predictor_exporter.save_to_db("minidb", "served", meta)
    assert os.listdir() == []


def test_parts_of_a_meta_net():
    described, key = metanet_pb2.MetaNetDef(), predictor_constants.predictor_constants.INPUTS_BLOB_TYPE
    predictor_py_utils.AddBlobs(described, key, ["a"])
    predictor_py_utils.AddBlobs(described, key + "_more", ["b", "c"])
    predictor_py_utils.ReplaceBlobs(described, key, ["c"])
    predictor_py_utils.AddNet(described, predictor_constants.PREDICT_NET_TYPE, NetDef(name="net"))
    assert predictor_py_utils.GetBlobsByTypePrefix(described, key) == ["c", "b"]
    assert predictor_py_utils.GetNet(described, "PREDICT_NET_TYPE").name == "net"
    assert (predictor_py_utils.GetPlan(described, key), predictor_py_utils.GetBlobs(described, "no")) == (None, [])


def test_each_operator_of_a_predictor_database_names_its_device():
    def devices(nets):
        return {op.device_option.device_id for net in nets for op in net.op}

    path = CAFFE2_FILES / "predictor.minidb"
    with core.DeviceScope(core.DeviceOption(0, 1)):
        scoped, told = (predictor_exporter.load_from_db(path, "minidb", given) for given in (None, CPU))
        net = predictor_exporter.prepare_prediction_net(path, "minidb")
    assert devices([net.Proto(), *(entry.value for entry in scoped.nets)]) == {1}
    assert devices(entry.value for entry in told.nets) == {0}
