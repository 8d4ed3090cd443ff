"""Tensors made from constants and ranges."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators import Array, BadInput, Context, Gradient, Ints, Number, Operator, operator
from operators.core.arrays import namespace, placeholder, to_host
from operators.core.checks import check_size, require
from operators.core.tensor_protos import dtype_of
from operators.core.types import Shape
from operators.cuda.runtime import brought_to, gpu_holding
from operators.tensor.extent import FILL, Block, Extent, filled_with


def as_elements(values: Any, dtype: DTypeLike, argument: str) -> Array:
    """An argument's number, string or list as a vector. Integers may stand for floats, and whole floats for them."""
    dtype = np.dtype(dtype)
    items = values if isinstance(values, (tuple, np.ndarray)) else (values,)
    if not len(items):
        return np.empty(0, dtype)
    found, wanted = isinstance(items[0], bytes), dtype.kind == "O"
    if found != wanted:
        kinds = {True: "strings", False: "numbers"}
        raise BadInput(f"the argument '{argument}' holds {kinds[found]}, but must hold {kinds[wanted]}")
    if wanted:
        return np.array(items, object)
    given = np.asarray(items)
    elements = given.astype(dtype, copy=False)
    if dtype.kind in "iu" and (elements != given).any():
        raise BadInput(f"the argument '{argument}' holds {given[elements != given][0]}, which {dtype} cannot hold")
    return elements


def _constant_type(like: Array | None, value: Any, dtype: int | None, dtype_of_input: bool = False) -> np.dtype[Any]:
    if dtype_of_input and like is not None:
        return like.dtype if dtype is None else np.promote_types(like.dtype, dtype_of(dtype))
    if dtype is not None:
        return dtype_of(dtype)
    return np.dtype({int: np.int64, bytes: object}.get(type(value), np.float32))


def _constant(value: Any, dtype: np.dtype[Any]) -> Any:
    if value is None:
        return b"" if dtype.kind == "O" else dtype.type(0)
    elements = as_elements(value, dtype, "value")
    require(elements.size == 1, f"the argument 'value' holds {elements.size} values, but must hold one")
    return elements[0]


def _constant_shape(
    like: Array | None = None, source: Array | None = None, *, extent: Extent, context: Context, **constant: Any
) -> Array:
    return placeholder(extent.of(like), _constant_type(like, **constant))


@operator("ConstantFill", shape=_constant_shape, **FILL)
def constant_fill(
    like: Array | None = None,
    source: Array | None = None,
    *,
    extent: Block,
    value: Any = None,
    dtype: int | None = None,
    dtype_of_input: bool = False,
    context: Context,
) -> Array:
    """`value` everywhere, or a second input's one element. Without `dtype`, an integer `value` makes int64.

    `dtype_of_input` takes the first input's type, or `dtype` if that is given and wider.
    """
    element_type = _constant_type(like, value, dtype, dtype_of_input)
    y = context.empty(extent.of(like), element_type)
    if source is None:
        y.fill(_constant(value, element_type))
    else:
        check_size(source, 1)
        require(source.dtype == y.dtype, f"is {source.dtype}, but the argument 'dtype' asks for {y.dtype}", source)
        y[...] = brought_to(source, gpu_holding(y)).reshape(())
    return y


@constant_fill.gradient
def _(g: Gradient) -> None:
    for source in g.inputs[1:]:
        total = g.temporary(source + "_grad_total")
        g.emit("SumReduceLike", [g.of_output(), g.shape_of(source)], [total], inherit=False)
        g.emit("CopyOnDeviceLike", [total, g.shape_of(source)], [g.of(source)], inherit=False)


def _half_shape(*, shape: Ints, **_: Any) -> Array:
    return placeholder(shape, np.float16)


@operator("Float16ConstantFill", shape=_half_shape)
def float16_constant_fill(*, shape: Ints = (), value: float = 0.0, context: Context) -> Array:
    """`value` everywhere, in float16."""
    y = context.empty(shape, np.float16)
    y.fill(np.float16(value))
    return y


