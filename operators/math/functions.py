"""Functions of arrays that several families share. Each keeps its argument's dtype."""

import importlib
import math

import numpy as np

from operators import Array, Index
from operators.core.arrays import namespace, on_device
from operators.core.checks import check_size
from operators.core.interruptions import setting_up
from operators.core.stand_ins import primitive
from operators.core.types import Shape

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


@primitive
def erf(x: Array) -> Array:
    with setting_up():  # slow to import, and numpy has no erf
        special = importlib.import_module("cupyx.scipy.special" if on_device(x) else "scipy.special")
    return special.erf(x).astype(x.dtype, copy=False)
