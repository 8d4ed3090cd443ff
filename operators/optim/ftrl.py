"""Follow the regularized leader. Its state pairs, on a last axis, each element's sum of grad² with its pull z."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from operators import AnyReal, Array, Index, Rate, Real, operator
from operators.core.checks import check_rank, check_size
from operators.optim import rules

_PAIR = [(0, 0), (1, 1)]


@dataclass(frozen=True)
class Settings:
    alpha: float = 0.005
    beta: float = 1.0
    lambda1: float = 0.001
    lambda2: float = 0.001


def _shrink_columns(z: Array, amount: float) -> Array:
    norms, limit = np.sqrt((z * z).sum(0)), amount * math.sqrt(z.shape[0])
    return np.where(norms > limit, z * (1 - limit / norms), 0)


def _rule(
    param: Array, state: Array, grad: Array, *, rate: Array | None, settings: Settings, grouped: bool = False
) -> tuple[Array, Array]:
    alpha = settings.alpha if rate is None else rules.scalar(rate, param)
    pairs = state.reshape(*param.shape, 2)
    squares = pairs[..., 0] + grad * grad
    z = pairs[..., 1] + grad - (np.sqrt(squares) - np.sqrt(pairs[..., 0])) / alpha * param
    pull = (_shrink_columns if grouped else rules.shrink)(z, settings.lambda1)
    stiffness = (settings.beta + np.sqrt(squares)) / alpha + settings.lambda2
    return np.where(pull == 0, 0, -pull / stiffness), np.stack([squares, z], -1).reshape(state.shape)


def _update(param: Array, state: Array, grad: Array, rule: rules.Rule) -> tuple[Array, ...]:
    check_size(state, 2 * param.size)
    check_size(grad, param.size)
    new = rule(rules.widened(param), rules.widened(state, param), rules.widened(grad).reshape(param.shape))
    return rules.stored_as(new[0], param), rules.stored_as(new[1], state)


@operator("Ftrl", outputs="param state", in_place=_PAIR)
def ftrl(param: Real, state: AnyReal, grad: Real, rate: Rate | None = None, *, settings: Settings) -> tuple[Array, ...]:
    """FTRL-Proximal with L1 and L2 penalties. A fourth input replaces the argument `alpha`."""
    return _update(param, state, grad, functools.partial(_rule, rate=rate, settings=settings))


@operator("GFtrl", outputs="param state", in_place=_PAIR)
def group_ftrl(
    param: Real, state: AnyReal, grad: Real, rate: Rate | None = None, *, settings: Settings
) -> tuple[Array, ...]:
    """Ftrl with a group-lasso penalty, which zeroes all the weights of an input (a column) together."""
    check_rank(param, 1, or_more=True)
    return _update(param, state, grad, functools.partial(_rule, rate=rate, settings=settings, grouped=True))


@operator("SparseFtrl", outputs="param state", updates=_PAIR, shape=rules.unchanged(2))
def sparse_ftrl(
    param: Real, state: AnyReal, indices: Index, grad: Real, rate: Rate | None = None, *, settings: Settings
) -> tuple[Array, ...]:
    """Ftrl on the rows that `indices` names, one id after another."""
    table = rules.table_rows(param)
    check_size(state, 2 * param.size)
    rule = functools.partial(_rule, rate=rate, settings=settings)
    tables = [table, state.reshape(table.shape[0], 2 * table.shape[1])]
    rules.update_rows(rule, tables, indices, rules.gradient_rows(grad, indices.size, param))
    return param, state
