"""The Int8 operators give the original's codes to within one step, in both engines."""

import re

import numpy as np
import pytest

import workspace
from tests.operators.quantised import scenarios
from workspace.current import current


def check_as_recorded(name, seed, data, *grid):
    with np.load(scenarios.RESULTS) as recorded:
        wanted, wanted_grid = recorded[f"{name} {seed}"], recorded[f"{name} {seed} grid"]
    assert (data.dtype, data.shape) == (wanted.dtype, wanted.shape)
    np.testing.assert_allclose(grid or wanted_grid, wanted_grid, rtol=1e-6)
    if wanted.dtype == np.uint8:
        assert np.abs(data.astype(int) - wanted).max() <= 1
    else:
        np.testing.assert_allclose(data, wanted, rtol=1e-6)


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_interpreted(name):
    for seed in scenarios.SEEDS:
        case, y = scenarios.built(name, seed)
        with workspace.engine("interpreter"):
            check_as_recorded(name, seed, *case.run(y))


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_compiled(name):
    case, y = scenarios.built(name, 0)
    with workspace.engine("compiler"):
        check_as_recorded(name, 0, *case.run(y))
    declined = re.findall(r"reference: Int8(\w+)", str(current().net(case.net)))
    assert declined == {"roi_align": ["RoIAlign"], "quantize_by_range": ["Quantize"]}.get(name, [])
