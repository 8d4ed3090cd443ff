import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, optimizer
from netbuilder.modeling.initializers import Initializer
from netbuilder.modeling.model_helper import ModelHelper
from tests.netbuilder.training.models import (
    SHAPES,
    assert_same,
    initial_values,
    make_model,
    moved,
    op_types,
    run,
    train,
    trained_by,
)


def test_minimize_equals_the_two_calls_of_caffe2():
    model, loss = make_model()
    model.AddGradientOperators([loss])
    optimizer.build_adam(model, 0.1, max_gradient_norm=0.1)
    expected = train(model)
    assert moved(expected) == set(SHAPES)
    assert_same(trained_by(optimizer.AdamOptimizer(0.1), max_gradient_norm=0.1), expected)


@pytest.mark.parametrize("early", [False, True])
def test_two_optimizers_share_one_backward_pass(early):
    model, loss = make_model()
    model.AddGradientOperators([loss])
    model.get_param_info("top_w").optimizer = optimizer.SgdOptimizer(0.3, momentum=0.5)
    optimizer.build_adagrad(model, 0.1, parameters=["top_w", "table", "low_w"])
    expected = train(model)

    model, loss = make_model()
    optimizer.SgdOptimizer(0.3, momentum=0.5).minimize(model, loss, ["top_w"], early_updates=early)
    model.net.Copy("top_w", "between")
    optimizer.AdagradOptimizer(0.1).minimize(model, loss, ["table", "low_w"])
    found = train(model)
    assert_same(found, expected)
    assert moved(found) == {"top_w", "table", "low_w"} == set(model.param_to_grad)
    assert op_types(model.net).count("FCGradient") == 2
    np.testing.assert_array_equal(workspace.FetchBlob("between"), found["top_w"])


@pytest.mark.parametrize("name", SHAPES)
def test_only_the_named_parameter_moves_and_by_its_whole_gradient(name):
    expected = trained_by(optimizer.SgdOptimizer(0.5), steps=1)
    found = trained_by(optimizer.SgdOptimizer(0.5), steps=1, params=[name])
    assert_same(found, initial_values() | {name: expected[name]}, 1e-6)
    assert moved(found) == {name}


def test_frozen_layers_below_cost_nothing_once_compiled():
    model, top = ModelHelper("deep"), "x"
    for depth in range(3):
        top = brew.tanh(model, brew.fc(model, top, f"fc{depth}", 64, 64), f"hidden{depth}")
    optimizer.SgdOptimizer().minimize(model, top.SumElements([], "loss"), ["fc1_w"])
    scratch = workspace.Workspace()
    scratch.create_blob("x").feed(np.ones((64, 64), np.float32))
    scratch.run(model.param_init_net)
    with workspace.engine("compiler"):
        created = scratch.create_net(model.net)
    created.run()
    multiplies = {
        depth: any(f"fc{depth}_w_grad, " in line and "product" in line for line in str(created).splitlines())
        for depth in range(3)
    }
    assert multiplies == {0: False, 1: True, 2: True}


def test_a_later_call_only_appends():
    model, loss = make_model()
    optimizer.SgdOptimizer().minimize(model, loss, ["top_w"])
    before = [str(op) for op in model.net.Proto().op]
    optimizer.AdamOptimizer().minimize(model, loss, ["low_w"])
    assert [str(op) for op in model.net.Proto().op[: len(before)]] == before


@pytest.mark.parametrize("no_bias", [False, True])
def test_a_convolution_under_a_frozen_layer(no_bias):
    def trained(params):
        workspace.ResetWorkspace()
        model = ModelHelper("images")
        features = brew.conv(model, "x", "conv", 1, 2, kernel=2, no_bias=no_bias)
        loss = brew.fc(model, features, "fc", 8, 3).Sqr([], "squares").SumElements([], "loss")
        optimizer.SgdOptimizer(0.1).minimize(model, loss, params)
        model.param_init_net.set_rand_seed(1)
        workspace.FeedBlob("x", np.linspace(-1, 1, 18, dtype=np.float32).reshape(2, 1, 3, 3))
        workspace.RunNetOnce(model.param_init_net)
        workspace.RunNetOnce(model.net)
        return workspace.FetchBlob("conv_w")

    np.testing.assert_allclose(trained(["conv_w"]), trained(None), rtol=1e-5)


def test_minimize_uses_a_backward_pass_that_is_there():
    model, loss = make_model()
    model.AddGradientOperators([loss])
    optimizer.SgdOptimizer().minimize(model, loss, ["low_w"])
    assert moved(train(model)) == {"low_w"}
    assert workspace.HasBlob("top_w_grad")


def test_a_blob_that_the_model_does_not_list_can_be_trained():
    model = ModelHelper("bare")
    workspace.FeedBlob("x", np.float32([1, 2]))
    loss = model.net.Sqr("x", "squares").SumElements([], "loss")
    assert optimizer.SgdOptimizer(0.25).minimize(model, loss, ["x"]) == {"x": "x_grad"}
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    assert workspace.FetchBlob("x").tolist() == [0.5, 1]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ([], "nothing to update: `params` is empty"),
        (["tabel"], "no such blob. Did you mean 'table'"),
        (["unused_w"], "the loss does not depend on it"),
        (["top_w"], "'top_w' already has SgdOptimizer"),
    ],
)
def test_bad_params_are_explained_and_leave_the_net_alone(params, message):
    model, loss = make_model()
    brew.fc(model, "hidden", "unused", 4, 1)
    optimizer.SgdOptimizer().minimize(model, loss, ["top_w"])
    before = str(model.net.Proto())
    with pytest.raises(RuntimeError, match=message):
        optimizer.SgdOptimizer().minimize(model, loss, params)
    assert str(model.net.Proto()) == before


def test_another_loss_is_refused():
    model, loss = make_model()
    optimizer.SgdOptimizer().minimize(model, loss, ["top_w"])
    with pytest.raises(RuntimeError, match="backward pass of another loss"):
        optimizer.SgdOptimizer().minimize(model, core.BlobReference("gap"), ["low_w"])


@pytest.mark.parametrize("params", [["v"], ["w"], ["v", "w"]])
def test_a_parameter_that_a_branch_reads(params):
    model, branch = ModelHelper("branching"), core.Net("branch")
    v, w = (model.create_param(name, [1], Initializer("ConstantFill", value=x)) for name, x in (("v", 2.0), ("w", 3.0)))
    y = model.net.Sqr(v, "y")
    branch.Mul([y, w], "z")
    z = model.param_init_net.ConstantFill([], "z", shape=[1])
    model.net.If([model.param_init_net.Const(True), y, w], z, then_net=branch.Proto())
    optimizer.SgdOptimizer(0.5).minimize(model, model.net.SumElements(z, "loss"), params, early_updates=True)
    assert run(model).item() == (3 - 0.5 * 4 if "w" in params else 3)
    assert workspace.FetchBlob("v").item() == (2 - 0.5 * 12 if "v" in params else 2)
