"""The functions that a map may apply, on scalars or vectors. They treat NaN and infinities as numpy's do."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workspace.compiler.cpu.llvm import Value, alike, constant, external, intrinsic, select, vector

_LN2_HIGH = 0.693359375  # few bits, so that its multiples are exact
_LN2_LOW = -2.121944400546905827679e-4
# Abramowitz and Stegun's 7.1.26, which is as exact as float32.
_ERF_SLOPE, _ERF_TERMS = 0.3275911, (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def _fma(a: Any, b: Any, c: Any) -> Value:
    return intrinsic("fmuladd", a, b, c)


def _polynomial(x: Value, factors: Sequence[float]) -> Value:
    """From the constant term up."""
    highest: Any = factors[-1]
    return functools.reduce(lambda higher, factor: _fma(higher, x, factor), factors[-2::-1], highest)


def _whole(x: Value) -> np.dtype[Any]:
    return np.dtype(f"i{x.dtype.itemsize}")


def _exp_parts(x: Value) -> tuple[Value, Value, Value]:
    """(s, t, p) such that exp(x) = s t (1 + p). Two powers of 2 reach from the smallest number to infinity."""
    limits = np.finfo(x.dtype)
    bound = (limits.maxexp + limits.nmant + 2) * math.log(2)
    x = select(x < -bound, -bound, x)
    x = select(x > bound, bound, x)
    shifter = 1.5 * 2.0**limits.nmant  # adding it rounds to a whole number, which lands in the low bits
    shifted = _fma(x, math.log2(math.e), shifter)
    n, exponent = shifted - shifter, shifted.bits_as(_whole(x)) - np.array(shifter, x.dtype).view(_whole(x)).item()
    r = _fma(n, -_LN2_LOW, _fma(n, -_LN2_HIGH, x))
    p = _fma(r * r, _polynomial(r, [1 / math.factorial(k) for k in range(2, 14 if limits.bits == 64 else 8)]), r)
    s, t = (
        ((half + (limits.maxexp - 1)) << limits.nmant).bits_as(x.dtype)
        for half in (exponent >> 1, exponent - (exponent >> 1))
    )
    return s, t, p


def exp(x: Value) -> Value:
    s, t, p = _exp_parts(x)
    return _fma(s, p, s) * t


def _small_expm1(x: Value) -> Value:
    s, t, p = _exp_parts(x)
    return _fma(s * t, p, s * t - 1)


def expm1(x: Value) -> Value:
    return select(x > 40, exp(x), _small_expm1(x))


def tanh(x: Value) -> Value:
    e = _small_expm1(absolute(x) * -2)
    return intrinsic("copysign", e / (e + 2), x)


def log(x: Value) -> Value:
    limits, whole = np.finfo(x.dtype), _whole(x)
    is_tiny, root = x < float(limits.tiny), np.array(math.sqrt(0.5), x.dtype).view(whole).item()
    bits = select(is_tiny, x * 2.0**limits.nmant, x).bits_as(whole)
    exponent = (bits - root) >> limits.nmant
    f = (bits - (exponent << limits.nmant)).bits_as(x.dtype) - 1  # x = 2ⁿ (1 + f), with 1 + f from √½ to √2
    n, s = exponent.to(np.int32).to(x.dtype) - select(is_tiny, constant(limits.nmant, x.dtype), 0), f / (f + 2)
    series = s * s * _polynomial(s * s, [2 / k for k in range(3, 25 if limits.bits == 64 else 11, 2)])
    result = _fma(n, _LN2_HIGH, _fma(n, _LN2_LOW, _fma(s, series - f, f)))
    return select(x > 0, select(x == math.inf, x, result), select(x == 0, constant(-math.inf, x.dtype), math.nan))


def log1p(x: Value) -> Value:
    rounded = x + 1
    return log(rounded) + select((rounded > 0) & (rounded < math.inf), (x - (rounded - 1)) / rounded, 0)


def erf(x: Value) -> Value:
    if x.dtype == np.float64:
        return _from_c("erf", x)
    t = 1 / _fma(absolute(x), _ERF_SLOPE, 1)
    far = intrinsic("copysign", 1 - t * _polynomial(t, _ERF_TERMS) * exp(-(x * x)), x)
    near = _polynomial(x * x, [2 / math.sqrt(math.pi) * (-1) ** k / math.factorial(k) / (2 * k + 1) for k in range(6)])
    return select(absolute(x) < 0.5, x * near, far)


def _from_c(name: str, *operands: Value) -> Value:
    """One lane at a time."""
    values = alike(*operands)
    name += "f" * (values[0].dtype == np.float32)
    lanes = [[x.lane(i) for x in values] for i in range(values[0].lanes or 1)]
    results = [external(name, lane[0], *lane) for lane in lanes]
    return vector(results) if values[0].lanes else results[0]


def absolute(x: Value) -> Value:
    return intrinsic("fabs", x) if x.dtype.kind == "f" else select(x < 0, -x, x)


def _extreme(beats: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def choose(a: Value, b: Value) -> Value:
        a, b = alike(a, b)
        if b.known is not None and not math.isnan(b.known):
            return select(beats(b, a), b, a)
        better = select(beats(a, b), a, b)
        return select(a != a, a, better) if a.dtype.kind == "f" else better

    return choose


def _divided(a: Value, b: Value) -> tuple[Value, Value]:
    """The quotient and the remainder, towards zero. Where the instruction would trap they are numpy's."""
    is_negation = (b == -1) & (b < 0)
    divisor = select((b == 0) | is_negation, constant(1, b.dtype), b)
    return select(b == 0, 0, select(is_negation, -a, a // divisor)), a % divisor


def _floored(a: Value, b: Value) -> tuple[Value, Value]:
    whole, rest = _divided(a, b)
    is_over = (rest != 0) & ((rest < 0) != (b < 0))
    return select(is_over, whole - 1, whole), select(is_over, rest + b, rest)


def _shifted(shift: Callable[[Value, Value], Value], keeps_sign: bool) -> Callable[[Value, Value], Value]:
    """The instruction is undefined for a negative or overlong shift, which in numpy moves all bits out."""

    def apply(x: Value, places: Value) -> Value:
        last = 8 * x.dtype.itemsize - 1
        fits = places.bits_as(f"u{x.dtype.itemsize}") <= last
        return select(fits, shift(x, places), x >> last if keeps_sign and x.dtype.kind == "i" else 0)

    return apply


def joined(dtype: np.dtype[Any], parts: Sequence[Value]) -> Value:
    """The bits of the parts, from the lowest up, as one number."""
    size = parts[0].dtype.itemsize
    wide = (part.bits_as(f"u{size}").to(f"u{dtype.itemsize}") << 8 * size * i for i, part in enumerate(parts))
    return functools.reduce(operator.or_, wide).bits_as(dtype)


def _either(of_bools: Callable[..., Value], of_numbers: Callable[..., Value]) -> Callable[..., Value]:
    return lambda a, b: (of_bools if a.dtype.kind == "b" else of_numbers)(a, b)


def _rounding(name: str) -> Callable[[Value], Value]:
    return lambda x: intrinsic(name, x) if x.dtype.kind == "f" else x


_IN_C = {"power": "pow", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2"}
_IN_C |= {"arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh"}
_IN_C |= {name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "cbrt", "log2", "log10", "exp2")}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": _either(operator.or_, operator.add),
    "multiply": _either(operator.and_, operator.mul),
    "subtract": operator.sub,
    "divide": operator.truediv,
    "negative": operator.neg,
    "invert": operator.invert,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "left_shift": _shifted(operator.lshift, keeps_sign=False),
    "right_shift": _shifted(operator.rshift, keeps_sign=True),
    "copysign": functools.partial(intrinsic, "copysign"),
    "multiply_add": _fma,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "maximum": _extreme(operator.gt),
    "minimum": _extreme(operator.lt),
    "where": select,
    "absolute": absolute,
    "sign": lambda x: select(x > 0, constant(1, x.dtype), select(x < 0, -1, absolute(x))),
    "quotient": operator.floordiv,
    "rest": operator.mod,
    "floor_divide": lambda a, b: _floored(a, b)[0],
    "remainder": lambda a, b: _floored(a, b)[1],
    "fmod": lambda a, b: _from_c("fmod", a, b) if a.dtype.kind == "f" else _divided(a, b)[1],
    "sqrt": functools.partial(intrinsic, "sqrt"),
    **{name: _rounding(name) for name in ("floor", "ceil", "rint", "trunc")},
    **{function.__name__: function for function in (exp, expm1, log, log1p, tanh, erf)},
    **{name: functools.partial(_from_c, in_c) for name, in_c in _IN_C.items()},
}


def neutral(function: str, dtype: np.dtype[Any], lanes: int) -> Value:
    """What a reduction starts from."""
    if function in ("add", "multiply") or dtype.kind == "b":
        return constant(int(function in ("multiply", "minimum")), dtype, lanes)
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return constant(low if function == "maximum" else high, dtype, lanes)
