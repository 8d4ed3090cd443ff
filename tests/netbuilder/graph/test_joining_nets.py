"""Binding copies of a net to other blobs, and growing a tensor with Append. The expected values are Caffe2's."""

import numpy as np
import pytest
from caffe2.python import core, workspace


@pytest.fixture
def net():
    net = core.Net("original")
    net.AddExternalInput("x", "unused")
    y = net.FC(["x", "w", "b"], "y")
    net.Add(["w", y], "w")
    net.AddExternalOutput(net.Sigmoid(y, "z"))
    return net


def test_a_bound_copy_keeps_outside_blobs_and_prefixes_its_own(net):
    copy, names = core.clone_and_bind_net(net, "copy", "p/")
    assert names == {"x": "x", "w": "w", "b": "b", "unused": "p/unused", "y": "p/y", "z": "p/z"}
    assert [op.output[0] for op in copy.Proto().op] == ["p/y", "w", "p/z"]
    assert copy.Proto().external_output == ["p/z"] and net.Proto().external_output == ["z"]


def test_given_names_win_and_their_mapping_is_completed(net):
    given = {"x": "in", "y": "mid", "b": core.BlobReference("bias")}
    copy, names = core.clone_and_bind_net(net, "copy", "p/", given)
    assert names is given and names["z"] == "p/z"
    assert (copy.Proto().op[0].input, copy.Proto().op[0].output) == (["in", "w", "bias"], ["mid"])


def test_only_a_net_with_an_input_record_is_bound_to_one(net):
    with pytest.raises(RuntimeError, match="has no input record"):
        core.clone_and_bind_net(net, "copy", "p/", inputs=object())


def appended(table, rows, times=1):
    workspace.FeedBlob("table", table)
    workspace.FeedBlob("rows", rows)
    net = core.Net("growing")
    net.Append(["table", "rows"], "table")
    workspace.CreateNet(net)
    workspace.RunNet(net, times)
    return workspace.FetchBlob("table")


@pytest.mark.parametrize(
    ("table", "rows", "expected"),
    [
        (np.float32([[0, 1], [2, 3]]), np.float32([[4, 5]]), [[0, 1], [2, 3], [4, 5]]),
        (np.zeros((0, 3), np.int32), np.float32([[4, 5]]), [[4, 5]]),
        (np.float32([[0, 1]]), np.zeros((0, 2), np.float32), [[0, 1]]),
        (np.zeros((2, 0)), np.zeros((1, 0)), [[], [], []]),
        (np.array([b"a"], object), np.array([b"b"], object), [b"a", b"b"]),
    ],
)
def test_append_adds_rows(table, rows, expected):
    result = appended(table, rows)
    assert result.tolist() == expected and result.dtype == rows.dtype


def test_append_grows_with_every_run():
    assert appended(np.int32([]), np.int32([1, 2]), times=20).tolist() == [1, 2] * 20


@pytest.mark.parametrize(
    ("rows", "problem"),
    [(np.ones((1, 3)), "cannot be joined"), (np.int32([[1, 2]]), "must be float64"), (np.ones(()), "scalar")],
)
def test_rows_that_do_not_fit_leave_the_table_alone(rows, problem):
    with pytest.raises(RuntimeError, match=problem):
        appended(np.ones((2, 2)), rows)
    assert workspace.FetchBlob("table").shape == (2, 2)
