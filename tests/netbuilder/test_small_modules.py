"""Caffe2's lesser modules and modes. The expected values are Caffe2's."""

import threading

import numpy as np
import onnx.parser
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import context, core, memonger, rnn_cell, workspace
from caffe2.python.onnx import backend, backend_rep, helper

ONES = np.ones(2, np.float32)


def test_a_context_is_current_for_its_class_its_bases_and_its_thread():
    class Base(context.Managed): ...

    class Derived(Base, context.DefaultManaged): ...

    elsewhere = []
    with Base() as outer, Derived() as inner:
        assert Base.current() is Derived.current() is inner and Base.current(outer) is outer
        thread = threading.Thread(target=lambda: elsewhere.append(Base.current(required=False)))
        thread.start(), thread.join()
    assert elsewhere == [None] and Derived.current() is Derived.current() is not inner
    with pytest.raises(AssertionError, match="no Base is current"):
        Base.current()


def test_immediate_mode_runs_operators_as_they_are_added():
    workspace.StartImmediate()
    try:
        workspace.FeedImmediate("x", -ONES)
        core.Net("n").Abs("x", "y")
        assert workspace.FetchImmediate("y").tolist() == [1, 1] and workspace.ImmediateBlobs() == ["x", "y"]
    finally:
        workspace.StopImmediate()
    core.Net("n").Abs("unfed", "y")
    assert workspace.Blobs() == workspace.ImmediateBlobs() == [] and not workspace.IsImmediate()


def test_an_observer_counts_the_runs_while_it_is_attached():
    net = core.Net("n")
    net.Relu(net.Const(ONES))
    workspace.CreateNet(net)
    observer = net.AddObserver("TimeObserver")
    with pytest.raises(RuntimeError, match="has not run"):
        observer.average_time()
    workspace.RunNet(net, 3)
    before = observer.average_time()
    assert net.NumObservers() == 1 and before == 2 * observer.average_time_children()
    net.RemoveObserver(observer)
    workspace.RunNet(net)
    assert net.NumObservers() == 0 and observer.average_time() == before


def test_a_preferred_engine_is_used_by_operators_that_name_none():
    def packed(engine=None):
        workspace.RunOperatorOnce(core.CreateOperator("FloatToFused4BitRowwiseQuantized", "x", "q", engine=engine))
        return workspace.FetchBlob("q").tobytes()

    workspace.FeedBlob("x", np.random.default_rng(0).standard_normal((4, 64), np.float32))
    plain, greedy = packed(), packed("GREEDY")
    try:
        core.SetEnginePref({caffe2_pb2.CPU: {"FloatToFused4BitRowwiseQuantized": ["GREEDY"]}}, {})
        assert packed() == greedy != plain
        core.SetEnginePref({}, {caffe2_pb2.CUDA: ["GREEDY"]})
        assert packed() == plain
    finally:
        core.SetEnginePref({}, {})


def test_devices_are_compared_and_inferred():
    cpu, second, gpu = core.DeviceOption(0), core.DeviceOption(0, 1, node_name="b"), core.DeviceOption(1)
    assert core.device_option_equal(cpu, second) and not core.device_equal(cpu, second)
    assert not core.device_option_equal(cpu, second, ignore_node_name=False) and not core.device_option_equal(cpu, gpu)
    op = core.CreateOperator("CopyCPUToGPU", "a", "b", device_option=gpu)
    assert core.InferOpBlobDevicesAsDict(op) == ({"a": caffe2_pb2.DeviceOption()}, {"b": gpu})


def test_a_blob_is_reached_through_the_current_workspace():
    blob = workspace.C.Workspace.current.create_blob("t")
    blob.tensor().init([2, 3], core.DataType.INT32)
    blob.tensor().data[1] = 7
    workspace.C.Workspace.current.create_blob("u").deserialize(blob.serialize("t"))
    assert workspace.FetchBlob("u").tolist() == [[0] * 3, [7] * 3] and workspace.GetBlobSizeBytes("u") == 24


