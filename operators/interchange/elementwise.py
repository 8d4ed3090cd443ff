"""Elementwise functions, with numpy's broadcasting."""

import math

import numpy as np

from operators import MANY, Alike, Array, Gradient, Index, Mask, Number, Real, operator
from operators.core.arrays import broadcast_shapes, placeholder
from operators.core.checks import require
from operators.core.gradient import no_gradient
from operators.core.primitives import floored_remainder, truncated_remainder
from operators.math.broadcasting import sum_to
from operators.math.declare import gradient_of, unary
from operators.math.functions import keep

unary("ONNXAsinh", "arsinh X", np.arcsinh, lambda x, dy: dy / np.sqrt(x * x + 1))
unary("ONNXAcosh", "arcosh X", np.arccosh, lambda x, dy: dy / np.sqrt(x * x - 1))
unary("ONNXAtanh", "artanh X", np.arctanh, lambda x, dy: dy / (1 - x * x))
unary("ONNXExpm1", "exp X - 1", np.expm1, lambda y, dy: dy * (y + 1))
unary("ONNXLog1p", "ln(1 + X)", np.log1p, lambda x, dy: dy / (1 + x))
unary("ONNXRound", "the whole number nearest to X, or the even one of two", np.rint, flat=True)
unary("ONNXBitwiseNot", "not X, bit by bit", np.invert, takes=Index)


@operator("ONNXIsInf", gradient_maker=no_gradient)
def is_infinite(x: Real, *, detect_negative: bool = True, detect_positive: bool = True) -> Array:
    """Whether X is infinite, with one of the wanted signs."""
    return ((x == -math.inf) & detect_negative) | ((x == math.inf) & detect_positive)


@operator("ONNXReverseOrder")
def reverse_order(x: Number) -> Array:
    """Integers that fall as X rises. NaN counts as larger than infinity, which no negation could show."""
    if x.dtype.kind != "f":
        return np.invert(x)
    bits = np.abs(x).view(f"i{x.dtype.itemsize}")  # these rise with a float's magnitude
    return np.where(np.isnan(x), np.iinfo(bits.dtype).min, np.where(x < 0, bits, -bits)).astype(bits.dtype)


@operator("ONNXEqual", gradient_maker=no_gradient)
def equal(a: Alike, b: Alike) -> Array:
    """Y = (A = B), for strings too."""
    return a == b


def _broadcast_shape(a: Array, b: Array, **_: object) -> Array:
    return placeholder(broadcast_shapes(a.shape, b.shape), a.dtype)


@operator("ONNXMod", shape=_broadcast_shape)
def mod(a: Number, b: Number, *, fmod: bool = False) -> Array:
    """The remainder of A / B, with the sign of B, or with `fmod` that of A."""
    require(a.dtype.kind == "f" or bool((b != 0).all()), "integers cannot be divided by zero")
    return truncated_remainder(a, b) if fmod else floored_remainder(a, b)


@gradient_of(mod, outputs=2)
def mod_gradient(dy: Real, a: Real, b: Real, y: Real) -> tuple[Array, Array]:
    return sum_to(dy, a.shape), sum_to(dy * np.rint((y - a) / b), b.shape)


@operator("ONNXBitShift")
def bit_shift(x: Index, places: Index, *, left: bool) -> Array:
    """X shifted to the left or the right. A negative or overlong shift leaves only the sign's extension."""
    bits, zero = 8 * x.itemsize, x.dtype.type(0)
    fits = (places >= 0) & (places < bits)
    shifted = (np.left_shift if left else np.right_shift)(x, keep(fits, places))
    return np.where(fits, shifted, zero if left or x.dtype.kind == "u" else x >> (bits - 1))


@operator("ONNXPow")
def power(x: Number, exponents: Array) -> Array:
    """X to the power of a tensor of any number type. The result has X's type."""
    if x.dtype.kind == "f" or exponents.dtype.kind == "f":
        return np.power(x, exponents).astype(x.dtype, copy=False)
    whole = exponents.astype(np.int64, copy=False)
    return keep((whole >= 0) | (np.abs(x) == 1), np.power(x, np.abs(whole))).astype(x.dtype, copy=False)


@gradient_of(power, outputs=2)
def power_gradient(dy: Real, x: Real, exponents: Array, y: Real) -> tuple[Array, Array]:
    e = exponents.astype(x.dtype, copy=False)
    dx, de = keep(e != 0, dy * e * np.power(x, e - 1)), keep(x > 0, dy * y * np.log(x))
    return sum_to(dx, x.shape), sum_to(de, e.shape).astype(exponents.dtype, copy=False)


@operator("ONNXWhere")
def where(a: Alike, b: Alike, condition: Mask) -> Array:
    """A where the condition holds, and B elsewhere."""
    return np.where(condition, a, b)


@gradient_of(where, outputs=2)
def where_gradient(dy: Real, a: Array, b: Array, condition: Mask) -> tuple[Array, Array]:
    return sum_to(keep(condition, dy), a.shape), sum_to(keep(~condition, dy), b.shape)


@operator("ONNXBroadcast", outputs=(1, MANY))
def broadcast(first: Array, *others: Array) -> tuple[Array, ...]:
    """Each input in the shape that they all broadcast to."""
    shape = broadcast_shapes(first.shape, *(x.shape for x in others))
    return tuple(x if x.shape == shape else np.broadcast_to(x, shape) for x in (first, *others))


@broadcast.gradient
def _(g: Gradient) -> None:
    for position, x in enumerate(g.inputs):
        g.emit("ExpandGradient", [g.of_output(position), g.shape_of(x)], [g.of(x)])
