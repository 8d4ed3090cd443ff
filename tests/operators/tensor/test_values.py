"""What the recorded cases leave out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workspace
from netbuilder import core
from operators import NetWarning
from tests.support.tensor_cases import AS_CAFFE2, BEYOND_CAFFE2, GRID
from tests.support.tensor_runs import assert_same, floats, ints, longs, make, run


@pytest.mark.parametrize("kind, inputs, options, expected", AS_CAFFE2 + BEYOND_CAFFE2)
def test_first_output(kind, inputs, options, expected):
    run(kind, *inputs, **options)
    assert_same(workspace.FetchBlob("y0"), expected)


@given(st.integers(0, 3), st.integers(1, 9), st.integers(1, 9), st.sampled_from([3, 1000]), st.integers(0, 99))
def test_top_k_is_a_stable_sort_cut_short(rows, width, k, spread, seed):
    x = floats(np.random.default_rng(seed).integers(spread, size=(width, rows)))
    values, indices, flat = run("TopK", x, outputs=3, k=k, axis=0)
    assert_same(indices[:width], np.argsort(-x, axis=0, kind="stable")[:k])
    assert (indices[width:] == -1).all()
    assert_same(values.ravel(), np.append(x, np.float32(0))[flat])


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4), st.integers(0, 99))
def test_each_column_is_searched_in_its_own_boundaries(lengths, seed):
    rng = np.random.default_rng(seed)
    runs = [np.sort(floats(rng.integers(6, size=length))) for length in lengths]
    x = floats(rng.integers(-1, 7, size=(5, len(runs))))
    found = run("BatchBucketize", x, ints(range(len(runs))), np.concatenate(runs), ints(lengths))
    assert_same(found, ints([np.searchsorted(own, column) for own, column in zip(runs, x.T)]).T)


def test_space_to_batch_and_back():
    x = floats(range(2 * 3 * 4 * 7)).reshape(2, 3, 4, 7)
    blocks = run("SpaceToBatch", x, block_size=3, pad=1)
    assert_same(blocks[8:10], x[:, :, ::3, ::3])
    assert_same(run("BatchToSpace", blocks, block_size=3, pad=1), x)


def test_histograms_accumulate_over_runs():
    net = core.Net("net")
    net.Proto().op.append(make("AccumulateHistogram", [floats([-1, 0.5, 0.5])], outputs=2))
    workspace.CreateNet(net)
    workspace.RunNet(net, 3)
    assert_same(np.stack(workspace.FetchBlobs(["y0", "y1"])), longs([[1, 2, 0], [3, 6, 0]]))


@pytest.mark.parametrize("kind, seen", [("Alias", [7, 7, 7]), ("Copy", [0, 1, 2])])
def test_only_an_alias_sees_later_writes(kind, seen):
    run(kind, GRID)
    workspace.FeedBlob("row", floats([7, 7, 7]))
    workspace.FeedBlob("first", longs([0]))
    workspace.RunOperatorOnce(core.CreateOperator("CopyRowsToTensor", ["x0", "first", "row"], "x0"))
    assert_same(workspace.FetchBlob("y0")[0], floats(seen))


def test_inference_follows_a_shape_that_the_net_computes():
    net = core.Net("net")
    batch = net.Slice(net.Shape("x", "sizes"), "batch", starts=[0], ends=[1])
    rest = net.GivenTensorInt64Fill([], "rest", shape=[1], values=[-1])
    shape, _ = net.Concat([batch, rest], ["shape", "parts"], axis=0)
    net.Reshape(["x", shape], ["y", "old"])
    net.ConstantFill("sizes", "zeros", input_as_shape=1, extra_shape=[10**12])
    shapes, _ = workspace.InferShapesAndTypes([net], {"x": [5, 2, 3]})
    assert (shapes["y"], shapes["zeros"]) == ([5, 6], [5, 2, 3, 10**12])


def test_inference_names_a_fill_whose_shape_is_in_unknown_values():
    net = core.Net("net")
    net.ConstantFill("sizes", "y", input_as_shape=1)
    with pytest.warns(NetWarning, match="'y'.*'sizes'"):
        shapes, _ = workspace.InferShapesAndTypes([net], {"sizes": [2]}, blob_types={"sizes": core.DataType.INT64})
    assert "y" not in shapes
