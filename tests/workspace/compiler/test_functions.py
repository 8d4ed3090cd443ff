"""The vector forms of numpy's functions: their accuracy over the whole range, and their special values."""

import math

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import Real, catalogue, operator
from operators.core import registry
from operators.math.functions import erf

ULPS = {"exp": 2, "expm1": 3, "log": 2, "log1p": 3, "tanh": 4, "erf": 8, "sqrt": 0.5}
EXACT = ["sign", "absolute", "floor", "ceil", "rint", "trunc"]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, -2, 0.5, 2.5]


def compiled(function, *arrays):
    """`function` as a user's traced operator."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_operators", dict(catalogue()))

        @operator("Applied", traced=True)
        def applied(*inputs: Real) -> Real:
            return function(*inputs)

        net, space = core.Net("applied"), workspace.C.Workspace()
        net.Applied(names := [f"x{i}" for i in range(len(arrays))], "y")
        for name, array in zip(names, arrays):
            space.feed_blob(name, array)
        with workspace.engine("compiler"):
            created = space.create_net(net)
        created.run()
    assert str(created).startswith("native"), str(created)
    return space.fetch_blob("y")


def arguments(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    sizes = np.exp2(rng.uniform(limits.minexp + 1, limits.maxexp - 1, 5000))
    edge = math.log(limits.max) + np.linspace(-1, 1, 99)
    parts = [sizes, edge, rng.uniform(0, 5, 5000), rng.uniform(0, 100, 2000), 1 + rng.normal(0, 1e-3, 500)]
    return np.concatenate([SPECIAL, [limits.max], *parts, *(-part for part in parts)]).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ULPS)
@np.errstate(all="ignore")
def test_accuracy(name, dtype):
    x = arguments(dtype)
    got = compiled(erf if name == "erf" else getattr(np, name), x)
    exact = np.vectorize(math.erf)(x.astype(float)) if name == "erf" else getattr(np, name)(x.astype(np.longdouble))
    finite = np.isfinite(rounded := exact.astype(dtype))
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    allowed = ULPS[name] * np.spacing(np.abs(rounded)) + np.finfo(dtype).tiny  # denormal results become zero
    assert not x[finite & ~(np.abs(got - exact) <= allowed)].size


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", EXACT)
def test_exact_functions(name, dtype):
    np.testing.assert_array_equal(compiled(getattr(np, name), x := arguments(dtype)), getattr(np, name)(x))


@pytest.mark.parametrize("name", ["maximum", "minimum", "divide", "power", "fmod"])
@np.errstate(all="ignore")
def test_every_pair_of_special_values(name):
    a, b = np.float32(np.meshgrid(SPECIAL, SPECIAL))
    np.testing.assert_array_max_ulp(compiled(getattr(np, name), a, b), getattr(np, name)(a, b), 1)


@pytest.mark.parametrize("name", ["max", "min", "sum", "argmax", "argmin"])
@pytest.mark.parametrize("axis", [0, 1])
@np.errstate(all="ignore")
def test_a_reduction_meets_a_special_value_in_any_lane(name, axis):
    def reduced(x):
        return getattr(np, name)(x, axis).astype(np.float32)

    for value in SPECIAL[:3]:
        x = np.where(np.eye(75), value, np.arange(75.0) % 7).astype(np.float32)
        np.testing.assert_array_equal(compiled(reduced, x), reduced(x))
