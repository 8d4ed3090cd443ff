"""Embeddings, GELU and attention: against numpy, on both devices, and exported."""

import numpy as np
import onnxruntime
import pytest
from scipy import special

import brew
import netbuilder.onnx
import workspace
from netbuilder import core, model_helper, optimizer
from operators import NetError
from tests.support.gpus import gpu, gpus

RANDOM = np.random.default_rng(0)
INPUTS = {
    "ids": np.int64([4, 0, 4, 2, 1]),
    "lengths": np.int32([3, 0, 2]),
    "weights": np.float32([1, 2, 3, -1, 0.5]),
    "x": RANDOM.normal(size=(3, 4, 6)).astype("f"),
    "memory": RANDOM.normal(size=(3, 5, 2)).astype("f"),
}


def pooled(reduce, weights=1):
    bags = np.split(workspace.FetchBlob("y_w")[INPUTS["ids"]] * weights, [3, 3])
    return [reduce(bag, axis=0) if len(bag) else np.zeros(6) for bag in bags]


def attended(heads, memory="x", lengths=None, causal=False):
    def layer(name, x):
        return x @ workspace.FetchBlob(f"{name}_w").T + workspace.FetchBlob(f"{name}_b")

    rows = []
    for example, (x, source) in enumerate(zip(INPUTS["x"], INPUTS[memory])):
        if lengths:
            source = source[: INPUTS["lengths"][example]] if INPUTS["lengths"][example] else source[:1] * 0
        parts = (
            np.split(layer(f"y_{n}", of), heads, 1) for n, of in [("query", x), ("key", source), ("value", source)]
        )
        seen = np.tri(len(x), len(source), dtype=bool) | (not causal)
        mixed = [
            special.softmax(np.where(seen, q @ k.T / q.shape[1] ** 0.5, -np.inf), 1) @ v for q, k, v in zip(*parts)
        ]
        rows.append(layer("y", np.hstack(mixed)))
    return rows


def embedding(**options):
    return lambda model: brew.embedding(model, "ids", "y", 5, 6, **options)


def attention(heads, **options):
    return lambda model: brew.attention(model, "x", "y", 6, heads, **options)


ACROSS = {"memory": "memory", "lengths": "lengths"}
LAYERS = {
    "plain": (embedding(), lambda: workspace.FetchBlob("y_w")[INPUTS["ids"]]),
    "hashed": (embedding(hashed=True), lambda: workspace.FetchBlob("y_w")[workspace.FetchBlob("y_ids")]),
    "sum": (embedding(lengths="lengths"), lambda: pooled(np.sum)),
    "mean": (embedding(lengths="lengths", pooling="mean"), lambda: pooled(np.mean)),
    "max": (embedding(lengths="lengths", pooling="max"), lambda: pooled(np.max)),
    "weighted": (embedding(lengths="lengths", weights="weights"), lambda: pooled(np.sum, INPUTS["weights"][:, None])),
    "gelu": (
        lambda model: brew.gelu(model, brew.fc(model, "x", "h", 6, 6, axis=2), "y"),
        lambda: (h := workspace.FetchBlob("h")) * special.ndtr(h),
    ),
    "self-attention": (attention(2), lambda: attended(2)),
    "causal": (attention(3, causal=True), lambda: attended(3, causal=True)),
    "across": (attention(2, memory_dim=2, **ACROSS), lambda: attended(2, **ACROSS)),
    "causal across": (attention(1, memory_dim=2, causal=True, **ACROSS), lambda: attended(1, causal=True, **ACROSS)),
}


def started(add, **inputs):
    workspace.ResetWorkspace()
    model = model_helper.ModelHelper()
    add(model)
    workspace.RunNetOnce(model.param_init_net)
    for param in model.params:
        shape = workspace.FetchBlob(param).shape
        workspace.FeedBlob(param, np.random.default_rng(len(str(param))).normal(0, 0.5, shape).astype("f"))
    for name, value in (INPUTS | inputs).items():
        workspace.FeedBlob(name, value)
    return model


