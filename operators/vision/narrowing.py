"""Cutting a tensor down to match another, as Detectron does with its targets and features."""

import numpy as np

from operators import Array, Gradient, Index, Real, operator
from operators.core.arrays import namespace
from operators.core.checks import check_lengths, check_rank, check_shape, require
from operators.core.image_layout import shape_of_first
from operators.core.primitives import segment_ids, segment_sum


def _narrowed_size(a: Array, b: Array) -> tuple[int, int]:
    for x in a, b:
        require(x.ndim in (3, 4), f"has {x.ndim} dimensions, but must have 3 or 4", x)
    shared = a.ndim - 2 if a.ndim == b.ndim else 1
    height, width = b.shape[-2:]
    fits = a.shape[:shared] == b.shape[:shared] and a.shape[-2] >= height and a.shape[-1] >= width
    require(fits, f"has shape {list(a.shape)}, which cannot be narrowed to {list(b.shape)}", a)
    return height, width


@operator("SpatialNarrowAs")
def spatial_narrow_as(a: Array, b: Array) -> Array:
    """The top left corner of each image of A, with the height and the width of B."""
    height, width = _narrowed_size(a, b)
    return a[..., :height, :width]


@operator("SpatialNarrowAsGradient", shape=shape_of_first)
def spatial_narrow_as_gradient(a: Real, b: Array, dy: Real) -> Array:
    """The gradient of A."""
    height, width = _narrowed_size(a, b)
    check_shape(dy, (*a.shape[:-2], height, width))
    da = namespace(dy).zeros(a.shape, dy.dtype)
    da[..., :height, :width] = dy
    return da


@spatial_narrow_as.gradient
def _(g: Gradient) -> None:
    a, b = g.inputs
    g.emit(spatial_narrow_as_gradient, [g.shape_of(a), g.shape_of(b), g.of_output()], [g.of(a)])


def _is_chosen(x: Array, labels: Array) -> Array:
    check_rank(x, 1, or_more=True)
    require(labels.size == x.shape[0], f"has {labels.size} labels, but there are {x.shape[0]} samples", labels)
    return labels.ravel() > 0


@operator("SampleAs", sized_by=[1])
def sample_as(x: Array, labels: Index) -> Array:
    """The rows of X whose label is above 0."""
    return x[np.flatnonzero(_is_chosen(x, labels))]


@operator("SampleAsGradient", shape=shape_of_first)
def sample_as_gradient(x: Real, labels: Index, dy: Real) -> Array:
    """The gradient of X."""
    lengths = _is_chosen(x, labels).astype(np.int64)
    check_shape(dy, (*dy.shape[:1], *x.shape[1:]))
    check_lengths(lengths, dy.shape[0], "rows of the gradient")
    return segment_sum(dy, segment_ids(lengths, dy.shape[0]), x.shape[0])


@sample_as.gradient
def _(g: Gradient) -> None:
    x, labels = g.inputs
    g.emit(sample_as_gradient, [g.shape_of(x), labels, g.of_output()], [g.of(x)])
