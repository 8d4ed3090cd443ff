"""Arithmetic, comparisons and logic on two tensors, with broadcasting."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from operators import Alike, Array, BadInput, Context, Gradient, Mask, Number, Operator, Real, operator
from operators.core.arrays import along_rows, placeholder
from operators.core.checks import check_rank, check_shape, require
from operators.core.gradient import no_gradient
from operators.core.makers import choosing
from operators.core.primitives import truncated_remainder
from operators.core.types import Accepts
from operators.math.broadcasting import Broadcasting, sum_to
from operators.math.declare import IN_PLACE, check_same_shape
from operators.math.functions import keep

Bits: TypeAlias = Annotated[NDArray[Any], Accepts("an integer or bool tensor", "biu", agrees=True)]
EITHER_IN_PLACE = ((0, 0), (1, 0))
INTO_EITHER_GRADIENT = ((0, 0), (0, 1))


def _binary(
    name: str, formula: str, function: Callable[[Array, Array], Array], takes: Any = Number, **traits: Any
) -> Operator:
    def kernel(a: takes, b: takes, *, rule: Broadcasting, context: Context) -> Array:
        aligned, shape = rule.align(a, b)
        for blob, value in zip(context.inputs, (a, b)):
            if value.shape != shape and blob == context.outputs[0]:  # the gradient would take the wrong shape
                raise BadInput(f"has shape {list(value.shape)}, so a result of {list(shape)} cannot replace it", value)
        return function(a, aligned)

    kernel.__doc__ = f"Y = {formula}, with broadcasting."
    return operator(name, **traits)(kernel)


def _quotient(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return a / b
    require(bool((b != 0).all()), "integers cannot be divided by zero")
    return (a - truncated_remainder(a, b)) // b  # towards zero, as in C


def _quotient_shape(a: Array, b: Array, *, rule: Broadcasting, context: Context) -> Array:
    return placeholder(rule.align(a, b)[1], a.dtype)


add = _binary("Add", "A + B", np.add, in_place=EITHER_IN_PLACE)
sub = _binary("Sub", "A - B", np.subtract, in_place=EITHER_IN_PLACE)
mul = _binary("Mul", "A · B", np.multiply, in_place=EITHER_IN_PLACE)
div = _binary("Div", "A / B (integers round towards zero)", _quotient, in_place=IN_PLACE, shape=_quotient_shape)

_binary("EQ", "A = B", np.equal, gradient_maker=no_gradient)
_binary("NE", "A ≠ B", np.not_equal, gradient_maker=no_gradient)
_binary("LT", "A < B", np.less, gradient_maker=no_gradient)
_binary("LE", "A ≤ B", np.less_equal, gradient_maker=no_gradient)
_binary("GT", "A > B", np.greater, gradient_maker=no_gradient)
_binary("GE", "A ≥ B", np.greater_equal, gradient_maker=no_gradient)
_binary("And", "A and B", np.logical_and, Mask, in_place=IN_PLACE)
_binary("Or", "A or B", np.logical_or, Mask, in_place=IN_PLACE)
_binary("Xor", "A xor B", np.logical_xor, Mask, in_place=IN_PLACE)
_binary("BitwiseAnd", "A and B, bit by bit", np.bitwise_and, Bits, in_place=IN_PLACE)
_binary("BitwiseOr", "A or B, bit by bit", np.bitwise_or, Bits, in_place=IN_PLACE)
_binary("BitwiseXor", "A xor B, bit by bit", np.bitwise_xor, Bits, in_place=IN_PLACE)


@operator("AddGradient", outputs=2, in_place=INTO_EITHER_GRADIENT)
def add_gradient(dy: Number, a: Number, b: Number, *, rule: Broadcasting) -> tuple[Array, Array]:
    """The gradient of Add."""
    dy, aligned = rule.align_gradient(dy, a, b)
    return sum_to(dy, a.shape), sum_to(dy, aligned.shape).reshape(b.shape)


@operator("SubGradient", outputs=2, in_place=INTO_EITHER_GRADIENT)
def sub_gradient(dy: Number, a: Number, b: Number, *, rule: Broadcasting) -> tuple[Array, Array]:
    """The gradient of Sub."""
    da, db = add_gradient(dy, a, b, rule=rule)
    return da, -db


@add.gradient
@sub.gradient
def _(g: Gradient) -> None:
    a, b = g.inputs
    g.emit(g.op.type + "Gradient", [g.of_output(), g.shape_of(a), g.shape_of(b)], [g.of(a), g.of(b)])


@operator("MulGradient", outputs=2, in_place=INTO_EITHER_GRADIENT)
def mul_gradient(dy: Number, a: Number, b: Number, *, rule: Broadcasting) -> tuple[Array, Array]:
    """The gradient of Mul."""
    dy, aligned = rule.align_gradient(dy, a, b)
    return sum_to(dy * aligned, a.shape), sum_to(dy * a, aligned.shape).reshape(b.shape)


@mul.gradient
def _(g: Gradient) -> None:
    g.emit(mul_gradient, [g.of_output(), *map(g.kept, g.inputs)], [*map(g.of, g.inputs)])


def _div_operands(dy: Array, a: Array, b: Array, y: Array | None) -> tuple[Array, Array, Array, Array]:
    """Older nets pass only (B, Y, dY), and there A has the shape of Y."""
    return (b, a, dy, a) if y is None else (dy, a, b, y)


def _div_gradient_shape(dy: Array, a: Array, b: Array, y: Array | None = None, **_: Any) -> tuple[Array, Array]:
    return _div_operands(dy, a, b, y)[1:3]


@operator("DivGradient", outputs=2, in_place=IN_PLACE, shape=_div_gradient_shape)
def div_gradient(
    dy: Number, a: Number, b: Number, y: Number | None = None, *, rule: Broadcasting
) -> tuple[Array, Array]:
    """The gradient of Div."""
    dy, a, b, y = _div_operands(dy, a, b, y)
    dy, aligned = rule.align_gradient(dy, a, b)
    check_shape(y, dy.shape)
    db = sum_to(_quotient(-dy * y, aligned), aligned.shape)
    return sum_to(_quotient(dy, aligned), a.shape), db.reshape(b.shape)


@div.gradient
def _(g: Gradient) -> None:
    a, b = g.inputs
    g.emit(div_gradient, [g.of_output(), g.shape_of(a), b, g.outputs[0]], [g.of(a), g.of(b)])


@operator("Pow", in_place=EITHER_IN_PLACE)
def power(x: Real, exponents: Real | None = None, *, exponent: float | None = None, rule: Broadcasting) -> Array:
    """X to the power of the argument `exponent`, or of a second input of X's shape (or less, with `broadcast=1`)."""
    if exponents is None:
        if exponent is None:
            raise BadInput("it needs a second input or the argument 'exponent'")
        return x**exponent
    require(exponent is None, "it takes a second input or the argument 'exponent', not both")
    if not rule.broadcast:
        check_shape(exponents, x.shape)
    return x ** rule.align(x, exponents)[0]


