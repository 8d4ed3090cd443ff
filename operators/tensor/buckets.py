"""Encoding features: one-hot vectors, buckets and percentiles."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from operators import Alike, Array, Context, Floats, Index, Real, operator
from operators.core.arrays import namespace, placeholder, to_host
from operators.core.checks import check_indices, check_lengths, check_rank, check_shape, check_size, require
from operators.core.gradient import no_gradient
from operators.core.primitives import segment_ids
from operators.math.declare import gradient_of
from operators.math.functions import keep
from operators.sparse.segments import id_count


@operator("OneHot", sized_by=(1,), host_inputs=(1,))
def one_hot(indices: Index, size: Index, *, context: Context) -> Array:
    """A float32 row for each index, as wide as the second input says, with a 1 at that index."""
    check_rank(indices, 1)
    check_size(size, 1)
    y = context.empty((indices.shape[0], to_host(size).item()), np.float32)
    check_indices(indices, y.shape[1], "classes")
    y[...] = indices[:, None] == context.xp.arange(y.shape[1])
    return y


def _check_features(x: Array, lengths: Array, total: int, of: str) -> None:
    """`lengths` must share `total` items among the columns of X."""
    check_rank(x, 2)
    check_size(lengths, x.shape[1])
    check_lengths(lengths, total, of)


@operator(
    "BatchOneHot",
    gradient_maker=no_gradient,
    shape=lambda x, lengths, values: placeholder((len(x), values.size), x.dtype),
)
def batch_one_hot(x: Alike, lengths: Index, values: Alike) -> Array:
    """Compares each column with its own run of `values`: 1 where they are equal, in X's type."""
    _check_features(x, lengths, values.size, "values")
    return (x[:, segment_ids(lengths, values.size)] == values.ravel()).astype(x.dtype)


def _passed(x: Array, lengths: Array, boundaries: Array, passes: Callable[[Array, Array], Array]) -> Array:
    """How many of its column's ascending boundaries each element passes: one binary search for all at once."""
    starts, count = np.cumsum(lengths) - lengths, namespace(x).zeros(x.shape, np.int64)
    for bit in reversed(range(int(max(id_count(lengths) - 1, 0)).bit_length())):
        trial = count + (1 << bit)
        boundary = boundaries[np.minimum(starts + trial, boundaries.size) - 1]
        count = np.where((trial <= lengths) & passes(x, boundary), trial, count)
    return count


def _bucket_one_hot_shape(x: Array, lengths: Array, boundaries: Array) -> Array:
    return placeholder((len(x), boundaries.size + lengths.size), x.dtype)


@operator("BatchBucketOneHot", gradient_maker=no_gradient, shape=_bucket_one_hot_shape)
def batch_bucket_one_hot(x: Real, lengths: Index, boundaries: Real) -> Array:
    """Each column's bucket among its own boundaries, one-hot. A value equal to several takes the middle bucket."""
    _check_features(x, lengths, boundaries.size, "boundaries")
    lowest = _passed(x, lengths, boundaries.ravel(), np.greater)
    highest = _passed(x, lengths, boundaries.ravel(), lambda value, boundary: ~(value < boundary))
    xp = namespace(x)
    y = xp.zeros((x.shape[0], boundaries.size + lengths.size), x.dtype)
    y[xp.arange(x.shape[0])[:, None], np.cumsum(lengths + 1) - (lengths + 1) + (lowest + highest) // 2] = 1
    return y


@operator(
    "BatchBucketize",
    gradient_maker=no_gradient,
    shape=lambda x, columns, *_: placeholder((len(x), columns.size), np.int32),
)
def batch_bucketize(x: Real, columns: Index, boundaries: Real, lengths: Index) -> Array:
    """For the chosen columns, how many of that column's boundaries lie below each value. NaN lies above all."""
    check_rank(x, 2)
    check_rank(columns, 1)
    check_indices(columns, x.shape[1], "columns")
    chosen = x[:, columns]
    _check_features(chosen, lengths, boundaries.size, "boundaries")
    return _passed(chosen, lengths, boundaries.ravel(), lambda value, boundary: ~(value <= boundary)).astype(np.int32)


@operator("Bucketize", gradient_maker=no_gradient)
def bucketize(x: Real, *, boundaries: Floats = ()) -> Array:
    """How many of the ascending `boundaries` lie below each value. None lies below NaN."""
    require(all(a <= b for a, b in pairwise(boundaries)), "'boundaries' must be in ascending order")
    below = np.searchsorted(namespace(x).asarray(np.array(boundaries, np.float32)), x.ravel()).reshape(x.shape)
    return np.where(np.isnan(x), 0, below).astype(np.int32)


def _neighbours(x: Array, samples: Array, lengths: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """The (value, percentile) pairs on either side of each element. Beyond the ends they are the same pair."""
    check_rank(samples, 2)
    require(samples.shape[1] == 2, f"has {samples.shape[1]} columns, but must hold (value, percentile) pairs", samples)
    _check_features(x, lengths, samples.shape[0], "pairs")
    require(to_host(lengths).all(), "holds a 0, but each column needs at least one pair", lengths)
    values, ranks = samples[:, 0], samples[:, 1]
    below, starts = _passed(x, lengths, values, np.greater), np.cumsum(lengths) - lengths
    left, right = starts + np.maximum(below - 1, 0), starts + np.minimum(below, lengths - 1)
    return (values[left], ranks[left]), (values[right], ranks[right])


@operator("Percentile", shape=lambda x, *_: x)
def percentile(x: Real, samples: Real, lengths: Index) -> Array:
    """Interpolates in each column's ascending (value, percentile) pairs: 0 below them all, and 1 above."""
    (left, left_rank), (right, right_rank) = _neighbours(x, samples, lengths)
    y = np.where(x == right, right_rank, left_rank + (right_rank - left_rank) / (right - left) * (x - left))
    return np.where(x < left, 0, np.where(x > right, 1, y)).astype(x.dtype)


@gradient_of(percentile, shape=lambda dy, x, *_: x)
def percentile_gradient(dy: Real, x: Real, samples: Real, lengths: Index) -> Array:
    check_shape(dy, x.shape)
    (left, left_rank), (right, right_rank) = _neighbours(x, samples, lengths)
    return keep(left < right, dy * (right_rank - left_rank) / (right - left))
