"""Small training nets with awkward sizes, and batches for them."""

import numpy as np

import brew
from netbuilder import model_helper, optimizer
from netbuilder.modeling.initializers import Initializer

TABLES = (7, 1000, 3)
OPTIMIZERS = {
    "sgd": lambda model: optimizer.build_sgd(model, 0.1, policy="step", stepsize=2, gamma=0.9),
    "adagrad": lambda model: optimizer.build_adagrad(model, 0.05, epsilon=0.1),
    "merged adagrad": lambda model: optimizer.build_adagrad(model, 0.05, epsilon=0.1, sparse_dedup_aggregator="sum"),
    "adam": lambda model: optimizer.build_adam(model, 0.01, epsilon=0.1),
    "momentum": lambda model: optimizer.build_sgd(model, 0.05, momentum=0.9),
}


def dlrm(update="sgd", width=19, pooling="Sum", **options):
    model = model_helper.ModelHelper("dlrm")
    net = model.net
    features = [brew.relu(model, brew.fc(model, "dense", "bottom", 5, width), "bottom_relu")]
    for t, rows in enumerate(TABLES):
        table = model.create_param(f"table{t}", [rows, width], Initializer("UniformFill", min=-0.3, max=0.3))
        if update == "row-wise":
            model.get_param_info(table).optimizer = optimizer.AdagradOptimizer(0.05, epsilon=0.1, rowWise=True)
        inputs = [table, *[f"weights{t}"] * (pooling == "WeightedSum"), f"ids{t}", f"lengths{t}"]
        features.append(getattr(net, "SparseLengths" + pooling)(inputs, f"pooled{t}"))
    stacked, _ = net.Concat(features, ["stacked", "stacked_sizes"], axis=1, add_axis=1)
    products = net.BatchMatMul([stacked, stacked], "products", trans_b=1).Flatten([], "flat")
    pairs = model.param_init_net.Const([4, 8, 9, 12, 13, 14], "pairs")
    joined, _ = net.Concat(
        [features[0], net.BatchGather([products, pairs], "lower")], ["joined", "joined_sizes"], axis=1
    )
    hidden = brew.tanh(model, brew.fc(model, joined, "top", width + 6, 70), "top")
    click = brew.fc(model, hidden, "logit", 70, 1).Sigmoid([], "click").Clip([], "safe", min=0.01, max=0.99)
    loss = net.LabelCrossEntropy([click.MakeTwoClass([], "both"), "label"], "each").AveragedLoss([], "loss")
    model.AddGradientOperators([loss])
    if options:
        optimizer.build_sgd(model, 0.1, **options)
    else:
        OPTIMIZERS.get(update, OPTIMIZERS["sgd"])(model)
    model.param_init_net.set_rand_seed(1)
    return model


def dlrm_batch(rng, size, most=4, index_type=np.int64):
    batch = {"dense": rng.standard_normal((size, 5), np.float32), "label": rng.integers(0, 2, (size, 1), np.int32)}
    for t, rows in enumerate(TABLES):
        batch[f"lengths{t}"] = lengths = rng.integers(0, most + 1, size, np.int32)
        batch[f"ids{t}"] = rng.integers(0, rows, lengths.sum(), index_type)
        batch[f"weights{t}"] = rng.random(lengths.sum(), np.float32)
    return batch


def convnet(order="NCHW"):
    """Every activation is smooth or far from ties, so rounding cannot flip a branch between the two engines."""
    model = model_helper.ModelHelper("convnet", arg_scope={"order": order})

    def unit(blob, name, inputs, outputs, kernel, **window):
        blob = brew.conv(model, blob, name, inputs, outputs, kernel, no_bias=True, **window)
        return brew.spatial_bn(model, blob, name + "_bn", outputs, is_test=False)

    stem = brew.relu(model, unit("image", "stem", 3, 18, 3, pad=1), "stem_relu")
    block = brew.sum(model, [unit(stem, "body", 18, 18, 3, pad=1), stem], "block")
    brew.relu(model, block, block)
    down = brew.tanh(model, brew.conv(model, block, "down", 18, 7, 3, stride=2, pad=1), "down_tanh")
    pooled = brew.average_pool(model, brew.max_pool(model, down, "most", kernel=2, stride=1), "pooled", kernel=2)
    loss = model.net.SoftmaxWithLoss([brew.fc(model, pooled, "score", 7 * 3 * 2, 4), "label"], ["belief", "loss"])[1]
    model.AddGradientOperators([loss])
    optimizer.build_sgd(model, 0.01, momentum=0.9)
    model.param_init_net.set_rand_seed(1)
    return model


def image_batch(rng, size, order="NCHW"):
    shape = (size, 3, 9, 8) if order == "NCHW" else (size, 9, 8, 3)
    return {"image": rng.standard_normal(shape, np.float32), "label": rng.integers(0, 4, size, np.int32)}
