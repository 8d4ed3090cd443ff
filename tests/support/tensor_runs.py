"""Runs one operator on arrays."""

import numpy as np

import workspace
from netbuilder import core
from operators.proto import caffe2_pb2


def floats(values):
    return np.array(values, np.float32)


def ints(values):
    return np.array(values, np.int32)


def longs(values):
    return np.array(values, np.int64)


def strings(values):
    return np.array(values, object)


def make(kind, inputs, outputs=1, device=None, **arguments):
    """The operator, seeded with 1, from x0, x1, ... (which are fed) to y0, y1, ..."""
    option = caffe2_pb2.DeviceOption(random_seed=1)
    if device is not None:
        option.MergeFrom(device)
    names = [f"x{position}" for position in range(len(inputs))]
    for name, value in zip(names, inputs):
        workspace.FeedBlob(name, value, device_option=None if value.dtype == object else device)
    written = [f"y{position}" for position in range(outputs)] if isinstance(outputs, int) else outputs
    return core.CreateOperator(kind, names, written, device_option=option, **arguments)


def run(kind, *inputs, **options):
    op = make(kind, inputs, **options)
    workspace.RunOperatorOnce(op)
    results = workspace.FetchBlobs(list(op.output))
    return results[0] if len(results) == 1 else results


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)
