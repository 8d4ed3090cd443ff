"""A predictor folds batch norms, packs its weights and shares buffers, and still gives the plain net's results."""

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, model_helper
from tests.support.twins import Twins


def residual_model(order, in_place):
    model = model_helper.ModelHelper("served", arg_scope={"order": order})

    def layer(blob, name, inputs, kernel, **options):
        brew.conv(model, blob, name, inputs, 20, kernel, pad=kernel // 2, **options)
        return brew.spatial_bn(model, name, name if in_place else name + "_bn", 20, is_test=True)

    blob = brew.relu(model, layer("data", "stem", 3, 5), "stem_relu")
    for block in "ab":
        inner = brew.relu(model, layer(blob, block + "1", 20, 1, no_bias=True), block + "1_relu")
        inner = layer(inner, block + "2", 20, 3, group=2 if block == "b" else 1)
        blob = brew.relu(model, brew.sum(model, [inner, blob], block), block + "_relu")
    brew.fc(model, brew.max_pool(model, blob, "pool", kernel=4, stride=4), "scores", 20 * 6 * 6, 37)
    workspace.RunNetOnce(model.param_init_net)
    rng, init = np.random.default_rng(0), core.Net("init")
    for name in map(str, model.GetAllParams()):
        value = workspace.FetchBlob(name)
        value = rng.uniform(0.5, 1.5, value.shape).astype("float32") if value.ndim == 1 else value
        workspace.FeedBlob(name, value)
        init.Const(value, name)
    return init, model.net


def images(count, order):
    x = np.random.default_rng(count).standard_normal((count, 24, 24, 3), np.float32)
    return x.transpose(0, 3, 1, 2) if order == "NCHW" else x


def check(predictor, net, inputs):
    twins = Twins(net, {name: workspace.FetchBlob(name) for name in workspace.Blobs()} | inputs)
    twins.interpret()
    twins.check(dict(zip(net.Proto().external_output, predictor.run(inputs), strict=True)))
    for name, value in twins.tensors().items():
        workspace.FeedBlob(name, value)


def served(init, net, *outputs):
    net.AddExternalOutput(*outputs)
    with workspace.engine("compiler"):
        return workspace.Predictor(init, net)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("order", ["NCHW", "NHWC"])
def test_results_at_changing_batch_sizes(order, in_place):
    init, net = residual_model(order, in_place)
    predictor = served(init, net, "scores")
    for count in (3, 3, 3, 7, 1, 3):
        check(predictor, net, {"data": images(count, order)})
    assert "SpatialBN" not in str(predictor)


def test_an_inner_blob_that_is_an_output_is_neither_folded_nor_overwritten():
    init, net = residual_model("NCHW", in_place=False)
    predictor = served(init, net, "scores", "a1", "a")
    for _ in range(3):
        check(predictor, net, {"data": images(3, "NCHW")})
    assert str(predictor).count("SpatialBN") == 1


@pytest.mark.parametrize("name", ["stem_bn_riv", "a1_w", "scores_w"])
def test_a_parameter_can_still_be_fed(name):
    init, net = residual_model("NCHW", in_place=False)
    predictor, data = served(init, net, "scores"), {"data": images(3, "NCHW")}
    for inputs in (data, data | {name: workspace.FetchBlob(name) * 2}, data | {name: workspace.FetchBlob(name)}, data):
        check(predictor, net, inputs)


def test_state_that_the_net_updates_carries_over():
    init, net = core.Net("init"), core.Net("counting")
    init.ConstantFill([], "total", shape=[200, 200])
    net.Add(["total", net.Relu("x", "positive")], "total").Tanh([], "squashed").Scale([], "y", scale=2.0)
    workspace.RunNetOnce(init)
    predictor = served(init, net, "y")
    for _ in range(3):
        check(predictor, net, {"x": np.full((200, 200), 0.25, np.float32)})


def test_a_branch_reads_new_random_numbers_and_new_values_of_the_workspace():
    init, net, branch = core.Net("init"), core.Net("branching"), core.Net("branch")
    weights, yes = init.ConstantFill([], "w", shape=[3], value=2.0), init.Const(np.array(True), "yes")
    first = net.Relu("x")
    branch.Sum([net.Sqr(weights), net.Sqr("shared")], "total")
    branch.Copy(net.UniformFill(weights), "noise")
    net.If([yes, first], ["total", "noise"], then_net=branch.Proto())
    workspace.FeedBlob("shared", np.zeros(3, np.float32))
    predictor, noises = served(init, net, "total", "noise"), set()
    for value in range(3):
        workspace.FeedBlob("shared", np.full(3, value, np.float32))
        total, noise = predictor.run({"x": np.ones(1, np.float32)})
        assert total.tolist() == [4 + value**2] * 3
        noises.add(noise.tobytes())
    assert len(noises) == 3
    assert "Sqr(w)" not in str(predictor)
