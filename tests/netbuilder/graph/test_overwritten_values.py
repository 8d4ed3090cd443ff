"""Values that an in-place Mul, a write through an Alias or a hand-written branch changes."""

import numpy as np
import pytest

import workspace
from netbuilder import core, gradient_checker, initializers, model_helper, net_builder, optimizer, recurrent
from operators import NetError
from tests.support.finite_differences import check_gradients

VALUES = {"x": np.array([1.0, -2.0]), "gate": np.array([0.0, 3.0])}


def check(net, y, **more):
    inputs = {name: value for name, value in VALUES.items() if net.UsesBlob(name)} | more
    check_gradients(net.Proto().op, inputs, [str(y)])


@pytest.mark.parametrize("factors", [["h", "gate"], ["gate", "h"], ["h", "h"]])
def test_mul_in_place_where_a_factor_is_zero(factors):
    net = core.Net("n")
    net.Copy("x", "h")
    net.Copy("x", "h_kept")  # the name that the copy would like
    net.Mul(factors, "h")
    net.Mul(factors, "h")
    check(net, net.Add(["h", "h_kept"]))


def test_mul_in_place_under_minimize():
    model = model_helper.ModelHelper("gated")
    for name, value in ("w", 2.0), ("gate", 0.0):
        model.create_param(name, [1], initializers.Initializer("ConstantFill", value=value))
    loss = model.net.Mul([model.net.Copy("w", "h"), "gate"], "h")
    for name in "w", "gate":
        optimizer.SgdOptimizer(1).minimize(model, loss, [name], early_updates=True)
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    assert workspace.FetchBlobs(["w", "gate"]) == [2, -2]


def test_mul_in_place_in_a_recurrent_cell():
    net, cell = core.Net("n"), core.Net("cell")
    cell.Mul([cell.Add(["row", "before"], "after"), "gate"], "after")
    y = recurrent.recurrent_net(net, cell, [("row", "rows")], [("before", "start")], {"before": "after"})[0]
    check(net, y, rows=np.arange(6.0).reshape(3, 1, 2), start=np.ones((1, 1, 2)))


def test_mul_in_place_outside_a_net():
    op = core.CreateOperator("Mul", ["x", "gate"], "x")
    assert gradient_checker.GradientChecker(0.01, 1e-6).CheckSimple(op, list(VALUES.values()), 1, [0])[0]
    backward, gradients = core.GradientRegistry.GetBackwardPass(forward := [op], ["x"])
    for name, value in VALUES.items():
        workspace.FeedBlob(name, value)
    workspace.RunOperatorsOnce(forward + backward)
    np.testing.assert_array_equal(workspace.FetchBlob(gradients["gate"]), VALUES["x"])
    with pytest.raises(NetError, match="needs the value of 'x', which Mul overwrites"):
        core.GradientRegistry.GetGradientForOp(op, ["dy"])


def test_a_value_that_is_overwritten_through_an_alias_is_kept():
    net = core.Net("n")
    square = net.Sqr(h := net.Tanh("x", "h"))
    net.Scale(net.Alias(net.Alias(h, "a"), "b"), "b", scale=3.0)
    check(net, net.Mul(["b", square]))


@pytest.mark.parametrize("written, read", [("a", "h"), ("h", "a")])
def test_reading_what_was_overwritten_through_an_alias_is_refused(written, read):
    net = core.Net("n")
    net.Alias(net.Copy("x", "h"), "a")
    net.Scale(written, written, scale=3.0)
    for y in read, net.Negative(read):
        with pytest.raises(NetError, match=f"through '{read}': Scale overwrites it by writing to '{written}'"):
            net.AddGradientOperators([y])


def test_an_alias_that_is_given_to_another_blob_lets_go_of_the_first():
    net = core.Net("n")
    net.Alias(net.Tanh("x", "first"), "a")
    net.Alias(net.Negative("gate", "second"), "a")
    check(net, net.Mul([net.Scale("a", "a", scale=3.0), "first"]))


@pytest.mark.parametrize("taken", [True, False])
def test_a_branch_need_not_list_its_blobs(taken):
    net, branch = core.Net("n"), core.Net("branch")
    net.Scale("x", "y", scale=2.0)
    branch.Mul([net.Tanh("x", "h"), "gate"], "y")
    net.If([net.Const(taken)], [], then_net=branch.Proto())
    check(net, net.Sqr("y"), gate=VALUES["gate"])


def test_a_cell_that_runs_twice_is_named():
    def cell(net):
        gradients = net.AddGradientOperators([net.AveragedLoss(net.FC(["x", "w", "b"], "y"), "loss")])
        net.WeightedSum(["w", "one", gradients["w"], "rate"], "w")

    cell(net := core.Net("notebook"))
    with pytest.raises(NetError, match=r"has a backward pass already.*ran twice"):
        cell(net)


def test_a_branch_that_writes_through_an_alias_is_refused():
    with net_builder.NetBuilder(initial_scope=["x"], _use_control_ops=True) as builder:
        ops = net_builder.ops
        y = ops.Copy(h := ops.Copy("x", "h"), "y")
        with ops.IfNet(ops.Const(True)):
            ops.Tanh(ops.Negative(ops.Alias(h, "local"), "local"), y)
        ops.Add([h, y], "total")
    with pytest.raises(NetError, match="through 'h': If overwrites it by writing to 'local'"):
        builder.get()[0].AddGradientOperators(["total"])
