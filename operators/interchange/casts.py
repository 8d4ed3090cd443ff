"""Element types that Caffe2 lacks."""

import math
from dataclasses import dataclass

import numpy as np

from operators import Array, BadInput, Context, Real, operator
from operators.core.arrays import placeholder, to_host
from operators.core.checks import require
from operators.core.gradient import pass_through
from operators.interchange.indices import check_choice

_TYPES = ("bool", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)), "float16", "float32", "float64")
_SPELLINGS = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}


def _number_type(name: str) -> np.dtype[np.generic]:
    check_choice("to", name, _TYPES)
    return np.dtype(name)


def _parsed(text: bytes, dtype: np.dtype[np.generic], x: Array) -> float:
    try:
        return int(text) if dtype.kind in "iu" and text.strip().lstrip(b"+-").isdigit() else float(text)
    except ValueError:
        raise BadInput(f"holds {text!r:.40}, which is not a number", x) from None


def _cast_shape(x: Array, *, to: str, context: Context) -> Array:
    return placeholder(x.shape, object if to == "object" else _number_type(to))


@operator("ONNXCast", flat=True, shape=_cast_shape)
def cast(x: Array, *, to: str, context: Context) -> Array:
    """X in the numpy type named `to`. It also makes uint32 and uint64, and reads and writes numbers as text."""
    if to == "object":
        words = (str(number) for number in to_host(x.astype(np.uint8) if x.dtype == bool else x).ravel())
        return np.array([_SPELLINGS.get(word, word).encode() for word in words], object).reshape(x.shape)
    dtype = _number_type(to)
    if x.dtype.kind != "O":
        return x.astype(dtype, copy=False)
    return context.xp.asarray(np.array([_parsed(text, dtype, x) for text in x.flat], dtype).reshape(x.shape))


@operator("ONNXBitCast")
def bit_cast(x: Array, *, to: str) -> Array:
    """X's bytes, read as the numpy type named `to`. A type of another width changes the size of the last axis."""
    require(x.dtype.kind != "O", "holds strings, but must hold numbers", x)
    return x.view(_number_type(to))


@dataclass(frozen=True)
class FloatFormat:
    mantissa_bits: int
    least_exponent: int  # of a normal number
    largest: float
    overflow: float  # what takes the place of a larger magnitude
    signed_zero: bool = True
    has_nan: bool = True


@operator("ONNXNarrowFloat")
def narrow_float(x: Real, *, format: FloatFormat) -> Array:
    """X rounded to the nearest number of a narrower format, such as bfloat16, and kept in its own type."""
    wide = x.astype(np.float64)
    exponents = np.maximum(np.frexp(wide)[1] - 1, format.least_exponent) - format.mantissa_bits
    y = np.ldexp(np.rint(np.ldexp(wide, -exponents)), exponents)
    y = np.where(np.abs(y) > format.largest, np.sign(y) * format.overflow, y)
    if not format.has_nan:
        y = np.where(np.isnan(y), -0.0, y)
    return (y if format.signed_zero else y + 0.0).astype(x.dtype)


narrow_float.gradient(pass_through)


@operator("ONNXPowerOfTwo")
def power_of_two(x: Real, *, round_mode: str = "up", saturate: bool = True) -> Array:
    """|X| rounded to a power of two from 2⁻¹²⁷ to 2¹²⁷: the format float8e8m0."""
    thresholds = {"up": math.nextafter(0.5, 1), "nearest": 0.75, "down": 1.0}
    check_choice("round_mode", round_mode, thresholds)
    wide = np.clip(np.abs(x.astype(np.float64)), 2.0**-130, 2.0**130)
    fractions, exponents = np.frexp(wide)
    y = np.ldexp(np.where(fractions >= thresholds[round_mode], 1.0, 0.5), exponents)
    limited = np.clip(y, 2.0**-127, 2.0**127)
    return np.where(np.isnan(x) | ((y != limited) & (not saturate)), math.nan, limited).astype(x.dtype)
