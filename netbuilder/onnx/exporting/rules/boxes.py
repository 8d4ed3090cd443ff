"""The geometry of boxes, and moving them by a detector's predictions."""

import math
from collections.abc import Sequence

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value
from operators.core.types import Floats
from operators.vision.boxes import Pixels, Regression

_LARGEST_LOG_GROWTH = math.log(1000 / 16)


def columns(x: Value, start: int, stop: int = t.END) -> Value:
    return t.part(x, -1, start, stop)


def is_rotated(boxes: Value) -> bool:
    return t.fixed(boxes.shape[-1], "the number of a box's coordinates") == 5


def box_sizes(boxes: Value, pixels: Pixels) -> Value:
    return columns(boxes, 2, 4) - (0 if is_rotated(boxes) else columns(boxes, 0, 2) - int(pixels.legacy_plus_one))


def box_centres(boxes: Value, pixels: Pixels) -> Value:
    return columns(boxes, 0, 2) + (0 if is_rotated(boxes) else box_sizes(boxes, pixels) / 2)


def moved(boxes: Value, deltas: Value, how: Regression) -> Value:
    centres = box_centres(boxes, how) + columns(deltas, 0, 2) * box_sizes(boxes, how)
    sizes = np.exp(np.minimum(columns(deltas, 2, 4), _LARGEST_LOG_GROWTH)) * box_sizes(boxes, how)
    if not is_rotated(boxes):
        return t.concat([centres - sizes / 2, centres + sizes / 2 - int(how.legacy_plus_one)], -1)
    angles, low, high = (
        columns(boxes, 4) + columns(deltas, 4) * (180 / math.pi),
        how.angle_bound_lo,
        how.angle_bound_hi,
    )
    if how.angle_bound_on:
        angles = where(angles < low, angles + (high - low), where(angles > high, angles - (high - low), angles))
    return t.concat([centres, sizes, angles], -1)


def clipped_to(boxes: Value, image_size: Value, how: Regression) -> Value:
    plus_one = int(how.legacy_plus_one)
    if not is_rotated(boxes):
        return np.maximum(np.minimum(boxes, t.concat([image_size, image_size], -1) - plus_one), 0)
    centres, reach, angles = box_centres(boxes, how), (box_sizes(boxes, how) - plus_one) / 2, columns(boxes, 4)
    upright = clipped_to(t.concat([centres - reach, centres + reach], -1), image_size, how)
    clipped = t.concat([(columns(upright, 0, 2) + columns(upright, 2)) / 2, box_sizes(upright, how), angles], -1)
    return where(abs(angles) <= how.clip_angle_thresh, clipped, boxes)


@rule("BBoxTransform")
def bbox_transform(
    rois: Value,
    deltas: Value,
    im_info: Value,
    *,
    regression: Regression,
    weights: Floats,
    apply_scale: bool,
    rotated: bool,
) -> Sequence[Value]:
    width = 4 + rotated
    numbered = t.pad(rois, [width + 1 - t.fixed(rois.shape[1], "the number of a box's columns")], [0])
    images = cast(t.take(numbered, np.int64(0), 1), np.int64)
    info = t.unsqueeze(t.take(im_info, images), 1)
    scales = where(t.arange(width) < 4, columns(info, 2), 1)
    steps = t.reshape(deltas, [deltas.dim(0), deltas.dim(1) // width, width]) / cast(
        (*weights, 1)[:width], deltas.dtype
    )
    boxes = moved(t.unsqueeze(columns(numbered, 1), 1) / scales, steps, regression)
    boxes = clipped_to(boxes, np.floor(t.take(info, [1, 0], -1) / columns(info, 2) + 0.5), regression)
    counts = ragged.occurrences(images, im_info.dim(0))
    return t.like(boxes * scales if apply_scale else boxes, deltas), cast(counts, deltas.dtype)
