"""Operators that a script brings: its own declarations, and Python functions."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError, Real, catalogue, operator
from operators.core import registry
from tests.support.twins import Twins


@pytest.fixture(autouse=True)
def forget_declarations(monkeypatch):
    monkeypatch.setattr(registry, "_operators", dict(catalogue()))


def declare_times(factor):
    @operator("Times")
    def times(x: Real) -> Real:
        return x * factor

    return times


def test_a_second_declaration_serves_the_nets_created_after_it(engine):
    declare_times(2).gradient(lambda g: g.emit("Times", [g.of_output()], [g.of(g.inputs[0])]))
    workspace.FeedBlob("x", np.float32([1]))
    net = core.Net("early")
    net.Times("x", "y")
    workspace.CreateNet(net)
    declare_times(3)
    workspace.RunNet(net)
    assert workspace.FetchBlob("y") == 2
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("y") == 3
    with pytest.raises(NetError, match="gradient"):  # that of the old body would be wrong
        net.AddGradientOperators(["y"])


@pytest.mark.parametrize("traced", [False, True])
def test_a_declaration_can_ask_to_be_compiled(traced):
    @operator("Centred", traced=traced)
    def centred(x: Real, *, sharpness: float = 1.0) -> Real:
        return np.tanh(sharpness * (x - x.mean(-1, keepdims=True)))

    net, rng = core.Net("own"), np.random.default_rng(0)
    net.Centred("x", "y", sharpness=2.0).Relu([], "z")
    twins = Twins(net, {"x": np.ones((1, 1), np.float32)})
    for rows in 3, 50, 41, 0:
        twins.step({"x": rng.standard_normal((rows, 37), np.float32)})
    assert twins.fell_back == (set() if traced else {"Centred"})
    assert ("because it is declared without traced=True" in str(twins.net)) != traced


@pytest.mark.parametrize(
    "body",
    [np.sort, lambda x: x[x > 0], lambda x: x if x.sum() > 0 else -x, lambda x: x * float(x[0]), np.fft.irfft],
    ids=["sort", "mask", "branch", "number", "library"],
)
def test_a_traced_body_that_depends_on_values_still_gives_its_results(body):
    @operator("Odd", traced=True)
    def odd(x: Real) -> Real:
        return body(x)

    net, rng = core.Net("own"), np.random.default_rng(0)
    net.Odd("x", "y").Tanh([], "z")
    twins = Twins(net, {"x": np.ones(9)})
    for _ in range(16):
        twins.step({"x": rng.standard_normal(9)})


def test_a_built_in_is_never_replaced():
    relu = catalogue()["Relu"]
    with pytest.raises(NetError, match="already a built-in operator named 'Relu'"):
        operator("Relu")(lambda x: x)
    assert catalogue()["Relu"] is relu


def counter(calls):
    def count(inputs, outputs):
        calls.append(None)
        outputs[0].feed(np.float32([len(calls)]))

    return count


def test_each_operator_of_each_created_net_has_its_own_built_function(engine):
    template, calls = core.Net("template"), []
    add_counter = template.Python((counter, [calls], {}), (counter, [], {"calls": [None] * 10}))
    calls.append("too late")
    add_counter(add_counter("x", "first"), "second")
    template.AddGradientOperators(["second"])
    workspace.FeedBlob("x", np.float32([0]))
    for net in template, template.Clone("clone"):
        workspace.CreateNet(net)
        workspace.RunNet(net, 3)
        assert workspace.FetchBlobs(["first", "second", "x_grad"]) == [3, 3, 13]


def test_bad_builders():
    with pytest.raises(TypeError, match=r"a function or \(builder, args, kwargs\), not tuple"):
        core.Net("short").Python((counter, []))
    with pytest.raises(TypeError, match="python_func_type takes a function"):
        core.Net("typed").Python((counter, [[]], {}), python_func_type=object)
    with pytest.raises(NetError, match="its builder must return a function, not list"):
        workspace.RunOperatorOnce(core.CreatePythonOperator((list, [], {}), [], []))
