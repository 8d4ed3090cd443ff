"""Tensors made from constants, ranges and random numbers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Size, Value, constant, emit
from operators.core.checks import require
from operators.core.registry import find
from operators.core.tensor_protos import dtype_of
from operators.core.types import Ints
from operators.tensor.extent import Block, Extent
from operators.tensor.fills import as_elements


def _sizes(extent: Extent, like: Value | None) -> list[Size]:
    require(not getattr(extent, "row_range", ()), "a fill of some rows only cannot be exported")
    if like is None:
        return list(extent.shape)
    return [*(t.sizes_in(like) if extent.input_as_shape else like.dims), *extent.extra_shape]


def _element(value: Any, dtype: int | np.dtype[Any] | None) -> Value:
    if dtype is None:
        dtype = np.dtype({int: np.int64, bytes: object}.get(type(value), np.float32))
    dtype = dtype_of(dtype) if isinstance(dtype, int) else dtype
    default = b"" if dtype.kind == "O" else 0
    return constant(as_elements(default if value is None else value, dtype, "value").reshape(()))


@rule("ConstantFill")
def constant_fill(
    like: Value | None = None,
    source: Value | None = None,
    *,
    extent: Extent,
    value: Any,
    dtype: Any,
    dtype_of_input: bool,
) -> Value:
    if dtype_of_input and like is not None:
        dtype = like.dtype if dtype is None else np.promote_types(like.dtype, dtype_of(dtype))
    element = _element(value, dtype)
    return t.expand(element if source is None else t.reshape(source, []), _sizes(extent, like))


def _declare_given(name: str) -> None:
    @rule(name)
    def given(like: Value | None = None, *, extent: Extent, values: Any, dtype: int | None) -> Value:
        listed = Block(shape=(len(values) if isinstance(values, (tuple, np.ndarray)) else 1,))
        elements = find(name).shape(extent=listed, values=values, dtype=dtype, context=None)  # type: ignore[misc]
        return t.reshape(constant(elements), _sizes(extent, like))


for _kind in ("", "Bool", "Double", "Int", "Int16", "Int64", "String"):
    _declare_given(f"GivenTensor{_kind}Fill")


@rule("Range")
def range_(*bounds: Value) -> Value:
    dtype = bounds[0].dtype
    start, stop, step = (t.scalar(x, dtype) for x in ([0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]))
    return emit("Range", start, stop, step)


def _drawn(kind: str, sizes: Sequence[Size], **attributes: Any) -> Value:
    """The distribution is the operator's, but the numbers are the runtime's own."""
    return emit(kind, t.full(sizes, 0, np.float32), **attributes)


def _interval(sizes: list[Size], bounds: Sequence[Value], low: float, high: float) -> tuple[list[Size], Any, Any]:
    """Inputs outrank arguments, and when they give an empty interval the output has no rows."""
    if not bounds:
        return sizes, low, high
    first, last = (t.reshape(bound, []) for bound in bounds)
    return [*(t.vector([rows]) * cast(first <= last, np.int64) for rows in sizes[:1]), *sizes[1:]], first, last


@rule("UniformFill")
def uniform_fill(like: Value | None = None, *bounds: Value, extent: Extent, min: float, max: float) -> Value:
    sizes, low, high = _interval(_sizes(extent, like), bounds, min, max)
    return _drawn("RandomUniformLike", sizes) * cast(high - low, np.float32) + cast(low, np.float32)


@rule("GaussianFill")
def gaussian_fill(like: Value | None = None, *, extent: Extent, mean: float, std: float) -> Value:
    return _drawn("RandomNormalLike", _sizes(extent, like)) * std + mean


@rule("UniformIntFill")
def uniform_int_fill(like: Value | None = None, *bounds: Value, extent: Extent, min: int, max: int) -> Value:
    sizes, *ends = _interval(_sizes(extent, like), bounds, min, max)
    low, high = (cast(end, np.float64) for end in ends)
    fractions = emit("RandomUniformLike", t.full(sizes, 0, np.float64))
    return cast(np.minimum(np.floor(fractions * (high - low + 1)) + low, high), np.int32)


@rule("Float16UniformFill")
def float16_uniform_fill(*, shape: Ints, min: float, max: float) -> Value:
    return cast(uniform_fill(extent=Extent(shape), min=min, max=max), np.float16)


def _fan(sizes: Sequence[Size], axis: int) -> Value:
    return t.scalar(t.at_least(math.prod([*sizes[:axis], *sizes[axis + 1 :]]), 1), np.float32)


@rule("XavierFill")
def xavier_fill(like: Value | None = None, *, extent: Extent) -> Value:
    sizes = _sizes(extent, like)
    return _drawn("RandomUniformLike", sizes, low=-1.0) * np.sqrt(3 / _fan(sizes, 0))


@rule("MSRAFill")
def msra_fill(like: Value | None = None, *, extent: Extent) -> Value:
    sizes = _sizes(extent, like)
    return _drawn("RandomNormalLike", sizes) * np.sqrt(2 / _fan(sizes, 1))


def _sampled(cumulative: Value, sizes: Sequence[Size]) -> Value:
    """Positions on the last axis, drawn by the running sums of their weights."""
    totals = t.part(cumulative, -1, -1, t.END)
    targets = cast(_drawn("RandomUniformLike", [*sizes, 1]), totals.dtype) * totals
    return cast(t.total((cumulative <= targets) & (cumulative < totals), -1), np.int32)


@rule("WeightedSample")
def weighted_sample(weights: Value, *values: Value) -> Sequence[Value]:
    indices = t.unsqueeze(_sampled(t.cumsum(weights, 1), weights.dims[:1]), 1)
    return indices, *(emit("GatherElements", x, indices, axis=1) for x in values)


@rule("WeightedMultiSampling", weights=(0,))
def weighted_multi_sampling(cumulative: Value, like: Value | None = None, *, num_samples: int) -> Value:
    return _sampled(cumulative, [num_samples] if like is None else like.dims)
