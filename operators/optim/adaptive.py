"""Adadelta, WNGrad and STORM, dense and sparse."""

import functools
from dataclasses import dataclass

import numpy as np

from operators import AnyReal, Array, Index, Real, operator
from operators.core.checks import require
from operators.optim.rules import (
    AddedRate,
    Rule,
    scalar,
    squared_norm,
    stored_as,
    unchanged,
    update_dense,
    update_sparse,
)

_PAIR = [(0, 0), (1, 1)]
_TRIPLE = [*_PAIR, (2, 2)]


@dataclass(frozen=True)
class Adadelta:
    decay: float = 0.95
    epsilon: float = 1e-5

    def rule(self, lr: Array) -> Rule:
        require(0 < self.decay < 1, f"the argument 'decay' is {self.decay:g}, but must lie between 0 and 1")
        require(self.epsilon >= 0, "the argument 'epsilon' cannot be negative")
        return functools.partial(self._update, lr)

    def _update(self, lr: Array, param: Array, squares: Array, steps: Array, grad: Array) -> tuple[Array, ...]:
        squares = self.decay * squares + (1 - self.decay) * grad * grad
        step = np.sqrt((steps + self.epsilon) / (squares + self.epsilon)) * grad
        return param + lr * step, squares, self.decay * steps + (1 - self.decay) * step * step


@operator("Adadelta", outputs="param squares steps", in_place=_TRIPLE)
def adadelta(
    param: Real, squares: AnyReal, steps: AnyReal, grad: Real, lr: AddedRate, *, settings: Adadelta
) -> tuple[Array, ...]:
    """param += lr * grad * sqrt((the moving mean of step² + epsilon) / (that of grad² + epsilon))."""
    return update_dense(settings.rule(scalar(lr, param)), [param, squares, steps], grad)


@operator("SparseAdadelta", outputs="param squares steps", updates=_TRIPLE, shape=unchanged(3))
def sparse_adadelta(
    param: Real, squares: AnyReal, steps: AnyReal, indices: Index, grad: Real, lr: AddedRate, *, settings: Adadelta
) -> tuple[Array, ...]:
    """Adadelta on the rows that `indices` names, one id after another."""
    return update_sparse(settings.rule(scalar(lr, param)), [param, squares, steps], indices, grad)


def _wngrad_step(scale: Array, grad: Array, lr: Array, epsilon: float, *, sparse: bool = False) -> tuple[Array, Array]:
    """The rate of this step, and the scale for the next."""
    now = scalar(scale, grad)
    growth = squared_norm(grad) / (now if sparse else now + epsilon)  # Caffe2's two forms differ in this way
    return scalar(lr, grad) / (now + epsilon), stored_as(now + growth, scale)


@operator("Wngrad", outputs="param scale rate? step?", in_place=_PAIR)
def wngrad(param: Real, scale: AnyReal, grad: Real, lr: AddedRate, *, epsilon: float = 1e-5) -> tuple[Array, ...]:
    """param += lr * grad / scale, and then scale += |grad|² / scale. May output the rate and the step."""
    rate, new_scale = _wngrad_step(scale, grad, lr, epsilon)
    param, step = update_dense(lambda param, grad: (param + rate * grad, rate * grad), [param], grad)
    return param, new_scale, stored_as(rate, scale), step


@operator("SparseWngrad", outputs="param scale", updates=_PAIR, shape=unchanged(2))
def sparse_wngrad(
    param: Real, scale: AnyReal, indices: Index, grad: Real, lr: AddedRate, *, epsilon: float = 1e-5
) -> tuple[Array, ...]:
    """Wngrad on the rows that `indices` names. The scale changes once, after them all."""
    rate, new_scale = _wngrad_step(scale, grad, lr, epsilon, sparse=True)
    update_sparse(lambda rows, grad: (rows + rate * grad,), [param], indices, grad)
    scale[...] = new_scale
    return param, scale


@dataclass(frozen=True)
class Storm:
    momentum: float = 10.0
    beta: float = 0.1

    def step(self, total: Array, grad: Array, lr: Array) -> tuple[Rule, Array]:
        """The rule of this step, and the new sum of squared gradients."""
        new_total = scalar(total, grad) + squared_norm(grad)
        rate = scalar(lr, grad) * (self.beta + new_total) ** (-1 / 3)

        def rule(param: Array, moment: Array, grad: Array) -> tuple[Array, Array]:
            moment = grad + (1 - self.momentum * rate * rate) * (moment - grad)
            return param + rate * moment, moment

        return rule, stored_as(new_total, total)


@operator("Storm", outputs="param moment total", in_place=_TRIPLE)
def storm(
    param: Real, moment: AnyReal, total: AnyReal, grad: Real, lr: AddedRate, *, settings: Storm
) -> tuple[Array, ...]:
    """Momentum whose rate is lr / cbrt(beta + the sum of all |grad|²), and which forgets by momentum * rate²."""
    rule, new_total = settings.step(total, grad, lr)
    return (*update_dense(rule, [param, moment], grad), new_total)


@operator("SparseStorm", outputs="param moment total", updates=_TRIPLE, shape=unchanged(3))
def sparse_storm(
    param: Real, moment: AnyReal, total: AnyReal, grad: Real, indices: Index, lr: AddedRate, *, settings: Storm
) -> tuple[Array, ...]:
    """Storm on the rows that `indices` names, one id after another. The sum changes once, before them all."""
    rule, new_total = settings.step(total, grad, lr)
    update_sparse(rule, [param, moment], indices, grad)
    total[...] = new_total
    return param, moment, total
