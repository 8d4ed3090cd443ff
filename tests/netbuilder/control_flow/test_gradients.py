"""If, While and Do against finite differences."""

from contextlib import contextmanager

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core
from netbuilder.control_flow.net_builder import NetBuilder, ops
from netbuilder.modeling.model_helper import ModelHelper
from tests.support import ROOT
from tests.support import gpus as machine
from tests.support.finite_differences import check_gradients

VALUES = {"u": np.array([0.3, -0.8]), "v": np.array([1.5, 0.7]), "w": np.array([0.9, -0.4])}


@contextmanager
def counting(limit):
    turn = ops.Const(0)
    with ops.WhileNet():
        with ops.Condition():
            ops.LE([ops.Add([turn, ops.Const(1)], turn), limit])
        yield turn


def branch_leaves_the_old_value():
    ops.Sin("u", "y")
    with ops.IfNet("flag"):
        ops.Mul(["v", "w"], "y")


def branches_overwrite_what_they_read():
    ops.Sin("u", "y")
    for _ in range(2):
        with ops.IfNet("flag"):
            ops.Mul([ops.Mul(["y", "v"], "y"), "y"], "y")
        with ops.Else():
            ops.Tanh(ops.Add(["y", "w"], "y"), "y")


def body_only_reads_an_outer_blob():
    ops.Copy("u", "y")
    with counting("n"):
        ops.Sin(ops.Mul([ops.Add(["y", "v"]), "w"]), "y")


def body_forgets_the_old_value():
    ops.Sin("u", "y")
    with counting("n"):
        ops.Mul(["v", "w"], "y")


def gradient_arrives_after_several_turns():
    for source, target in zip("uvw", "yab"):
        ops.Copy(source, target)
    with counting("n"):
        old = ops.Copy("y")
        ops.Sum(["a"], "y")
        ops.Sum(["b"], "a")
        ops.Mul([old, "b"], "b")


def condition_does_arithmetic():
    ops.Copy("u", "y")
    ops.Copy("v", "a")
    turn = ops.Const(0)
    with ops.WhileNet():
        with ops.Condition():
            ops.Sin(ops.Mul(["a", "w"]), "a")
            ops.LT([turn, "n"])
        ops.Add([turn, ops.Const(1)], turn)
        ops.Mul(["y", "a"], "y")


def only_the_condition_has_a_gradient():
    ops.Add(["u", "v"], "y")
    turn = ops.Const(0)
    with ops.WhileNet():
        with ops.Condition():
            ops.Mul(["y", "w"], "y")
            ops.LT([turn, "n"])
        ops.Add([turn, ops.Const(1)], turn)


def loops_and_branches_nest():
    ops.Copy("u", "y")
    with counting("n") as outer:
        scale = ops.Cos(ops.Mul(["y", "w"]))
        with ops.IfNet(ops.Xor(["flag", ops.EQ([outer, ops.Const(2)])])):
            ops.Tanh("y", "y")
            with counting(outer):
                ops.Sin(ops.Mul(["y", scale]), "y")
        with ops.Else():
            ops.Add(["y", "v"], "y")
        ops.Mul([scale, "v"], scale)
        ops.Add(["y", scale], "y")


def body_looks_up_rows():
    ops.Copy("u", "y")
    with counting("n"):
        ops.Mul([ops.Add(["y", "v"]), ops.Gather(["w", ops.Const([1, 1])])], "y")


def state_grows():
    ops.Copy("u", "y")
    with counting("n"):
        ops.Sin(ops.Concat(["y", ops.Mul(["v", "w"])], 2, axis=0)[0], "y")


PROGRAMS = [
    branch_leaves_the_old_value,
    branches_overwrite_what_they_read,
    body_only_reads_an_outer_blob,
    body_forgets_the_old_value,
    gradient_arrives_after_several_turns,
    condition_does_arithmetic,
    only_the_condition_has_a_gradient,
    loops_and_branches_nest,
    body_looks_up_rows,
    state_grows,
]


def net_of(program):
    with NetBuilder(initial_scope=[*VALUES, "flag", "n"], _use_control_ops=True) as builder:
        program()
    return builder.get()[0]


def feed(flag=True, n=3, dtype=np.float64):
    for name, value in VALUES.items():
        workspace.FeedBlob(name, value.astype(dtype))
    workspace.FeedBlob("flag", np.array(flag))
    workspace.FeedBlob("n", np.array(n))


