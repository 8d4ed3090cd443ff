"""A layer whose input and weights both come from DequantizeLinear multiplies their codes, and scales the sums."""

from typing import Any

from onnx import TensorProto

from netbuilder.onnx.importing.element_types import FLOAT, INT32, UINT8
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value

BYTES = (UINT8, TensorProto.INT8)
_MOST_TERMS = 2**31 // 255**2  # more could overflow


def _is_single(value: Value) -> bool:
    return value.shape in ((), (1,))


def can_multiply_codes(x: Value, weights: Value, axis: int, rank: int | None = 2) -> bool:
    """`axis` is that of the weights' outputs, along which alone the scale may vary."""
    if x.coded is None or weights.coded is None or (codes := weights.coded.codes.array) is None:
        return False
    if codes.size == 0 or codes.ndim < 2 or rank not in (None, codes.ndim):
        return False
    by_outputs = _is_single(weights.coded.scale) or weights.coded.axis % codes.ndim == axis
    return by_outputs and _is_single(x.coded.scale) and codes.size // codes.shape[axis] <= _MOST_TERMS


def multiply_codes(n: Node, kind: str, x: Value, weights: Value, axis: int, flips: bool = False, **more: Any) -> Value:
    """`axis` is that of the result's outputs. The weights are transposed if it `flips`."""
    assert x.coded is not None and weights.coded is not None
    zeros = (own.zero or n.constant(0, own.codes.elem_type) for own in (x.coded, weights.coded))
    right = n.Transpose(weights.coded.codes) if flips else weights.coded.codes
    sums = n.typed(n.first(kind, x.coded.codes, right, *zeros, **more), INT32)
    return n.typed(n.ONNXDequantizeLinear(sums, n.Mul(weights.coded.scale, x.coded.scale), axis=axis), FLOAT)
