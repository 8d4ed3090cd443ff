"""Exact products of 8-bit codes. A code stands for its distance from a zero point, times a scale."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators.core.arrays import describe
from operators.core.checks import require
from operators.core.primitives import matmul
from operators.core.stand_ins import primitive
from operators.core.types import Array
from operators.vision.filtering import convolve
from operators.vision.window import Geometry

_EXACT_IN_FLOAT32 = 2**24 // 255**2  # terms


def check_codes(*tensors: Array) -> None:
    for x in tensors:
        require(x.dtype in (np.uint8, np.int8), f"is {describe(x)}, but must be uint8 or int8", x)


def rounded(steps: Array, zero: Any, dtype: DTypeLike = np.uint8) -> Array:
    """The codes nearest to so many float32 steps from the zero point. Halves go to an even number of steps."""
    limits = np.iinfo(dtype)
    return np.clip(np.rint(steps) + zero, int(limits.min), int(limits.max)).astype(dtype)


def _centred(codes: Array, zero: Any, terms: int) -> Array:
    """In a float type that sums so many products exactly, since BLAS has no integers."""
    return (codes.astype(np.int32) - zero).astype(np.float32 if terms <= _EXACT_IN_FLOAT32 else np.float64)


def _wrapped(sums: Array) -> Array:
    return sums.astype(np.int64).astype(np.int32)


@primitive
def integer_matmul(a: Array, a_zero: Any, b: Array, b_zero: Any) -> Array:
    """`(a - a_zero) @ (b - b_zero)` in int32. A zero point broadcasts against its factor, but not along the depth."""
    return _wrapped(matmul(_centred(a, a_zero, a.shape[-1]), _centred(b, b_zero, a.shape[-1])))


@primitive
def integer_convolve(x: Array, x_zero: Any, w: Array, w_zero: Any, geometry: Geometry, groups: int) -> Array:
    """`convolve` of `x - x_zero` and `w - w_zero` in int32. X has one zero point, and W may have one for a filter."""
    terms = w.size // max(w.shape[0], 1)
    return _wrapped(convolve(_centred(x, x_zero, terms), _centred(w, w_zero, terms), geometry, groups))
