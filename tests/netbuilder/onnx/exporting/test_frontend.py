"""Caffe2's entry points: inputs, weights, outputs and errors."""

import copy

import numpy as np
import onnx
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace
from caffe2.python.onnx import frontend

from netbuilder.onnx import ExportError
from operators import NetError
from tests.support.exporting import assert_same_as_net, exported, feed, kinds, normal, run, session

FLOAT = onnx.TensorProto.FLOAT
X = {"x": normal(2, 3)}


def layer():
    init, net = core.Net("init"), core.Net("layer")
    init.GaussianFill([], "w", shape=[4, 3])
    init.Scale(init.ConstantFill([], "ones", shape=[4], value=1.0), "b", scale=0.5)
    init.ConstantFill([], "x", shape=[1])
    net.Relu(net.FC(["x", "w", "b"], "y"), "y")
    init.set_rand_seed(3)
    return init, net


def shapes(values):
    return {v.name: [dim.dim_param or dim.dim_value for dim in v.type.tensor_type.shape.dim] for v in values}


def test_a_model_is_plain_and_its_batch_is_open():
    init, net = layer()
    before = copy.deepcopy([init.Proto(), net.Proto()])
    model = frontend.Caffe2Frontend().caffe2_net_to_onnx_model(net.Proto(), init.Proto(), {"x": (FLOAT, (2, 3))})
    assert ([init.Proto(), net.Proto()], workspace.Blobs()) == (before, [])
    assert (model.ir_version, [(entry.domain, entry.version) for entry in model.opset_import]) == (8, [("", 17)])
    assert (kinds(model), [tensor.name for tensor in model.graph.initializer]) == (["Gemm", "Relu"], ["w", "b"])
    assert shapes([*model.graph.input, *model.graph.output]) == {"x": ["batch", 3], "y": ["batch", 4]}
    workspace.RunNetOnce(init)
    assert_same_as_net(session(model), net, {"x": normal(7, 3)})


def test_an_init_net_for_a_gpu_runs_on_the_host():
    init, net = layer()
    want = run(session(exported(net, X, init)), X)
    init.RunAllOnGPU()
    init.set_rand_seed(3)
    net.RunAllOnGPU()
    np.testing.assert_array_equal(run(session(exported(net, X, init)), X)["y"], want["y"])


def test_trained_weights_outrank_a_random_init_net_but_not_a_saved_one():
    init, net = layer()
    feed({"w": normal(4, 3), "b": normal(4)})
    assert_same_as_net(session(exported(net, X, init)), net, X)
    saved = core.Net("saved")
    saved.ConstantFill([], "w", shape=[4, 3], value=0.0)
    saved.ConstantFill([], "b", shape=[4], value=2.0)
    assert (run(session(exported(net, X, saved)), X)["y"] == 2).all()


def test_named_sizes_stay_open_and_the_others_fixed():
    net = core.Net("images")
    net.Conv(["x", "w"], "c", kernel=3, legacy_pad=2, stride=2)
    net.UpsampleBilinear(
        net.PadImage(net.MaxPool("c", "p", kernel=2, pad=1), "r", pad=1, mode="reflect"),
        "u",
        height_scale=1.5,
        width_scale=2.0,
    )
    net.ResizeNearest("u", "n", height_scale=1.3, width_scale=2.0)
    net.Reshape(net.LRN("n", "l", size=2, alpha=0.1, beta=0.5), ["y", "old"], shape=[0, 4, -1])
    feed({"w": normal(4, 3, 3, 3)})
    model = frontend.caffe2_net_to_onnx_model(net, None, {"x": (FLOAT, (2, 3, "height", None))})
    assert shapes(model.graph.input) == {"x": [2, 3, "height", 0]}
    for size in [(9, 8), (6, 13)]:
        assert_same_as_net(session(model), net, {"x": normal(2, 3, *size)})


@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(("kernel", "stride", "pad"), [(3, 2, 0), (3, 2, 1), (2, 3, 1), (1, 3, 0)])
def test_caffes_rounding_up(kind, kernel, stride, pad):
    net, inputs = core.Net("pool"), {"x": normal(2, 2, 8, 6)}
    getattr(net, kind)("x", "y", kernel=kernel, stride=stride, pad=pad, legacy_pad=3)
    assert_same_as_net(session(exported(net, inputs)), net, inputs)


def test_sizes_that_a_net_computes_follow_the_batch():
    net = core.Net("sizes")
    rows, old = net.Reshape("x", ["rows", "old"], shape=[-1, 2])
    back = net.Reshape([net.Tanh(rows, "bent"), old], ["back", "unused"])[0]
    net.Add(
        [
            net.FC([back, "w", "b"], "z", axis=1),
            net.ConstantFill(net.Shape("x", axes=[0]), "ones", input_as_shape=1, extra_shape=[5], value=1.0),
        ],
        "y",
    )
    feed({"w": normal(5, 12), "b": normal(5)})
    assert_same_as_net(session(exported(net, {"x": normal(2, 3, 4)})), net, {"x": normal(5, 3, 4)})


def test_names_are_kept_and_never_clash():
    net = core.Net("names")
    net.Relu("größe/x", "größe/x")
    net.Copy(net.Scale("größe/x", "constant", scale=2.0), "mul")
    net.Proto().external_output[:] = ["mul", "größe/x", "constant"]
    inputs = {"größe/x": normal(3)}
    assert list(assert_same_as_net(session(exported(net, inputs)), net, inputs)) == [
        "mul",
        "größe/x_updated",
        "constant",
    ]


