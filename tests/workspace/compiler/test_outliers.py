"""A NaN, an infinity or a huge value changes only the results whose windows hold it, compiled or not."""

import numpy as np
import pytest

import workspace
from netbuilder import core

OUTLIERS = [np.nan, np.inf, -np.inf, 3e4, -1e12, 1e30]
PLACES = [(0, 0), (0, 9), (5, 6), (8, 11), (-1, -1)]


def images(rng, channels, count=3):
    return rng.standard_normal((count, 18, 21, channels), np.float32)


def assert_alike(got, expected):
    """Each vector of channels is judged by its own size, so that an outlier excuses nothing beside it."""
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(got[~finite], expected[~finite])
    sizes = np.abs(np.where(finite, expected, 0)).max(axis=-1, keepdims=True)
    assert (np.abs(got[finite] - expected[finite]) <= 1e-4 * np.broadcast_to(sizes, got.shape)[finite]).all()


def predictors(w, b):
    init, net = core.Net("init"), core.Net("served")
    net.Conv(["x", init.Const(w, "w"), init.Const(b, "b")], "y", kernel=3, pad=1, order="NHWC").Relu([], "z")
    net.Proto().external_output[:] = ["y", "z"]
    for engine in "compiler", "interpreter":
        with workspace.engine(engine):
            predictor = workspace.Predictor(init, net)
        yield predictor


@pytest.mark.parametrize("outlier", OUTLIERS)
@pytest.mark.parametrize("name", ["x", "w"])
def test_in_a_predictor(name, outlier):
    rng = np.random.default_rng(0)
    for row, column in PLACES:
        x, w = images(rng, 19), rng.standard_normal((70, 3, 3, 19), np.float32)
        if name == "x":
            x[1, row, column, 18] = outlier
        else:
            w[69, row % 3, column % 3, 18] = outlier
        compiled, interpreted = (each.run({"x": x}) for each in predictors(w, rng.standard_normal(70, np.float32)))
        for got, expected in zip(compiled, interpreted):
            assert_alike(got, expected)


@pytest.mark.parametrize("outlier", OUTLIERS)
@pytest.mark.parametrize("name", ["x", "w", "dy"])
def test_in_both_gradients(name, outlier):
    rng, net = np.random.default_rng(0), core.Net("backward")
    net.ConvGradient(["x", "w", "dy"], ["dw", "db", "dx"], kernel=3, pad=1, order="NHWC")
    for row, column in PLACES:
        blobs = {"x": images(rng, 70), "w": rng.standard_normal((19, 3, 3, 70), np.float32), "dy": images(rng, 19)}
        blobs["dy"][1, 4] = 0  # as a Relu leaves it, which hides the pixels there from some weights
        _, height, width, _ = blobs[name].shape
        blobs[name][1, row % height, column % width, -1] = outlier
        results = []
        for engine in "compiler", "interpreter":
            for blob, value in blobs.items():
                workspace.FeedBlob(blob, value)
            with workspace.engine(engine):
                workspace.RunNetOnce(net)
            results.append(workspace.FetchBlobs(["dw", "dx"]))
        for got, expected in zip(*results):
            assert_alike(got, expected)


def test_a_blank_background_stays_exact_beside_an_object():
    rng = np.random.default_rng(0)
    x = images(rng, 16)
    x[:, :, :10] = 0
    for predictor in predictors(rng.standard_normal((16, 3, 3, 16), np.float32), np.zeros(16, np.float32)):
        assert not predictor.run({"x": x})[0][:, :, :9].any()


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
@pytest.mark.parametrize("pad", [0, 1])
def test_the_maximum_of_a_masked_window_is_minus_infinity(engine, pad):
    net = core.Net("pooled")
    net.MaxPool("x", "y", kernel=2, pad=pad)
    workspace.FeedBlob("x", np.full((1, 2, 3, 3), -np.inf, np.float32))
    with workspace.engine(engine):
        workspace.RunNetOnce(net)
    assert (workspace.FetchBlob("y") == -np.inf).all()


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
def test_the_maximum_of_an_empty_window_is_the_lowest_number_as_in_caffe2(engine):
    net, lowest = core.Net("pooled"), np.finfo(np.float32).min
    net.MaxPool("x", "y", kernel=1, stride=2, legacy_pad=3, order="NHWC")
    workspace.FeedBlob("x", np.ones((1, 2, 2, 1), np.float32))
    with workspace.engine(engine):
        workspace.RunNetOnce(net)
    assert workspace.FetchBlob("y").ravel().tolist() == [1, lowest, lowest, lowest]
