"""What Caffe2 refused, we refuse by a check of our own, and for the same cause."""

import re

import pytest

import workspace
from tests.conformance import check_operators, recorded

_COUNTS = r"sums? to \d+|rows, but there are"
CAUSES = {
    "arity": r"it has \d+ inputs",
    "shape": rf"shape|\d+ (elements|rows|columns|channels|features|labels|slopes|lengths)|size|maps of|{_COUNTS}"
    r"|segment ids|a counter is one",
    "index": rf"holds (-?\d+|the range)|does not broadcast|{_COUNTS}",
    "input": rf"holds|window|shape|ranges in|edges|ascending|{_COUNTS}",
    "argument": r"argument|'extra_shape'|axis|dimensions",
    "value": r"holds -?\d+",
}


@pytest.mark.parametrize("cause", CAUSES)
def test_each_recorded_refusal_names_its_cause(cause):
    cases = [case for name in recorded.NAMES for case in recorded.cases(name) if case.get("raises") == cause]
    assert cases
    for case in cases:
        workspace.ResetWorkspace()
        check_operators.feed(case, case["inputs"], None)
        with pytest.raises(RuntimeError) as caught:
            workspace.RunOperatorOnce(check_operators.make_operator(case["op"], None))
        problem = str(caught.value).splitlines()[0]
        assert caught.value.__cause__ is None, f"no check of ours noticed: {problem}"
        assert re.search(CAUSES[cause], problem.partition(": ")[2]), problem


def test_every_recorded_cause_is_checked():
    found = {case["raises"] for name in recorded.NAMES for case in recorded.cases(name) if "raises" in case}
    assert found == CAUSES.keys()
