"""Encoding and transforming feature columns: one-hot vectors, buckets and piecewise functions."""

import operator
from collections.abc import Callable

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import (
    Value,
    constant,
)
from operators.core.types import Floats
from operators.math.transforms import Pieces

_LEAST_BASE = 1e-6


@rule("OneHot")
def one_hot(indices: Value, size: Value) -> Value:
    return cast(t.unsqueeze(cast(indices, np.int64), 1) == t.arange(t.size_in(size)), np.float32)


@rule("BatchOneHot", weights=(1, 2))
def batch_one_hot(x: Value, lengths: Value, values: Value) -> Value:
    return cast(t.take(x, ragged.segment_ids(t.flat(lengths), t.count(values)), 1) == t.flat(values), x.dtype)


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


@rule("Bucketize")
def bucketize(x: Value, *, boundaries: Floats) -> Value:
    return cast(t.total(t.unsqueeze(x, x.ndim) > constant(boundaries, np.float32), -1), np.int32)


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


@rule("BatchBoxCox", weights=(1, 2))
def batch_box_cox(x: Value, powers: Value, shifts: Value) -> Value:
    logs, powers = np.log(np.maximum(t.matrix(x) + t.flat(shifts), _LEAST_BASE)), t.flat(powers)
    return t.like(where(powers == 0, logs, np.expm1(powers * logs) / powers), x)


@rule("PiecewiseLinearTransform", weights=(1, 2, 3))
def piecewise_linear_transform(x: Value, *tables: Value, binary: bool, given: Pieces) -> Value:
    chosen = t.part(t.matrix(x), 1, -1, t.END) if binary else x
    functions = 1 if binary else x.dim(1)
    listed = tables or [constant(values, x.dtype) for values in (given.bounds, given.slopes, given.intercepts)]
    bounds, slopes, intercepts = (t.reshape(table, [functions, t.count(table) // functions]) for table in listed)
    passed = t.total(t.unsqueeze(chosen, 2) > t.part(bounds, 1, 1, -1), 2)
    pieces = passed + t.arange(functions) * slopes.dim(1)
    within = np.minimum(np.maximum(chosen, t.take(bounds, np.int64(0), 1)), t.take(bounds, np.int64(-1), 1))
    y = t.take(t.flat(slopes), pieces) * within + t.take(t.flat(intercepts), pieces)
    if binary and t.fixed(t.matrix(x).shape[1], "the number of columns") == 2:
        y = t.concat([1 - y, y], 1)
    return t.like(y, x)


@rule("IndexHash")
def index_hash(ids: Value, *, modulo: int, seed: int) -> Value:
    hashed = constant(np.array(0xDEADBEEF * seed % 2**64, np.uint64).astype(ids.dtype))
    for _ in range(ids.dtype.itemsize):
        hashed, ids = hashed * 65537 + cast(cast(ids, np.int8), ids.dtype), (ids - ids % 256) // 256
    return hashed % modulo
