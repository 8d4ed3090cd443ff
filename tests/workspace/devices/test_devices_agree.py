"""Where CuPy's arithmetic or its copies differ from numpy's, a GPU still gives the CPU's result."""

import itertools
import sys

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.gpus import gpu, need_two
from tests.workspace.devices.test_placement import Foreign

IDS = np.int64([2**62 + 1, 7046029254386353131, -(2**62) - 511, -(2**63), 2**63 - 1, -14, 0])


def on_both_devices(kind, *inputs, **arguments):
    names, results = [f"x{i}" for i in range(len(inputs))], []
    for device in core.DeviceOption(0), gpu():
        for name, value in zip(names, inputs):
            workspace.FeedBlob(name, value, device)
        workspace.RunOperatorOnce(core.CreateOperator(kind, names, "y", device_option=device, **arguments))
        results.append(workspace.FetchBlob("y"))
    np.testing.assert_array_equal(*results, strict=True)
    return results[1]


@pytest.mark.parametrize("divisor", [7, -1000, 2**61 + 1])
def test_64_bit_integers_divide_exactly(cupy, divisor):
    ids, divisors = IDS.tolist(), np.full_like(IDS, divisor)
    quotients = [abs(i) // abs(divisor) * (1 if (i < 0) == (divisor < 0) else -1) for i in ids]
    truncated, floored = [i - q * divisor for i, q in zip(ids, quotients)], [i % divisor for i in ids]
    assert on_both_devices("Div", IDS, divisors).tolist() == quotients
    assert on_both_devices("Mod", IDS, divisor=divisor).tolist() == truncated
    assert on_both_devices("Mod", IDS, divisor=divisor, sign_follow_divisor=True).tolist() == floored
    assert on_both_devices("ONNXMod", IDS, divisors, fmod=True).tolist() == truncated
    assert on_both_devices("ONNXMod", IDS, divisors).tolist() == floored


def test_unsigned_integers_divide_exactly(cupy):
    a, b = np.uint8([255]), np.uint8([100])
    assert on_both_devices("Div", a, b).tolist() == [2]
    assert on_both_devices("ONNXMod", a, b, fmod=True).tolist() == [55]


def test_the_remainder_of_floats_is_exact(cupy):
    a, b = np.float32(list(itertools.product([1e10, -1e10, 1, 6, 0, np.inf], [3, -3, 0.1, np.inf, 0]))).T
    assert on_both_devices("ONNXMod", a, b)[:2].tolist() == [1, -2]


@pytest.mark.parametrize(
    ("kind", "others"),
    [
        ("LengthsMax", [[2, 2, 1]]),
        ("SparseLengthsMax", [[0, 1, 2, 3, 4], [2, 2, 1]]),
        ("SortedSegmentRangeMax", [[0, 0, 1, 1, 2]]),
    ],
)
def test_a_nan_is_the_maximum_of_its_own_segment(cupy, kind, others):
    rows = np.float32([[np.nan, 1], [1, 2], [3, np.inf], [np.nan, 4], [-np.inf, -5]])
    found = on_both_devices(kind, rows, *map(np.int32, others))
    np.testing.assert_array_equal(found, [[np.nan, 2], [np.nan, np.inf], [-np.inf, -5]])


@pytest.mark.parametrize("wrap", [lambda batch: batch, lambda batch: batch[1:], Foreign])
def test_pinned_memory_may_be_refilled_after_its_feed(cupy, wrap):
    batch = sys.modules["cupyx"].zeros_pinned((4,), np.float32)
    workspace.FeedBlob("x", wrap(batch), gpu())
    batch[...] = 1
    assert not workspace.FetchBlob("x").any()


@pytest.mark.parametrize("target", [0, 1])
def test_another_library_may_refill_its_tensor_on_its_own_stream(cupy, target):
    if target:
        need_two(cupy)
    with cupy.cuda.Stream(non_blocking=True) as theirs:
        batch = cupy.zeros(4, np.float32)
    theirs.synchronize()
    workspace.FeedBlob("x", Foreign(batch), gpu(target))
    with theirs:
        batch.fill(1)
    assert not workspace.FetchBlob("x").any()
