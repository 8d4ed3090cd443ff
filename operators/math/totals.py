"""Reductions of a whole tensor to one number."""

import numpy as np

from operators import Array, Index, Real, operator
from operators.core.checks import require
from operators.core.stand_ins import primitive
from operators.math.declare import gradient_of
from operators.math.functions import mean, reshaped, spread, total


def _share(dy: Array, x: Array, average: bool) -> Array:
    return reshaped(dy, ()) * (1 / max(x.size, 1) if average else 1)


@operator("SumElements", additive=True)
def sum_elements(x: Real, *, average: bool = False) -> Array:
    """The sum of all elements, or their mean if `average` is set."""
    return mean(x) if average else total(x)


@gradient_of(sum_elements)
def sum_elements_gradient(x: Real, dy: Real, *, average: bool = False) -> Array:
    return spread(_share(dy, x, average), x.shape)


@operator("SumElementsInt")
def sum_elements_int(x: Index) -> Array:
    """The sum of all elements of an integer tensor."""
    return total(x)


@primitive
def sum_of_squares(x: Array) -> Array:
    return sum_elements(x * x)


@operator("SumSqrElements", additive=True)
def sum_sqr_elements(x: Real, *, average: bool = False) -> Array:
    """The sum of the squares of all elements, or their mean if `average` is set."""
    return sum_elements(x * x, average=True) if average else sum_of_squares(x)


@operator("AveragedLoss")
def averaged_loss(x: Real) -> Array:
    """The mean of all elements."""
    return mean(x)


@gradient_of(averaged_loss)
def averaged_loss_gradient(x: Real, dy: Real) -> Array:
    return sum_elements_gradient(x, dy, average=True)


def _check_power(p: int) -> None:
    require(p in (1, 2), f"the argument 'p' is {p}, but must be 1 or 2")


@operator("LpNorm", additive=True)
def lp_norm(x: Real, *, p: int = 2, average: bool = False) -> Array:
    """The sum of |X|ᵖ for p = 1 or 2, or its mean if `average` is set. No root is taken."""
    _check_power(p)
    return sum_elements(np.abs(x) if p == 1 else x * x, average=average).reshape(1)


@gradient_of(lp_norm)
def lp_norm_gradient(x: Real, dy: Real, *, p: int = 2, average: bool = False) -> Array:
    _check_power(p)
    return _share(dy, x, average) * (np.sign(x) if p == 1 else 2 * x)
