"""A gradient stops only where the derivative is 0. Elsewhere it is given, or refused with the reason."""

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, model_helper, optimizer, recurrent
from operators import NetError
from tests.support.finite_differences import check_gradients
from tests.support.passing_operators import PASSING, ROWS


@pytest.mark.parametrize(
    "source",
    [
        lambda net: net.Const([[2.0, 3.0]]),
        lambda net: net.ConstantFill("w", value=2.0),
        lambda net: net.Tile(net.Cast(net.Shape("w", axes=[1]), from_type=10).ExpandDims(dims=[0]), tiles=2, axis=1),
        lambda net: net.GaussianFill([], shape=[1, 2]),
        lambda net: net.OneHot([net.Const([1]), net.Const(2)]),
        lambda net: net.Cast(net.GT(["w", net.Const(6.0)])),
        lambda net: net.Cast(net.Cast("w", to=core.DataType.INT32, from_type=1), from_type=core.DataType.INT32),
        lambda net: net.Cast(net.Mod(net.Const([[5, 6]]), divisor=4)),
    ],
)
def test_a_source_inside_the_training_net(source):
    net = core.Net("n")
    factor = source(net)
    gradients = net.AddGradientOperators([net.Mul(["w", factor])])
    workspace.FeedBlob("w", np.float32([[5, 7]]))
    workspace.RunNetOnce(net)
    np.testing.assert_array_equal(*workspace.FetchBlobs([gradients["w"], factor]))


def check(kind, values, count, arguments, of=None):
    inputs, outputs = {f"x{i}": value for i, value in enumerate(values)}, [f"y{i}" for i in range(count)]
    op = core.CreateOperator(kind, list(inputs), outputs, **arguments)
    for name, value in inputs.items():
        workspace.FeedBlob(name, value)
    workspace.RunOperatorOnce(op)
    check_gradients([op], inputs, [y for y in outputs if workspace.FetchBlob(y).dtype.kind == "f"], of)


@pytest.mark.parametrize("case", PASSING, ids=lambda case: case[0])
def test_an_operator_that_passes_numbers_on_passes_their_gradient_back(case):
    check(*case)


def test_percentile_and_range():
    samples = np.array([[0.5, 0.1], [1.2, 0.4], [2.1, 0.9], [0, 0], [9, 1]])
    check("Percentile", [ROWS, samples, np.int32([3, 2])], 1, {}, of=["x0"])
    check("Range", [np.array(0.5), np.array(3.0), np.array([0.75])], 1, {}, of=["x0", "x2"])


def gradients_of(net, y, **values):
    gradients = net.AddGradientOperators([y])
    for name, value in values.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(net)
    return workspace.FetchBlobs([gradients[name] for name in values])


def test_the_bounds_of_a_uniform_fill():
    net = core.Net("n")
    y = net.UniformFill([net.Const([5], dtype=np.int64), "low", "high"], "y", input_as_shape=1)
    of_low, of_high = gradients_of(net, y, low=np.float32([1]), high=np.float32([3]))
    shares = (workspace.FetchBlob(y) - 1) / 2
    np.testing.assert_allclose([of_low[0], of_high[0]], [5 - shares.sum(), shares.sum()], rtol=1e-5)


def test_cast_gives_a_gradient_of_its_inputs_type():
    net = core.Net("n")
    [gradient] = gradients_of(net, net.Sqr(net.Cast("x", to=core.DataType.FLOAT)), x=np.float64([1, 2]))
    np.testing.assert_array_equal(gradient, np.float64([2, 4]), strict=True)


def test_a_mask_that_is_cast_twice():
    net = core.Net("n")
    mask = net.GT(["x", net.Const(1.5)])
    y = net.Mul([net.Mul(["x", net.Cast(mask)]), net.Cast(mask)])
    assert gradients_of(net, y, x=np.float32([1, 2]))[0].tolist() == [0, 1]


@pytest.mark.parametrize("target", "ab")
def test_where_in_place(target):
    net = core.Net("n")
    y = net.Where([net.Const([True, False]), net.Copy("x", "a"), net.Scale("z", "b", scale=3.0)], target)
    found = gradients_of(net, net.Scale(y), x=np.float32([1, 2]), z=np.float32([1, 2]))
    assert [each.tolist() for each in found] == [[1, 0], [0, 3]]


def test_pow_at_zero():
    net = core.Net("n")
    of_x, of_e = gradients_of(net, net.Pow(["x", "e"]), x=np.float32([0, 0, 0, 2]), e=np.float32([0, 1, 2, 2]))
    np.testing.assert_allclose([of_x, of_e], [[0, 1, 0, 4], [0, 0, 0, 4 * np.log(2)]], rtol=1e-6)


