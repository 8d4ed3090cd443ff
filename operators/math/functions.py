"""Functions of arrays that several families share. Each keeps its argument's dtype."""

import functools
import importlib
import math
from collections.abc import Callable

import numpy as np

from operators import Array, Index
from operators.arrays import namespace, on_device
from operators.checks import check_size
from operators.interruptions import setting_up
from operators.types import Shape

Axes = int | tuple[int, ...] | None


def reshaped(x: Array, shape: Shape) -> Array:
    check_size(x, math.prod(shape))
    return x.reshape(shape)


def _summed(x: Array, axes: Axes, keepdims: bool) -> Array:
    # numpy would widen small integers, and would let a float16 sum stall at 2048.
    return x.sum(axis=axes, keepdims=keepdims, dtype=np.float32 if x.dtype == np.float16 else x.dtype)


def total(x: Array, axes: Axes = None, keepdims: bool = False) -> Array:
    return _summed(x, axes, keepdims).astype(x.dtype, copy=False)


def mean(x: Array, axes: Axes = None, keepdims: bool = False) -> Array:
    """The mean of no elements is 0, as in Caffe2, so that an empty batch does not poison a model."""
    sums = _summed(x, axes, keepdims)
    return (sums / max(x.size // max(sums.size, 1), 1)).astype(x.dtype, copy=False)


def spread(x: Array, shape: Shape) -> Array:
    return np.broadcast_to(x, shape)


def keep(condition: Array, x: Array) -> Array:
    """X where the condition holds, and 0 elsewhere, even if X is not finite there."""
    return np.where(condition, x, x.dtype.type(0))


def one_hot(labels: Index, classes: int) -> Array:
    """A bool tensor with a new last axis."""
    return labels[..., None] == namespace(labels).arange(classes)


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def log_softmax(x: Array, axis: int) -> Array:
    if x.size == 0:
        return x
    shifted = x - x.max(axis=axis, keepdims=True)
    return shifted - np.log(total(np.exp(shifted), axis, keepdims=True))


def _scalar_erf(x: float) -> float:
    return math.erf(x)


@functools.cache
def _host_erf() -> Callable[[Array], Array]:
    with setting_up():
        import numba  # slow to import, and numpy has no erf

        # Not cached, since numba would load a damaged copy unchecked.
        return numba.vectorize(["float32(float32)", "float64(float64)"])(_scalar_erf)


def erf(x: Array) -> Array:
    function = importlib.import_module("cupyx.scipy.special").erf if on_device(x) else _host_erf()
    return function(x).astype(x.dtype, copy=False)
