"""YellowFin: momentum SGD that tunes its own rate and momentum (Zhang and Mitliagkas, 2017)."""

from dataclasses import dataclass

import numpy as np

from operators import AnyReal, Array, Index, Rate, Real, operator
from operators.core.arrays import namespace
from operators.core.checks import check_size, require
from operators.optim.counters import count_in
from operators.optim.momentum import momentum_rule
from operators.optim.rules import scalar, squared_norm, stored_as, unchanged, widened

_MEASURES = 5  # moving means of |grad|, |grad|², the least and greatest log curvature, and the distance to go


@dataclass(frozen=True)
class Settings:
    beta: float = 0.999
    curv_win_width: int = 20
    epsilon: float = 1e-6
    nesterov: bool = False
    zero_debias: bool = True

    def averaged(self, mean: Array, value: Array) -> Array:
        return self.beta * mean + (1 - self.beta) * value


def _measure(measures: Array, window: Array, grad: Array, step: int, settings: Settings) -> tuple[Array, Array]:
    """The new moving means, and the window of the last steps' log curvatures."""
    curvature = np.maximum(squared_norm(grad), settings.epsilon)
    places = namespace(window).arange(window.size)
    window = np.where(places == (step - 1) % window.size, np.log(curvature), window)
    least, greatest = np.where(places < step, window, np.inf).min(), np.where(places < step, window, -np.inf).max()
    seen = np.stack([np.sqrt(curvature), curvature, least, greatest])
    means = settings.averaged(measures[:-1], seen)
    return np.concatenate([means, settings.averaged(measures[-1:], means[0] / means[1])]), window


def _tune(measures: Array, mean_grad: Array, epsilon: float) -> tuple[Array, Array]:
    """The rate and momentum that would bring a noisy quadratic closest to its minimum in one step."""
    flattest, steepest = (np.maximum(np.exp(measures[i]), epsilon) for i in (2, 3))
    variance = np.maximum(measures[1] - squared_norm(mean_grad), epsilon)
    p = (measures[4] * flattest) ** 2 / (2 * variance)
    w = -np.cbrt((np.sqrt(p * p + 4 / 27 * p**3) + p) / 2)
    root = w - p / (3 * w) + 1  # of p x = (1 - x)³, by Vieta's substitution
    spread = np.sqrt(steepest / flattest)
    momentum = np.maximum(root * root, ((spread - 1) / (spread + 1)) ** 2)
    return (1 - np.sqrt(momentum)) ** 2 / flattest, momentum


@operator(
    "YellowFin",
    outputs="param moment lr momentum window mean_grad mean_squares measures",
    in_place=[(i, i) for i in range(8)],
    host_inputs=[9],
    shape=unchanged(8),
)
def yellowfin(
    param: Real,
    moment: AnyReal,
    lr: Rate,
    momentum: Rate,
    window: AnyReal,
    mean_grad: AnyReal,
    mean_squares: AnyReal,
    measures: AnyReal,
    grad: Real,
    counter: Index,
    lr_factor: Rate | None = None,
    *,
    settings: Settings,
) -> tuple[Array, ...]:
    """A momentum step, after which its rate and momentum are tuned. An eleventh input multiplies the rate."""
    given, step = (param, moment, lr, momentum, window, mean_grad, mean_squares, measures), count_in(counter, 1)
    require(settings.curv_win_width > 0, "the argument 'curv_win_width' must be positive")
    require(0 <= settings.beta < 1, "the argument 'beta' must lie in [0, 1)")
    for x in (moment, mean_grad, mean_squares, grad):
        check_size(x, param.size)
    check_size(window, settings.curv_win_width)
    check_size(measures, _MEASURES)
    param, moment, lr, momentum, window, mean_grad, mean_squares, measures, grad = (
        widened(x, param).ravel() for x in (*given, grad)
    )
    rate = lr if lr_factor is None else lr * scalar(lr_factor, param)
    moment, descent = momentum_rule(moment, grad, lr=rate, momentum=momentum, nesterov=settings.nesterov)
    mean_grad, mean_squares = settings.averaged(mean_grad, grad), settings.averaged(mean_squares, grad * grad)
    measures, window = _measure(measures, window, grad, step, settings)
    bias = 1 - settings.beta**step if settings.zero_debias else 1.0
    tuned = _tune(measures / bias, mean_grad / bias, settings.epsilon)
    is_tuned = namespace(param).asarray(step > 1)
    lr, momentum = (np.where(is_tuned, settings.averaged(old, new), old) for old, new in zip((lr, momentum), tuned))
    return tuple(
        map(stored_as, (param - descent, moment, lr, momentum, window, mean_grad, mean_squares, measures), given)
    )
