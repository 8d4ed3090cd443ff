"""Slicing, padding and reshaping, by settings that are inputs."""

import math
from typing import Any

import numpy as np

from operators import MANY, Alike, Array, Context, Gradient, Index, Real, operator
from operators.core.arrays import canonical_axis, namespace
from operators.core.checks import check_rank, check_size, require
from operators.interchange.indices import along, check_choice, distinct_axes, listed, single
from operators.interchange.tracing import moves_elements
from operators.math.declare import gradient_of
from operators.math.functions import keep
from operators.tensor.tiles import numpy_tile

_SETTINGS = {"host_inputs": (1, 2, 3, 4), "sized_by": (1, 2, 3, 4)}


@operator("ONNXReshape", **_SETTINGS)
def reshape(x: Array, shape: Index) -> Array:
    """X in a new shape, in which 0 keeps X's size even if X is empty."""
    sizes = [x.shape[axis] if size == 0 and axis < x.ndim else size for axis, size in enumerate(listed(shape))]
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = x.size // max(-math.prod(sizes), 1)
    require(math.prod(sizes) == x.size, f"has {x.size} elements, which do not fit the shape {list(listed(shape))}", x)
    return x.reshape(sizes)


@operator("ONNXSqueeze", **_SETTINGS)
def squeeze(x: Array, axes: Index | None = None) -> Array:
    """X without the given axes of size 1, or without all such axes."""
    return x.squeeze(None if axes is None else distinct_axes(listed(axes), x))


@operator("ONNXUnsqueeze", **_SETTINGS)
def unsqueeze(x: Array, axes: Index) -> Array:
    """X with axes of size 1 at the given positions of the result."""
    return np.expand_dims(x, distinct_axes(listed(axes), x, extra=axes.size))


@reshape.gradient
@squeeze.gradient
@unsqueeze.gradient
def _(g: Gradient) -> None:
    x = g.inputs[0]
    g.emit("ResizeLike", [g.of_output(), g.shape_of(x)], [g.of(x)])


def _clamped(size: int, start: int, end: int, step: int) -> slice:
    require(step != 0, "a step cannot be 0")
    # CuPy's slices overflow near 2⁶³. Going backwards from before the start, ONNX takes the first element.
    return slice(max(min(start, size), -size), max(min(end, size), -size - 1), max(min(step, size + 1), -size - 1))


def _window(x: Array, starts: Array, ends: Array, steps: Array | None, axes: Array | None) -> Any:
    for other in ends, steps, axes:
        if other is not None and (other.size or other is ends):
            check_size(other, starts.size)
    window = [slice(None)] * x.ndim
    chosen = distinct_axes(listed(axes) or range(starts.size), x)
    for axis, *bounds in zip(chosen, listed(starts), listed(ends), listed(steps) or [1] * starts.size):
        window[axis] = _clamped(x.shape[axis], *bounds)
    return (*window, ...)


@operator("ONNXSlice", **_SETTINGS)
def slice_(x: Array, starts: Index, ends: Index, steps: Index | None = None, axes: Index | None = None) -> Array:
    """X[start:end:step] along each of the axes. Empty steps are all 1, and empty axes are the first ones."""
    return x[_window(x, starts, ends, steps, axes)]


@gradient_of(slice_, host_inputs=(2, 3, 4, 5))
def slice_gradient(
    dy: Real, x: Array, starts: Index, ends: Index, steps: Index | None = None, axes: Index | None = None
) -> Array:
    dx = namespace(dy).zeros(x.shape, dy.dtype)
    dx[_window(x, starts, ends, steps, axes)] = dy
    return dx


