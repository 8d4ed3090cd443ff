"""The Int8 operators give the original's codes to within one step, in both engines."""

import re

import pytest

import workspace
from tests.conformance import int8_scenarios as scenarios
from workspace.current import current


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_interpreted(name):
    for seed in scenarios.SEEDS:
        case, y = scenarios.built(name, seed)
        with workspace.engine("interpreter"):
            scenarios.check_as_recorded(name, seed, *case.run(y))


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_compiled(name):
    case, y = scenarios.built(name, 0)
    with workspace.engine("compiler"):
        scenarios.check_as_recorded(name, 0, *case.run(y))
    declined = re.findall(r"reference: Int8(\w+)", str(current().net(case.net)))
    assert declined == {"roi_align": ["RoIAlign"], "quantize_by_range": ["Quantize"]}.get(name, [])
