"""Functions of one tensor, element by element."""

import math
from dataclasses import dataclass

import numpy as np

from operators import Array, Gradient, Index, Mask, Number, Real, operator
from operators.core.checks import require
from operators.core.gradient import no_gradient
from operators.core.primitives import floored_remainder, truncated_remainder
from operators.math.declare import IN_PLACE, elementwise_gradient_of, unary
from operators.math.functions import erf, keep

unary("Abs", "|X|", np.abs, lambda x, dy: dy * np.sign(x), takes=Number)
unary("Cube", "X³", lambda x: x * x * x, lambda dy, x: 3 * dy * x * x, takes=Number)
unary("Cbrt", "∛X", np.cbrt, lambda dy, y: dy / (3 * y * y), in_place=True)
unary("Rsqrt", "1 / √X", lambda x: 1 / np.sqrt(x), lambda dy, y: -0.5 * dy * y * y * y, in_place=True)
unary("Reciprocal", "1 / X", lambda x: 1 / x, lambda y, dy: -dy * y * y, in_place=True)
unary("Sin", "sin X", np.sin, lambda x, dy: dy * np.cos(x))
unary("Cos", "cos X", np.cos, lambda x, dy: -dy * np.sin(x))
unary("Tan", "tan X", np.tan, lambda x, dy: dy / np.square(np.cos(x)))
unary("Asin", "arcsin X", np.arcsin, lambda x, dy: dy / np.sqrt(1 - x * x))
unary("Acos", "arccos X", np.arccos, lambda x, dy: -dy / np.sqrt(1 - x * x))
unary("Atan", "arctan X", np.arctan, lambda x, dy: dy / (1 + x * x))
unary("Sinh", "sinh X", np.sinh, lambda dy, x: dy * np.cosh(x))
unary("Cosh", "cosh X", np.cosh, lambda dy, x: dy * np.sinh(x))
unary("Erf", "erf X", erf, lambda x, dy: 2 / math.sqrt(math.pi) * dy * np.exp(-x * x))
unary("Ceil", "⌈X⌉", np.ceil, in_place=True, flat=True)
unary("Floor", "⌊X⌋", np.floor, in_place=True, flat=True)
unary("Sign", "-1, 0 or 1 as X is negative, zero or positive", np.sign, takes=Number, flat=True)
unary("IsNaN", "1 if X is NaN and 0 if not, as uint8", lambda x: np.isnan(x).astype(np.uint8)).gradient(no_gradient)
unary("Not", "not X", np.logical_not, takes=Mask)


@unary("Negative", "-X", np.negative, takes=Number, in_place=True).gradient
def _(g: Gradient) -> None:
    g.emit("Negative", [g.of_output()], [g.of(g.inputs[0])])


@unary("Exp", "exp X", np.exp, in_place=True).gradient
def _(g: Gradient) -> None:
    g.emit("Mul", [g.outputs[0], g.of_output()], [g.of(g.inputs[0])], inherit=False)


@unary("Log", "ln X", np.log, in_place=True).gradient
def _(g: Gradient) -> None:
    g.emit("Div", [g.of_output(), g.inputs[0]], [g.of(g.inputs[0])], inherit=False)


@unary("Sqr", "X²", np.square, takes=Number, in_place=True).gradient
def _(g: Gradient) -> None:
    (x,) = g.inputs
    g.emit(scale, [g.of_output()], [g.of(x)], scale=2.0)  # not in place: others may read the output's gradient
    g.emit("Mul", [g.of(x), x], [g.of(x)], inherit=False)


@unary("Sqrt", "√X", np.sqrt, in_place=True).gradient
def _(g: Gradient) -> None:
    (x,) = g.inputs
    g.emit(scale, [g.of_output()], [g.of(x)], scale=0.5)
    g.emit("Div", [g.of(x), g.outputs[0]], [g.of(x)], inherit=False)


@operator("Scale", in_place=IN_PLACE)
def scale(x: Real, *, scale: float = 1.0) -> Array:
    """Y = scale · X."""
    return x * scale


@scale.gradient
def _(g: Gradient) -> None:
    g.emit(scale, [g.of_output()], [g.of(g.inputs[0])])


@dataclass(frozen=True)
class Bounds:
    min: float = -math.inf
    max: float = math.inf

    def finite(self, x: Array) -> tuple[float, float]:
        """An open side ends at the largest finite number, as in Caffe2."""
        largest = float(np.finfo(x.dtype).max)
        return max(self.min, -largest), min(self.max, largest)


@operator("Clip", in_place=IN_PLACE)
def clip(x: Real, *, bounds: Bounds) -> Array:
    """Limits each element to the range from `min` to `max`."""
    low, high = bounds.finite(x)
    return np.maximum(np.minimum(x, high), low)


@elementwise_gradient_of(clip)
def clip_gradient(y: Real, dy: Real, *, bounds: Bounds) -> Array:
    low, high = bounds.finite(y)
    return keep((y > low) & (y < high), dy)


@operator("Logit", in_place=IN_PLACE)
def logit(x: Real, *, eps: float = 1e-6) -> Array:
    """Y = ln(X / (1 - X)), with X first limited to the range from `eps` to 1 - `eps`."""
    require(0 < eps < 0.5, f"the argument 'eps' is {eps:g}, but must lie between 0 and 0.5")
    p = np.clip(x, eps, 1 - eps)
    return np.log(p / (1 - p))


@elementwise_gradient_of(logit)
def logit_gradient(x: Real, dy: Real, *, eps: float = 1e-6) -> Array:
    return keep((x >= eps) & (x <= 1 - eps), dy / (x * (1 - x)))


@operator("ReplaceNaN", in_place=IN_PLACE)
def replace_nan(x: Real, *, value: float = 0.0) -> Array:
    """Puts `value` wherever X is NaN."""
    return np.where(np.isnan(x), x.dtype.type(value), x)


@operator("Mod", in_place=IN_PLACE)
def mod(x: Index, *, divisor: int, sign_follow_divisor: bool = False) -> Array:
    """The remainder of X / `divisor`, with the sign of X, or of the divisor if `sign_follow_divisor` is set."""
    require(divisor != 0, "the argument 'divisor' must not be 0")
    remainder = floored_remainder if sign_follow_divisor else truncated_remainder
    return remainder(x.astype(np.int64, copy=False), divisor).astype(x.dtype, copy=False)
