"""A small model with every kind of state, and the steps that tests take with it."""

import numpy as np

import brew
import workspace
from netbuilder import core, model_helper, optimizer

PARAMETERS = ["table", "hidden_w", "hidden_b", "norm_s", "norm_b", "norm_rm", "norm_riv", "score_w", "score_b"]


def build(device=None, width=48, ratio=0.3):
    model = model_helper.ModelHelper("learner")
    with core.DeviceScope(device or core.DeviceOption(0)):
        table = model.param_init_net.UniformFill([], "table", shape=[20, 40], min=-1.0, max=1.0)
        model.AddParameter(table)
        bags = model.net.SparseLengthsSum([table, "ids", "lengths"], "bags")
        h = brew.fc(model, bags, "hidden", 40, width)
        h, _ = model.net.Reshape(h, ["image", "old_shape"], shape=[-1, width, 1, 1])
        h = brew.relu(model, brew.spatial_bn(model, h, "norm", width, is_test=False), "active")
        h = brew.dropout(model, h, "thinned", ratio=ratio, is_test=False)
        _, loss = model.net.SoftmaxWithLoss([brew.fc(model, h, "score", width, 3), "label"], ["belief", "loss"])
        model.AddGradientOperators([loss])
        optimizer.build_adam(model, 0.01, policy="step", stepsize=2, gamma=0.9)
    return model


def start(create=True, **settings):
    workspace.ResetWorkspace()
    model = build(**settings)
    workspace.RunNetOnce(model.param_init_net)
    feed(0)
    if create:
        workspace.CreateNet(model.net)
    return model


def feed(step):
    random = np.random.default_rng(step)
    lengths = random.integers(0, 4, 16).astype(np.int32)
    workspace.FeedBlob("lengths", lengths)
    workspace.FeedBlob("ids", random.integers(0, 20, lengths.sum()))
    workspace.FeedBlob("label", random.integers(0, 3, 16).astype(np.int32))


def train(model, steps):
    """The bytes of every loss and, at the end, of every parameter."""
    seen = []
    for step in steps:
        feed(step)
        workspace.RunNet(model.net)
        seen.append(workspace.FetchBlob("loss").tobytes())
    return seen + [workspace.FetchBlob(name).tobytes() for name in PARAMETERS]


def everything():
    return {name: np.asarray(workspace.FetchBlob(name)).tobytes() for name in workspace.Blobs()}
