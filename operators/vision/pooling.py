"""Maximum, average and Lp pooling, in any number of dimensions."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from operators import Array, Gradient, Index, Operator, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_shape, require
from operators.core.image_layout import channels_first, image_shape, in_order, shape_of_first
from operators.core.registry import Kernel
from operators.core.stand_ins import primitive
from operators.vision.convolution import RANK_SUFFIXES
from operators.vision.window import Geometry, Window

_HINTS = ("cudnn_state", "deterministic")


def pool_geometry(x: Array, window: Window, *pooled: Array) -> Geometry:
    """Checks the window against X, and that each of `pooled` has the output's shape."""
    geometry = window.resolve(x)
    stated = window.stated(geometry.input)
    require(max(geometry.dilations) == 1, "pooling takes no dilation")
    pads = stated.before + stated.after
    require(
        all(pad < size for pad, size in zip(pads, 2 * stated.kernel)),
        f"the padding is {list(pads)}, but must be smaller than the kernel, {list(stated.kernel)}",
    )
    for array in pooled:
        check_shape(array, _output_shape(x, geometry, window.order))
    return geometry


def _output_shape(x: Array, geometry: Geometry, order: str) -> tuple[int, ...]:
    return image_shape(x.shape[0], channels_first(x, order).shape[1], geometry.output, order)


def _pool_shape(x: Array, *, window: Window, **_: Any) -> Array:
    return placeholder(_output_shape(x, pool_geometry(x, window), window.order), x.dtype)


def _is_global(geometry: Geometry) -> bool:
    return geometry.kernel == geometry.padded


@primitive
def over_windows(x: Array, geometry: Geometry, combine: np.ufunc, padding: float) -> Array:
    """The sum or the maximum of each window, as `combine` is np.add or np.maximum."""
    padded = geometry.pad(x, padding)
    if _is_global(geometry):
        return (np.sum if combine is np.add else np.max)(padded, axis=tuple(range(2, padded.ndim)), keepdims=True)
    first, *others = geometry.taps()
    result = padded[first].copy()
    for tap in others:
        combine(result, padded[tap], out=result)
    return result


@primitive
def spread_over_windows(dy: Array, geometry: Geometry, own: Any = None, chosen: Any = None) -> Array:
    """Adds each window's gradient to its inputs: to all, or to those whose `own` value is the window's `chosen`."""
    padded = None if own is None else geometry.pad(own)
    dx = geometry.blank(dy, dy.shape[:2])
    taps: Iterable[Any] = [...] if _is_global(geometry) else geometry.taps()
    for tap in taps:
        dx[tap] += dy if padded is None else np.where(padded[tap] == chosen, dy, 0)
    return geometry.crop(dx)


def _max_pool(x: Real, *, window: Window) -> Array:
    """The largest value in each window."""
    geometry = pool_geometry(x, window)
    y = over_windows(channels_first(x, window.order), geometry, np.maximum, -np.inf)
    for axis, (size, before, stride) in enumerate(zip(geometry.input, geometry.before, geometry.strides), 2):
        if (y.shape[axis] - 1) * stride >= before + size:  # Caffe's legacy padding can leave the last window empty
            y.swapaxes(0, axis)[-1] = np.finfo(x.dtype).min
    return in_order(y, window.order)


def _max_pool_gradient(x: Real, y: Real, dy: Real, *, window: Window) -> Array:
    """Every value that equals its window's maximum gets the window's whole gradient."""
    geometry = pool_geometry(x, window, y, dy)
    x, y, dy = (channels_first(operand, window.order) for operand in (x, y, dy))
    return in_order(spread_over_windows(dy, geometry, x, y), window.order)


def _divisors(x: Array, geometry: Geometry, count_include_pad: bool) -> Any:
    """How many values each window averages."""
    if count_include_pad or geometry.padded == geometry.input:
        return math.prod(geometry.kernel)
    xp, counts = namespace(x), []
    for size, kernel, stride, before, windows in zip(
        geometry.input, geometry.kernel, geometry.strides, geometry.before, geometry.output
    ):
        starts = xp.arange(windows) * stride - before
        counts.append(np.clip(starts + kernel, 0, size) - np.clip(starts, 0, size))
    return functools.reduce(lambda outer, inner: outer[..., None] * inner, counts).astype(x.dtype)


