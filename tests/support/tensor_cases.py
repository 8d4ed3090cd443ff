"""Inputs and results of the tensor operators, for both devices."""

import numpy as np

from tests.support.tensor_runs import floats, ints, longs, strings

NAN = np.nan
GRID = floats(range(6)).reshape(2, 3)
STEPS = floats([1, 2, 2, 3])
COLUMN = floats([[0], [1], [1.5], [2], [2.5], [3], [9]])
# Taken from Caffe2.
AS_CAFFE2 = [
    ("ConstantFill", [], {"shape": [1], "dtype": 4, "value": "a"}, strings([b"a"])),
    ("Cast", [floats([1.5, 1e10])], {"to": 4}, strings([b"1.500000", b"10000000000.000000"])),
    ("Range", [ints(5), ints(0), ints(-2)], {}, ints([5, 3, 1])),
    ("Range", [floats(5), floats(1)], {}, floats([])),
    ("Reshape", [np.ones((2, 0), "f")], {"shape": [0, -1], "outputs": 2}, np.ones((0, 0), "f")),
    ("Slice", [GRID], {"starts": [0, 1], "ends": [-1, 9]}, GRID[:, 1:]),
    ("Gather", [floats([1, 2, 3]), ints([-1, 0])], {}, floats([3, 1])),
    ("ExpandDims", [GRID], {"dims": [3, 0, 0]}, GRID.reshape(1, 2, 3, 1)),
    ("Expand", [floats([[1], [2]]), longs([-1, 2])], {}, floats([[1, 1], [2, 2]])),
    ("Tile", [floats([[1, 2]]), ints([2])], {"axis": -1}, floats([[1, 2, 1, 2]])),
    ("Scatter", [0 * GRID, ints([[0, 0], [2, 1]]), floats([[1, 2], [3, 4]])], {}, floats([[2, 0, 0], [0, 4, 3]])),
    ("Find", [ints([3, 5, 3]), ints([[3, 9, 0]])], {}, ints([[2, -1, -1]])),
    ("FindDuplicateElements", [floats([1, NAN, 1, NAN, 1])], {}, longs([2, 4])),
    ("IsMemberOf", [strings([b"a", b"b"])], {"value": ["a"]}, np.array([True, False])),
    ("BooleanUnmask", [ints([1, 0, 1]) > 0, floats([1, 2]), ints([1, 1, 0]) > 0, floats([3])], {}, floats([1, 3, 2])),
    ("Bucketize", [floats([1, 2, 2.5, 9, NAN])], {"boundaries": STEPS}, ints([0, 1, 3, 4, 0])),
    ("BatchBucketize", [floats([[2], [2.5], [NAN]]), ints([0]), STEPS, ints([4])], {}, ints([[1], [3], [4]])),
    ("BatchBucketOneHot", [floats([[1], [2], [3], [9]]), ints([4]), STEPS], {}, np.eye(5, dtype="f")[[0, 2, 3, 4]]),
    (
        "Percentile",
        [COLUMN, np.stack([STEPS, floats([0.125, 0.375, 0.5, 0.75])], 1), ints([4])],
        {},
        floats([[0], [0.125], [0.25], [0.375], [0.625], [0.75], [1]]),
    ),
    ("Histogram", [floats([0, 1, 1.5, 2, NAN]), floats([-1])], {"bin_edges": [0, 1, 2]}, longs([1, 2])),
    ("Quantile", [floats([1, -2, 3, 10])], {"quantile": 0.5}, floats([2.125])),
    ("Quantile", [floats([1, -2, 3, 10])], {"quantile": 0.1, "abs": 0}, floats([-2])),
    ("StringJoin", [floats([[1.5, 1e10], [0.1234567, 2]])], {}, strings([b"1.5,1e+10,", b"0.123457,2,"])),
    ("StringJoin", [np.uint8([[65, 66]])], {}, strings([b"A,B,"])),
    ("StringSuffix", [strings([b"abcde"])], {"length": 0}, strings([b""])),
    ("StringEndsWith", [strings([b"ab\0", b"ab"])], {"suffix": "b"}, np.array([False, True])),
    ("ChannelShuffle", [GRID.reshape(1, 6, 1, 1)], {"group": 2}, GRID.T.reshape(1, 6, 1, 1)),
]
# Caffe2 refuses these, or gets them wrong.
BEYOND_CAFFE2 = [
    ("ConstantFill", [], {"shape": [1], "dtype": 1, "value": 2}, floats([2])),
    ("ConstantFill", [np.zeros(1)], {"value": 1.0, "dtype_of_input": 1}, np.ones(1)),
    ("GivenTensorFill", [], {"shape": [2], "values": [1, 2]}, floats([1, 2])),
    ("DiagonalFill", [], {"shape": [5, 3], "value": 1.0}, np.eye(5, 3, dtype="f")),
    ("Slice", [GRID], {"starts": [1, 1], "ends": [2, -2]}, floats([[4]])),
    ("Scatter", [np.zeros((2, 2, 2), "f"), ints([[[1], [0]]]), floats([[[5], [6]]])], {"axis": 0},
     floats([[[0, 0], [6, 0]], [[5, 0], [0, 0]]])),
    ("BooleanMaskGradient", [np.array([False, True]), floats([[1, 2]])], {}, floats([[0, 0], [1, 2]])),
    ("BatchPermutationGradient", [ints([0, 0, 1]), floats([1, 2, 3])], {}, floats([3, 3, 0])),
    ("TopK", [floats([1, NAN, 3, 2])], {"k": 2, "outputs": 2}, floats([NAN, 3])),
    ("TopK", [ints([-(2**31), 4, 0])], {"k": 2, "outputs": 2}, ints([4, 0])),
    ("AccumulateHistogram", [floats([-1, 0, 0.5, 1, NAN])], {"num_buckets": 2, "outputs": 2}, longs([1, 1, 1, 2])),
]  # fmt: skip
