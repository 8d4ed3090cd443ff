"""Pooling."""

from typing import Any

from netbuilder.onnx.importing.element_types import INT64
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from operators.vision.window import LegacyPad

_SLIDING = "kernel_shape strides dilations pads auto_pad ceil_mode"


def _native_window(n: Node) -> dict[str, Any] | None:
    """The arguments of Caffe2's pooling, if it can do the same."""
    kernel, auto_pad = n["kernel_shape"], n["auto_pad"]
    rank = len(kernel)
    pads, strides = n["pads"] or [0] * 2 * rank, n["strides"] or [1] * rank
    if n.x.kind != "f" or max(n["dilations"] or [1]) > 1 or auto_pad == "SAME_LOWER":
        return None
    if any(pad >= size for pad, size in zip(pads, 2 * kernel)):
        return None
    window = {"kernels": kernel, "strides": strides}
    if auto_pad != "NOTSET":
        return window | {"legacy_pad": LegacyPad.SAME if auto_pad == "SAME_UPPER" else None}
    if not n["ceil_mode"]:
        return window | {"pads": pads}
    if pads[:rank] != pads[rank:] or n["count_include_pad"] or any(s > size for s, size in zip(strides, kernel)):
        return None
    return window | {"pads": pads, "legacy_pad": LegacyPad.CAFFE_LEGACY_POOLING}


@rule("MaxPool")
def max_pool(n: Node) -> list[Value]:
    window, places = _native_window(n), n.ONNXMaxPoolPlaces(n.x, **n.attributes(_SLIDING))
    y = n.MaxPool(n.x, **window) if window else n.ONNXTake(n.x, places)
    return [y, n.ONNXMaxPoolPlaces(n.x, column_major=1, **n.attributes(_SLIDING)) if n["storage_order"] else places]


@rule("AveragePool")
def average_pool(n: Node) -> Value:
    if window := _native_window(n):
        return n.AveragePool(n.x, count_include_pad=n["count_include_pad"] or None, **window)
    divisor = "inputs_and_padding" if n["count_include_pad"] else "inputs"
    return n.ONNXSumPool(n.x, divide_by=divisor, **n.attributes(_SLIDING))


@rule("LpPool")
def lp_pool(n: Node) -> Value:
    p = float(n["p"])
    if window := _native_window(n):
        return n.LpPool(n.x, p=p, **window)
    return n.ONNXPow(n.ONNXSumPool(n.Pow(n.Abs(n.x), exponent=p), **n.attributes(_SLIDING)), 1 / p)


@rule("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(n: Node) -> Value:
    p = None if n["p"] is None else float(n["p"])
    return n.first(n.op_type.removeprefix("Global"), n.x, global_pooling=1, p=p)


@rule("MaxUnpool")
def max_unpool(n: Node) -> Value:
    x, places, kernel = n.x, n.operands[1], n["kernel_shape"]
    rank = len(kernel)
    pads, strides = n["pads"] or [0] * 2 * rank, n["strides"] or [1] * rank
    margins = [size - before - after for size, before, after in zip(kernel, pads, pads[rank:])]
    usual = n.Add(n.Mul(n.Sub(n.sizes(x), 1), n.constant([1, 1, *strides])), n.constant([1, 1, *margins]))
    shape = n.input(2) or n.typed(usual, INT64)
    return n.ONNXPut(n.Expand(n.constant(0, x.elem_type), shape), x, places)
