"""What published scripts and notebooks do around an optimizer."""

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, model_helper, optimizer
from operators import NetError


def line(**options):
    model = model_helper.ModelHelper("line")
    model.AddGradientOperators([model.net.SumElements(brew.fc(model, "x", "y", 1, 1, **options), "loss")])
    return model


def start(model):
    workspace.FeedBlob("x", np.float32([[2]]))
    workspace.RunNetOnce(model.param_init_net)


@pytest.mark.parametrize(
    "cell",
    [
        lambda model: optimizer.build_sgd(model, 0.1),
        lambda model: optimizer.build_sgd(model, 0.1, momentum=0.9, early_updates=True),
        lambda model: optimizer.AdamOptimizer().minimize(model, "loss"),
        lambda model: optimizer.SgdOptimizer()(model.net, model.param_init_net, "y_w", "y_w_grad"),
        lambda model: optimizer.add_weight_decay(model, 0.1),
    ],
)
def test_a_cell_that_runs_again_is_refused_and_changes_nothing(cell):
    cell(model := line())
    before = str(model.net.Proto()), str(model.param_init_net.Proto())
    with pytest.raises(NetError, match=r"'y_w' already has \w+ in net 'line.*twice a step"):
        cell(model)
    assert (str(model.net.Proto()), str(model.param_init_net.Proto())) == before


def test_an_update_that_was_deleted_can_be_added_again():
    model = line(weight_init=("ConstantFill", {"value": 3.0}, {}))
    backward_end = len(model.net.Proto().op)
    optimizer.build_sgd(model, 0.1)
    del model.net.Proto().op[backward_end:]
    sgd = optimizer.build_sgd(model, 0.5)
    start(model)
    workspace.RunNetOnce(model.net)
    assert workspace.FetchBlobs(["y_w", sgd.get_cpu_blob_name("lr")]) == [2, -0.5]


def test_a_rate_on_a_gpu_is_found_by_name():
    with core.DeviceScope(core.DeviceOption(1, 2)):
        sgd = optimizer.build_sgd(model := line(), 0.5)
    assert model.net.BlobIsDefined(sgd.get_gpu_blob_name("lr", 2, ""))


def test_the_decay_can_be_fed():
    model = line(weight_init=("ConstantFill", {"value": 3.0}))
    optimizer.add_weight_decay(model, 0.25)
    start(model)
    assert workspace.FetchBlob("wd_0_0") == 0.25
    workspace.FeedBlob("wd_0_0", np.float32([10]))
    workspace.RunNetOnce(model.net)
    assert workspace.FetchBlob("y_w_grad") == 32


def test_a_step_counter_may_be_int32():
    net = core.Net("count")
    net.LearningRate(net.Iter("step", "step"), "rate", base_lr=1.0, policy="step", stepsize=2, gamma=0.5)
    workspace.FeedBlob("step", np.int32([0]))
    workspace.CreateNet(net)
    workspace.RunNet(net, 4)
    assert workspace.FetchBlobs(["step", "rate"]) == [4, 0.25] and workspace.FetchBlob("step").dtype == np.int32
    workspace.FeedBlob("step", np.int32([2**31 - 1]))
    with pytest.raises(RuntimeError, match="about to overflow"):
        workspace.RunNet(net)


@pytest.mark.parametrize(
    "name, sign", [("Adam", "negative"), ("RowWiseSparseAdagrad", "negative"), ("MomentumSGDUpdate", "positive")]
)
def test_help_states_the_sign_of_the_rate(name, sign):
    assert f"{sign} to descend" in getattr(core.Net("n"), name).__doc__
