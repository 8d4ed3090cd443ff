"""The sums that every normalisation layer is made of."""

import math

import numpy as np

from operators.core.checks import check_shape
from operators.core.types import Array, Shape


def total(x: Array, axes: Shape) -> Array:
    """Summed in float64, because a batch of images holds millions of values to a channel."""
    return x.sum(axes, dtype=np.float64).astype(x.dtype)


def average(x: Array, axes: Shape) -> Array:
    """The mean, with its axes kept; zero if there are no values."""
    count = math.prod(x.shape[axis] for axis in axes)
    return (x.sum(axes, dtype=np.float64, keepdims=True) / max(count, 1)).astype(x.dtype)


def moments(x: Array, axes: Shape) -> tuple[Array, Array]:
    """The mean and the variance, with their axes kept."""
    mean = average(x, axes)
    return mean, average(np.square(x - mean), axes)


def through_standardising(dy: Array, standard: Array, inverse_std: Array, axes: Shape) -> Array:
    """The gradient of x, given that of `standard = (x - mean) * inverse_std`."""
    return (dy - average(dy, axes) - standard * average(dy * standard, axes)) * inverse_std


def check_per_channel(x: Array, *parameters: Array | None) -> None:
    """Each parameter that is given has one value for each channel of a channels-first `x`."""
    for parameter in parameters:
        if parameter is not None:
            check_shape(parameter, x.shape[1:2])
