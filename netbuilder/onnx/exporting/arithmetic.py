"""Makes numpy's elementwise functions, and so Python's operators, work on traced values."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper

from netbuilder.onnx.exporting.tracing import FUNCTIONS, Size, Value, constant, emit, named_size, need_opset

_SAME_NAME = "add ceil cos cosh equal exp floor greater less log sign sin sinh sqrt tan tanh"
_DIRECT = {
    **{name: name.title() for name in _SAME_NAME.split()},
    **{f"arc{name}": f"A{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    **{"absolute": "Abs", "negative": "Neg", "rint": "Round", "isnan": "IsNaN", "maximum": "Max", "minimum": "Min"},
    **{"subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "remainder": "Mod"},
    **{"greater_equal": "GreaterOrEqual", "less_equal": "LessOrEqual"},
    **{"bitwise_and": "And", "bitwise_or": "Or", "bitwise_xor": "Xor", "invert": "Not"},
    "floor_divide": "Div",  # only for integers that are not negative, since Div rounds towards zero
}
_NEUTRAL = {"Add": {1: 0, 0: 0}, "Sub": {1: 0}, "Mul": {1: 1, 0: 1}, "Div": {1: 1}, "Pow": {1: 1}}  # by position
_MOST_WIDENED = 1024  # elements of a constant that is stored in a wider type
_OF_BOOLS = ("And", "Or", "Xor", "Not", "Equal")


def cast(x: Any, dtype: DTypeLike) -> Value:
    dtype = np.dtype(dtype)
    if not isinstance(x, Value):
        return constant(x, dtype)
    if x.dtype == dtype:
        return x
    if x.known is not None and (x.known.size <= _MOST_WIDENED or dtype.itemsize <= x.dtype.itemsize):
        return constant(x.known.astype(dtype))
    y = emit("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))
    y.sizes = x.sizes if dtype in (np.int32, np.int64) else None
    return y


def widened(x: Value) -> Value:
    """Runtimes lack most operators for bools and small integers."""
    is_small = x.dtype.kind in "biu" and x.dtype not in (np.int32, np.int64, np.uint64)
    return cast(x, np.promote_types(x.dtype, np.int32)) if is_small else x


def promoted(*operands: Any) -> list[Value]:
    """All in one type, by numpy's rules."""
    dtype = np.result_type(*(x.dtype if isinstance(x, Value) else x for x in operands))
    return [cast(x, dtype) for x in operands]


def _size_in(x: Value) -> "Size | None":
    """The one size that a tensor is known to hold."""
    if x.known is not None:
        return int(x.known.item()) if x.known.size == 1 and x.dtype == np.int64 and x.known >= 0 else None
    size = x.sizes[0] if x.sizes and not x.sizes[1:] else x
    return size if isinstance(size, Value) and size.measures else None


