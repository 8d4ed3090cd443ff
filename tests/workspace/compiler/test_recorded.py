"""The cases recorded from Caffe2, compiled: as they are, then large, empty and not finite, in each type of float."""

import numpy as np
import pytest

import workspace
from operators import catalogue
from operators.proto.caffe2_pb2 import NetDef
from tests.conformance import check_operators, recorded
from tests.support.twins import Twins
from tests.workspace.compiler import scaling

NAMES = [name for name in recorded.NAMES if not catalogue()[name].effects]
DTYPES = "float32", "float64", "float16"

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning", "ignore:overflow encountered in cast")


def as_net(case):
    return NetDef(name="case", op=[check_operators.make_operator(case["op"], None)])


@pytest.mark.parametrize("name", NAMES)
def test_as_recorded(name, thorough, monkeypatch):
    monkeypatch.setattr(workspace, "RunOperatorOnce", lambda op: workspace.RunNetOnce(NetDef(op=[op])))
    cases = recorded.cases(name)[:: 1 if thorough else 4]
    with workspace.engine("compiler"):
        assert check_operators.check_operator({"cases": cases}, None, verbose=True) == (len(cases), len(cases))


def compiles(net, inputs):
    twins = Twins(net, inputs)
    return twins.attempt() is None and not twins.fell_back


def check_natively(twins, inputs):
    """Only a branch on a value may send a run back to the interpreter, and the plan must then say so."""
    twins.step(inputs)
    if twins.fell_back:
        for _ in range(3):
            twins.step(inputs)
        assert "because it branches on the values of an input" in str(twins.net)


def check_at_other_sizes(net, small, rng):
    large = scaling.scaled_up(net, small, rng)
    twins = Twins(net, large)
    twins.step()
    assert not twins.fell_back, str(twins.net)
    for odd in scaling.with_non_finite(large, rng):
        if scaling.accepts(net, odd):
            check_natively(twins, odd)
    for empty in scaling.emptied(net, small):
        Twins(net, empty).step()


@pytest.mark.parametrize("name", NAMES)
def test_large_empty_and_not_finite(name, thorough):
    """Each type takes another of the cases, unless the run is thorough."""
    rng = np.random.default_rng(0)
    cases = [(as_net(case), case["inputs"]) for case in recorded.valid_cases(name)]
    for turn, dtype in enumerate(DTYPES):
        for net, given in cases[turn:] + cases[:turn]:
            inputs = {blob: x.astype(dtype) if x.dtype == "float32" else x for blob, x in given.items()}
            is_new = turn == 0 or any(inputs[blob] is not x for blob, x in given.items())
            if is_new and scaling.accepts(net, inputs) and compiles(net, given):
                check_at_other_sizes(net, inputs, rng)
                if not thorough:
                    break
