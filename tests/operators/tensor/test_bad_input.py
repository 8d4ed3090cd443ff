import numpy as np
import pytest

import workspace
from operators import NetError
from tests.support.tensor_runs import assert_same, floats, ints, longs, run, strings

GRID = floats(range(6)).reshape(2, 3)
HUGE = [10**7, 10**7]


@pytest.mark.parametrize(
    "kind, inputs, options, message",
    [
        ("ConstantFill", [], {"shape": HUGE}, "GiB"),
        ("XavierFill", [], {"shape": HUGE}, "GiB"),
        ("Expand", [floats([1]), longs(HUGE)], {}, "GiB"),
        ("Tile", [GRID], {"tiles": 10**14, "axis": 0}, "GiB"),
        ("Range", [longs(10**15)], {}, "GiB"),
        ("GaussianFill", [], {"shape": [-1]}, "negative size"),
        ("ConstantFill", [], {"dtype": 2, "value": 1.5}, "1.5, which int32 cannot hold"),
        ("ConstantFill", [GRID], {"input_as_shape": 1}, "'x0' is float32.*vector of integers"),
        ("GivenTensorIntFill", [], {"shape": [1], "values": [2**40]}, "int32 cannot hold"),
        ("GivenTensorFill", [], {"shape": [1], "values": ["a"]}, "holds strings, but must hold numbers"),
        ("UniformFill", [], {"min": 2, "max": 1}, "must not be above 'max'"),
        ("UniformIntFill", [], {"max": 2**31}, "int32 cannot hold"),
        ("UniqueUniformFill", [], {"shape": [5], "min": 0, "max": 3}, "has only 4"),
        ("WeightedSample", [-GRID], {}, "'x0' holds a negative weight"),
        ("Range", [ints(0), ints(3), ints(0)], {}, "'x2' is the step"),
        ("Cast", [GRID], {"to": "int33"}, "int33.*not a data type"),
        ("Cast", [strings([b"1"])], {}, "'x0' holds strings"),
        ("Concat", [GRID, GRID.T], {"outputs": 2}, r"'x1' has shape \[3, 2\].*along axis 1"),
        ("Split", [GRID], {"outputs": 2, "split": [4, -1]}, "cannot be cut"),
        ("Reshape", [GRID], {"outputs": 2, "shape": [4, -1]}, "'x0' has 6 elements"),
        ("Squeeze", [GRID], {"dims": [1]}, "size 3 on axis 1"),
        ("Transpose", [GRID], {"axes": [0, 0]}, r"'axes' is \[0, 0\]"),
        ("Gather", [GRID, ints([-1, -3])], {}, "'x1' holds -3 at position 1, but there are 2 rows"),
        ("Gather", [GRID, ints([-1])], {"wrap_indices": 0}, "'x1' holds -1"),
        ("OneHot", [longs([1, 3]), longs(3)], {}, "'x0' holds 3 at position 1, but there are 3 classes"),
        ("TopK", [GRID], {"outputs": 2}, "'k' is required"),
        ("BooleanUnmask", [np.array([True, False]), floats([1])], {}, "no mask is true at position 1"),
        ("SpaceToBatch", [GRID[None, None]], {}, "not whole blocks"),
        ("Assert", [ints([1, 0])], {"outputs": 0, "error_msg": "no clicks"}, "position 1.*no clicks"),
        ("NanCheck", [floats([0, np.inf])], {}, "'x0' holds inf at position 1"),
    ],
)
def test_the_error_names_the_cause(kind, inputs, options, message):
    with pytest.raises(NetError, match=message):
        run(kind, *inputs, **options)


@pytest.mark.parametrize(
    "kind, indices, values", [("Scatter", [[0, 9]], [[7, 7]]), ("CopyRowsToTensor", [0, 9], [7, 7, 7])]
)
def test_a_bad_index_leaves_the_target_unchanged(kind, indices, values):
    with pytest.raises(NetError, match="holds 9 at position 1"):
        run(kind, GRID, longs(indices), floats(values), outputs=["x0"])
    assert_same(workspace.FetchBlob("x0"), GRID)
