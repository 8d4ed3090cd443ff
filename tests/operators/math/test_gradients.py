"""Gradients that Caffe2 lacks or gets wrong, and arguments that no recorded gradient has."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError
from tests.support.finite_differences import check_gradients
from tests.support.single_operators import floats, ints, operator_on


def check(name, inputs, outputs=1, of=None, **arguments):
    """A tuple among the inputs stands for a random tensor of that shape."""
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(x) if isinstance(x, tuple) else x for x in inputs]
    op, named = operator_on(name, inputs, outputs, **arguments)
    check_gradients([op], named, [blob for blob in op.output if blob != "mask"], of)


@pytest.mark.parametrize(
    ("shapes", "output", "arguments"),
    [
        ([(2, 3), (2, 3)], "x0", {}),
        ([(2, 3), (2, 3)], "x1", {}),
        ([(2, 3), (3,)], "x0", {}),
        ([(2, 3), (2,)], "x0", {"broadcast": 1, "axis": 0}),
    ],
)
@pytest.mark.parametrize("name", ["Add", "Sub", "Mul"])
def test_in_place_arithmetic(name, shapes, output, arguments):
    check(name, shapes, [output], **arguments)


@pytest.mark.parametrize("trans_a", [0, 1])
@pytest.mark.parametrize("trans_b", [0, 1])
@pytest.mark.parametrize("shapes", [[(3,), (3,)], [(3,), (2, 3, 3)], [(2, 3, 3), (3,)], [(2, 1, 3, 3), (4, 3, 3)]])
def test_batch_mat_mul_that_broadcasts(shapes, trans_a, trans_b):
    check("BatchMatMul", shapes, broadcast=1, trans_a=trans_a, trans_b=trans_b)


@pytest.mark.parametrize("name", ["MatMul", "BatchMatMul", "Mul", "Pow"])
def test_one_blob_as_both_inputs(name):
    x = np.random.default_rng(0).uniform(1, 2, (3, 3))
    op = core.CreateOperator(name, ["x", "x"], "y")
    check_gradients([op], {"x": x}, ["y"])


def test_sqr_leaves_the_gradient_that_others_read():
    ops = [
        core.CreateOperator("Sigmoid", "x", "s"),
        core.CreateOperator("Sqr", "x", "q"),
        core.CreateOperator("Sum", ["s", "q"], "y"),
    ]
    check_gradients(ops, {"x": floats(0, 1)}, ["y"])


def test_the_probabilities_of_a_loss_have_a_gradient_too():
    check("SoftmaxWithLoss", [(2, 3), ints(0, 2)], 2)
    check("SpatialSoftmaxWithLoss", [(1, 3, 2, 2), ints(0, 2, -1, 1).reshape(1, 2, 2)], 2)


@pytest.mark.parametrize(
    ("name", "inputs", "arguments"),
    [
        ("LeakyRelu", [(9,)], {"alpha": 0.0}),
        ("LeakyRelu", [(9,)], {"alpha": -0.5}),
        ("ThresholdedRelu", [(9,)], {"alpha": -0.5}),
        ("Gelu", [(9,)], {"fast_gelu": 1}),
        ("Pow", [floats(0, 2)], {"exponent": 0.0}),
        ("PRelu", [(4, 3), (3,)], {}),
        ("PRelu", [(2, 2, 3), (3,)], {"order": "NHWC"}),
        ("ReduceFrontWeightedSum", [(2, 3, 4), (2, 3)], {"num_reduce_dim": 2, "grad_on_weights": 1}),
        ("ReduceBackMean", [(2, 3), ints(0, 2)], {}),
        ("ReduceFrontMax", [(3, 2), ints(0, 2)], {}),
        ("ReduceL2", [(2, 3, 4)], {"axes": [-1, 0], "keepdims": 0}),
        ("DotProductWithPadding", [(2, 6), (2, 2)], {"replicate": 1}),
        ("DotProductWithPadding", [(2, 2), (2, 5)], {"pad_value": 0.5}),
        ("CosineSimilarity", [(2, 3, 2), (2, 3, 2)], {}),
        ("SquaredL2Distance", [(), ()], {}),
        ("Add", [(0, 3), (3,)], {}),
        ("Div", [(), (2, 3)], {}),
    ],
)
def test_unrecorded_arguments_and_shapes(name, inputs, arguments):
    check(name, inputs, **arguments)


def test_seeded_dropout():
    check("Dropout", [(30,)], ["y", "mask"], is_test=0, device_option=core.DeviceOption(0, random_seed=1))


def test_older_nets_pass_div_gradient_three_inputs(run):
    b, y, dy = floats(2), floats(3, 5), floats(1, 2)
    da, db = run("DivGradient", [b, y, dy], 2, broadcast=1)
    assert (da.tolist(), db.tolist()) == ([0.5, 1], [-6.5])


def test_shapes_are_inferred_through_the_gradient_of_an_end_reduction():
    net = core.Net("mean")
    net.AddGradientOperators([net.ReduceFrontMean("x", "y")])
    assert workspace.InferShapesAndTypes([net], {"x": [4, 3]})[0]["x_grad"] == [4, 3]


@pytest.mark.parametrize(
    ("name", "output", "arguments", "problem"),
    [("Dropout", "y", {"is_test": 0}, "needs its mask"), ("Log", "x", {}, "needs the value of 'x'")],
)
def test_a_gradient_that_lacks_a_value_is_refused(name, output, arguments, problem):
    net = core.Net("lacking")
    y = getattr(net, name)("x", output, **arguments)
    with pytest.raises(NetError, match=problem):
        net.AddGradientOperators([y])
