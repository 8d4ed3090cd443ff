"""Operators that need more than maps and sums to compile, on inputs that change from step to step."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators.proto.caffe2_pb2 import DeviceOption
from tests.support.twins import Twins
from workspace.compiler.cpu.twisting import Twister

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")

SEEDED = DeviceOption(random_seed=7)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def number(value, dtype=np.float32):
    return np.array([value], dtype)


def ragged(rng, segments, rows):
    lengths = rng.integers(0, 7, segments, np.int32)
    return {"lengths": lengths, "ids": rng.integers(0, rows, lengths.sum())}


def in_one_call(net, blobs, batches):
    twins = Twins(net.Proto(), blobs | batches[0])
    for batch in batches:
        twins.step(batch)
        assert not twins.fell_back, str(twins.net)
    assert str(twins.net).count("native") == 1, str(twins.net)
    return twins


def test_random_numbers_are_the_interpreter_s_at_every_size(rng):
    net = core.Net("draws")
    noise = net.GaussianFill("x", "noise", device_option=SEEDED)
    net.Dropout(net.Add(["x", noise]), ["y", "mask"], ratio=0.3, is_test=0, device_option=SEEDED)
    in_one_call(net, {}, [{"x": floats(rng, rows, 33)} for rows in (5, 5, 7, 3, 9, 2101, 624, 624, 3, 301)])


def test_a_refused_run_draws_what_the_interpreter_does(rng):
    net = core.Net("refused")
    net.GaussianFill([], "noise", shape=[3], device_option=SEEDED)
    net.Dropout("x", ["before", "mask"], is_test=0, device_option=SEEDED)
    net.Dropout(net.Gather(["before", "ids"]), ["after", "other mask"], is_test=0, device_option=SEEDED)
    twins = in_one_call(net, {"x": floats(rng, 9, 20)}, [{"ids": np.array([1, 2])}] * 2)
    twins.feed({"ids": np.array([1, 9])})
    for own in twins.net, twins.reference:
        with pytest.raises(RuntimeError, match="holds 9"):
            own.run()
    twins.compare()
    twins.step({"ids": np.array([0, 8])})


@pytest.mark.parametrize("width", [1, 5, 70])
def test_sparse_ftrl_with_repeated_ids(rng, width):
    net = core.Net("ftrl")
    net.SparseFtrl(["w", "state", "ids", "g"], ["w", "state"], alpha=0.1)
    blobs = {"w": floats(rng, 9, width), "state": np.abs(floats(rng, 9, width, 2))}
    in_one_call(net, blobs, [{"ids": rng.integers(0, 9, n), "g": floats(rng, n, width)} for n in (20, 31, 12)])


def test_rows_are_read_before_any_is_written(rng):
    net = core.Net("counts")
    net.RowWiseCounter(["seen", "counts", "ids", net.Iter("step", "step")], ["seen", "counts"], counter_halflife=2)
    blobs = {"seen": np.zeros(4, np.int64), "counts": np.ones(4), "step": number(0, np.int64)}
    in_one_call(net, blobs, [{"ids": rng.integers(0, 4, 12)} for _ in range(4)])


@pytest.mark.parametrize("keep", [1, 0.9])
def test_scatter_weighted_sum_with_a_fed_or_a_computed_weight(rng, keep):
    net = core.Net("decay")
    rate = net.LearningRate(net.Iter("step", "step"), "rate", base_lr=-0.1, policy="inv", gamma=0.1, power=1.0)
    net.ScatterWeightedSum(["w", "keep", "ids", "g", rate], "w")
    net.ScatterWeightedSum(["w", net.Add(["keep", rate]), "ids", "g", rate], "w")
    blobs = {"w": floats(rng, 6, 19), "keep": number(keep), "step": number(0, np.int64)}
    in_one_call(net, blobs, [{"ids": rng.integers(0, 6, 10), "g": floats(rng, 10, 19)} for _ in range(3)])


def test_rectified_adam_from_its_first_step(rng):
    net = core.Net("radam")
    net.SparseAdam(["w", "m", "v", "ids", "g", "rate", net.Iter("step", "step")], ["w", "m", "v"], enableRAdam=True)
    zeros = np.zeros((6, 19), np.float32)
    blobs = {"w": floats(rng, 6, 19), "m": zeros, "v": zeros, "rate": number(-0.1), "step": number(0, np.int64)}
    in_one_call(net, blobs, [{"ids": rng.integers(0, 6, 10), "g": floats(rng, 10, 19)} for _ in range(8)])


def test_yellowfin_from_its_first_step_until_its_window_wraps(rng):
    net, state = core.Net("yellowfin"), ["w", "moment", "rate", "momentum", "window", "mean", "squares", "measures"]
    net.YellowFin([*state, "g", net.Iter("step", "step")], state, curv_win_width=3, beta=0.5)
    blobs = {name: np.zeros(size, np.float32) for name, size in zip(state, (40, 40, 1, 1, 3, 40, 40, 5))}
    blobs |= {"rate": number(0.1), "step": number(0, np.int64)}
    in_one_call(net, blobs, [{"g": floats(rng, 40)} for _ in range(6)])


@pytest.mark.parametrize(("bits", "width"), [(8, 3), (8, 77), (4, 6), (4, 140), (2, 4), (2, 140)])
def test_quantised_look_ups(rng, bits, width):
    space, packing, net = workspace.C.Workspace(), core.Net("packing"), core.Net("look_up")
    space.feed_blob("x", floats(rng, 50, width))
    getattr(packing, f"FloatToFused{bits}BitRowwiseQuantized")("x", "table")
    space.run(packing.Proto())
    getattr(net, f"SparseLengthsMeanFused{bits}BitRowwise")(["table", "ids", "lengths"], "means")
    getattr(net, f"Fused{bits}BitRowwiseQuantizedToFloat")("table", "restored")
    in_one_call(net, {"table": space.fetch_blob("table")}, [ragged(rng, n, 50) for n in (9, 9, 14)])


@pytest.mark.parametrize(("old", "new"), [("uint8", "float32"), ("float64", "int16"), ("int32", "float32")])
def test_bytes_as_another_type(rng, old, new):
    net = core.Net("bits")
    net.ONNXBitCast(net.Transpose("x"), "of_computed", to=new)
    net.ONNXBitCast("x", "of_stored", to=new)
    in_one_call(
        net,
        {},
        [{"x": (rng.random((40, 40)) * 50 + 10).astype(old) * np.dtype(old).type(1 + 2**24 * (old == "int32"))}],
    )


def test_sizes_that_lengths_give_need_no_new_plan(rng):
    net = core.Net("positions")
    lengths = net.Cast("lengths", to=core.DataType.INT64)
    weights = net.Gather(["by_position", net.LengthsRangeFill(lengths)])
    net.SparseLengthsWeightedSum(["table", weights, "ids", lengths], "sums")
    net.SparseLengthsPositionalWeightedSum(["table", "by_position", "ids", "lengths"], "again")
    net.PackSegments(["lengths", "ids"], "packed", max_length=4)
    blobs = {"table": floats(rng, 30, 20), "by_position": floats(rng, 6)}
    twins = in_one_call(net, blobs, [ragged(rng, 20, 30) for _ in range(20)])
    twins.feed({"lengths": np.full(20, -1, np.int32)})
    with pytest.raises(RuntimeError, match="cannot be negative"):
        twins.net.run()


def test_sorted_segments_are_counted_and_checked_in_each_run(rng):
    net = core.Net("sorted")
    net.SortedSegmentMean(["x", "ids"], "means")
    batches = [{"ids": np.arange(30) * count // 30} for count in (4, 7, 5, 1, 12)]
    twins = in_one_call(net, {"x": floats(rng, 30, 9)}, batches)
    twins.feed({"ids": batches[-1]["ids"][::-1].copy()})
    with pytest.raises(RuntimeError, match="rise without gaps"):
        twins.net.run()
    twins.compare()


@pytest.mark.parametrize("k", [1, 3, 12])
def test_top_k_with_ties_and_nan_and_its_gradient(rng, k):
    net = core.Net("top")
    values, places = net.TopK(net.Negative("x"), ["values", "places"], k=k)
    net.TopKGradient([values, places, "x"], "dx")
    choices = np.array([0, 1, 2, np.nan, np.inf, -np.inf], np.float32)
    in_one_call(net, {}, [{"x": rng.choice(choices, (rows, 12))} for rows in (30, 41)])


def test_a_shape_that_the_net_puts_together(rng):
    net = core.Net("shapes")
    rows = net.Gather([net.Shape("x"), "first"])
    shape, _ = net.Concat([net.Mul([rows, "two"]), "rest"], ["shape", "split"], axis=0)
    net.Reshape([net.Relu("x"), shape], ["y", "old"])
    blobs = {"first": number(-2, np.int64), "two": number(2, np.int64), "rest": number(-1, np.int64)}
    twins = in_one_call(net, blobs, [{"x": floats(rng, rows, 12)} for rows in range(2, 20)])
    twins.step({"two": number(3, np.int64)})


def test_an_output_that_no_machine_could_hold_is_refused():
    net = core.Net("absurd")
    net.ConstantFill([], ["unread"], shape=[1 << 25, 1 << 25])
    with pytest.raises(RuntimeError, match="GiB"):
        Twins(net.Proto(), {}).net.run()


def test_a_constant_input_stays_one_however_often_the_net_is_planned(rng):
    net = core.Net("positions")
    net.Range([net.Gather([net.Shape("x"), "axis"])], "positions")
    batches = [{"x": floats(rng, *shape)} for shape in [(2, 3), (3, 3), (3, 4), (1, 5), (0, 5), (5, 1), (900, 7)]]
    in_one_call(net, {"axis": number(1, np.int64)}, batches)


@pytest.mark.parametrize("row", [(), (1,), (70,), (3, 5)])
def test_the_norm_of_a_sparse_gradient_sums_repeats_first(rng, row):
    net = core.Net("norm")
    rows = net.Mul([net.Gather(["table", "ids"]), "g"])
    net.SumSqrElements(net.DeduplicateGradientSlices(core.GradientSlice("ids", rows)).values, "norm")
    net.ScatterWeightedSum(["table", "one", "ids", "g", "one"], "table")
    batches = [{"ids": rng.integers(0, 200, n), "g": floats(rng, n, *row)} for n in (300, 300, 41, 900)]
    in_one_call(net, {"table": floats(rng, 200, *row), "one": number(1)}, batches)


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_the_vector_twister_continues_numpy_s_stream(dtype):
    expected, shared = (np.random.Generator(np.random.MT19937(3)) for _ in range(2))
    high = int(np.iinfo(dtype).max) + 1
    for size in 0, 1, 623, 624, 1, 312, 625, 7, 1248, 10_001:
        for source in Twister(shared), shared:
            got = source.integers(high, size=size, dtype=dtype)
            np.testing.assert_array_equal(got, expected.integers(high, size=size, dtype=dtype))
