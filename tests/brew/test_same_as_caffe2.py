import json

import pytest

from tests.brew.calls import CASES, RECORDING, effect_of

RECORDED = json.loads(RECORDING.read_text())


@pytest.mark.parametrize("case", CASES)
def test_emits_what_caffe2_emits(case):
    assert effect_of(case) == RECORDED[case]
