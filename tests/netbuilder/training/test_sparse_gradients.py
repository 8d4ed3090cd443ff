"""A sparse gradient stands for the sum of its rows, whatever the shape of its ids."""

import numpy as np
import pytest

import workspace
from netbuilder import core, initializers, model_helper, optimizer, stages
from tests.support.finite_differences import check_gradients


def table_after_a_step(opt, ids, override=None, **options):
    model = model_helper.ModelHelper("lookup")
    table = model.create_param("table", [3, 1], initializers.Initializer("ConstantFill"))
    model.get_param_info(table).optimizer = override
    opt.minimize(model, model.net.SumElements(model.net.Gather([table, "ids"]), "loss"), **options)
    workspace.FeedBlob("ids", np.array(ids, np.int32))
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    return workspace.FetchBlob(table).ravel()


THREE_AND_FOUR = [0, 2, 0, 2, 2, 0, 2]


@pytest.mark.parametrize(
    "ids, expected", [(THREE_AND_FOUR, [-0.6, 0, -0.8]), ([[1, 1]] * 2, [0, -1, 0]), ([], [0] * 3)]
)
def test_a_limit_on_the_norm_counts_a_repeated_id_once(ids, expected):
    limited = table_after_a_step(optimizer.SgdOptimizer(1), ids, max_gradient_norm=1)
    clipped = table_after_a_step(optimizer.SgdOptimizer(1, stages=[stages.clip_norm(1)]), ids)
    np.testing.assert_allclose([limited, clipped], [expected] * 2, rtol=1e-6)


def test_the_limit_reaches_an_overriding_optimizer():
    found = table_after_a_step(
        optimizer.SgdOptimizer(1), THREE_AND_FOUR, optimizer.SgdOptimizer(10), max_gradient_norm=1
    )
    np.testing.assert_allclose(found, [-6, 0, -8], rtol=1e-6)


def test_each_minimize_has_its_own_limit():
    model, sgd = model_helper.ModelHelper("two"), optimizer.SgdOptimizer(1)
    for name in "ab":
        model.AddParameter(model.param_init_net.ConstantFill([], name, shape=[1], value=0.0))
    loss = model.net.Scale(model.net.Add(["a", "b"]), scale=8.0)
    for name, limit in ("a", 2), ("b", 4):
        sgd.minimize(model, loss, [name], max_gradient_norm=limit)
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    assert workspace.FetchBlobs(["a", "b"]) == [-2, -4]


def test_values_are_clipped_after_they_are_summed():
    sgd = optimizer.SgdOptimizer(1, stages=[stages.clip_value(-3.5, 3.5)])
    assert table_after_a_step(sgd, THREE_AND_FOUR).tolist() == [-3, 0, -3.5]


@pytest.mark.parametrize(
    "ids, aggregator, expected",
    [([[0, 1], [2, 1]], "sum", [-1, -2, -1]), ([[[1], [1]]], "mean", [0, -1, 0]), (2, "sum", [0, 0, -1])],
)
def test_ids_of_any_rank_are_merged(ids, aggregator, expected):
    assert table_after_a_step(optimizer.SgdOptimizer(1, sparse_dedup_aggregator=aggregator), ids).tolist() == expected


@pytest.mark.parametrize("kind", ["UnsortedSegmentSum", "UnsortedSegmentMean"])
def test_merging_has_a_gradient(kind):
    inputs = {"rows": np.ones((2, 2, 3)), "ids": np.int32([[0, 1], [3, 1]])}
    check_gradients([core.CreateOperator(kind, ["rows", "ids"], "y")], inputs, ["y"])
