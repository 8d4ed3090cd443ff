"""InferenceLSTM with each of its options. inference_lstm.npz holds what this gave on Caffe2."""

import numpy as np
from caffe2.python import core, workspace

GROUP = "rnn"


def run_case(layers, both, biases, batch_first):
    directions = 1 + both
    shapes = [(2, 5, 3) if batch_first else (5, 2, 3), *[(layers * directions, 2, 4)] * 2]
    for layer in range(layers):
        shapes += [(16, 4 * directions if layer else 3), (16, 4), *[(16,)] * 2 * biases] * directions
    rs, names = np.random.RandomState(3), [f"x{i}" for i in range(len(shapes))]
    for name, shape in zip(names, shapes):
        workspace.FeedBlob(name, rs.uniform(-1, 1, shape).astype(np.float32))
    options = {"num_layers": layers, "bidirectional": both, "has_biases": biases, "batch_first": batch_first}
    workspace.RunOperatorOnce(core.CreateOperator("InferenceLSTM", names, ["y", "h", "c"], **options))
    return workspace.FetchBlobs(["y", "h", "c"])


def run():
    cases = [(1, False, True, False), (2, True, True, True), (2, False, False, False)]
    return {f"{i}/{name}": value for i, case in enumerate(cases) for name, value in zip("yhc", run_case(*case))}
