"""The primitives give the CPU's bits on a GPU, and numpy's functions reach CuPy's."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from operators.core import primitives
from operators.core.arrays import on_device


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "uint8"])
@pytest.mark.parametrize(("count", "row"), [(0, (3,)), (1, ()), (301, (5,)), (40, (2, 3)), (4, (0,))])
def test_segment_sum_adds_in_the_order_of_the_cpu(either_order, dtype, count, row):
    random = np.random.default_rng(0)
    rows, segments = (9 * random.random((count, *row))).astype(dtype), random.integers(0, 7, count, np.int32)
    found = primitives.segment_sum(either_order.asarray(rows), either_order.asarray(segments), 8)
    np.testing.assert_array_equal(found.get(), primitives.segment_sum(rows, segments, 8), strict=True)


def test_segment_ids_and_turns(cupy):
    assert primitives.segment_ids(cupy.asarray([2, 0, 1]), 3).tolist() == [0, 0, 2]
    assert [turn.tolist() for turn in primitives.turns(cupy.asarray([5, 3, 5, 5]))] == [[1, 0], [2], [3]]


@pytest.mark.parametrize(
    "function",
    [
        np.exp,
        np.zeros_like,
        np.sum,
        np.linalg.norm,
        lambda x: np.where(x > 2, x, 0),
        lambda x: np.concatenate([x, x]),
        lambda x: np.pad(x, 1),
        lambda x: np.einsum("ij,kj->ik", x, x),
        lambda x: np.broadcast_to(x, (2, 2, 3)),
        lambda x: np.float32(2) * x,
        lambda x: sliding_window_view(x, 2, axis=1),
        lambda x: primitives.matmul(x, x.T),
    ],
)
def test_numpy_functions_stay_on_the_device(cupy, function):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    found = function(cupy.asarray(x))
    assert on_device(found)
    np.testing.assert_allclose(found.get(), function(x), rtol=1e-6)
