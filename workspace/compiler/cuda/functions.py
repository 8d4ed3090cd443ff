"""The functions that a map may apply, in CUDA C. They treat NaN, overflow and division by zero as numpy's do.

A float16 is held in a float, and rounded after each step.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.core.gpu_kernels import C_TYPES

DType = np.dtype[Any]

HELPERS = """
template <class To, class From> __device__ To bits(From x) { To y; memcpy(&y, &x, sizeof y); return y; }
template <class T> __device__ T unaligned(const void* at) { T y; memcpy(&y, at, sizeof y); return y; }
template <class T> __device__ bool negates(T b) { return b < T(0) && b == T(-1); }
template <class T> __device__ T truncated(T a, T b) { return b == 0 ? T(0) : negates(b) ? T(0 - u64(a)) : T(a / b); }
template <class T> __device__ T left_over(T a, T b) { return b == 0 || negates(b) ? T(0) : T(a % b); }
template <class T> __device__ bool overshoots(T a, T b) { return left_over(a, b) != 0 && (a < T(0)) != (b < T(0)); }
"""

_INFIX = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "==", "not_equal": "!="}
_INFIX |= {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "divide": "/"}
_ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*"}
_ROUNDINGS = ("floor", "ceil", "rint", "trunc")
_IN_C = {"power": "pow", "absolute": "fabs", "multiply_add": "fma", "arctan2": "atan2"}
_IN_C |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_IN_C |= {name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "sqrt", "cbrt", "copysign")}
_IN_C |= {name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "fmod", *_ROUNDINGS)}

# {0}, {1} and {2} are the operands, {U} an unsigned type in which sums wrap round, and {last} the highest bit.
_OF_ANY = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _INFIX.items()},
    "where": "{0} ? {1} : {2}",
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0} == 0 ? 0 : {0}",
}
_OF_FLOATS = {
    **_OF_ANY,
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _ARITHMETIC.items()},
    **{name: f"{in_c}({{all}})" for name, in_c in _IN_C.items()},
    "negative": "-{0}",
}
_OF_INTEGERS = {
    **_OF_ANY,
    **{name: f"{{U}}({{0}}) {sign} {{U}}({{1}})" for name, sign in _ARITHMETIC.items()},
    **dict.fromkeys(_ROUNDINGS, "{0}"),
    "negative": "0 - {U}({0})",
    "absolute": "{0} < 0 ? 0 - {U}({0}) : {U}({0})",
    "invert": "~{0}",
    "left_shift": "u64({1}) <= {last} ? {U}({0}) << {1} : 0",
    "right_shift": "u64({1}) <= {last} ? {0} >> {1} : {0} < 0 ? -1 : 0",
    "quotient": "{0} / {1}",
    "rest": "{0} % {1}",
    "fmod": "left_over({0}, {1})",
    "floor_divide": "truncated({0}, {1}) - overshoots({0}, {1})",
    "remainder": "left_over({0}, {1}) + (overshoots({0}, {1}) ? {1} : 0)",
}
_OF_BOOLS = {**_OF_INTEGERS, "invert": "!{0}"}


def _formulas(dtype: DType) -> dict[str, str]:
    return {"f": _OF_FLOATS, "b": _OF_BOOLS}.get(dtype.kind, _OF_INTEGERS)


def has_function(name: str, operand: DType) -> bool:
    return name in ("cast", "joined") or name in _formulas(operand)


def in_memory(dtype: DType) -> str:
    return C_TYPES[dtype.name]


def in_register(dtype: DType) -> str:
    return "float" if dtype == np.float16 else in_memory(dtype)


def loaded(text: str, dtype: DType) -> str:
    return f"__half2float({text})" if dtype == np.float16 else text


def stored(text: str, dtype: DType) -> str:
    return f"__float2half({text})" if dtype == np.float16 else text


def applied(name: str, operands: Sequence[str], taken: DType, made: DType) -> str:
    """`taken` is the type of the last operand."""
    unsigned, last = "u64" if taken.itemsize == 8 else "unsigned", 8 * taken.itemsize - 1
    text = _formulas(taken)[name].format(*operands, all=", ".join(operands), U=unsigned, last=last)
    return loaded(stored(f"{in_register(made)}({text})", made), made)


def cast(x: str, old: DType, new: DType) -> str:
    if new == np.float16:
        return loaded(f"__double2half({x})" if old == np.float64 else stored(f"float({x})", new), new)
    if old.kind == "f" and new.kind in "iu" and new != np.uint64:  # a narrow integer wraps round, as on the CPU
        x = f"{'i64' if new.itemsize == 8 or new == np.uint32 else 'int'}({x})"
    return f"{in_register(new)}({x})"


def joined(parts: Sequence[str], old: DType, new: DType) -> str:
    """The bits of the parts, from the lowest up, as one number."""
    narrow, wide = (in_memory(np.dtype(f"u{dtype.itemsize}")) for dtype in (old, new))
    shifted = (f"u64(bits<{narrow}>({stored(x, old)})) << {8 * old.itemsize * i}" for i, x in enumerate(parts))
    return loaded(f"bits<{in_memory(new)}>({wide}({' | '.join(shifted)}))", new)


def as_word(number: Any, dtype: DType) -> int:
    """The word of which `bits` makes this number again."""
    held = np.array([number], np.float32 if dtype == np.float16 else dtype)
    return int.from_bytes(held.tobytes().ljust(8, b"\0"), "little", signed=True)


def literal(number: Any, dtype: DType) -> str:
    return f"bits<{in_register(dtype)}>({as_word(number, dtype) % 2**64}ull)"


def neutral(function: str, dtype: DType) -> str:
    """What a reduction starts from."""
    if function in ("add", "multiply") or dtype.kind == "b":
        return literal(function in ("multiply", "minimum"), dtype)
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return literal(low if function == "maximum" else high, dtype)
