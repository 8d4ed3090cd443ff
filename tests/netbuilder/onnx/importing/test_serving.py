"""A prepared model is served as a Predictor is."""

import numpy as np
import pytest

import workspace
from netbuilder.onnx import backend
from operators import NetError
from tests.netbuilder.onnx.importing.graphs import one_node, onnxruntime_outputs, parsed

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape, np.float32) / 4


def compiled(model):
    with workspace.engine("compiler"):
        return backend.prepare(model)


def test_its_workspace_shows_every_blob_and_takes_new_weights():
    x, w = floats(3, 8), floats(8, 8)
    prepared = compiled(parsed("m (float[N, 8] x) => (float[N, 8] y) { h = MatMul(x, w) y = Relu(h) }", w=w))
    prepared.run(x)
    np.testing.assert_allclose(prepared.workspace.fetch_blob("h"), x @ w, atol=1e-6)
    prepared.workspace.feed_blob("w", -w)
    np.testing.assert_allclose(prepared.run(x).y, np.maximum(x @ -w, 0), atol=1e-6)


@pytest.mark.parametrize(("cell", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_a_standard_cell_runs_in_the_native_loop(cell, gates):
    weights = [floats(1, gates * 8, 5), floats(1, gates * 8, 8), floats(1, gates * 16)]
    model, _ = one_node(cell, 14, [floats(1, 1, 5), *weights], 2, hidden_size=8)
    prepared = compiled(model)
    for steps in (4, 7, 4):
        feeds = {"x0": floats(steps, 2, 5)}
        for found, wanted in zip(prepared.run(feeds), onnxruntime_outputs(model, feeds), strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-6)
    assert "its loop is native" in str(prepared)
    assert "Squeeze(x2" not in str(prepared)  # the weights are arranged once
    assert f'"{cell}Unit"' in str(prepared.predict_net)


def test_a_length_past_the_sequence_is_refused():
    model, feeds = one_node("RNN", 14, [floats(3, 2, 5), floats(1, 4, 5), floats(1, 4, 4), None, np.int32([1, 4])])
    with pytest.raises(NetError, match="holds 4"):
        backend.prepare(model).run(feeds)


def test_weights_that_a_length_selects_follow_the_length():
    text = """m (float[N, 8] x) => (float[N, 8] y) {
        start = Shape<end = 1>(x)
        end = Add(start, eight)
        chosen = Slice(w, start, end)
        squashed = Tanh(chosen)
        y = MatMul(x, squashed)
    }"""
    prepared = compiled(parsed(text, w=(w := floats(40, 8)), eight=np.int64([8])))
    for length in (3, 4, 5, 9):
        x = floats(length, 8)
        np.testing.assert_allclose(prepared.run(x).y, x @ np.tanh(w[length : length + 8]), atol=1e-6)
