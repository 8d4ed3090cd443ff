import runpy
from pathlib import Path

import numpy as np
import pytest

import workspace
from brew.rnn import gru_cell, rnn_cell
from netbuilder import core, model_helper
from netbuilder.control_flow import recurrent
from tests.conformance import check_programs
from tests.support import gpus as machine
from tests.support.finite_differences import check_gradients

PROGRAMS = Path(__file__).parent / "programs"
SHAPES = {"x": (3, 2, 4), "enc": (4, 2, 5), "a0": (1, 2, 5), "h0": (1, 2, 4), "c0": (2, 4)}


def attending(kind, **options):
    return lambda m: rnn_cell.LSTMWithAttention(
        m, "x", "n", "h0", "c0", "a0", 5, "enc", "m", 4, 4, "s", kind, **options
    )


def residual(model):
    cells = [gru_cell.GRUCell(4, 4, 0.0, False, name="gru"), *(rnn_cell.LSTMCell(4, 4, 1.0, True) for _ in range(2))]
    return [rnn_cell.MultiRNNCell(cells, [1, 2], name="s").apply_over_sequence(model, "x", "n")[0]]


LAYERS = {
    "lstm": lambda m: rnn_cell.LSTM(m, "x", "n", ["h0", "c0"], 4, 4, "s", forget_bias=1),
    "recomputed": lambda m: rnn_cell.LSTM(m, "x", None, None, 4, [3, 2], "s", memory_optimization=True),
    "gru": lambda m: gru_cell.GRU(m, "x", "n", None, 4, 3, "s", drop_states=True),
    "basic": lambda m: rnn_cell.BasicRNN(m, "x", "n", ["h0"], 4, 4, "s", activation="tanh"),
    "basic_dropping": lambda m: rnn_cell.BasicRNN(m, "x", "n", ["h0"], 4, 4, "s", activation="tanh", drop_states=True),
    "residual": residual,
    "dot_attention": attending(rnn_cell.AttentionType.Dot),
    "coverage": attending(rnn_cell.AttentionType.SoftCoverage, attention_memory_optimization=True),
}


def built(layer):
    model = model_helper.ModelHelper("m")
    outputs = [str(blob) for blob in layer(model)]
    workspace.RunNetOnce(model.param_init_net)
    rng = np.random.default_rng(0)
    shapes = SHAPES | {str(param): workspace.FetchBlob(param).shape for param in model.params}
    inputs = {name: rng.uniform(-1, 1, shape) for name, shape in shapes.items() if model.net.UsesBlob(name)}
    return model, inputs | {"n": np.array([3, 1], np.int32), "m": np.array([2, 4], np.int32)}, outputs


def run(net, inputs, outputs):
    for name, value in inputs.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(net)
    return workspace.FetchBlobs(outputs)


@pytest.mark.parametrize("name", ["cells", "inference_lstm"])
def test_programs_give_what_they_gave_on_caffe2(name):
    results = {key: np.asarray(value) for key, value in runpy.run_path(str(PROGRAMS / f"{name}.py"))["run"]().items()}
    assert check_programs.compare(results, check_programs.load(PROGRAMS / f"{name}.npz")) == []


@pytest.mark.parametrize("case", LAYERS)
def test_every_output_has_the_right_gradient(case):
    model, inputs, outputs = built(LAYERS[case])
    check_gradients(model.net.Proto().op, inputs, outputs)


@pytest.mark.parametrize("case", ["lstm", "basic", "coverage"])
def test_a_gpu_gives_the_same_gradients(case):
    def gradients():
        model, inputs, outputs = built(LAYERS[case])
        found = model.AddGradientOperators(outputs[:1])
        return run(model.net, inputs, [found[name] for name in ("x", *model.params)])

    expected = gradients()
    with machine.gpus(), core.DeviceScope(machine.gpu()):
        workspace.ResetWorkspace()
        found = gradients()
        workspace.ResetWorkspace()
    for on_gpu, on_host in zip(found, expected):
        np.testing.assert_allclose(on_gpu, on_host, atol=1e-12)


