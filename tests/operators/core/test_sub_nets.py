"""What is built on the library sees into sub-nets, even where their operators list nothing of them."""

import time

import numpy as np
import pytest
from caffe2.python import memonger, rnn_cell

import brew
import workspace
from netbuilder import core, model_helper, trainable
from operators import NetError
from operators.core.nets import argument, nested

X = np.float32([[1, 2]])


def branching():
    """y = 3 * (2 x) * w, where only the branch mentions 2 x and w."""
    init, net, branch = core.Net("init"), core.Net("net"), core.Net("branch")
    init.GivenTensorFill([], "w", shape=[1, 2], values=[5.0, 7.0])
    net.Scale("x", "doubled", scale=2.0)
    branch.Mul([branch.Scale("doubled", "inner", scale=3.0), "w"], "y")
    net.If([net.Const([True])], ["y"], then_net=branch.Proto())
    net.Proto().ClearField("external_input")
    workspace.FeedBlob("x", X)
    workspace.RunNetOnce(init)
    return init, net


def result(net, name):
    workspace.RunNetOnce(net)
    return workspace.FetchBlob(name).tolist()


def test_a_partial_clone_keeps_what_feeds_a_branch():
    part, (y,) = branching()[1].ClonePartial("part", ["x"], ["y"])
    assert result(part, y) == [[30, 84]]
    assert not workspace.HasBlob("inner")


def test_a_bound_clone_keeps_a_branchs_blobs_to_itself():
    clone, names = core.clone_and_bind_net(branching()[1], "clone", "own/")
    assert (result(clone, "own/y"), names["w"], names["inner"]) == ([[30, 84]], "w", "own/inner")


def test_a_predictor_net_keeps_what_feeds_a_branch():
    net, parameters = model_helper.ExtractPredictorNet(branching()[1], ["x"], ["y"])
    assert (result(net, "y"), parameters) == ([[30, 84]], ["w"])


def test_a_predictor_net_refuses_a_branch_that_trains():
    net, branch = core.Net("net"), core.Net("branch")
    branch.Dropout("x", ["y", "mask"], is_test=0)
    net.If(["yes"], ["y"], then_net=branch.Proto())
    with pytest.raises(NetError, match="is_test=0"):
        model_helper.ExtractPredictorNet(net, ["x"], ["y"])


def test_a_weight_in_a_branch_is_trained():
    model = trainable.from_nets(*branching())
    model.AddGradientOperators(["y"])
    assert result(model.net, model.param_to_grad["w"]) == [[6, 12]]


def test_a_gradient_reaches_what_a_branch_reads_and_what_it_leaves_alone():
    net, branch = core.Net("net"), core.Net("branch")
    net.Scale("x", "y", scale=4.0)
    branch.Scale("x", "y", scale=3.0)
    net.If(["taken"], [], then_net=branch.Proto())
    gradient = net.AddGradientOperators(["y"])["x"]
    for taken, slope in (True, 3), (False, 4):
        workspace.blobs.update(x=X, taken=np.array([taken]))
        assert result(net, gradient) == [[slope, slope]]


def test_a_dag_runs_a_branch_after_what_it_reads():
    def slowly(inputs, outputs):
        time.sleep(0.05)
        outputs[0].feed(X)

    net, branch = core.Net("net"), core.Net("branch")
    net.Python(slowly)([], "late")
    branch.Copy("late", "y")
    net.If(["yes"], ["y"], then_net=branch.Proto())
    net.Proto().type, net.Proto().num_workers = "dag", 2
    workspace.blobs.update(yes=np.array([True]), late=0 * X)
    assert result(net, "y") == X.tolist()


def lstm():
    model = model_helper.ModelHelper("lstm")
    return model, rnn_cell.LSTM(model, "x", "lengths", ("h0", "c0"), 2, 3, scope="cell")[0]


def recurrence_in(net):
    return next(op for op in net.Proto().op if op.type == "RecurrentNetwork")


def test_a_predictor_net_places_its_step_net_and_has_no_backward_one():
    model, output = lstm()
    net, _ = model_helper.ExtractPredictorNet(model.net, ["x"], [output], core.DeviceOption(0, 1))
    assert {op.device_option.device_id for op in nested(recurrence_in(net))} == {1}
    assert argument(recurrence_in(net), "backward_step_net") is None
    state = np.ones((1, 1, 3), np.float32)
    workspace.blobs.update(x=np.ones((4, 1, 2), np.float32), lengths=np.int32([4]), h0=state, c0=state)
    workspace.RunNetOnce(model.param_init_net)
    assert result(net, output) == result(model.net, output)


def test_a_step_net_follows_its_net_to_a_device():
    net = lstm()[0].net
    net.RunAllOnGPU(2, use_cudnn=True)
    step = argument(recurrence_in(net), "step_net")
    assert (step.device_option.device_id, step.op[0].engine) == (2, "CUDNN")
    joined = core.Net("joined").AppendNet(net, core.DeviceOption(1, 3))
    assert argument(recurrence_in(joined), "step_net").device_option.device_id == 3


def test_a_complete_net_keeps_how_and_where_its_net_runs():
    model, copy = lstm()[0], model_helper.ModelHelper("copy")
    model.net.Proto().type = "dag"
    model.net.RunAllOnGPU(2)
    copy.ConstructInitTrainNetfromNet(model.GetCompleteNet())
    assert (copy.net.Proto().type, {op.device_option.device_id for op in copy.net.Proto().op}) == ("dag", {2})


def test_sharing_activations_leaves_the_last_two_layers_fetchable():
    model, top = model_helper.ModelHelper("deep"), "x"
    for layer in range(5):
        top = brew.fc(model, top, f"fc{layer}", 2, 2)
    model.net.AveragedLoss(model.net.LabelCrossEntropy([brew.softmax(model, top, "p"), "label"], "each"), "loss")
    model.AddGradientOperators(["loss"])
    shared = memonger.share_grad_blobs(model.net, ["loss"], model.param_to_grad.values(), "", share_activations=True)
    written = {name for op in shared.op for name in op.output}
    assert {"fc3", "fc4", "p"} <= written and "fc3_grad" not in written
