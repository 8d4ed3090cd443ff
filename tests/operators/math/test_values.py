"""What the recorded cases leave out: other dtypes, edge shapes, state and randomness. Each runs on both devices."""

import math

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import catalogue
from tests.conformance import recorded
from tests.support.single_operators import floats, ints

OURS = [
    name
    for name in recorded.NAMES
    if catalogue()[name].kernel.__module__.startswith(("operators.math", "operators.nn"))
]
ELEMENTWISE = [
    name
    for name in OURS
    if catalogue()[name].schema.max_inputs == 1
    and name != "Normalize"
    and name + "Gradient" in catalogue()
    and catalogue()[name + "Gradient"].in_place
] + ["Ceil", "Exp", "Floor", "Log", "Negative", "ReplaceNaN", "Scale", "Sign", "Sqr", "Sqrt"]


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_results_have_the_precision_of_the_inputs(run, dtype):
    for name in OURS:
        case = recorded.valid_cases(name)[0]
        op, recorded_inputs = case["op"], [case["inputs"][blob] for blob in case["op"]["inputs"]]
        if name in ("Accuracy", "APMeter", "MultiClassAccuracy") and dtype == np.float16:
            continue  # these count in float32
        inputs = [x.clip(-1e4, 1e4).astype(dtype) if x.dtype.kind == "f" else x for x in recorded_inputs]
        arguments = {argument["name"]: argument["value"] for argument in op["args"]}
        results = run(name, inputs, len(op["outputs"]), **arguments)
        for blob, result in zip(op["outputs"], results if len(op["outputs"]) > 1 else [results]):
            if blob in case["outputs"] and case["outputs"][blob].dtype.kind == "f":
                assert result.dtype == dtype, name


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_elementwise_operators_take_scalars_and_empty_tensors(run, shape):
    for name in ELEMENTWISE:
        expected = np.full(shape, run(name, [floats(0.3)])[0])
        np.testing.assert_allclose(run(name, [np.full(shape, 0.3, np.float32)]), expected, 1e-6, strict=True)


def test_extreme_logits_give_finite_results(run):
    x = floats(-1000, 1000)
    assert run("Sigmoid", [x]).tolist() == [0, 1]
    assert run("Softplus", [x]).tolist() == [0, 1000]
    assert run("Softmax", [x[None]]).tolist() == [[0, 1]]
    assert run("SoftmaxWithLoss", [x[None], ints(0)], 2)[1] == 2000
    assert run("SigmoidCrossEntropyWithLogits", [x, floats(1, 1)]) == 500


def test_erf_has_double_precision(run):
    x = np.linspace(-6, 6, 41)
    np.testing.assert_allclose(run("Erf", [x]), [math.erf(value) for value in x], rtol=1e-14)


def test_float16_sums_do_not_stall(run):
    assert run("ReduceFrontSum", [np.ones((5000, 2), np.float16)]).tolist() == [5000, 5000]
    assert run("AveragedLoss", [np.ones(70000, np.float16)]) == 1


def test_integers_divide_towards_zero(run):
    assert run("Div", [ints(7, -7, 7, -7), ints(2, 2, -2, -2)]).tolist() == [3, -3, -3, 3]
    assert run("Mod", [ints(7, -7)], divisor=3).tolist() == [1, -1]
    assert run("Mod", [ints(7, -7)], divisor=3, sign_follow_divisor=1).tolist() == [1, 2]


@pytest.mark.parametrize(("data", "rate"), [(np.float64, np.float32), (np.float32, np.float64), ("f2", np.float32)])
def test_weighted_sum_keeps_the_dtype_of_its_tensors(run, data, rate):
    x = np.array([1, 2], data)
    result = run("WeightedSum", [x, np.ones(1, rate), x, np.array(-0.25, rate)])
    np.testing.assert_array_equal(result, np.array([0.75, 1.5], data), strict=True)


def test_reductions_of_nothing(run):
    rows = floats(1, 2, 3, 4, 5, 6).reshape(2, 3)
    assert run("ReduceBackSum", [rows, ints(0, 2)]).tolist() == [0, 9]
    assert run("ReduceBackMean", [rows, ints(0, 2)]).tolist() == [0, 4.5]
    assert run("ReduceBackMax", [-rows, ints(0, 2)]).tolist() == [0, -4]
    assert run("ReduceMean", [rows[:, :0]], axes=[1], keepdims=0).tolist() == [0, 0]
    assert run("ReduceMax", [rows[:, :0]], axes=[-1], keepdims=0).tolist() == [np.finfo(np.float32).min] * 2
    assert run("SoftmaxWithLoss", [rows[:0], ints()], 2)[1] == 0
    assert run("SoftmaxWithLoss", [rows, ints(0, 1), floats(0, 0)], 2)[1] == 0


