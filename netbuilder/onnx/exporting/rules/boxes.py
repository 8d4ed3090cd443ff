"""The geometry of upright boxes."""

import math

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.tracing import Value
from operators.vision.boxes import Pixels, Regression

_LARGEST_LOG_GROWTH = math.log(1000 / 16)


def columns(x: Value, start: int, stop: int = t.END) -> Value:
    return t.part(x, -1, start, stop)


def is_rotated(boxes: Value) -> bool:
    return t.fixed(boxes.shape[-1], "the number of a box's coordinates") == 5


def box_sizes(boxes: Value, pixels: Pixels) -> Value:
    return columns(boxes, 2, 4) - (columns(boxes, 0, 2) - int(pixels.legacy_plus_one))


def box_centres(boxes: Value, pixels: Pixels) -> Value:
    return columns(boxes, 0, 2) + box_sizes(boxes, pixels) / 2


def moved(boxes: Value, deltas: Value, how: Regression) -> Value:
    centres = box_centres(boxes, how) + columns(deltas, 0, 2) * box_sizes(boxes, how)
    sizes = np.exp(np.minimum(columns(deltas, 2, 4), _LARGEST_LOG_GROWTH)) * box_sizes(boxes, how)
    return t.concat([centres - sizes / 2, centres + sizes / 2 - int(how.legacy_plus_one)], -1)


def clipped_to(boxes: Value, image_size: Value, how: Regression) -> Value:
    return np.maximum(np.minimum(boxes, t.concat([image_size, image_size], -1) - int(how.legacy_plus_one)), 0)
