"""Overwriting chosen elements or rows of a tensor."""

import numpy as np

from operators import Alike, Array, Gradient, GradientSlice, Index, operator
from operators.core.arrays import canonical_axis, namespace
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.primitives import assign_rows


@operator("Scatter", in_place=[(0, 0)], shape=lambda data, *_, **__: data)
def scatter(data: Alike, indices: Index, updates: Alike, *, axis: int = 1) -> Array:
    """The data with each update written at its own position, but at its index along `axis`. The last one wins."""
    axis = canonical_axis(axis, data)
    for other in (indices, updates):
        check_rank(other, data.ndim)
    for position, size in enumerate(indices.shape):
        room = updates.shape[position] if position == axis else min(updates.shape[position], data.shape[position])
        require(size <= room, f"has size {size} on axis {position}, but the other inputs allow {room}", indices)
    check_indices(indices, data.shape[axis], f"positions on axis {axis}")
    cells = namespace(data).zeros(indices.shape, np.int64)
    for position, size in enumerate(indices.shape):
        own = namespace(data).arange(size).reshape((size,) + (1,) * (data.ndim - position - 1))
        cells = cells * data.shape[position] + (indices if position == axis else own)
    y, cells = data.copy(), cells.ravel()
    assign_rows(y.reshape(-1), cells, updates[tuple(map(slice, indices.shape))].ravel())
    return y


@operator("CopyRowsToTensor", updates=[(0, 0)], shape=lambda table, *_: table)
def copy_rows_to_tensor(table: Alike, indices: Index, row: Alike) -> Array:
    """Overwrites the table's rows at `indices`, all with the one given row."""
    check_rank(table, 2)
    check_rank(indices, 1)
    check_shape(row, table.shape[1:])
    check_indices(indices, table.shape[0])
    table[indices] = row
    return table


@operator("CopyRowsToTensorGradient", in_place=[(0, 0)])
def copy_rows_to_tensor_gradient(dy: Array) -> Array:
    """The gradient as it is, so that rows which were reset go on learning."""
    return dy


@copy_rows_to_tensor.gradient
def _(g: Gradient) -> None:
    table, gradient = g.inputs[0], g.of_outputs[0]
    g.withhold(g.inputs[2], frozen="itself")
    if isinstance(gradient, GradientSlice):
        indices = g.temporary(f"{table}_grad_indices")
        g.emit(copy_rows_to_tensor_gradient, [gradient.indices], [indices])
        g.emit(copy_rows_to_tensor_gradient, [gradient.values], [g.values_of(table, indices)])
    else:
        g.emit(copy_rows_to_tensor_gradient, [g.of_output()], [g.of(table)])
