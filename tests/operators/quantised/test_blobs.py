"""Int8 tensors in a workspace: from one run to the next, in files, and in the wrong place."""

import numpy as np
import pytest

import workspace
from netbuilder import checkpoint, core, mobile_exporter, model_helper
from operators import NetError
from tests.conformance import int8_scenarios as scenarios

CODES = np.uint8([[0, 5, 10, 11, 200, 255]])


def feed(name, scale=0.5, zero_point=10, data=CODES):
    workspace.FeedBlob(name, workspace.Int8Tensor(data, scale, zero_point))


def contents(name):
    data, *grid = workspace.FetchInt8Blob(name)
    return data.dtype, data.tolist(), grid


def created(net, engine):
    with workspace.engine(engine):
        workspace.CreateNet(net, overwrite=True)


def test_fetching_gives_a_copy_or_the_values():
    feed("x")
    workspace.FetchInt8Blob("x").data[...] = 0
    assert workspace.FetchInt8BlobRealVal("x").tolist() == [[-5, -2.5, 0, 0.5, 95, 122.5]]
    workspace.FeedBlob("x", CODES)
    with pytest.raises(NetError, match=r"'x' is uint8\[1, 6\], not an Int8 tensor"):
        workspace.FetchInt8Blob("x")


def test_a_compiled_net_follows_new_scales_and_shapes_even_in_place():
    net, seen = core.Net("net"), {}
    net.Int8LeakyRelu("x", "x", alpha=0.5, Y_scale=1.0, Y_zero_point=20)
    net.Int8Dequantize(net.Int8Relu("x", "inner"), "y")
    for engine in ("interpreter", "compiler"):
        feed("x")
        created(net, engine)
        for fed in [(), (), (0.25, 3), (), (0.25, 3, np.tile(CODES, (3, 1))), (0.5, 10), (0.5, 10), (), ()]:
            fed and feed("x", *fed)
            workspace.RunNet(net)
            seen.setdefault(engine, []).append((contents("x"), contents("inner"), workspace.FetchBlob("y").tolist()))
    assert seen["compiler"] == seen["interpreter"]


def test_plain_bytes_and_int8_tensors_are_never_mistaken_for_each_other():
    codes, plain = core.Net("codes"), core.Net("plain")
    codes.Int8Relu("x", "y")
    plain.Transpose("x", "y")
    feed("x")
    created(codes, "compiler"), created(plain, "compiler")
    for _ in range(2):
        feed("x")
        workspace.RunNet(codes)
        assert contents("y") == (np.uint8, [[10, 10, 10, 11, 200, 255]], [0.5, 10])
        with pytest.raises(NetError, match=r"'x' is an Int8 tensor of uint8.*, but must be a tensor"):
            workspace.RunNet(plain)
        workspace.FeedBlob("x", CODES)
        workspace.RunNet(plain)
        assert workspace.FetchBlob("y").tolist() == CODES.T.tolist()
        with pytest.raises(NetError, match=r"'x' is uint8.*, but must be an Int8 tensor"):
            workspace.RunNet(codes)


def test_parts_with_other_scales_are_joined_by_their_values():
    feed("a", data=np.uint8([12])), feed("b", 2.0, 100, np.uint8([99, 103]))
    workspace.RunOperatorOnce(core.CreateOperator("Int8Concat", ["a", "b"], "y"))
    assert workspace.FetchInt8BlobRealVal("y").tolist() == [1, -2, 6]


def test_a_float_output_has_its_bias():
    feed("x", data=np.uint8([[10, 12]])), feed("w", 2.0, 0, np.uint8([[1, 3]])), feed("b", 1.0, 0, np.int32([100]))
    workspace.RunOperatorOnce(core.CreateOperator("Int8FC", ["x", "w", "b"], "y", dequantize_output=1))
    assert workspace.FetchBlob("y").tolist() == [[106]]


