"""Reading and writing single elements, or slices, by index."""

import math
from collections.abc import Callable

import numpy as np

from operators import Alike, Array, Gradient, Index, Mask, NetError, Number, Real, operator
from operators.core.arrays import canonical_axis, namespace, placeholder
from operators.core.checks import check_indices, check_rank, check_shape, check_size, require
from operators.core.makers import moving
from operators.core.primitives import assign_rows, scatter_add, turns
from operators.core.types import Shape
from operators.interchange.indices import along, check_choice, single, wrapped
from operators.interchange.tracing import moves_elements
from operators.math.functions import keep, reshaped

_COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def _strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


@operator("ONNXElementPlaces", flat=True, shape=lambda data, indices, axis: placeholder(indices.shape, np.int64))
def element_places(data: Array, indices: Index, *, axis: int = 0) -> Array:
    """Where in the flat data each element of `indices` points: along `axis` by its value, elsewhere by its place."""
    axis = canonical_axis(axis, data)
    check_rank(indices, data.ndim)
    strides = _strides(data.shape)
    places = wrapped(indices, data.shape[axis]) * strides[axis]
    for other, size in enumerate(indices.shape):
        if other != axis:
            require(size <= data.shape[other], f"is longer than the data along axis {other}", indices)
            places = places + along(namespace(indices).arange(size), other, data.ndim) * strides[other]
    return places


@operator("ONNXSlicePlaces", flat=True)
def slice_places(data: Array, indices: Index, *, batch_dims: int = 0) -> Array:
    """Where in the flat data the elements of the slices lie, whose coordinates are the rows of `indices`."""
    check_rank(indices, batch_dims + 1, or_more=True)
    depth, batch, xp = batch_dims + indices.shape[-1], indices.shape[:batch_dims], namespace(indices)
    require(depth <= data.ndim, f"has {indices.shape[-1]} coordinates in a row, which is too many", indices)
    require(batch == data.shape[:batch_dims], f"must begin {list(data.shape[:batch_dims])} as the data does", indices)
    strides, inner = _strides(data.shape), data.shape[depth:]
    samples = xp.arange(math.prod(batch)).reshape(batch + (1,) * (indices.ndim - 1 - batch_dims))
    starts = np.broadcast_to(samples * math.prod(data.shape[batch_dims:]), indices.shape[:-1])
    for column, axis in enumerate(range(batch_dims, depth)):
        starts = starts + wrapped(indices[..., column], data.shape[axis], indices) * strides[axis]
    return (starts.reshape(-1, 1) + xp.arange(math.prod(inner))).reshape(indices.shape[:-1] + inner)


def _check_places(places: Array, data: Array) -> None:
    check_indices(places, data.size, "elements")


@operator("ONNXTake", shape=lambda data, places: placeholder(places.shape, data.dtype))
def take(data: Array, places: Index) -> Array:
    """The elements at some places of the flat data."""
    _check_places(places, data)
    return data.reshape(-1).take(places.reshape(-1)).reshape(places.shape)


def _counts(data: Array, places: Array) -> Array:
    """How many values each element's mean is of."""
    counts = namespace(data).ones(data.size, np.int32)
    scatter_add(counts, places.reshape(-1), namespace(data).ones(places.size, np.int32))
    return counts.reshape(data.shape)


@operator("ONNXPut", shape=lambda data, *_, **__: data)
def put(data: Alike, updates: Alike, places: Index, *, reduction: str = "none") -> Array:
    """A copy of the data with updates at some flat places, applied in turn."""
    check_choice("reduction", reduction, ["none", *_COMBINE, "mean"])
    _check_places(places, data)
    if reduction == "mean":
        wide = np.float64 if data.dtype.kind == "f" else np.int64
        sums, counts = put(data.astype(wide), updates.astype(wide), places, reduction="add"), _counts(data, places)
        return (sums / counts if data.dtype.kind == "f" else sums // counts).astype(data.dtype)
    y, values, places = data.flatten(), reshaped(updates, (places.size,)), places.reshape(-1)
    if reduction == "add" and data.dtype in (np.float32, np.float64):
        scatter_add(y, places, values)
    elif reduction == "none":
        assign_rows(y, places, values)
    else:
        for turn in turns(places):
            y[places[turn]] = _COMBINE[reduction](y[places[turn]], values[turn])
    return y.reshape(data.shape)


@operator("ONNXPutGradient", outputs=2)
def put_gradient(
    dy: Real, y: Real, data: Real, updates: Real, places: Index, *, reduction: str = "none"
) -> tuple[Array, Array]:
    """The gradients of the data and the updates. Updates that tie for an extreme each get all of it."""
    dy = dy / _counts(data, places).astype(dy.dtype) if reduction == "mean" else dy
    picked = take(dy, places).reshape(updates.shape)
    if reduction in ("add", "mean"):
        return dy, picked
    if reduction != "none":
        return keep(data == y, dy), keep(updates == take(y, places).reshape(updates.shape), picked)
    xp = namespace(dy)
    order = xp.arange(updates.size).reshape(updates.shape)
    winners = put(xp.full(dy.shape, -1, order.dtype), order, places)
    return keep(winners < 0, dy), keep(take(winners, places).reshape(updates.shape) == order, picked)


@put.gradient
def _(g: Gradient) -> None:
    if g.settings["reduction"] == "mul":
        raise NetError(f"the scatter that makes '{g.outputs[0]}' multiplies, and that has no gradient here")
    g.emit(put_gradient, [g.of_output(), g.outputs[0], *g.inputs], [g.of(x) for x in g.inputs[:2]])


@operator("ONNXCompress", sized_by=(1,))
def compress(x: Array, condition: Mask, *, axis: int = 0) -> Array:
    """The slices along `axis` for which the condition, which may be shorter, holds."""
    axis, chosen = canonical_axis(axis, x), np.flatnonzero(condition)
    return x.take(wrapped(chosen, x.shape[axis], condition), axis)


@operator("ONNXReverseSequence")
def reverse_sequence(x: Array, lengths: Index, *, time_axis: int = 0) -> Array:
    """Reverses the first `lengths` steps of each sequence. Time and the batch are the first two axes."""
    check_rank(x, 2, or_more=True)
    by_time, xp = x.swapaxes(0, time_axis), namespace(x)
    check_shape(lengths, by_time.shape[1:2])
    check_indices(lengths, len(by_time) + 1, "possible lengths")
    times = xp.arange(len(by_time))[:, None]
    return by_time[np.where(times < lengths, lengths - 1 - times, times), xp.arange(len(lengths))].swapaxes(
        0, time_axis
    )


@operator("ONNXOneHot", gradient_maker=moving(2), host_inputs=(1,), sized_by=(1,))
def one_hot(indices: Number, depth: Array, values: Array, *, axis: int = -1, wrap: bool = True) -> Array:
    """A new axis that holds the second of `values` at each index, and the first elsewhere."""
    check_size(values, 2)
    count, labels = int(single(depth)), indices.astype(np.int64)
    labels = np.where(labels < 0, labels + count * wrap, labels)
    hot = labels[..., None] == namespace(indices).arange(count)
    return values.reshape(-1).take(np.moveaxis(hot, -1, canonical_axis(axis, hot)).astype(np.int64))


moves_elements(take)
moves_elements(compress)
moves_elements(reverse_sequence)
