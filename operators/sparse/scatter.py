"""Writing rows into a table by their indices."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from operators import Alike, Array, Context, Gradient, Index, Number, Rate, Real, operator
from operators.core.arrays import along_rows, on_device, placeholder
from operators.core.checks import check_indices, check_size, require
from operators.core.primitives import assign_rows, scatter_add
from operators.core.stand_ins import primitive
from operators.core.types import Shape
from operators.sparse.segments import filled, id_count, row_count


def _dense_shape(indices: Array, values: Array, like: Array | None, output_first_dim: int) -> Shape:
    if values.shape[: indices.ndim] == indices.shape:
        row = values.shape[indices.ndim :]
    else:
        require(
            row_count(values) == indices.size,
            f"has {values.shape[0]} rows, but there are {indices.size} indices",
            values,
        )
        row = values.shape[1:]
    if like is not None and output_first_dim > 0:
        require(row_count(like) == output_first_dim, f"has {like.shape[0]} rows, but output_first_dim differs", like)
    if like is not None:
        return (row_count(like), *row)
    return (output_first_dim if output_first_dim > 0 else id_count(indices), *row)


def _sparse_to_dense_shape(
    indices: Array, values: Array, like: Array | None = None, *, output_first_dim: int, context: Context
) -> Array:
    return placeholder(_dense_shape(indices, values, like, output_first_dim), values.dtype)


def _sized_by(keywords: Mapping[str, Any], count: int) -> tuple[int, ...]:
    return () if count > 2 or keywords["output_first_dim"] > 0 else (0,)


@operator("SparseToDense", shape=_sparse_to_dense_shape, sized_by=_sized_by, ignores=("dense_gradient",))
def sparse_to_dense(
    indices: Index, values: Number, like: Array | None = None, *, output_first_dim: int = 0, context: Context
) -> Array:
    """Adds rows into zeros, which have as many rows as `like` or `output_first_dim` says, or as the indices need."""
    shape = _dense_shape(indices, values, like, output_first_dim)
    check_indices(indices, shape[0])
    dense = filled(context, shape, values.dtype)
    scatter_add(dense, indices, values)
    return dense


@sparse_to_dense.gradient
def _(g: Gradient) -> None:
    indices, values = g.inputs[:2]
    g.emit("Gather", [g.of_output(), indices], [g.of(values)])


def _as_rows(slices: Array, table: Array, indices: Array) -> Array:
    shape = (indices.size, *table.shape[1:])
    check_size(slices, math.prod(shape))
    return slices.reshape(shape)


@operator("ScatterAssign", updates=[(0, 0)], shape=lambda table, indices, slices: table)
def scatter_assign(table: Alike, indices: Index, slices: Alike) -> Array:
    """Overwrites the table's rows at `indices`. Of a repeated index, the last one wins."""
    check_indices(indices, row_count(table))
    assign_rows(table, indices.ravel(), _as_rows(slices, table, indices))
    return table


@primitive
def scale_rows(table: Array, ids: Array, factor: Array) -> None:
    """Scales a row once for each time that it is named, as Caffe2 does."""
    if not on_device(factor) and factor == 1:
        return
    ordered = np.sort(ids)
    repeats = np.searchsorted(ordered, ids, side="right") - np.searchsorted(ordered, ids)
    table[ids] = table[ids] * along_rows(factor ** repeats.astype(table.dtype), table)


@operator("ScatterWeightedSum", updates=[(0, 0)], shape=lambda table, *_: table)
def scatter_weighted_sum(
    table: Real, table_weight: Rate, indices: Index, slices: Real, weight: Rate, *more: Array
) -> Array:
    """Scales the table's rows at `indices`, then adds to them each further tensor of rows times its weight."""
    require(len(more) % 2 == 0, "each tensor of rows must be followed by its weight")
    check_indices(indices, row_count(table))
    terms = []
    for rows, factor in zip((slices, *more[::2]), (weight, *more[1::2])):
        require(rows.dtype == table.dtype, f"is {rows.dtype}, but must be {table.dtype} like the table", rows)
        require(factor.size == 1 and factor.dtype.kind == "f", "must be one floating-point number", factor)
        terms.append(_as_rows(rows, table, indices) * factor.reshape(()).astype(table.dtype))
    scale_rows(table, indices.ravel(), table_weight.reshape(()).astype(table.dtype))
    for term in terms:
        scatter_add(table, indices, term)
    return table
