"""The update rules of `netbuilder.functional`, which has PyTorch's forms.

Each takes tensors and numbers, and returns the new tensors by name.
`scale` is the rate, with its sign and any correction of bias.
"""

from collections.abc import Callable

import numpy as np

from operators.core.types import Array
from operators.optim.adagrad import Settings, adagrad_rule
from operators.optim.adam import normalised_step
from operators.optim.momentum import momentum_rule
from operators.optim.rules import moving_mean, with_weight_decay


def adagrad(
    *, param: Array, squares: Array, grad: Array, scale: Array, epsilon: float, decay: float, weight_decay: float
) -> dict[str, Array]:
    param, squares = adagrad_rule(param, squares, grad, lr=scale, settings=Settings(epsilon, weight_decay), decay=decay)
    return {"param": param, "squares": squares}


def adam(
    *, param: Array, first: Array, second: Array, grad: Array, peak: Array | None = None,
    scale: float, epsilon: float, beta1: float, beta2: float, weight_decay: float, kept: float,
) -> dict[str, Array]:  # fmt: skip
    grad = with_weight_decay(grad, param, weight_decay)
    new = {"first": moving_mean(first, grad, beta1), "second": moving_mean(second, grad * grad, beta2)}
    if peak is not None:
        new["peak"] = np.maximum(new["second"], peak)
    return new | {"param": kept * param + normalised_step(new["first"], new.get("peak", new["second"]), scale, epsilon)}


def momentum(
    *, param: Array, grad: Array, moment: Array | None = None,
    scale: float, momentum: float, dampening: Array, weight_decay: float, nesterov: bool,
) -> dict[str, Array]:  # fmt: skip
    """The moment sums gradients, where that of the operators sums steps."""
    new, step = {}, with_weight_decay(grad, param, weight_decay)
    if moment is not None:
        new["moment"], step = momentum_rule(moment, step, lr=1 - dampening, momentum=momentum, nesterov=nesterov)
    return new | {"param": param - scale * step}


def rmsprop(
    *, param: Array, squares: Array, grad: Array, mean: Array | None = None, moment: Array | None = None,
    scale: float, alpha: float, epsilon: float, momentum: float, weight_decay: float,
) -> dict[str, Array]:  # fmt: skip
    """Epsilon is outside the root. The RmsProp operator has it inside."""
    grad = with_weight_decay(grad, param, weight_decay)
    new = {"squares": (spread := moving_mean(squares, grad * grad, alpha))}
    if mean is not None:
        new["mean"] = moving_mean(mean, grad, alpha)
        spread = spread - np.square(new["mean"])
    step = normalised_step(grad, spread, 1, epsilon)
    if moment is not None:
        new["moment"] = step = momentum * moment + step
    return new | {"param": param + scale * step}


RULES: dict[str, Callable[..., dict[str, Array]]] = {rule.__name__: rule for rule in (adagrad, adam, momentum, rmsprop)}
