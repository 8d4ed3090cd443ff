"""Building and training the tests' models under data_parallel_model, on however many ranks there are."""

import functools

import numpy as np
from numpy.testing import assert_allclose

import brew
import workspace
from netbuilder import data_parallel_model, distributed, model_helper, optimizer
from netbuilder.distributed import rank, size
from tests.netbuilder.distributed import dlrm
from workspace.current import current

BY_ROWS = {"shard_embeddings": "rows", "split_above": 0}


def parallelized(forward, devices=(0,), gpu=False, build=data_parallel_model.Parallelize, **options):
    model = model_helper.ModelHelper("replicated")
    build(model, None, forward, devices=devices, cpu_device=not gpu, rendezvous=distributed.rendezvous(), **options)
    data_parallel_model.RunInitNet(model)
    return model


def parallel_dlrm(optimizer_name, **options):
    table_salt = 0 if options.get("shard_embeddings") else rank()
    forward = functools.partial(dlrm.add_forward, salt=rank(), table_salt=table_salt)
    return parallelized(forward, optimizer_builder_fun=dlrm.OPTIMIZERS[optimizer_name], **options)


def prefixes(model):
    return [f"{model._device_prefix}_{device}/" for device in model.GetDevices()]


def train(model, steps=range(dlrm.STEPS), batch=dlrm.batch, compiled=False, block=1):
    devices = prefixes(model)
    if compiled:
        current().net(model.net).compile_soon()
    for step in steps:
        for number, prefix in enumerate(devices):
            dlrm.feed(batch(step, rank() * len(devices) + number, size() * len(devices)), prefix)
        data_parallel_model.RunNet(model, block)


def whole(model, name):
    """A blob of the first device, with every rank's rows if it is split."""
    value, is_split = (
        workspace.FetchBlob(prefixes(model)[0] + name),
        prefixes(model)[0] + name in model._replicas.split_rows,
    )
    return np.concatenate(distributed.gather(value)) if is_split else value


def assert_equal_to(model, expected, absent=()):
    """Each blob that is here is near what was expected, and those that all ranks have are the same to the bit."""
    for name, value in expected.items():
        copies = (
            [name] if workspace.HasBlob(name) else list(filter(workspace.HasBlob, (p + name for p in prefixes(model))))
        )
        found = (
            [whole(model, name)] if model._replicas.split_rows.keys() & set(copies) else workspace.FetchBlobs(copies)
        )
        for each in found:
            assert_allclose(each, value, **dlrm.TOLERANCE, err_msg=name)
        everyones = [each.tobytes() for some in distributed.gather(np.array(found)) for each in some]
        assert len(set(everyones)) == 1, name
        assert found or name.startswith(tuple(absent)), name


def add_convnet(model, loss_scale=1.0):
    weights = "GivenTensorFill", {"values": np.random.default_rng(0).standard_normal((3, 2, 2, 2)).astype("f4")}
    x = brew.conv(model, "images", "conv", 2, 3, 2, weights, no_bias=True)
    x = brew.tanh(model, brew.spatial_bn(model, x, "low", 3, is_test=False), "tanh")
    x = model.net.Add([brew.spatial_bn(model, x, "high", 3, is_test=False), x], "residual")
    scores = model.net.Flatten(brew.average_pool(model, x, "pool", global_pooling=True), "scores")
    return [model.net.SoftmaxWithLoss([scores, "labels"], ["softmax", "loss"], scale=loss_scale)[1]]


def add_sgd(model):
    return optimizer.build_sgd(model, 0.2, momentum=0.5)


def images(step, part=0, parts=1):
    random = np.random.default_rng(step)
    whole = {
        "images": random.normal(0.5, 1, (12, 2, 3, 3)).astype("f4"),
        "labels": random.integers(3, size=12, dtype="i4"),
    }
    return {name: np.split(value, parts)[part] for name, value in whole.items()}


@functools.cache
def convnet_trained_alone(steps):
    with workspace.WorkspaceGuard("alone"):
        workspace.ResetWorkspace()
        model = model_helper.ModelHelper("convnet")
        model.AddGradientOperators(add_convnet(model))
        add_sgd(model)
        workspace.RunNetOnce(model.param_init_net)
        for step in range(steps):
            dlrm.feed(images(step))
            workspace.RunNetOnce(model.net)
        return {str(param): workspace.FetchBlob(param) for param in model.GetAllParams()}


def add_line(model, loss_scale):
    weights = "GivenTensorFill", {"values": np.float32([[0.5, -0.25, 0.125]])}
    distances = model.net.SquaredL2Distance([brew.fc(model, "dense", "line", 3, 1, weights), "clicked"], "distances")
    return [model.net.Scale(model.net.AveragedLoss(distances, "mean"), "loss", scale=loss_scale)]


def add_momentum_by_hand(model):
    rate = model.net.LearningRate(brew.iter(model, "step"), "rate", base_lr=0.3, policy="inv", gamma=0.1, power=1.0)
    for param in model.GetParams():
        gradient, moment = model.param_to_grad[param], model.param_init_net.ConstantFill(param, param + "_momentum")
        model.net.MomentumSGDUpdate([gradient, moment, rate, param], [gradient, moment, param], momentum=0.5)


def line_after_blocks(replicas, blocks, steps, rate, nesterov, reset):
    """BMUF written out in numpy: the weights, and then the bias."""
    model, momentum = np.array([0.5, -0.25, 0.125, 0]), 1 - 1 / replicas
    velocity, moments = np.zeros(4), np.zeros((replicas, 4))
    for block in range(blocks):
        local = np.tile(model, (replicas, 1))
        for step, replica in np.ndindex(steps, replicas):
            data = dlrm.batch(block, replica, replicas)
            x = np.c_[data["dense"], np.ones(len(data["dense"]))]
            gradient = x.T @ (x @ local[replica] - data["clicked"][:, 0]) / len(x) / replicas
            moments[replica] = 0.5 * moments[replica] + 0.3 / (1 + 0.1 * (block * steps + step + 1)) * gradient
            local[replica] -= moments[replica]
        before, velocity = velocity, momentum * velocity + rate * (local.mean(0) - model)
        model = model + velocity - nesterov * momentum * (velocity - before)
        moments *= not reset
    return {"line_w": model[None, :3], "line_b": model[3:]}


def assert_bmuf_follows_its_formula(devices, nesterov, **options):
    rule = {"block_learning_rate": 0.9, "nesterov": nesterov, "reset_momentum_sgd": nesterov}
    build = data_parallel_model.Parallelize_BMUF
    model = parallelized(
        add_line, devices, build=build, param_update_builder_fun=add_momentum_by_hand, **rule, **options
    )
    train(model, range(4), block=3)
    assert_equal_to(model, line_after_blocks(size() * len(devices), 4, 3, 0.9, nesterov, nesterov))
