"""What the node cases leave out: older versions of operators, and attributes in combination."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import workspace
from netbuilder.onnx import backend
from tests.netbuilder.onnx.importing.graphs import one_node, onnxruntime_outputs, parsed
from tests.support.finite_differences import check_gradients

pytestmark = pytest.mark.filterwarnings("error::operators.NetWarning")


def floats(*shape):
    return np.random.default_rng(sum(shape) + len(shape)).standard_normal(shape, np.float32)


X, F, INT = floats(2, 4, 5, 6), np.float32, np.int64
BYTES = np.uint8(np.abs(X) * 60)


def assert_agrees(model, feeds):
    for found, expected in zip(backend.run_model(model, feeds), onnxruntime_outputs(model, feeds), strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


MAPPING = "coordinate_transformation_mode"
NODES = [
    ("Softmax", 11, [X], {"axis": 1}),
    ("Softmax", 13, [X], {"axis": 1}),
    ("LogSoftmax", 11, [X], {"axis": 2}),
    ("Hardmax", 11, [X], {}),
    ("Clip", 7, [X], {"min": -0.5, "max": 0.25}),
    ("Clip", 11, [X, None, F(0.1)], {}),
    ("Pad", 7, [X], {"pads": [0, 0, 1, 2, 0, 0, 3, 1], "mode": "reflect"}),
    ("Pad", 7, [X], {"pads": [1, 0, 1, -2, 0, 1, 3, 1], "value": 2.0}),
    ("Pad", 13, [X, INT([0, 0, -1, 2, 0, 0, 1, -3])], {"mode": "edge"}),
    ("Slice", 9, [X], {"starts": [1, -4], "ends": [1000, -1], "axes": [1, 3]}),
    ("Slice", 9, [X], {"starts": [1, 7], "ends": [2, 9]}),
    ("Slice", 13, [X, INT([-100, 100]), INT([-200, -(2**63)]), INT([1, 2]), INT([-1, -2])], {}),
    ("Split", 11, [X], {"axis": -1, "split": [1, 5], "outputs": 2}),
    ("Squeeze", 11, [X[:1, :, :1]], {"axes": [-2, 0]}),
    ("Squeeze", 11, [X[:1, :, :1]], {}),
    ("Unsqueeze", 11, [X], {"axes": [-1, 1]}),
    ("Reshape", 13, [X[:, :0], INT([0, 0, 30])], {}),
    ("Reshape", 13, [X[:1, :1, :1, :1], INT([])], {}),
    ("ReduceSum", 11, [X], {"axes": [-1, 1], "keepdims": 0}),
    ("ReduceMean", 13, [np.int32(X * 10)], {"axes": [2]}),
    ("ReduceProd", 13, [X], {"axes": [0]}),
    ("ReduceLogSumExp", 13, [X * 100], {"axes": [1]}),
    ("TopK", 9, [X], {"k": 2, "axis": 2, "outputs": 2}),
    ("TopK", 11, [INT(X * 3), INT([3])], {"largest": 0, "outputs": 2}),
    ("TopK", 11, [X, INT([3])], {"largest": 0, "outputs": 2}),
    ("Gather", 13, [X, INT([[-1, 0]])], {}),
    ("Gather", 13, [X, INT(-2)], {"axis": -1}),
    ("Tile", 13, [X, INT([2, 1, 0, 3])], {}),
    ("Sum", 8, [X, floats(6), floats(5, 1)], {}),
    ("Max", 7, [X, -X], {}),
    ("PRelu", 9, [X, floats(4, 1, 1)], {}),
    ("PRelu", 9, [X, floats(6)], {}),
    ("Pow", 13, [np.abs(X), F(1.5)], {}),
    ("Pow", 13, [X, INT(3)], {}),
    ("Dropout", 10, [X], {"ratio": 0.3}),
    ("Gemm", 9, [floats(3, 4), floats(4, 5), floats(5)], {}),
    ("Gemm", 9, [floats(3, 4), floats(5, 4), floats(3, 1)], {"transB": 1, "beta": 0.5}),
    ("MatMul", 13, [floats(6), floats(2, 6, 3)], {}),
    ("Einsum", 12, [X, floats(2, 1, 6, 3)], {"equation": "...ij,...jk->...ki"}),
    ("BatchNormalization", 9, [floats(3, 4), floats(4), floats(4), floats(4), np.abs(floats(4))], {}),
    ("LayerNormalization", 17, [X, floats(5, 6)], {"axis": 2}),
    ("LayerNormalization", 17, [X, floats(6), floats(6)], {}),
    ("Upsample", 7, [X], {"scales": [1.0, 1.0, 2.0, 3.0]}),
    ("Upsample", 9, [X, F([1, 1, 1.5, 2])], {"mode": "linear"}),
    ("Resize", 10, [X, F([1, 1, 0.6, 1.7])], {}),
    ("Resize", 13, [X, None, F([1, 1, 2, 3])], {}),
    ("Resize", 13, [X, None, F([1, 1, 1.5, 0.7])], {"mode": "linear", MAPPING: "align_corners"}),
    ("Resize", 19, [X, None, None, INT([2, 4, 1, 9])], {"mode": "linear", MAPPING: "pytorch_half_pixel"}),
    ("Conv", 11, [X, floats(6, 2, 2, 3), floats(6)], {"group": 2, "auto_pad": "SAME_LOWER", "strides": [2, 1]}),
    ("Conv", 11, [X[0], floats(3, 5, 2)], {"dilations": [2], "pads": [0, 3]}),
    ("ConvTranspose", 11, [X, floats(4, 3, 3, 2), floats(3)], {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    ("ConvTranspose", 11, [X, floats(4, 3, 3, 3), floats(6)],
        {"output_shape": [10, 11], "strides": [2, 2], "group": 2}),
    ("QLinearConv", 10, [BYTES, F(0.1), np.uint8(9), np.int8(floats(3, 4, 2, 2) * 30),
        F([0.011, 0.023, 0.031]), np.int8([0, 0, 0]), F(0.73), np.uint8(99), np.int32([5, -70, 9])],
        {"pads": [1, 1, 0, 0]}),
    ("MaxRoiPool", 13, [X, F([[1, 0, 1, 4, 3]])], {"pooled_shape": [2, 2]}),
    ("OneHot", 11, [INT([0, -1, 7]), INT(3), F([1, 5])], {}),
    ("GridSample", 16, [X, floats(2, 3, 3, 2)], {"mode": "bicubic", "padding_mode": "reflection"}),
    ("GridSample", 16, [X, floats(2, 3, 3, 2)], {"mode": "bicubic", "padding_mode": "border"}),
    ("Cast", 13, [np.array(["1.5", "-INF", "1e3"], object)], {"to": 1}),
]  # fmt: skip


@pytest.mark.parametrize("constants", [True, False])
@pytest.mark.parametrize(("op_type", "opset", "inputs", "more"), NODES, ids=[f"{n[0]}-{n[1]}" for n in NODES])
def test_node_agrees_with_onnxruntime(op_type, opset, inputs, more, constants):
    assert_agrees(*one_node(op_type, opset, inputs, constants=constants, **more))


@pytest.mark.parametrize(
    ("op_type", "opset", "inputs", "attributes", "expected"),
    [
        ("Add", 6, [X, floats(4)], {"broadcast": 1, "axis": 1}, X + floats(4)[:, None, None]),
        ("PRelu", 6, [X, floats(4)], {}, np.where(X > 0, X, X * floats(4)[:, None, None])),
        ("Reshape", 4, [X], {"shape": [0, -1, 3]}, X.reshape(2, -1, 3)),
        ("Concat", 3, [X, X], {}, np.concatenate([X, X], 1)),
        ("Cast", 5, [X], {"to": "INT32"}, X.astype(np.int32)),
        ("Dropout", 6, [X], {"is_test": 1}, X),
        ("Pad", 1, [X[0, 0]], {"paddings": [1, 0, 0, 2]}, np.pad(X[0, 0], [(1, 0), (0, 2)])),
    ],
)
def test_versions_that_onnxruntime_lacks(op_type, opset, inputs, attributes, expected):
    (found,) = backend.run_model(*one_node(op_type, opset, inputs, **attributes))
    np.testing.assert_array_equal(found, expected, strict=True)


def pairs(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


@pytest.mark.parametrize(
    ("op_type", "more"),
    [("MaxPool", {}), ("MaxPool", {"outputs": 2}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
)
@given(pairs(1, 3), pairs(1, 3), st.sampled_from([[1, 1], [1, 1], [1, 2]]), pairs(0, 1), st.booleans(), st.booleans())
def test_pooling_windows(op_type, more, kernel, strides, dilations, pads, is_symmetric, rounds_up):
    pads = pads + (pads if is_symmetric else [0, 0])
    assume(all(pad < size for pad, size in zip(pads, kernel)))
    window = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads, "ceil_mode": rounds_up}
    assert_agrees(*one_node(op_type, 19, [X], **window, **more))


@pytest.mark.parametrize(
    ("op_type", "gates", "more"),
    [
        (
            "RNN",
            1,
            {"activations": ["LeakyRelu", "ScaledTanh"], "activation_alpha": [0.25, 0.5], "activation_beta": [0.75]},
        ),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1, "clip": 0.75}),
        ("LSTM", 4, {"clip": 1.5}),
        ("LSTM", 4, {"input_forget": 1}),
        (
            "LSTM",
            4,
            {"activations": ["Sigmoid", "Softsign", "Elu", "Sigmoid", "Softplus", "Relu"], "activation_alpha": [0.5]},
        ),
    ],
)
def test_recurrent_layers_with_ragged_lengths(op_type, gates, more):
    inputs = [
        floats(5, 3, 2),
        floats(2, gates * 4, 2),
        floats(2, gates * 4, 4),
        floats(2, gates * 8),
        np.int32([5, 0, 2]),
    ]
    inputs += [floats(2, 3, 4), -floats(2, 3, 4), floats(2, 12)][: 3 if op_type == "LSTM" else 1]
    count = 3 if op_type == "LSTM" else 2
    model, feeds = one_node(op_type, 14, inputs, count, False, hidden_size=4, direction="bidirectional", **more)
    assert_agrees(model, feeds)
    init, predict = backend.onnx_graph_to_caffe2_net(model)
    workspace.RunNetOnce(init)
    constants = {name: workspace.FetchBlob(name) for name in init.external_output}
    check_gradients(predict.op, feeds | constants, list(predict.external_output))


LOOP = """m (float[N] x, int64 turns) => (float[M] last, float[T] sums) {
    going = Constant<value = bool {1}>()
    last, sums = Loop(turns, going, x) <body = b (int64 i, bool c, float[K] v) => (bool again, float[L] w, float s) {
        s = ReduceSum<keepdims = 0>(v)
        positive = Greater(s, zero)
        w = If(positive) <
            then_branch = t () => (float[A] longer) { longer = Concat<axis = 0>(v, x) },
            else_branch = e () => (float[B] flipped) { flipped = Neg(v) }>
        again = Less(s, most)
    }>
}"""


@pytest.mark.parametrize("turns", [0, 1, 3, 50])
def test_a_branch_in_a_loop_that_reads_from_around_it(turns):
    assert_agrees(parsed(LOOP, zero=F(0), most=F(9)), {"x": F([-1, -2]), "turns": np.array(turns)})


def test_scan_along_other_axes_and_backwards():
    text = """m (float[2] s, float[2, T] x) => (float[2] last, float[2, T] rows) {
        last, rows = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2] a, float[2] e) => (float[2] sum, float[2] row) { sum = Add(a, e) row = Mul(sum, e) }>
    }"""
    assert_agrees(parsed(text), {"s": floats(2), "x": floats(2, 5)})


def test_functions_of_the_model_call_each_other_with_attributes():
    functions = """<domain: "local", opset_import: ["": 17]>
        Leak <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
        <domain: "local", opset_import: ["": 17, "local": 1]>
        Twice <k> (a) => (b) { t = local.Leak<slope: float = @k>(a) b = local.Leak(t) }"""
    model = parsed("m (float[N] t) => (float[N] y) { b = local.Twice<k = 0.5>(t) y = Add(b, t) }", functions=functions)
    assert_agrees(model, {"t": floats(7)})


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("largest", "order"), [(0, [4, 6, 2, 5, 3, 1, 0]), (1, [0, 1, 3, 2, 5, 6, 4])])
def test_top_k_ranks_nan_above_infinity_in_both_directions(dtype, largest, order):
    x = np.array([np.nan, np.inf, 0.0, 3, -np.inf, -0.0, -2], dtype)
    for k in 2, 7:
        values, indices = backend.run_model(*one_node("TopK", 17, [x, INT([k])], 2, largest=largest))
        assert indices.tolist() == order[:k]
        np.testing.assert_array_equal(values, x[order[:k]], strict=True)
