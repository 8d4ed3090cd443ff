"""Resizing images, and sampling them at points or in regions."""

from typing import Any

from netbuilder.onnx.importing.element_types import FLOAT
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from netbuilder.onnx.importing.rules.shapes import required
from operators.core.checks import require

_RESIZING = """mode coordinate_transformation_mode nearest_mode keep_aspect_ratio_policy cubic_coeff_a exclude_outside
    extrapolation_value antialias axes"""
# Pairs of a transformation and a rounding with which a whole scale repeats each pixel.
_REPEATING = {
    ("asymmetric", "floor"),
    ("asymmetric", "by_direction"),
    ("half_pixel", "round_prefer_floor"),
    ("half_pixel", "round_prefer_ceil"),
}


def _resized(n: Node, region: Value | None, scales: Value | None, sizes: Value | None, **how: Any) -> Value:
    factors = scales.known() if scales and not how.get("axes") and n.x.kind == "f" else None
    repeats = how["mode"] == "nearest" and (how["coordinate_transformation_mode"], how["nearest_mode"]) in _REPEATING
    if (
        repeats
        and factors
        and len(factors) == 4
        and factors[:2] == [1, 1]
        and all(f >= 1 and f % 1 == 0 for f in factors)
    ):
        return n.ResizeNearest(n.x, height_scale=factors[2], width_scale=factors[3])
    nothing = n.constant([], FLOAT)
    y = n.ONNXResize(n.x, region or nothing, scales or nothing, sizes or n.constant([]), **how)
    y.shape = None if n.x.rank is None else (None,) * n.x.rank
    return y


@rule("Resize Upsample")
def resize(n: Node) -> Value:
    if n.op_type == "Resize" and n.version >= 11:
        return _resized(n, n.input(1), n.input(2), n.input(3), **n.attributes(_RESIZING))
    if n.version == 1:
        scales = n.constant([1, 1, n["height_scale"], n["width_scale"]], FLOAT)
    else:
        scales = required(n.setting(1, "scales", FLOAT), "scales")
    mode = n["mode"].removeprefix("bi")
    return _resized(
        n, None, scales, None, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode="by_direction"
    )


@rule("GridSample")
def grid_sample(n: Node) -> Value:
    return n.ONNXGridSample(
        *n.operands, mode=n["mode"].removeprefix("bi"), **n.attributes("padding_mode align_corners")
    )


@rule("RoiAlign")
def roi_align(n: Node) -> Value:
    require(n["mode"] == "avg", f"the mode '{n['mode']}' is not supported")
    x, boxes, images = n.operands
    regions = n.Concat(n.ExpandDims(n.cast(images, boxes.elem_type), dims=[1]), boxes, axis=1)
    bins = {"pooled_h": n["output_height"], "pooled_w": n["output_width"]}
    aligned = n["coordinate_transformation_mode"] == "half_pixel"
    return n.RoIAlign(x, regions, aligned=aligned, **bins, **n.attributes("spatial_scale sampling_ratio"))


@rule("MaxRoiPool")
def max_roi_pool(n: Node) -> Value:
    require(len(n["pooled_shape"]) == 2, "its pooled_shape must have two sizes")
    height, width = n["pooled_shape"]
    return n.RoIPool(*n.operands, outputs=2, pooled_h=height, pooled_w=width, spatial_scale=n["spatial_scale"])
