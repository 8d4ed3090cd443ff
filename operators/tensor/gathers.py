"""Picking slices by index."""

import math

import numpy as np

from operators import Array, BadInput, Gradient, GradientSlice, Index, Real, operator
from operators.core.arrays import canonical_axis, is_on_gpu, namespace, placeholder
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.primitives import segment_sum, sum_picks
from operators.core.types import Shape


def _gathered_shape(data: Array, indices: Array, axis: int, match_outer: bool) -> Shape:
    outer, inner = data.shape[:axis], data.shape[axis + 1 :]
    if not match_outer:
        return outer + indices.shape + inner
    require(
        indices.shape[:axis] == outer,
        f"has shape {list(indices.shape)}, but with 'match_outer' it must begin {list(outer)} as the data does",
        indices,
    )
    return indices.shape + inner


def _checked(indices: Array, count: int, axis: int, wrap: bool) -> Array:
    """The indices, with negative ones counted from the end if they may wrap."""
    positions = indices
    if wrap and (is_on_gpu(indices) or bool((indices < 0).any())):
        positions = np.where((indices < 0) & (indices >= -count), indices.astype(np.int64) + count, indices)
    try:
        check_indices(positions, count, "rows" if axis == 0 else f"positions on axis {axis}")
    except BadInput as problem:
        raise BadInput(str(problem), indices) from None
    return positions


def _as_rows(data: Array, indices: Array, axis: int, match_outer: bool) -> tuple[Array, Array]:
    """The data as a matrix of the blocks after `axis`, and the row of it that each gathered block comes from."""
    outer, count, width = math.prod(data.shape[:axis]), data.shape[axis], math.prod(data.shape[axis + 1 :])
    picks = indices.reshape(outer, math.prod(indices.shape[axis:])) if match_outer else indices.reshape(1, -1)
    rows = namespace(indices).arange(outer).reshape(outer, 1) * count + picks
    return data.reshape(outer * count, width), rows.ravel()


def _gather(data: Array, indices: Array, axis: int, match_outer: bool, wrap: bool) -> Array:
    axis = canonical_axis(axis, data)
    shape = _gathered_shape(data, indices, axis, match_outer)
    indices = _checked(indices, data.shape[axis], axis, wrap)
    if match_outer:
        (data, indices), axis = _as_rows(data, indices, axis, match_outer), 0
    return data.take(indices.ravel(), axis).reshape(shape)


def _gather_shape(data: Array, indices: Array, *, axis: int = 1, match_outer: bool, **_: object) -> Array:
    # `take` would first make the placeholder of a whole table contiguous.
    return placeholder(_gathered_shape(data, indices, canonical_axis(axis, data), match_outer), data.dtype)


@operator("Gather", shape=_gather_shape)
def gather(
    data: Array,
    indices: Index,
    *,
    axis: int = 0,
    match_outer: bool = False,
    wrap_indices: bool | None = None,
    dense_gradient: bool = False,
) -> Array:
    """The slices of the data at `indices` along `axis`. On axis 0, negative ones wrap and the gradient is sparse."""
    return _gather(data, indices, axis, match_outer, axis == 0 if wrap_indices is None else wrap_indices)


@operator("BatchGather", shape=_gather_shape)
def batch_gather(data: Array, indices: Index, *, match_outer: bool = False) -> Array:
    """Gather along axis 1. With `match_outer`, each sample has its own indices."""
    return _gather(data, indices, 1, match_outer, wrap=False)


@operator("BatchGatherGradient", shape=lambda data, indices, dy, **_: placeholder(data.shape, dy.dtype))
def batch_gather_gradient(data: Array, indices: Index, dy: Real, *, axis: int = 1, match_outer: bool = False) -> Array:
    """Adds each gathered slice's gradient into the place that it came from."""
    axis = canonical_axis(axis, data)
    check_shape(dy, _gathered_shape(data, indices, axis, match_outer))
    indices = _checked(indices, data.shape[axis], axis, wrap=True)
    if not match_outer:
        slices = dy.reshape(math.prod(data.shape[:axis]), indices.size, math.prod(data.shape[axis + 1 :]))
        return sum_picks(slices, indices.ravel(), data.shape[axis]).reshape(data.shape)
    matrix, rows = _as_rows(data, indices, axis, match_outer)
    return segment_sum(dy.reshape(rows.size, matrix.shape[1]), rows, matrix.shape[0]).reshape(data.shape)


@gather.gradient
@batch_gather.gradient
def _(g: Gradient) -> None:
    (data, indices), dy = g.inputs, g.of_output()
    if g.settings.get("axis") != 0:
        g.emit(batch_gather_gradient, [g.shape_of(data), indices, dy], [g.of(data)])
    elif g.settings["dense_gradient"]:
        g.emit("SparseToDense", [indices, dy, g.shape_of(data)], [g.of(data)], inherit=False)
    else:
        g.assign(data, GradientSlice(indices, dy))


def _check_one_per_row(indices: Array, rows: Array) -> None:
    check_rank(rows, 1, or_more=True)
    check_shape(indices, rows.shape[:1])
    check_indices(indices, rows.shape[0])


@operator("BatchPermutation")
def batch_permutation(x: Array, indices: Index) -> Array:
    """X's rows in the order of `indices`."""
    _check_one_per_row(indices, x)
    return x[indices]


@operator("BatchPermutationGradient")
def batch_permutation_gradient(indices: Index, dy: Real) -> Array:
    """Returns each row to where it came from."""
    _check_one_per_row(indices, dy)
    return segment_sum(dy, indices, dy.shape[0])


@batch_permutation.gradient
def _(g: Gradient) -> None:
    x, indices = g.inputs
    g.emit(batch_permutation_gradient, [indices, g.of_output()], [g.of(x)])
