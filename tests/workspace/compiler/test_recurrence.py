"""RecurrentNetwork and its gradient as native loops, against the loops in Python."""

import tracemalloc

import numpy as np
import pytest

import workspace
from netbuilder import core, gru_cell, model_helper, rnn_cell
from netbuilder.control_flow.recurrent import recurrent_net
from operators import NetError
from operators.core import threads
from tests.support.twins import Twins
from workspace.compiler import program
from workspace.compiler.looping import engine
from workspace.resuming import progress_of, resume

x, lengths, h, c, memory = map(core.BlobReference, ["x", "lengths", "h", "c", "memory"])


def custom(model, build, width):
    """The state becomes what `build` makes of a step net, from 'x_t', 'before' and the parameter 'w'."""
    model.params.append(model.param_init_net.GaussianFill([], "w", shape=[width, width], std=0.3))
    step = core.Net("step")
    return recurrent_net(model.net, step, [("x_t", x)], [("before", h)], {"before": build(step)}, scope="s")[0]


def shared_weight(step):
    twice = step.MatMul([step.Tanh(step.MatMul([step.Squeeze("before", "flat", dims=[0]), "w"], "once")), "w"], "twice")
    return step.Tanh(step.Add([twice, step.Squeeze("x_t", "row", dims=[0])], "sum"), "after")


LAYERS = {
    "lstm": lambda m, n: rnn_cell.LSTM(m, x, lengths, [h, c], n, n, "s")[0],
    "stack": lambda m, n: rnn_cell.LSTM(m, x, lengths, [h, c] * 2, n, [n, n], "s", memory_optimization=True)[0],
    "gru": lambda m, n: gru_cell.GRU(m, x, lengths, [h], n, n, "s")[0],
    "norm": lambda m, n: rnn_cell.LayerNormMILSTM(m, x, lengths, [h, c], n, n, "s")[0],
    "attention": lambda m, n: rnn_cell.LSTMWithAttention(m, x, lengths, h, c, h, n, memory, None, n, n, "s", 0)[0],
    "shared_weight": lambda m, n: custom(m, shared_weight, n),
}


