"""A small DLRM with every kind of look-up, and its training in one process on the whole batch."""

import functools
import zlib

import numpy as np

import brew
import workspace
from netbuilder import core, model_helper, optimizer
from netbuilder.training import schedules

STEPS, BATCH, WIDTH = 20, 12, 4
TABLES = {"summed": 40, "weighted": 23, "twice": 17, "gathered": 9}
BAGS = {"summed": "summed", "weighted": "weighted", "first": "twice", "second": "twice"}  # feature: table
TOLERANCE = {"rtol": 0, "atol": 1e-5}


def decay():
    return schedules.piecewise_decay([4, 9, 15], [1.0, 0.5, schedules.Policy("inv", gamma=0.1, power=1), 0.1])


OPTIMIZERS = {
    "sgd": lambda model: optimizer.build_sgd(model, 0.3, policy=decay()),
    "adagrad": lambda model: optimizer.build_adagrad(model, 0.05, policy=decay()),
    "clipped_momentum": lambda model: optimizer.build_sgd(model, 0.1, momentum=0.5, max_gradient_norm=0.3),
    "adam": lambda model: optimizer.build_adam(model, 0.01, epsilon=1e-4, sparse_dedup_aggregator="sum"),
}


def _fill(name, shape, salt):
    values = np.random.default_rng([zlib.crc32(name.encode()), salt]).uniform(-0.5, 0.5, shape)
    return "GivenTensorFill", {"values": values.astype("f4")}


def _layer(model, x, name, inputs, outputs, salt):
    weights, biases = _fill(name, (outputs, inputs), salt), _fill(name, (outputs,), salt)
    return brew.fc(model, x, name, inputs, outputs, weights, biases)


def add_forward(model, loss_scale=1.0, salt=0, table_salt=0):
    """Ranks that pass a salt start from other values than rank 0, until those are broadcast."""
    net, tables = model.net, {}
    for name, rows in TABLES.items():
        values = _fill(name, (rows, WIDTH), table_salt)[1]
        tables[name] = model.param_init_net.GivenTensorFill([], name, shape=[rows, WIDTH], **values)
        model.AddParameter(tables[name])
    bottom = brew.tanh(model, _layer(model, "dense", "bottom", 3, WIDTH, salt), "bottom_tanh")
    attention = net.FlattenToVec(_layer(model, "id_features", "attention", 2, 1, salt), "id_weights")
    vectors = [
        bottom,
        net.Tanh(net.SparseLengthsSum([tables["summed"], "summed_ids", "summed_lengths"], "sum"), "sum_tanh"),
        net.SparseLengthsWeightedSum(
            [tables["weighted"], attention, "weighted_ids", "weighted_lengths"], "weighted_sum", grad_on_weights=1
        ),
        net.SparseLengthsMean([tables["twice"], "first_ids", "first_lengths"], "mean"),
        net.SparseLengthsSum([tables["twice"], "second_ids", "second_lengths"], "other_sum"),
        net.Gather([tables["gathered"], "gathered_ids"], "rows"),
    ]
    stacked = brew.concat(model, vectors, "stacked", axis=1, add_axis=1)
    products = net.Flatten(net.BatchMatMul([stacked, stacked], "products", trans_b=1), "flat")
    joined = brew.concat(model, [bottom, products], "joined", axis=1)
    hidden = brew.tanh(model, _layer(model, joined, "top", WIDTH + len(vectors) ** 2, 8, salt), "top_tanh")
    losses = net.SigmoidCrossEntropyWithLogits([_layer(model, hidden, "logit", 8, 1, salt), "clicked"], "losses")
    return [net.Scale(net.AveragedLoss(losses, "mean_loss"), "loss", scale=loss_scale)]


def batch(step, part=0, parts=1):
    """One of `parts` equal shares of a step's examples. Bags are empty or repeat ids, and their sizes vary."""
    random, mine = np.random.default_rng(step), slice(BATCH * part // parts, BATCH * (part + 1) // parts)
    dense = random.standard_normal((BATCH, 3)).astype("f4")
    blobs = {"dense": dense[mine], "clicked": (dense[mine, :1] > 0).astype("f4")}
    blobs["gathered_ids"] = random.integers(TABLES["gathered"], size=BATCH, dtype="i4")[mine]
    for feature, table in BAGS.items():
        lengths = random.integers(4, size=BATCH, dtype="i4")
        span = slice(lengths[: mine.start].sum(), lengths[: mine.stop].sum())
        blobs[f"{feature}_lengths"] = lengths[mine]
        blobs[f"{feature}_ids"] = random.integers(TABLES[table], size=lengths.sum())[span]
        if feature == "weighted":
            blobs["id_features"] = random.standard_normal((lengths.sum(), 2)).astype("f4")[span]
    return blobs


def feed(blobs, prefix="", device=None):
    for name, value in blobs.items():
        workspace.FeedBlob(f"{prefix}{name}", value, device)


def plain_model(optimizer_name, **salts):
    model = model_helper.ModelHelper("dlrm")
    model.AddGradientOperators(add_forward(model, **salts))
    OPTIMIZERS[optimizer_name](model)
    return model


@functools.cache
def trained_alone(optimizer_name):
    """Each parameter and accumulator after `STEPS` steps."""
    with workspace.WorkspaceGuard("alone"), core.DeviceScope(core.DeviceOption(0)):
        workspace.ResetWorkspace()
        model = plain_model(optimizer_name)
        workspace.RunNetOnce(model.param_init_net)
        start = workspace.FetchBlobs(model.params)
        workspace.CreateNet(model.net, input_blobs=batch(0))
        for step in range(STEPS):
            feed(batch(step))
            workspace.RunNet(model.net)
        assert all(abs(workspace.FetchBlob(p) - before).max() > 1e-3 for p, before in zip(model.params, start))
        return {str(blob): workspace.FetchBlob(blob) for blob in (*model.params, *optimizer.state_blobs(model))}
