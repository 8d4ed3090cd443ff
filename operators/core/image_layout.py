"""The two orders of an image's axes. Kernels are written for channels first, and see the other order as a view."""

from typing import Any

import numpy as np

from operators.core.arrays import placeholder
from operators.core.checks import check_rank, require
from operators.core.types import Array, Shape


def is_channels_last(order: str) -> bool:
    require(order.upper() in ("NCHW", "NHWC"), f"the argument 'order' is '{order}', but must be NCHW or NHWC")
    return order.upper() == "NHWC"


def channels_first(x: Array, order: str) -> Array:
    """A view of `x` as [batch, channels, ...]."""
    check_rank(x, 2, or_more=True)
    return np.moveaxis(x, -1, 1) if is_channels_last(order) else x


def in_order(x: Array, order: str) -> Array:
    """Undoes `channels_first`."""
    return np.moveaxis(x, 1, -1) if is_channels_last(order) else x


def image_shape(batch: int, channels: int, size: Shape, order: str) -> Shape:
    return (batch, *size, channels) if is_channels_last(order) else (batch, channels, *size)


def per_channel(values: Array, x: Array) -> Array:
    """One value per channel, shaped to broadcast against a channels-first `x`."""
    return values.reshape((values.size,) + (1,) * (x.ndim - 2))


def all_but_channels(x: Array) -> tuple[int, ...]:
    """The axes to reduce a channels-first `x` over, for one value per channel."""
    return (0, *range(2, x.ndim))


def shape_of_first(first: Array, *others: Array, **_: Any) -> Array:
    """A `shape=` rule."""
    return first


def shape_of_second(first: Array, second: Array, *others: Array, **_: Any) -> Array:
    """A `shape=` rule: the second input's shape, with the first one's type."""
    return placeholder(second.shape, first.dtype)
