"""The interface, model files, and what is said when something is wrong."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from caffe2.python.onnx import backend
from hypothesis import given, settings
from hypothesis import strategies as st

import workspace
from operators import NetError
from tests.netbuilder.onnx.importing.graphs import one_node, parsed

W, B = np.float32([[1, 2, 3], [-4, 5, 6]]), np.float32([0.5, -1])
X = np.float32([[1, 0, -1], [2, 1, 0]])
Y = np.maximum(X @ W.T + B, 0)


def layer(inputs="float[1, 3] x"):
    return parsed(f"m ({inputs}) => (float[1, 2] y) {{ h = Gemm<transB = 1>(x, w, b) y = Relu(h) }}", w=W, b=B)


@pytest.mark.parametrize("inputs", [X, [X], (X,), {"x": X}, X.astype(np.float64), [X.tolist()]])
def test_inputs_come_in_any_form_and_batch_size(inputs):
    outputs = backend.prepare(layer()).run(inputs)
    for found in outputs[0], outputs["y"], outputs.y:
        np.testing.assert_array_equal(found, Y, strict=True)
    assert workspace.Blobs() == []


def test_the_nets_keep_the_names_and_use_caffe2s_operators():
    init, predict = backend.Caffe2Backend.onnx_graph_to_caffe2_net(layer())
    assert [(op.type, *op.input, *op.output) for op in predict.op] == [("FC", "x", "w", "b", "h"), ("Relu", "h", "y")]
    assert (predict.external_input, predict.external_output) == (["x", "w", "b"], ["y"])
    assert [(op.type, *op.output) for op in init.op] == [("GivenTensorFill", "w"), ("GivenTensorFill", "b")]


@pytest.mark.parametrize("dtype", ["f2", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"])
def test_the_init_net_keeps_every_bit(dtype):
    values = np.array([[0.1, 77.7]]).astype(dtype)
    if values.dtype.kind in "iu":
        values[0] = np.iinfo(dtype).min, np.iinfo(dtype).max
    text = "m () => (y) { y = Transpose(w) }"
    for net in backend.onnx_graph_to_caffe2_net(parsed(text, w=values)):
        workspace.RunNetOnce(net.SerializeToString())
    np.testing.assert_array_equal(workspace.FetchBlob("y"), values.T, strict=True)


def test_outputs_may_be_inputs_constants_or_repeats():
    model = parsed("m (float[N, 3] x) => (x, w, y, z) { y = Identity(x) z = Identity(y) }", w=W)
    for found, expected in zip(backend.run_model(model, X), [X, W, X, X], strict=True):
        np.testing.assert_array_equal(found, expected)


def test_shapes_are_computed_anew_for_each_run():
    text = """m (float[1, 2, 3] x) => (y) {
        s = Shape(x) n = Gather(s, first) sizes = Concat<axis = 0>(n, rest) y = Reshape(x, sizes) }"""
    prepared = backend.prepare(parsed(text, first=[0], rest=[-1]))
    with workspace.engine("compiler"):
        compiled = backend.prepare(parsed(text, first=[0], rest=[-1]))
    for shape in (1, 2, 3), (4, 2, 3), (4, 2, 3), (2, 5, 1), (1, 2, 3):
        for each in prepared, compiled:
            assert each.run(np.ones(shape, np.float32)).y.shape == (shape[0], shape[1] * shape[2])


def test_initializers_can_be_replaced():
    prepared = backend.prepare(layer("float[1, 3] x, float[2] b"))
    np.testing.assert_array_equal(prepared.run({"x": X, "b": B * 0}).y, np.maximum(X @ W.T, 0))
    np.testing.assert_array_equal(prepared.run(X).y, Y)
    for value in -W, (-W).tobytes():
        np.testing.assert_array_equal(backend.prepare(layer(), raw_values_dict={"w": value}).run(-X).y, Y)
    with pytest.raises(NetError, match=r"names 'ww', which is no initializer\. Did you mean 'w'"):
        backend.prepare(layer(), raw_values_dict={"ww": W})


def test_a_default_that_was_built_in_cannot_be_fed():
    prepared = backend.prepare(parsed("m (float[2, 3] x, int64[1] s) => (y) { y = Reshape(x, s) }", s=[6]))
    with pytest.raises(NetError, match="the default of 's' is built into the net"):
        prepared.run({"x": X, "s": [3]})


def test_run_node_follows_the_opset():
    node, x = onnx.helper.make_node("Softmax", ["x"], ["y"], axis=0), np.zeros((2, 4), np.float32)
    assert backend.run_node(node, [x]).y[0, 0] == 1 / 8
    assert backend.run_node(node, {"x": x}, opset_version=13).y[0, 0] == 1 / 2


def test_random_operators_follow_their_seeds():
    def draw(op_type, x, **attributes):
        return backend.run_model(*one_node(op_type, 17, [np.full(4000, x, np.float32)], **attributes))[0]

    normal = draw("RandomNormalLike", 0, mean=3.0, scale=2.0, seed=1.5)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.15)
    assert (normal == draw("RandomNormalLike", 0, mean=3.0, scale=2.0, seed=1.5)).all()
    assert draw("Bernoulli", 0.25, seed=2.0).mean() == pytest.approx(0.25, abs=0.03)
    (uniform,) = backend.run_model(*one_node("RandomUniform", 17, [], shape=[50], low=4.0, high=5.0, seed=1.0))
    assert uniform.shape == (50,) and 4 <= uniform.min() < uniform.max() <= 5


@pytest.mark.parametrize("constants", [True, False])
def test_dropout_in_training(constants):
    inputs = [np.ones(4000, np.float32), np.float32(0.75), True]
    y, mask = backend.run_model(*one_node("Dropout", 17, inputs, 2, constants, seed=3))
    assert mask.mean() == pytest.approx(0.25, abs=0.03)
    np.testing.assert_array_equal(y, mask * 4)


def test_devices():
    assert backend.supports_device("CPU") and backend.is_compatible(layer())
    assert not backend.supports_device("TPU") and not backend.supports_device("CUDA:99")
    assert backend.onnx_graph_to_caffe2_net(layer(), "CUDA:1")[1].device_option.device_id == 1
    with pytest.raises(NetError, match="the device is 'gpu', but must be CPU"):
        backend.prepare(layer(), "gpu")


def test_one_error_lists_every_unsupported_operator():
    text = """m (float[N] x, bool c) => (y) { a = StringSplit(x) b = local.Mine(x) d = local.Known(x)
        y = If(c) <then_branch = t () => (p) { p = DFT(x) }, else_branch = e () => (q) { q = Gelu(x) }> }"""
    model = parsed(text, functions='<domain: "local", opset_import: ["": 17]> Known (a) => (b) { b = STFT(a, a) }')
    with pytest.raises(NetError, match=r"not supported: DFT, Gelu in opset 17, STFT, StringSplit, local\.Mine$"):
        backend.prepare(model)
    assert not backend.is_compatible(model)


@pytest.mark.parametrize(
    ("text", "opset", "message"),
    [
        ("m (float[N] x) => (y) { y = Relu(z) }", 17, "Relu -> 'y': 'z' is neither an input"),
        ("m (float[N] x) => (y) { y = Relu<slope = 1>(x) }", 17, "not valid ONNX: Unrecognized attribute: slope"),
        ("m (float[N] x, int64[N] k) => (y) { y = Add(x, k) }", 17, "Add -> 'y': it is not valid ONNX"),
        ("m (float[N] x) => (y) { y = Relu(x) y = Abs(x) }", 17, "two values are named 'y'"),
        ("m (seq(float[N]) x) => (y) { y = Identity(x) }", 17, "the input 'x': only tensors are supported"),
        ("m (complex64[N] x) => (y) { y = Identity(x) }", 17, "complex numbers are not supported"),
        ("m (float[N] x) => (y) { y = Relu(x) }", 999, "Relu in opset 999"),
    ],
)
def test_an_invalid_model_is_refused(text, opset, message):
    with pytest.raises(NetError, match=message):
        backend.prepare(parsed(text, opset))


def test_a_function_that_calls_itself_is_refused():
    function = '<domain: "local", opset_import: ["local": 1]> F (a) => (b) { b = local.F(a) }'
    with pytest.raises(NetError, match="nested more than 48 deep, or call themselves"):
        backend.prepare(parsed("m (float[N] x) => (y) { y = local.F(x) }", functions=function))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([X, X], r"takes the 1 inputs \['x'\], but was given 2"),
        ({}, "missing: x"),
        ({"X": X}, "no input 'X'. Did you mean 'x'"),
        (X[0], r"has shape \[3\], but must have 2 dimensions"),
        (X.astype(str), "must be float32"),
        (X[:, :2], "has 2 features in a sample, but the weights take 3"),
    ],
)
def test_wrong_inputs_are_refused(inputs, message):
    with pytest.raises(NetError, match=message):
        backend.prepare(layer()).run(inputs)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "modèle.onnx"
    onnx.save(layer(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_external_data_is_read_from_beside_the_file(saved):
    for source in saved, str(saved), layer().SerializeToString():
        np.testing.assert_array_equal(backend.run_model(source, X).y, Y)
    with pytest.raises(NetError, match="the data of 'w' is in another file: pass the model's path"):
        backend.prepare(saved.read_bytes())


@pytest.mark.parametrize("name", ["modèle.onnx", "weights.bin"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-3]), "truncated"),
        (lambda path: path.write_bytes(b""), "it is empty"),
        (lambda path: path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"),
        (Path.unlink, "No such file"),
    ],
)
def test_a_damaged_file_is_named(saved, name, damage, cause):
    damage(saved.with_name(name))
    with pytest.raises(NetError, match=f"cannot read '.*{name}': .*{cause}"):
        backend.prepare(saved)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("location", "../weights.bin", "outside the model's folder"),
        ("location", "/weights.bin", "outside the model's folder"),
        ("length", str(2**60), "it is truncated"),
        ("length", "4", r"does not fill its shape, \[2, 3\]"),
        ("offset", "-1", "must be whole numbers"),
    ],
)
def test_external_data_is_checked_before_it_is_read(saved, key, value, message):
    model = onnx.load(saved, load_external_data=False)
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == key).value = value
    saved.write_bytes(model.SerializeToString())
    with pytest.raises(NetError, match=message):
        backend.prepare(saved)


DATA = parsed(
    """m (float[N, 1, 4, 4] x) => (y) { c = Conv<pads = [1, 1, 1, 1]>(x, k) p = MaxPool<kernel_shape = [2, 2]>(c)
        r = Reshape(p, s) t = Softmax<axis = 0>(r) y = Cast<to = 7>(t) }""",
    k=np.ones((1, 1, 2, 2), np.float32),
    s=[-1, 4],
).SerializeToString()


@settings(max_examples=300)
@given(st.integers(0, len(DATA) - 1), st.integers(0, 255) | st.none())
def test_damaged_bytes_give_a_model_or_an_error_of_ours(position, byte):
    data = DATA[:position] if byte is None else DATA[:position] + bytes([byte]) + DATA[position + 1 :]
    try:
        prepared = backend.prepare(data)
    except NetError as problem:
        assert str(problem).startswith("cannot import the ONNX model: ")
    else:
        assert prepared.predict_net.external_output
