"""Momentum and RMSProp. These subtract their step, so their rate is positive."""

import functools
from dataclasses import dataclass

import numpy as np

from operators import AnyReal, Array, Index, Real, operator
from operators.optim.rules import SubtractedRate, scalar, update_dense, update_sparse, with_weight_decay


@dataclass(frozen=True)
class Momentum:
    momentum: float = 0.0
    nesterov: bool = False


def momentum_rule(
    moment: Array, grad: Array, *, lr: Array, momentum: float | Array, nesterov: bool
) -> tuple[Array, Array]:
    """The new moment, and the step to subtract."""
    new = momentum * moment + lr * grad
    return new, (1 + momentum) * new - momentum * moment if nesterov else new.copy()


def _descend(
    param: Array, moment: Array, grad: Array, *, lr: Array, settings: Momentum, weight_decay: float = 0.0
) -> tuple[Array, ...]:
    grad = with_weight_decay(grad, param, weight_decay)
    moment, step = momentum_rule(moment, grad, lr=lr, **vars(settings))
    return param - step, moment, step


@operator("MomentumSGD", outputs="step moment", in_place=[(0, 0), (1, 1)])
def momentum_sgd(grad: Real, moment: AnyReal, lr: SubtractedRate, *, settings: Momentum) -> tuple[Array, ...]:
    """moment = momentum * moment + lr * grad. Outputs the step to subtract from the parameter, and the moment."""
    return update_dense(functools.partial(momentum_rule, lr=scalar(lr, moment), **vars(settings)), [moment], grad)[::-1]


_UPDATE = {"outputs": "step moment param", "in_place": [(0, 0), (1, 1), (3, 2)]}


@operator("MomentumSGDUpdate", **_UPDATE)
def momentum_sgd_update(
    grad: Real, moment: AnyReal, lr: SubtractedRate, param: Real, *, settings: Momentum
) -> tuple[Array, ...]:
    """MomentumSGD that also subtracts its step from the parameter."""
    return update_dense(functools.partial(_descend, lr=scalar(lr, param), settings=settings), [param, moment], grad)[
        ::-1
    ]


@operator("FP16MomentumSGDUpdate", **_UPDATE, ignores=["fp32_update"])
def decayed_momentum_sgd_update(
    grad: Real, moment: AnyReal, lr: SubtractedRate, param: Real, *, settings: Momentum, weight_decay: float = 0.0
) -> tuple[Array, ...]:
    """MomentumSGDUpdate with weight decay, computed in at least float32."""
    rule = functools.partial(_descend, lr=scalar(lr, param), settings=settings, weight_decay=weight_decay)
    return update_dense(rule, [param, moment], grad)[::-1]


operator("FP32MomentumSGDUpdate", **_UPDATE)(decayed_momentum_sgd_update.kernel)


@operator(
    "SparseMomentumSGDUpdate",
    outputs="step moment param",
    in_place=[(0, 0)],
    updates=[(1, 1), (3, 2)],
    shape=lambda grad, moment, lr, param, indices, **_: (grad, moment, param),
)
def sparse_momentum_sgd_update(
    grad: Real, moment: AnyReal, lr: SubtractedRate, param: Real, indices: Index, *, settings: Momentum
) -> tuple[Array, ...]:
    """MomentumSGDUpdate on the rows that `indices` names, one id after another."""
    rule = functools.partial(_descend, lr=scalar(lr, param), settings=settings)
    return update_sparse(rule, [param, moment], indices, grad)[::-1]


@operator("RmsProp", outputs="step mean_squares moment", in_place=[(0, 0), (1, 1), (2, 2)])
def rms_prop(
    grad: Real,
    mean_squares: AnyReal,
    moment: AnyReal,
    lr: SubtractedRate,
    *,
    decay: float = 0.9,
    momentum: float = 0.0,
    epsilon: float = 1e-5,
) -> tuple[Array, ...]:
    """moment = momentum * moment + lr * grad / sqrt(epsilon + the moving mean of grad²), which is also the step."""

    def rule(mean_squares: Array, moment: Array, grad: Array) -> tuple[Array, ...]:
        mean_squares = mean_squares + (1 - decay) * (grad * grad - mean_squares)
        moment = momentum * moment + scalar(lr, grad) * grad / np.sqrt(epsilon + mean_squares)
        return mean_squares, moment, moment.copy()

    *state, step = update_dense(rule, [mean_squares, moment], grad)
    return (step, *state)
