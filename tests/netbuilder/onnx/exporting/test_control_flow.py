"""Branches, loops and recurrent layers."""

import numpy as np
import onnx
import pytest

import netbuilder.onnx
import workspace
from netbuilder import core, gru_cell, model_helper, net_builder, rnn_cell
from tests.support.exporting import assert_same_as_net, exported, feed, kinds, normal, run, session


def built(write):
    with net_builder.NetBuilder(_use_control_ops=True, initial_scope=["x", "n"]) as builder:
        write(net_builder.ops)
    net = core.Net("blocks")
    for part in builder.get():
        net.AppendNet(part)
    net.Proto().external_output[:] = ["y"]
    return net


def test_branches_within_a_loop():
    def write(ops):
        y, i, one = ops.Copy("x", "y"), ops.Const(0), ops.Const(1)
        with ops.WhileNet():
            with ops.Condition():
                ops.LT([i, "n"])
            with ops.IfNet(ops.GT([ops.SumElements(y), ops.Const(0.0)])):
                ops.Sub([y, ops.Const(1.5)], y)
            with ops.Else():
                ops.Tanh(ops.Negative(y), y)
            ops.Add([i, one], i)

    net = built(write)
    running = session(exported(net, {"x": normal(2, 3), "n": np.array(1)}))
    for rows, turns in [(2, 0), (5, 1), (1, 7)]:
        assert_same_as_net(running, net, {"x": normal(rows, 3), "n": np.array(turns)})


def test_a_branch_that_lists_no_blobs_and_has_no_else():
    then = core.Net("then")
    then.Scale("y", "y", scale=3.0)
    net = core.Net("raw")
    net.Relu("x", "y")
    net.If(["flag"], [], then_net=then.Proto())
    running = session(exported(net, {"x": normal(2), "flag": np.array([True])}))
    for flag in (True, False):
        assert list(assert_same_as_net(running, net, {"x": normal(4), "flag": np.array([flag])})) == ["y"]


def test_branches_may_differ_in_rank_but_not_in_type():
    def net_with(shape, **fill):
        then, otherwise, net = core.Net("then"), core.Net("otherwise"), core.Net("ranks")
        then.ConstantFill([], "y", shape=shape, **fill)
        otherwise.Relu("x", "y")
        net.If(net.IsEmpty("x", "is_empty"), ["y"], then_net=then.Proto(), else_net=otherwise.Proto())
        return net

    running = session(exported(net_with([0]), {"x": normal(2, 3)}))
    assert [run(running, {"x": normal(rows, 3)})["y"].shape for rows in (0, 5)] == [(0, 3), (5, 3)]
    (net := net_with([4])).AddExternalOutput(net.Shape("y", "sizes"), net.Exp("y", "z"))
    running = session(exported(net, {"x": normal(2, 3)}))
    for rows in 0, 5:
        assert_same_as_net(running, net, {"x": normal(rows, 3)})
    with pytest.raises(netbuilder.onnx.ExportError, match="'y' is int32 with 1 axes one time, but float32 with 2"):
        exported(net_with([4], dtype=core.DataType.INT32), {"x": normal(2, 3)})


def test_a_placeholder_of_one_element_takes_the_rank_of_what_overwrites_it():
    masks, net = core.Net("masks"), core.Net("detector")
    masks.Sigmoid("x", "y")
    net.ConstantFill([], "y", shape=[1], value=7.0)
    net.If(net.HasElements("x", "found"), ["y"], then_net=masks.Proto())
    running = session(exported(net, {"x": normal(2, 1, 3)}))
    assert_same_as_net(running, net, {"x": normal(5, 1, 3)})
    assert run(running, {"x": normal(0, 1, 3)})["y"].tolist() == [[[7]]]


def test_a_loop_may_grow_a_tensor_and_turn_a_scalar_into_a_vector():
    body, test, net = core.Net("body"), core.Net("test"), core.Net("growing")
    body.Concat(["y", "x"], ["longer", "sizes"], axis=1)
    body.Copy("longer", "y")
    body.Sum([body.Reshape("i", ["one", "was"], shape=[1])[0], "step"], "i")
    test.LT(["i", "n"], "going")
    net.Copy("x", "y")
    net.ConstantFill([], "i", shape=[], value=0)
    net.ConstantFill([], "step", shape=[1], value=1)
    net.ConstantFill([], "going", shape=[], value=False, dtype=core.DataType.BOOL)
    net.While(["going"], [], loop_net=body.Proto(), cond_net=test.Proto())
    net.AddExternalOutput(net.Softmax("y", "z"))
    running = session(exported(net, {"x": normal(2, 3), "n": np.array(1)}))
    assert assert_same_as_net(running, net, {"x": normal(4, 3), "n": np.array(3)})["z"].shape == (4, 12)


