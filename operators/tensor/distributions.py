"""Summaries of how a tensor's values are spread."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from operators import AnyReal, Array, Context, Floats, Real, operator
from operators.core.arrays import namespace, placeholder, to_host
from operators.core.checks import require


def _counts(bins: Array, count: int) -> Array:
    return np.bincount(bins, minlength=count).astype(np.int64) if bins.size else namespace(bins).zeros(count, np.int64)


@operator("Histogram")
def histogram(first: AnyReal, *others: AnyReal, bin_edges: Floats) -> Array:
    """How many of the inputs' values lie from each edge up to, but not at, the next."""
    require(len(bin_edges) >= 2, "'bin_edges' must list at least 2 edges")
    require(all(a < b for a, b in pairwise(bin_edges)), "'bin_edges' must be strictly ascending")
    edges = namespace(first).asarray(np.array(bin_edges))
    bins = np.concatenate([np.searchsorted(edges, x.ravel(), side="right") for x in (first, *others)])
    return _counts(bins, len(bin_edges) + 1)[1:-1]


@operator("AccumulateHistogram", outputs="counts totals")
def accumulate_histogram(
    x: Real, *, lower_bound: float = 0.0, upper_bound: float = 1.0, num_buckets: int = 1, context: Context
) -> tuple[Array, Array]:
    """Counts in equal buckets, with one more at each end for the rest: of this run, and of all runs so far."""
    require(num_buckets > 0, f"'num_buckets' is {num_buckets}, but must be positive")
    require(lower_bound < upper_bound, f"'lower_bound' is {lower_bound}, but must be below {upper_bound}")
    values, width = x.ravel(), (np.float32(upper_bound) - np.float32(lower_bound)) / num_buckets
    inner = np.clip(np.floor((values - lower_bound) / width) + 1, 0, num_buckets)
    counts = _counts(np.where(values < upper_bound, inner, num_buckets + 1).astype(np.int64), num_buckets + 2)
    context.state["total"] = counts + context.state.get("total", 0)
    return counts, context.state["total"].copy()


def _bisected(ordered: Array, count: int, tolerance: float) -> Any:
    """The first midpoint with just `count` values at or below it. Caffe2 gives this, not an element."""
    low, high, reached = ordered[0], ordered[-1], ordered[max(count, 1) - 1]
    if reached == low:
        return low
    while abs(high - low) > tolerance * (abs(low) + abs(high)):
        middle = low / 2 + high / 2
        if not low < middle < high:
            break
        if np.searchsorted(ordered, middle, side="right") == count:
            return middle
        low, high = (low, middle) if middle >= reached else (middle, high)
    return high


@operator("Quantile", shape=lambda first, *_, **__: placeholder((1,), first.dtype))
def quantile_(first: Real, *others: Real, quantile: float, abs: bool = True, tol: float = 1e-3) -> Array:
    """A value that the share `quantile` of the inputs' magnitudes (values, without `abs`) do not exceed."""
    require(0 <= quantile <= 1, f"'quantile' is {quantile}, but must be from 0 to 1")
    require(tol > 0, f"'tol' is {tol}, but must be positive")
    values = np.concatenate([x.ravel() for x in (first, *others)])
    require(values.size, "the inputs have no elements")
    ordered = to_host(np.sort(np.abs(values) if abs else values))
    count = min(math.ceil(np.float32(quantile) * np.float32(values.size)), values.size)
    return namespace(first).full(1, _bisected(ordered, count, tol), first.dtype)
