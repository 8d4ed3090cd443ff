"""Pooling the whole pixels in each bin of a region, as Fast R-CNN and R-FCN do."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, Gradient, Index, Real, operator
from operators.core.arrays import namespace, placeholder, to_host
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.image_layout import channels_first, in_order, shape_of_first
from operators.core.primitives import scatter_add, segment_sum
from operators.core.types import Shape
from operators.math.functions import keep
from operators.vision.bilinear import pixel_rows
from operators.vision.regions import Bins, by_grid, images_and_boxes, pooled_shape

SHORTEST_SIDE = 0.1  # in pixels, so that the bins of a collapsed region still read one


def _rounded(x: Array) -> Array:
    """Halves go away from zero."""
    return np.sign(x) * np.floor(np.abs(x) + 0.5)


def _covering(starts: Array, stops: Array, size: int) -> tuple[Array, Array]:
    starts, stops = (np.clip(edge, 0, size).astype(np.int64) for edge in (starts, stops))
    return starts, stops - starts


def _bin_edges(first: Array, last: Array, count: int, size: int) -> tuple[Array, Array]:
    """Along one axis, where each bin starts and how many pixels it has: [regions, count]."""
    length = np.maximum(last - first + 1, 1)[:, None] / count
    edges = namespace(first).arange(count + 1, dtype=first.dtype) * length
    return _covering(np.floor(edges[:, :-1]) + first[:, None], np.ceil(edges[:, 1:]) + first[:, None], size)


def _bin_lines(starts: Array, lengths: Array, longest: int, size: int) -> Array:
    """Each bin's rows or columns, with the last repeated up to the `longest`."""
    steps = np.minimum(namespace(starts).arange(longest), lengths[..., None] - 1)
    return np.clip(starts[..., None] + steps, 0, size - 1)


def _roi_pool_shape(x: Array, rois: Array, *, bins: Bins) -> tuple[Array, Array]:
    return pooled_shape(x, rois, bins=bins), placeholder(bins.output_shape(x, rois), np.int32)


@operator("RoIPool", outputs="pooled positions?", results=1, shape=_roi_pool_shape, ignores=("is_test",))
def roi_pool(x: Real, rois: Real, *, bins: Bins) -> tuple[Array, Array]:
    """The largest value in each bin of each region (image, x1, y1, x2, y2), and its position; 0 and -1 if empty."""
    bins.output_shape(x, rois)
    xp, image, (numbers, boxes) = namespace(x), channels_first(x, bins.order), images_and_boxes(x, rois, 4)
    channels, height, width = image.shape[1:]
    left, top, right, bottom = _rounded(boxes.astype(np.float32) * bins.spatial_scale).T
    (tops, heights), (lefts, widths) = (
        _bin_edges(top, bottom, bins.pooled_h, height),
        _bin_edges(left, right, bins.pooled_w, width),
    )
    y, positions = (xp.empty((len(rois), *bins.size, channels), dtype) for dtype in (x.dtype, np.int32))
    pixels, grids = pixel_rows(image), np.maximum(np.stack([heights.max(1), widths.max(1)], 1), 1)
    for regions, rows, columns in by_grid(xp, to_host(grids), math.prod(y.shape[1:])):
        down = _bin_lines(tops[regions], heights[regions], rows, height)[:, :, None, :, None]
        across = _bin_lines(lefts[regions], widths[regions], columns, width)[:, None, :, None, :]
        cells = (down * width + across).reshape(len(regions), *bins.size, -1)
        values = pixels[numbers[regions].reshape(-1, 1, 1, 1) * (height * width) + cells]
        y[regions], positions[regions] = values.max(3), np.take_along_axis(cells, values.argmax(3), 3)
    empty = ((heights[:, :, None] == 0) | (widths[:, None, :] == 0))[..., None]
    y, positions = np.where(empty, 0, y), np.where(empty, -1, positions)
    return in_order(np.moveaxis(y, -1, 1), bins.order), in_order(np.moveaxis(positions, -1, 1), bins.order)


@operator("RoIPoolGradient", shape=shape_of_first, ignores=("is_test",))
def roi_pool_gradient(x: Real, rois: Real, positions: Index, dy: Real, *, bins: Bins) -> Any:
    """Sends each bin's gradient to the position of its maximum."""
    for pooled in positions, dy:
        check_shape(pooled, bins.output_shape(x, rois))
    (numbers, _), shape = images_and_boxes(x, rois, 4), channels_first(x, bins.order).shape
    slots = math.prod(shape[2:]) + 1  # the first slot of each channel takes the empty bins
    check_indices(np.maximum(positions, 0), slots - 1, "pixels")
    planes = numbers[:, None] * shape[1] + namespace(x).arange(shape[1])
    cells = planes[..., None, None] * slots + np.maximum(channels_first(positions, bins.order), -1) + 1
    dx = segment_sum(channels_first(dy, bins.order).ravel(), cells.ravel(), math.prod(shape[:2]) * slots)
    return in_order(dx.reshape(*shape[:2], slots)[..., 1:].reshape(shape), bins.order)


# Detectron's names. It passes RoIAlign's `sampling_ratio` to whichever way of pooling is chosen.
roi_pool_f = operator(
    "RoIPoolF", outputs="pooled positions?", results=1, shape=_roi_pool_shape, ignores=("sampling_ratio",)
)(roi_pool.kernel)
operator("RoIPoolFGradient", shape=shape_of_first, ignores=roi_pool_f.ignores)(roi_pool_gradient.kernel)


