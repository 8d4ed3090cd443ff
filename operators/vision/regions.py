"""Pooling regions of interest (RoIs) to a fixed size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, Gradient, Index, Operator, Real, operator
from operators.core.arrays import namespace, placeholder, to_host
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.primitives import scatter_add, segment_sum
from operators.core.types import Shape
from operators.vision.bilinear import Corners, blend, from_pixel_rows, pixel_rows
from operators.vision.filtering import TILE
from operators.vision.layout import channels_first, image_shape, in_order, shape_of_first

_MOST_SAMPLES = 1 << 24  # in one region: only a box far larger than any image has more


@dataclass(frozen=True)
class Bins:
    """Each region, scaled to the image, is cut into `pooled_h` by `pooled_w` bins."""

    order: str = "NCHW"
    pooled_h: int = 1
    pooled_w: int = 1
    spatial_scale: float = 1.0

    @property
    def size(self) -> tuple[int, int]:
        return self.pooled_h, self.pooled_w

    def output_shape(self, x: Array, rois: Array) -> Shape:
        check_rank(x, 4)
        check_rank(rois, 2)
        require(min(self.size) > 0, f"the pooled size is {list(self.size)}, but must be at least 1")
        return image_shape(len(rois), channels_first(x, self.order).shape[1], self.size, self.order)


@dataclass(frozen=True)
class SampledBins(Bins):
    sampling_ratio: int = -1  # samples along each side of a bin; if not positive, about one to a pixel
    aligned: bool = False  # pixels' centres lie at half coordinates


def _images_and_boxes(x: Array, rois: Array, width: int) -> tuple[Array, Array]:
    """Regions without the first column, the image's number, belong to the first image."""
    require(rois.shape[1] in (width, width + 1), f"has {rois.shape[1]} columns, but must have {width + 1}", rois)
    on_host = to_host(rois)
    require(np.isfinite(on_host).all(), "holds a coordinate that is not finite", rois)
    numbers = on_host[:, 0] if rois.shape[1] > width else np.zeros(len(rois))
    strays = numbers[(numbers < 0) | (numbers >= len(x))]
    require(not len(strays), f"names image {next(iter(strays), 0):.0f}, but the batch has {len(x)} images", rois)
    return namespace(x).asarray(numbers.astype(np.int64)), rois[:, -width:]


