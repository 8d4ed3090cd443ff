"""The cases recorded from Caffe2, through each tuned kernel."""

import pytest

import workspace
from operators.cpu.rules import LOWERINGS
from operators.proto.caffe2_pb2 import NetDef
from tests.compiler.twins import Twins
from tests.conformance import check_operators, recorded

TUNED = sorted({pattern[0] for pattern in LOWERINGS if len(pattern) == 1} & set(recorded.NAMES))

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")


def as_net(case):
    return NetDef(name="case", op=[check_operators.make_operator(case["op"], None)])


@pytest.mark.parametrize("name", TUNED)
def test_recorded_cases(name, monkeypatch):
    monkeypatch.setattr(workspace, "RunOperatorOnce", lambda op: workspace.RunNetOnce(NetDef(op=[op])))
    cases = recorded.cases(name)
    with workspace.engine("compiler"):
        assert check_operators.check_operator({"cases": cases}, None, verbose=True) == (len(cases), len(cases))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", TUNED)
def test_the_tuned_kernel_takes_cases_and_agrees(name, dtype):
    taken = 0
    for case in recorded.valid_cases(name):
        inputs = {blob: x.astype(dtype) if x.dtype == "float32" else x for blob, x in case["inputs"].items()}
        twins = Twins(as_net(case), inputs)
        twins.step()
        twins.step(inputs)
        taken += not twins.interpreted_operators()
    assert taken
