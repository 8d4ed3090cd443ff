"""Convolution and its transpose."""

from typing import Any

from netbuilder.onnx.importing.integer_layers import can_multiply_codes, multiply_codes
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from netbuilder.onnx.importing.rules.elementwise import extreme
from operators.vision.window import LegacyPad


def _window(n: Node, weights: Value) -> dict[str, Any]:
    sizes = (weights.shape or ())[2:]
    kernel = n["kernel_shape"] or (sizes if sizes and None not in sizes else None)
    return {"kernels": kernel, **n.attributes("strides dilations group")}


def _per_axis(n: Node, name: str, rank: int, default: int) -> Value:
    return n.constant(n[name] or [default] * rank)


def _extent(n: Node, weights: Value, rank: int) -> Value:
    return n.Add(n.Mul(n.Sub(n.sizes(weights, range(2, rank + 2)), 1), _per_axis(n, "dilations", rank, 1)), 1)


def _padded(n: Node, x: Value, before: Value, after: Value, rank: int) -> Value:
    return n.ONNXPad(x, n.Concat(before, after, axis=0), n.constant(range(2, rank + 2)))


def _padded_same_lower(n: Node, x: Value, weights: Value) -> Value:
    rank = n.rank_of(weights) - 2
    covered = n.Add(n.ONNXMod(n.Sub(n.sizes(x, range(2, rank + 2)), 1), _per_axis(n, "strides", rank, 1)), 1)
    total = extreme(n, "Max", n.Sub(_extent(n, weights, rank), covered), 0)
    half = n.Div(total, 2)
    return _padded(n, x, n.Sub(total, half), half, rank)


def _convolved(n: Node, x: Value, weights: Value, *bias: Value) -> Value:
    window, auto_pad = _window(n, weights), n["auto_pad"]
    if auto_pad == "SAME_LOWER":
        return n.Conv(_padded_same_lower(n, x, weights), weights, *bias, **window)
    if auto_pad == "SAME_UPPER":
        return n.Conv(x, weights, *bias, legacy_pad=LegacyPad.SAME, **window)
    return n.Conv(x, weights, *bias, pads=None if auto_pad == "VALID" else n["pads"], **window)


def integer_window_of(n: Node, weights: Value) -> dict[str, Any]:
    """The arguments of ONNXConvInteger and ONNXQLinearConv, which pad with the zero point."""
    if n["auto_pad"].startswith("SAME"):
        return _window(n, weights) | {"legacy_pad": LegacyPad.SAME, "pads_first": "LOWER" in n["auto_pad"] or None}
    return _window(n, weights) | {"pads": None if n["auto_pad"] == "VALID" else n["pads"]}


@rule("Conv")
def conv(n: Node) -> Value:
    x, weights, *bias = n.operands
    if not can_multiply_codes(x, weights, 0, rank=None):
        return _convolved(n, *n.operands)
    y = multiply_codes(n, "ONNXConvInteger", x, weights, 1, **integer_window_of(n, weights))
    return n.Add(y, *bias, broadcast=1, axis=1) if bias else y


def _crops(n: Node, full: Value, weights: Value, rank: int) -> tuple[Value, Value]:
    """How much to take from each side of the full result. A negative amount adds zeros."""
    extra = _per_axis(n, "output_padding", rank, 0)
    if n["output_shape"]:
        total = n.Sub(n.Add(n.sizes(full, range(2, rank + 2)), extra), n.constant(n["output_shape"][-rank:]))
    elif n["auto_pad"].startswith("SAME"):
        total = n.Sub(n.Add(_extent(n, weights, rank), extra), _per_axis(n, "strides", rank, 1))
    else:
        pads = n["pads"] or [0] * 2 * rank
        return n.constant(pads[:rank]), n.Sub(n.constant(pads[rank:]), extra)
    before = extreme(n, "Max", n.Div(total if n["auto_pad"] == "SAME_UPPER" else n.Add(total, 1), 2), 0)
    return before, n.Sub(n.Sub(total, before), extra)


@rule("ConvTranspose")
def conv_transpose(n: Node) -> Value:
    x, weights, *bias = n.operands
    window, extra = _window(n, weights), n["output_padding"] or []
    fits = all(adj < stride for adj, stride in zip(extra, n["strides"] or [1] * len(extra)))
    if fits and not n["output_shape"] and not n["auto_pad"].startswith("SAME"):
        return n.ConvTranspose(x, weights, *bias, pads=n["pads"], adjs=extra or None, **window)
    rank, full = n.rank_of(weights) - 2, n.ConvTranspose(x, weights, **window)
    before, after = _crops(n, full, weights, rank)
    y = _padded(n, full, n.Negative(before), n.Negative(after), rank)
    return n.Add(y, *bias, broadcast=1, axis=1) if bias else y


@rule("Col2Im")
def col_to_im(n: Node) -> Value:
    places, shape = n.emit("ONNXPatchPlaces", *n.operands, **n.attributes("strides dilations pads"))
    y = n.ONNXPut(n.Expand(n.constant(0, n.x.elem_type), shape), n.x, places, reduction="add")
    pads = n["pads"] or []
    if not any(pads):
        return y
    return n.ONNXPad(y, n.constant([-pad for pad in pads]), n.constant(range(2, len(pads) // 2 + 2)))
