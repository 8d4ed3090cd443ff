"""Every operator's recorded cases on a GPU, among them bad ids and those that Caffe2 ran only on the CPU."""

import pytest

from tests.conformance import check_operators, recorded
from tests.support.gpus import gpu

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")


@pytest.mark.parametrize("name", recorded.NAMES)
def test_recorded_cases(name, cupy):
    for number, case in enumerate(recorded.cases(name)):
        try:
            check_operators.check_case(case, gpu(), some_case_passed=True)
        except Exception as error:
            raise AssertionError(f"{error}\nin case {number}: {case['op']}") from error
