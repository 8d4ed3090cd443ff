"""Random graphs, with shared, in-place and overwritten blobs, against finite differences."""

import random

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators.core.errors import NetError
from tests.support.differentiable_nets import INPUTS, SIZE, random_net


def run(net, values):
    for name, value in values.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(net)


def dense(gradient):
    total = np.zeros((SIZE, SIZE))
    if isinstance(gradient, core.GradientSlice):
        np.add.at(total, workspace.FetchBlob(gradient.indices), workspace.FetchBlob(gradient.values))
    elif gradient is not None:
        total = workspace.FetchBlob(gradient)
    assert total.dtype == np.float64
    return total


def check(seed, overwrites):
    """Returns False if the graph overwrites a value that a gradient needs."""
    forward, losses = random_net(random.Random(seed), overwrites)
    net = forward.Clone("trained")
    try:
        gradients = net.AddGradientOperators(losses)
    except NetError as error:
        assert overwrites and "overwrites" in str(error)
        return False
    numbers = np.random.default_rng(seed)
    values = {name: numbers.normal(0, 0.5, (SIZE, SIZE)) for name in INPUTS}
    values |= {"bias": np.ones(SIZE), "ids": np.array([2, 0, 2]), "lengths": np.array([2, 0, 1], np.int32)}
    direction = {name: numbers.normal(size=(SIZE, SIZE)) for name in INPUTS}
    run(net, values)
    slope = sum((dense(gradients.get(name)) * direction[name]).sum() for name in INPUTS)

    def loss(distance):
        run(forward, values | {name: values[name] + distance * direction[name] for name in INPUTS})
        return sum(workspace.FetchBlob(name).sum() for name in losses)

    assert slope == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-5, abs=1e-6), f"seed {seed}:\n{net.Proto()}"
    return True


def test_shared_blobs():
    assert all(check(seed, overwrites=False) for seed in range(150))


def test_overwritten_blobs_give_the_right_gradient_or_an_error():
    assert sum(check(seed, overwrites=True) for seed in range(300)) > 150
