"""ONNX's quantised operators. Their scales and zero points are tensors, with one element or one for each channel."""

import dataclasses
from typing import Any

import numpy as np

from operators import AnyReal, Array, Gradient, Index, Real, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_rank, check_size, require
from operators.core.image_layout import per_channel
from operators.interchange.shapes import spread
from operators.math.broadcasting import sum_to
from operators.math.products import Batching
from operators.quantised.integers import check_codes, integer_convolve, integer_matmul, rounded
from operators.vision.convolution import conv_geometry
from operators.vision.window import Geometry, Window


def _floats(values: Array, like: Array, axis: int) -> Array:
    return spread(values, like, axis=axis).astype(np.float32, copy=False)


@operator("ONNXQuantizeLinear", flat=True)
def quantise(x: Real, scale: Real, zero: Index, *, axis: int = 1) -> Array:
    """The nearest 8-bit codes, in the type of the zero point."""
    check_codes(zero)
    return rounded(x.astype(np.float32, copy=False) / _floats(scale, x, axis), _floats(zero, x, axis), zero.dtype)


def _steps(codes: Array, zero: Array | None, axis: int) -> Array:
    return (codes if zero is None else codes.astype(np.int32) - spread(zero, codes, axis=axis)).astype(np.float32)


@operator("ONNXDequantizeLinear")
def dequantise(codes: Index, scale: AnyReal, zero: Index | None = None, *, axis: int = 1) -> Array:
    """The float32 values that integer codes stand for."""
    return _steps(codes, zero, axis) * _floats(scale, codes, axis)


@operator("ONNXDequantizeLinearGradient")
def scale_gradient(dy: AnyReal, codes: Index, scale: AnyReal, zero: Index | None = None, *, axis: int = 1) -> Array:
    """The gradient of ONNXDequantizeLinear's scale."""
    sums = sum_to(dy * _steps(codes, zero, axis), spread(scale, codes, axis=axis).shape)
    return sums.reshape(scale.shape).astype(scale.dtype)


@dequantise.gradient
def _(g: Gradient) -> None:
    g.emit(scale_gradient, [g.of_output(), *g.inputs], [g.of(g.inputs[1])])


@operator("ONNXDynamicQuantizeLinear", outputs=3, flat=True)
def quantise_by_range(x: AnyReal) -> tuple[Array, Array, Array]:
    """uint8 codes, with the scale and the zero point that cover the range of X and 0."""
    values = x.astype(np.float32, copy=False)
    low, high = (np.minimum(values.min(), 0), np.maximum(values.max(), 0)) if x.size else (values.sum(),) * 2
    scale = np.where(low == high, np.float32(1), (high - low) / np.float32(255))
    zero = np.clip(np.rint(-low / scale), 0, 255)
    return rounded(values / scale, zero), scale, zero.astype(np.uint8)


def _beside(values: Array | None, matrices: Array, axis: int) -> Any:
    """A scale or a zero point for the rows (-2) or the columns (-1) of a stack of matrices."""
    if values is None or values.ndim < 2 or values.size == 1:
        return 0 if values is None else spread(values, matrices, axis=axis)
    wanted = list(matrices.shape[-values.ndim :])
    wanted[-3 - axis] = 1
    fits = values.ndim <= matrices.ndim and all(size in (1, whole) for size, whole in zip(values.shape, wanted))
    require(fits, f"has shape {list(values.shape)}, which does not broadcast to {wanted}", values)
    return values


def _check_zero_points(*pairs: tuple[Array, Array | None]) -> None:
    for codes, zero in pairs:
        check_codes(codes)
        require(zero is None or zero.dtype == codes.dtype, f"must be {codes.dtype}, like its codes", zero)


def _product_shape(a: Array, b: Array) -> tuple[int, ...]:
    *batch, rows, columns = Batching(broadcast=True).factors(a, b)[2]
    return (*batch, *[rows] * (a.ndim > 1), *[columns] * (b.ndim > 1))


def _multiplied(a: Array, a_zero: Array | None, b: Array, b_zero: Array | None) -> Array:
    """A stack of matrices, even from vectors."""
    _check_zero_points((a, a_zero), (b, b_zero))
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    return integer_matmul(left, _beside(a_zero, left, -2), right, _beside(b_zero, right, -1))


