import numpy as np
import pytest

import workspace
from netbuilder import optimizer
from netbuilder.training.schedules import Policy, piecewise_decay, warmup
from tests.netbuilder.training.models import OPTIMIZERS, assert_same, one_parameter, op_types, trained_by


def rates(schedule, steps):
    """How far SGD at a base rate of 1 moves a parameter whose gradient is 1, at each step."""
    model, loss = one_parameter([0], [1], "GivenTensorDoubleFill")
    optimizer.SgdOptimizer(1, schedule).minimize(model, loss)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    path = [0.0]
    for _ in range(steps):
        workspace.RunNet(model.net)
        path.append(workspace.FetchBlob("w").item())
    assert op_types(model.net).count("If") == 1  # the others are nested within it
    return -np.diff(path)


def test_a_nested_schedule_is_right_on_both_sides_of_each_boundary():
    schedule = warmup(4, start=0.2, then=piecewise_decay([6, 7, 9], [1, 0.5, Policy("exp", gamma=0.5), 0.125]))
    np.testing.assert_allclose(rates(schedule, 11), [0.4, 0.6, 0.8, 1, 1, 1, 0.5, 2**-8, 2**-9, 0.125, 0.125], 1e-6)


def test_many_boundaries_stay_within_what_protobuf_can_nest():
    np.testing.assert_allclose(rates(piecewise_decay(range(1, 100), range(1, 101)), 101), [*range(1, 101), 100])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer_follows_a_schedule(name):
    gate = {"policy": "gate", "num_iter": 3, "multiplier_1": 1.0, "multiplier_2": 0.25}
    scheduled = trained_by(OPTIMIZERS[name](policy=piecewise_decay([2], [1, 0.25])), sparse=False)
    assert_same(scheduled, trained_by(OPTIMIZERS[name](**gate), sparse=False), 1e-6)
    assert not np.array_equal(scheduled["top_w"], trained_by(OPTIMIZERS[name](), sparse=False)["top_w"])


@pytest.mark.parametrize(
    ("boundaries", "multipliers", "message"),
    [
        ([5, 5], [1, 1, 1], "must be positive, and rise"),
        ([2.5], [1, 1], "whole numbers"),
        ([5], [1], "need 2 multipliers, not 1"),
        ([5], [1, -1], "cannot be -1"),
    ],
)
def test_bad_pieces_are_explained(boundaries, multipliers, message):
    with pytest.raises(ValueError, match=message):
        piecewise_decay(boundaries, multipliers)
