"""Results recorded from Caffe2 for the arguments that its conformance cases leave out."""

import numpy as np
import pytest

from tests.conformance import vision_scenarios as scenarios


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_scenario_gives_caffe2s_results(name):
    with np.load(scenarios.RESULTS) as recorded:
        np.testing.assert_allclose(scenarios.results(name), recorded[name], rtol=1e-4, atol=1e-5)
