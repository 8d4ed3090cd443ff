import gc
import random
import tracemalloc

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, memonger, model_helper
from tests.support.differentiable_nets import INPUTS, SIZE, random_net
from tests.support.summary import wiring

WIDTH, BATCH = 16, 2048


@pytest.fixture
def model():
    model = model_helper.ModelHelper()
    with core.NameScope("s"):
        x = "x"
        for layer in range(10):
            x = model.Add([x, model.Tanh(brew.fc(model, x, f"fc{layer}", WIDTH, WIDTH), f"tanh{layer}")], f"sum{layer}")
        loss = model.AveragedLoss(model.Sqr(x, "squares"), "loss")
    model.AddGradientOperators([loss])
    model.param_init_net.GaussianFill([], "s/x", shape=[BATCH, WIDTH])
    model.param_init_net.set_rand_seed(1)
    return model


def train(model, net):
    """The peak memory of three runs, and their results."""
    workspace.ResetWorkspace()
    workspace.RunNetOnce(model.param_init_net)
    gc.collect()
    tracemalloc.start()
    try:
        workspace.CreateNet(net)
        workspace.RunNet(net.name, 3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return peak, workspace.FetchBlobs(["s/loss", *model.param_to_grad.values()])


@pytest.mark.parametrize(
    ("optimize", "most"),
    [
        (lambda net, kept: memonger.share_grad_blobs(net, ["s/loss"], kept, "s"), 0.75),
        (lambda net, kept: memonger.share_grad_blobs(net, ["s/loss"], kept, "s/", share_activations=True), 0.6),
        (lambda net, kept: memonger.release_blobs_when_used(net.Proto(), {"s/loss", *kept}), 0.6),
    ],
    ids=["gradients", "activations", "freeing"],
)
def test_training_takes_less_memory_and_gives_the_same_results(model, optimize, most):
    optimized = optimize(model.net, set(model.param_to_grad.values()))
    for net in model.Proto(), optimized:
        train(model, net)  # whatever is loaded or compiled once is not to be counted
    (before, expected), (after, results) = train(model, model.Proto()), train(model, optimized)
    assert after < most * before
    np.testing.assert_equal(results, expected)


def test_kept_blobs_and_other_scopes_keep_their_names(model):
    kept = list(model.param_to_grad.values())
    assert memonger.share_grad_blobs(model.net, ["s/loss"], kept, "other") == model.Proto()
    shared = memonger.share_grad_blobs(model.net, ["s/loss"], kept, "s", dont_share_blobs=["s/fc3_grad"])
    written = {name for op in shared.op for name in op.output}
    assert written >= {*kept, "s/fc3_grad", "s/tanh3"} and "s/fc4_grad" not in written


@pytest.mark.parametrize("optimize", [memonger.optimize_inference_fast, memonger.optimize_inference_for_dag])
def test_random_nets_keep_their_results(optimize):
    values = {name: np.random.default_rng(0).normal(0, 0.5, (SIZE, SIZE)) for name in INPUTS}
    values |= {"bias": np.ones(SIZE), "ids": np.array([2, 0, 2]), "lengths": np.array([2, 0, 1], np.int32)}
    renamed = 0
    for seed in range(60):
        net, losses = random_net(random.Random(seed), overwrites=False)
        gradients = net.AddGradientOperators(losses)
        kept = [*losses, *(gradients[x] for x in INPUTS if isinstance(gradients.get(x), core.BlobReference))]
        results = []
        for proto in net.Proto(), optimize(optimize(net, kept), kept):
            workspace.ResetWorkspace()
            for name, value in values.items():
                workspace.FeedBlob(name, value)
            workspace.RunNetOnce(proto)
            results.append(workspace.FetchBlobs(kept))
        np.testing.assert_equal(*results)
        renamed += proto != net.Proto()
    assert renamed > 10  # or the comparison would say little


def test_branches_and_devices_share_only_where_they_should():
    net = core.Net("branches")
    for branch in "ab":
        net.Relu(net.Relu("x", branch), branch + "_out")
    assert wiring(memonger.optimize_inference_fast(net.Proto(), []))[2] == "Relu x -> __m0_shared"
    assert memonger.optimize_inference_for_dag(net, ["x"]) == net.Proto()
    net.Proto().op[2].device_option.CopyFrom(core.DeviceOption(1))
    assert memonger.optimize_inference_fast(net.Proto(), []) == net.Proto()


def test_blobs_that_outlast_their_last_reader_are_left_alone():
    net = core.Net("stateful")
    net.Relu(net.Alias(net.Relu("x", "a"), "view"), "b")
    net.Relu(net.Accumulate("x", "total"), "c")
    net.Relu(net.Relu("x", "inner_input"), "d")
    net.add_operator("If", "x", [], then_net=core.Net("then").Relu("inner_input").Net().Proto())
    net.Relu(net.Relu("x", "free"), "e")
    assert [op.input for op in memonger.release_blobs_when_used(net, []).op if op.type == "Free"] == [["free"]]


def test_estimating_memory():
    net = core.Net("chain")
    net.Relu("x", "a").Tanh([], "b").Relu([], "c")
    shapes, types = {name: [5] for name in "xabc"}, dict.fromkeys("xabc", core.DataType.FLOAT)
    freeing = memonger.release_blobs_when_used(net.Proto(), [])
    assert memonger.estimate_memory_usage([net], shapes, types, core.DeviceOption(0))[:2] == (60, 60)
    assert memonger.estimate_memory_usage([freeing], shapes, types, core.DeviceOption(0)) == (
        20,
        40,
        {"Relu": 40, "Tanh": 20},
    )