def _average_pool(x: Real, *, window: Window, count_include_pad: bool = False) -> Array:
    """The mean of each window. Padding counts as zeros only with `count_include_pad`."""
    geometry = pool_geometry(x, window)
    sums = over_windows(channels_first(x, window.order), geometry, np.add, 0)
    return in_order(sums / _divisors(x, geometry, count_include_pad), window.order)


def _average_pool_gradient(x: Real, y: Real, dy: Real, *, window: Window, count_include_pad: bool = False) -> Array:
    """Shares each window's gradient equally among its values."""
    geometry = pool_geometry(x, window, dy)
    shares = channels_first(dy, window.order) / _divisors(x, geometry, count_include_pad)
    return in_order(spread_over_windows(shares, geometry), window.order)


def _lp_pool(x: Real, *, window: Window, p: float = 2.0) -> Array:
    """The Lp norm of each window."""
    powers = np.abs(channels_first(x, window.order)) ** p
    return in_order(over_windows(powers, pool_geometry(x, window), np.add, 0) ** (1 / p), window.order)


def _lp_pool_gradient(x: Real, y: Real, dy: Real, *, window: Window, p: float = 2.0) -> Array:
    """The gradient of X; zero where X is."""
    geometry = pool_geometry(x, window, y, dy)
    shares = channels_first(np.where(y == 0, 0, dy * y ** (1 - p)), window.order)
    slopes = np.where(x == 0, 0, np.sign(x) * np.abs(x) ** (p - 1))
    return slopes * in_order(spread_over_windows(shares, geometry), window.order)


def _declare(name: str, kernel: Kernel, gradient_kernel: Kernel) -> Operator:
    forward = operator(name, shape=_pool_shape, ignores=_HINTS)(kernel)
    backward = operator(name + "Gradient", shape=shape_of_first, ignores=_HINTS)(gradient_kernel)

    @forward.gradient
    def _(g: Gradient) -> None:
        g.emit(backward, [g.inputs[0], g.outputs[0], g.of_output()], [g.of(g.inputs[0])])

    return forward


max_pools = [_declare("MaxPool" + suffix, _max_pool, _max_pool_gradient) for suffix in RANK_SUFFIXES]
average_pools = [_declare("AveragePool" + suffix, _average_pool, _average_pool_gradient) for suffix in RANK_SUFFIXES]
lp_pool = _declare("LpPool", _lp_pool, _lp_pool_gradient)


def _flat_positions(x: Array, geometry: Geometry) -> Array:
    """Each padded position's index in the flattened input, and -1 in the padding."""
    return geometry.pad(namespace(x).arange(math.prod(geometry.input), dtype=np.int32).reshape(geometry.input), -1)


def _with_index_shape(x: Array, *, window: Window) -> tuple[Array, Array]:
    y = _pool_shape(x, window=window)
    return y, placeholder(y.shape, np.int32)


@operator("MaxPoolWithIndex", outputs="pooled positions", shape=_with_index_shape)
def max_pool_with_index(x: Real, *, window: Window) -> tuple[Array, Array]:
    """The largest value in each window, and its first position in the flattened channel."""
    geometry, y = pool_geometry(x, window), channels_first(_max_pool(x, window=window), window.order)
    padded, positions = geometry.pad(channels_first(x, window.order), math.nan), _flat_positions(x, geometry)
    index = namespace(x).full(y.shape, -1, np.int32)
    for tap in reversed(list(geometry.taps())):
        index = np.where(padded[tap] == y, positions[tap], index)
    return in_order(y, window.order), in_order(index, window.order)


@operator("MaxPoolWithIndexGradient", shape=shape_of_first)
def max_pool_with_index_gradient(x: Real, dy: Real, index: Index, *, window: Window) -> Array:
    """Sends each window's gradient to the position that `index` names."""
    geometry = pool_geometry(x, window, dy, index)
    positions, index = geometry.crop(_flat_positions(x, geometry)), channels_first(index, window.order)
    dx = spread_over_windows(channels_first(dy, window.order), geometry, positions, index)
    return in_order(dx, window.order)


@max_pool_with_index.gradient
def _(g: Gradient) -> None:
    (x,) = g.inputs
    g.emit(max_pool_with_index_gradient, [g.shape_of(x), g.of_output(), g.outputs[1]], [g.of(x)])