def batch(steps, size, width):
    rng = np.random.default_rng([steps, size])
    shapes = {"x": (steps, size, width), "h": (1, size, width), "c": (1, size, width), "memory": (5, size, width)}
    blobs = {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    return blobs | {"lengths": rng.integers(0, steps + 1, size).astype(np.int32).clip(np.arange(size) == 0)}


def model_of(layer, width, trained=True):
    model = model_helper.ModelHelper("recurrent")
    model.param_init_net.Proto().device_option.random_seed = 3
    model.net.AddExternalInputs("x", "lengths", "h", "c", "memory")
    loss = model.net.SumElements(model.net.Sqr(layer(model, width)), "loss", average=True)
    if trained:
        gradients = model.AddGradientOperators([loss])
        for param in model.params:
            model.net.Add([param, model.net.Scale(gradients[param], scale=-0.1)], param)
    return model


def twins_of(layer, width=8, trained=True):
    model = model_of(layer, width, trained)
    return Twins(model.net, batch(2, 2, width), model.param_init_net)


def loops_of(twins):
    return [line.partition(": its loop ")[2] for line in str(twins.net).splitlines() if line.startswith("loop")]


def are_native(twins):
    return [report.startswith("is native") for report in loops_of(twins)]


@pytest.mark.parametrize("name", LAYERS)
def test_training_matches_the_loop_in_python(name):
    twins = twins_of(LAYERS[name])
    for _ in range(3):  # the weights change, so they must be packed again
        twins.step(batch(4, 3, 8))
        assert are_native(twins) == [True, True]
    assert "afterwards" in loops_of(twins)[1]


@pytest.mark.parametrize(("steps", "size"), [(1, 3), (3, 1), (1, 1), (2, 0)])
def test_one_step_and_few_rows(steps, size):
    twins = twins_of(LAYERS["lstm"])
    twins.step(batch(steps, size, 8))
    assert are_native(twins) == [True, True]


@pytest.mark.parametrize("name", ["lstm", "gru", "attention"])
def test_new_lengths_and_batch_sizes_need_no_new_plan(name, monkeypatch):
    twins = twins_of(LAYERS[name])
    for steps, size in (4, 5), (6, 7), (5, 9):
        twins.step(batch(steps, size, 8))
    monkeypatch.setattr(engine, "LoopPlan", None)
    for steps, size in (9, 6), (3, 8), (7, 7):
        twins.step(batch(steps, size, 8))
        assert are_native(twins) == [True, True]


def trained_weights(count, warm_up=()):
    before = threads.chosen()
    threads.set_count(count)
    try:
        twins = twins_of(LAYERS["lstm"], 96)
        start = twins.tensors()
        for steps, size in [*warm_up, (6, 24)]:
            twins.feed(start | batch(steps, size, 96))
            twins.net.run()
        assert are_native(twins) == [True, True]
        return [twins.compiled.fetch_blob(name).tobytes() for name in ("s/gates_t_w", "s/gates_t_b", "s/i2h_w")]
    finally:
        threads.set_count(before)


def test_the_bits_depend_on_no_threads_earlier_shapes_or_pauses(monkeypatch):
    expected = trained_weights(1)
    assert trained_weights(3) == expected
    assert trained_weights(2, warm_up=[(3, 10), (4, 30)]) == expected
    monkeypatch.setattr(program, "_BETWEEN_SIGNALS", 0)
    assert trained_weights(2) == expected


def test_each_steps_blobs_can_be_fetched():
    twins = twins_of(LAYERS["lstm"])
    twins.feed(batch(3, 4, 8))
    twins.run()
    fetching = core.Net("fetching")
    fetching.RecurrentNetworkBlobFetcher("s/step_workspaces", "names")
    twins.run(fetching)
    assert twins.compiled.fetch_blob("rnn_s/gates_t2").shape == (1, 4, 32)
    twins.compare()


def test_a_forward_only_net_keeps_no_frames():
    twins = twins_of(lambda m, n: rnn_cell.LSTM(m, x, lengths, [h, c], n, n, "s", forward_only=True)[0], trained=False)
    twins.step(batch(3, 4, 8))
    assert are_native(twins) == [True]
    assert twins.compiled.read("s/step_workspaces").frames == {}


def test_the_outer_products_of_one_row_are_not_saved_for_every_step():
    twins, width, steps = twins_of(LAYERS["lstm"], 64), 64, 60
    twins.step(batch(steps, 1, width))
    tracemalloc.start()
    try:
        twins.net.run()
        assert tracemalloc.get_traced_memory()[1] < steps * twins.compiled.read("s/gates_t_w").nbytes / 4
    finally:
        tracemalloc.stop()


def dropping(step):
    seeded = core.DeviceOption(0, random_seed=5)
    dropped, _ = step.Dropout("x_t", ["dropped", "mask"], ratio=0.5, is_test=False, device_option=seeded)
    return step.Tanh(step.Add([dropped, step.BatchMatMul(["before", "w"], broadcast=1)]), "after")


def test_a_step_net_draws_the_interpreters_numbers():
    twins = twins_of(lambda m, n: custom(m, dropping, n))
    for steps, size in (4, 3), (3, 5):
        twins.feed(batch(steps, size, 8))
        twins.run()
        twins.check({name: twins.compiled.fetch_blob(name) for name in ("after_all", "w")})
        assert are_native(twins) == [True, True]


def test_a_step_net_that_cannot_be_traced_stays_in_python_and_its_gradient_does_not():
    def watched(step):
        step.Python(lambda inputs, outputs: None)(["x_t"], [])
        return shared_weight(step)

    twins = twins_of(lambda m, n: custom(m, watched, n))
    twins.step(batch(4, 3, 8))
    assert loops_of(twins)[0] == "runs in Python, because it reaches beyond its inputs"
    assert are_native(twins) == [False, True]


def test_a_resumed_net_has_the_bits_of_one_that_never_stopped():
    """It is compiled on the way, since the work of its steps counts as its own."""

    def started():
        model = model_of(lambda m, n: custom(m, dropping, n), 8)
        space = workspace.C.Workspace()
        space.run(model.param_init_net)
        with workspace.engine("auto"):
            return space, space.create_net(model.net, input_blobs=batch(1, 1, 1))

    def train(space, created, rounds):
        for steps in rounds:
            for name, value in batch(steps, 3, 8).items():
                space.feed_blob(name, value)
            with workspace.engine("auto"):
                created.run()
        return space.fetch_blob("w")

    (space, created), points = started(), []
    for first in range(90, 110, 5):
        points.append((first, space.fetch_blob("w"), progress_of(created), "is native" in str(created)))
        expected = train(space, created, range(first, first + 5))
    assert {is_native for *_, is_native in points} == {False, True}
    for first, weights, progress, _ in points[1:]:
        space, created = started()
        space.feed_blob("w", weights)
        resume(created, progress)
        assert train(space, created, range(first, 110)).tobytes() == expected.tobytes()


def test_a_bad_id_at_a_late_step_raises_the_interpreters_error_and_writes_nothing():
    net, step = core.Net("looking_up"), core.Net("step")
    after = step.Add([step.Gather(["table", "id"], "row"), "before"], "after")
    (sums, _) = recurrent_net(net, step, [("id", "ids")], [("before", h)], {"before": after}, forward_only=True)
    ids = np.int32([[0, 1], [2, 1], [1, 0]])
    twins = Twins(net, {"ids": ids, "table": np.eye(3, dtype=np.float32), "h": np.zeros(3, np.float32)})
    twins.step()
    before, errors = twins.compiled.fetch_blob(sums), []
    twins.feed({"ids": np.int32([[1, 1], [1, 1], [1, 3]])})
    for created in twins.net, twins.reference:
        with pytest.raises(NetError, match="Gather") as caught:
            created.run()
        errors.append(str(caught.value))
    assert errors[0] == errors[1]
    np.testing.assert_array_equal(twins.compiled.fetch_blob(sums), before)
    twins.step({"ids": ids[::-1].copy()})
    assert are_native(twins) == [True]


def test_a_step_net_that_changes_an_outer_blob_stays_in_python():
    net, step = core.Net("counting"), core.Net("step")
    after = step.Add([step.Add(["c", "x_t"], "c"), "before"], "after")
    recurrent_net(net, step, [("x_t", x)], [("before", h)], {"before": after}, forward_only=True)
    twins = Twins(net, batch(3, 2, 4))
    twins.step()
    assert loops_of(twins) == ["runs in Python, because its net changes an outer blob"]


@pytest.mark.parametrize("steps", [3, 300])
def test_a_forward_net_that_repeats_its_run_follows_its_inputs_and_weights(steps):
    model = model_helper.ModelHelper("forward")
    model.net.AddExternalInputs("x", "lengths", "h", "c")
    everything, *_ = rnn_cell.LSTM(model, x, lengths, [h, c], 8, 8, "s", forward_only=True)
    model.net.Relu(everything, everything)  # which spoils the rows that the loop has left
    twins = Twins(model.net, blobs := batch(steps, 9, 8), model.param_init_net)
    weights = {name: twins.interpreted.fetch_blob(name) for name in map(str, model.params)}
    for changed in {}, {}, {"x": -blobs["x"]}, {"h": -blobs["h"]}, {n: -w for n, w in weights.items()}, batch(4, 9, 8):
        twins.step(changed)
        assert are_native(twins) == [True]
