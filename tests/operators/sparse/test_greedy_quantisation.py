import numpy as np
import pytest

import workspace
from netbuilder import core


def errors_by_row(table, bits, engine, real="Float"):
    workspace.FeedBlob("table", table)
    net = core.Net("there_and_back")
    net.add_operator(f"{real}ToFused{bits}BitRowwiseQuantized", "table", "packed", engine=engine)
    net.add_operator(f"Fused{bits}BitRowwiseQuantizedToFloat", "packed", "back")
    workspace.RunNetOnce(net)
    assert workspace.InferShapesAndTypes([net])[0]["back"] == list(table.shape)
    return np.linalg.norm(workspace.FetchBlob("back") - table, axis=1)


@pytest.mark.parametrize(("real", "dtype"), [("Float", np.float32), ("Half", np.float16)])
@pytest.mark.parametrize("bits", [2, 4])
def test_no_row_gets_worse_and_the_table_gets_better(bits, real, dtype):
    table = np.random.default_rng(0).standard_normal((20, 128)).astype(dtype)
    table[0] = 0.5
    usual, greedy = (errors_by_row(table, bits, engine, real) for engine in ("", "GREEDY"))
    assert (greedy <= usual).all() and greedy.sum() < 0.95 * usual.sum() and greedy[0] == 0


def test_the_error_is_the_one_that_caffe2_gives():
    table = np.random.RandomState(0).randn(300, 128).astype(np.float32)
    assert np.linalg.norm(errors_by_row(table, 4, "GREEDY")) == pytest.approx(17.8624, abs=1e-4)
