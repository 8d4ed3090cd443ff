"""Scaling of rows and columns."""

import numpy as np

from operators import Array, Gradient, Real, operator
from operators.core.arrays import along_rows, as_matrix, canonical_axis
from operators.core.checks import check_rank, check_shape, check_size, require
from operators.math.declare import IN_PLACE, elementwise_gradient_of, gradient_of
from operators.math.functions import keep, reshaped, total

_LEAST_NORM = 1e-12


def _for_each_row(values: Array, x: Array) -> Array:
    check_rank(x, 1, or_more=True)
    check_size(values, x.shape[0])
    return along_rows(values, x)


@operator("RowMul")
def row_mul(x: Real, factors: Real) -> Array:
    """Multiplies each row by its own factor."""
    return x * _for_each_row(factors, x)


@row_mul.gradient
def _(g: Gradient) -> None:
    (x, factors), dy = g.inputs, g.of_output()
    terms = g.temporary(g.of(factors) + "before_aggregate")
    g.emit(row_mul, [dy, factors], [g.of(x)])
    g.emit("Mul", [dy, x], [terms], inherit=False)
    g.emit("ReduceTailSum", [terms], [g.of(factors)])


@operator("SquareRootDivide", in_place=IN_PLACE)
def square_root_divide(x: Real, counts: Array) -> Array:
    """Divides each row by the square root of its count. A row whose count is 0 stays as it is."""
    require(bool((counts >= 0).all()), "holds a negative number or NaN, which has no square root", counts)
    divisors = _for_each_row(counts, x).astype(np.float64)
    return x / np.sqrt(divisors + (divisors == 0)).astype(x.dtype)


@square_root_divide.gradient
def _(g: Gradient) -> None:
    x, counts = g.inputs
    g.emit(square_root_divide, [g.of_output(), counts], [g.of(x)])
    g.withhold(counts)


@operator("ElementwiseLinear")
def elementwise_linear(x: Real, w: Real, b: Real, *, axis: int = 1) -> Array:
    """Y = X · w + b, with a weight and a bias for each column of X flattened at `axis`."""
    rows = as_matrix(x, canonical_axis(axis, x))
    check_shape(w, rows.shape[1:])
    check_shape(b, w.shape)
    return (rows * w + b).reshape(x.shape)


@gradient_of(elementwise_linear, outputs=3)
def elementwise_linear_gradient(dy: Real, x: Real, w: Real, *, axis: int = 1) -> tuple[Array, Array, Array]:
    rows = as_matrix(x, canonical_axis(axis, x))
    check_shape(w, rows.shape[1:])
    dy = reshaped(dy, rows.shape)
    return (dy * w).reshape(x.shape), total(dy * rows, 0), total(dy, 0)


def _norms(x: Array, axis: int) -> Array:
    norms = np.sqrt(total(x * x, canonical_axis(axis, x), keepdims=True))
    return np.maximum(norms, max(_LEAST_NORM, float(np.finfo(x.dtype).tiny)))


@operator("Normalize")
def normalize(x: Real, *, axis: int = -1) -> Array:
    """Scales each vector along `axis` to a Euclidean norm of 1. A vector of zeros stays as it is."""
    return x / _norms(x, axis)


@elementwise_gradient_of(normalize)
def normalize_gradient(x: Real, dy: Real, *, axis: int = -1) -> Array:
    norms = _norms(x, axis)
    y = x / norms
    return (dy - y * total(y * dy, axis, keepdims=True)) / norms


@operator("NormalizeL1")
def normalize_l1(x: Real, *, axis: int = -1) -> Array:
    """Scales each vector along `axis` so that its magnitudes sum to 1. A vector of zeros stays as it is."""
    norms = total(np.abs(x), canonical_axis(axis, x), keepdims=True)
    return keep(norms != 0, x / norms)
