"""Operators that a script brings: its own declarations, and Python functions."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError, Real, catalogue, operator, registry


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
