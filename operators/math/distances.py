"""Distances and similarities between the rows of two tensors."""

from collections.abc import Callable

import numpy as np

from operators import Array, Real, operator
from operators.core.arrays import as_matrix, namespace
from operators.core.checks import check_shape, require
from operators.math.declare import gradient_of
from operators.math.functions import keep, reshaped, total

_LEAST_SQUARED_NORM = 1e-12


def _rows(x: Array) -> Array:
    return as_matrix(x) if x.ndim else x.reshape(1, 1)


def _dot(a: Array, b: Array) -> Array:
    return total(a * b, 1, keepdims=True)


def _declare(
    name: str,
    what: str,
    measure: Callable[[Array, Array], Array],
    slope: Callable[[Array, Array], Array],
) -> None:
    """A symmetric `measure` of two matrices' rows, and its `slope` with respect to the first."""

    @operator(name)
    def forward(a: Real, b: Real) -> Array:
        check_shape(b, a.shape)
        return measure(_rows(a), _rows(b)).ravel()

    @gradient_of(forward, outputs=2)
    def backward(a: Real, b: Real, dy: Real) -> tuple[Array, Array]:
        check_shape(b, a.shape)
        left, right = _rows(a), _rows(b)
        dy = reshaped(dy, (left.shape[0], 1))
        return (dy * slope(left, right)).reshape(a.shape), (dy * slope(right, left)).reshape(a.shape)

    forward.kernel.__doc__ = f"{what} of each row of A and the same row of B."


def _norm(a: Array) -> Array:
    return np.sqrt(np.maximum(_dot(a, a), _LEAST_SQUARED_NORM))


def _cosine(a: Array, b: Array) -> Array:
    return _dot(a, b) / (_norm(a) * _norm(b))


def _cosine_slope(a: Array, b: Array) -> Array:
    along_a = keep(_dot(a, a) > _LEAST_SQUARED_NORM, _cosine(a, b) / _norm(a))
    return (b / _norm(b) - along_a * a) / _norm(a)


_declare("SquaredL2Distance", "Half the squared distance", lambda a, b: total(np.square(a - b), 1) / 2, np.subtract)
_declare("L1Distance", "The L1 distance", lambda a, b: total(np.abs(a - b), 1), lambda a, b: np.sign(a - b))
_declare("DotProduct", "The dot product", _dot, lambda a, b: b)
_declare("CosineSimilarity", "The cosine", _cosine, _cosine_slope)


def _widened(a: Array, b: Array, pad_value: float, replicate: bool) -> list[Array]:
    """The rows of both, with the shorter ones padded or repeated."""
    matrices = [_rows(a), _rows(b)]
    count, (short, width) = matrices[0].shape[0], sorted(matrix.shape[1] for matrix in matrices)
    require(matrices[1].shape[0] == count, f"has {matrices[1].shape[0]} rows, but must have {count}", b)
    if short == width:
        return matrices
    if replicate:
        require(short and width % short == 0, f"rows of {short} elements cannot be repeated to make {width}")
        return [np.tile(matrix, (1, width // matrix.shape[1])) for matrix in matrices]
    padding = namespace(a).full((count, width - short), pad_value, a.dtype)
    return [np.concatenate([matrix, padding], axis=1)[:, :width] for matrix in matrices]


@operator("DotProductWithPadding")
def dot_product_with_padding(a: Real, b: Real, *, pad_value: float = 0.0, replicate: bool = False) -> Array:
    """Dot products of rows that differ in length: the shorter is padded with `pad_value`, or else repeated."""
    return _dot(*_widened(a, b, pad_value, replicate)).ravel()


@gradient_of(dot_product_with_padding, outputs=2)
def dot_product_with_padding_gradient(
    a: Real, b: Real, dy: Real, *, pad_value: float = 0.0, replicate: bool = False
) -> tuple[Array, Array]:
    left, right = _widened(a, b, pad_value, replicate)
    dy = reshaped(dy, (left.shape[0], 1))

    def narrowed(gradient: Array, x: Array) -> Array:
        count, width = _rows(x).shape
        if replicate and width:
            gradient = total(gradient.reshape(count, gradient.shape[1] // width, width), 1)
        return gradient[:, :width].reshape(x.shape)

    return narrowed(dy * right, a), narrowed(dy * left, b)
