"""Learning rates: from a policy, from a layer's norms, and from the last step's direction."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from operators import Array, Context, Index, Rate, Real, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_size, require
from operators.core.stand_ins import primitive
from operators.optim.counters import count_in
from operators.optim.policies import SETTINGS, SUB_POLICY, curve_of
from operators.optim.rules import scalar, squared_norm, stored_as, widened

_TINY = 1e-12


@primitive
def rate_at(counter: Array, policy: str, arguments: Mapping[str, Any], context: Context) -> Array:
    if "curve" not in context.state:
        context.state["curve"] = curve_of(policy, arguments)
    return context.xp.full((), arguments["base_lr"] * context.state["curve"](count_in(counter)), np.float32)


@operator(
    "LearningRate",
    shape=lambda counter, **_: placeholder((), np.float32),
    host_inputs=[0],
    more_arguments="|".join([*sorted(SETTINGS), SUB_POLICY]),
)
def learning_rate(counter: Index, *, base_lr: float, policy: str, context: Context, **settings: object) -> Array:
    """`base_lr` times what the `policy` gives at the counter's step t. `help()` has each policy's formula.

    - fixed: 1
    - step: gamma ** (t // stepsize)
    - exp: gamma ** t
    - inv: (1 + gamma * t) ** -power
    - poly: (1 - t / max_iter) ** power. Past max_iter, a fractional power is an error
    - gate: multiplier_1 before num_iter, then multiplier_2
    - alter: 1 for active_period steps and 0 for inactive_period, in turn; active_first says which begins
    - constantWarmup: multiplier before num_iter, then 1
    - linearWarmup: a line from start_multiplier to 1 at num_iter
    - pieceWarmup: m1 before n1, m2 before n2, then m3
    - constantThenLinearWarmup: start_warmup_multiplier for constant_warmup_num_iter steps, then a line to 1 over
      linear_warmup_num_iter
    - hill: linearWarmup, then inv down to end_multiplier
    - slope: multiplier_1 until num_iter_1, then a line down to multiplier_2 at num_iter_2
    - cyclical: triangles from the base rate up to max_lr in stepsize steps and back, shrinking by decay
    - cosine: from max_lr to min_lr over period steps; each restart is t_mult times longer and lr_shrink times as high
    - compositeCyclical: constantThenLinearWarmup, then cyclical with cyclical_max_lr, cyclical_step_size and
      cyclical_decay
    - compositeCosine: constantThenLinearWarmup, then cosine with cosine_ before each setting
    - composite: sub_policy_<i>_policy, times sub_policy_<i>_lr_scale, for sub_policy_num_iters[i] steps each
    """
    return rate_at(counter, policy, {"base_lr": base_lr, **settings}, context)


@operator("Lars")
def lars(
    param: Real, grad: Real, weight_decay: Rate, trust: Rate, lr_max: Rate, *, offset: float = 0.5, lr_min: float = 0.02
) -> Array:
    """A layer's rate multiplier: trust / (|grad| / |param| + weight_decay + offset), held to [lr_min, lr_max]."""
    check_size(grad, param.size)
    require(offset >= 0 and lr_min >= 0, "'offset' and 'lr_min' cannot be negative")
    norm = np.sqrt(squared_norm(param))
    ratio = scalar(trust, param) / (np.sqrt(squared_norm(grad)) / norm + scalar(weight_decay, param) + offset)
    multiplier = np.maximum(np.minimum(np.where(norm > 0, ratio, 1), scalar(lr_max, param)), lr_min)
    return multiplier.astype(trust.dtype).reshape(1)


@operator("LearningRateAdaption", in_place=[(0, 0)])
def adapt_rate(
    lr: Rate, grad: Real, effective_grad: Real, *, lr_alpha: float = 0.01, normalized_lr_adaption: bool = True
) -> Array:
    """lr - lr_alpha * grad · effective_grad; or, if normalized, lr * (1 - lr_alpha * their cosine)."""
    check_size(effective_grad, grad.size)
    agreement = (widened(grad).ravel() * widened(effective_grad).ravel()).sum()
    if normalized_lr_adaption:
        agreement = agreement * scalar(lr, grad)
        for direction in (grad, effective_grad):
            agreement = agreement / np.maximum(np.sqrt(squared_norm(direction)), _TINY)
    return stored_as(scalar(lr, grad) - lr_alpha * agreement, lr)
