"""Changes of element type."""

import math
from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto

from netbuilder.onnx.importing.element_types import DOUBLE, INT32, carrier, declared_dtype, is_narrow
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from operators.core.checks import require


def _float_format(dtype: np.dtype[Any], saturate: bool) -> dict[str, Any]:
    """ONNXNarrowFloat's arguments. What a format does with special values is seen by converting some."""
    limits = ml_dtypes.finfo(dtype)
    infinity, nan, zero = np.array([math.inf, math.nan, -0.0], np.float32).astype(dtype).astype(np.float32).tolist()
    return {
        "mantissa_bits": limits.nmant,
        "least_exponent": limits.minexp,
        "largest": float(limits.max),
        "overflow": float(limits.max) if saturate and dtype.name.startswith("float8") else infinity,
        "signed_zero": math.copysign(1, zero) < 0,
        "has_nan": math.isnan(nan),
    }


def converted(n: Node, x: Value, elem_type: int) -> Value:
    """X in any type, with the rounding that the node's attributes ask for."""
    if x.elem_type == elem_type or not is_narrow(elem_type):
        y = n.cast(x, elem_type)
        return n.typed(n.Copy(y), elem_type) if y.elem_type != elem_type else y
    dtype, saturate = declared_dtype(elem_type), n["saturate"] != 0
    if carrier(elem_type).kind != "f":
        limits = ml_dtypes.iinfo(dtype)
        if x.kind == "f":  # undefined beyond the range, where ONNX's reference gives 0
            x = n.ONNXWhere(x, 0, n.And(n.GT(x, limits.min - 1), n.LT(x, limits.max + 1)))
        y = n.Add(n.ONNXMod(n.Sub(n.cast(x, INT32), limits.min), limits.max - limits.min + 1), limits.min)
    elif dtype.name == "float8_e8m0fnu":
        y = n.ONNXPowerOfTwo(n.cast(x, DOUBLE), round_mode=n["round_mode"], saturate=saturate)
    else:
        y = n.ONNXNarrowFloat(n.cast(x, DOUBLE), **_float_format(dtype, saturate))
    return n.typed(n.cast(y, elem_type), elem_type)


@rule("Cast CastLike")
def cast(n: Node) -> Value:
    to = n.operands[1].elem_type if n.op_type == "CastLike" else n["to"]
    if isinstance(to, str):
        require(to in TensorProto.DataType.keys(), f"the element type {to} is not known")  # noqa: SIM118
        to = TensorProto.DataType.Value(to)
    return converted(n, n.x, to)


@rule("BitCast")
def bit_cast(n: Node) -> Value:
    require(not (is_narrow(n["to"]) or is_narrow(n.x.elem_type)), "it is supported only between numpy's own types")
    return n.ONNXBitCast(n.x, to=carrier(n["to"]).name)
