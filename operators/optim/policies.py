"""Learning-rate policies. Each takes its settings, and gives the base rate's multiplier as a function of the step.

The ONNX export traces these functions, so they use nothing of `math` on the step.
"""

import bisect
import functools
import itertools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from operators.core.checks import require
from operators.core.errors import BadInput, nearest
from operators.core.schema import Schema
from operators.core.types import Ints

Curve = Callable[[int], float]
SUB_POLICY = r"sub_policy_\d+_\w+"


def _positive(**settings: float) -> None:
    for name, value in settings.items():
        require(value > 0, f"the argument '{name}' is {value:g}, but must be positive")


def _then(first: Curve, switch: int, second: Curve) -> Curve:
    """`second` starts from its own step 0 at `switch`."""
    return lambda step: first(step) if step < switch else second(step - switch)


def fixed() -> Curve:
    return lambda step: 1.0


def stepped(*, stepsize: int, gamma: float) -> Curve:
    _positive(stepsize=stepsize, gamma=gamma)
    return lambda step: gamma ** (step // stepsize)


def exponential(*, gamma: float) -> Curve:
    return stepped(stepsize=1, gamma=gamma)


def inverse(*, gamma: float, power: float) -> Curve:
    _positive(gamma=gamma, power=power)
    return lambda step: (1 + gamma * step) ** -power


def polynomial(*, max_iter: int, power: float) -> Curve:
    _positive(max_iter=max_iter, power=power)

    def curve(step: int) -> float:
        if step > max_iter and not power.is_integer():  # Caffe2 gives NaN, which wipes out every parameter
            raise BadInput(f"the policy 'poly' ends at max_iter={max_iter}, but the counter is at {step}")
        return (1 - step / max_iter) ** power

    return curve


def gate(*, multiplier_1: float = 1.0, multiplier_2: float = 1.0, num_iter: int = 0) -> Curve:
    return lambda step: multiplier_1 if step < num_iter else multiplier_2


def alternating(*, active_period: int, inactive_period: int, active_first: bool = True) -> Curve:
    require(min(active_period, inactive_period) >= 0, "a period cannot be negative")
    cycle, first = active_period + inactive_period, active_period if active_first else inactive_period
    require(cycle, "'active_period' and 'inactive_period' cannot both be 0")
    return lambda step: float(bool(step % cycle < first) == active_first)


def linear_warmup(*, start_multiplier: float = 0.0, num_iter: int = 0) -> Curve:
    return _then(lambda step: start_multiplier + (1 - start_multiplier) * step / num_iter, num_iter, fixed())


def constant_warmup(*, multiplier: float = 0.5, num_iter: int = 0) -> Curve:
    return gate(multiplier_1=multiplier, num_iter=num_iter)


def piece_warmup(*, m1: float = 0.5, n1: int = 0, m2: float = 0.5, n2: int = 0, m3: float = 0.5) -> Curve:
    return lambda step: m1 if step < n1 else m2 if step < n2 else m3


def constant_then_linear_warmup(
    *,
    start_warmup_multiplier: float = 0.1,
    constant_warmup_num_iter: int = 10_000_000,
    linear_warmup_num_iter: int = 10_000_000,
) -> Curve:
    ramp = linear_warmup(start_multiplier=start_warmup_multiplier, num_iter=linear_warmup_num_iter)
    return _then(lambda step: start_warmup_multiplier, constant_warmup_num_iter, ramp)


def hill(
    *, num_iter: int, gamma: float, power: float, start_multiplier: float = 0.0, end_multiplier: float = 0.0
) -> Curve:
    ascent, descent = (
        linear_warmup(start_multiplier=start_multiplier, num_iter=num_iter),
        inverse(gamma=gamma, power=power),
    )
    return _then(ascent, num_iter, lambda step: max(end_multiplier, descent(step)))


def slope(*, num_iter_1: int, num_iter_2: int, multiplier_1: float = 0.0, multiplier_2: float = 0.0) -> Curve:
    require(num_iter_2 > num_iter_1, "'num_iter_2' must be greater than 'num_iter_1'")
    gradient = (multiplier_2 - multiplier_1) / (num_iter_2 - num_iter_1)
    return _then(lambda step: multiplier_1, num_iter_1, lambda step: max(multiplier_2, multiplier_1 + gradient * step))


def cyclical(*, base_lr: float, stepsize: int, max_lr: float = 0.005, decay: float = 1.0) -> Curve:
    _positive(stepsize=stepsize)
    require(base_lr, "a cyclical policy cannot start from a 'base_lr' of 0")

    def curve(step: int) -> float:
        cycle, phase = step // (2 * stepsize), step % (2 * stepsize)
        return 1 + (abs(max_lr / base_lr) - 1) * (1 - abs(phase / stepsize - 1)) * decay**cycle

    return curve


def cosine(
    *, min_lr: float = 0.1, max_lr: float = 0.5, period: int = 50, t_mult: float = 1.0, lr_shrink: float = 0.99
) -> Curve:
    _positive(period=period, t_mult=t_mult)
    require(max_lr >= min_lr, "'max_lr' cannot be less than 'min_lr'")

    def curve(step: int) -> float:
        if t_mult == 1:
            cycle, phase = step // period, step % period / period
        else:  # the periods form a geometric series
            cycle = np.floor(np.log(1 + step / period * (t_mult - 1)) / math.log(t_mult))
            phase = (step / period - (t_mult**cycle - 1) / (t_mult - 1)) / t_mult**cycle
        return lr_shrink**cycle * (min_lr + (max_lr - min_lr) * (1 + np.cos(math.pi * phase)) / 2)

    return curve


def _after_warmup(curve: Curve, start: float, constant_steps: int, linear_steps: int) -> Curve:
    warmup = constant_then_linear_warmup(
        start_warmup_multiplier=start, constant_warmup_num_iter=constant_steps, linear_warmup_num_iter=linear_steps
    )
    return _then(warmup, constant_steps + linear_steps, curve)


def composite_cyclical(
    *,
    base_lr: float,
    start_warmup_multiplier: float = 0.1,
    constant_warmup_num_iter: int = 10_000_000,
    linear_warmup_num_iter: int = 10_000_000,
    cyclical_max_lr: float = 0.05,
    cyclical_step_size: int = 1_000_000,
    cyclical_decay: float = 1.0,
) -> Curve:
    curve = cyclical(base_lr=base_lr, stepsize=cyclical_step_size, max_lr=cyclical_max_lr, decay=cyclical_decay)
    return _after_warmup(curve, start_warmup_multiplier, constant_warmup_num_iter, linear_warmup_num_iter)


def composite_cosine(
    *,
    start_warmup_multiplier: float = 0.1,
    constant_warmup_num_iter: int = 10_000_000,
    linear_warmup_num_iter: int = 10_000_000,
    cosine_min_lr: float = 0.1,
    cosine_max_lr: float = 0.5,
    cosine_period: int = 50,
    cosine_t_mult: float = 1.0,
    cosine_lr_shrink: float = 0.99,
) -> Curve:
    curve = cosine(
        min_lr=cosine_min_lr,
        max_lr=cosine_max_lr,
        period=cosine_period,
        t_mult=cosine_t_mult,
        lr_shrink=cosine_lr_shrink,
    )
    return _after_warmup(curve, start_warmup_multiplier, constant_warmup_num_iter, linear_warmup_num_iter)


def _sub_policy(prefix: str, base_lr: float, arguments: Mapping[str, Any]) -> Curve:
    own = {name.removeprefix(prefix): value for name, value in arguments.items() if name.startswith(prefix)}
    policy, scale = own.get("policy", ""), own.get("lr_scale", 1.0)
    policy = policy.decode(errors="replace") if isinstance(policy, bytes) else str(policy)
    require(policy not in ("", "composite"), f"'{prefix}policy' must name a policy other than 'composite'")
    try:
        curve = curve_of(policy, {**own, "base_lr": base_lr})
    except BadInput as problem:
        raise BadInput(f"in {prefix}*, {problem}") from None
    return lambda step: scale * curve(step)


def composite(*, base_lr: float, sub_policy_num_iters: Ints, **sub_policies: Any) -> Curve:
    """Steps count from 1. Each sub-policy sees the step as counted from the very start, and the last never ends."""
    require(min(sub_policy_num_iters, default=0) > 0, "'sub_policy_num_iters' must list positive numbers of steps")
    curves = [_sub_policy(f"sub_policy_{i}_", base_lr, sub_policies) for i in range(len(sub_policy_num_iters))]
    switches = list(itertools.accumulate(sub_policy_num_iters[:-1]))
    return lambda step: curves[bisect.bisect_left(switches, step)](step)


POLICIES: dict[str, Callable[..., Curve]] = {
    "fixed": fixed,
    "step": stepped,
    "exp": exponential,
    "inv": inverse,
    "poly": polynomial,
    "gate": gate,
    "alter": alternating,
    "linearWarmup": linear_warmup,
    "constantWarmup": constant_warmup,
    "pieceWarmup": piece_warmup,
    "constantThenLinearWarmup": constant_then_linear_warmup,
    "hill": hill,
    "slope": slope,
    "cyclical": cyclical,
    "cosine": cosine,
    "compositeCyclical": composite_cyclical,
    "compositeCosine": composite_cosine,
    "composite": composite,
}
SETTINGS = frozenset(
    name for policy in POLICIES.values() for name in policy.__code__.co_varnames[: policy.__code__.co_kwonlyargcount]
) - {"base_lr"}
_schema = functools.cache(Schema)


def curve_of(policy: str, arguments: Mapping[str, Any]) -> Curve:
    """`arguments` are those of a LearningRate operator."""
    if policy not in POLICIES:
        raise BadInput(f"there is no learning-rate policy '{policy}'.{nearest(policy, POLICIES)}")
    settings = _schema(POLICIES[policy]).keywords(arguments)
    return composite(**{**arguments, **settings}) if policy == "composite" else POLICIES[policy](**settings)


def is_setting(name: str) -> bool:
    """Whether some policy, or some composite's sub-policy, takes an argument of this name."""
    own = re.sub(r"^sub_policy_\d+_", "", name)
    return own in SETTINGS or (own != name and own in ("policy", "lr_scale"))
