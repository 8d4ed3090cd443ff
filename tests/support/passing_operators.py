"""Operators that only pass numbers on, and so must pass gradients back."""

import numpy as np

from netbuilder import core

ROWS, VECTOR = np.arange(8.0).reshape(4, 2) ** 0.5, np.linspace(-1, 2, 6)
YES_NO, KEYS, LENGTHS = np.array([True, False, False, True]), np.int64([3, 0, 1, 4]), np.int32([1, 0, 3])
RANGES = np.int32([[[0, 2], [3, 1]], [[1, 2], [0, 0]]])
MASKS = [np.array(mask, bool) for mask in ([1, 0, 0, 0], [1, 1, 0, 1], [0, 1, 1, 1])]
# The operator, its inputs, the number of its outputs, and its arguments.
PASSING = [
    ("Where", [ROWS > 1.5, ROWS, -ROWS], 1, {}),
    ("Where", [YES_NO, ROWS, -ROWS], 1, {"broadcast_on_rows": 1}),
    ("Conditional", [YES_NO, ROWS, -ROWS], 1, {}),
    ("BooleanUnmask", [MASKS[0], VECTOR[:1], MASKS[1], VECTOR[:2], MASKS[2], VECTOR[:1]], 1, {}),
    ("GatherRangesToDense", [VECTOR, RANGES], 2, {"lengths": [2, 1]}),
    ("GatherRangesToDense", [VECTOR, RANGES, np.int64([5, 1, 0, 2, 2, 2])], 2, {"lengths": [2, 1]}),
    ("GatherRanges", [VECTOR, RANGES], 2, {}),
    ("LengthsGather", [ROWS, LENGTHS, np.int32([2, 2, 1])], 1, {}),
    ("LengthsPad", [ROWS, LENGTHS], 1, {"target_length": 3, "padding_value": 2.0}),
    ("Partition", [KEYS, ROWS, VECTOR[:4]], 9, {"pack_first_input": 1}),
    ("LengthsPartition", [LENGTHS, KEYS, ROWS], 6, {}),
    ("RemoveDataBlocks", [ROWS, np.int32([1, 1])], 1, {}),
    ("NumpyTile", [ROWS, np.int64([2, 3])], 1, {}),
    ("SwapBestPath", [ROWS, np.int32([0, 1, 0, 0])], 1, {}),
    ("ONNXOneHot", [KEYS, np.array(5), VECTOR[:2]], 1, {}),
    ("EnsureCPUOutput", [ROWS], 1, {}),
    ("CopyFromCPUInput", [ROWS], 1, {}),
    ("AliasWithName", [ROWS], 1, {}),
    ("ResizeLike", [ROWS, np.arange(8)], 1, {}),
    ("ConstantFill", [KEYS, VECTOR[:1]], 1, {"dtype": core.DataType.DOUBLE}),
    ("Cast", [ROWS], 1, {"to": core.DataType.DOUBLE}),
    ("Pow", [ROWS + 1, VECTOR[:2]], 1, {"broadcast": 1}),
]
