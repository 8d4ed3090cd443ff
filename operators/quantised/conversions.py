"""Into Caffe2's Int8 tensors, and out of them."""

import math
from typing import Any

import numpy as np

from operators import AnyReal, Array, BadInput, Ints
from operators.core.arrays import describe
from operators.core.checks import require
from operators.core.int8 import QuantisedTensor
from operators.quantised.grids import Output, codes_of, int8_operator
from operators.tensor.fills import as_elements


@int8_operator("Quantize", ignores=("order",))
def quantise(x: AnyReal, *, output: Output) -> QuantisedTensor:
    """The nearest uint8 codes, which stand for `(code - Y_zero_point) * Y_scale`."""
    return output.of(x.astype(np.float32, copy=False))


@int8_operator("Dequantize", ignores=("order", "Y_scale", "Y_zero_point"))
def dequantise(x: object) -> Array:
    """The float32 values of an Int8 tensor."""
    if not isinstance(x, QuantisedTensor):
        raise BadInput(f"is {describe(x)}, but must be an Int8 tensor", x)
    return x.values()


def _given(codes: Array, shape: Ints, output: Output) -> QuantisedTensor:
    fits = min(shape, default=0) >= 0 and codes.size == math.prod(shape)
    require(fits, f"'values' has {codes.size} elements, which do not fit the shape {list(shape)}")
    return QuantisedTensor(codes.reshape(shape).copy(), output.grid(codes.dtype)).frozen()


@int8_operator("GivenTensorFill")
def given_codes(*, values: Any = b"", shape: Ints = (), output: Output) -> QuantisedTensor:
    """An Int8 tensor whose codes are the bytes of the string `values`."""
    require(isinstance(values, bytes), "the argument 'values' must be one string of bytes")
    return _given(np.frombuffer(values, np.uint8), shape, output)


@int8_operator("GivenIntTensorFill")
def given_bias(*, values: Any = (), shape: Ints = (), output: Output) -> QuantisedTensor:
    """An Int8 tensor of the listed int32 `values`, for a bias."""
    return _given(as_elements(values, np.int32, "values"), shape, output)


def as_weights(w: Any) -> QuantisedTensor:
    """Float weights are quantised over their whole range."""
    if getattr(w, "dtype", None) == np.float32:
        return Output(engine="DNNLOWP").of(w)
    codes_of(w)
    return w


@int8_operator("FCPackWeight", ignores=("axis_w", "in_scale", "save_unpacked_weights"))
def pack_weights(w: object, b: object = None, *, quantize_channelwise: bool = False) -> QuantisedTensor:
    """Int8FC's weights, from an Int8 tensor or from floats. The bias is not kept: give it to Int8FC."""
    require(not quantize_channelwise, "'quantize_channelwise' is not supported")
    weights = as_weights(w)
    return QuantisedTensor(np.array(weights.codes), weights.grid).frozen()
