import json

import numpy as np
import pytest

from tests.netbuilder.records import cases

RECORDED = json.loads(cases.RECORDING.read_text())


def assert_close(found, recorded):
    assert {name: blob["shape"] for name, blob in found.items()} == {n: blob["shape"] for n, blob in recorded.items()}
    for name, blob in found.items():
        np.testing.assert_allclose(blob["values"], recorded[name]["values"], rtol=2e-4, atol=2e-5, err_msg=name)


@pytest.mark.parametrize("line", cases.lines(cases.RECORDS))
def test_records(line):
    assert cases.outcome_of_record(line) == RECORDED[line]


@pytest.mark.parametrize("line", cases.lines(cases.LAYERS))
def test_a_layer_computes_trains_and_evaluates(line):
    found = cases.outcome_of_layer(line)
    assert found["output"] == RECORDED[line]["output"]
    assert_close(found["blobs"], RECORDED[line]["blobs"])


def test_a_conditional_random_field():
    assert_close(cases.outcome_of_crf(), RECORDED["crf"])
