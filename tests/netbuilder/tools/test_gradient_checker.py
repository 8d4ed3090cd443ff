import numpy as np
import pytest

import workspace
from netbuilder import core, gradient_checker

X = np.float32([[1], [2]])
CHECKER = gradient_checker.GradientChecker(0.01, 0.01)
NETS = gradient_checker.NetGradientChecker


@pytest.mark.parametrize(
    ("kind", "inputs", "values", "expected"),
    [
        ("Sqr", ["x"], [X], [[2], [16]]),
        ("Mul", ["x", "x"], [X, X], [[2], [16]]),
        ("Gather", ["x", "ids"], [X, np.int32([1, 1])], [[0], [4]]),
    ],
)
def test_a_right_gradient_passes(kind, inputs, values, expected):
    op = core.CreateOperator(kind, inputs, "y")
    passed, gradient, estimate = CHECKER.CheckSimple(op, values, 0, [0], ensure_outputs_are_inferred=True)
    assert passed and gradient.tolist() == expected
    np.testing.assert_allclose(estimate, expected, atol=0.01)
    assert workspace.CurrentWorkspace() == "default" and workspace.Blobs() == []


def test_a_wrong_gradient_fails():
    wrong = [core.CreateOperator("Copy", "y_grad", "x_grad")]
    passed, gradient, _ = CHECKER.CheckSimple(core.CreateOperator("Sqr", "x", "y"), [X], 0, [0], wrong)
    assert not passed and gradient.tolist() == [[1], [4]]


def test_an_input_without_a_gradient_is_named():
    with pytest.raises(RuntimeError, match="no gradient to its input 'ids'"):
        CHECKER.CheckSimple(core.CreateOperator("Gather", ["x", "ids"], "y"), [X, np.int32([1])], 1, [0])


def squaring(frozen=False):
    net = core.Net("square")
    net.Mul([net.Mul(["x", net.StopGradient("x", "copy") if frozen else "x"], "square"), "w"], "y")
    return net


def test_checking_a_net_changes_nothing():
    workspace.FeedBlob("w", X)
    net = squaring()
    _, largest = NETS.Check(net, ["y"], {"x": X}, "x", step_size=0.01)
    assert largest < 1e-3 and len(net.Proto().op) == 2 and workspace.Blobs() == ["w"]
    with pytest.raises(AssertionError, match="gradient of 'x' is wrong"):
        NETS.Check(squaring(frozen=True), ["y"], {"x": X}, "x")


def test_comparing_nets():
    NETS.CompareNets([squaring(), squaring()], [["y"], ["y"]], [0], ["x"], {"x": X, "w": X})
    with pytest.raises(AssertionError, match="differ in the gradient of 'x'"):
        NETS.CompareNets([squaring(), squaring(frozen=True)], [["y"], ["y"]], [0], ["x"], {"x": X, "w": X})


def test_an_integer_input_takes_whole_steps():
    op = core.CreateOperator("Cast", "whole", "real", to=core.DataType.FLOAT, from_type=core.DataType.INT32)
    agree, _, estimate = gradient_checker.GradientChecker(0.05, 0.005).CheckSimple(op, [np.int32([0, 3, -2])], 0, [0])
    assert agree and estimate.tolist() == [0, 3, -2]
