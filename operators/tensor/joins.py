"""Joining tensors along an axis, and cutting them apart."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from operators import Array, BadInput, Context, Gradient, Index, Ints, Operator, operator
from operators.core.arrays import canonical_axis, from_sizes, namespace
from operators.core.checks import check_shape, require
from operators.core.image_layout import is_channels_last
from operators.sparse.segments import one_row_per_id
from operators.tensor.extent import integers


@dataclass(frozen=True)
class Seam:
    """Where parts meet: at `axis`, which `add_axis` makes a new one; or else at the channels of `order`."""

    axis: int | None = None
    add_axis: bool = False
    order: str = "NCHW"

    @property
    def is_new(self) -> bool:
        return self.add_axis and self.axis is not None  # as in Caffe2, `add_axis` alone has no effect

    def axis_of(self, x: Array, extra: int = 0) -> int:
        if self.axis is not None:
            return canonical_axis(self.axis, x, extra=extra)
        return canonical_axis(3 if is_channels_last(self.order) else 1, x)


def _check_joinable(parts: tuple[Array, ...], axis: int, is_new: bool) -> None:
    first = parts[0].shape
    for part in parts:
        wanted = first if is_new else first[:axis] + part.shape[axis : axis + 1] + first[axis + 1 :]
        if part.shape != wanted or part.ndim != len(first):
            problem = f"has shape {list(part.shape)}, which cannot be joined to {list(first)} along axis {axis}"
            raise BadInput(problem, part)


def laid_out(inputs: tuple[Array, ...], sparse_part: str) -> tuple[Array, ...]:
    """What Concat joins. A sparse gradient's "indices" are flattened, and its "values" are followed by their ids."""
    if not sparse_part:
        return inputs
    if sparse_part == "indices":
        return tuple(ids.reshape(-1) for ids in inputs)
    count, rest = divmod(len(inputs), 2)
    require(sparse_part == "values" and not rest, "'sparse_part' must be 'indices', or 'values' with ids for each")
    return tuple(map(one_row_per_id, inputs[:count], inputs[count:]))


def _concat(first: Array, *others: Array, seam: Seam, sparse_part: str = "") -> tuple[Array, Array]:
    """The inputs joined along an axis, and the size that each has on it. `sparse_part` is for the backward pass."""
    parts = laid_out((first, *others), sparse_part)
    if sparse_part == "indices" and any(ids.dtype != first.dtype for ids in others):
        parts = tuple(ids.astype(np.int64) for ids in parts)
    for part in parts:
        if part.dtype != parts[0].dtype:
            raise BadInput(f"is {part.dtype}, but must be {first.dtype} like the inputs before it", part)
    axis = seam.axis_of(parts[0], extra=seam.is_new)
    _check_joinable(parts, axis, seam.is_new)
    if seam.is_new:
        return np.stack(parts, axis), np.ones(len(parts), np.int32)
    return np.concatenate(parts, axis), from_sizes(tuple(part.shape[axis] for part in parts), np.int32)


@operator("Append", updates=[(0, 0)])
def append(table: Array, rows: Array) -> Array:
    """The first input with the rows of the second after it. An empty one takes their shape and type."""
    require(rows.ndim > 0, "is a scalar, but must have rows", rows)
    if table.shape[:1] == (0,):
        return rows.copy()
    require(rows.dtype == table.dtype, f"is {rows.dtype}, but must be {table.dtype} like the table", rows)
    _check_joinable((table, rows), 0, is_new=False)
    return np.concatenate((table, rows))


