import numpy as np
import pytest

import workspace
from netbuilder import core
from netbuilder.graph.autodiff import makers
from tests.support.summary import wiring

X = np.float32([[1, -2], [3, 4], [0.5, 0]])


@pytest.fixture
def net():
    workspace.FeedBlob("x", X)
    workspace.FeedBlob("ids", np.int32([2, 0, 2]))
    workspace.FeedBlob("lengths", np.int32([2, 1]))
    return core.Net("net")


def gradient_of_x(net, losses):
    gradient = net.AddGradientOperators(losses)["x"]
    workspace.RunNetOnce(net)
    return workspace.FetchBlob(gradient)


def test_names_of_seeds_and_shared_gradients(net):
    with core.NameScope("s"):
        y = net.Mul([net.Tanh("x", "a"), net.Sigmoid("x", "b")], "y")
    gradients = net.AddGradientOperators([y])
    assert wiring(net, 3) == [
        "ConstantFill s/y -> s/y_autogen_grad",
        "MulGradient s/y_autogen_grad s/a s/b -> s/a_grad s/b_grad",
        "SigmoidGradient s/b s/b_grad -> s/x_grad",
        "TanhGradient s/a s/a_grad -> _s/x_grad_autosplit_0",
        "Sum s/x_grad _s/x_grad_autosplit_0 -> s/x_grad",
    ]
    assert [op.is_gradient_op for op in net.Proto().op[3:]] == [False, True, True, True, False]
    assert gradients["s/x"] == "s/x_grad" and gradients["s/x"].Net() is net


def test_in_place_operators_reuse_the_gradients_name(net):
    net.Sqr(net.Relu(net.Negative("x", "h"), "h"), "y")
    np.testing.assert_array_equal(gradient_of_x(net, ["y"]), 2 * np.minimum(X, 0))
    assert "ReluGradient h h_grad -> h_grad" in wiring(net)


def test_sum_hands_its_gradient_on_and_no_reader_spoils_it(net):
    net.Sum([net.Sigmoid("x", "a"), net.Sqr("x", "b")], "y")
    sigmoid = 1 / (1 + np.exp(-X))
    np.testing.assert_allclose(gradient_of_x(net, ["y"]), sigmoid * (1 - sigmoid) + 2 * X, rtol=1e-6)


def test_gradients_stop_at_stop_gradient(net):
    net.Mul([net.StopGradient(net.Tanh("x", "hidden"), "frozen"), "x"], "y")
    np.testing.assert_allclose(gradient_of_x(net, ["y"]), np.tanh(X), rtol=1e-6)
    assert not any(line.startswith("TanhGradient") for line in wiring(net))


def test_given_seeds_and_skipped_operators(net):
    net.Scale(net.Sqr("x", "h"), "y", scale=3.0)
    assert net.AddGradientOperators({"y": core.BlobReference("x")}, skip=1) == {"y": "x", "h": "h_grad"}
    workspace.RunNetOnce(net)
    np.testing.assert_array_equal(workspace.FetchBlob("h_grad"), 3 * X)


def test_a_loss_that_feeds_another_loss(net):
    net.Scale(net.Sqr("x", "inner"), "outer", scale=3.0)
    np.testing.assert_array_equal(gradient_of_x(net, ["outer", "inner"]), 8 * X)


def test_sparse_gradients_are_concatenated_last_reader_first(net):
    net.Gather(["x", "ids"], "rows")
    net.SparseLengthsSum(["x", "ids", "lengths"], "pooled")
    gradient = net.AddGradientOperators(["rows", "pooled"])["x"]
    assert gradient == core.GradientSlice("x_grad_indices_concat", "x_grad_values_concat")
    merged = net.DeduplicateGradientSlices(gradient)
    workspace.RunNetOnce(net)
    rows = zip(workspace.FetchBlob(merged.indices).tolist(), workspace.FetchBlob(merged.values).tolist())
    assert dict(rows) == {0: [2, 2], 2: [4, 4]}


def test_a_blob_with_dense_and_sparse_gradients(net):
    net.Mul([net.Gather(["x", "ids"], "rows"), "x"], "y")
    expected = X[[2, 0, 2]]
    np.add.at(expected, [2, 0, 2], X)
    np.testing.assert_array_equal(gradient_of_x(net, ["y"]), expected)


def test_float64_stays_float64(net):
    workspace.FeedBlob("x", X.astype(np.float64) / 3)
    net.AveragedLoss(net.Sqr("x", "squares"), "loss")
    np.testing.assert_allclose(gradient_of_x(net, ["loss"]), X.astype(np.float64) / 9, rtol=1e-14, strict=True)


def test_an_overwritten_value_is_named_and_the_net_is_left_alone(net):
    net.Tanh(net.Sigmoid("x", "h"), "h")
    with pytest.raises(RuntimeError, match=r"Sigmoid .* needs the value of 'h', which Tanh overwrites"):
        net.AddGradientOperators(["h"])
    assert len(net.Proto().op) == 2


def test_an_unknown_loss_and_an_operator_without_a_gradient(net):
    net.ReluGradient(["x", "x"], "loss")
    with pytest.raises(RuntimeError, match="Did you mean 'loss'"):
        net.AddGradientOperators(["los"])
    with pytest.raises(RuntimeError, match=r"ReluGradient, which makes 'loss', has no gradient"):
        net.AddGradientOperators(["loss"])


def test_gradients_stay_on_their_operators_device(net):
    with core.DeviceScope(core.DeviceOption(1, 3)):
        net.Mul(["x", "x"], "y")
    net.AddGradientOperators(["y"])
    assert [op.device_option.device_id for op in net.Proto().op] == [3] * 4


def test_a_registered_maker_shares_a_blob_with_other_readers(net, monkeypatch):
    monkeypatch.setitem(makers.script_makers, "Negative", None)

    @core.GradientRegistry.RegisterGradient("Negative")
    def tenfold(op, g_output):
        return core.CreateOperator("Scale", g_output, op.input[0] + "_grad", scale=10.0), [op.input[0] + "_grad"]

    net.Add([net.Negative("x", "a"), net.Sqr("x", "b")], "y")
    np.testing.assert_array_equal(gradient_of_x(net, ["y"]), 10 + 2 * X)


def test_the_registry_leaves_operators_unattached():
    relu = core.CreateOperator("Relu", "x", "y")
    ops, gradients = core.GradientRegistry.GetGradientForOp(relu, ["g"])
    assert (wiring(ops), gradients) == (["ReluGradient y g -> x_grad"], ["x_grad"])
    ops, gradients = core.GradientRegistry.GetBackwardPass([relu], {"y": "g"})
    assert (wiring(ops), gradients) == (["ReluGradient y g -> x_grad"], {"y": "g", "x": "x_grad"})


UNLIKE_IDS = [([[0, 1]], [2]), (1, 2), (1, [[2], [1]]), ([[0, 1, 1]], [[2], [0]]), (np.int32([1]), np.int64([1, 2]))]


@pytest.mark.parametrize("first, second", UNLIKE_IDS)
def test_look_ups_with_unlike_ids(net, first, second):
    workspace.FeedBlob("a", np.array(first))
    workspace.FeedBlob("b", np.array(second))
    gradient = net.AddGradientOperators([net.Sqr(net.Gather(["x", ids])) for ids in "ab"])["x"]
    workspace.CreateNet(net)
    ids = np.append(second, first)
    for _ in range(3):
        workspace.RunNet(net)
        np.testing.assert_array_equal(workspace.FetchBlob(gradient.indices), ids)
        np.testing.assert_array_equal(workspace.FetchBlob(gradient.values), 2 * X[ids])
