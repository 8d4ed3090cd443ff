"""Stages, modifiers and refusals. tests/conformance/programs holds each builder to Caffe2's numbers."""

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, optimizer
from netbuilder.modeling.initializers import Initializer
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.optimizer_context import OptimizerContext, UseOptimizer, default_optimizer
from netbuilder.training import regularizer, stages
from netbuilder.training.gradient_clipping import GradientClipping
from operators import NetWarning
from tests.netbuilder.training.models import DENSE_ONLY, OPTIMIZERS, make_model, one_parameter, op_types, run


def table_model(ids):
    workspace.ResetWorkspace()
    model = ModelHelper("table")
    w = model.create_param("w", [3, 2], Initializer("ConstantFill", value=1.0))
    return model, model.net.Gather([w, model.param_init_net.Const(np.int32(ids))], "rows").SumElements([], "loss")


@pytest.mark.parametrize("name", [name for name in OPTIMIZERS if name not in DENSE_ONLY])
def test_merging_by_the_mean_makes_repeats_count_once(name):
    def trained(ids, **options):
        model, loss = table_model(ids)
        OPTIMIZERS[name](**options).minimize(model, loss)
        return run(model, 2)

    np.testing.assert_array_equal(trained([2, 0, 2, 2], sparse_dedup_aggregator="mean"), trained([2, 0]))
    assert not np.array_equal(trained([2, 0, 2, 2]), trained([2, 0]))


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        (stages.weight_decay(0.5), [6 - 3 - 3, 8 - 4 - 4]),
        (stages.decoupled_weight_decay(0.25), [4.5 - 3, 6 - 4]),
        (stages.clip_value(-1, 3.5), [3, 4.5]),
        (stages.clip_norm(2.5), [4.5, 6]),
        (stages.clip_norm(3.5, p=1), [4.5, 6]),
        (stages.clip_norm(9), [3, 4]),
        (stages.lars(1.5), [4.5, 6]),
        (stages.regularize(regularizer.BoundedGradientProjection(3.25, 4, right_open=True, epsilon=0.5)), [3.25, 3.5]),
    ],
)
@pytest.mark.parametrize("momentum", [0, 0.5])
def test_a_stage_acts_alike_for_either_sign_of_rate(stage, expected, momentum):
    model, loss = one_parameter([6, 8], [3, 4])
    optimizer.SgdOptimizer(1, momentum=momentum, nesterov=False, stages=[stage]).minimize(model, loss)
    np.testing.assert_allclose(run(model), expected, atol=1e-6)


def test_clipping_relative_to_the_parameter():
    model, loss = one_parameter([6, 8], [3, 4])
    model.AddGradientOperators([loss])
    clip = GradientClipping("by_norm", clip_threshold=0.25, use_parameter_norm=True, compute_norm_ratio=True)
    clip(model.net, grad_map=model.param_to_grad)
    optimizer.build_sgd(model, 1)
    assert run(model).tolist() == [4.5, 6]
    assert workspace.FetchBlob("w_norm_ratio").tolist() == [0.5]


def test_the_global_norm_and_the_injection_both_scale_the_rate():
    model, loss = one_parameter([0, 0], [3, 4])
    optimizer.SgdOptimizer(1).minimize(model, loss, max_gradient_norm=2.5, allow_lr_injection=True)
    assert run(model).tolist() == [-1.5, -2]
    optimizer.set_lr_injection(2)
    workspace.RunNet(model.net)
    assert workspace.FetchBlob("w").tolist() == [-4.5, -6]
    assert optimizer.get_lr_injection() == 2


def test_parameters_that_share_a_gradient_blob_get_equal_steps():
    model = ModelHelper("summed")
    terms = [model.create_param(name, [1], Initializer("ConstantFill")) for name in "wvu"]
    loss = model.net.Sum(terms, "sum").SumElements([], "loss")
    for term in terms:
        optimizer.SgdOptimizer(0.25, momentum=0.5, nesterov=False).minimize(model, loss, [term])
    run(model)
    assert np.ravel(workspace.FetchBlobs(terms)).tolist() == [-0.25] * 3


def test_a_name_scope_counts_each_step_once():
    with core.NameScope("tower"):
        model, loss = make_model()
        optimizer.AdamOptimizer().minimize(model, loss)
    assert [op_types(model.net).count(kind) for kind in ("AtomicIter", "LearningRate")] == [1, 1]