def test_a_compiled_net_follows_changing_lengths_and_batches():
    def layer(model):
        outputs = rnn_cell.LSTM(model, "x", None, None, 4, 3, "s")
        return [outputs[0], *model.AddGradientOperators([outputs[0]]).values()]

    model, inputs, outputs = built(layer)
    inputs = {name: value.astype(np.float32) for name, value in inputs.items()}
    run(model.net, inputs, [])
    with workspace.engine("compiler"):
        workspace.CreateNet(model.net)
    for steps, batch in (3, 2), (5, 2), (1, 7), (0, 2), (3, 2):
        workspace.FeedBlob("x", np.random.default_rng(steps).random((steps, batch, 4), np.float32))
        with workspace.engine("compiler"):
            workspace.RunNet(model.net)
        compiled = workspace.FetchBlobs(outputs)
        with workspace.engine("interpreter"):
            for found, expected in zip(compiled, run(model.net, {}, outputs)):
                np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("is_test", [False, True])
def test_dropout_cell_drops_only_in_training(is_test):
    def layer(model):
        cell = rnn_cell.DropoutCell(rnn_cell.LSTMCell(4, 50, 0.0, False, name="s"), 0.5, is_test=is_test)
        output, states = cell.apply_over_sequence(model, "x")
        return output, states[0]

    model, inputs, outputs = built(layer)
    dropped, whole = run(model.net, inputs, outputs)
    assert set(np.round(dropped / whole, 6).ravel()) == ({1} if is_test else {0, 2})


def test_single_steps_agree_with_the_sequence():
    model, inputs, outputs = built(lambda m: rnn_cell.LSTM(m, "x", "n", ["h0", "h0"], 4, 4, "s")[:1])
    (every,) = run(model.net, inputs, outputs)
    step = model_helper.ModelHelper("step", init_params=False)
    output, _ = rnn_cell.LSTMCell(4, 4, 0.0, False, name="s").apply(step, "x", "n", ["h0", "h0"], "t")
    np.testing.assert_allclose(run(step.net, {"x": inputs["x"][:1], "t": np.array([0])}, [output])[0], every[:1])


def test_a_clone_renames_inside_the_step_nets():
    model, inputs, outputs = built(LAYERS["lstm"])
    gradient = str(model.AddGradientOperators(outputs[:1])["x"])
    expected = run(model.net, inputs, [outputs[0], gradient])
    clone = model.net.Clone("clone", {name: "new/" + name for name in model.net.UsedBlobNames()})
    workspace.ResetWorkspace()
    found = run(
        clone, {"new/" + name: value for name, value in inputs.items()}, ["new/" + outputs[0], "new/" + gradient]
    )
    for a, b in zip(found, expected):
        np.testing.assert_array_equal(a, b)


def running_total(**options):
    cell, net = core.Net("cell"), core.Net("net")
    cell.Sum([cell.Sqr("row", "square"), "before"], "after")
    every, last = recurrent.recurrent_net(
        net, cell, [("row", "x")], [("before", "start")], {"before": "after"}, **options
    )
    return net, every, last


def test_a_hand_made_cell_and_its_step_blobs():
    net, every, last = running_total()
    inputs = {"x": np.array([1.0, 2, 3]).reshape(3, 1, 1), "start": np.array([10.0])}
    assert [value.ravel().tolist() for value in run(net, inputs, [every, last])] == [[11, 15, 24], [24]]
    seen = {name: workspace.FetchBlob(name).item() for name in recurrent.retrieve_step_blobs(net, "seen")}
    steps = {"square": [1, 4, 9], "row": [1, 2, 3], "before": [10, 11, 15], "after": [11, 15, 24], "timestep": range(3)}
    assert seen == {f"seen_{name}{t}".encode(): values[t] for name, values in steps.items() for t in range(3)}
    assert workspace.InferShapesAndTypes([net], {"x": (7, 2, 3), "start": (3,)})[0][str(every)] == [7, 2, 3]
    check_gradients(net.Proto().op, inputs, [str(last)])


def test_mistakes_are_named():
    net, every, _ = running_total(forward_only=True)
    with pytest.raises(RuntimeError, match="forward_only"):
        net.AddGradientOperators([every])
    with pytest.raises(RuntimeError, match="'start' has a batch of 3, but the input has 2"):
        run(net, {"x": np.ones((4, 2, 1)), "start": np.ones((3, 1))}, [])
    with pytest.raises(ValueError, match="1 initial states, but the cell has 2"):
        rnn_cell.LSTM(model_helper.ModelHelper(), "x", None, ["h0"], 1, 1)
    with pytest.raises(RuntimeError, match="'before' must be linked"):
        recurrent.recurrent_net(net, core.Net("cell"), [("row", "x")], [("before", "start")], {})