@operator("ONNXSplit", outputs=(1, MANY))
def split(x: Array, *, axis: int = 0, context: Context) -> tuple[Array, ...]:
    """X cut into equal parts along `axis`, of which the last may be smaller."""
    axis, count = canonical_axis(axis, x), len(context.outputs)
    width = -(-x.shape[axis] // count)
    return tuple(x[(*[slice(None)] * axis, slice(part * width, (part + 1) * width))] for part in range(count))


@split.gradient
def _(g: Gradient) -> None:
    parts, whole = [g.of_output(position) for position in range(len(g.outputs))], g.of(g.inputs[0])
    g.emit("Concat", parts, [whole, g.temporary(f"_{whole}_dims")], axis=g.settings["axis"])


def _extended(x: Array, axis: int, before: int, after: int, mode: str) -> Array:
    size = x.shape[axis]
    require(size > 0, f"is empty along axis {axis}, so it cannot be padded in mode '{mode}'", x)
    positions = namespace(x).arange(-before, size + after)
    if mode == "wrap":
        return x.take(positions % size, axis)
    if mode == "edge" or size == 1:
        return x.take(np.clip(positions, 0, size - 1), axis)
    return x.take(size - 1 - np.abs(positions % (2 * size - 2) - (size - 1)), axis)


@operator("ONNXPad", host_inputs=(1, 2), sized_by=(1, 2))
def pad(
    x: Alike, pads: Index, axes: Index, value: Alike | None = None, *, mode: str = "constant", context: Context
) -> Array:
    """X with a border along the axes, or along all if there are none. Negative padding crops."""
    check_choice("mode", mode, ("constant", "reflect", "edge", "wrap"))
    chosen, widths = distinct_axes(listed(axes) or range(x.ndim), x), listed(pads)
    check_size(pads, 2 * len(chosen))
    kept: list[Any] = [*[slice(None)] * x.ndim, ...]
    shape, placed = list(x.shape), kept.copy()
    for axis, before, after in zip(chosen, widths, widths[len(chosen) :]):
        shape[axis] += before + after
        require(shape[axis] >= 0, f"has size {x.shape[axis]} on axis {axis}, but the padding crops more than that", x)
        start, count = max(-before, 0), max(x.shape[axis] + min(before, 0) + min(after, 0), 0)
        kept[axis], placed[axis] = slice(start, start + count), slice(max(before, 0), max(before, 0) + count)
    y, inner = context.empty(tuple(shape), x.dtype), x[tuple(kept)]
    if mode != "constant":
        for axis, size in enumerate(shape):
            if size != inner.shape[axis]:
                inner = _extended(inner, axis, placed[axis].start, size - placed[axis].stop, mode)
        y[...] = inner
        return y
    if value is not None:
        check_size(value, 1)
        y[...] = value.reshape(())
    elif x.dtype.kind != "O":
        y.fill(0)
    y[tuple(placed)] = inner
    return y


@operator("ONNXTile", **_SETTINGS)
def tile(x: Array, repeats: Index, *, context: Context) -> Array:
    """NumpyTile, with a gradient."""
    return numpy_tile(x, repeats, context=context)


@operator("ONNXTrilu", host_inputs=(1,))
def triangle(x: Array, diagonal: Index | None = None, *, upper: bool = True) -> Array:
    """Each matrix's elements from a diagonal upwards or downwards, and zeros elsewhere."""
    check_rank(x, 2, or_more=True)
    xp, k = namespace(x), 0 if diagonal is None else single(diagonal)
    offsets = xp.arange(x.shape[-1]) - xp.arange(x.shape[-2])[:, None]
    return keep(offsets >= k if upper else offsets <= k, x)


@operator("ONNXBlocks")
def blocks(x: Array, *, size: int, to_depth: bool, channels_first: bool = False) -> Array:
    """Moves square blocks of pixels into the channels or out of them. ONNX calls `channels_first` CRD."""
    check_rank(x, 4)
    n, c, h, w = x.shape
    order = (0, 1, 3, 5, 2, 4) if channels_first else (0, 3, 5, 1, 2, 4)  # of (n, c, h, row, w, column)
    if to_depth:
        require(size > 0 and h % size == w % size == 0, f"is {h} by {w}, which is not whole blocks of {size}", x)
        h, w = h // size, w // size
        return x.reshape(n, c, h, size, w, size).transpose(order).reshape(n, c * size**2, h, w)
    require(size > 0 and c % size**2 == 0, f"has {c} channels, which are not whole blocks of {size} by {size}", x)
    spread = (n, c // size**2, h, size, w, size)
    packed = x.reshape([spread[axis] for axis in order])
    return packed.transpose([order.index(axis) for axis in range(6)]).reshape(n, spread[1], h * size, w * size)


@blocks.gradient
def _(g: Gradient) -> None:
    g.emit(blocks, [g.of_output()], [g.of(g.inputs[0])], to_depth=not g.settings["to_depth"])


@operator("ONNXSpread")
def spread(values: Array, like: Array, *, axis: int = 1, block_size: int = 0) -> Array:
    """A value for the whole of the second input, for each index along `axis` or for each block, made to broadcast."""
    if values.size == 1:
        return values.reshape(())
    axis = canonical_axis(axis, like)
    if block_size:
        check_rank(values, like.ndim)
        wanted = -(-like.shape[axis] // block_size)
        require(values.shape[axis] == wanted, f"has {values.shape[axis]} blocks, but must have {wanted}", values)
        return values.take(namespace(values).arange(like.shape[axis]) // block_size, axis)
    check_size(values, like.shape[axis])
    return along(values, axis, like.ndim)


moves_elements(pad, inputs=3)
moves_elements(tile)
moves_elements(triangle)
moves_elements(spread)
