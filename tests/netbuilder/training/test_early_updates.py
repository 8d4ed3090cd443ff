import threading

import numpy as np
import pytest

import workspace
from netbuilder import optimizer
from netbuilder.modeling.initializers import Initializer
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.training import schedules
from tests.netbuilder.training.models import (
    DENSE_ONLY,
    OPTIMIZERS,
    assert_same,
    make_model,
    op_types,
    run,
    train,
    trained_by,
)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_weights_are_identical(name):
    sparse = name not in DENSE_ONLY
    assert_same(trained_by(OPTIMIZERS[name](), sparse, early_updates=True), trained_by(OPTIMIZERS[name](), sparse))


@pytest.mark.parametrize("policy", ["fixed", schedules.warmup(2)])
def test_an_update_directly_follows_the_gradient_that_reads_its_parameter(policy):
    model, loss = make_model()
    optimizer.AdagradOptimizer(policy=policy).minimize(model, loss, early_updates=True)
    layer = ["FCGradient", "Adagrad", "Adagrad"]
    types = op_types(model.net)
    assert types[types.index("FCGradient") :] == [
        *layer,
        "TanhGradient",
        "FCGradient",
        "SparseAdagrad",
        "Adagrad",
        "Adagrad",
    ]


def test_builders_move_the_decay_with_the_update():
    def trained(early):
        model, loss = make_model()
        model.AddGradientOperators([loss])
        optimizer.add_weight_decay(model, 0.1)
        optimizer.build_sgd(model, 0.1, momentum=0.5, early_updates=early)
        return train(model), op_types(model.net)

    (late, _), (early, types) = trained(False), trained(True)
    assert_same(early, late)
    assert types.index("WeightedSum") < types.index("MomentumSGDUpdate") < types.index("TanhGradient")


def test_global_clipping_waits_for_every_gradient():
    model, loss = make_model()
    optimizer.AdagradOptimizer().minimize(model, loss, max_gradient_norm=0.1, early_updates=True)
    types = op_types(model.net)
    assert "FCGradient" not in types[types.index("Adagrad") :]
    assert_same(train(model), trained_by(optimizer.AdagradOptimizer(), max_gradient_norm=0.1))


def test_an_update_waits_for_readers_of_an_alias():
    def trained(early):
        workspace.ResetWorkspace()
        model = ModelHelper("aliased")
        w, v = (model.create_param(name, [2], Initializer("ConstantFill", value=2.0)) for name in "wv")
        view = model.net.StopGradient(model.net.Alias(w, "view"), "view")
        loss = model.net.Mul([model.net.Mul([v, view], "inner"), w], "outer").SumElements([], "loss")
        optimizer.SgdOptimizer(0.1).minimize(model, loss, early_updates=early)
        return run(model), workspace.FetchBlob("v")

    np.testing.assert_array_equal(trained(True), trained(False))


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
@pytest.mark.parametrize("net_type", ["dag", "async_scheduling"])
def test_an_update_runs_while_the_backward_pass_does(net_type, engine):
    """The top layer's update and the lower layer's gradient each wait for the other, so neither can come first."""
    meeting, armed, threads = threading.Barrier(2, timeout=20), threading.Event(), set()

    def copy(inputs, outputs):
        outputs[0].feed(inputs[-1].data)

    def meet_and_copy(inputs, outputs):
        if armed.is_set():
            threads.add(threading.get_ident())
            meeting.wait()
        copy(inputs, outputs)

    def meeting_stage(update):
        if update.param == "top_w":
            update.grad = update.net.Python(meet_and_copy)(update.grad, update.temporary("met"))

    def trained(early):
        workspace.ResetWorkspace()
        model = ModelHelper("side_by_side")
        low, top = (model.create_param(n, [2], Initializer("ConstantFill", value=2.0)) for n in ("w", "top_w"))
        hidden = model.net.Python(copy, meet_and_copy if early else copy)(model.net.Sqr(low), "hidden")
        loss = model.net.Mul([hidden, top]).SumElements([], "loss")
        stages = [meeting_stage] if early else []
        optimizer.AdagradOptimizer(0.5, stages=stages).minimize(model, loss, early_updates=early)
        model.net.Proto().type, model.net.Proto().num_workers = net_type, 2
        armed.clear()
        run(model, steps=1 if engine == "compiler" else 0)  # the run that plans a net takes it in order
        armed.set()
        workspace.RunNet(model.net)
        return workspace.FetchBlobs(["w", "top_w"])

    with workspace.engine(engine):
        np.testing.assert_array_equal(trained(True), trained(False))
    assert len(threads) == 2
