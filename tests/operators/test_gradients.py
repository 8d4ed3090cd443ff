"""Every recorded gradient, again in float64 and against finite differences."""

import numpy as np
import pytest

from tests.conformance import check_operators, recorded
from tests.conformance.differences import NOT_DERIVATIVES
from tests.support.finite_differences import check_gradients

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")


def differentiable_cases(name):
    return [
        case
        for case in recorded.valid_cases(name)
        if any(case.get("gradient", {}).get("inputs", {}).values())
        and all(np.isfinite(value).all() for value in case["outputs"].values() if value.dtype.kind == "f")
        and all(seed.dtype.kind == "f" for seed in case["gradient"]["seeds"].values())
    ]


def off_the_kinks(value, rng):
    """The cases hold ties and exact zeros on purpose, and there the derivative does not exist.

    Some also hold huge numbers, which would swallow the step.
    """
    if value.dtype.kind != "f":
        return value
    value = value.astype(np.float64)
    return np.asarray(np.where((value == 0) | (abs(value) > 1e6), 0.01, value) * rng.uniform(0.97, 0.99, value.shape))


@pytest.mark.parametrize("name", [n for n in recorded.NAMES if n not in NOT_DERIVATIVES and differentiable_cases(n)])
def test_gradient_is_the_derivative(name):
    rng = np.random.default_rng(0)
    for case in differentiable_cases(name):
        inputs = {blob: off_the_kinks(value, rng) for blob, value in case["inputs"].items()}
        of = [
            blob for blob, gradient in case["gradient"]["inputs"].items() if gradient and inputs[blob].dtype.kind == "f"
        ]
        check_gradients([check_operators.make_operator(case["op"], None)], inputs, list(case["gradient"]["seeds"]), of)