@operator("PowGradient", outputs=2)
def power_gradient(dy: Real, x: Real, exponents: Real, y: Real, *, rule: Broadcasting) -> tuple[Array, Array]:
    """The gradient of Pow with two inputs. X⁰ does not change with X, nor 0ᴱ with an E of 0 or more."""
    dy, e = rule.align_gradient(dy, x, exponents)
    check_shape(y, x.shape)
    dx, de = keep(e != 0, dy * e * x ** (e - 1)), keep((x != 0) | (e < 0), dy * y * np.log(x))
    return dx, sum_to(de, e.shape).reshape(exponents.shape)


@power.gradient
def _(g: Gradient) -> None:
    if len(g.inputs) == 2:
        g.emit(power_gradient, [g.of_output(), *g.inputs, g.outputs[0]], [*map(g.of, g.inputs)])
        return
    (x,), exponent = g.inputs, g.settings["exponent"]
    dy, dx = g.of_output(), g.of(x)
    g.emit(power, [x], [dx], exponent=exponent - 1 if exponent else 0.0)  # 0 · 0⁻¹ would be NaN
    g.emit(mul, [dx, dy], [dx], inherit=False)
    g.emit("Scale", [dx], [dx], scale=exponent or 0.0)


@operator("SumReduceLike")
def sum_reduce_like(a: Number, b: Array, *, rule: Broadcasting) -> Array:
    """Sums A down to the shape of B, which covers a run of A's axes that starts at `axis`."""
    return sum_to(a, rule.place(a, b).shape).reshape(b.shape)


@operator("Where", gradient_maker=choosing, in_place=((1, 0), (2, 0)))
def where(condition: Mask, a: Alike, b: Alike, *, broadcast_on_rows: bool = False) -> Array:
    """A where the condition holds, and B elsewhere. With `broadcast_on_rows`, a condition chooses a whole row."""
    check_same_shape(a, b)
    if broadcast_on_rows:
        check_rank(a, 1, or_more=True)
    check_shape(condition, a.shape[:1] if broadcast_on_rows else a.shape)
    return np.where(along_rows(condition, a) if broadcast_on_rows else condition, a, b)
