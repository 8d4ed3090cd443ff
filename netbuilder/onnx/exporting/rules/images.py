"""Padding and resizing images, and pooling regions of them."""

import math

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.windows import channels_first, in_order
from netbuilder.onnx.exporting.tracing import Value, constant, emit
from operators.vision.borders import Border
from operators.vision.regions import Bins, SampledBins


@rule("PadImage")
def pad_image(x: Value, *, border: Border, value: float) -> Value:
    image, (_, before, after) = channels_first(x, border.order), zip(*border.sides())
    if border.mode == "constant":
        return in_order(t.pad(image, before, after, value), border.order)
    sizes = [size if isinstance(size, int) else math.inf for size in image.shape[2:]]
    if all(0 <= pad < size for pad, size in zip(before + after, 2 * sizes)):
        return in_order(emit("Pad", image, [0, 0, *before, 0, 0, *after], mode=border.mode), border.order)
    for axis, first, last in border.sides():  # runtimes differ on crops, and on reflecting more than once
        size = t.fixed(image.shape[axis], "the size of the images")
        image = t.take(image, border.sources(np.empty(0), size, first, last), axis)
    return in_order(image, border.order)


def resized(x: Value, scales: Value, order: str, linear: bool = False) -> Value:
    image, scales = channels_first(x, order), cast(scales, np.float32)
    sizes = t.sizes_in(cast(cast(t.vector(image.dims[2:]), np.float32) * scales, np.int64))
    shape = [*image.shape[:2], *t.shape_from(sizes)]
    if linear:
        wanted = t.vector([*image.dims[:2], *sizes])
        y = emit(
            "Resize",
            image,
            None,
            None,
            wanted,
            mode="linear",
            coordinate_transformation_mode="align_corners",
            shape=shape,
        )
    elif scales.known is not None and not (scales.known % 1).any():
        factors = t.concat([constant([1, 1], np.float32), scales])
        y = emit(
            "Resize",
            image,
            None,
            factors,
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
            shape=shape,
        )
    else:  # runtimes round a fractional scale in their own ways
        y = image
        for axis, size in enumerate(sizes, 2):
            positions = cast(cast(t.arange(size), np.float32) / t.part(scales, 0, axis - 2, axis - 1), np.int64)
            y = t.take(y, np.minimum(positions, image.dim(axis) - 1), axis)
    return in_order(y, order)


def _declare_resize(name: str, linear: bool) -> None:
    @rule(name, weights=(1,))
    def resize(x: Value, *scales: Value, height_scale: float, width_scale: float, order: str) -> Value:
        return resized(x, t.reshape(scales[0], [2]) if scales else constant([height_scale, width_scale]), order, linear)


_declare_resize("ResizeNearest", linear=False)
_declare_resize("UpsampleBilinear", linear=True)


@rule("ResizeNearest3D")
def resize_nearest_3d(x: Value, *, temporal_scale: float, height_scale: float, width_scale: float, order: str) -> Value:
    return resized(x, constant([temporal_scale, height_scale, width_scale]), order)


def numbered(rois: Value, width: int = 4) -> Value:
    """Regions without the first column, the image's number, belong to the first image."""
    return t.pad(rois, [width + 1 - t.fixed(rois.shape[1], "the number of a region's columns")], [0])


def image_numbers(rois: Value) -> Value:
    return cast(t.take(rois, np.int64(0), 1), np.int64)


@rule("RoIAlign")
def roi_align(x: Value, rois: Value, *, bins: SampledBins) -> Value:
    rois = numbered(rois)
    y = emit(
        "RoiAlign",
        *(channels_first(x, bins.order), t.part(rois, 1, 1, 5), image_numbers(rois)),
        output_height=bins.pooled_h,
        output_width=bins.pooled_w,
        sampling_ratio=max(bins.sampling_ratio, 0),
        spatial_scale=float(bins.spatial_scale),
        coordinate_transformation_mode="half_pixel" if bins.aligned else "output_half_pixel",
    )
    return in_order(y, bins.order)


@rule("RoIPool")
def roi_pool(x: Value, rois: Value, *, bins: Bins) -> Value:
    inputs = channels_first(x, bins.order), numbered(rois)
    return in_order(
        emit("MaxRoiPool", *inputs, pooled_shape=bins.size, spatial_scale=float(bins.spatial_scale)), bins.order
    )


@rule("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", weights=(1,))
def preprocess(pixels: Value, mean: Value, *, noise_std: float, noise_size: int) -> Value:
    """The noise is drawn once, as the operator's is."""
    colours = cast(t.part(pixels, 3, 0, 3), mean.dtype) - t.flat(mean)
    if noise_std:
        noise = constant(np.random.default_rng(0).standard_normal(noise_size) * noise_std, mean.dtype)
        colours = colours + t.take(noise, t.reshape(t.arange(t.count(colours, 1)) % noise_size, colours.dims[1:]))
    return channels_first(colours, "NHWC")
