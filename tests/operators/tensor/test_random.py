"""Random operators: Caffe2's own numbers for random_seed=1, and the distributions."""

import tracemalloc

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.seeded_fills import NORMALS, RECORDED
from tests.support.tensor_runs import assert_same, floats, ints, longs, make, run


@pytest.mark.parametrize("kind, inputs, arguments, expected", RECORDED)
def test_a_seed_gives_caffe2s_numbers(kind, inputs, arguments, expected):
    found = run(kind, *inputs, **arguments)
    if expected.dtype.kind == "f":  # sines and logarithms differ between libraries in the last place
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7, strict=True)
    else:
        assert_same(found, expected)


@pytest.mark.parametrize("kind, inputs, arguments, expected", RECORDED)
def test_shapes_are_inferred(kind, inputs, arguments, expected):
    net = core.Net("net")
    net.Proto().op.append(make(kind, inputs, **arguments))
    assert workspace.InferShapesAndTypes([net])[0]["y0"] == list(expected.shape)


def test_the_stream_goes_on_from_run_to_run():
    net = core.Net("net")
    net.Proto().op.append(make("GaussianFill", [], shape=[3]))
    workspace.CreateNet(net)
    for expected in (NORMALS[:3], NORMALS[3:]):
        workspace.RunNet(net)
        np.testing.assert_allclose(workspace.FetchBlob("y0"), expected, rtol=1e-6, atol=1e-7)


def test_unseeded_fills_differ():
    for name in "ab":
        workspace.RunOperatorOnce(core.CreateOperator("UniformFill", [], name, shape=[8]))
    assert not np.array_equal(*workspace.FetchBlobs(["a", "b"]))


def test_a_large_fill_is_one_stream():
    words = np.random.RandomState(1).randint(0, 2**32, 150_001, np.uint32)
    assert_same(run("UniformFill", shape=[words.size]), floats(words % 2**24 / 2**24))


@pytest.mark.parametrize("kind", ["UniformFill", "GaussianFill", "UniformIntFill", "ConstantFill"])
def test_a_table_is_filled_without_temporaries_of_its_size(kind):
    run(kind, shape=[1])
    tracemalloc.start()
    try:
        workspace.RunOperatorOnce(make(kind, [], shape=[2**22]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 2**24 <= peak < 1.25 * 2**24


@pytest.mark.parametrize("kind, variance", [("XavierFill", 1 / (30 * 25)), ("MSRAFill", 2 / (80 * 25))])
def test_initialisers_scale_by_their_fan(kind, variance):
    assert run(kind, shape=[80, 30, 5, 5]).var() == pytest.approx(variance, rel=0.03)
    assert run(kind, shape=[0, 3]).shape == (0, 3)


def test_an_empty_interval_from_inputs_gives_no_rows():
    assert run("UniformIntFill", longs([2, 3]), ints(1), ints(0), input_as_shape=1).shape == (0, 3)


def test_unique_fill_can_exhaust_its_interval():
    found = run("UniqueUniformFill", floats([0] * 498), ints([3, 3, 7, 900]), min=0, max=499)
    assert sorted(found) == sorted(set(range(500)) - {3, 7})


def test_samples_follow_their_weights():
    weights = floats([0, 1, 0, 3, 0])
    values = np.tile(ints([5, 6, 7, 8, 9]), (4000, 1))
    indices, picked = run("WeightedSample", np.tile(weights, (4000, 1)), values, outputs=2)
    assert_same(picked, indices + 5)
    for drawn in (indices, run("WeightedMultiSampling", weights.cumsum(), values[:, :1])):
        assert drawn.shape == (4000, 1)
        np.testing.assert_allclose(np.bincount(drawn.ravel(), minlength=5) / 4000, weights / 4, rtol=0.1)
