"""Gradients that the recorded cases leave out, or that are not derivatives."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.finite_differences import check_gradients
from tests.support.tensor_runs import assert_same, floats, ints, longs, make

X = np.random.default_rng(0).standard_normal((3, 4, 2))


@pytest.mark.parametrize(
    "kind, inputs, options",
    [
        ("Split", [X], {"outputs": 2, "axis": 1, "split": [1, 3]}),  # the second output has no gradient
        ("Slice", [X], {"starts": [1, 1], "ends": [-1, 3]}),
        ("Tile", [X], {"tiles": 3, "axis": 1}),
        ("Tile", [X, ints([2]), ints([-1])], {}),
        ("Gather", [X, ints([-1, 3])], {"axis": 1, "wrap_indices": 1}),
        ("Gather", [X, ints([2, 2, 0])], {"axis": -3}),
        ("BooleanMask", [X, np.array([True, False, True])], {}),
        ("BatchPermutation", [X, ints([2, 2, 0])], {}),
        ("TopK", [X, longs([6])], {"outputs": 2, "axis": 1}),
        ("ChannelShuffle", [X.reshape(2, 6, 2, 1)], {"group": 2}),
        ("SpaceToBatch", [X[None]], {"pad": 1}),
    ],
)
def test_gradient_is_the_derivative(kind, inputs, options):
    op = make(kind, inputs, **options)
    check_gradients([op], dict(zip(op.input, inputs)), ["y0"])


def backward(op, seed):
    net = core.Net("net")
    net.Proto().op.append(op)
    workspace.FeedBlob("seed", seed)
    gradients = net.AddGradientOperators({"y0": "seed"})
    workspace.RunNetOnce(net)
    return workspace.FetchBlob(gradients["x0"])


def test_a_cast_is_undone_in_the_stated_type():
    op = make("Cast", [floats([1, 2])], to="double", from_type="float")
    assert_same(backward(op, np.array([3.0, 4.0])), floats([3, 4]))


def test_ensure_dense_turns_a_look_up_gradient_dense():
    net = core.Net("net")
    workspace.FeedBlob("table", floats([[1], [2], [3]]))
    workspace.FeedBlob("ids", ints([2, 2, 0]))
    gradients = net.AddGradientOperators([net.Gather([net.EnsureDense("table", "same"), "ids"], "rows")])
    workspace.RunNetOnce(net)
    assert_same(workspace.FetchBlob(gradients["table"]), floats([[1], [0], [2]]))
