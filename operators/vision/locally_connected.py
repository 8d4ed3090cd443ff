"""Locally connected layers: a convolution with other filters at every position."""

import math
from typing import Any

import numpy as np

from operators import Array, Operator, Real, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_shape
from operators.core.image_layout import channels_first, image_shape, in_order
from operators.core.primitives import matmul
from operators.vision.convolution import (
    ENGINE_HINTS,
    RANK_SUFFIXES,
    check_ranks_agree,
    conv_geometry,
    filter_gradient,
    gradient_outputs,
)
from operators.vision.window import Geometry, Window


class _Layer:
    """Checks the operands, and views them as one matrix for each position and group."""

    def __init__(self, x: Array, w: Array, b: Array | None, window: Window, group: int) -> None:
        check_ranks_agree(x, w, window, per_position=True)
        rank = x.ndim - 2
        self.geometry: Geometry = conv_geometry(x, placeholder(w.shape[rank:], w.dtype), None, window, group)
        self.order, self.group, self.filters = window.order, group, w.shape[rank]
        self.positions, self.depth = math.prod(self.geometry.output), math.prod(w.shape[rank + 1 :])
        self.bias_shape = (*self.geometry.output, self.filters)
        self.output_shape = image_shape(x.shape[0], self.filters, self.geometry.output, window.order)
        check_shape(w, self.geometry.output + w.shape[rank:])
        if b is not None:
            check_shape(b, self.bias_shape)

    def one_filter_to_a_row(self, w: Array) -> Array:
        """[positions * filters, channels / groups, *kernel]"""
        return channels_first(w.reshape(self.positions * self.filters, *w.shape[len(self.bias_shape) :]), self.order)

    def weights(self, w: Array) -> Array:
        return self.one_filter_to_a_row(w).reshape(self.positions * self.group, self.filters // self.group, self.depth)

    def windows(self, x: Array) -> Array:
        columns = self.geometry.unfold(self.geometry.pad(channels_first(x, self.order)).swapaxes(0, 1))
        by_position = columns.reshape(self.group * self.depth, x.shape[0], self.positions).transpose(2, 0, 1)
        return by_position.reshape(self.positions * self.group, self.depth, x.shape[0])


def _shape(x: Array, w: Array, b: Array | None = None, *, window: Window, group: int) -> Array:
    return placeholder(_Layer(x, w, b, window, group).output_shape, x.dtype)


def _locally_connected(x: Real, w: Real, b: Real | None = None, *, window: Window, group: int = 1) -> Array:
    """A convolution whose weights and bias begin with the output's spatial axes."""
    layer = _Layer(x, w, b, window, group)
    y = matmul(layer.weights(w), layer.windows(x)).reshape(*layer.bias_shape, x.shape[0])
    if b is not None:
        y += b[..., None]
    return in_order(np.moveaxis(y, (-1, -2), (0, 1)), window.order)


def _gradient_shape(x: Array, w: Array, dy: Array, *, no_bias: bool, **_: Any) -> tuple[Array, ...]:
    return gradient_outputs(w, placeholder(w.shape[: x.ndim - 1], w.dtype), x, no_bias)


def _gradient(
    x: Real, w: Real, dy: Real, *, window: Window, group: int = 1, no_bias: bool = False
) -> tuple[Array, ...]:
    """The gradients of W, of the bias unless `no_bias`, and of X."""
    layer = _Layer(x, w, None, window, group)
    check_shape(dy, layer.output_shape)
    geometry, weights, (batch, channels) = layer.geometry, layer.weights(w), channels_first(x, window.order).shape[:2]
    dy = np.moveaxis(channels_first(dy, window.order), (0, 1), (-1, -2)).reshape(*weights.shape[:2], batch)
    dw = matmul(dy, layer.windows(x).swapaxes(1, 2)).reshape(layer.one_filter_to_a_row(w).shape)
    columns = matmul(weights.swapaxes(1, 2), dy).reshape(*geometry.output, channels, math.prod(geometry.kernel), batch)
    padded = geometry.blank(x, (batch, channels))
    geometry.fold(np.moveaxis(columns, (-3, -2, -1), (0, 1, 2)), padded.swapaxes(0, 1))
    dw, dx = in_order(dw, window.order).reshape(w.shape), in_order(geometry.crop(padded), window.order)
    return gradient_outputs(dw, dy.sum(2).reshape(layer.bias_shape), dx, no_bias)


def _declare(name: str) -> Operator:
    forward = operator(name, shape=_shape, ignores=ENGINE_HINTS)(_locally_connected)
    backward = operator(name + "Gradient", outputs=(1, 3), shape=_gradient_shape, ignores=ENGINE_HINTS)(_gradient)
    forward.gradient(filter_gradient(backward))
    return forward


locally_connected = [_declare("LC" + suffix) for suffix in RANK_SUFFIXES]
