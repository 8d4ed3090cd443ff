"""Operators that read images between their pixels."""

import functools
import math
import operator

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.windows import channels_first, geometry_of, in_order
from netbuilder.onnx.exporting.tracing import Size, Value, emit
from operators.vision.regions import SampledBins
from operators.vision.window import Window


def _neighbours(position: Value, size: Size) -> list[tuple[Value, Value]]:
    """Along one axis, the two pixels round each position, with their weights."""
    last = t.scalar(size - 1, position.dtype)
    position = np.minimum(np.maximum(position, 0), last)
    low = np.floor(position)
    return [(cast(low, np.int64), 1 - (position - low)), (cast(np.minimum(low + 1, last), np.int64), position - low)]


def _bilinear(images: Value, number: Value, y: Value, x: Value, inside: Value) -> Value:
    """The channels at each point, on a new last axis. Points that are not `inside` read as zero."""
    batch, channels, height, width = images.dims
    pixels = t.reshape(t.move_axis(images, 1, -1), [batch * height * width, channels])
    corners = (
        t.take(pixels, (number * height + row) * width + column) * t.unsqueeze(where(inside, down * across, 0), -1)
        for row, down in _neighbours(where(inside, y, 0), height)
        for column, across in _neighbours(where(inside, x, 0), width)
    )
    return functools.reduce(operator.add, corners)


@rule("DeformConv", weights=(2, 3))
def deform_conv(
    x: Value, offsets: Value, w: Value, *bias: Value, window: Window, group: int, deformable_group: int
) -> Value:
    """ONNX's own fades to zero across the border, where Caffe2's stops at it."""
    geometry, batch, fields = geometry_of(x, window, w), x.dim(0), x.dim(0) * deformable_group
    axes = zip(geometry.kernel, geometry.dilations, geometry.output, geometry.strides, geometry.before)
    down, across = (
        np.arange(k)[:, None] * dilation + np.arange(n) * stride - before for k, dilation, n, stride, before in axes
    )
    offsets = t.reshape(offsets, [fields, *geometry.kernel, 2, *geometry.output])
    rows = t.take(offsets, np.int64(0), 3) + cast(down[:, None, :, None], x.dtype)
    columns = t.take(offsets, np.int64(1), 3) + cast(across[:, None, :], x.dtype)
    inside = (rows >= 0) & (rows < geometry.input[0]) & (columns >= 0) & (columns < geometry.input[1])
    parts = t.reshape(x, [fields, x.dim(1) // deformable_group, *geometry.input])
    samples = t.move_axis(_bilinear(parts, t.along(t.arange(fields), rows), rows, columns, inside), -1, 1)
    depth, windows = t.count(w, 1), math.prod(geometry.output)
    products = emit(
        "MatMul", t.reshape(w, [group, w.dim(0) // group, depth]), t.reshape(samples, [batch, group, depth, windows])
    )
    y = t.reshape(products, [batch, w.dim(0), *geometry.output])
    return y + t.along(bias[0], y, 1) if bias else y


def _sample_lines(length: Value, bins: int, sampling_ratio: int) -> tuple[Value, Value]:
    """[regions, bins, samples]: each sample's distance from the centre, and its share, which pads with zeros."""
    samples = (
        t.full(length.dims, sampling_ratio, length.dtype)
        if sampling_ratio > 0
        else np.maximum(np.ceil(length / bins), 1)
    )
    steps = cast(t.arange(sampling_ratio if sampling_ratio > 0 else ragged.largest(samples, 1)), length.dtype)
    samples, length = t.unsqueeze(samples, 1, 2), t.unsqueeze(length, 1, 2)
    fractions = (t.unsqueeze(cast(t.arange(bins), length.dtype), 1) + (steps + 0.5) / samples) / bins
    return (fractions - 0.5) * length, where(steps < samples, 1 / samples, 0)


@rule("RoIAlignRotated")
def roi_align_rotated(x: Value, rois: Value, *, bins: SampledBins) -> Value:
    images, rois = (
        channels_first(x, bins.order),
        t.pad(rois, [6 - t.fixed(rois.shape[1], "the number of a region's columns")], [0]),
    )
    number, *box, degrees = (t.take(rois, np.int64(column), 1) for column in range(6))
    centre_x, centre_y = (t.unsqueeze(at * bins.spatial_scale - 0.5 * bins.aligned, 1, 2, 3, 4) for at in box[:2])
    width, height = (np.maximum(size * bins.spatial_scale, 0 if bins.aligned else 1) for size in box[2:])
    down, row_shares = (t.unsqueeze(part, 2, 4) for part in _sample_lines(height, bins.pooled_h, bins.sampling_ratio))
    across, column_shares = (
        t.unsqueeze(part, 1, 3) for part in _sample_lines(width, bins.pooled_w, bins.sampling_ratio)
    )
    angles = t.along(degrees * (math.pi / 180), down)
    rows = centre_y + down * np.cos(angles) - across * np.sin(angles)
    columns = centre_x + across * np.cos(angles) + down * np.sin(angles)
    bottom, right = (t.scalar(size, x.dtype) for size in images.dims[2:])
    inside = (rows >= -1) & (rows <= bottom) & (columns >= -1) & (columns <= right)
    samples = _bilinear(images, t.along(cast(number, np.int64), rows), rows, columns, inside)
    return in_order(
        t.move_axis(t.total(samples * t.unsqueeze(row_shares * column_shares, -1), [3, 4]), -1, 1), bins.order
    )
