"""Keypoints from heat maps."""

import numpy as np

from operators import Array, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_rank, check_shape, require

_FLAT = 1e-4  # a quadratic whose determinant is smaller has no peak to move to
_FARTHEST = 1.5  # pixels


def _peak_of_quadratic(patch: Array) -> tuple[Array, Array, Array]:
    """One Newton step from the middle of each 3 by 3 patch, as (across, down, height)."""
    middle = patch[:, 1, 1]
    gx, gy = (patch[:, 1, 2] - patch[:, 1, 0]) / 2, (patch[:, 2, 1] - patch[:, 0, 1]) / 2
    xx, yy = patch[:, 1, 0] - 2 * middle + patch[:, 1, 2], patch[:, 0, 1] - 2 * middle + patch[:, 2, 1]
    xy = (patch[:, 2, 2] - patch[:, 2, 0] - patch[:, 0, 2] + patch[:, 0, 0]) / 4
    determinant = xx * yy - xy * xy
    steps = np.where(np.abs(determinant) < _FLAT, 0, np.stack([xy * gy - yy * gx, xy * gx - xx * gy]) / determinant)
    dx, dy = steps / np.maximum(np.abs(steps).max(0) / _FARTHEST, 1)
    return dx, dy, middle + gx * dx + gy * dy + (xx * dx * dx + yy * dy * dy) / 2 + xy * dx * dy


def _shape(heatmaps: Array, boxes: Array, *, should_output_softmax: bool) -> Array:
    check_rank(heatmaps, 4)
    count, keypoints, height, width = heatmaps.shape
    require(height == width >= 2, f"has maps of {height} by {width}, but they must be square, from 2 by 2", heatmaps)
    check_rank(boxes, 2)
    check_shape(boxes, (count, max(boxes.shape[1], 4)))
    return placeholder((count, 4, keypoints), heatmaps.dtype)


@operator("HeatmapMaxKeypoint", shape=_shape)
def heatmap_max_keypoint(heatmaps: Real, boxes: Real, *, should_output_softmax: bool = False) -> Array:
    """The (x, y, score, probability or 0) of each map's peak within its box, refined between pixels."""
    _shape(heatmaps, boxes, should_output_softmax=should_output_softmax)
    xp, (count, keypoints, _, size) = namespace(heatmaps), heatmaps.shape
    maps = heatmaps.reshape(count * keypoints, size * size)
    best = maps.argmax(1)
    row, column = best // size, best % size
    rows, columns = (size - 1 - np.abs(size - 1 - np.abs(at[:, None] + xp.arange(-1, 2))) for at in (row, column))
    patches = maps[xp.arange(maps.shape[0])[:, None, None], rows[:, :, None] * size + columns[:, None, :]]
    dx, dy, score = _peak_of_quadratic(patches)
    peaks = np.stack([column + dx, row + dy]).reshape(2, count, keypoints)
    corners, sizes = boxes[:, :2].T[..., None], np.maximum(boxes[:, 2:4] - boxes[:, :2], 1).T[..., None]
    chance = 1 / np.exp(maps - maps.max(1, keepdims=True)).sum(1) if should_output_softmax else np.zeros_like(score)
    x, y = corners + (peaks + 0.5) * sizes / size
    return np.stack([x, y, score.reshape(x.shape), chance.reshape(x.shape)], 1).astype(heatmaps.dtype)