def _by_grid(xp: Any, grids: Array, values_per_sample: int) -> Iterator[tuple[Array, int, int]]:
    """Batches of regions that have the same grid of samples in a bin, as (regions, rows, columns)."""
    for rows, columns in np.unique(grids, axis=0).astype(np.int64).tolist():
        regions = np.flatnonzero((grids == (rows, columns)).all(1))
        step = max(TILE // max(rows * columns * values_per_sample, 1), 1)
        for start in range(0, len(regions), step):
            yield xp.asarray(regions[start : start + step]), rows, columns


def _frames(boxes: Array, bins: SampledBins) -> tuple[Array, Array, Array, Array]:
    """Upright or rotated boxes as (x, y) of the top left corner, (width, height), the cosine and the sine."""
    scaled, shift = boxes[:, :4] * bins.spatial_scale, 0.5 * bins.aligned
    rotated = boxes.shape[1] == 5
    sizes = scaled[:, 2:] if rotated else scaled[:, 2:] - scaled[:, :2]
    sizes = sizes if bins.aligned else np.maximum(sizes, 1)
    angles = boxes[:, 4] * (math.pi / 180) if rotated else np.zeros_like(boxes[:, 0])
    corners, cos, sin = scaled[:, :2] - shift, np.cos(angles), np.sin(angles)
    if rotated:
        corners = (
            corners - np.stack([sizes[:, 0] * cos + sizes[:, 1] * sin, sizes[:, 1] * cos - sizes[:, 0] * sin], 1) / 2
        )
    return corners, sizes, cos, sin


def _sample_points(frames: list[Array], bins: Bins, rows: int, columns: int) -> tuple[Array, Array]:
    """The y and x of each sample: [regions, pooled_h, pooled_w, rows, columns]."""
    corners, sizes, cos, sin = (part[..., None, None, None, None] for part in frames)
    xp = namespace(sizes)
    down, across = (
        ((xp.arange(count * samples, dtype=sizes.dtype) + 0.5) / (count * samples)).reshape(count, samples)
        for count, samples in zip(bins.size, (rows, columns))
    )
    down, across = down[:, None, :, None] * sizes[:, 1], across[:, None, :] * sizes[:, 0]
    return corners[:, 1] + down * cos - across * sin, corners[:, 0] + across * cos + down * sin


def _samples(image: Array, rois: Array, bins: SampledBins, width: int) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of (regions, pixel rows, weights); the last two are [regions, pooled_h, pooled_w, reads of a bin]."""
    numbers, boxes = _images_and_boxes(image, rois, width)
    frames, size = _frames(boxes, bins), image.shape[2:]
    sizes = to_host(frames[1])[:, ::-1]
    require((sizes >= 0).all(), "holds a box of negative size", rois)
    grids = np.maximum(np.ceil(sizes / np.array(bins.size, sizes.dtype)), 1).astype(np.float64)
    grids = np.full_like(grids, bins.sampling_ratio) if bins.sampling_ratio > 0 else grids
    require((grids.prod(1) * math.prod(bins.size) <= _MOST_SAMPLES).all(), "holds a box too large to sample", rois)
    for regions, rows, columns in _by_grid(namespace(image), grids, 4 * math.prod(bins.size) * image.shape[1]):
        y, x = _sample_points([part[regions] for part in frames], bins, rows, columns)
        inside = (y >= -1) & (y <= size[0]) & (x >= -1) & (x <= size[1])
        corners = Corners(numbers[regions].reshape(-1, 1, 1, 1, 1), y, x, inside, size)
        by_bin = (*y.shape[:3], -1)
        yield regions, corners.rows.reshape(by_bin), corners.weights.reshape(by_bin) / (rows * columns)


def _pooled_shape(x: Array, rois: Array, *, bins: Bins) -> Array:
    return placeholder(bins.output_shape(x, rois), x.dtype)


def _declare_align(name: str, width: int, box: str) -> Operator:
    @operator(name, shape=_pooled_shape)
    def forward(x: Real, rois: Real, *, bins: SampledBins) -> Array:
        y, image = namespace(x).empty(bins.output_shape(x, rois), x.dtype), channels_first(x, bins.order)
        pixels, by_pixel = pixel_rows(image), np.moveaxis(channels_first(y, bins.order), 1, -1)
        for regions, rows, weights in _samples(image, rois, bins, width):
            by_pixel[regions] = blend(pixels[rows], weights)
        return y

    @operator(name + "Gradient", shape=shape_of_first)
    def backward(x: Real, rois: Real, dy: Real, *, bins: SampledBins) -> Array:
        """The gradient of X."""
        check_shape(dy, bins.output_shape(x, rois))
        image, by_pixel = channels_first(x, bins.order), np.moveaxis(channels_first(dy, bins.order), 1, -1)
        pixels = np.zeros_like(pixel_rows(image))
        for regions, rows, weights in _samples(image, rois, bins, width):
            scatter_add(pixels, rows, weights[..., None] * by_pixel[regions][..., None, :])
        return in_order(from_pixel_rows(pixels, image.shape), bins.order)

    @forward.gradient
    def _(g: Gradient) -> None:
        x, rois = g.inputs
        g.withhold(rois)
        g.emit(backward, [g.shape_of(x), rois, g.of_output()], [g.of(x)])

    forward.kernel.__doc__ = f"The mean of bilinear samples in each bin of each region (image, {box})."
    return forward


roi_align = _declare_align("RoIAlign", 4, "x1, y1, x2, y2")
roi_align_rotated = _declare_align("RoIAlignRotated", 5, "centre x, centre y, width, height, degrees")


def _bin_edges(first: Array, last: Array, count: int, size: int) -> tuple[Array, Array]:
    """Along one axis, where each bin starts and how many pixels it has: [regions, count]."""
    length = np.maximum(last - first + 1, 1)[:, None] / count
    edges = namespace(first).arange(count + 1, dtype=first.dtype) * length
    starts, stops = (
        np.clip(edge + first[:, None], 0, size).astype(np.int64)
        for edge in (np.floor(edges[:, :-1]), np.ceil(edges[:, 1:]))
    )
    return starts, stops - starts


def _bin_lines(starts: Array, lengths: Array, longest: int, size: int) -> Array:
    """Each bin's rows or columns, with the last repeated up to the `longest`."""
    steps = np.minimum(namespace(starts).arange(longest), lengths[..., None] - 1)
    return np.clip(starts[..., None] + steps, 0, size - 1)


def _roi_pool_shape(x: Array, rois: Array, *, bins: Bins) -> tuple[Array, Array]:
    return _pooled_shape(x, rois, bins=bins), placeholder(bins.output_shape(x, rois), np.int32)


@operator("RoIPool", outputs=(1, 2), results=1, shape=_roi_pool_shape, ignores=("is_test",))
def roi_pool(x: Real, rois: Real, *, bins: Bins) -> tuple[Array, Array]:
    """The largest value in each bin of each region (image, x1, y1, x2, y2), and its position; 0 and -1 if empty."""
    bins.output_shape(x, rois)
    xp, image, (numbers, boxes) = namespace(x), channels_first(x, bins.order), _images_and_boxes(x, rois, 4)
    channels, height, width = image.shape[1:]
    boxes = boxes.astype(np.float32) * bins.spatial_scale
    left, top, right, bottom = (np.sign(boxes) * np.floor(np.abs(boxes) + 0.5)).T
    (tops, heights), (lefts, widths) = (
        _bin_edges(top, bottom, bins.pooled_h, height),
        _bin_edges(left, right, bins.pooled_w, width),
    )
    y, positions = (xp.empty((len(rois), *bins.size, channels), dtype) for dtype in (x.dtype, np.int32))
    pixels, grids = pixel_rows(image), np.maximum(np.stack([heights.max(1), widths.max(1)], 1), 1)
    for regions, rows, columns in _by_grid(xp, to_host(grids), math.prod(y.shape[1:])):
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
    (numbers, _), shape = _images_and_boxes(x, rois, 4), channels_first(x, bins.order).shape
    slots = math.prod(shape[2:]) + 1  # the first slot of each channel takes the empty bins
    check_indices(np.maximum(positions, 0), slots - 1, "pixels")
    planes = numbers[:, None] * shape[1] + namespace(x).arange(shape[1])
    cells = planes[..., None, None] * slots + np.maximum(channels_first(positions, bins.order), -1) + 1
    dx = segment_sum(channels_first(dy, bins.order).ravel(), cells.ravel(), math.prod(shape[:2]) * slots)
    return in_order(dx.reshape(*shape[:2], slots)[..., 1:].reshape(shape), bins.order)


@roi_pool.gradient
def _(g: Gradient) -> None:
    (x, rois), outputs = g.inputs, g.outputs
    if len(outputs) == 1:
        outputs = [g.temporary(outputs[0] + suffix) for suffix in ("_again", "_positions")]
        g.emit(roi_pool, g.inputs, outputs)
    g.emit(roi_pool_gradient, [g.shape_of(x), rois, outputs[1], g.of_output()], [g.of(x)])
