"""The gradient of a net's input is computed only for those who read it."""

import numpy as np
import pytest

from netbuilder import core
from operators.core.deferred import Deferred
from tests.support.twins import Twins
from workspace.compiler.recipes import OFTEN

LAYERS = {
    "FC": ({"x": (70, 90), "w": (80, 90), "b": (80,)}, {}),
    "Conv": ({"x": (4, 3, 12, 12), "w": (9, 3, 5, 5), "b": (9,)}, {"kernel": 5}),
}


def trained(kind):
    shapes, arguments = LAYERS[kind]
    net, rng = core.Net("layer"), np.random.default_rng(0)
    getattr(net, kind)(["x", "w", "b"], "y", **arguments)
    net.AddGradientOperators({"y": net.Scale("y", "slopes", scale=0.01)})
    net.Sub(["w", "w_grad"], "w")
    return Twins(net, {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()})


@pytest.mark.parametrize("kind", LAYERS)
def test_it_keeps_its_value_when_its_sources_change_and_is_written_once_read_often(kind):
    twins = trained(kind)
    twins.run()
    assert isinstance(twins.compiled.blob("x_grad").value, Deferred)
    twins.feed({name: np.zeros_like(twins.interpreted.fetch_blob(name)) for name in ("slopes", "x")})
    twins.compare()
    for _ in range(OFTEN):
        twins.compiled.fetch_blob("x_grad")
    twins.step()
    assert isinstance(twins.compiled.blob("x_grad").value, np.ndarray)


@pytest.mark.parametrize("kind", LAYERS)
def test_the_bits_do_not_depend_on_earlier_reads(kind):
    results = []
    for reads_early in (False, True):
        twins = trained(kind)
        twins.net.run()
        for _ in range(OFTEN * reads_early):
            twins.compiled.fetch_blob("x_grad")
        twins.net.run()
        results.append(twins.compiled.fetch_blob("x_grad"))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("kind", LAYERS)
def test_another_compiled_net_reads_it(kind):
    twins, reader = trained(kind), core.Net("reader")
    reader.Relu("x_grad", "positive")
    for _ in range(3):
        twins.run()
        twins.run(reader)
        assert not twins.fell_back
    twins.compare()


@pytest.mark.parametrize("overwrites", [False, True])
def test_a_look_up_s_gradient_is_not_written_out_for_an_update_in_a_later_segment(overwrites):
    net = core.Net("apart")
    net.SparseLengthsIndicesInGradientSumGradient([net.Tanh("x", "dy"), "lengths", "ids"], "rows")
    net.CreateMutex([], "lock")
    net.Scale("dy", "dy" if overwrites else "half", scale=0.5)
    net.ScatterWeightedSum(["table", "one", "ids", "rows", "rate"], "table")
    rng, numbers = np.random.default_rng(0), {"one": np.float32([1]), "rate": np.float32([0.5])}
    blobs = {name: rng.standard_normal(shape, np.float32) for name, shape in [("x", (4, 32)), ("table", (50, 32))]}
    twins = Twins(net, blobs | numbers | {"lengths": np.int32([90, 0, 10, 100]), "ids": rng.integers(0, 50, 200)})
    twins.step()
    twins.step({"lengths": np.int32([50, 50, 50, 50])})
    assert isinstance(twins.compiled.blob("rows").value, Deferred) != overwrites
