"""Encoding feature columns as one-hot vectors, buckets and percentiles."""

import operator
from collections.abc import Callable

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value, constant
from operators.core.types import Floats


@rule("OneHot")
def one_hot(indices: Value, size: Value) -> Value:
    return cast(t.unsqueeze(cast(indices, np.int64), 1) == t.arange(t.size_in(size)), np.float32)


def _passed(x: Value, lengths: Value, boundaries: Value, passes: Callable[[Value, Value], Value]) -> Value:
    """How many of its column's boundaries each element passes."""
    columns = ragged.segment_ids(t.flat(lengths), t.count(boundaries))
    passed = cast(passes(t.take(x, columns, 1), t.flat(boundaries)), np.int64)
    return t.transpose(ragged.segment_sum(t.transpose(passed, 1, 0), columns, x.dim(1)), 1, 0)


@rule("BatchBucketOneHot", weights=(1, 2))
def batch_bucket_one_hot(x: Value, lengths: Value, boundaries: Value) -> Value:
    middle = (
        _passed(x, lengths, boundaries, operator.gt) + _passed(x, lengths, boundaries, lambda a, b: ~(a < b))
    ) // 2
    columns, buckets = ragged.places(t.flat(lengths) + 1, t.count(boundaries) + t.count(lengths))
    return cast(t.take(middle, columns, 1) == buckets, x.dtype)


@rule("BatchBucketize", weights=(1, 2, 3))
def batch_bucketize(x: Value, columns: Value, boundaries: Value, lengths: Value) -> Value:
    return cast(_passed(t.take(x, columns, 1), lengths, boundaries, lambda a, b: ~(a <= b)), np.int32)


@rule("Percentile", weights=(1, 2))
def percentile(x: Value, samples: Value, lengths: Value) -> Value:
    values, ranks = (t.take(samples, np.int64(column), 1) for column in (0, 1))
    sizes = cast(t.flat(lengths), np.int64)
    below, starts = _passed(x, sizes, values, operator.gt), ragged.starts(sizes)
    ends = starts + np.maximum(below - 1, 0), starts + np.minimum(below, sizes - 1)
    (left, right), (low, high) = ([t.take(column, end) for end in ends] for column in (values, ranks))
    y = where(x == right, high, low + (high - low) / (right - left) * (x - left))
    return cast(where(x < left, 0, where(x > right, 1, y)), x.dtype)


@rule("Histogram")
def histogram(*inputs: Value, bin_edges: Floats) -> Value:
    values = t.concat([cast(t.flat(x), np.float64) for x in inputs])
    reached = t.total(t.unsqueeze(values, 1) >= constant(bin_edges), 0)
    return t.part(reached, 0, 0, -1) - t.part(reached, 0, 1, t.END)