def test_a_model_is_served_from_an_init_net_and_its_shapes_are_inferred():
    case, y = scenarios.built("mobile_block", 0)
    wanted, weights = case.run(y), [name for op in case.init.Proto().op for name in op.output]
    assert workspace.InferShapesAndTypes([case.net])[0][y] == list(wanted.data.shape)
    nets = mobile_exporter.Export(workspace, case.net, weights)
    workspace.ResetWorkspace()
    (found,) = workspace.Predictor(*nets).run(case.feeds)
    assert (found.data.tolist(), *found[1:]) == (wanted.data.tolist(), *wanted[1:])


def test_the_bytes_of_a_saved_tensor_are_caffe2s():
    saved = bytes.fromhex(
        "0a0162120d496e743854656e736f724350552a2c0803100819000000a09999a93f210000000000000000"
        "2800320d64b8feffffffffffffff01ac023a01624002"
    )
    workspace.DeserializeBlob("b", saved)
    assert contents("b") == (np.int32, [100, -200, 300], [np.float32(0.05), 0])
    assert workspace.SerializeBlob("b") == saved


def test_files_keep_them(tmp_path):
    model, database = model_helper.ModelHelper(), {"db": str(tmp_path / "db"), "db_type": "minidb", "absolute_path": 1}
    feed("x")
    wanted = contents("x")
    checkpoint.save(model, tmp_path / "checkpoint", extra_blobs=["x"])
    workspace.RunOperatorOnce(core.CreateOperator("Save", "x", [], **database))
    for restore in (
        lambda: checkpoint.restore(model, tmp_path / "checkpoint", extra_blobs=["x"]),
        lambda: workspace.RunOperatorOnce(core.CreateOperator("Load", [], "x", **database)),
    ):
        workspace.ResetWorkspace()
        restore()
        assert contents("x") == wanted


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "message"),
    [
        ("Quantize", "f", {"Y_scale": 0.0}, "the scale is 0.0"),
        ("Quantize", "f", {"Y_zero_point": 300}, "the zero point is 300"),
        ("Quantize", "f", {"engine": "DNNLOWP"}, "not finite"),
        ("Dequantize", "f", {}, "must be an Int8 tensor"),
        ("GivenTensorFill", "", {"values": b"ab", "shape": [3]}, "has 2 elements"),
        ("Add", "x w", {}, r"'w' has shape \[2, 3\]"),
        ("FC", "x w f", {}, "'x' has 6 features"),
        ("FC", "x x x", {}, "a bias must be float32"),
        ("FC", "x x f", {}, "'f' has 2 elements, but must have 1"),
        ("Conv", "x w", {"kernel": 1}, "'x' has 2 dimensions"),
        ("Slice", "x", {"dim": 4}, "'x' has 2 dimensions, so there is no axis 4"),
    ],
)
def test_bad_input_is_named(kind, inputs, arguments, message):
    feed("x"), feed("w", data=CODES.reshape(2, 3))
    workspace.FeedBlob("f", np.float32([1, np.inf]))
    with pytest.raises(NetError, match=message):
        workspace.RunOperatorOnce(core.CreateOperator("Int8" + kind, inputs.split(), "y", **arguments))


def test_the_gradient_of_a_scale_is_its_derivative():
    op = core.CreateOperator("ONNXDequantizeLinear", ["codes", "scale", "zero"], "y", axis=0)
    inputs = {"codes": CODES.reshape(2, 3), "scale": np.float32([0.5, 2]), "zero": np.uint8([3, 100])}
    (net := core.Net("net")).Proto().op.append(op)
    for name, value in (inputs | {"seed": np.float32([[1, 2, 3], [4, 5, 6]])}).items():
        workspace.FeedBlob(name, value)
    gradient = net.AddGradientOperators({"y": "seed"})["scale"]
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob(gradient).tolist() == [-3 + 2 * 2 + 3 * 7, -4 * 89 + 5 * 100 + 6 * 155]
