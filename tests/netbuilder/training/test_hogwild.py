"""Clones of one training net, on threads that share the parameters, the state and the counter."""

import numpy as np
import pytest

import workspace
from netbuilder import core, optimizer
from tests.netbuilder.training.models import initial_values, make_model, moved

STEPS = 150


def trainer(model, number):
    """All fit the same two rows, so that the outcome does not hang on their timing. Each has a row to itself too."""
    private = model.net.UsedBlobNames() - model.param_init_net.UsedBlobNames()
    workspace.FeedBlob(f"{number}/ids", np.array([0, 1, 0, 2 + number]))
    workspace.FeedBlob(f"{number}/goal", np.full((4, 2), 0.5, np.float32))
    net = model.net.Clone(f"trainer{number}", {name: f"{number}/{name}" for name in private})
    return core.execution_step(f"train{number}", net, num_iter=STEPS)


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
def test_every_threads_updates_reach_the_one_copy(engine):
    model, loss = make_model()
    optimizer.AdagradOptimizer(0.2).minimize(model, loss)
    workspace.RunNetOnce(model.param_init_net)
    for name, value in initial_values().items():
        workspace.FeedBlob(name, value)
    with workspace.engine(engine):
        workspace.RunPlan(core.execution_step("all", [trainer(model, i) for i in range(3)], concurrent_substeps=True))

    weights = {name: workspace.FetchBlob(name) for name in initial_values()}
    assert workspace.FetchBlob("optimizer_iteration") == 3 * STEPS
    assert moved(weights) == set(weights)
    assert (weights["table"] != initial_values()["table"]).all(1).tolist() == [True] * 5 + [False] * 2
    assert workspace.FetchBlob("table_squared_sum").all(1).tolist() == [True] * 5 + [False] * 2
    assert max(workspace.FetchBlobs([f"{i}/loss" for i in range(3)])) < 0.01
