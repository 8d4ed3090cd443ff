import _thread
import threading

import numpy as np
import pytest

import workspace
from netbuilder import core
from netbuilder.control_flow import control
from netbuilder.control_flow.net_builder import NetBuilder, ops
from tests.support import gpus as machine

step = core.execution_step


def net_of(kind, inputs, outputs, **arguments):
    net = core.Net(kind)
    net.add_operator(kind, inputs, outputs, **arguments)
    return net


def calling(function):
    net = core.Net("call")
    net.Python(lambda inputs, outputs: function())([], [])
    return net


def adder(total, amount=1):
    workspace.FeedBlob(total, np.array(0))
    net = core.Net("add")
    net.Add([total, net.Const(amount)], total)
    return net


def below(blob, limit):
    net = core.Net("below")
    net.AddExternalOutput(net.LT([blob, net.Const(limit)]))
    return net


def failing():
    raise KeyError("broken")


def blocked_reader():
    workspace.RunNetOnce(net_of("CreateBlobsQueue", [], "queue"))
    return net_of("DequeueBlobs", "queue", "got")


def assert_queue_still_works():
    workspace.FeedBlob("sent", np.array([4]))
    workspace.RunPlan(
        step("use", [net_of("EnqueueBlobs", ["queue", "sent"], "sent"), net_of("DequeueBlobs", "queue", "got")])
    )
    assert workspace.FetchBlob("got") == [4]


def test_a_failure_cancels_blocked_and_endless_siblings():
    workspace.FeedBlob("never", np.array(False))
    workspace.FeedBlob("always", np.array(True))
    endless = step("endless", adder("turns"), should_stop_blob="never")
    spinning = net_of("While", "always", [], loop_net=adder("spins").Proto())
    nested = step("nested", [blocked_reader(), spinning], concurrent_substeps=True)
    with pytest.raises(KeyError, match="broken"):
        workspace.RunPlan(step("all", [endless, nested, calling(failing)], concurrent_substeps=True))
    assert_queue_still_works()


@pytest.mark.parametrize("concurrent", [False, True])
def test_ctrl_c_interrupts_a_blocked_queue(concurrent):
    reader = blocked_reader()
    press = calling(threading.Timer(0.05, _thread.interrupt_main).start)
    with pytest.raises(KeyboardInterrupt):
        workspace.RunPlan(step("wait", [press, reader], concurrent_substeps=concurrent))
    assert_queue_still_works()


def test_concurrent_instances_meet_and_have_their_own_blobs():
    meeting = threading.Barrier(3, timeout=20)
    workspace.RunNetOnce(net_of("CreateCounter", [], "counter"))
    worker = step("worker", [calling(meeting.wait), net_of("CountUp", "counter", "mine")], 5, create_workspace=True)
    workspace.RunPlan(step("three", worker, num_concurrent_instances=3))
    assert not workspace.HasBlob("mine")
    workspace.RunNetOnce(net_of("RetrieveCount", "counter", "total"))
    assert workspace.FetchBlob("total") == 15


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
def test_hogwild_trainers_share_parameters(engine):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((1, 4)).astype(np.float32)
    for name, value in {"w": truth * 0, "b": np.zeros(1, "f4"), "one": np.ones(1, "f4"), "iter": np.array([0])}.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(net_of("CreateMutex", [], "mutex"))
    w, b, one, iteration, mutex = map(core.BlobReference, ("w", "b", "one", "iter", "mutex"))
    trainers = []
    for number in range(3):
        net, x = core.Net("trainer"), rng.standard_normal((16, 4)).astype(np.float32)
        workspace.FeedBlob(f"{number}/x", x)
        workspace.FeedBlob(f"{number}/y", x @ truth.T)
        with core.NameScope(str(number)):
            own = [net.StopGradient(shared, "own_" + str(shared)) for shared in (w, b)]
            found = net.AddGradientOperators([net.SquaredL2Distance([net.FC(["x", *own]), "y"]).AveragedLoss()])
            rate = net.LearningRate(net.AtomicIter([mutex, iteration], iteration), base_lr=-0.1, policy="fixed")
            for shared, copy in zip((w, b), own):
                net.WeightedSum([shared, one, found[copy], rate], shared)
        trainers.append(step(f"trainer{number}", net, num_iter=150))
    with workspace.engine(engine):
        workspace.RunPlan(step("hogwild", trainers, concurrent_substeps=True))
    assert workspace.FetchBlob("iter") == [450]
    np.testing.assert_allclose(workspace.FetchBlob("w"), truth, atol=1e-3)


def test_atomic_fetch_add_loses_nothing():
    workspace.RunNetOnce(net_of("CreateMutex", [], "mutex"))
    workspace.FeedBlob("total", np.array(0, np.int32))
    workspace.FeedBlob("two", np.array([2], np.int32))
    nets = [net_of("AtomicFetchAdd", ["mutex", "total", "two"], ["total", f"before{i}"]) for i in range(4)]
    workspace.RunPlan(step("all", [step("one", net, 300) for net in nets], concurrent_substeps=True))
    assert workspace.FetchBlob("total") == 2400
    assert max(workspace.FetchBlob(f"before{i}") for i in range(4)) == 2398


