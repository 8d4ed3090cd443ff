"""Between lists of ids, one list to an example, and dense matrices."""

import math
from dataclasses import dataclass

import numpy as np

from operators import Alike, Array, Context, Gradient, Index, Ints, Number, Real, operator
from operators.core.arrays import namespace, placeholder, to_host
from operators.core.checks import check_indices, check_rank, check_shape, check_size, require
from operators.core.gradient import no_gradient
from operators.core.primitives import assign_rows, last_occurrences, scatter_add
from operators.core.types import Shape
from operators.sparse.segments import ByLengths, Segments, filled


def _cells(lengths: Array, indices: Array, columns: int) -> Array:
    """Where each id lies in a flattened matrix that has a row for each example."""
    check_rank(indices, 1)
    examples = ByLengths().segments(lengths, indices.shape[0], "indices").ids
    check_indices(indices, columns, "columns")
    return examples * columns + indices.astype(np.int64)


def _is_last(cells: Array) -> Array:
    return last_occurrences(cells) == namespace(cells).arange(len(cells))


def _matrix_shape(lengths: Array, like: Array | None, dense_last_dim: int) -> Shape:
    if like is None:
        require(dense_last_dim >= 1, "it needs dense_last_dim, or a fourth input that has the output's shape")
        return lengths.size, dense_last_dim
    check_rank(like, 2)
    require(dense_last_dim in (-1, like.shape[1]), f"has {like.shape[1]} columns, unlike dense_last_dim", like)
    return lengths.size, like.shape[1]


def _to_dense_shape(
    lengths: Array, indices: Array, values: Array, like: Array | None = None, *, dense_last_dim: int, **_: object
) -> Array:
    return placeholder(_matrix_shape(lengths, like, dense_last_dim), values.dtype)


@operator("BatchSparseToDense", shape=_to_dense_shape)
def batch_sparse_to_dense(
    lengths: Index,
    indices: Index,
    values: Number,
    like: Array | None = None,
    *,
    dense_last_dim: int = -1,
    default_value: float = 0.0,
    grad: bool = False,
    context: Context,
) -> Array:
    """Writes each example's values to its row, at their indices. The last of a repeat wins; with `grad` they add."""
    shape = _matrix_shape(lengths, like, dense_last_dim)
    cells = _cells(lengths, indices, shape[1])
    check_shape(values, indices.shape)
    dense = filled(context, (math.prod(shape),), values.dtype, default_value)
    if grad:
        scatter_add(dense, cells, values)
    else:
        assign_rows(dense, cells, values)
    return dense.reshape(shape)


@operator("BatchDenseToSparse", shape=lambda lengths, indices, dense, grad: placeholder(indices.shape, dense.dtype))
def batch_dense_to_sparse(lengths: Index, indices: Index, dense: Number, *, grad: bool = False) -> Array:
    """Reads each example's row at its indices. With `grad`, all but the last of a repeat read 0."""
    check_rank(dense, 2)
    check_shape(dense, (lengths.size, dense.shape[1]))
    cells = _cells(lengths, indices, dense.shape[1])
    values = dense.ravel()[cells]
    return np.where(_is_last(cells), values, 0) if grad else values


@batch_sparse_to_dense.gradient
def _(g: Gradient) -> None:
    lengths, indices, values = g.inputs[:3]
    g.emit(batch_dense_to_sparse, [lengths, indices, g.of_output()], [g.of(values)], grad=not g.settings["grad"])


@batch_dense_to_sparse.gradient
def _(g: Gradient) -> None:
    lengths, indices, dense = g.inputs
    inputs = [lengths, indices, g.of_output(), g.shape_of(dense)]
    g.emit(batch_sparse_to_dense, inputs, [g.of(dense)], grad=not g.settings["grad"])


def _one_hot_shape(lengths: Array, indices: Array, columns: Array, **_: object) -> Array:
    check_size(columns, 1)
    require(columns.item() > 0, f"is {columns.item()}, but must be positive", columns)
    return placeholder((lengths.size, columns.item()), np.float32)


@operator("SegmentOneHot", shape=_one_hot_shape, sized_by=(2,), host_inputs=(2,))
def segment_one_hot(lengths: Index, indices: Index, columns: Index, *, context: Context) -> Array:
    """A row for each example, with ones at its indices."""
    shape = _one_hot_shape(lengths, indices, columns).shape
    cells = _cells(lengths, indices, shape[1])
    dense = filled(context, shape, np.dtype(np.float32))
    dense.reshape(-1)[cells] = 1
    return dense