@dataclass(frozen=True)
class ScoreMaps:
    """The channels are `output_dim` groups of maps, with one map for each of a region's `group_size`² bins."""

    group_size: int = 1
    output_dim: int = 1
    spatial_scale: float = 1.0

    def output_shape(self, x: Array, rois: Array) -> Shape:
        check_rank(x, 4)
        check_rank(rois, 2)
        require(min(self.group_size, self.output_dim) > 0, "'group_size' and 'output_dim' must be at least 1")
        wanted = self.output_dim * self.group_size**2
        require(x.shape[1] == wanted, f"has {x.shape[1]} channels, but output_dim * group_size² is {wanted}", x)
        return rois.shape[0], self.output_dim, self.group_size, self.group_size

    def edges(self, first: Array, last: Array, size: int) -> tuple[Array, Array]:
        """Like `_bin_edges`, but a region is rounded before it is scaled."""
        start, stop = (_rounded(first) * self.spatial_scale)[:, None], (_rounded(last) + 1) * self.spatial_scale
        length = np.maximum(stop[:, None] - start, SHORTEST_SIDE) / self.group_size
        edges = namespace(first).arange(self.group_size + 1, dtype=first.dtype) * length + start
        return _covering(np.floor(edges[:, :-1]), np.ceil(edges[:, 1:]), size)


def _map_reads(x: Array, rois: Array, maps: ScoreMaps) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Batches of (regions, rows of `_map_table`, which of those count, the bins' areas), by region and bin."""
    xp, (numbers, boxes), side = namespace(x), images_and_boxes(x, rois, 4), maps.group_size
    (left, top, right, bottom), (height, width) = boxes.astype(np.float32).T, x.shape[2:]
    (tops, heights), (lefts, widths) = maps.edges(top, bottom, height), maps.edges(left, right, width)
    grids = np.maximum(np.stack([heights.max(1), widths.max(1)], 1), 1)
    for regions, rows, columns in by_grid(xp, to_host(grids), x.shape[1]):
        down = _bin_lines(tops[regions], heights[regions], rows, height)[:, :, None, :, None]
        across = _bin_lines(lefts[regions], widths[regions], columns, width)[:, None, :, None, :]
        planes = numbers[regions].reshape(-1, 1, 1, 1, 1) * side**2 + xp.arange(side**2).reshape(side, side, 1, 1)
        tall, wide = heights[regions][:, :, None, None, None], widths[regions][:, None, :, None, None]
        counted = (xp.arange(rows)[:, None] < tall) & (xp.arange(columns) < wide)
        by_bin = (len(regions), side, side, -1)
        cells, areas = (planes * height + down) * width + across, np.maximum(tall * wide, 1).astype(x.dtype)
        yield regions, cells.reshape(by_bin), counted.reshape(by_bin)[..., None], areas.reshape(by_bin)


def _map_table(x: Array, maps: ScoreMaps) -> Array:
    """One row for each image, bin and pixel, with a column for each output channel."""
    return pixel_rows(x.reshape(x.shape[0], maps.output_dim, maps.group_size**2, math.prod(x.shape[2:])))


def _ps_roi_pool_shape(x: Array, rois: Array, *, maps: ScoreMaps) -> tuple[Array, Array]:
    return placeholder(maps.output_shape(x, rois), x.dtype), placeholder(maps.output_shape(x, rois), np.int32)


@operator("PSRoIPool", outputs="pooled channels?", results=1, shape=_ps_roi_pool_shape)
def ps_roi_pool(x: Real, rois: Real, *, maps: ScoreMaps) -> tuple[Array, Array]:
    """R-FCN's pooling: the mean of each bin in a channel of its own, 0 if it is empty, and that channel's number."""
    xp, shape = namespace(x), maps.output_shape(x, rois)
    y, table = xp.empty(shape, x.dtype), _map_table(x, maps)
    for regions, rows, counted, areas in _map_reads(x, rois, maps):
        np.moveaxis(y, 1, -1)[regions] = (keep(counted, table[rows]) / areas[..., None]).sum(3)
    return y, np.broadcast_to(xp.arange(x.shape[1], dtype=np.int32).reshape(shape[1:]), shape)


@operator("PSRoIPoolGradient", shape=shape_of_first)
def ps_roi_pool_gradient(x: Real, rois: Real, channels: Index, dy: Real, *, maps: ScoreMaps) -> Array:
    """Shares each bin's gradient among its pixels."""
    check_shape(dy, maps.output_shape(x, rois))
    table = namespace(x).zeros((x.size // maps.output_dim, maps.output_dim), x.dtype)
    for regions, rows, counted, areas in _map_reads(x, rois, maps):
        scatter_add(table, rows, keep(counted, (np.moveaxis(dy, 1, -1)[regions] / areas)[..., None, :]))
    by_pixel = x.shape[0], maps.group_size**2, *x.shape[2:], maps.output_dim
    return np.moveaxis(table.reshape(by_pixel), -1, 1).reshape(x.shape)


@roi_pool.gradient
@roi_pool_f.gradient
@ps_roi_pool.gradient
def _(g: Gradient) -> None:
    (x, rois), outputs = g.inputs, g.outputs
    if len(outputs) == 1:
        outputs = [g.temporary(outputs[0] + suffix) for suffix in ("_again", "_positions")]
        g.emit(g.op.type, g.inputs, outputs)
    g.emit(g.op.type + "Gradient", [g.shape_of(x), rois, outputs[1], g.of_output()], [g.of(x)])
