"""Operators that rein in a gradient before the update, or a parameter after it."""

import math

import numpy as np

from operators import Array, Index, Rate, Real, operator
from operators.core.checks import require
from operators.optim import rules

_TINY = 1e-12


@operator("ClipTensorByScaling", in_place=[(0, 0)])
def clip_by_scaling(x: Real, norm: Rate, factor: Rate | None = None, *, threshold: float) -> Array:
    """x * threshold / norm if `norm` is above the threshold, and else x. A third input multiplies the threshold."""
    require(threshold > 0, f"the argument 'threshold' is {threshold:g}, but must be positive")
    norm, limit = rules.scalar(norm, x), threshold if factor is None else threshold * rules.scalar(factor, x)
    return rules.stored_as(x * np.where(norm > limit, limit / norm, 1), x)


def _change_rows(param: Array, indices: Array, change: rules.Rule) -> Array:
    rules.update_rows(change, [rules.table_rows(param)], indices)
    return param


@operator("EnsureClipped", in_place=[(0, 0)], shape=rules.unchanged(1))
def ensure_clipped(
    param: Real,
    indices: Index | None = None,
    grad: Array | None = None,
    *,
    min: float = -math.inf,
    max: float = math.inf,
) -> Array:
    """Holds a parameter, or the rows of it that `indices` names, to [min, max]."""
    if indices is None:
        return np.clip(param, min, max)
    if grad is not None:
        rules.gradient_rows(grad, indices.size, param)
    return _change_rows(param.copy(), indices, lambda rows: (np.clip(rows, min, max),))


@operator("SparseNormalize", updates=[(0, 0)], shape=rules.unchanged(1))
def sparse_normalize(
    param: Real, indices: Index, grad: Array | None = None, *, use_max_norm: bool = True, norm: float = 1.0
) -> Array:
    """Scales the rows that `indices` names to the L2 length `norm`; with `use_max_norm`, only the longer ones."""
    require(norm >= 0, "the argument 'norm' cannot be negative")

    def normalized(rows: Array) -> tuple[Array]:
        lengths = np.sqrt((rows * rows).sum(1, keepdims=True))
        scaled = rows * (norm / (lengths + _TINY))
        return (np.where(lengths > norm, scaled, rows) if use_max_norm else scaled,)

    return _change_rows(param, indices, normalized)


operator("Float16SparseNormalize", updates=[(0, 0)], shape=rules.unchanged(1))(sparse_normalize.kernel)


@operator("SparseLpRegularizer", updates=[(0, 0)], shape=rules.unchanged(1))
def sparse_lp_regularizer(
    param: Real, indices: Index, grad: Array | None = None, *, p: float = 2.0, reg_lambda: float = 1e-5
) -> Array:
    """Shrinks the rows that `indices` names: by `reg_lambda` towards 0 if p is 1, or by that fraction if p is 2."""
    require(p in (1, 2), f"the argument 'p' is {p:g}, but must be 1 or 2")
    require(0 < reg_lambda < 1, f"the argument 'reg_lambda' is {reg_lambda:g}, but must lie between 0 and 1")
    if p == 1:
        return _change_rows(param, indices, lambda rows: (rules.shrink(rows, reg_lambda),))
    return _change_rows(param, indices, lambda rows: (rows * (1 - reg_lambda),))
