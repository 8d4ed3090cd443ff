"""Convolution and its two adjoints, as matrix products over windows. Everything here is channels first."""

import math
from collections.abc import Iterator

from operators.core.arrays import namespace, on_device
from operators.core.primitives import matmul
from operators.core.stand_ins import primitive
from operators.core.types import Array
from operators.vision.window import ALL, Geometry

TILE = 1 << 22  # the most values that are unfolded at once, unless a single row holds more


def _tiles(geometry: Geometry, batch: int, channels: int) -> Iterator[tuple[slice, slice]]:
    """Cuts the output into (samples, rows)."""
    height, *rest = geometry.output
    rows = max(TILE // max(channels * math.prod((*geometry.kernel, *rest)), 1), 1)
    if rows >= height:
        step = rows // height
        return ((slice(n, n + step), ALL) for n in range(0, batch, step))
    return ((slice(n, n + 1), slice(row, row + rows)) for n in range(batch) for row in range(0, height, rows))


def grouped(x: Array, groups: int, row_axes: int = 1) -> Array:
    """One matrix per group: the first `row_axes` axes are shared out as rows, and the rest are columns."""
    return x.reshape(groups, math.prod(x.shape[:row_axes]) // groups, math.prod(x.shape[row_axes:]))


def _filter_each_sample(filters: Array, columns: Array, samples: int) -> Array:
    """BLAS is given one sample at a time, as in Caffe2, so that equal samples give equal results."""
    groups, depth, width = columns.shape
    if on_device(columns) or samples < 2:
        return matmul(filters, columns)
    apart = columns.reshape(groups, depth, samples, width // samples).swapaxes(1, 2)
    return matmul(filters[:, None], apart).swapaxes(1, 2)


@primitive
def convolve(x: Array, w: Array, geometry: Geometry, groups: int) -> Array:
    """X is [batch, channels, *input] and W is [filters, channels / groups, *kernel]."""
    y = namespace(x).empty((len(x), len(w), *geometry.output), x.dtype)
    padded, filters = geometry.pad(x).swapaxes(0, 1), grouped(w, groups)
    for samples, rows in _tiles(geometry, *x.shape[:2]):
        tile = y[samples, :, rows].swapaxes(0, 1)
        columns = grouped(geometry.unfold(padded[:, samples], rows), groups, 2)
        tile[...] = _filter_each_sample(filters, columns, tile.shape[1]).reshape(tile.shape)
    return y


@primitive
def input_gradient(dy: Array, w: Array, geometry: Geometry, groups: int) -> Array:
    channels = w.shape[1] * groups
    padded, filters = geometry.blank(dy, (len(dy), channels)), grouped(w, groups).swapaxes(1, 2)
    for samples, rows in _tiles(geometry, len(dy), channels):
        tile = dy[samples, :, rows].swapaxes(0, 1)
        columns = matmul(filters, grouped(tile, groups)).reshape(channels, math.prod(geometry.kernel), *tile.shape[1:])
        geometry.fold(columns, padded[samples].swapaxes(0, 1), rows)
    return geometry.crop(padded)


@primitive
def weight_gradient(x: Array, dy: Array, geometry: Geometry, groups: int) -> Array:
    dw = namespace(x).zeros((dy.shape[1], x.shape[1] // groups, *geometry.kernel), x.dtype)
    padded = geometry.pad(x).swapaxes(0, 1)
    for samples, rows in _tiles(geometry, *x.shape[:2]):
        columns = grouped(geometry.unfold(padded[:, samples], rows), groups, 2)
        dw += matmul(grouped(dy[samples, :, rows].swapaxes(0, 1), groups), columns.swapaxes(1, 2)).reshape(dw.shape)
    return dw
