"""Do with `reuse_workspace`. The values are Caffe2's."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError


def do(net, kind, inputs, output, reuse=True, takes=(), gives=(), **arguments):
    body, shared = core.Net("body"), [*takes, *gives]
    body.add_operator(kind, inputs, output, **arguments)
    bindings = {"inner_blobs": shared, "outer_blobs_idx": range(len(shared))} if shared else {}
    net.Do([*takes, "scope"], [*gives, "scope"], net=body.Proto(), reuse_workspace=reuse, **bindings)


@pytest.fixture
def net():
    workspace.RunOperatorOnce(core.CreateOperator("CreateScope", [], "scope"))
    return core.Net("blocks")


@pytest.mark.parametrize("first_reuses", [False, True])
def test_blobs_pass_down_a_chain_of_blocks_in_every_run(net, first_reuses):
    do(net, "ConstantFill", [], "kept", first_reuses, value=4.0)
    do(net, "Scale", "kept", "kept", scale=2.0)
    do(net, "ConstantFill", [], "unrelated")
    do(net, "Copy", "kept", "result", gives=["result"])
    workspace.CreateNet(net)
    for _ in range(3):
        workspace.RunNet(net)
        assert workspace.FetchBlob("result") == 8 and not workspace.HasBlob("kept")


def test_an_outer_blob_stays_bound(net):
    do(net, "ConstantFill", [], "outer", False, gives=["outer"], value=4.0)
    do(net, "Scale", "outer", "outer", scale=2.0)
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("outer") == 8


def test_only_the_latest_workspace_is_reused(net):
    do(net, "ConstantFill", [], "kept", False)
    do(net, "ConstantFill", [], "unrelated", False)
    do(net, "Copy", "kept", "result")
    with pytest.raises(NetError, match="reads 'kept', which the previous Do on its scope did not have"):
        workspace.RunNetOnce(net)


def test_a_gradient_through_a_reused_blob_is_refused(net):
    do(net, "Sqr", "x", "kept", False, takes=["x"])
    do(net, "Mul", ["x", "kept"], "y", takes=["x"], gives=["y"])
    with pytest.raises(NetError, match="reads 'kept' through reuse_workspace"):
        net.AddGradientOperators(["y"])


def test_the_latest_run_has_a_gradient_and_a_replaced_one_has_none(net):
    workspace.FeedBlob("x", np.float32([3]))
    do(net, "Sqr", "x", "y", takes=["x"], gives=["y"])
    of_x = net.AddGradientOperators(["y"])["x"]
    forward, *backward = net.Proto().op
    workspace.RunOperatorsOnce([forward, forward, forward, *backward])
    assert workspace.FetchBlob(of_x) == 6
    with pytest.raises(NetError, match="has lost what the gradient needs"):
        workspace.RunOperatorsOnce(backward)
