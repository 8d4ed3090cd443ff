"""Whole LSTMs, and the loss over each sequence's pairs."""

from collections.abc import Sequence

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.fused_cells import reordered
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value, emit, emit_many

_TORCH_GATES = (0, 3, 1, 2)  # from ifgo to iofg


@rule("InferenceLSTM", weights=range(3, 2**31))
def inference_lstm(
    x: Value,
    h: Value,
    c: Value,
    *weights: Value,
    num_layers: int,
    has_biases: bool,
    batch_first: bool,
    bidirectional: bool,
) -> Sequence[Value]:
    directions, each, ends = 1 + bidirectional, 4 if has_biases else 2, []
    size, direction = t.fixed(h.shape[2], "the size of the state"), "bidirectional" if bidirectional else "forward"
    x = t.move_axis(x, 0, int(batch_first))
    for first in range(0, num_layers * directions, directions):
        own = [reordered(w, _TORCH_GATES) for w in weights[first * each : (first + directions) * each]]
        w, r, *biases = (t.stack(own[kind::each]) for kind in range(each))
        inputs = [
            x,
            w,
            r,
            t.concat(biases, 1) if biases else None,
            None,
            *(t.part(s, 0, first, first + directions) for s in (h, c)),
        ]
        y, *last = emit_many("LSTM", 3, *inputs, hidden_size=size, direction=direction)
        x = t.reshape(t.transpose(y, 0, 2, 1, 3), [*x.dims[:2], directions * size])
        ends.append(last)
    return t.move_axis(x, 0, int(batch_first)), *(t.concat(states) for states in zip(*ends))


@rule("PairWiseLoss")
def pair_wise_loss(scores: Value, labels: Value, lengths: Value | None = None) -> Value:
    items = scores.dim(0)
    lengths = t.full([np.minimum(t.vector([items]), 1)], items, np.int64) if lengths is None else lengths
    sessions = ragged.segment_ids(lengths, items)
    pairs = (t.unsqueeze(sessions, 1) == sessions) & (t.unsqueeze(t.flat(labels), 1) > t.flat(labels))
    losses = where(pairs, emit("Softplus", t.flat(scores) - t.unsqueeze(t.flat(scores), 1)), 0)
    sums, counts = (ragged.segment_sum(t.total(x, 1), sessions, lengths.dim(0)) for x in (losses, pairs))
    return sums / cast(np.maximum(counts, 1), sums.dtype)
