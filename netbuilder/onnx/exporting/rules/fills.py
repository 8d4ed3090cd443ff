"""Tensors made from constants and ranges."""

from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Size, Value, constant, emit
from operators.core.checks import require
from operators.core.registry import find
from operators.core.tensor_protos import dtype_of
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


@rule("WeightedMultiSampling", weights=(0,))
def weighted_multi_sampling(cumulative: Value, like: Value | None = None, *, num_samples: int) -> Value:
    total = t.part(cumulative, 0, -1, t.END)
    targets = emit("RandomUniformLike", t.full([*([num_samples] if like is None else like.dims), 1], 0, total.dtype))
    return cast(t.total((cumulative <= targets * total) & (cumulative < total), -1), np.int32)
