"""Tensors of random numbers. They are drawn on the host, so that a seed gives the same ones on every device."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators import AnyReal, Array, Context, Gradient, Index, Ints, operator
from operators.core.arrays import placeholder, to_host
from operators.core.checks import check_size, require
from operators.core.tensor_protos import dtype_of
from operators.core.types import Shape
from operators.cuda.runtime import brought_to, gpu_holding
from operators.proto.caffe2_pb2 import TensorProto
from operators.tensor import twister
from operators.tensor.extent import FILL, Block, Extent, filled_with, shape_input

_FLOATS = filled_with(np.float32)


def _drawn(context: Context, extent: Block, shape: Shape, dtype: DTypeLike, *draw: Any) -> Array:
    """With a seed, a block has the numbers that the whole tensor has there."""
    if extent.row_range and context.is_seeded:
        twister.skip(context, extent.row_range[0] * math.prod(shape[1:]), *draw)
    return twister.drawn(context, shape, dtype, *draw)


def _check_interval(low: float, high: float, dtype: DTypeLike) -> None:
    require(low <= high, f"'min' is {low}, but must not be above 'max', which is {high}")
    if np.dtype(dtype).kind == "i":
        limits = np.iinfo(np.dtype(dtype).name)
        require(limits.min <= low and high <= limits.max, f"{limits.dtype} cannot hold all of {low} to {high}")


def _interval(shape: Shape, dtype: DTypeLike, bounds: tuple[Array, ...], low: Any, high: Any) -> tuple[Shape, Any, Any]:
    """Inputs outrank arguments, and when they give an empty interval the output has no rows."""
    if bounds:
        require(len(bounds) == 2, f"it has {len(bounds) + 1} inputs, but takes 0, 1 or 3")
        for bound in bounds:
            check_size(bound, 1)
        low, high = (to_host(bound).item() for bound in bounds)
        if low > high:
            return (0, *shape[1:]), low, low
    _check_interval(low, high, dtype)
    return shape, low, high


def _interval_traits(dtype: DTypeLike) -> dict[str, Any]:
    def shape(like: Array | None = None, *bounds: Array, extent: Extent, min: Any, max: Any, context: Context) -> Array:
        return placeholder(_interval(extent.of(like), dtype, bounds, min, max)[0], dtype)

    return {**FILL, "shape": shape, "sized_by": lambda *given: (*shape_input(*given), 1, 2)}


@operator("UniformFill", **_interval_traits(np.float32))
def uniform_fill(
    like: Array | None = None, *bounds: AnyReal, extent: Block, min: float = 0.0, max: float = 1.0, context: Context
) -> Array:
    """Floats drawn evenly between `min` and `max`, which may also come as a second and a third input."""
    shape, low, high = _interval(extent.of(like), np.float32, bounds, min, max)
    return _drawn(context, extent, shape, np.float32, twister.uniform, low, high)


def _like(total: Array, bound: Array) -> Array:
    return brought_to(total.astype(bound.dtype).reshape(1), gpu_holding(bound)).reshape(bound.shape)


@operator("UniformFillGradient", outputs=2, any_device=True)
def uniform_fill_gradient(dy: AnyReal, y: AnyReal, low: AnyReal, high: AnyReal) -> tuple[Array, Array]:
    """The gradients of the bounds, with each number held at its share of the way between them."""
    start, end = (brought_to(bound, gpu_holding(y)).reshape(()) for bound in (low, high))
    shares = np.where(end > start, (y - start) / (end - start), 0.5)
    return _like((dy * (1 - shares)).sum(), low), _like((dy * shares).sum(), high)


@uniform_fill.gradient
def _(g: Gradient) -> None:
    if bounds := g.inputs[1:]:
        g.emit(uniform_fill_gradient, [g.of_output(), g.outputs[0], *bounds], [*map(g.of, bounds)])


@operator("UniformIntFill", **_interval_traits(np.int32))
def uniform_int_fill(
    like: Array | None = None, *bounds: Index, extent: Block, min: int = 0, max: int = 1, context: Context
) -> Array:
    """Integers drawn evenly from `min` to `max` inclusive, which may also come as a second and a third input."""
    shape, low, high = _interval(extent.of(like), np.int32, bounds, min, max)
    return _drawn(context, extent, shape, np.int32, twister.whole, low, high)


@operator("Float16UniformFill", shape=lambda *, shape, **_: placeholder(shape, np.float16))
def float16_uniform_fill(*, shape: Ints = (), min: float = 0.0, max: float = 1.0, context: Context) -> Array:
    """Floats drawn evenly between `min` and `max`, rounded to float16."""
    _check_interval(min, max, np.float16)
    return twister.drawn(context, shape, np.float16, twister.uniform, min, max)


@operator("GaussianFill", shape=_FLOATS, **FILL)
def gaussian_fill(
    like: Array | None = None, *, extent: Block, mean: float = 0.0, std: float = 1.0, context: Context
) -> Array:
    """Floats from a normal distribution."""
    require(std >= 0, f"'std' is {std}, but cannot be negative")
    return _drawn(context, extent, extent.of(like), np.float32, twister.normal, mean, std)


def _fan(shape: Shape, axis: int) -> int:
    """The number of weights for each position along an axis."""
    require(len(shape) > axis, f"the shape {list(shape)} has too few dimensions: weights need at least {axis + 1}")
    return max(math.prod(shape[:axis] + shape[axis + 1 :]), 1)


@operator("XavierFill", shape=_FLOATS, **FILL)
def xavier_fill(like: Array | None = None, *, extent: Block, context: Context) -> Array:
    """Floats drawn evenly within ±√(3 / fan-in), where the fan-in is the size without the first axis."""
    shape = extent.of(like)
    limit = math.sqrt(np.float32(3 / _fan(shape, 0)))
    return _drawn(context, extent, shape, np.float32, twister.uniform, -limit, limit)


@operator("MSRAFill", shape=_FLOATS, **FILL)
def msra_fill(like: Array | None = None, *, extent: Block, context: Context) -> Array:
    """Normal floats of variance 2 / fan-out, where the fan-out is the size without the second axis."""
    spread = (2 / _fan(extent.whole(like), 1)) ** 0.5
    return _drawn(context, extent, extent.of(like), np.float32, twister.normal, 0.0, spread)


def _distinct(context: Context, count: int, low: int, high: int, avoided: Array) -> Array:
    """The first `count` draws that are new. `avoided` holds distinct values of the interval."""
    seen, wanted = avoided, avoided.size + count
    while seen.size < wanted:
        expected_draws = (wanted - seen.size) * (high - low + 1) // (high - low + 1 - seen.size)
        both = np.concatenate([seen, twister.whole(context, expected_draws, low, high)])
        seen = both[np.sort(np.unique(both, return_index=True)[1])]
    return seen[avoided.size : wanted]


def _unique_shape(like: Array | None = None, *_: Array, extent: Extent, dtype: int, **__: Any) -> Array:
    return placeholder(extent.of(like), dtype_of(dtype))


@operator("UniqueUniformFill", shape=_unique_shape, **FILL)
def unique_uniform_fill(
    like: Array | None = None,
    avoid: Index | None = None,
    *,
    extent: Extent,
    min: int,
    max: int,
    dtype: int = TensorProto.INT32,
    context: Context,
) -> Array:
    """Distinct integers from `min` to `max` inclusive, none of which is in the second input."""
    y = context.empty(extent.of(like), dtype_of(dtype))
    require(y.dtype.kind == "i", f"'dtype' asks for {y.dtype}, but must be a signed integer type")
    _check_interval(min, max, y.dtype)
    avoided = np.unique(to_host(avoid)).astype(np.int64) if avoid is not None else np.empty(0, np.int64)
    avoided = avoided[(avoided >= min) & (avoided <= max)]
    free = max - min + 1 - avoided.size
    require(y.size <= free, f"{y.size} distinct values are wanted, but {min} to {max} has only {free} to give")
    y[...] = context.xp.asarray(_distinct(context, y.size, min, max, avoided).reshape(y.shape))
    return y