def test_a_map_that_caffe2_saved_is_loaded_and_saved():
    saved = (
        b'\n\x01m\x12&(std::unordered_map<int32_t, int64_t>)"(\n\x12\x08\x02\x10\x02"\x02\x01\x03B\x02\x08\x00Z\x04'
        b"\x08\x00\x10\x02\n\x12\x08\x02\x10\nB\x02\x08\x00R\x02\x06\x05Z\x04\x08\x00\x10\x02"
    )
    workspace.DeserializeBlob("m", saved)
    workspace.RunOperatorOnce(core.CreateOperator("MapToKeyValue", "m", ["k", "v"]))
    assert [each.tolist() for each in workspace.FetchBlobs("kv")] == [[1, 3], [6, 5]]
    assert workspace.SerializeBlob("m") == saved


def test_memonger_measures_what_it_saves():
    net = core.Net("chain")
    for source, target in zip("xabc", "abcy"):
        net.Tanh(source, target)
    workspace.FeedBlob("x", np.ones(4, np.float32))
    workspace.RunNetOnce(net)
    sizes = memonger.collect_blob_sizes(net.Proto())
    groups = memonger.optimize_interference(net.Proto(), ["x", "y"], blob_sizes=sizes).assignments
    assert memonger.compute_statistics(groups) == (80, 64) and memonger.get_memory_usage(groups) == 64


def test_the_outputs_of_residual_layers_are_found_among_the_states():
    cells = [rnn_cell.LSTMCell(2, 2, 0.0, False, name=name) for name in "ab"]
    assert rnn_cell.MultiRNNCell(cells).output_indices == [2]
    assert rnn_cell.MultiRNNCell(cells, residual_output_layers=[1]).output_indices == [0, 2]


def test_native_runs_leave_the_current_workspace_alone(tmp_path):
    init, net = core.Net("init"), core.Net("predict")
    init.ConstantFill([], "w", shape=[2], value=2.0)
    net.AddExternalOutput(net.Add(["w", "a"], "b"))
    helper.save_caffe2_net(net.Proto(), tmp_path / "net.pb")
    own, outputs = helper.c2_native_run_net(init.Proto(), helper.load_caffe2_net(tmp_path / "net.pb"), [ONES])
    assert outputs["b"].tolist() == [3, 3] and own.Blobs() == ["a", "b", "w"]
    assert helper.c2_native_run_op(net.Proto().op[0], [ONES, ONES])[1].b.tolist() == [2, 2]
    assert workspace.Blobs() == [] and workspace.CurrentWorkspace() == "default"


def test_a_model_is_timed_in_a_workspace_of_its_own(capsys):
    init, net = core.Net("init"), core.Net("timed")
    net.Relu(init.Const(ONES))
    with workspace.engine("interpreter"):
        assert helper.benchmark_caffe2_model(init.Proto(), net.Proto(), 0, 1) > 0
    assert "Relu" in capsys.readouterr().out and workspace.Nets() == []


def test_a_net_logs_text_and_blobs(capsys):
    net = core.Net("n")
    net.LogInfo("the total is", net.Const(42))
    workspace.RunNetOnce(net)
    printed = "".join(capsys.readouterr())
    assert printed.index("the total is") < printed.rindex("42")


def test_an_onnx_device_becomes_an_option():
    assert backend.get_device_option(backend.Device("CUDA:1")) == core.DeviceOption(caffe2_pb2.CUDA, 1)


def model_of(graph):
    return onnx.parser.parse_model('<ir_version: 4, opset_import: ["": 9]> g ' + graph)


def test_a_prepared_model_is_wrapped_in_a_further_net():
    prepared = backend.prepare(model_of("(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Mul(x, w) }"))
    outer = core.Net("outer")
    outer.Negative("raw", "x")
    outer.AppendNet(core.Net(prepared.predict_net))
    assert backend_rep.Caffe2Rep(None, outer.Proto(), prepared.workspace, ["raw"]).run(ONES).y.tolist() == [-1, -2]


@pytest.mark.parametrize(("inputs", "wanted"), [("x, s, e", [[6, 8, 10]]), ("x, s, e, s", [[2], [8]])])
def test_retired_onnx_operators_are_imported(inputs, wanted):
    body = f"{{ t = DynamicSlice({inputs}) y = Scale<scale = 2.0>(t) }}"
    model = model_of(f"(float[2, 3] x, int64[1] s, int64[1] e) => (float[?, ?] y) {body}")
    assert backend.run_model(model, [np.arange(6).reshape(2, 3), [1], [2]]).y.tolist() == wanted
