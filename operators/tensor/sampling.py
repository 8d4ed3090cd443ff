"""Drawing positions in proportion to their weights."""

import numpy as np

from operators import Array, Context, Real, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_rank, check_shape, require
from operators.tensor import twister


def _targets(totals: Array, count: int, context: Context) -> Array:
    return twister.drawn(context, (count,), np.float32, twister.uniform) * totals


def _sample_shape(weights: Array, values: Array | None = None, *, context: Context) -> tuple[Array, ...]:
    check_rank(weights, 2)
    shape = (weights.shape[0], 1) if weights.size else (0,)
    indices = placeholder(shape, np.int32)
    return (indices,) if values is None else (indices, placeholder(shape, values.dtype))


@operator("WeightedSample", outputs="columns values?", shape=_sample_shape)
def weighted_sample(weights: Real, values: Array | None = None, *, context: Context) -> tuple[Array, ...]:
    """One column for each row, drawn by that row's weights; and the second input's element there."""
    check_rank(weights, 2)
    if values is not None:
        check_shape(values, weights.shape)
    if not weights.size:
        return tuple(context.empty((0,), like.dtype) for like in _sample_shape(weights, values, context=context))
    require(bool((weights >= 0).all()), "holds a negative weight or NaN", weights)
    cumulative = np.cumsum(weights, axis=1)
    totals = cumulative[:, -1]
    passed = (cumulative <= _targets(totals, weights.shape[0], context)[:, None]) & (cumulative < totals[:, None])
    indices = passed.sum(axis=1, keepdims=True).astype(np.int32)
    return (indices,) if values is None else (indices, np.take_along_axis(values, indices, 1))


def _multi_shape(cumulative: Array, like: Array | None = None, *, num_samples: int, context: Context) -> Array:
    require(like is None or not num_samples, "the shape comes from an input or from 'num_samples', but both are given")
    require(num_samples >= 0, f"'num_samples' is {num_samples}, but cannot be negative")
    return placeholder((num_samples,) if like is None else like.shape, np.int32)


@operator("WeightedMultiSampling", shape=_multi_shape)
def weighted_multi_sampling(
    cumulative: Real, like: Array | None = None, *, num_samples: int = 0, context: Context
) -> Array:
    """Positions drawn by the running sums of their weights: `num_samples`, or in the shape of a second input."""
    check_rank(cumulative, 1)
    y = context.empty(_multi_shape(cumulative, like, num_samples=num_samples, context=context).shape, np.int32)
    if y.size:
        require(cumulative.size, "is empty, so there is nothing to draw", cumulative)
        drawn = np.searchsorted(cumulative, _targets(cumulative[-1:], y.size, context), side="right")
        y[...] = np.minimum(drawn, np.searchsorted(cumulative, cumulative[-1:])).reshape(y.shape)
    return y