def test_reporters_run_beside_the_step_and_at_its_end():
    reported = threading.Event()
    timed = step("timed", calling(reported.set), run_every_ms=1)
    work = [calling(lambda: reported.wait(20) or failing()), adder("work")]
    workspace.RunPlan(step("main", [timed, *work], report_net=net_of("Copy", "work", "seen"), report_interval=1000))
    assert workspace.FetchBlob("seen") == 1


def test_a_failing_reporter_stops_the_step():
    with pytest.raises(KeyError, match="broken"):
        workspace.RunPlan(step("main", [step("timed", calling(failing), run_every_ms=1), blocked_reader()]))


def test_only_once_and_counts_beside_a_stop_blob():
    workspace.FeedBlob("never", np.array(False))
    workspace.RunPlan(step("once", adder("a"), only_once=True))
    workspace.RunPlan(step("capped", adder("b"), num_iter=3, should_stop_blob="never"))
    workspace.RunPlan(step("none", adder("c"), num_iter=0))
    assert workspace.FetchBlobs(["a", "b", "c"]) == [1, 3, 0]


def test_background_plans_succeed_fail_and_can_be_cancelled():
    good, bad, stuck = (
        workspace.RunPlanInBackground(step("background", net))
        for net in (adder("a"), calling(failing), blocked_reader())
    )
    good.wait()
    assert good.is_succeeded() and workspace.FetchBlob("a") == 1 and not stuck.is_done()
    stuck.cancel()
    for plan, error in (bad, KeyError), (stuck, RuntimeError):
        with pytest.raises(error):
            plan.wait()
        assert plan.is_done() and not plan.is_succeeded()


def test_a_plan_runs_in_any_form_and_any_workspace():
    plan = core.Plan(step("outer", [step("inner", adder("a"), 2), adder("b")], 3))
    for form in plan, plan.Proto().SerializeToString(), core.Plan.create_from_proto(plan.Proto()):
        workspace.RunPlan(form)
    own = workspace.C.Workspace()
    for name in "ab":
        own.create_blob(name).feed(np.array(100))
    own.run(plan)
    own.run(plan.Steps()[0])
    assert (workspace.FetchBlobs(["a", "b"]), own.blobs["a"].fetch()) == ([18, 9], 112)


def test_mistakes_are_named():
    with pytest.raises(RuntimeError, match="step 'loop': none of its nets makes the stop blob 'done'"):
        workspace.RunPlan(step("loop", adder("a"), should_stop_blob="done"))
    with pytest.raises(RuntimeError, match=r"the stop blob 'a' is int64\[\], but must be one bool"):
        workspace.RunPlan(step("loop", adder("a"), should_stop_blob="a"))
    with pytest.raises(TypeError, match="found str"):
        step("loop", ["net"])
    inner = step("inner", adder("a"))
    step("outer", inner)
    with pytest.raises(AssertionError, match="cannot change"):
        inner.SetIter(2)


def test_control_helpers_can_be_run_again():
    body = [
        control.Until("until", below("n", 0), [adder("n", -1)]),
        control.DoUntil("do", below("n", 100), adder("do")),
        control.IfNot("not", below("n", 0), adder("false"), adder("true")),
        control.Switch("switch", (below("n", -5), adder("far")), (below("n", 5), adder("near"))),
        control.If("both", control.MergeConditionNets("and", [below("n", 0), below("do", 2)], "And"), adder("both")),
    ]
    workspace.RunPlan(control.For("twice", body, 2))
    assert workspace.FetchBlobs(["n", "do", "false", "true", "far", "near", "both"]) == [-1, 2, 0, 2, 0, 2, 1]


def test_the_first_branch_may_change_the_condition():
    workspace.FeedBlob("flag", np.array(True))
    workspace.RunPlan(control.If("if", core.BlobReference("flag"), control.BoolNet(("flag", False)), adder("else")))
    assert workspace.FetchBlob("else") == 0


def build_and_run_blocks():
    with NetBuilder() as builder:
        digits = ops.Const(0)

        def append(digit):
            ops.Add([ops.Mul([digits, ops.Const(10)]), ops.Const(digit)], digits)

        with ops.loop(4) as loop:
            with ops.If(ops.EQ([loop.iter(), ops.Const(0)])) as first:
                append(1)
            with first.Elif(ops.LT([loop.iter(), ops.Const(2)])):
                append(2)
            with ops.Else(), ops.loop(loop.iter()):
                append(3)
        with ops.stop_guard() as guard:
            ops.stop()
            append(9)
        with ops.IfNet(guard.has_stopped()):
            append(4)
    workspace.RunPlan(core.to_execution_step(builder))
    return workspace.FetchBlob(digits)


def test_builder_blocks_nest_on_either_device():
    assert build_and_run_blocks() == 12333334
    with machine.gpus(), core.DeviceScope(machine.gpu()):
        assert build_and_run_blocks() == 12333334
        workspace.ResetWorkspace()


def test_builder_mistakes_are_named():
    with pytest.raises(AssertionError, match="could never end"), NetBuilder(), ops.loop():
        ops.Const(1)
    with pytest.raises(AssertionError, match="straight after"), NetBuilder():
        ops.Else()
    with pytest.raises(AttributeError, match="only inside"):
        ops.Const(1)