W = np.array([[3, -0.5, 1], [4, 1.2, 2]])
COLUMNS = np.linalg.norm(W, axis=0)


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        (regularizer.L1Norm(2), 2 * abs(W).sum()),
        (regularizer.L2Norm(2), 2 * (W**2).sum()),
        (regularizer.ElasticNet(2, 3), 2 * abs(W).sum() + 3 * (W**2).sum()),
        (regularizer.L1NormTrimmed(2, k=2), 2 * (0.5 + 1.2)),
        (regularizer.ElasticNetL1NormTrimmed(2, 3, k=2), 2 * (0.5 + 1.2) + 3 * (W**2).sum()),
        (regularizer.LpNorm(2), 2 * np.sqrt(COLUMNS).sum() ** 2),
        (regularizer.L0ApproxNorm(2, alpha=2, budget=1), 2 * (2 + 1.3 / 2 - 1)),
        (regularizer.GroupL1Norm(2, [1, 2], 1), 2 * (np.sqrt(26) + np.sqrt(2 * (1.69 + 5 + 1)))),
        (regularizer.LogBarrier(2), -np.log(np.maximum(W, 1e-9)).sum()),
    ],
)
@pytest.mark.parametrize("fill", ["GivenTensorFill", "GivenTensorDoubleFill"])
def test_a_penalty_has_its_value_and_descends(penalty, expected, fill):
    model, _ = one_parameter(W, W, fill)
    term = penalty(model.net, model.param_init_net, model.params[0], by=regularizer.RegularizationBy.ON_LOSS)
    optimizer.SgdOptimizer(0.01).minimize(model, term)
    assert not np.allclose(run(model), W)
    np.testing.assert_allclose(workspace.FetchBlob(term).item(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("constraint", "row"),
    [
        (regularizer.MaxNorm(0.5), 0.5**1.5),
        (regularizer.MaxNorm(2), 0.5),
        (regularizer.ConstantNorm(2), 2**0.5),
        (regularizer.SparseL1Norm(0.125), 0.375),
        (regularizer.SparseL2Norm(0.125), 0.4375),
        (regularizer.BoundedGradientProjection(ub=0.25), 0.25),
    ],
)
def test_a_constraint_touches_only_the_updated_rows(constraint, row):
    model, loss = table_model([1])
    optimizer.SgdOptimizer(0.5, stages=[stages.regularize(constraint)]).minimize(model, loss)
    np.testing.assert_allclose(run(model)[:, 0], [1, row, 1], rtol=1e-6)


def test_use_optimizer_blocks_nest():
    outer, inner = optimizer.SgdOptimizer(), optimizer.AdamOptimizer()
    with UseOptimizer(outer), UseOptimizer({"calm": inner}):
        assert (default_optimizer(), OptimizerContext.current().get_optimizer("calm")) == (outer, inner)
        with pytest.raises(AssertionError, match="Did you mean 'calm'"):
            OptimizerContext.current().get_optimizer("clam")
    assert not OptimizerContext.current().has_optimizer("calm")
    assert default_optimizer() is None


def test_nothing_to_update_says_why():
    model = ModelHelper("bare")
    model.AddGradientOperators([model.net.SumElements("x", "loss")])
    with pytest.raises(RuntimeError, match="nothing to update in model 'bare': it has no parameters"):
        optimizer.build_sgd(model, 0.1)
    model = ModelHelper("stopped")
    loss = model.net.StopGradient(brew.fc(model, "x", "y", 1, 1), "held").SumElements([], "loss")
    with pytest.raises(RuntimeError, match="AddGradientOperators first"):
        optimizer.build_sgd(model, 0.1)
    with pytest.raises(RuntimeError, match="the loss depends on none of its 2 parameters"):
        optimizer.SgdOptimizer().minimize(model, loss)


@pytest.mark.parametrize(
    ("build", "options", "error", "message"),
    [
        ("sgd", {"momentun": 0.9}, TypeError, "no keyword 'momentun'. Did you mean 'momentum'"),
        ("adam", {"policy": "step", "step_size": 2}, TypeError, "Did you mean 'stepsize'"),
        ("adam", {"max_grad_norm": 1}, TypeError, "Did you mean 'max_gradient_norm'"),
        ("adam", {"policy": "stpe"}, ValueError, "Did you mean 'step'"),
        ("adam", {"policy": "exp"}, ValueError, "'gamma' is required"),
        ("sgd", {"base_learning_rate": -1}, AssertionError, "must be positive"),
        ("sgd", {"sparse_dedup_aggregator": "max"}, ValueError, "'sum' or 'mean'"),
        ("adagrad", {"rowWise": True}, AssertionError, "that of 'low_w' is dense"),
        ("adagrad", {"swa_options": {"a": 1}}, NotImplementedError, "not supported"),
        ("rms_prop", {}, AssertionError, "that of 'table' is sparse"),
    ],
)
def test_bad_settings_are_explained_and_leave_the_nets_alone(build, options, error, message):
    model, loss = make_model()
    model.AddGradientOperators([loss])
    before = str(model.net.Proto()), str(model.param_init_net.Proto())
    with pytest.raises(error, match=message):
        getattr(optimizer, "build_" + build)(model, **{"base_learning_rate": 0.1, **options})
    assert (str(model.net.Proto()), str(model.param_init_net.Proto())) == before


def test_a_keyword_that_caffe2_ignores_gives_a_warning():
    with pytest.warns(NetWarning, match="no keyword 'weight_decay', so it is ignored. Use add_weight_decay"):
        optimizer.SgdOptimizer(weight_decay=0.1)
