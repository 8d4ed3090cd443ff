"""Activation functions."""

import math

import numpy as np

from operators import Array, Gradient, Real, operator
from operators.core.arrays import canonical_axis
from operators.core.checks import check_rank, require
from operators.math.broadcasting import sum_to
from operators.math.declare import IN_PLACE, check_same_shape, elementwise_gradient_of, gradient_of, unary
from operators.math.functions import erf, keep, sigmoid, softplus

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
_GELU_CUBIC = 0.044715
_GELU_SLOPE = math.sqrt(2 / math.pi)


def _mish_gradient(x: Array, y: Array, dy: Array) -> Array:
    gate = np.tanh(softplus(x))
    return dy * (gate + x * sigmoid(x) * (1 - gate * gate))


unary("Relu", "max(X, 0)", lambda x: np.maximum(x, 0), lambda y, dy: keep(y > 0, dy), in_place=True)
unary("Sigmoid", "1 / (1 + exp(-X))", sigmoid, lambda y, dy: dy * y * (1 - y), in_place=True)
unary("Tanh", "tanh X", np.tanh, lambda y, dy: dy * (1 - y * y), in_place=True)
unary("Softplus", "ln(1 + exp X)", softplus, lambda y, dy: -dy * np.expm1(-y), in_place=True)
unary("Softsign", "X / (1 + |X|)", lambda x: x / (1 + abs(x)), lambda x, dy: dy / (1 + abs(x)) ** 2, in_place=True)
unary("Swish", "X sigmoid(X)", lambda x: x * sigmoid(x), lambda x, y, dy: dy * (y + sigmoid(x) * (1 - y)))
unary("Mish", "X tanh(softplus(X))", lambda x: x * np.tanh(softplus(x)), _mish_gradient)


@operator("ReluN", in_place=IN_PLACE)
def relu_n(x: Real, *, n: float = 6.0) -> Array:
    """Y = min(max(X, 0), n)."""
    require(n > 0, f"the argument 'n' is {n:g}, but must be positive")
    return np.clip(x, 0, n)


@elementwise_gradient_of(relu_n)
def relu_n_gradient(y: Real, dy: Real, *, n: float = 6.0) -> Array:
    return keep((y > 0) & (y < n), dy)


@operator("LeakyRelu", in_place=IN_PLACE)
def leaky_relu(x: Real, *, alpha: float = 0.01) -> Array:
    """X where it is positive, and alpha · X elsewhere."""
    return np.where(x > 0, x, alpha * x)


@elementwise_gradient_of(leaky_relu)
def leaky_relu_gradient(y: Real, dy: Real, *, alpha: float = 0.01) -> Array:
    return np.where(y >= 0, dy, alpha * dy) if alpha else keep(y > 0, dy)


@leaky_relu.gradient
def _(g: Gradient) -> None:
    (x,) = g.inputs
    signed = x if g.settings["alpha"] < 0 else g.outputs[0]  # a negative slope loses the sign of X
    g.emit(leaky_relu_gradient, [signed, g.of_output()], [g.of(x)])


@operator("ThresholdedRelu", in_place=IN_PLACE)
def thresholded_relu(x: Real, *, alpha: float = 1.0) -> Array:
    """X where it exceeds alpha, and 0 elsewhere."""
    return keep(x > alpha, x)


@elementwise_gradient_of(thresholded_relu)
def thresholded_relu_gradient(y: Real, dy: Real, *, alpha: float = 1.0) -> Array:
    return keep(y != 0, dy)


@operator("Elu", in_place=IN_PLACE)
def elu(x: Real, *, alpha: float = 1.0) -> Array:
    """X where it is positive, and alpha (exp X - 1) elsewhere."""
    return np.where(x > 0, x, alpha * np.expm1(x))


@elementwise_gradient_of(elu)
def elu_gradient(y: Real, dy: Real, *, alpha: float = 1.0) -> Array:
    require(alpha >= 0, f"the argument 'alpha' is {alpha:g}, but there is no gradient for a negative one")
    return np.where(y > 0, dy, dy * (y + alpha))


