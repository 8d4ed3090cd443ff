"""Caffe2's Int8 layers with weights. Their sums are exact."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, BadInput
from operators.core.arrays import as_matrix, canonical_axis, describe, namespace
from operators.core.checks import require
from operators.core.image_layout import channels_first, in_order
from operators.core.int8 import QuantisedTensor
from operators.core.primitives import multiply_add
from operators.quantised.conversions import as_weights
from operators.quantised.grids import Output, codes_of, int8_operator
from operators.quantised.integers import integer_convolve, integer_matmul
from operators.vision.convolution import ENGINE_HINTS, conv_geometry
from operators.vision.transposed import TransposedWindow, transposed_geometry
from operators.vision.window import Window


@dataclass(frozen=True)
class LayerOutput(Output):
    dequantize_output: bool = False

    def of_sums(self, sums: Array, x: Any, w: Any, b: Any, axis: int, relu: bool = False) -> Any:
        """As in Caffe2, an Int8 bias counts in the steps of the sums, whatever scale it states."""
        scale, beside = x.grid.scale * w.grid.scale, (-1, *[1] * (sums.ndim - 1 - axis % sums.ndim))
        if b is not None:
            if getattr(b, "dtype", None) != (np.int32 if isinstance(b, QuantisedTensor) else np.float32):
                raise BadInput(f"is {describe(b)}, but a bias must be float32, or an Int8 tensor of int32", b)
            require(b.size == sums.shape[axis], f"has {b.size} elements, but must have {sums.shape[axis]}", b)
        steps = sums.astype(np.float32)
        if isinstance(b, QuantisedTensor):
            steps = steps + b.codes.astype(np.float32).reshape(beside)
        elif b is not None:
            steps, scale = multiply_add(steps, namespace(steps).full((), scale, np.float32), b.reshape(beside)), 1
        if self.dequantize_output:
            return (np.maximum(steps, 0) if relu else steps) * scale
        return self.of(steps, scale, relu)


@int8_operator("FC", ignores=("order",))
def fully_connected(x: Any, w: Any, b: Any, *, axis: int = 1, axis_w: int = 1, output: LayerOutput) -> Any:
    """FC of Int8 tensors."""
    codes, w = codes_of(x), as_weights(w)
    samples, weights = (
        as_matrix(codes, canonical_axis(axis, codes)),
        as_matrix(w.codes, canonical_axis(axis_w, w.codes)),
    )
    features, taken = samples.shape[1], weights.shape[1]
    require(features == taken, f"has {features} features in a sample, but the weights take {taken}", x)
    sums = integer_matmul(samples, x.grid.zero_point, weights.T, w.grid.zero_point)
    return output.of_sums(sums.reshape(*codes.shape[:axis], weights.shape[0]), x, w, b, -1)


def _channel_axis(order: str) -> int:
    return -1 if order.upper() == "NHWC" else 1


def _declare_conv(relu: bool) -> None:
    def conv(x: Any, w: Any, b: Any = None, *, window: Window, group: int = 1, output: LayerOutput) -> Any:
        codes, w, order = codes_of(x), as_weights(w), window.order
        geometry = conv_geometry(codes, w.codes, None, window, group)
        image, filters = channels_first(codes, order), channels_first(w.codes, order)
        sums = integer_convolve(image, x.grid.zero_point, filters, w.grid.zero_point, geometry, group)
        return output.of_sums(in_order(sums, order), x, w, b, _channel_axis(order), relu)

    conv.__doc__ = f"Conv{' and Relu' * relu} of Int8 tensors."
    int8_operator("Conv" + "Relu" * relu, ignores=ENGINE_HINTS)(conv)


_declare_conv(relu=False)
_declare_conv(relu=True)


@int8_operator("ConvTranspose", ignores=ENGINE_HINTS)
def conv_transpose(
    x: Any, w: Any, b: Any = None, *, window: TransposedWindow, group: int = 1, output: LayerOutput
) -> Any:
    """ConvTranspose of Int8 tensors, in one group."""
    require(group == 1, f"the argument 'group' is {group}, but only 1 is supported")
    codes, w, order = codes_of(x), as_weights(w), window.order
    geometry = transposed_geometry(codes, w.codes, None, window, group)[0]
    pixels, filters = (np.moveaxis(channels_first(each, order), 1, -1) for each in (codes, w.codes))
    sums = integer_matmul(as_matrix(pixels, -1), x.grid.zero_point, as_matrix(filters), w.grid.zero_point)
    images, outputs, rank = codes.shape[0], filters.shape[-1], len(geometry.kernel)
    columns = sums.reshape(images, *geometry.output, math.prod(geometry.kernel), outputs)
    padded = geometry.blank(sums, (images, outputs))
    geometry.fold(columns.transpose(0, rank + 1, rank + 2, *range(1, rank + 1)), padded)
    return output.of_sums(in_order(geometry.crop(padded), order), x, w, b, _channel_axis(order))