@pytest.mark.parametrize(
    "quantise, count, look_up, share",
    [
        ("FloatToFused8BitRowwiseQuantized", 1, "SparseLengthsWeightedSumFused8BitRowwise", 1),
        ("FloatToFused4BitRowwiseQuantized", 1, "SparseLengthsWeightedSumFused4BitRowwise", 1),
        ("FloatToRowwiseQuantized8Bits", 2, "SparseLengthsWeightedMean8BitsRowwise", [0.5, 0.5, 1]),
    ],
)
def test_the_weights_of_a_quantised_look_up(quantise, count, look_up, share):
    table, *more = ["table", "scale_and_bias"][:count]
    workspace.FeedBlob("rows", np.float32([[0, 15], [15, 30]]))
    workspace.RunOperatorOnce(core.CreateOperator(quantise, "rows", [table, *more]))
    net = core.Net("n")
    y = net.add_operator(look_up, [table, "w", net.Const([1, 0, 1]), net.Const([2, 1]), *more])
    [gradient] = gradients_of(net, y, w=np.float32([1, 2, 3]))
    np.testing.assert_allclose(gradient, np.multiply([45, 15, 45], share), rtol=1e-6)


@pytest.mark.parametrize(
    "build, reason",
    [
        (
            lambda net: net.Fused8BitRowwiseQuantizedToFloat(net.FloatToFused8BitRowwiseQuantized("w").Gather("ids")),
            "FloatToFused8BitRowwiseQuantized.* no gradient: it rounds",
        ),
        (lambda net: net.InferenceLSTM(["x", "h", "c", "w", "u"], 3)[0], "no gradient: it keeps no record"),
        (lambda net: net.LayerNorm("w", ["y", "mean", "std"])[1], "no gradient through its by-product 'mean'"),
        (lambda net: net.LearningRateAdaption(["w", "a", "b"]), "LearningRateAdaption.* has no gradient"),
    ],
)
def test_refusals(build, reason):
    y = build(net := core.Net("n"))
    with pytest.raises(NetError, match=reason):
        net.AddGradientOperators([y])


def in_a_branch(model, y, computed):
    branch = model_helper.ModelHelper("branch")
    branch.net.Mul([y, branch.net.WeightedSum([y, computed], "inner")], "out")
    model.net.Copy(y, "out")
    brew.cond(model, model.net.Const(True), [y, computed, "out"], branch)
    return "out"


def in_a_cell(model, y, computed):
    cell = core.Net("cell")
    cell.WeightedSum(["row", computed, "before", computed], "after")
    return recurrent.recurrent_net(model.net, cell, [("row", y)], [("before", "start")], {"before": "after"})[0]


WITHHOLDING = [
    lambda model, y, computed: model.net.SigmoidCrossEntropyWithLogits([y, computed]),
    lambda model, y, computed: model.net.SoftmaxWithLoss([y, computed], 2, label_prob=1)[1],
    lambda model, y, computed: model.net.SoftmaxWithLoss([y, "labels", computed], 2)[1],
    lambda model, y, computed: model.net.SparseLengthsWeightedSum([y, computed, "ids", "lengths"]),
    lambda model, y, computed: model.net.WeightedSum([y, computed]),
    lambda model, y, computed: model.net.AffineChannel([y, computed, "bias"]),
    lambda model, y, computed: model.net.SquareRootDivide([y, computed]),
    in_a_branch,
    in_a_cell,
]


def two_towers(join, through):
    model = model_helper.ModelHelper("towers")
    computed = model.net.add_operator(through, brew.fc(model, "x", "side", 1, 1), "computed")
    return model, join(model, brew.fc(model, "x", "main", 1, 1), computed)


@pytest.mark.parametrize("join", WITHHOLDING)
def test_a_parameter_behind_an_input_without_a_gradient_is_refused(join):
    model, loss = two_towers(join, "Sigmoid")
    before = str(model.net.Proto())
    with pytest.raises(NetError, match=r"gradient of 'side_w': .* gives no gradient to its input '\w+'.*StopGradient"):
        model.AddGradientOperators([loss])
    assert str(model.net.Proto()) == before
    assert list(optimizer.SgdOptimizer().minimize(model, loss, ["main_w"])) == ["main_w"]
    with pytest.raises(NetError, match="gradient of 'side_b'"):
        optimizer.SgdOptimizer().minimize(model, loss, ["side_b"])

    model, loss = two_towers(join, "StopGradient")
    model.AddGradientOperators([loss])
    assert set(model.param_to_grad) == {"main_w", "main_b"}


def test_a_gradient_that_lacks_a_share_is_not_handed_out():
    net = core.Net("autoencoder")
    logits = net.FC(["x", "w", "b"])
    gradients = net.AddGradientOperators([net.SigmoidCrossEntropyWithLogits([logits, net.ResizeLike(["x", logits])])])
    assert gradients["w"] == "w_grad"
    with pytest.raises(NetError, match="gradient of 'x'"):
        gradients.get("x")
