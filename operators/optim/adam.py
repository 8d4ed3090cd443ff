"""Adam and rectified Adam: dense, sparse and row-wise."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import AnyReal, Array, Index, Operator, Real, operator
from operators.core.arrays import namespace
from operators.core.checks import require
from operators.optim import rules
from operators.optim.counters import count_in
from operators.optim.rules import AddedRate

_TRIPLE = [(0, 0), (1, 1), (2, 2)]
_LEAST_SAMPLES = 5  # RAdam distrusts a variance that was estimated from fewer


@dataclass(frozen=True)
class Settings:
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-5

    def biases(self, step: int) -> tuple[float, float]:
        """How much of their true size the first moment, and the root of the second, have reached."""
        require(0 <= self.beta1 < 1 and 0 <= self.beta2 < 1, "'beta1' and 'beta2' must lie in [0, 1)")
        return 1 - self.beta1**step, (1 - self.beta2**step) ** 0.5


def normalised_step(first: Array, second: Array, scale: float, epsilon: float) -> Array:
    return scale * first / (np.sqrt(second) + epsilon)


def _direction(first: Array, second: Array, step: int, settings: Settings) -> Array:
    first_bias, second_bias = settings.biases(step)
    return normalised_step(first, second, second_bias / first_bias, settings.epsilon)


def _rectified_direction(first: Array, second: Array, step: int, settings: Settings) -> Array:
    first_bias, second_bias = settings.biases(step)
    limit = 2 / (1 - settings.beta2) - 1
    samples = limit - 2 * step * settings.beta2**step / second_bias**2
    is_trusted = 1 - (samples < _LEAST_SAMPLES)  # arithmetic, so that a compiled net needs no branch on its step
    samples = is_trusted * samples + (1 - is_trusted) * _LEAST_SAMPLES
    rectifier = abs((samples - 4) * (samples - 2) * limit / (((limit - 4) * (limit - 2) or 1) * samples)) ** 0.5
    rectified = rectifier / first_bias * first / (np.sqrt(second) / second_bias + settings.epsilon)
    return np.where(namespace(first).asarray(is_trusted, bool), rectified, first / first_bias)


def adam_rule(
    param: Array,
    first: Array,
    second: Array,
    grad: Array,
    *,
    lr: Array,
    step: int,
    settings: Settings,
    row_wise: bool = False,
    rectified: bool = False,
) -> tuple[Array, ...]:
    squares = rules.row_mean(grad * grad) if row_wise else grad * grad
    first = rules.moving_mean(first, grad, settings.beta1)
    second = rules.moving_mean(second, squares, settings.beta2)
    direction = (_rectified_direction if rectified else _direction)(first, second, step, settings)
    return param + lr * direction, first, second, direction


def _rule(param: Array, lr: Array, counter: Array, settings: Settings, **variant: Any) -> rules.Rule:
    # Caffe2 corrects the bias for one step more than its counter says.
    return functools.partial(
        adam_rule, lr=rules.scalar(lr, param), step=count_in(counter) + 1, settings=settings, **variant
    )


@operator("Adam", outputs="param first_moment second_moment direction?", in_place=_TRIPLE, host_inputs=[5])
def adam(
    param: Real, first: AnyReal, second: AnyReal, grad: Real, lr: AddedRate, counter: Index, *, settings: Settings
) -> tuple[Array, ...]:
    """param += lr * direction, from bias-corrected moving means of grad and grad². May output the direction."""
    return rules.update_dense(_rule(param, lr, counter, settings), [param, first, second], grad)


def _declare_sparse(name: str, row_wise: bool, doc: str) -> Operator:
    @operator(
        name,
        outputs="param first_moment second_moment direction?",
        updates=_TRIPLE,
        host_inputs=[6],
        shape=lambda *x, **_: (*x[:3], x[4]),
    )
    def sparse(
        param: Real,
        first: AnyReal,
        second: AnyReal,
        indices: Index,
        grad: Real,
        lr: AddedRate,
        counter: Index,
        *,
        settings: Settings,
        enableRAdam: bool = False,
    ) -> tuple[Array, ...]:
        rule = _rule(param, lr, counter, settings, row_wise=row_wise, rectified=enableRAdam)
        return rules.update_sparse(rule, [param, first, second], indices, grad, last_is_row_wise=row_wise)

    sparse.kernel.__doc__ = doc
    return sparse


sparse_adam = _declare_sparse("SparseAdam", False, "Adam on the rows that `indices` names, one id after another.")
row_wise_sparse_adam = _declare_sparse("RowWiseSparseAdam", True, "SparseAdam with one second moment for each row.")