@operator("DiagonalFill", shape=_constant_shape, **FILL)
def diagonal_fill(
    like: Array | None = None, *, extent: Extent, value: Any = None, dtype: int | None = None, context: Context
) -> Array:
    """`value` where all indices are equal, and zeros elsewhere."""
    shape = extent.of(like)
    require(len(shape) >= 2, f"the shape {list(shape)} has no diagonal: it needs at least 2 dimensions")
    require(len(shape) == 2 or len(set(shape)) == 1, f"beyond 2 dimensions all sizes must be equal, not {list(shape)}")
    y = context.empty(shape, _constant_type(like, value, dtype))
    y.fill(_constant(None, y.dtype))
    step = sum(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    y.reshape(-1)[: step * min(shape) : step].fill(_constant(value, y.dtype))
    return y


def _shaped(elements: Array, shape: Shape) -> Array:
    count = math.prod(shape)
    require(elements.size == count, f"'values' has {elements.size} elements, but the shape {list(shape)} holds {count}")
    return elements.reshape(shape)


def _stored(array: Array, context: Context) -> Array:
    y = context.empty(array.shape, array.dtype)
    y[...] = namespace(y).asarray(array)
    return y


def _declare_given(name: str, own_type: DTypeLike, doc: str, *, obeys_dtype: bool = False) -> Operator:
    def given(like: Array | None = None, *, extent: Block, values: Any, dtype: int | None, context: Context) -> Array:
        elements = as_elements(values, dtype_of(dtype) if obeys_dtype and dtype is not None else own_type, "values")
        whole = _shaped(elements, extent.whole(like))
        return whole[extent.rows(like).start : extent.rows(like).stop] if extent.row_range else whole

    # The rule returns the real values, so that inference can follow a shape that is given this way.
    @operator(name, shape=given, from_shapes=(0,), **FILL)
    def fill(
        like: Array | None = None, *, extent: Block, values: Any = (), dtype: int | None = None, context: Context
    ) -> Array:
        return _stored(given(like, extent=extent, values=values, dtype=dtype, context=context), context)

    fill.kernel.__doc__ = f"A tensor of the listed `values`, {doc}."
    return fill


_declare_given("GivenTensorFill", np.float32, "in float32 unless `dtype` says otherwise", obeys_dtype=True)
_declare_given("GivenTensorDoubleFill", np.float64, "in float64")
_declare_given("GivenTensorBoolFill", bool, "as bools")
_declare_given("GivenTensorInt16Fill", np.int16, "in int16")
_declare_given("GivenTensorIntFill", np.int32, "in int32")
_declare_given("GivenTensorInt64Fill", np.int64, "in int64")
_declare_given("GivenTensorStringFill", object, "which are strings")


@operator("GivenTensorByteStringToUInt8Fill", shape=filled_with(np.uint8), ignores=("dtype",), **FILL)
def byte_string_fill(like: Array | None = None, *, extent: Extent, values: Any, context: Context) -> Array:
    """A uint8 tensor of the bytes of the one string in `values`."""
    strings = as_elements(values, object, "values")
    require(strings.size == 1, f"the argument 'values' holds {strings.size} strings, but must hold one")
    return _stored(_shaped(np.frombuffer(strings[0], np.uint8), extent.of(like)), context)


@operator("RangeFill", shape=filled_with(np.float32), **FILL)
def range_fill(like: Array | None = None, *, extent: Extent, context: Context) -> Array:
    """0, 1, 2, ... in row-major order, as float32."""
    y = context.empty(extent.of(like), np.float32)
    y.reshape(-1)[...] = context.xp.arange(y.size)
    return y


def _whole(number: Any) -> int:
    return int(number) if number.dtype.kind == "f" else number.item()


@operator("Range", sized_by=(0, 1, 2), host_inputs=(0, 1, 2))
def range_(first: Number, stop: Number | None = None, step: Number | None = None, *, context: Context) -> Array:
    """Evenly spaced numbers, from the inputs (stop), (start, stop) or (start, stop, step)."""
    given = [bound for bound in (first, stop, step) if bound is not None]
    for bound in given:
        check_size(bound, 1)
        require(np.isfinite(to_host(bound)).all(), "must be finite", bound)
    bounds, one = [to_host(bound).ravel()[0] for bound in given], first.dtype.type(1)
    start, end, stride = [first.dtype.type(0), *bounds, one] if stop is None else [*bounds, one][:3]
    require(stride != 0, "is the step, and must not be 0", step)
    if first.dtype.kind == "f":
        count = math.ceil((end - start) / stride)
    else:
        count = -((_whole(start) - _whole(end)) // _whole(stride))
    y = context.empty((max(count, 0),), first.dtype)
    y[...] = context.xp.arange(y.size).astype(y.dtype) * stride + start
    return y


@operator("RangeGradient", outputs=(1, 2), host_inputs=(1, 2), host_outputs=(0, 1))
def range_gradient(dy: Array, start: Number, step: Number | None = None, *, context: Context) -> tuple[Array, Array]:
    """The gradients of the start and the step. The stop only decides how many numbers there are."""
    like = start if step is None else step
    slope = (dy * context.xp.arange(dy.size)).sum()
    return dy.sum().astype(start.dtype).reshape(start.shape), slope.astype(like.dtype).reshape(like.shape)


@range_.gradient
def _(g: Gradient) -> None:
    if len(g.inputs) > 1:
        g.emit(range_gradient, [g.of_output(), *map(g.shape_of, g.inputs[::2])], [*map(g.of, g.inputs[::2])])