def result(model):
    workspace.RunNetOnce(model.net)
    return workspace.FetchBlob("y")


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_follows_its_formula_here_and_in_onnxruntime(name, tmp_path):
    add, formula = LAYERS[name]
    np.testing.assert_allclose(found := result(model := started(add)), formula(), atol=1e-5)
    netbuilder.onnx.export(model, tmp_path / "layer.onnx", outputs="y")
    session = onnxruntime.InferenceSession(tmp_path / "layer.onnx")
    (served,) = session.run(None, {given.name: INPUTS[given.name] for given in session.get_inputs()})
    np.testing.assert_allclose(served, found, atol=1e-5)


@pytest.mark.parametrize("name", ["hashed", "mean", "weighted", "gelu", "causal across"])
def test_a_step_is_the_same_on_a_gpu(name):
    def step():
        model = started(LAYERS[name][0])
        optimizer.SgdOptimizer(0.1).minimize(model, model.net.SumElements(model.net.Sqr("y"), "loss"))
        before = workspace.FetchBlobs(model.params)
        workspace.RunNetOnce(model.param_init_net)
        for param, value in zip(model.params, before):
            workspace.FeedBlob(param, value)
        result(model)
        return np.concatenate([(workspace.FetchBlob(p) - value).ravel() for p, value in zip(model.params, before)])

    expected = step()
    with gpus(), core.DeviceScope(gpu()):
        np.testing.assert_allclose(step(), expected, atol=1e-4)
        workspace.ResetWorkspace()
    assert abs(expected).max() > 0.01


def test_a_shared_table_has_one_sparse_gradient_and_learned_weights_get_theirs():
    model = model_helper.ModelHelper()
    weights = model.net.FlattenToVec(brew.embedding(model, "ids", "weights", 5, 1))
    first = brew.embedding(model, "ids", "first", 5, 6, lengths="lengths", weights=weights, table="shared")
    second = brew.embedding(model, "ids", "second", 5, 6, lengths="lengths", table="shared")
    gradients = optimizer.SgdOptimizer().minimize(model, model.net.SumElements(model.net.Mul([first, second])))
    assert list(gradients) == ["weights_w", "shared"]
    assert all(isinstance(gradient, core.GradientSlice) for gradient in gradients.values())


def test_an_id_outside_the_table_is_refused_unless_it_is_hashed():
    with pytest.raises(NetError, match="holds -1"):
        result(started(embedding(), ids=np.int64([-1])))
    assert result(started(embedding(hashed=True), ids=np.int64([-1, 2**62]))).shape == (2, 6)


@pytest.mark.parametrize("rows", [1000, 1024, 65536])
@pytest.mark.parametrize("step", [1, 256, 2**32])
def test_hashed_ids_fill_the_table(rows, step):
    def hashes(ids):
        result(started(lambda model: brew.embedding(model, "ids", "y", rows, 1, hashed=True), ids=ids))
        return workspace.FetchBlob("y_ids").tolist()

    assert len(set(hashes(np.arange(3 * rows) * step))) > 0.9 * rows  # chance would fill 95%
    assert hashes(np.int32([-3, 70000])) == hashes(np.int64([-3, 70000]))


def test_padding_has_no_effect_on_attention_or_its_gradients():
    def step(x):
        model = started(attention(2, lengths="lengths"), x=x)
        model.AddGradientOperators([model.net.SumElements(model.net.Sqr("y"))])
        return [result(model), *workspace.FetchBlobs(model.param_to_grad.values())]

    padded = np.where(np.arange(4)[:, None] < INPUTS["lengths"][:, None, None], INPUTS["x"], np.nan)
    for found, expected in zip(step(padded), step(INPUTS["x"]), strict=True):
        np.testing.assert_allclose(found, expected, equal_nan=False)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (embedding(pooling="mean"), "need `lengths`"),
        (embedding(lengths="lengths", pooling="median"), "'sum', 'mean' or 'max'"),
        (embedding(lengths="lengths", pooling="mean", weights="weights"), "weights go with"),
        (attention(4), "4 heads cannot share"),
    ],
)
def test_settings_that_do_not_fit_are_refused(add, message):
    with pytest.raises(ValueError, match=message):
        add(model_helper.ModelHelper())
