"""The cases recorded from Caffe2, and those of their gradients, through generated kernels.

Many cases go in one net, since each net costs a run of the compiler. `--thorough` takes all operators and all cases.
"""

import itertools

import numpy as np
import pytest

import workspace
from operators import catalogue
from operators.core.nets.flow import rename
from operators.proto.caffe2_pb2 import NetDef
from tests import gpu_on_host
from tests.conformance import check_operators, recorded
from tests.support.gpus import gpu
from tests.workspace.compiler import scaling
from tests.workspace.compiler.cuda.twins import GpuTwins, check_nvrtc_compiles, on_gpu
from tests.workspace.compiler.test_coverage import cases_on_numbers, pure_operators, reason_to_decline
from workspace.compiler.cuda.tracing import GpuTrace
from workspace.compiler.ir.declined import Declined
from workspace.compiler.ir.sizes import Facts
from workspace.compiler.segment import Knowledge

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")

GROUPS = 32
UNDEFINED_WHEN_LARGER = {"WeightedMultiSampling", "ONNXCast"}  # its sums become unsorted; infinity as an integer
ONLY_ON_THE_CPU = {"it runs on the host, or hands a value to it": "EnsureCPUOutput Iter LengthsToShape RangeGradient"}


def pytest_generate_tests(metafunc):
    if "group" in metafunc.fixturenames:
        metafunc.parametrize("group", range(GROUPS if metafunc.config.getoption("thorough") else 1))


def place(space, ops):
    """An operator that takes its inputs from anywhere does not fetch them."""
    for op in ops:
        for name in op.input if catalogue()[op.type].any_device else ():
            space.blob(name).move_if_unplaced(0)


def traced(op, inputs):
    space = workspace.C.Workspace()
    for name, value in inputs.items():
        space.feed_blob(name, value)
    place(space, [op])
    trace = GpuTrace(Facts(), lambda blob, value: value.shape, 0)
    with np.errstate(all="ignore"):
        trace.add(space.create_net(on_gpu(NetDef(name="case", op=[op]))).steps[0])
    return trace.xp


def reason_on_a_gpu(op, inputs):
    try:
        traced(op, inputs)
    except Declined as declined:
        return str(declined)


def test_what_compiles_for_the_cpu_compiles_for_a_gpu(cupy, thorough):
    declined = {}
    for name in sorted(pure_operators()):
        for case in cases_on_numbers(name)[:: 1 if thorough else 8]:
            if (reason := reason_on_a_gpu(*case)) and not reason_to_decline(*case):
                declined.setdefault(reason, {})[name] = None
    assert {reason: " ".join(names) for reason, names in declined.items()} == ONLY_ON_THE_CPU


def with_larger(op, inputs):
    net, rng = NetDef(name="case", op=[op]), np.random.default_rng(0)
    large = scaling.scaled_up(net, inputs, rng)
    odd = (x for x in scaling.with_non_finite(large, rng) if scaling.accepts(net, x))
    halves = {name: x.astype(np.float16) if x.dtype == np.float32 else x for name, x in inputs.items()}
    return [(op, x) for x in (large, *itertools.islice(odd, 1), *[halves] * scaling.accepts(net, halves))]


def side_by_side(cases):
    net, blobs = NetDef(name="cases"), {}
    for number, (op, inputs) in enumerate(cases):
        net.op.append(op)
        rename(net.op[-1], {name: f"{op.type}{number}/{name}" for name in (*op.input, *op.output)})
        blobs |= {f"{op.type}{number}/{name}": value for name, value in inputs.items()}
    return net, blobs


def guesses(op, inputs):
    """At a branch. If odd values sent that the other way, the interpreter would take the whole net."""
    xp = traced(op, inputs)
    return not xp.errors.issuperset(xp.checks)


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_results_are_the_cpu_s(group, cupy, thorough, monkeypatch):
    def every_output(self, trace, start):  # each recipe would be compiled apart
        return {blob for blob, node in trace.outputs.items() if node.op != "opaque"}

    monkeypatch.setattr(Knowledge, "wanted", every_output)
    cases = []
    for name in sorted(pure_operators())[group::GROUPS]:
        own = [case for case in cases_on_numbers(name)[: None if thorough else 2] if not reason_on_a_gpu(*case)]
        larger = with_larger(*own[0]) if own and thorough and name not in UNDEFINED_WHEN_LARGER else []
        cases += own + [case for case in larger if not reason_on_a_gpu(*case) and not guesses(*case)]
    net, blobs = side_by_side(cases)
    for reverse in False, True:
        with gpu_on_host.configured(reverse=reverse), gpu_on_host.counting() as counted:
            twins = GpuTwins(net, blobs)
            place(twins.compiled, net.op)
            twins.step()
            assert not twins.fell_back
    if thorough:
        check_nvrtc_compiles(counted)


def test_refusals_are_the_cpu_s(group, cupy):
    for name in sorted(pure_operators() & set(recorded.NAMES))[group::GROUPS]:
        for case in (case for case in recorded.cases(name) if "raises" in case):
            op, messages = check_operators.make_operator(case["op"], None), []
            for device, engine in (None, "interpreter"), (gpu(), "compiler"):
                check_operators.feed(case, case["inputs"], device)
                with pytest.raises(RuntimeError) as raised, workspace.engine(engine):
                    workspace.RunNetOnce(NetDef(op=[op], device_option=device))
                    workspace.FetchBlobs(op.output)
                messages.append(str(raised.value))
            assert messages[0] == messages[1]
