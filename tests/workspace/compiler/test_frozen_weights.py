"""A served net's products, with the maps that are joined to them, give the interpreter's results."""

import gc
import tracemalloc

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.twins import forbid_planning

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape, np.float32)


class Served:
    def __init__(self):
        self.init, self.net = core.Net("init"), core.Net("served")

    def weights(self, *shape):
        return self.init.Const(floats(*shape) / np.float32(np.prod(shape[1:])) ** 0.5)

    def giving(self, *outputs):
        self.net.Proto().external_output[:] = map(str, outputs)
        with workspace.engine("compiler"):
            self.compiled = workspace.Predictor(self.init, self.net)
        with workspace.engine("interpreter"):
            self.interpreted = workspace.Predictor(self.init, self.net)
        return self

    def check(self, **inputs):
        for found, wanted in zip(self.compiled.run(inputs), self.interpreted.run(inputs), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("terms", "columns"), [(5, 3), (40, 70), (300, 144), (530, 192)])
def test_a_layer_with_its_residual_and_activation_is_one_launch(terms, columns):
    model = Served()
    layer = model.net.FC(["x", model.weights(columns, terms), model.weights(columns)])
    scaled = model.net.Mul([model.net.Add([layer, "residual"]), "of_each_row"])
    model.giving(model.net.Relu(scaled))
    for rows in (7, 2, 3, 5, 9, 11, 12, 49, 300, 601):
        model.check(x=floats(rows, terms), residual=floats(rows, columns), of_each_row=floats(rows, 1))
    assert "[product]" in str(model.compiled)
    assert "map" not in str(model.compiled)


@pytest.mark.parametrize(("channels", "groups"), [(32, 1), (36, 3), (24, 24)])
def test_convolutions_write_into_padded_and_joined_images(channels, groups):
    model = Served()

    def layer(x, kernel):
        parameters = model.weights(channels, channels // groups, kernel, kernel), model.weights(channels)
        return model.net.Conv([x, *parameters], kernel=kernel, pad=kernel // 2, group=groups)

    stem = model.net.Relu(layer("x", 1))
    inner = model.net.Clip(layer(model.net.Relu(layer(stem, 3)), 3), min=-1.0, max=1.0)
    both = [model.net.Add([inner, stem]), model.net.Tanh(layer(stem, 1))]
    joined, _ = model.net.Concat(both, ["joined", "sizes"], axis=1)
    model.giving(layer(model.net.Slice(joined, starts=[0, 8, 0, 0], ends=[-1, 8 + channels, -1, -1]), 1))
    for shape in (1, 13, 14), (3, 15, 10), (2, 9, 18):
        x = floats(shape[0], channels, *shape[1:])
        model.check(x=x)
        x[0, 1, -1, -1], x[0, 3, 2, 4] = np.inf, np.nan
        model.check(x=x)


def attention(width=64):
    model = Served()
    queries, keys, values = (model.net.FC(["x", model.weights(width, width), model.weights(width)]) for _ in range(3))
    scores = model.net.Softmax(model.net.MatMul([queries, keys], trans_b=1))
    return model.giving(model.net.MatMul([scores, values]))


def test_a_new_length_needs_no_new_plan():
    model = attention()
    for length in (9, 23):
        model.check(x=floats(length, 64))
    with forbid_planning():
        for length in (3, 16, 17, 32, 33, 48, 63):
            model.check(x=floats(length, 64))


def test_another_plan_packs_no_weights_again():
    model = Served()
    model.giving(model.net.FC(["x", model.init.GaussianFill([], "w", shape=[2048, 2048]), model.weights(2048)]))
    model.compiled.run([floats(4, 2048)])
    tracemalloc.start()
    try:
        model.compiled.run([floats(7, 2048)])
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 2048 * 2048
    finally:
        tracemalloc.stop()
