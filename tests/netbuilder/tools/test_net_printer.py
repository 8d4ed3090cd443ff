import numpy as np
import pytest

from netbuilder import core, net_printer
from operators.proto.caffe2_pb2 import NetDef, PlanDef

FILL = core.CreateOperator("ConstantFill", [], "x", shape=[2], value=0.1)
RELU = core.CreateOperator("Relu", "x", "it's", order="NCHW", device_option=core.DeviceOption(1, 2))
NET = NetDef(name="a/net", op=[FILL, RELU])


def test_a_net_prints_as_the_python_that_builds_it():
    text = net_printer.to_string(NET)
    assert text.splitlines()[1] == "a_net.ConstantFill([], ['x'], shape=[2], value=0.1)"
    names = {"core": core, "DeviceOption": core.DeviceOption}
    exec(text, names)
    assert names["a_net"].Proto().op == NET.op


def test_long_lists_are_cut_and_inner_nets_are_indented():
    op = core.CreateOperator("If", "c", [], values=np.arange(100), then_net=NetDef(name="then", op=[FILL]))
    assert net_printer.to_string(op).splitlines() == [
        f"If(c, values=[{', '.join(map(str, range(16)))}, ... 84 more])",
        "  then_net:",
        "    # net: then",
        "    x = ConstantFill(shape=[2], value=0.1)",
    ]


def test_a_plan_shows_its_steps_and_their_nets():
    plan = PlanDef(
        network=[NET], execution_step=[{"name": "outer", "num_iter": 3, "substep": [{"network": ["a/net"]}]}]
    )
    lines = net_printer.to_string(plan, c2_syntax=False).splitlines()
    assert lines[:3] == ["with step(name='outer', num_iter=3):", "  with step():", "    # net: a/net"]
    net_printer.analyze(plan)
    del plan.network[0].op[0]
    with pytest.raises(AssertionError, match="'x' is undefined in: it's = Relu"):
        net_printer.analyze(plan)


def test_a_step_brings_its_nets():
    step = core.execution_step("repeat", core.Net(NET), num_iter=2)
    assert net_printer.to_string(step, c2_syntax=False).splitlines()[2].startswith("  x = ConstantFill")


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="found int"):
        net_printer.to_string(3)
