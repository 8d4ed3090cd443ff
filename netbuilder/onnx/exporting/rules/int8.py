"""Caffe2's Int8 operators. Layers become integer products, and the rest stands between Dequantize and Quantize."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, clip
from netbuilder.onnx.exporting.rules import all_rules, rule, windows
from netbuilder.onnx.exporting.rules.windows import channels_first, filter_attributes, in_order
from netbuilder.onnx.exporting.tracing import Unsupported, Value, emit, emit_many, held
from operators.core.arrays import placeholder
from operators.core.int8 import Grid
from operators.core.types import Ints
from operators.quantised.conversions import as_weights
from operators.quantised.grids import Output
from operators.quantised.layers import LayerOutput
from operators.quantised.moves import Int8Seam, Span
from operators.vision.regions import SampledBins
from operators.vision.window import Window


def _as(name: str, *inputs: Value, **keywords: Any) -> Value:
    """The first output of the float operator of that name."""
    return all_rules()[name](inputs, keywords, 1)[0]


def _on(codes: Value, grid: tuple[Any, Any] | None) -> Value:
    codes = codes if codes.known is None else Value(codes.dtype, codes.shape, codes.known)  # equal constants are shared
    codes.grid = grid
    return codes


def _parameters(grid: tuple[Any, Any] | None) -> tuple[Value, Value]:
    if grid is None:
        raise Unsupported("its input is no Int8 tensor, or has come out of a branch or a loop")
    return cast(grid[0], np.float32), cast(grid[1], np.uint8)


def _values(x: Value) -> Value:
    if x.dtype == np.int32 and x.grid is not None:
        return (cast(x, np.float32) - x.grid[1]) * x.grid[0]
    return emit("DequantizeLinear", x, *_parameters(x.grid))


def _rounded(y: Value, output: Output, relu: bool = False) -> Value:
    y = emit("Relu", y) if output.rectifies(relu) else y
    if output.depends_on_values:
        codes, scale, zero = emit_many("DynamicQuantizeLinear", 3, y)
        return _on(codes, (scale, zero))
    return _on(emit("QuantizeLinear", y, *_parameters(grid := output.fixed_grid(relu))), grid)


def _like(x: Value, codes: Value, output: Output) -> Value:
    _parameters(x.grid)
    stays = output.Y_scale is None or (isinstance(x.grid, Grid) and x.grid == output.grid())
    return _on(codes, x.grid) if stays else _rounded(_values(_on(codes, x.grid)), output)


rule("Int8Quantize")(lambda x, output: _rounded(cast(x, np.float32), output))
rule("Int8Dequantize")(_values)


def _weights(w: Value) -> Any:
    if w.grid is None and w.known is None:
        raise Unsupported("float weights must be constants")
    return w if w.grid is not None else held(as_weights(w.known))


def _step(x: Value, w: Value) -> Value:
    return _parameters(x.grid)[0] * _parameters(w.grid)[0]


def _bias(b: Value, step: Value) -> Value:
    return t.flat(b if b.grid is None else cast(b, np.float32) * step)


def _finished(y: Value, output: LayerOutput, relu: bool = False) -> Value:
    if output.dequantize_output:
        return emit("Relu", y) if relu else y
    return _rounded(y, output, relu)


@rule("Int8FC", weights=(1, 2), by_sample=True)
def fully_connected(x: Value, w: Value, b: Value, *, axis: int, axis_w: int, output: LayerOutput) -> Value:
    w = _weights(w)
    zeros, step = (_parameters(each.grid)[1] for each in (x, w)), _step(x, w)
    sums = emit("MatMulInteger", t.matrix(x, axis), t.transpose(t.matrix(w, axis_w), 1, 0), *zeros)
    y = emit("Cast", sums, to=TensorProto.FLOAT) * step + _bias(b, step)
    return _finished(t.reshape(y, [*x.dims[:axis], y.dim(1)]), output)


def _rectified(codes: Value, grid: Any) -> Value:
    return clip(codes, _parameters(grid)[1], 255)


def _conv(relu: bool, x: Value, w: Value, *bias: Value, window: Window, group: int, output: LayerOutput) -> Value:
    w = _weights(w)
    image, filters = channels_first(x, window.order), channels_first(w, window.order)
    attributes: dict[str, Any] = filter_attributes(image, filters, window) | {"group": group}
    if output.dequantize_output or output.depends_on_values or any(b.grid is None for b in bias):
        sums = emit("ConvInteger", image, filters, *(_parameters(each.grid)[1] for each in (x, w)), **attributes)
        y = cast(sums, np.float32) * _step(x, w)
        y = y + t.along(_bias(bias[0], _step(x, w)), y, 1) if bias else y
        return _finished(in_order(y, window.order), output, relu)
    grid = output.fixed_grid(relu)
    factors = image, *_parameters(x.grid), filters, *_parameters(w.grid)
    codes = emit("QLinearConv", *factors, *_parameters(grid), *map(t.flat, bias), **attributes)
    codes = _rectified(codes, grid) if output.rectifies(relu) and grid.zero_point else codes
    return _on(in_order(codes, window.order), grid)


@rule("Int8ConvTranspose", weights=(1, 2))
def conv_transpose(x: Value, w: Value, *bias: Value, window: Any, group: int, output: LayerOutput) -> Value:
    w = _weights(w)
    inputs = _values(x), _values(w), *(_bias(b, _step(x, w)) for b in bias)
    return _finished(windows.conv_transpose(*inputs, window=window, group=group), output)


def _total(relu: bool, *parts: Value, output: Output) -> Value:
    return _rounded(functools.reduce(np.add, map(_values, parts)), output, relu)


def _average_pool(relu: bool, x: Value, *, window: Window, count_include_pad: bool | None, output: Output) -> Value:
    counts_padding = output.counts_padding(count_include_pad)
    return _rounded(windows.average_pool(_values(x), window=window, count_include_pad=counts_padding), output, relu)


def _max_pool(relu: bool, x: Value, *, window: Window, output: Output) -> Value:
    largest = emit("QuantizeLinear", windows.max_pool(_values(x), window=window), *_parameters(x.grid))
    return _like(x, _rectified(largest, x.grid) if relu else largest, output)


_WITH_RELU: dict[str, Any] = {"Sum": _total, "Add": _total, "AveragePool": _average_pool, "MaxPool": _max_pool}
for _name, _function in _WITH_RELU.items():
    rule(f"Int8{_name}")(functools.partial(_function, False))
    rule(f"Int8{_name}Relu")(functools.partial(_function, True))
rule("Int8Conv", weights=(1, 2))(functools.partial(_conv, False))
rule("Int8ConvRelu", weights=(1, 2))(functools.partial(_conv, True))

rule("Int8LeakyRelu")(lambda x, alpha, output: _rounded(emit("LeakyRelu", _values(x), alpha=alpha), output))
rule("Int8Sigmoid")(lambda x, output: _rounded(emit("Sigmoid", _values(x)), output))
rule("Int8Softmax", by_sample=True)(lambda x, axis, output: _rounded(_as("Softmax", _values(x), axis=axis), output))
rule("Int8Relu")(lambda x, output: _like(x, _rectified(x, x.grid), output))
rule("Int8Flatten")(lambda x, axis, output: _like(x, t.matrix(x, axis), output))
rule("Int8Transpose")(lambda x, axes, output: _like(x, _as("Transpose", x, axes=axes), output))


@rule("Int8RoIAlign")
def roi_align(x: Value, rois: Value, *, bins: SampledBins, output: Output) -> Value:
    return _rounded(_as("RoIAlign", _values(x), cast(rois, np.float32), bins=bins), output)


@rule("Int8ChannelShuffle")
def channel_shuffle(x: Value, *, group: int, order: str, output: Output) -> Value:
    image = channels_first(x, order)
    groups = t.reshape(image, [image.dim(0), group, image.dim(1) // group, *image.dims[2:]])
    return _like(x, in_order(t.like(t.move_axis(groups, 1, 2), image), order), output)


@rule("Int8Reshape")
def reshape(x: Value, *sizes: Value, shape: Ints | None, output: Output) -> Sequence[Value]:
    codes, old_shape = all_rules()["Reshape"]([x, *sizes], {"shape": shape}, 2)
    return _like(x, codes, output), old_shape


@rule("Int8Slice")
def slice_(x: Value, *bounds: Value, span: Span, output: Output) -> Value:
    return _like(x, _as("Slice", x, *bounds, **span.of(placeholder((0,) * x.ndim, x.dtype))), output)


@rule("Int8Concat")
def concat(*parts: Value, seam: Int8Seam, output: Output) -> Sequence[Value]:
    grid = parts[0].grid if output.Y_scale is None else output.grid()

    def regraded(x: Value) -> Value:
        is_alike = x.grid is grid or (isinstance(x.grid, Grid) and isinstance(grid, Grid) and x.grid == grid)
        return x if is_alike else emit("QuantizeLinear", _values(x), *_parameters(grid))

    keywords = {"seam": seam.as_seam(), "sparse_part": ""}
    codes, sizes = all_rules()["Concat"](list(map(regraded, parts)), keywords, 2)
    return _on(codes, grid), sizes


@rule("Int8ResizeNearest")
def resize_nearest(
    x: Value, *, height_scale: float, width_scale: float, output_size: Ints, order: str, output: Output
) -> Value:
    if not output_size:
        y = _as("ResizeNearest", _values(x), height_scale=height_scale, width_scale=width_scale, order=order)
        return _like(x, emit("QuantizeLinear", y, *_parameters(x.grid)), output)
    image = channels_first(x, order)
    for axis, size in enumerate(output_size, 2):
        image = t.take(image, t.arange(size) * image.dim(axis) // size, axis)
    return _like(x, in_order(image, order), output)