@pytest.mark.parametrize("flag, n", [(True, 3), (False, 1), (False, 0)])
@pytest.mark.parametrize("program", PROGRAMS)
def test_gradient_is_the_derivative(program, flag, n):
    check_gradients(net_of(program).Proto().op, VALUES | {"flag": np.array(flag), "n": np.array(n)}, ["y"])


def gradients_of_repeated_runs(dtype):
    net = net_of(loops_and_branches_nest)
    found = net.AddGradientOperators(["y"])
    feed(dtype=dtype)
    workspace.CreateNet(net)
    results = []
    for flag, n in (True, 3), (False, 2), (True, 0), (True, 3):
        feed(flag, n, dtype)
        workspace.RunNet(net)
        results.append([workspace.FetchBlob(found[name]) for name in VALUES])
    workspace.ResetWorkspace()
    return np.array(results)


def test_every_engine_and_device_agrees_run_after_run():
    with workspace.engine("interpreter"):
        expected = gradients_of_repeated_runs(np.float32)
    np.testing.assert_array_equal(expected[0], expected[-1])
    with workspace.engine("compiler"):
        np.testing.assert_allclose(gradients_of_repeated_runs(np.float32), expected, atol=1e-5)
    with machine.gpus(), core.DeviceScope(machine.gpu()):
        np.testing.assert_allclose(gradients_of_repeated_runs(np.float32), expected, atol=1e-5)


def test_one_forward_pass_serves_two_backward_passes():
    net = net_of(loops_and_branches_nest)
    backward, found = core.GradientRegistry.GetBackwardPass(net.Proto().op, ["y"])
    feed()
    workspace.RunNetOnce(net)
    first, second = (workspace.RunOperatorsOnce(backward) and workspace.FetchBlob(found["w"]) for _ in range(2))
    assert first.all() and (first == second).all()


def test_the_manual_s_example():
    manual = (ROOT / "docs" / "control-flow.md").read_text("utf-8")
    made = {}
    exec(manual.split("```python")[1].split("```")[0], made)
    workspace.FeedBlob("x", np.array(2.0))
    workspace.FeedBlob("w", np.array(0.0))
    workspace.RunNetOnce(made["net"])
    assert workspace.FetchBlob(made["gradients"]["w"]) == 2


def test_a_do_with_its_own_names():
    inner, net = core.Net("inner"), core.Net("outer")
    inner.Tanh(inner.Mul([inner.Exp("p", "r"), "q"], "r"), "r")
    scope = net.CreateScope([], "scope")
    net.Do(["u", "v", scope], ["y", scope], net=inner.Proto(), inner_blobs=list("pqr"), outer_blobs_idx=[0, 1, 2])
    net.Mul(["y", "u"], "z")
    check_gradients(net.Proto().op, VALUES, ["z"], of=["u", "v"])


@pytest.mark.parametrize("flag", [True, False])
def test_an_if_without_do(flag):
    then, otherwise, net = core.Net("then"), core.Net("else"), core.Net("net")
    then.Mul(["u", "v"], "y")
    otherwise.Exp("w", "y")
    net.If(["flag", *VALUES], "y", then_net=then.Proto(), else_net=otherwise.Proto())
    check_gradients(net.Proto().op, VALUES | {"flag": np.array(flag)}, ["y"])


def test_dropout_in_a_loop_uses_the_mask_of_each_turn():
    def program():
        ops.Copy("u", "y")
        with counting("n"):
            ops.Dropout("y", ["y", "mask"], ratio=0.3, is_test=0, random_seed=1)

    net = net_of(program)
    found = net.AddGradientOperators(["y"])
    feed()
    workspace.FeedBlob("u", np.ones(100))
    workspace.RunNetOnce(net)
    np.testing.assert_allclose(workspace.FetchBlob(found["u"]), workspace.FetchBlob("y"))
    assert 15 < np.count_nonzero(workspace.FetchBlob("y")) < 55


def test_a_while_without_do_says_that_it_has_no_gradient():
    body, net = core.Net("body"), core.Net("net")
    body.Sin("y", "y")
    net.While(["flag", "y"], "y", loop_net=body.Proto())
    with pytest.raises(RuntimeError, match="keeps no record of its turns"):
        net.AddGradientOperators(["y"])


def test_brew_names_what_is_missing():
    model, body = ModelHelper("outer"), ModelHelper("body")
    body.net.Add(["y", "weight"], "y")
    with pytest.raises(RuntimeError, match=r"reads 'weight'.*external_blobs"):
        brew.cond(model, "flag", ["y"], body)
    with pytest.raises(RuntimeError, match="could never end"):
        brew.loop(model, "flag", ["y", "weight"], body)
    assert not model.net.Proto().op
