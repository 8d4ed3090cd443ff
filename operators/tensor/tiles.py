"""Repeating a tensor along its axes."""

import numpy as np

from operators import Array, BadInput, Context, Gradient, Index, Number, operator
from operators.core.arrays import broadcast_shapes, canonical_axis, to_host
from operators.core.checks import check_size, require
from operators.core.makers import moving
from operators.core.types import Shape
from operators.tensor.extent import integers

_SIZES = {"host_inputs": (1, 2), "sized_by": (1, 2)}


def _tiled(x: Array, repeats: Shape, context: Context) -> Array:
    require(min(repeats, default=0) >= 0, f"the repeats {list(repeats)} cannot be negative")
    y = context.empty(tuple(count * size for count, size in zip(repeats, x.shape)), x.dtype)
    copies = y.reshape([size for pair in zip(repeats, x.shape) for size in pair])
    copies[...] = np.expand_dims(x, tuple(range(0, 2 * x.ndim, 2)))
    return y


def _setting(name: str, given: Array | None, argument: int | None) -> int:
    if given is not None:
        check_size(given, 1)
        return to_host(given).item()
    if argument is None:
        raise BadInput(f"'{name}' is required, as an argument or as an input")
    return argument


def _axis(x: Array, count: Array | None, along: Array | None, argument: int | None) -> int:
    axis = _setting("axis", along, argument)
    # Given only the count as an input, Caffe2 always tiles axis 0, so working scripts name axes that X lacks.
    is_ignored = count is not None and along is None and not -x.ndim <= axis < x.ndim
    return canonical_axis(0 if is_ignored else axis, x)


@operator("Tile", **_SIZES)
def tile(
    x: Array,
    count: Index | None = None,
    along: Index | None = None,
    *,
    tiles: int | None = None,
    axis: int | None = None,
    context: Context,
) -> Array:
    """`tiles` copies of X joined along `axis`. Inputs may give either number, and outrank the arguments."""
    tiles, axis = _setting("tiles", count, tiles), _axis(x, count, along, axis)
    return _tiled(x, tuple(tiles if position == axis else 1 for position in range(x.ndim)), context)


@operator("TileGradient", **_SIZES)
def tile_gradient(
    dy: Number,
    count: Index | None = None,
    along: Index | None = None,
    *,
    tiles: int | None = None,
    axis: int | None = None,
) -> Array:
    """The sum of the tiles."""
    tiles, axis = _setting("tiles", count, tiles), _axis(dy, count, along, axis)
    size = dy.shape[axis]
    require(tiles > 0 and size % tiles == 0, f"has size {size} on axis {axis}, which is not {tiles} tiles", dy)
    return dy.reshape(*dy.shape[:axis], tiles, size // tiles, *dy.shape[axis + 1 :]).sum(axis, dtype=dy.dtype)


@tile.gradient
def _(g: Gradient) -> None:
    x, *settings = g.inputs
    g.emit(tile_gradient, [g.of_output(), *settings], [g.of(x)])


@operator("NumpyTile", gradient_maker=moving(), host_inputs=(1,), sized_by=(1,))
def numpy_tile(x: Array, repeats: Index, *, context: Context) -> Array:
    """X repeated along every axis, as often as the second input says for that axis."""
    check_size(repeats, x.ndim)
    return _tiled(x, integers(repeats), context)


@operator("Expand", host_inputs=(1,), sized_by=(1,))
def expand(x: Array, shape: Index, *, context: Context) -> Array:
    """X broadcast against the shape in the second input, where -1 keeps X's size."""
    wanted = integers(shape)
    try:
        full = broadcast_shapes(x.shape, tuple(1 if size == -1 else size for size in wanted))
    except ValueError:
        raise BadInput(f"has shape {list(x.shape)}, which does not broadcast against {list(wanted)}", x) from None
    y = context.empty(full, x.dtype)
    y[...] = x
    return y


@operator("ExpandGradient")
def expand_gradient(dy: Number, x: Array) -> Array:
    """The gradient summed over the axes along which X was broadcast."""
    sizes = (1,) * (dy.ndim - x.ndim) + x.shape
    require(
        len(sizes) == dy.ndim and all(size in (1, full) for size, full in zip(sizes, dy.shape)),
        f"has shape {list(x.shape)}, which does not broadcast to {list(dy.shape)}",
        x,
    )
    return dy.sum(tuple(axis for axis, size in enumerate(sizes) if size == 1), dtype=dy.dtype).reshape(x.shape)


@expand.gradient
def _(g: Gradient) -> None:
    x = g.inputs[0]
    g.emit(expand_gradient, [g.of_output(), g.shape_of(x)], [g.of(x)])