def test_a_vector_of_zeros_has_no_direction(run):
    zeros = np.zeros((1, 2), np.float32)
    assert run("NormalizeL1", [zeros]).tolist() == run("Normalize", [zeros]).tolist() == [[0, 0]]
    assert run("ReduceL2Gradient", [floats(1), zeros, floats(0)]).tolist() == [[0, 0]]


def test_a_diverged_model_is_not_accurate(run):
    assert run("Accuracy", [floats(np.nan, np.nan, 0, 1).reshape(2, 2), ints(0, 1)]) == 0.5


def test_spatial_loss_is_the_loss_of_the_labelled_pixels(run):
    rng = np.random.default_rng(0)
    x, labels = rng.standard_normal((2, 3, 2, 2)), rng.integers(-1, 3, (2, 2, 2))
    pixels = [x.transpose(0, 2, 3, 1)[labels >= 0], labels[labels >= 0]]
    expected = run("SoftmaxWithLoss", pixels, 2)[1]
    assert run("SpatialSoftmaxWithLoss", [x, labels], 2, scale=0.5)[1] == pytest.approx(expected)


def test_piecewise_linear_transform_at_and_beyond_its_bounds(run):
    pieces = {"bounds": [0.0, 1.0, 2.0], "slopes": [1.0, 2.0], "intercepts": [0.0, 10.0]}
    found = run("PiecewiseLinearTransform", [floats(-1, 0, 1, 1.5, 2, 3)], binary=1, **pieces)
    assert found.tolist() == [0, 0, 1, 13, 14, 14]


def test_ranking_losses_with_ties_and_empty_sessions(run):
    """The figures are Caffe2's."""
    losses, pulls = run("LambdaRankNdcg", [floats(1, 2, 3, 1, 1, 1), floats(0, 0, 0, 1, 2, 0), ints(3, 0, 3)], 2)
    np.testing.assert_allclose(losses, [0, 0, 0.3923991], rtol=1e-5)
    np.testing.assert_allclose(pulls, [0, 0, 0, 0.02066525, -0.0981393, 0.07747407], rtol=1e-5)
    pairs = [floats(1, 2, 3), floats(1, 0, 0)]
    np.testing.assert_allclose(run("PairWiseLoss", pairs), [1.720095], rtol=1e-5)
    np.testing.assert_allclose(run("PairWiseLoss", [*pairs, ints(0, 3)]), [0, 1.720095], rtol=1e-5)


def test_accumulate_adds_to_its_output_while_the_shape_lasts(run):
    sums = [run("Accumulate", [floats(1, 2)], gamma=0.5).tolist() for _ in range(3)]
    assert sums == [[1, 2], [1.5, 3], [1.75, 3.5]]
    assert run("Accumulate", [floats(5)]).tolist() == [5]


def test_ap_meter_remembers_its_latest_samples():
    net = core.Net("meter")
    net.APMeter(["scores", "labels"], "precision", buffer_size=3)
    found = []
    for score, label in [(0.5, 1), (0.9, 0), (0.7, 1), (0.1, 0)]:
        workspace.FeedBlob("scores", floats(score)[None])
        workspace.FeedBlob("labels", ints(label)[None])
        if not found:
            workspace.CreateNet(net)
        workspace.RunNet(net)
        found.append(workspace.FetchBlob("precision")[0])
    np.testing.assert_allclose(found, [1, 1 / 2, (1 / 2 + 2 / 3) / 2, 1 / 2], rtol=1e-6)


def test_dropout_drops_its_share_and_scales_the_rest(run):
    x = np.full((200, 100), 3, np.float32)
    y, mask = run("Dropout", [x], 2, ratio=0.25, is_test=0)
    assert mask.dtype == bool
    assert mask.mean() == pytest.approx(0.75, abs=0.01)
    np.testing.assert_allclose(y, 4 * mask, rtol=1e-6)
    np.testing.assert_array_equal(run("DropoutGrad", [x, mask], ratio=0.25, is_test=0), y, strict=True)


@pytest.mark.parametrize("run", ["host"], indirect=True)  # a GPU draws from a stream of its own
def test_seeded_dropout_draws_the_mask_that_caffe2_draws(run):
    mask = run("Dropout", [np.ones(16, np.float32)], 2, seed=7, ratio=0.3, is_test=0)[1]
    assert np.flatnonzero(~mask).tolist() == [2, 4, 5, 8, 9, 15]


def test_dropout_keeps_everything_at_test_time(run):
    y, mask = run("Dropout", [floats(1, 2)], 2, is_test=1)
    assert (y.tolist(), mask.tolist()) == ([1, 2], [True, True])
