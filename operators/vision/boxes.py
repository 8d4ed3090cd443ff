"""Geometry of boxes.

An upright box is (x1, y1, x2, y2). A rotated one is (centre x, centre y, width, height, degrees anticlockwise).
"""

import math
from dataclasses import dataclass

import numpy as np

from operators.core.checks import require
from operators.core.types import Array

_LARGEST_LOG_GROWTH = math.log(1000 / 16)  # Detectron's bound, which keeps exp() finite


def is_rotated(boxes: Array) -> bool:
    return boxes.shape[-1] == 5


@dataclass(frozen=True)
class Pixels:
    """With `legacy_plus_one`, an upright box includes its last row and column."""

    legacy_plus_one: bool = True

    def sizes(self, boxes: Array) -> Array:
        return boxes[..., 2:4] if is_rotated(boxes) else boxes[..., 2:] - boxes[..., :2] + int(self.legacy_plus_one)

    def centres(self, boxes: Array) -> Array:
        return boxes[..., :2] if is_rotated(boxes) else boxes[..., :2] + self.sizes(boxes) / 2

    def areas(self, boxes: Array) -> Array:
        sizes = self.sizes(boxes)
        return sizes[..., 0] * sizes[..., 1]

    def overlaps(self, box: Array, others: Array) -> Array:
        """The intersection over the union of one box with each of the others."""
        if is_rotated(box):
            shared = _rotated_intersections(box, others).astype(box.dtype)
        else:
            sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]) + int(self.legacy_plus_one)
            shared = np.maximum(sides[:, 0], 0) * np.maximum(sides[:, 1], 0)
        return np.where(shared > 0, shared / (self.areas(box) + self.areas(others) - shared), 0)


def _turn(x: Array, y: Array, degrees: Array) -> Array:
    """Points turned anticlockwise in an image, where y points down."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.stack([x * cos + y * sin, y * cos - x * sin], -1)


def _rotated_intersections(box: Array, others: Array) -> Array:
    """Seen from `box`, another's outline is pressed into it; what that encloses is the intersection."""
    box, others = box.astype(np.float64), others.astype(np.float64)[:, None]
    across, down = others[..., 2] * [-0.5, 0.5, 0.5, -0.5], others[..., 3] * [-0.5, -0.5, 0.5, 0.5]
    starts = _turn(others[..., 0] - box[0], others[..., 1] - box[1], -box[4]) + _turn(
        across, down, others[..., 4] - box[4]
    )
    edges, half = np.roll(starts, -1, 1) - starts, box[2:4] / 2
    crossings = [np.nan_to_num((side - starts) / edges) for side in (-half, half)]
    bends = np.sort(np.clip(np.concatenate([np.zeros_like(edges[..., :1]), *crossings], -1), 0, 1), -1)
    outline = np.clip(starts[:, :, None] + bends[..., None] * edges[:, :, None], -half, half)
    x, y = np.moveaxis(outline.reshape(len(others), math.prod(outline.shape[1:3]), 2), -1, 0)
    return np.abs((x * np.roll(y, -1, 1) - y * np.roll(x, -1, 1)).sum(1)) / 2


@dataclass(frozen=True)
class Regression(Pixels):
    """How predicted deltas move boxes."""

    angle_bound_on: bool = True
    angle_bound_lo: int = -90
    angle_bound_hi: int = 90
    clip_angle_thresh: float = 1.0  # rotated boxes are clipped to the image only if this near to upright

    def move(self, boxes: Array, deltas: Array) -> Array:
        """Deltas are shifts in units of the size, logarithms of growth, and a turn in radians."""
        centres = self.centres(boxes) + deltas[..., :2] * self.sizes(boxes)
        sizes = np.exp(np.minimum(deltas[..., 2:4], _LARGEST_LOG_GROWTH)) * self.sizes(boxes)
        if is_rotated(boxes):
            return np.concatenate([centres, sizes, self._bounded(boxes[..., 4:] + np.degrees(deltas[..., 4:]))], -1)
        return np.concatenate([centres - sizes / 2, centres + sizes / 2 - int(self.legacy_plus_one)], -1)

    def _bounded(self, angles: Array) -> Array:
        if not self.angle_bound_on:
            return angles
        low, high = self.angle_bound_lo, self.angle_bound_hi
        period = high - low
        require(period > 0 and period % 180 == 0, f"the angle bounds {low} and {high} must span a multiple of 180")
        return np.where(angles < low, angles + period, np.where(angles > high, angles - period, angles))

    def clip(self, boxes: Array, image_size: Array) -> Array:
        """`image_size` is (width, height), and broadcasts against the boxes."""
        plus_one = int(self.legacy_plus_one)
        if is_rotated(boxes):
            reach = (boxes[..., 2:4] - plus_one) / 2
            upright = self.clip(np.concatenate([boxes[..., :2] - reach, boxes[..., :2] + reach], -1), image_size)
            clipped = np.concatenate(
                [(upright[..., :2] + upright[..., 2:]) / 2, self.sizes(upright), boxes[..., 4:]], -1
            )
            return np.where(np.abs(boxes[..., 4:]) <= self.clip_angle_thresh, clipped, boxes)
        return np.maximum(np.minimum(boxes, np.concatenate([image_size, image_size], -1) - plus_one), 0)
