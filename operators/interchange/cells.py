"""One step of ONNX's RNN, GRU and LSTM. Each gives the new state, and a function that takes its gradient back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from operators import Array
from operators.core.primitives import matmul
from operators.math.functions import keep, sigmoid, softplus

State = tuple[Array, ...]
# From the new state's gradient: that of the step's input, and that of the old state. It adds to the weights' own.
PullBack = Callable[[State, "Weights"], tuple[Array, State]]


class Formula(NamedTuple):
    value: Callable[[Array, float, float], Array]  # of (x, alpha, beta)
    slope: Callable[[Array, Array, float, float], Any]  # of (x, y, alpha, beta)
    defaults: tuple[float, ...] = ()  # for as many of alpha and beta as it takes


FORMULAS = {
    "relu": Formula(lambda x, a, b: np.maximum(x, 0), lambda x, y, a, b: x > 0),
    "tanh": Formula(lambda x, a, b: np.tanh(x), lambda x, y, a, b: 1 - y * y),
    "sigmoid": Formula(lambda x, a, b: sigmoid(x), lambda x, y, a, b: y * (1 - y)),
    "softsign": Formula(lambda x, a, b: x / (1 + abs(x)), lambda x, y, a, b: 1 / (1 + abs(x)) ** 2),
    "softplus": Formula(lambda x, a, b: softplus(x), lambda x, y, a, b: sigmoid(x)),
    "affine": Formula(lambda x, a, b: a * x + b, lambda x, y, a, b: a, (1.0, 0.0)),
    "leakyrelu": Formula(lambda x, a, b: np.where(x > 0, x, a * x), lambda x, y, a, b: np.where(x > 0, 1, a), (0.01,)),
    "thresholdedrelu": Formula(lambda x, a, b: keep(x > a, x), lambda x, y, a, b: x > a, (1.0,)),
    "scaledtanh": Formula(lambda x, a, b: a * np.tanh(b * x), lambda x, y, a, b: a * b / np.cosh(b * x) ** 2, (1, 1)),
    "hardsigmoid": Formula(
        lambda x, a, b: np.clip(a * x + b, 0, 1), lambda x, y, a, b: a * ((y > 0) & (y < 1)), (0.2, 0.5)
    ),
    "elu": Formula(
        lambda x, a, b: np.where(x > 0, x, a * np.expm1(x)), lambda x, y, a, b: np.where(x > 0, 1, y + a), (1.0,)
    ),
}


@dataclass(frozen=True)
class Activation:
    formula: Formula
    alpha: float = 0.0
    beta: float = 0.0
    clip: float | None = None

    def __call__(self, x: Array, clipped: bool = True) -> tuple[Array, Callable[[Array], Array]]:
        """The result, and the function that takes its gradient back."""
        limited = np.clip(x, -self.clip, self.clip) if clipped and self.clip is not None else x
        y = self.formula.value(limited, self.alpha, self.beta)

        def back(dy: Array) -> Array:
            dx = (dy * self.formula.slope(limited, y, self.alpha, self.beta)).astype(dy.dtype, copy=False)
            return dx if limited is x else keep(limited == x, dx)

        return y, back


@dataclass
class Weights:
    """What one direction applies to its state, or the gradients of that."""

    matrix: Array
    bias: Array
    peepholes: Array

    def apply(self, h: Array, rows: slice = slice(None)) -> Array:
        return matmul(h, self.matrix[rows].T) + self.bias[rows]

    def back(self, dy: Array, h: Array, totals: "Weights", rows: slice = slice(None)) -> Array:
        totals.matrix[rows] += matmul(dy.T, h)
        totals.bias[rows] += dy.sum(0)
        return matmul(dy, self.matrix[rows])


def rnn(x: Array, state: State, w: Weights, functions: Sequence[Activation], variant: bool) -> tuple[State, PullBack]:
    (h,) = state
    new, back = functions[0](x + w.apply(h))

    def pull_back(d: State, totals: Weights) -> tuple[Array, State]:
        dx = back(d[0])
        return dx, (w.back(dx, h, totals),)

    return (new,), pull_back


def gru(x: Array, state: State, w: Weights, functions: Sequence[Activation], variant: bool) -> tuple[State, PullBack]:
    """The variant resets after the product with the weights."""
    (h,), size = state, state[0].shape[1]
    gating, hidden = slice(2 * size), slice(2 * size, None)
    gates, gates_back = functions[0](x[:, gating] + w.apply(h, gating))
    update, reset = gates[:, :size], gates[:, size:]
    read = h if variant else reset * h
    product = w.apply(read, hidden)
    candidate, candidate_back = functions[1](x[:, hidden] + (reset * product if variant else product))

    def pull_back(d: State, totals: Weights) -> tuple[Array, State]:
        d_hidden = candidate_back(d[0] * (1 - update))
        d_read = w.back(d_hidden * reset if variant else d_hidden, read, totals, hidden)
        d_reset = d_hidden * product if variant else d_read * h
        d_gates = gates_back(np.concatenate([d[0] * (h - candidate), d_reset], 1))
        dh = d[0] * update + (d_read if variant else d_read * reset) + w.back(d_gates, h, totals, gating)
        return np.concatenate([d_gates, d_hidden], 1), (dh,)

    return ((1 - update) * candidate + update * h,), pull_back


def lstm(x: Array, state: State, w: Weights, functions: Sequence[Activation], variant: bool) -> tuple[State, PullBack]:
    """The variant forgets as much as it lets in."""
    (h, c), (gate, squash, emit) = state, functions
    (xi, xo, xf, xc), (pi, po, pf) = np.split(x + w.apply(h), 4, 1), np.split(w.peepholes, 3)
    (i, i_back), (f, f_back), (candidate, candidate_back) = gate(xi + pi * c), gate(xf + pf * c), squash(xc)
    f = 1 - i if variant else f
    cell = f * c + i * candidate
    (o, o_back), (shown, shown_back) = gate(xo + po * cell), emit(cell, clipped=False)

    def pull_back(d: State, totals: Weights) -> tuple[Array, State]:
        do = o_back(d[0] * shown)
        d_cell = d[1] + shown_back(d[0] * o) + do * po
        di = i_back(d_cell * (candidate - c if variant else candidate))
        df = np.zeros_like(di) if variant else f_back(d_cell * c)
        totals.peepholes += np.concatenate([(di * c).sum(0), (do * cell).sum(0), (df * c).sum(0)])
        dx = np.concatenate([di, do, df, candidate_back(d_cell * i)], 1)
        return dx, (w.back(dx, h, totals), d_cell * f + di * pi + df * pf)

    return (o * shown, cell), pull_back