@operator("Selu", in_place=IN_PLACE)
def selu(x: Real, *, alpha: float = _SELU_ALPHA, scale: float = _SELU_SCALE) -> Array:
    """Y = scale · Elu(X), with defaults that keep a layer's mean and variance."""
    return scale * elu(x, alpha=alpha)


@elementwise_gradient_of(selu)
def selu_gradient(y: Real, dy: Real, *, alpha: float = _SELU_ALPHA, scale: float = _SELU_SCALE) -> Array:
    return scale * elu_gradient(y / scale, dy, alpha=alpha)


@operator("HardSigmoid", in_place=IN_PLACE)
def hard_sigmoid(x: Real, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    """Y = alpha · X + beta, limited to the range from 0 to 1."""
    return np.clip(alpha * x + beta, 0, 1)


@elementwise_gradient_of(hard_sigmoid)
def hard_sigmoid_gradient(y: Real, dy: Real, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return keep((y > 0) & (y < 1), alpha * dy)


def _gelu_gate(x: Array, fast: bool) -> Array:
    return 0.5 + 0.5 * (np.tanh(_GELU_SLOPE * x * (1 + _GELU_CUBIC * x * x)) if fast else erf(x * math.sqrt(0.5)))


@operator("Gelu", shape=lambda x, fast_gelu: x)
def gelu(x: Real, *, fast_gelu: bool = False) -> Array:
    """Y = X Φ(X), where Φ is the normal distribution function, or its tanh approximation with `fast_gelu`."""
    return x * _gelu_gate(x, fast_gelu)


@elementwise_gradient_of(gelu)
def gelu_gradient(dy: Real, x: Real, *, fast_gelu: bool = False) -> Array:
    gate = _gelu_gate(x, fast_gelu)
    if fast_gelu:
        density = 2 * gate * (1 - gate) * _GELU_SLOPE * (1 + 3 * _GELU_CUBIC * x * x)
    else:
        density = np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    return dy * (gate + x * density)


@operator("Glu")
def glu(x: Real, *, dim: int = -1) -> Array:
    """Y = A sigmoid(B), where A and B are the halves of X along the axis `dim`."""
    axis = canonical_axis(dim, x)
    require(x.shape[axis] % 2 == 0, f"has size {x.shape[axis]} along axis {axis}, which cannot be halved", x)
    values, gates = np.split(x, 2, axis=axis)
    return values * sigmoid(gates)


def _slopes_for(x: Array, slopes: Array, order: str) -> Array:
    require(order in ("NCHW", "NHWC"), f"the argument 'order' is '{order}', but must be NCHW or NHWC")
    if slopes.size == 1:
        return slopes.reshape(())
    check_rank(x, 2, or_more=True)
    axis = 1 if order == "NCHW" else x.ndim - 1
    require(slopes.size == x.shape[axis], f"has {slopes.size} slopes, but must have 1 or {x.shape[axis]}", slopes)
    return slopes.reshape((slopes.size,) + (1,) * (x.ndim - 1 - axis))


@operator("PRelu", in_place=IN_PLACE, ignores=("alpha",))
def prelu(x: Real, slopes: Real, *, order: str = "NCHW") -> Array:
    """X where it is positive, and slope · X elsewhere, with one learned slope, or one for each channel."""
    return np.where(x > 0, x, x * _slopes_for(x, slopes, order))


@gradient_of(prelu, outputs=2)
def prelu_gradient(y: Real, dy: Real, x: Real, slopes: Real, *, order: str = "NCHW") -> tuple[Array, Array]:
    check_same_shape(x, dy)
    slope = _slopes_for(x, slopes, order)
    return np.where(x > 0, dy, dy * slope), sum_to(dy * np.minimum(x, 0), slope.shape).reshape(slopes.shape)
