"""Random training nets hold the same values under both engines, whatever is done between their runs.

They are in float64, where rounding is too small to flip a Relu or a MaxPool, so every element is compared closely.
"""

import itertools

import numpy as np
import pytest

import workspace
from netbuilder import core, model_helper, optimizer

ENGINES = "interpreter", "compiler"
ROWS, CLASSES, SIDE, CHANNELS = 11, 4, 8, 16
OPTIMIZERS = [
    (optimizer.build_sgd, {"policy": "step", "stepsize": 2, "gamma": 0.5}),
    (optimizer.build_sgd, {"momentum": 0.8}),
    (optimizer.build_adagrad, {"epsilon": 0.1}),
    (optimizer.build_adagrad, {"epsilon": 0.1, "sparse_dedup_aggregator": "sum"}),
    (optimizer.build_adam, {"epsilon": 0.1}),
]


class Model:
    def __init__(self, seed):
        self.rng, self.helper = np.random.default_rng(seed), model_helper.ModelHelper("random")
        self.net, self.numbers = self.helper.net, itertools.count()
        kinds = [self.dense, self.image, self.bags]
        towers = [self.layers(*self.pick(*kinds)()) for _ in range(self.pick(1, 2, 3))]
        joined, _ = self.net.Concat([x for x, _ in towers], ["joined", "widths"], axis=1)
        scores = self.fc(joined, sum(width for _, width in towers), CLASSES)
        self.helper.AddGradientOperators([self.net.SoftmaxWithLoss([scores, "label"], ["chances", "loss"])[1]])
        build, settings = OPTIMIZERS[seed % len(OPTIMIZERS)]
        build(self.helper, 0.01, **settings)
        if seed % 2:
            self.net.Proto().type, self.net.Proto().num_workers = "dag", 2

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def weight(self, *shape):
        values = self.rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        blob = self.helper.param_init_net.Const(values, f"w{next(self.numbers)}", dtype=np.float64)
        self.helper.AddParameter(blob)
        return blob

    def fc(self, x, width, to):
        return self.net.FC([x, self.weight(to, width), self.weight(to)])

    def dense(self):
        return self.fc("dense", 5, width := self.pick(1, 7, 33)), width

    def image(self):
        x = "image"
        for kernel in 3, self.pick(1, 3):
            weights = self.weight(CHANNELS, kernel, kernel, CHANNELS)
            x = self.net.Conv([x, weights, self.weight(CHANNELS)], kernel=kernel, pad=kernel // 2, order="NHWC")
            x = self.pick(self.net.Relu, self.net.Tanh)(x)
        x = self.pick(self.net.MaxPool, self.net.AveragePool)(x, kernel=4, stride=4, order="NHWC")
        return self.fc(x, CHANNELS * (SIDE // 4) ** 2, 6), 6

    def bags(self):
        pool, width = self.pick(self.net.SparseLengthsSum, self.net.SparseLengthsMean), self.pick(3, 16)
        return pool([self.weight(ROWS, width), "ids", "lengths"]), width

    def layers(self, x, width):
        for _ in range(self.pick(0, 1, 2)):
            y = self.fc(x, width, width)
            y = getattr(self.net, self.pick("Relu", "Sigmoid", "Tanh"))(y, self.pick(y, 1))
            x = getattr(self.net, self.pick("Add", "Mul", "Sub", "Sum"))([x, y])
        return x, width

    def batch(self):
        rng, size = self.rng, self.pick(1, 5, 13, 13)
        lengths = rng.integers(1, 4, size, np.int32)
        return {
            "dense": rng.standard_normal((size, 5)),
            "image": rng.standard_normal((size, SIDE, SIDE, CHANNELS)),
            "ids": rng.integers(ROWS, size=lengths.sum()),
            "lengths": lengths,
            "label": rng.integers(CLASSES, size=size, dtype=np.int32),
        }


def in_both(action, *arguments):
    """Its results, or the messages of its errors."""
    outcomes = []
    for engine in ENGINES:
        with workspace.WorkspaceGuard(engine), workspace.engine(engine):
            try:
                outcomes.append(action(*arguments))
            except RuntimeError as error:
                outcomes.append(str(error))
    return outcomes


def feed(blobs):
    for name, value in blobs.items():
        assert in_both(workspace.FeedBlob, name, value) == [True, True]


def run(model, batch):
    feed(batch)
    expected, got = in_both(workspace.RunNet, model.net)
    assert got == expected
    return got is True


def compare(names):
    for name in names:
        expected, got = in_both(workspace.FetchBlob, name)
        if isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), name
            finite = np.isfinite(expected)
            np.testing.assert_array_equal(np.isfinite(got), finite, name)
            rounding = 1e-9 if got.dtype == np.float64 else 1e-6
            np.testing.assert_allclose(got[finite], expected[finite], rounding, 1e-10, err_msg=name)
        else:
            np.testing.assert_array_equal(got, expected, name)


def train(model):
    assert run(model, model.batch())


def bad_batch(model):
    batch = model.batch()
    batch[model.pick("ids", "lengths")][-1] = model.pick(-1, 1000)
    batch["dense"] = batch["dense"][model.pick(0, 1) :]
    batch["label"][0] = CLASSES
    assert not run(model, batch)


def edit_a_parameter(model):
    name = model.pick(*model.helper.params)
    assert in_both(workspace.RunOperatorOnce, core.CreateOperator("Scale", name, name, scale=-0.5)) == [True, True]
    train(model)


def overwrite_an_inner_blob(model):
    feed({model.pick("joined", "chances", "joined_grad"): np.ones(3)})
    train(model)


def non_finite_batch(model):
    state = {name for op in model.helper.param_init_net.Proto().op for name in op.output if "mutex" not in name}
    before, batch = {name: in_both(workspace.FetchBlob, name)[0] for name in state}, model.batch()
    for name in "dense", "image":
        batch[name].flat[model.rng.integers(batch[name].size)] = model.pick(np.nan, np.inf, -np.inf)
    assert run(model, batch)
    compare(in_both(workspace.Blobs)[0])
    feed(before)
    train(model)


@pytest.mark.parametrize("seed", range(20))
def test_every_blob_agrees(seed):
    model = Model(seed)
    feed(model.batch())
    assert in_both(workspace.RunNetOnce, model.helper.param_init_net) == [True, True]
    assert in_both(workspace.CreateNet, model.net) == [True, True]
    names = in_both(workspace.Blobs)[0]
    train(model)
    actions = [train, bad_batch, edit_a_parameter, overwrite_an_inner_blob, non_finite_batch]
    for action in model.rng.permutation(actions):
        action(model)
        share = model.pick(0.2, 1)  # fetching a blob can change the plan
        compare([name for name in names if model.rng.random() < share])
    compare(names)