def sequences(steps, batch):
    lengths = np.array([steps, 0, 1, steps - 1, 2][:batch], np.int32)
    return {
        "x": normal(steps, batch, 3),
        "lengths": lengths,
        "h": normal(1, batch, 4),
        "c": normal(1, batch, 4, seed=1),
    }


def check_layer(tmp_path, layer, states, outputs, lengths="lengths", size=4, **settings):
    """Returns the kinds of node in the file."""
    model = model_helper.ModelHelper("rnn")
    results = layer(model, "x", lengths, states, 3, size, scope="layer", **settings)
    workspace.RunNetOnce(model.param_init_net)
    feed({str(name): normal(*workspace.FetchBlob(name).shape, seed=i) / 2 for i, name in enumerate(model.params)})
    feed(sequences(3, 2))
    netbuilder.onnx.export(model, tmp_path / "rnn.onnx", outputs=[results[i] for i in outputs])
    running = session(tmp_path / "rnn.onnx")
    for steps, batch in [(3, 2), (6, 5), (1, 1)]:
        assert len(assert_same_as_net(running, model.net, sequences(steps, batch))) == len(outputs)
    return kinds(onnx.load(tmp_path / "rnn.onnx"))


SETTINGS = [{}, {"drop_states": True}, {"lengths": None}, {"forget_bias": 1.5, "forward_only": True}]


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("states", [("h", "c"), None])
def test_lstm_becomes_onnxs_own(tmp_path, states, settings):
    found = check_layer(tmp_path, rnn_cell.LSTM, states, (0, 1, 3), **settings)
    assert ("LSTM" in found, "Loop" in found) == (True, False)


@pytest.mark.parametrize("settings", [*SETTINGS, {"linear_before_reset": True}])
def test_gru_becomes_onnxs_own(tmp_path, settings):
    found = check_layer(tmp_path, gru_cell.GRU, ("h",), (0, 1), **settings)
    assert ("GRU" in found, "Loop" in found) == (True, False)


@pytest.mark.parametrize(
    ("layer", "states", "outputs", "settings"),
    [
        (rnn_cell.LSTM, ("h", "c"), range(4), {}),  # only a Loop gives the cell state of every step
        (rnn_cell.LSTM, None, range(4), {"size": [5, 4], "drop_states": True}),
        (rnn_cell.MILSTM, ("h", "c"), (0, 3), {}),
        (rnn_cell.LayerNormLSTM, None, (0, 1), {}),
        (gru_cell.GRU, None, (0, 1), {"size": [2, 4]}),
        (rnn_cell.BasicRNN, ("h",), (0, 1), {"activation": "tanh"}),
    ],
)
def test_other_cells_become_a_loop(tmp_path, layer, states, outputs, settings):
    assert "Loop" in check_layer(tmp_path, layer, states, outputs, **settings)


@pytest.mark.parametrize("kind", ["Regular", "Recurrent", "Dot", "SoftCoverage"])
def test_attention(tmp_path, kind):
    model, attention = model_helper.ModelHelper("decoder"), getattr(netbuilder.attention.AttentionType, kind)
    results = rnn_cell.LSTMWithAttention(
        model, "x", "lengths", "h", "c", "context", 4, "encoded", "known", 3, 4, "decoder", attention
    )

    def inputs(steps, batch):
        encoder = {"encoded": normal(steps + 2, batch, 4), "known": np.arange(batch, dtype=np.int32) + 1}
        return sequences(steps, batch) | encoder | {"context": normal(1, batch, 4, seed=2)}

    workspace.RunNetOnce(model.param_init_net)
    netbuilder.onnx.export(model, tmp_path / "decoder.onnx", inputs(3, 2), [results[0], results[5]])
    assert_same_as_net(session(tmp_path / "decoder.onnx"), model.net, inputs(5, 4))
