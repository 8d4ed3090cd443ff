"""Gradients that have operators of their own export with the rest of a training step."""

import numpy as np
import pytest

from netbuilder import core
from tests.support.exporting import assert_same_as_net, exported, session

INPUTS = {
    "x": np.float32([[0, 2], [1, 0], [3, 1]]),
    "e": np.float32([2, 0]),
    "square": np.int32([[0, 2], [2, 2]]),
    "single": np.array(1, np.int64),
}


@pytest.mark.parametrize(
    "build",
    [
        lambda net: [net.Pow(["x", "e"], "y", broadcast=1)],
        lambda net: [net.Cast("x", "y", to=core.DataType.DOUBLE)],
        lambda net: [net.Mul([net.Copy("x", "y"), "e"], "y")],
        lambda net: [net.Where([net.GT(["x", "e"]), "x", net.Sqr("x")], "y")],
        lambda net: [net.Sqr(net.Gather(["x", ids])) for ids in ("square", "single")],
    ],
)
def test_the_export_gives_our_gradient(build):
    net = core.Net("n")
    gradient = net.AddGradientOperators(build(net))["x"]
    net.AddExternalOutput(*(net.DeduplicateGradientSlices(gradient) if isinstance(gradient, tuple) else [gradient]))
    inputs = {name: x for name, x in INPUTS.items() if net.UsesBlob(name)}
    assert_same_as_net(session(exported(net.Proto(), inputs)), net.Proto(), inputs)