@operator("ONNXMatMulInteger", flat=True, shape=lambda a, b, *_: placeholder(_product_shape(a, b), np.int32))
def mat_mul_integer(a: Index, b: Index, a_zero: Index | None = None, b_zero: Index | None = None) -> Array:
    """(A - a_zero) @ (B - b_zero), exactly, from 8 bits to int32."""
    shape = _product_shape(a, b)
    return _multiplied(a, a_zero, b, b_zero).reshape(shape)


def _requantised(sums: Array, x_scale: Array, w_scale: Array, y_scale: Array, y_zero: Array) -> Array:
    check_codes(y_zero)
    first, second, last, zero = (x.astype(np.float32) for x in (x_scale, w_scale, y_scale, y_zero))
    return rounded(sums.astype(np.float32) * (first * second / last), zero, y_zero.dtype)


@operator("ONNXQLinearMatMul", flat=True, shape=lambda *x: placeholder(_product_shape(x[0], x[3]), x[7].dtype))
def quantised_mat_mul(
    a: Index, a_scale: AnyReal, a_zero: Index, b: Index, b_scale: AnyReal, b_zero: Index, scale: AnyReal, zero: Index
) -> Array:
    """The product of two tensors of 8-bit codes, as codes of the last scale and zero point."""
    shape, y = _product_shape(a, b), _multiplied(a, a_zero, b, b_zero)
    factors = (_beside(x, y, axis) for x, axis in ((a_scale, -2), (b_scale, -1), (scale, -2), (zero, -2)))
    return _requantised(y, *factors).reshape(shape)


def _geometry(x: Array, w: Array, window: Window, group: int, pads_first: bool) -> Geometry:
    require(window.order == "NCHW", f"the argument 'order' is '{window.order}', but must be NCHW")
    found = conv_geometry(x, w, None, window, group)
    return dataclasses.replace(found, before=found.after, after=found.before) if pads_first else found


def _convolution_shape(x: Array, w: Array, *_: Array, window: Window, group: int, pads_first: bool) -> Array:
    return placeholder((x.shape[0], w.shape[0], *_geometry(x, w, window, group, pads_first).output), np.int32)


def _only(values: Array) -> Array:
    check_size(values, 1)
    return values.reshape(())


@operator("ONNXConvInteger", flat=True, shape=_convolution_shape)
def conv_integer(
    x: Index, w: Index, x_zero: Index | None = None, w_zero: Index | None = None,
    *, window: Window, group: int = 1, pads_first: bool = False,
) -> Array:  # fmt: skip
    """Conv of X - x_zero and W - w_zero, exactly, from 8 bits to int32. `pads_first` swaps the two sides' padding."""
    _check_zero_points((x, x_zero), (w, w_zero))
    geometry = _geometry(x, w, window, group, pads_first)
    of_filters = 0 if w_zero is None else spread(w_zero, w, axis=0)
    return integer_convolve(x, 0 if x_zero is None else _only(x_zero), w, of_filters, geometry, group)


def _quantised_convolution_shape(*inputs: Array, **keywords: Any) -> Array:
    return placeholder(_convolution_shape(inputs[0], inputs[3], **keywords).shape, inputs[7].dtype)


@operator("ONNXQLinearConv", flat=True, shape=_quantised_convolution_shape)
def quantised_conv(
    x: Index, x_scale: AnyReal, x_zero: Index, w: Index, w_scale: AnyReal, w_zero: Index,
    scale: AnyReal, zero: Index, bias: Index | None = None,
    *, window: Window, group: int = 1, pads_first: bool = False,
) -> Array:  # fmt: skip
    """ONNXConvInteger and an int32 bias, as codes of the last scale and zero point."""
    y = conv_integer(x, w, x_zero, w_zero, window=window, group=group, pads_first=pads_first)
    if bias is not None:
        check_rank(bias, 1)
        check_size(bias, y.shape[1])
        y = y + per_channel(bias.astype(np.int32, copy=False), y)
    return _requantised(y, _only(x_scale), spread(w_scale, y, axis=1), _only(scale), _only(zero))
