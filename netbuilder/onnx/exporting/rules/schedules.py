"""Step counters and learning rates."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import (
    Unsupported,
    Value,
    constant,
)
from operators.core.schema import Schema
from operators.core.types import Ints
from operators.optim.policies import POLICIES, curve_of


def _either(condition: Value, a: Any, b: Any) -> Value:
    return where(condition, cast(a, np.float64), cast(b, np.float64))


def _wholes_and_rest(step: Value, period: int) -> tuple[Value, Value]:
    wholes = np.floor(step / period)
    return wholes, step - wholes * period


def _warmup(step: Value, start_multiplier: float, num_iter: int) -> Value:
    return _either(step < num_iter, start_multiplier + (1 - start_multiplier) * step / max(num_iter, 1), 1)


def _two_warmups(
    step: Value, start_warmup_multiplier: float, constant_warmup_num_iter: int, linear_warmup_num_iter: int
) -> Value:
    ramp = _warmup(step - constant_warmup_num_iter, start_warmup_multiplier, linear_warmup_num_iter)
    return where(step < constant_warmup_num_iter, start_warmup_multiplier, ramp)


def _alternating(step: Value, active_period: int, inactive_period: int, active_first: bool) -> Value:
    phase = _wholes_and_rest(step, active_period + inactive_period)[1]
    return cast(phase < active_period if active_first else phase >= inactive_period, np.float64)


def _hill(
    step: Value, num_iter: int, gamma: float, power: float, start_multiplier: float, end_multiplier: float
) -> Value:
    descent = np.maximum((1 + gamma * (step - num_iter)) ** -power, end_multiplier)
    return where(step < num_iter, _warmup(step, start_multiplier, num_iter), descent)


def _slope(step: Value, num_iter_1: int, num_iter_2: int, multiplier_1: float, multiplier_2: float) -> Value:
    line = multiplier_1 + (multiplier_2 - multiplier_1) / (num_iter_2 - num_iter_1) * (step - num_iter_1)
    return where(step < num_iter_1, multiplier_1, np.maximum(line, multiplier_2))


def _cyclical(step: Value, base_lr: float, stepsize: int, max_lr: float, decay: float) -> Any:
    cycle, phase = _wholes_and_rest(step, 2 * stepsize)
    return 1 + (abs(max_lr / base_lr) - 1) * (1 - abs(phase / stepsize - 1)) * decay**cycle


def _cosine(step: Value, min_lr: float, max_lr: float, period: int, t_mult: float, lr_shrink: float) -> Value:
    cycle, phase = _wholes_and_rest(step / period, 1)
    if t_mult != 1:
        cycle = np.floor(np.log(1 + step / period * (t_mult - 1)) / math.log(t_mult))
        phase = (step / period - (t_mult**cycle - 1) / (t_mult - 1)) / t_mult**cycle
    wave = np.sin(math.pi * (0.5 - phase))  # older versions of onnxruntime have no Cos for float64
    return lr_shrink**cycle * (min_lr + (max_lr - min_lr) * (1 + wave) / 2)


def _after_warmups(curve: Callable[..., Value], prefix: str) -> Callable[..., Value]:
    def composed(step: Value, **settings: Any) -> Value:
        warmup = {name: value for name, value in settings.items() if "warmup" in name}
        own = {
            name.removeprefix(prefix).replace("step_size", "stepsize"): settings[name]
            for name in settings.keys() - warmup
        }
        switch = warmup["constant_warmup_num_iter"] + warmup["linear_warmup_num_iter"]
        return where(step < switch, _two_warmups(step, **warmup), curve(step - switch, **own))

    return composed


# The base rate's multiplier, from the step in float64 and the policy's settings.
_CURVES: dict[str, Callable[..., Value]] = {
    "fixed": lambda step: constant(1.0),
    "step": lambda step, stepsize, gamma: gamma ** np.floor(step / stepsize),
    "exp": lambda step, gamma: gamma**step,
    "inv": lambda step, gamma, power: (1 + gamma * step) ** -power,
    "poly": lambda step, max_iter, power: (1 - step / max_iter) ** power,
    "gate": lambda step, multiplier_1, multiplier_2, num_iter: _either(step < num_iter, multiplier_1, multiplier_2),
    "alter": _alternating,
    "linearWarmup": _warmup,
    "constantWarmup": lambda step, multiplier, num_iter: _either(step < num_iter, multiplier, 1),
    "pieceWarmup": lambda step, m1, n1, m2, n2, m3: _either(step < n1, m1, _either(step < n2, m2, m3)),
    "constantThenLinearWarmup": _two_warmups,
    "hill": _hill,
    "slope": _slope,
    "cyclical": _cyclical,
    "cosine": _cosine,
    "compositeCyclical": _after_warmups(_cyclical, "cyclical_"),
    "compositeCosine": _after_warmups(_cosine, "cosine_"),
}


def _multiplier(step: Value, policy: str, arguments: Mapping[str, Any]) -> Value:
    settings = Schema(POLICIES[policy]).keywords(arguments)
    if policy == "composite":
        return _composite(step, settings["sub_policy_num_iters"], arguments)
    if policy not in _CURVES:
        raise Unsupported(f"the policy '{policy}' has no ONNX form")
    return _CURVES[policy](step, **settings)


def _composite(step: Value, lengths: Ints, arguments: Mapping[str, Any]) -> Value:
    multipliers = []
    for prefix in (f"sub_policy_{i}_" for i in range(len(lengths))):
        own = {name.removeprefix(prefix): value for name, value in arguments.items() if name.startswith(prefix)}
        multiplier = _multiplier(step, own["policy"].decode(), {**own, "base_lr": arguments["base_lr"]})
        multipliers.append(own.get("lr_scale", 1.0) * multiplier)
    result = multipliers.pop()
    for end, multiplier in reversed(list(zip(itertools.accumulate(lengths), multipliers))):
        result = where(step <= end, multiplier, result)
    return result


@rule("LearningRate", weights=(0,))
def learning_rate(counter: Value, *, policy: str, **arguments: Any) -> Value:
    curve_of(policy, arguments)  # refuses bad settings
    return cast(arguments["base_lr"] * _multiplier(t.scalar(counter, np.float64), policy, arguments), np.float32)


@rule("Iter", "AtomicIter", weights=(0, 1))
def iterate(*inputs: Value) -> Value:
    if not inputs:
        raise Unsupported("it must take its counter as an input, as brew.iter does")
    return inputs[-1] + 1