def _apply(function: np.ufunc, kind: str, *operands: Any) -> Value:
    values = promoted(*operands)
    dtype = values[0].dtype
    if all(x.known is not None for x in values):
        arrays: Any = [x.known for x in values]
        is_whole = kind == "Div" and dtype.kind != "f"
        return constant((arrays[0] - np.fmod(*arrays)) // arrays[1] if is_whole else function(*arrays))
    for position, neutral in _NEUTRAL.get(kind, {}).items():
        known = values[position].known
        if known is not None and known.ndim == 0 and known == neutral:
            return values[1 - position]
    if kind in _OF_BOOLS and dtype.kind == "b":
        return emit(kind, *values)
    if kind in _OF_BOOLS[:-1]:
        need_opset(18, f"Bitwise{kind} of integers")
        kind = "Bitwise" + kind
    if dtype == np.uint64 and kind in ("Add", "Sub", "Mul", "Neg", "Equal"):  # the bits are the same
        values = [cast(x, np.int64) for x in values]
    y, sizes = emit(kind, *map(widened, values)), list(map(_size_in, values))
    if kind in ("Add", "Mul", "Div") and dtype == np.int64 and all(size is not None for size in sizes):
        y.sizes = [named_size(y) if y.ndim == 1 else function(*sizes)]  # which is then known not to be negative
    return y if y.dtype == bool else cast(y, dtype)


def where(condition: Any, a: Any, b: Any) -> Value:
    a, b = promoted(a, b)
    if condition.known is not None and a.known is not None and b.known is not None:
        return constant(np.where(condition.known, a.known, b.known))
    wide = (cast(x, np.int64) if x.dtype == np.uint64 else widened(x) for x in (a, b))
    return cast(emit("Where", condition, *wide), a.dtype)


def clip(x: Value, low: Any, high: Any) -> Value:
    return emit("Clip", x, cast(low, x.dtype), cast(high, x.dtype))


def _log1p(x: Value) -> Value:
    """The quotient undoes the rounding of 1 + x."""
    rounded = 1 + x
    return where((rounded == 1) | (x == math.inf), x, np.log(rounded) * (x / (rounded - 1)))


def _truncated_remainder(a: Value, b: Value) -> Value:
    """onnxruntime's fmod takes integers through doubles, so their quotient is used instead."""
    return emit("Mod", a, b, fmod=1) if a.dtype.kind == "f" else a - a // b * b


def _shifted(x: Value, places: Value, direction: str) -> Value:
    """ONNX shifts only unsigned integers. Shifting the complement to the right keeps the sign."""
    flips = direction == "RIGHT" and x.dtype.kind == "i"
    bits = cast(where(x < 0, -1 - x, x) if flips else x, np.uint64)
    y = cast(emit("BitShift", bits, cast(places, np.uint64), direction=direction), x.dtype)
    return where(x < 0, -1 - y, y) if flips else y


def _is_negative(x: Value) -> Value:
    return (x < 0) | (1 / x < 0)  # -0.0 too


def _angle(y: Value, x: Value) -> Value:
    acute = np.arctan(where(y == 0, 0, abs(y / x)))
    return np.copysign(where(_is_negative(x), math.pi - acute, acute), y)


_COMPOSED: dict[Any, Callable[..., Value]] = {
    np.arctan2: _angle,
    np.cbrt: lambda x: np.sign(x) * abs(x) ** (1 / 3),
    np.clip: clip,
    np.copysign: lambda x, y: abs(x) * where(_is_negative(y), cast(-1, x.dtype), 1),
    np.exp2: lambda x: 2**x,
    np.expm1: lambda x: where(abs(x) < 1, np.tanh(x / 2) * (np.exp(x) + 1), np.exp(x) - 1),  # it keeps its digits
    np.fmod: _truncated_remainder,
    np.left_shift: functools.partial(_shifted, direction="LEFT"),
    np.log10: lambda x: np.log(x) / math.log(10),
    np.log1p: _log1p,
    np.log2: lambda x: np.log(x) / math.log(2),
    np.not_equal: lambda a, b: ~np.equal(a, b),
    np.right_shift: functools.partial(_shifted, direction="RIGHT"),
    np.square: lambda x: x * x,
    np.trunc: lambda x: np.sign(x) * np.floor(abs(x)),
    np.where: where,
}
FUNCTIONS.update(_COMPOSED)
FUNCTIONS.update(
    {getattr(np, name): functools.partial(_apply, getattr(np, name), kind) for name, kind in _DIRECT.items()}
)


def _float_of(word: Value, dtype: Any) -> Value:
    form = np.finfo(dtype)
    fraction, exponent = word % 2**form.nmant, word // 2**form.nmant % 2**form.nexp
    digits = cast(fraction + np.minimum(exponent, 1) * 2**form.nmant, np.float64)
    size = digits * 2.0 ** cast(np.maximum(exponent, 1) + (form.minexp - 1 - form.nmant), np.float64)
    size = where(exponent == 2**form.nexp - 1, where(fraction == 0, math.inf, math.nan), size)
    return cast(where(word < 2 ** (form.bits - 1), size, -size), dtype)


def bit_cast(x: Value, dtype: DTypeLike) -> Value:
    """To a type of the same width."""
    if "f" not in (x.dtype.kind, np.dtype(dtype).kind) or x.dtype == dtype:
        return cast(x, dtype)
    if x.dtype.kind == "u" and x.dtype.itemsize < 8:  # quantised tables need this, and should not need opset 26
        return _float_of(cast(x, np.int64), dtype)
    need_opset(26, "reading a float's bits")
    return emit("BitCast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def mapped(function: str, operands: Sequence[Value], dtype: np.dtype[Any]) -> Value:
    """One of the functions of workspace/compiler/ir/functions.py."""
    x = operands[0]
    if function == "joined":
        parts = (cast(bit_cast(part, f"u{part.dtype.itemsize}"), np.uint64) for part in operands)
        bits: Any = sum(part * np.uint64(256 ** (i * x.dtype.itemsize)) for i, part in enumerate(parts))
        return bit_cast(cast(bits, f"u{dtype.itemsize}"), dtype)
    if function == "floor_divide":
        return (x - x % operands[1]) // operands[1]
    if function == "cos" and dtype == np.float64:  # older versions of onnxruntime lack it
        return np.sin(math.pi / 2 - x)
    if function == "erf":
        return emit("Erf", x)
    return cast(x, dtype) if function == "cast" else getattr(np, function)(*operands)
