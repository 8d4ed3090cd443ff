"""A small model with a table and two layers, and a loop that trains it."""

import numpy as np

import brew
import workspace
from netbuilder import core, optimizer
from netbuilder.modeling.initializers import Initializer
from netbuilder.modeling.model_helper import ModelHelper

OPTIMIZERS = {
    "sgd": optimizer.SgdOptimizer,
    "momentum": lambda **more: optimizer.SgdOptimizer(momentum=0.9, **more),
    "multi_precision": lambda **more: optimizer.MultiPrecisionSgdOptimizer(momentum=0.9, **more),
    "fp16_sgd": optimizer.FP16SgdOptimizer,
    "adagrad": optimizer.AdagradOptimizer,
    "adam": optimizer.AdamOptimizer,
    "adadelta": optimizer.AdadeltaOptimizer,
    "wngrad": optimizer.WngradOptimizer,
    "storm": optimizer.StormOptimizer,
    "ftrl": optimizer.FtrlOptimizer,
    "gftrl": optimizer.GFtrlOptimizer,
    "rms_prop": optimizer.RmsPropOptimizer,
    "yellowfin": optimizer.YellowFinOptimizer,
}
DENSE_ONLY = ("fp16_sgd", "gftrl", "rms_prop", "yellowfin")
SHAPES = {"table": (7, 3), "low_w": (4, 3), "low_b": (4,), "top_w": (2, 4), "top_b": (2,)}


def make_model(sparse=True):
    workspace.ResetWorkspace()
    model = ModelHelper("small")
    table = model.create_param("table", SHAPES["table"], Initializer("ConstantFill"))
    rows = model.net.Gather([table, "ids"], "rows", dense_gradient=not sparse)
    top = brew.fc(model, brew.tanh(model, brew.fc(model, rows, "low", 3, 4), "hidden"), "top", 4, 2)
    return model, model.net.SquaredL2Distance([top, "goal"], "gap").AveragedLoss([], "loss")


def initial_values():
    rng = np.random.default_rng(1)
    return {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in SHAPES.items()}


def start(model, device=None):
    workspace.RunNetOnce(model.param_init_net)
    for name, value in initial_values().items():
        workspace.FeedBlob(name, value, device)
    workspace.CreateNet(model.net, input_blobs=["ids", "goal"])


def advance(model, steps, device=None):
    for step in steps:
        rng = np.random.default_rng(step)
        workspace.FeedBlob("ids", rng.integers(0, 6, 9), device)
        workspace.FeedBlob("goal", rng.uniform(-1, 1, (9, 2)).astype(np.float32), device)
        workspace.RunNet(model.net)
    return {name: workspace.FetchBlob(name) for name in SHAPES}


def train(model, steps=4, device=None):
    start(model, device)
    return advance(model, range(steps), device)


def trained_by(opt, sparse=True, steps=4, **options):
    model, loss = make_model(sparse)
    opt.minimize(model, loss, **options)
    return train(model, steps)


def moved(weights):
    return {name for name, value in initial_values().items() if not np.array_equal(value, weights[name])}


def assert_same(found, expected, tolerance=0.0):
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], tolerance, tolerance, equal_nan=False, err_msg=name)


def op_types(net):
    return [op.type for op in net.Proto().op]


def one_parameter(values, gradient, fill="GivenTensorFill"):
    """A model whose parameter `w` has a fixed gradient."""
    model = ModelHelper("one")
    shape = np.shape(values)
    w = model.create_param("w", shape, Initializer(fill, values=np.ravel(values).astype(float)))
    model.param_init_net.add_operator(fill, [], "slope", shape=shape, values=np.ravel(gradient).astype(float))
    return model, model.net.SumElements(model.net.Mul([w, core.BlobReference("slope")], "terms"), "loss")


def run(model, steps=1):
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net, steps)
    return workspace.FetchBlob("w")