@operator("DenseVectorToIdList", gradient_maker=no_gradient, outputs="lengths ids", sized_by=(0,))
def dense_vector_to_id_list(dense: Number) -> tuple[Array, Array]:
    """How many columns of each row are not zero, and which."""
    check_rank(dense, 2)
    return (dense != 0).sum(1).astype(np.int32), np.nonzero(dense)[1].astype(np.int32)


@dataclass(frozen=True)
class Wanted:
    """The ids that get a column each."""

    mask: Ints
    max_skipped_indices: int = 50
    return_presence_mask: bool = False

    def shape(self, lengths: Array | None) -> Shape:
        return (len(self.mask),) if lengths is None else (lengths.size, len(self.mask))

    def locate(self, indices: Array, examples: Segments) -> tuple[Array, Array]:
        """The positions of the wanted ids, without overwritten repeats, and their cells in the flattened output."""
        require(len(set(self.mask)) == len(self.mask), "the argument 'mask' holds an id twice")
        require(min(self.mask, default=-1) >= 0, "the argument 'mask' must hold ids, none of them negative")
        xp, ids = namespace(indices), indices.astype(np.int64)
        ordered, columns = xp.asarray(np.sort(self.mask)), xp.asarray(np.argsort(self.mask))
        nearest = np.minimum(np.searchsorted(ordered, ids), len(ordered) - 1)
        positions = np.flatnonzero(ordered[nearest] == ids)
        cells = (examples.ids * len(self.mask) + columns[nearest])[positions]
        last = _is_last(cells)
        return positions[last], cells[last]

    def count_invalid(self, indices: Array, examples: Segments, context: Context) -> None:
        invalid = (indices < 0) | (indices == np.iinfo(indices.dtype).max)
        found = int(to_host((examples.sum(invalid.astype(np.int64)) > 0).sum()))
        seen = context.state["invalid"] = context.state.get("invalid", 0) + found
        problem = f"has held invalid ids in {seen} examples, which reaches max_skipped_indices"
        require(not found or seen < self.max_skipped_indices, problem, indices)


def _examples(indices: Array, lengths: Array | None) -> Segments:
    check_rank(indices, 1)
    if lengths is None:
        return Segments(namespace(indices).zeros(len(indices), np.int64), 1)
    return ByLengths().segments(lengths, len(indices), "indices")


def _masked_shapes(
    indices: Array, values: Array, default: Array, lengths: Array | None = None, *, wanted: Wanted, **_: object
) -> tuple[Array, Array]:
    return placeholder(wanted.shape(lengths) + default.shape, values.dtype), placeholder(wanted.shape(lengths), bool)


@operator("SparseToDenseMask", outputs="dense is_present?", shape=_masked_shapes)
def sparse_to_dense_mask(
    indices: Index, values: Alike, default: Alike, lengths: Index | None = None, *, wanted: Wanted, context: Context
) -> tuple[Array, Array]:
    """For each example, the value of each id in `mask`, or the default; and whether the id was present."""
    examples, shape = _examples(indices, lengths), wanted.shape(lengths)
    check_shape(values, indices.shape + default.shape)
    wanted.count_invalid(indices, examples, context)
    positions, cells = wanted.locate(indices, examples)
    dense = context.empty((math.prod(shape), *default.shape), values.dtype)
    dense[...] = default
    dense[cells] = values[positions]
    present = filled(context, (len(dense),), np.dtype(bool))
    present[cells] = True
    return dense.reshape(shape + default.shape), present.reshape(shape)


def _values_shape(indices: Array, dy: Array, lengths: Array | None = None, *, wanted: Wanted, **_: object) -> Array:
    shape = wanted.shape(lengths)
    check_shape(dy, shape + dy.shape[len(shape) :])
    return placeholder((indices.size, *dy.shape[len(shape) :]), dy.dtype)


@operator("SparseToDenseMaskGradient", shape=_values_shape)
def sparse_to_dense_mask_gradient(
    indices: Index, dy: Real, lengths: Index | None = None, *, wanted: Wanted, context: Context
) -> Array:
    """The gradient of the values: zero for those that were not wanted, or were overwritten."""
    dvalues = filled(context, _values_shape(indices, dy, lengths, wanted=wanted).shape, dy.dtype)
    positions, cells = wanted.locate(indices, _examples(indices, lengths))
    dvalues[positions] = dy.reshape(math.prod(wanted.shape(lengths)), *dvalues.shape[1:])[cells]
    return dvalues


@sparse_to_dense_mask.gradient
def _(g: Gradient) -> None:
    indices, values, default, *lengths = g.inputs
    g.withhold(default)
    g.emit(sparse_to_dense_mask_gradient, [indices, g.of_output(), *lengths], [g.of(values)])
