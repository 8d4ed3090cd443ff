"""DLRM for inference, and as one step of training."""

import numpy as np
import onnx
import pytest

import brew
import netbuilder.onnx
import workspace
from netbuilder import core, model_helper, optimizer
from tests.support.exporting import assert_same_as_net, exported, feed, kinds, normal, run, session

ROWS, WIDTH = (11, 5, 40), 4


def build():
    model = model_helper.ModelHelper("dlrm")
    vectors = [brew.relu(model, brew.fc(model, "dense", "bottom", 3, WIDTH), "bottom")]
    for i, (rows, kind) in enumerate(zip(ROWS, ("SparseLengthsSum", "SparseLengthsMean", "SparseLengthsSum"))):
        table = model.param_init_net.UniformFill([], f"table{i}", shape=[rows, WIDTH], min=-1.0, max=1.0)
        model.AddParameter(table)
        vectors.append(getattr(model.net, kind)([table, f"ids{i}", f"lengths{i}"], f"bag{i}"))
    pairs = model.param_init_net.Const(np.flatnonzero(np.tri(len(vectors), k=-1)).astype(np.int32), "pairs")
    stacked = brew.concat(model, vectors, "stacked", axis=1, add_axis=1)
    products = model.net.Flatten(model.net.BatchMatMul([stacked, stacked], "products", trans_b=1), "flat")
    features = brew.concat(model, [vectors[0], model.net.BatchGather([products, pairs], "distinct")], "all", axis=1)
    click = model.net.Sigmoid(brew.fc(model, features, "top", WIDTH + 6, 1), "click")
    model.AddGradientOperators(
        [model.net.AveragedLoss(model.net.SquaredL2Distance([click, "target"], "errors"), "loss")]
    )
    model.param_init_net.set_rand_seed(1)
    return model


def batch(size, longest=4):
    """The first bag is empty, and so are all of the last table's. Ids repeat."""
    random = np.random.default_rng(size)
    inputs = {"dense": normal(size, 3), "target": random.random((size, 1), np.float32)}
    for i, rows in enumerate(ROWS):
        lengths = random.integers(0, longest + 1, size, np.int32) * (np.arange(size) > 0) * (i < 2)
        inputs |= {
            f"lengths{i}": lengths.astype(np.int32),
            f"ids{i}": random.integers(0, rows, lengths.sum(), np.int32),
        }
    return inputs


def written_out_sgd(model):
    one = model.param_init_net.ConstantFill([], "one", shape=[1], value=1.0)
    rate = model.net.LearningRate(brew.iter(model, "step"), "rate", base_lr=-0.1, policy="inv", gamma=0.1, power=0.75)
    for parameter, gradient in model.param_to_grad.items():
        if hasattr(gradient, "indices"):
            model.net.ScatterWeightedSum([parameter, one, gradient.indices, gradient.values, rate], parameter)
        else:
            model.net.WeightedSum([parameter, one, gradient, rate], parameter)


def row_wise_adagrad(model):
    for i in range(len(ROWS)):
        model.get_param_info(core.BlobReference(f"table{i}")).optimizer = optimizer.AdagradOptimizer(0.1, rowWise=True)
    optimizer.build_adagrad(model, 0.1)


OPTIMIZERS = {
    "written out": written_out_sgd,
    "sgd": lambda model: optimizer.build_sgd(model, 0.1, policy="step", stepsize=2, gamma=0.5),
    "momentum": lambda model: optimizer.build_sgd(model, 0.1, momentum=0.9, nesterov=1),
    "clipped sgd": lambda model: optimizer.build_sgd(model, 0.1, max_gradient_norm=0.01),
    "adagrad": lambda model: optimizer.build_adagrad(model, 0.1),
    "row-wise adagrad": row_wise_adagrad,
    "adam": lambda model: optimizer.build_adam(model, 0.01, epsilon=1e-4),
}


def trained(name):
    model = build()
    OPTIMIZERS[name](model)
    workspace.RunNetOnce(model.param_init_net)
    feed(batch(6))
    workspace.RunNetOnce(model.net)
    return model


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_steps_that_feed_each_other_give_our_weights(name, tmp_path):
    model = trained(name)
    netbuilder.onnx.export(model, tmp_path / "step.onnx", training=True)
    running, state = session(tmp_path / "step.onnx"), {}
    assert {value.name for value in running.get_inputs()} == set(batch(1))
    before = workspace.FetchBlob("table0")
    for size in (9, 1, 30):
        results = run(running, batch(size) | state)
        feed(batch(size))
        workspace.RunNetOnce(model.net)
        for output, got in results.items():
            want = workspace.FetchBlob(output.removesuffix("_updated"))
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6, err_msg=output, strict=True)
        assert [output for output in results if not output.endswith("_updated")] == ["loss"]
        state = {output.removesuffix("_updated"): x for output, x in results.items() if output != "loss"}
    assert state.keys() >= set(map(str, model.params))
    assert not np.array_equal(state["table0"], before)


@pytest.mark.parametrize("size", [0, 1, 13])
def test_predictions_at_other_batch_sizes(size, tmp_path):
    model = trained("adagrad")
    netbuilder.onnx.export(model, tmp_path / "model.onnx", outputs="click")
    running = session(tmp_path / "model.onnx")
    assert {value.name for value in running.get_inputs()} == set(batch(1)) - {"target"}
    assert list(assert_same_as_net(running, model.net, batch(size))) == ["click"]


def test_weights_that_value_info_lists_may_be_fed_or_left_out():
    """As dlrm_s_caffe2.py calls it: the weights are in the workspace and in value_info, and `pairs` in neither net."""
    model = trained("written out")
    listed = batch(6) | {str(name): workspace.FetchBlob(name) for name in model.params}
    running = session(exported(model.net, listed))
    assert_same_as_net(running, model.net, batch(3))
    current = {value.name: workspace.FetchBlob(value.name) for value in running.get_overridable_initializers()}
    assert_same_as_net(running, model.net, batch(5) | current)


def test_long_bags_are_summed_without_the_scatter_that_races(tmp_path):
    model = trained("written out")
    netbuilder.onnx.export(model, tmp_path / "step.onnx", training=True)
    assert "ScatterND" not in kinds(onnx.load(tmp_path / "step.onnx"))
    assert_same_as_net(session(tmp_path / "step.onnx"), model.net, batch(8, longest=60))
