"""Matrix products whose left factor has zeros, which some processors skip."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netbuilder import core
from tests.support.twins import Twins
from tests.workspace.compiler.bits import assert_same_bits


def product(a, b, flips=(0, 0), checks=True):
    """Zeros are looked for only behind a Relu."""
    net = core.Net("product")
    net.MatMul([net.Relu("a", "positive"), "b"], "c", trans_a=flips[0], trans_b=flips[1])
    twins = Twins(net, {"a": a.T if flips[0] else a, "b": b.T if flips[1] else b})
    twins.step() if checks else twins.net.run()
    return twins.compiled.fetch_blob("c")


def factors(m, n, k, dtype, density):
    rng = np.random.default_rng(m + n + k)
    a = np.where(rng.random((m, k)) < density, rng.random((m, k)), 0)
    return a.astype(dtype), rng.standard_normal((k, n)).astype(dtype)


@given(
    sizes=st.tuples(st.integers(20, 600), st.integers(30, 330), st.integers(20, 600)),
    dtype=st.sampled_from(["float32", "float64"]),
    density=st.sampled_from([0.0, 0.1, 0.5, 0.7]),
    flips=st.tuples(st.integers(0, 1), st.integers(0, 1)),
)
def test_skipping_changes_no_bit(sizes, dtype, density, flips):
    a, b = factors(*sizes, dtype, density)
    few_rows = product(a[-7:], b, flips, checks=False)  # too few to look for zeros in
    np.testing.assert_array_equal(product(a, b, flips)[-7:], few_rows)


@pytest.mark.parametrize("odd", [np.nan, np.inf])
@pytest.mark.parametrize("place", [(0, 0), (99, 127), (40, 70)])
def test_zero_times_a_number_that_is_not_finite_is_still_nan(odd, place):
    a, b = factors(64, 128, 100, "float32", 0.2)
    b[place], a[3, 5] = odd, np.nan
    c = product(a, b)
    assert np.isnan(c[3]).all() and np.isnan(c[a[:, place[0]] == 0, place[1]]).all()


@pytest.mark.parametrize("rows", [(30, 100, 7), (700, 900, 2500)])
def test_the_bits_of_deep_layers_depend_neither_on_earlier_sizes_nor_on_threads(rows):
    net, rng = core.Net("layers"), np.random.default_rng(0)
    net.FC([net.FC(["x", "w0", "b0"]).Relu(), "w1", "b1"]).Softmax([], "y")
    net.AddGradientOperators({"y": net.Sqr("y", "slopes")})
    shapes = {"w0": (300, 70), "b0": 300, "w1": (130, 300), "b1": 130}
    parameters = {name: rng.standard_normal(shape, np.float32) / 9 for name, shape in shapes.items()}
    assert_same_bits(net, [parameters | {"x": rng.standard_normal((count, 70), np.float32)} for count in rows])
