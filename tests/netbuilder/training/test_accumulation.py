import contextlib

import numpy as np
import pytest

import workspace
from netbuilder import checkpoint, core, model_helper, optimizer, schedules, stages
from netbuilder.modeling.initializers import ExternalInitializer, Initializer, PseudoFP16Initializer
from operators import NetError
from tests.netbuilder.training import models
from tests.netbuilder.training.models import DENSE_ONLY, OPTIMIZERS, SHAPES, assert_same, make_model, trained_by
from tests.support.gpus import gpu, gpus

RUNS, STEPS = 3, 4
ROUNDING = 1e-5


def advance(model, runs, device=None):
    """Each of `models.advance`'s batches, in thirds."""
    for run in runs:
        rng = np.random.default_rng(run // RUNS)
        for name, whole in ("ids", rng.integers(0, 6, 9)), ("goal", rng.uniform(-1, 1, (9, 2)).astype(np.float32)):
            workspace.FeedBlob(name, np.split(whole, RUNS)[run % RUNS], device)
        workspace.RunNet(model.net)
    return {name: workspace.FetchBlob(name) for name in SHAPES}


def started(opt, sparse=True, **options):
    model, loss = make_model(sparse)
    opt.minimize(model, loss, accumulate=RUNS, **options)
    models.start(model)
    return model


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer_steps_as_on_one_large_batch(name):
    for sparse in {False, name not in DENSE_ONLY}:
        expected = trained_by(OPTIMIZERS[name](), sparse, STEPS)
        assert_same(advance(started(OPTIMIZERS[name](), sparse), range(RUNS * STEPS)), expected, ROUNDING)


def elaborate():
    rate = schedules.piecewise_decay([2], [1.0, schedules.Policy("inv", gamma=0.5, power=1)])
    return optimizer.AdamOptimizer(0.1, policy=rate, stages=[stages.clip_value(-0.2, 0.2)])


@pytest.mark.parametrize("place", ["interpreter", "compiler", "gpu", "all on gpu"])
def test_schedules_and_clipping_see_the_large_batch(place):
    expected = trained_by(elaborate(), steps=STEPS, max_gradient_norm=0.1)
    with contextlib.ExitStack() as stack:
        stack.enter_context(gpus() if "gpu" in place else workspace.engine(place))
        stack.callback(workspace.ResetWorkspace)
        with core.DeviceScope(gpu()) if place == "gpu" else contextlib.nullcontext():
            model, loss = make_model()
            elaborate().minimize(model, loss, accumulate=RUNS, max_gradient_norm=0.1)
        if place == "all on gpu":
            model.RunAllOnGPU()
        models.start(model)
        assert not models.moved(advance(model, range(RUNS - 1)))
        assert_same(advance(model, range(RUNS - 1, RUNS * STEPS)), expected, ROUNDING)


def test_two_optimizers_and_weight_decay():
    def built(**options):
        model, loss = make_model()
        model.AddGradientOperators([loss])
        optimizer.add_weight_decay(model, 0.1)
        optimizer.build_adagrad(model, 0.1, parameters=["table"], **options)
        optimizer.build_adam(model, 0.1, parameters=list(SHAPES)[1:], **options)
        models.start(model)
        return model

    expected = models.advance(built(), range(STEPS))
    assert_same(advance(built(accumulate=RUNS), range(RUNS * STEPS)), expected, ROUNDING)


@pytest.mark.parametrize("stop", [1, 3, 5])
def test_a_checkpoint_between_two_updates_resumes_bit_for_bit(tmp_path, stop):
    advance(model := started(elaborate()), range(stop))
    checkpoint.save(model, tmp_path / "saved")
    expected = advance(model, range(stop, 9))
    for earlier_runs in 0, 2:
        advance(model := started(elaborate()), range(earlier_runs))
        checkpoint.restore(model, tmp_path / "saved")
        assert_same(advance(model, range(stop, 9)), expected)


def test_a_fed_table_with_ids_of_any_shape_and_number():
    model = model_helper.ModelHelper()
    rows = model.net.Gather([model.create_param("table", None, ExternalInitializer()), "ids"], "rows")
    optimizer.SgdOptimizer(1.0, sparse_dedup_aggregator="sum").minimize(model, rows.SumElements([]), accumulate=3)
    workspace.FeedBlob("table", np.zeros((3, 2), "f"))
    workspace.RunNetOnce(model.param_init_net)
    for ids in [[0, 1], [1, 1]], np.zeros(0), [[[1, 2, 2]]]:
        workspace.FeedBlob("ids", np.int32(ids))
        workspace.RunNetOnce(model.net)
    np.testing.assert_allclose(workspace.FetchBlob("table"), np.float32([[-1, -1], [-4, -4], [-2, -2]]) / 3, 1e-6)


def test_a_table_with_several_look_ups_gets_its_rows_in_the_large_batch_s_order():
    def trained(runs):
        workspace.ResetWorkspace()
        model = model_helper.ModelHelper()
        table = model.create_param("table", [3, 2], Initializer("GivenTensorFill", values=np.arange(6.0)))
        rows = [model.net.Gather([table, ids]) for ids in ("first", "second")]
        loss = model.net.SumElements(model.net.Sqr(model.net.Add(rows)), average=1)
        optimizer.AdagradOptimizer(0.5).minimize(model, loss, accumulate=runs)
        workspace.RunNetOnce(model.param_init_net)
        for first, second in zip(np.split(np.int32([0, 1, 2, 0]), runs), np.split(np.int64([1, 0, 1, 2]), runs)):
            workspace.blobs.update(first=first, second=second)
            workspace.RunNetOnce(model.net)
        return workspace.FetchBlob(table)

    np.testing.assert_allclose(trained(2), trained(1), ROUNDING)


def test_float16_gradients_add_up_in_float32():
    model = model_helper.ModelHelper()
    w = model.create_param("w", [2], PseudoFP16Initializer("ConstantFill"))
    loss = model.net.SumElements(model.net.Scale(model.net.HalfToFloat(w), scale=60_000.0))
    optimizer.SgdOptimizer(1 / 60_000).minimize(model, loss, accumulate=2)
    assert models.run(model, steps=4).tolist() == [-2, -2]


def test_what_cannot_be_right_is_refused_before_the_net_changes():
    model, loss = make_model()
    optimizer.SgdOptimizer().minimize(model, loss, ["table"], accumulate=2)
    before = str(model.net.Proto())
    for params, runs, message in (["top_w"], 1, "2 for another"), (["top_w"], 0, "positive"), (["table"], 2, "twice"):
        with pytest.raises((NetError, ValueError), match=message):
            optimizer.SgdOptimizer().minimize(model, loss, params, accumulate=runs)
    assert str(model.net.Proto()) == before