def _sizes(x: Array, axis: int, count: int, given: Ints) -> Ints:
    total = x.shape[axis]
    if not given:
        require(total % count == 0, f"has size {total} on axis {axis}, which is not {count} equal parts", x)
        return (total // count,) * count
    require(len(given) == count, f"there are {len(given)} sizes for {count} outputs")
    require(
        sum(given) == total and min(given) >= 0,
        f"has size {total} on axis {axis}, which cannot be cut into {list(given)}",
        x,
    )
    return given


def _split(
    x: Array, sizes: Index | None = None, *, seam: Seam, split: Ints = (), context: Context
) -> tuple[Array, ...]:
    """X cut along an axis: into the sizes in `split` or in a second input, or else equally."""
    require(sizes is None or not split, "the sizes come from an input or from the argument 'split', but both are given")
    axis = seam.axis_of(x)
    widths = _sizes(x, axis, len(context.outputs), split if sizes is None else integers(sizes))
    before = (slice(None),) * axis
    parts = tuple(x[(*before, slice(*ends))] for ends in pairwise(accumulate(widths, initial=0)))
    if not seam.is_new:
        return parts
    require(set(widths) == {1}, f"has size {x.shape[axis]} on axis {axis}, but 'add_axis' needs one for each output", x)
    return tuple(part.squeeze(axis) for part in parts)


def _declare_concat(name: str) -> Operator:
    declared = operator(name, outputs="joined sizes", results=1, from_shapes=(1,), host_outputs=(1,))(_concat)

    @declared.gradient
    def _(g: Gradient) -> None:
        g.emit("Split", [g.of_output(), g.outputs[1]], [g.of(part) for part in g.inputs])

    return declared


def _declare_split(name: str, *ignores: str) -> Operator:
    declared = operator(name, outputs="parts...", host_inputs=(1,), sized_by=(1,), ignores=ignores)(_split)

    @declared.gradient
    def _(g: Gradient) -> None:
        parts = [g.of_output(position) for position in range(len(g.outputs))]
        whole = g.of(g.inputs[0])
        g.emit("Concat", parts, [whole, g.temporary(f"_{whole}_dims")])

    return declared


concat, split = _declare_concat("Concat"), _declare_split("Split")
_declare_concat("DepthConcat")
_declare_split("DepthSplit", "dimensions")


def _window(x: Array, bounds: tuple[Array, ...], starts: Ints, ends: Ints) -> tuple[Any, ...]:
    if bounds:
        require(len(bounds) == 2, "starts and ends must both be inputs, or both be arguments")
        starts, ends = map(integers, bounds)
    require(len(starts) == len(ends), f"there are {len(starts)} starts, but {len(ends)} ends")
    require(len(starts) <= x.ndim, f"has {x.ndim} dimensions, but there are {len(starts)} starts", x)
    window = []
    for axis, (size, *given) in enumerate(zip(x.shape, starts, ends)):
        start, end = (min(bound, size) if bound >= 0 else size + 1 + bound for bound in given)
        if size and not 0 <= start <= end:
            raise BadInput(f"has size {size} on axis {axis}, so it has no slice from {given[0]} to {given[1]}", x)
        window.append(slice(start, end))
    return (*window, ...)


@operator("Slice", host_inputs=(1, 2), sized_by=(1, 2))
def slice_(
    x: Array, first: Index | None = None, last: Index | None = None, *, starts: Ints = (), ends: Ints = ()
) -> Array:
    """X from `starts` up to `ends`, which may be inputs. -1 is the very end, so -2 leaves out the last element."""
    bounds = tuple(bound for bound in (first, last) if bound is not None)
    return x[_window(x, bounds, starts, ends)]


@operator("SliceGradient", shape=lambda x, *_, **__: x)
def slice_gradient(x: Array, second: Array, *rest: Array, starts: Ints = (), ends: Ints = ()) -> Array:
    """Zeros in the shape of X, with the last input in the slice's place."""
    *bounds, dy = second, *rest
    window = _window(x, tuple(bounds), starts, ends)
    dx = namespace(dy).zeros(x.shape, dy.dtype)
    check_shape(dy, dx[window].shape)
    dx[window] = dy
    return dx


@slice_.gradient
def _(g: Gradient) -> None:
    x, *bounds = g.inputs
    g.emit(slice_gradient, [g.shape_of(x), *bounds, g.of_output()], [g.of(x)])
