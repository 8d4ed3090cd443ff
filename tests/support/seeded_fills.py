"""What Caffe2 drew from given seeds."""

import numpy as np

from tests.support.tensor_runs import floats, ints, longs

NORMALS = [0.03879548, -0.80844897, -1.33611536, 0.93191576, 1.76345611, 0.32815418]
RECORDED = [
    ("UniformFill", [], {"shape": [4]}, floats([0.7576316, 0.27931088, 0.40306926, 0.73468447])),
    ("UniformFill", [], {"shape": [2], "min": -0.3, "max": 0.7}, floats([0.45763159, -0.02068913])),
    ("UniformFill", [ints([7, 7]), floats(-0.3), floats(0.7)], {}, floats([0.45763159, -0.02068913])),
    ("Float16UniformFill", [], {"shape": [2], "min": -1, "max": 2}, np.float16([1.2724609375, -0.162109375])),
    ("UniformIntFill", [], {"shape": [6], "min": 0, "max": 99}, ints([45, 39, 24, 68, 63, 13])),
    ("UniformIntFill", [], {"shape": [2], "min": -(2**31), "max": 2**31 - 1}, ints([-356387803, 2135392491])),
    ("GaussianFill", [], {"shape": [6]}, floats(NORMALS)),
    ("GaussianFill", [], {"shape": [3], "mean": 1, "std": 0.3}, floats([1.01163864, 0.7574653, 0.59916538])),
    ("XavierFill", [], {"shape": [1, 3]}, floats([[0.5152632, -0.44137824, -0.19386148]])),
    ("MSRAFill", [], {"shape": [2, 3]}, floats(NORMALS).reshape(2, 3)),
    ("UniqueUniformFill", [], {"shape": [6], "min": 0, "max": 9}, ints([5, 9, 4, 8, 3, 1])),
    ("UniqueUniformFill", [floats([0] * 5), longs([1, 5])], {"min": 0, "max": 9, "dtype": 10}, longs([9, 4, 8, 3, 2])),
    ("UniqueUniformFill", [], {"shape": [2], "min": 0, "max": 2**40, "dtype": 10}, longs([163189669623, 605288639769])),
    ("WeightedSample", [np.ones((4, 1000), np.float32)], {}, ints([[757], [279], [403], [734]])),
    ("WeightedMultiSampling", [floats(range(1, 1001))], {"num_samples": 4}, ints([757, 279, 403, 734])),
]
