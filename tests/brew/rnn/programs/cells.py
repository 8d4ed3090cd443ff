"""The rarer cells, with their parameters' names and gradients. cells.npz holds what this gave on Caffe2."""

import numpy as np
from caffe2.python import core, gru_cell, model_helper, rnn_cell, workspace

GROUP = "rnn"
SHAPES = {"x": (3, 2, 4), "enc": (4, 2, 5), "a0": (1, 2, 5), **dict.fromkeys(("h0", "c0", "h1", "c1"), (1, 2, 4))}
x, lengths, h0, c0, h1, c1, a0, enc, enc_lengths = map(
    core.BlobReference, ["x", "lengths", "h0", "c0", "h1", "c1", "a0", "enc", "enc_lengths"]
)


def attending(kind, encoder_lengths=None):
    return lambda m: rnn_cell.LSTMWithAttention(m, x, lengths, h0, c0, a0, 5, enc, encoder_lengths, 4, 4, "s", kind)[4]


def residual(model):
    cells = [rnn_cell.LSTMCell(4, 4, 0.0, False, name=name) for name in "ab"]
    stack = rnn_cell.MultiRNNCell(cells, residual_output_layers=[1], name="s")
    return stack.apply_over_sequence(model, x, lengths, [h0, c0, h1, c1], outputs_with_grads=[0, 4])[0]


def dropout_at_test_time(model):
    cells = [rnn_cell.DropoutCell(rnn_cell.LSTMCell(4, 4, 1.0, False, name=name), 0.5, is_test=True) for name in "ab"]
    return rnn_cell.MultiRNNCell(cells, name="s").apply_over_sequence(model, x, lengths, [h0, c0, h1, c1])[0]


LAYERS = {
    "basic": lambda m: rnn_cell.BasicRNN(m, x, None, [h0], 4, 4, "s", activation="tanh")[0],
    "basic_lengths": lambda m: rnn_cell.BasicRNN(m, x, lengths, [h0], 4, 4, "s", activation="relu", forward_only=True)[
        0
    ],
    "mi": lambda m: rnn_cell.MILSTM(m, x, lengths, [h0, c0], 4, 4, "s")[0],
    "norm": lambda m: rnn_cell.LayerNormLSTM(m, x, lengths, [h0, c0], 4, 4, "s")[0],
    "norm_mi": lambda m: rnn_cell.LayerNormMILSTM(m, x, lengths, [h0, c0], 4, 4, "s")[0],
    "gru": lambda m: gru_cell.GRU(m, x, lengths, [h0], 4, 4, "s", linear_before_reset=True)[0],
    "unrolled": lambda m: rnn_cell.LSTM(m, x, lengths, [h0, c0], 4, 4, "s", static_rnn_unroll_size=3)[0],
    "residual": residual,
    "regular_attention": attending(0, enc_lengths),
    "recurrent_attention": attending(1),
    "dot_attention": attending(2),
    "coverage_attention": attending(3, enc_lengths),
    "dropout_at_test_time": dropout_at_test_time,
    "recomputed_stack": lambda m: rnn_cell.LSTM(
        m, x, lengths, [h0, c0, h1, c1], 4, [4, 4], "s", drop_states=True, memory_optimization=True, forget_bias=1.0
    )[0],
}


def run_layer(case, layer):
    workspace.ResetWorkspace()
    model = model_helper.ModelHelper(case)
    model.net.AddExternalInputs(*SHAPES, "lengths", "enc_lengths")
    output = layer(model)
    gradients = {}
    if case != "basic_lengths":  # which Caffe2 cannot differentiate
        extra = [core.BlobReference("s/hidden_t_external_all")] if "attention" in case else []
        gradients = model.AddGradientOperators([output, *extra])
    workspace.RunNetOnce(model.param_init_net)
    params = sorted(map(str, model.params))
    rs = np.random.RandomState(7)
    for name, shape in sorted({**SHAPES, **{name: workspace.FetchBlob(name).shape for name in params}}.items()):
        workspace.FeedBlob(name, rs.uniform(-0.8, 0.8, shape).astype(np.float32))
    workspace.FeedBlob("lengths", np.array([3, 2], np.int32))
    workspace.FeedBlob("enc_lengths", np.array([2, 4], np.int32))
    workspace.RunNetOnce(model.net)
    results = {name: workspace.FetchBlob(gradients[name]) for name in [*params, "x", "enc"] if name in gradients}
    return {**results, "output": workspace.FetchBlob(output), "names": [str(output), *params]}


def run():
    return {f"{case}/{key}": value for case, layer in LAYERS.items() for key, value in run_layer(case, layer).items()}
