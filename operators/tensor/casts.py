"""Changes of element type."""

from typing import Any

import numpy as np

from operators import Array, BadInput, Gradient, Real, operator
from operators.core.arrays import to_host
from operators.core.checks import require
from operators.core.makers import applying
from operators.core.tensor_protos import dtype_of
from operators.proto.caffe2_pb2 import TensorProto


def _data_type(given: Any) -> int:
    """TensorProto's number for a type that is given by that number or by name."""
    if isinstance(given, int):
        return given
    names = TensorProto.DataType.keys()
    if isinstance(given, bytes) and given.decode(errors="replace").upper() in names:
        return TensorProto.DataType.Value(given.decode().upper())
    raise BadInput(f"{given!r:.40} is not a data type: use a number of core.DataType, or its name")


def as_text(x: Array, float_format: bytes) -> Array:
    """Each number as a string. Bools are 0 and 1."""
    form = float_format if x.dtype.kind == "f" else b"%d"
    return np.array([form % number for number in to_host(x).ravel().tolist()], object).reshape(x.shape)


@operator("Cast")
def cast(x: Array, *, to: Any = TensorProto.FLOAT, from_type: Any = None) -> Array:
    """X in the type `to`. `from_type` may state X's own type, which Caffe2's gradient needs."""
    dtype = dtype_of(_data_type(to))
    if dtype == x.dtype:
        return x
    require(x.dtype.kind != "O", "holds strings, which cannot be cast to numbers", x)
    return as_text(x, b"%f") if dtype.kind == "O" else x.astype(dtype)


@operator("CastGradient")
def cast_gradient(dy: Real, x: Array) -> Array:
    """The gradient in X's type; or in float32 if X holds bools, which cannot be added up."""
    return dy.astype(np.float32 if x.dtype == bool else x.dtype, copy=False)


@cast.gradient
def _(g: Gradient) -> None:
    (x,), to, from_type = g.inputs, _data_type(g.settings["to"]), g.settings["from_type"]
    if dtype_of(to).kind != "f":  # rounding is flat
        return
    if from_type is None:
        g.emit(cast_gradient, [g.of_output(), g.shape_of(x)], [g.of(x)])
    else:
        g.emit(cast, [g.of_output()], [g.of(x)], to=_data_type(from_type), from_type=to)


@operator("FloatToHalf")
def float_to_half(x: Real, *, clip: bool = False) -> Array:
    """X rounded to float16. With `clip`, what is too large becomes the largest finite value."""
    largest = float(np.finfo(np.float16).max)
    return (np.clip(x, -largest, largest) if clip else x).astype(np.float16)


@operator("HalfToFloat")
def half_to_float(x: Real) -> Array:
    """A float16 X in float32."""
    require(x.dtype == np.float16, f"is {x.dtype}, but must be float16", x)
    return x.astype(np.float32)


float_to_half.gradient(applying(half_to_float))
half_to_float.gradient(applying(float_to_half))
