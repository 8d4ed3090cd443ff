"""Those of Detectron's operators that ONNX has an operator for, or whose kernels cannot be traced."""

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.images import image_numbers, numbered, resized, roi_pool
from netbuilder.onnx.exporting.tracing import Size, Value, constant
from operators.vision.region_pooling import SHORTEST_SIDE, ScoreMaps

rule("RoIPoolF")(roi_pool)


@rule("UpsampleNearest")
def upsample_nearest(x: Value, *, scale: int) -> Value:
    added = range(4 - x.ndim)
    return t.squeeze(resized(t.unsqueeze(x, *added), constant([scale, scale]), "NCHW"), *added)


def _bin_edges(rois: Value, column: int, size: Size, maps: ScoreMaps) -> list[Value]:
    """Along one axis, where each bin starts and stops: [regions, bins]."""
    ends = (cast(t.part(rois, 1, i, i + 1), np.float32) for i in (column, column + 2))
    first, last = (where(x < 0, -np.floor(0.5 - x), np.floor(x + 0.5)) for x in ends)
    start, stop = first * maps.spatial_scale, (last + 1) * maps.spatial_scale
    steps = constant(np.arange(maps.group_size + 1), np.float32)
    edges = steps * (np.maximum(stop - start, SHORTEST_SIDE) / maps.group_size) + start
    bounds = np.floor(t.part(edges, 1, 0, -1)), -np.floor(-t.part(edges, 1, 1, t.END))
    return [cast(np.minimum(np.maximum(x, 0), t.scalar(size, np.float32)), np.int64) for x in bounds]


@rule("PSRoIPool")
def ps_roi_pool(x: Value, rois: Value, *, maps: ScoreMaps) -> Value:
    """A bin's sum is four reads of the integral image, which is in float64 so that they cancel."""
    rois, (_, channels, height, width), side = numbered(rois), x.dims, maps.group_size
    sums = t.flat(t.pad(t.cumsum(t.cumsum(cast(x, np.float64), 3), 2), [1, 1], [0, 0]))
    own = constant(np.arange(maps.output_dim * side * side).reshape(-1, side, side), np.int64)
    planes = t.unsqueeze(image_numbers(rois) * channels, 1, 2, 3) + own
    top, bottom = (t.unsqueeze(edge, 1, 3) for edge in _bin_edges(rois, 2, height, maps))
    left, right = (t.unsqueeze(edge, 1, 2) for edge in _bin_edges(rois, 1, width, maps))

    def strip(row: Value) -> Value:
        first = (planes * (height + 1) + row) * (width + 1)
        return t.take(sums, first + right) - t.take(sums, first + left)

    areas = cast((bottom - top) * (right - left), np.float64)
    return cast((strip(bottom) - strip(top)) / np.maximum(areas, 1), x.dtype)