def test_what_no_output_needs_is_left_out_and_constants_are_worked_out():
    net = core.Net("pruned")
    net.Print("x", [])
    net.APMeter(["x", "labels"], "precision")
    net.AddExternalOutput(net.Add(["x", net.Quantile("w", "median", quantile=0.5)], "y"))
    feed({"w": normal(9)})
    model = exported(net, X)
    assert kinds(model) == ["Add"]
    feed({"labels": np.ones((2, 3), np.int32)})
    assert_same_as_net(session(model), net, X)


@pytest.mark.parametrize(
    ("kind", "arguments", "mean", "deviation"),
    [
        ("GaussianFill", {"mean": 2.0, "std": 3.0}, 2, 3),
        ("UniformFill", {"min": -1.0, "max": 5.0}, 2, 3**0.5),
        ("UniformIntFill", {"min": 1, "max": 6}, 3.5, (35 / 12) ** 0.5),
        ("XavierFill", {}, 0, 0.5),
        ("MSRAFill", {}, 0, 0.02),
        ("Dropout", {"ratio": 0.2, "is_test": 0}, 1, 0.5),
        ("WeightedSample", {}, 1.5, 1.25**0.5),
    ],
)
def test_random_operators_keep_their_distribution(kind, arguments, mean, deviation):
    net = core.Net("random")
    net.Proto().op.append(core.CreateOperator(kind, ["x"], ["y"], **arguments))
    y = run(session(exported(net, {"x": normal(2, 4)})), {"x": np.ones((5000, 4), np.float32)})["y"]
    assert (y.mean(), y.std()) == pytest.approx((mean, deviation), abs=deviation / 10)


def test_one_error_lists_every_cause():
    then, net = core.Net("then"), core.Net("mixed")
    then.Accumulate("x", "kept")
    net.Quantile("x", "a", quantile=0.5)
    net.Quantile("x", "b", quantile=0.1)
    net.Proto().op.add(type="Rellu", input=["x"], output=["c"])
    net.Cast(net.Add(["x", "a"], "sum"), "d", to=core.DataType.STRING)
    net.Mul(["x", "unfed"], "e")
    net.FC(["x", "w", "w"], "f")
    net.BitwiseAnd(["i", "i"], "g")
    net.If(["flag"], ["kept"], then_net=then.Proto(), else_net=then.Proto())
    net.GivenTensorStringFill([], "h", shape=[1], values=[b"\xff"])
    feed({"w": normal(1, 5)})
    with pytest.raises(ExportError) as caught:
        exported(net, X | {"i": np.arange(3), "flag": np.array(True)}, opset=17)
    title, *lines = str(caught.value).splitlines()
    causes = [
        "'unfed': it is not a listed input",
        "Quantile -> 'a', Quantile -> 'b': Quantile has no ONNX form",
        "Did you mean 'Relu'?",
        "Cast -> 'd': ONNX writes numbers as text in another format",
        "FC -> 'f': 'x' has 3 features in a sample, but the weights take 5",
        "needs opset 18",
        "Accumulate -> 'kept': Accumulate has no ONNX form",
        "ONNX's strings are UTF-8",
    ]
    assert title == "net 'mixed' cannot be exported to ONNX:"
    assert [cause in line for cause, line in zip(causes, lines, strict=True)] == [True] * len(causes)


def test_a_write_through_an_alias_is_refused():
    net = core.Net("aliased")
    net.Relu(net.Alias(net.Copy("x", "y"), "view"), "view")
    net.Proto().external_output[:] = ["y"]
    with pytest.raises(ExportError, match="also changes 'y' through an Alias"):
        exported(net, X)


@pytest.mark.parametrize(
    ("value_info", "options", "message"),
    [
        ([("x", FLOAT, (2, 3))], {}, "must map names"),
        ({"x": FLOAT}, {}, r"must give \(type, shape\)"),
        ({"x": (999, (2, 3))}, {}, "the type of 'x' is 999"),
        ({"x": (FLOAT, 3)}, {}, "the shape of 'x' is 3"),
        ({"x": (FLOAT, (2, 2.5))}, {}, "the shape of 'x'"),
        ({"x": (onnx.TensorProto.INT32, (2, 3))}, {}, "'x' is int32"),
        ({"x": (FLOAT, (2, 3))}, {"opset": 9}, "opset 9 is not supported: use 17 to"),
    ],
)
def test_bad_arguments(value_info, options, message):
    init, net = layer()
    with pytest.raises(NetError, match=message):
        frontend.caffe2_net_to_onnx_model(net, init, value_info, **options)


def test_an_empty_net_and_a_misspelt_output():
    with pytest.raises(ExportError, match="has no outputs"):
        exported(caffe2_pb2.NetDef(), {})
    net = layer()[1]
    net.Proto().external_output.append("Y")
    with pytest.raises(ExportError, match="Did you mean 'y'"):
        exported(net, X)


def test_the_graph_and_the_initializers_alone():
    init, net = layer()
    assert frontend.caffe2_net_to_onnx_graph(net, init, {"x": (FLOAT, (2, 3))}) == exported(net, X, init).graph
    tensors = {tensor.name: tensor for tensor in frontend.caffe2_init_net_to_initializer(init.Proto())}
    assert list(tensors) == ["w", "ones", "b", "x"]
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(tensors["b"]), [0.5] * 4)


def test_ssa_rewrite_writes_each_blob_once():
    init, net = layer()
    want = run(session(exported(net, X, init)), X)
    frontend.ssa_rewrite(net.Proto(), init.Proto(), {})
    assert [(op.input[0], op.output[0]) for op in net.Proto().op] == [("x", "y_1"), ("y_1", "y")]
    np.testing.assert_array_equal(run(session(exported(net, X, init)), X)["y"], want["y"])
