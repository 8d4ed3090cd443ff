"""Regions of interest (RoIs), their bins, and bilinear samples in them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, BadInput, Gradient, Operator, Real, operator
from operators.core.arrays import namespace, placeholder, to_host
from operators.core.checks import check_rank, check_shape, require
from operators.core.image_layout import channels_first, image_shape, in_order, shape_of_first
from operators.core.primitives import scatter_add
from operators.core.types import Shape
from operators.vision.bilinear import Corners, blend, from_pixel_rows, pixel_rows
from operators.vision.filtering import TILE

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
        return image_shape(rois.shape[0], channels_first(x, self.order).shape[1], self.size, self.order)


@dataclass(frozen=True)
class SampledBins(Bins):
    sampling_ratio: int = -1  # samples along each side of a bin; if not positive, about one to a pixel
    aligned: bool = False  # pixels' centres lie at half coordinates


def images_and_boxes(x: Array, rois: Array, width: int) -> tuple[Array, Array]:
    """Regions without the first column, the image's number, belong to the first image."""
    require(rois.shape[1] in (width, width + 1), f"has {rois.shape[1]} columns, but must have {width + 1}", rois)
    require(np.isfinite(rois).all(), "holds a coordinate that is not finite", rois)
    numbers = rois[:, 0] if rois.shape[1] > width else np.zeros_like(rois[:, 0])
    if (is_stray := (numbers < 0) | (numbers >= x.shape[0])).any():
        stray = numbers[is_stray.argmax()].item()
        raise BadInput(f"names image {stray:.0f}, but the batch has {x.shape[0]} images", rois)
    return numbers.astype(np.int64), rois[:, -width:]


def by_grid(xp: Any, grids: Array, values_per_sample: int) -> Iterator[tuple[Array, int, int]]:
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
    numbers, boxes = images_and_boxes(image, rois, width)
    frames, size = _frames(boxes, bins), image.shape[2:]
    sizes = to_host(frames[1])[:, ::-1]
    require((sizes >= 0).all(), "holds a box of negative size", rois)
    grids = np.maximum(np.ceil(sizes / np.array(bins.size, sizes.dtype)), 1).astype(np.float64)
    grids = np.full_like(grids, bins.sampling_ratio) if bins.sampling_ratio > 0 else grids
    require((grids.prod(1) * math.prod(bins.size) <= _MOST_SAMPLES).all(), "holds a box too large to sample", rois)
    for regions, rows, columns in by_grid(namespace(image), grids, 4 * math.prod(bins.size) * image.shape[1]):
        y, x = _sample_points([part[regions] for part in frames], bins, rows, columns)
        inside = (y >= -1) & (y <= size[0]) & (x >= -1) & (x <= size[1])
        corners = Corners(numbers[regions].reshape(-1, 1, 1, 1, 1), y, x, inside, size)
        by_bin = (*y.shape[:3], -1)
        yield regions, corners.rows.reshape(by_bin), corners.weights.reshape(by_bin) / (rows * columns)


def pooled_shape(x: Array, rois: Array, *, bins: Bins) -> Array:
    return placeholder(bins.output_shape(x, rois), x.dtype)


def _declare_align(name: str, width: int, box: str) -> Operator:
    @operator(name, shape=pooled_shape)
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
