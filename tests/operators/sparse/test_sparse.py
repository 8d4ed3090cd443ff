"""Segment, look-up and id operators, beyond their recorded cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workspace
from netbuilder import core
from operators import NetError
from tests.support.single_operators import floats, gradients_agree, ints, operator_on

RNG = np.random.default_rng(0)
TABLE = RNG.standard_normal((6, 2, 3))
WEIGHTS = RNG.standard_normal(7)
INDICES = np.array([5, 0, 0, 3, 5, 1, 2])
KEYS = {  # the key, and the segment of each row
    "Lengths": (ints(2, 0, 4, 1), [0, 0, 2, 2, 2, 2, 3]),
    "SortedSegment": (ints(0, 0, 1, 1, 1, 2, 2),) * 2,
    "UnsortedSegment": (ints(3, 0, 3, 1, 0, 3, 1),) * 2,
}
FAMILY = [
    (sparse, cut, reduction)
    for sparse in ("", "Sparse")
    for cut in KEYS
    for reduction in ("Sum", "Mean", "WeightedSum", "Max")
    if reduction != "Max" or cut == "Lengths"
]


def family_inputs(sparse, cut, reduction, dtype=np.float64):
    data = TABLE if sparse else TABLE[INDICES] + np.arange(7).reshape(-1, 1, 1) / 100
    weights = [WEIGHTS.astype(dtype)] * (reduction == "WeightedSum")
    return [data.astype(dtype), *weights, *[INDICES] * bool(sparse), KEYS[cut][0]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("sparse", "cut", "reduction"), FAMILY)
def test_reductions_equal_a_loop_over_segments(run, sparse, cut, reduction, dtype):
    inputs = family_inputs(sparse, cut, reduction, dtype)
    rows, ids = (inputs[0][INDICES] if sparse else inputs[0]).astype(float), np.array(KEYS[cut][1])
    rows = rows * inputs[1].reshape(-1, 1, 1) if reduction == "WeightedSum" else rows
    reduce = {"Mean": np.mean, "Max": np.max}.get(reduction, np.sum)
    expected = [reduce(rows[ids == s], axis=0) if s in ids else np.zeros((2, 3)) for s in range(ids.max() + 1)]
    result = run(sparse + cut + reduction, inputs)
    assert result.dtype == (np.promote_types(dtype, np.float32) if sparse else dtype)
    assert_allclose(result, expected, atol=8 * np.finfo(result.dtype).eps)


@pytest.mark.parametrize(("sparse", "cut", "reduction"), FAMILY)
def test_reduction_gradients(sparse, cut, reduction):
    inputs = family_inputs(sparse, cut, reduction)
    if reduction == "Max" and sparse:
        inputs[1] = np.array([5, 0, 0, 3, 5, 1, 0])  # no ties within a segment
    on_weights = {"grad_on_weights": 1} if (cut, reduction) == ("Lengths", "WeightedSum") else {}
    gradients_agree(sparse + cut + reduction, inputs, of=["x0", "x1"][: 1 + len(on_weights)], **on_weights)


@pytest.mark.parametrize("reduction", ["Sum", "Mean", "WeightedSum"])
@pytest.mark.parametrize("cut", KEYS)
def test_sparse_spellings_of_the_gradients_match_the_dense_ones(run, cut, reduction):
    key, ids = KEYS[cut]
    inputs = [*[WEIGHTS] * (reduction == "WeightedSum"), TABLE[: max(ids) + 1], key]
    assert_array_equal(run(f"Sparse{cut}{reduction}Gradient", inputs), run(f"{cut}{reduction}Gradient", inputs))


def test_weights_gradient_is_refused_where_it_does_not_exist():
    net = core.Net("net")
    y = net.SortedSegmentWeightedSum(["x", "w", "ids"], "y", grad_on_weights=1)
    with pytest.raises(NetError, match="does not support grad_on_weights"):
        net.AddGradientOperators({y: "dy"})


@pytest.mark.parametrize("reduction", ["Sum", "Mean", "Max", "LogSumExp", "LogMeanExp"])
def test_range_reduction_gradients(reduction):
    gradients_agree(f"SortedSegmentRange{reduction}", family_inputs("", "SortedSegment", reduction))


def test_log_sum_exp_survives_extremes(run):
    result = run("SortedSegmentRangeLogSumExp", [floats(1000, 1000, -np.inf), ints(0, 0, 1)])
    assert_allclose(result, [1000 + np.log(2), -np.inf], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "inputs", "arguments", "message"),
    [
        ("SparseLengthsSum", [TABLE, ints(1, 6), ints(2)], {}, "'x1' holds 6 at position 1, but there are 6 rows"),
        ("SparseLengthsMean", [TABLE, ints(1, 2), ints(3, -1)], {}, "'x2' holds -1 at position 1"),
        ("SparseLengthsMax", [TABLE, ints(1, 2), ints(3)], {}, "'x2' sums to 3, but there are 2 indices"),
        ("SortedSegmentSum", [floats(1, 2), ints(0, 2)], {}, "'x1' holds 2 at position 1, but segment ids must"),
        ("SortedSegmentSum", [floats(1, 2), ints(1, 1)], {}, "'x1' holds 1 at position 0"),
        ("UnsortedSegmentSum", [floats(1), ints(4)], {"num_segments": 3}, "holds 4 at position 0, but there are 3"),
        ("SparseToDense", [np.array([2**50]), floats(1)], {}, "GiB"),
        ("SegmentIdsToLengths", [ints(1, 0)], {}, "holds 0 at position 1, but segment ids must be sorted"),
        ("LengthsToShape", [ints(2, 3)], {}, "holds 3 at position 1, but every length must be 2"),
        ("LengthsToShape", [ints()], {}, "'x0' is empty"),
        ("LengthsToOffsets", [ints(2**30, 2**30)], {}, "more than an int32 offset"),
        ("LengthsTile", [floats(1), ints(-2)], {}, "a length cannot be negative"),
        ("LengthsPad", [floats(1, 2), ints(2)], {"target_length": 1}, "holds 2 at position 0, but target_length is 1"),
        ("LengthsSplit", [ints(4)], {}, "n_split is 0"),
        ("IndexHash", [ints(4)], {"modulo": 2**40}, "must be a positive int32"),
        ("SparseLengthsPositionalWeightedSum", [TABLE, floats(1), ints(0, 1), ints(2)], {}, "weights for 1 positions"),
        ("SparseToDenseMask", [ints(1), floats(1), np.float32(0)], {"mask": [1, 1]}, "holds an id twice"),
        ("FloatToFused4BitRowwiseQuantized", [floats([1, 2, 3])], {}, "3 columns, which do not fill whole bytes"),
        ("Fused8BitRowwiseQuantizedToFloat", [np.zeros((2, 8), np.uint8)], {}, "its scale and bias take 8"),
        ("GatherFused8BitRowwise", [np.zeros((2, 9), np.int32), ints(0)], {}, "'x0' is int32, but must be a quantised"),
    ],
)
def test_bad_input_is_named(run, name, inputs, arguments, message):
    with pytest.raises(NetError, match=message):
        run(name, inputs, **arguments)


@pytest.mark.parametrize(
    ("name", "others", "message"),
    [
        ("ScatterAssign", [ints(0, 3), floats(7, 8)], "holds 3 at position 1, but there are 3 rows"),
        ("ScatterWeightedSum", [floats(2), ints(0, -1), floats(7, 8), floats(1)], "holds -1 at position 1"),
        ("ScatterWeightedSum", [floats(2), ints(0), floats(7), floats(1), floats(7, 8), floats(1)], "has 2 elements"),
        ("ScatterWeightedSum", [floats(2), ints(0), floats(7), floats(1), floats(7)], "followed by its weight"),
    ],
)
def test_refused_scatter_leaves_the_table_unchanged(run, name, others, message):
    with pytest.raises(NetError, match=message):
        run(name, [floats(1, 2, 3), *others], ["x0"])
    assert_array_equal(workspace.FetchBlob("x0"), [1, 2, 3])


def test_repeated_indices(run):
    assert_array_equal(run("ScatterAssign", [floats(0, 0), ints(1, 1, 1), floats(7, 8, 9)], ["x0"]), [0, 9])
    inputs = [floats(1, 1), floats(-2), ints(1, 1, 1), floats(1, 2, 3), floats(10)]
    assert_array_equal(run("ScatterWeightedSum", inputs, ["x0"]), [1, -8 + 60])


def test_sparse_to_dense_takes_indices_of_any_rank(run):
    indices, values = np.array([[0, 2], [2, 2]]), np.ones((2, 2, 3), np.float32)
    expected = np.outer([1, 0, 3, 0], np.ones(3))
    assert_array_equal(run("SparseToDense", [indices, values, expected]), expected)
    assert_array_equal(run("SparseToDense", [indices, values.reshape(4, 3), expected]), expected)
    assert_array_equal(run("SparseToDense", [np.array(1), floats(5, 6)]), [[0, 0], [5, 6]])


def test_batch_conversions_differentiate_repeated_indices():
    lengths, indices = ints(3, 1), ints(1, 1, 0, 1)
    gradients_agree("BatchSparseToDense", [lengths, indices, WEIGHTS[:4]], dense_last_dim=2, default_value=3.0)
    gradients_agree("BatchDenseToSparse", [lengths, indices, TABLE[0]])


def test_results_recorded_from_caffe2(run):
    def listed(*arguments, **keywords):
        return [result.tolist() for result in run(*arguments, **keywords)]

    assert listed("DenseVectorToIdList", [floats([0, 1, 0], [2, 0, -1])], 2) == [[1, 2], [1, 0, 2]]
    assert listed("SegmentIdsToRanges", [ints(1, 1, 3), np.zeros(5)]) == [[0, 0], [0, 2], [2, 0], [2, 1], [0, 0]]
    assert listed("LengthsTopK", [floats(1, 3, 3, 1, -2), ints(4, 1)], 2, k=3)[1] == [[1, 2, 0], [0, -1, -1]]
    assert listed("IndexHash", [np.array([-1])], modulo=2**62) == [4591982529537638392]
    assert listed("FloatToFused4BitRowwiseQuantized", [floats([1, 1])]) == [[0, 0, 60, 0, 60]]
    halves = floats([0, 0.5, 1.5, 2.5, 255])
    assert listed("FloatToFused8BitRowwiseQuantized", [halves])[0][:5] == [0, 0, 2, 2, 255]
    assert listed("FloatToRowwiseQuantized8Bits", [halves], 2)[0] == [[0, 1, 2, 3, 255]]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("shape", [(50, 16), (0, 8), (2, 3, 4)])
def test_quantising_errs_by_half_a_step(run, bits, shape):
    x = np.random.default_rng(1).standard_normal(shape).astype(np.float32)
    restored = run(f"Fused{bits}BitRowwiseQuantizedToFloat", [run(f"FloatToFused{bits}BitRowwiseQuantized", [x])])
    assert restored.shape == shape
    assert (np.abs(restored - x) <= 0.51 * np.ptp(x, axis=-1, keepdims=True) / (2**bits - 1)).all()


def test_gather_by_key_undoes_partition(run):
    keys, rows = np.array([[-4, 7], [3, 2], [3, 9]]), TABLE.reshape(3, 2, 6)
    shards = run("Partition", [keys, rows], 6)
    assert [shard.tolist() for shard in shards[::2]] == [[3, 3, 9], [7], [-4, 2]]
    assert_array_equal(run("GatherByKey", [keys, *shards[1::2]]), rows)


def test_sparse_dropout_replaces_whole_examples(run):
    lengths = np.random.default_rng(2).integers(0, 4, 4000).astype(np.int32)
    ids = np.arange(lengths.sum())
    new_ids, new_lengths = run("SparseDropoutWithReplacement", [ids, lengths], 2, ratio=0.3, replacement_value=-1)
    before, after = (np.split(values, np.cumsum(cut)[:-1]) for values, cut in ((ids, lengths), (new_ids, new_lengths)))
    assert all(new.tolist() in ([-1], old.tolist()) for old, new in zip(before, after))
    assert (new_ids == -1).sum() / len(lengths) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
    ("name", "inputs", "arguments", "message"),
    [
        (
            "GatherRangesToDense",
            [floats(1, 2), ints([[0, 2]])],
            {"lengths": [1], "min_observation": 4, "max_mismatched_ratio": 0.5},
            "feature 0 has had 3 mismatched ranges in 3 examples",
        ),
        (
            "SparseToDenseMask",
            [ints(-1, -1), floats(1, 2), np.array(0, np.float32)],
            {"mask": [1], "max_skipped_indices": 3},
            "invalid ids in 3 examples",
        ),
    ],
)
def test_tolerated_faults_add_up_over_runs(name, inputs, arguments, message):
    op, named = operator_on(name, inputs, **arguments)
    for blob, value in named.items():
        workspace.FeedBlob(blob, value)
    net = core.Net("net")
    net.Proto().op.append(op)
    workspace.CreateNet(net)
    workspace.RunNet(net, 2)
    assert not workspace.FetchBlob("y0").any()
    with pytest.raises(NetError, match=message):
        workspace.RunNet(net)


def test_range_outside_the_data_is_named(run):
    with pytest.raises(NetError, match=r"the range \(1, 2\) for example 0 and feature 1, but there are 2 values"):
        run("GatherRanges", [floats(1, 2), ints([[0, 1], [1, 2]])], 2)
