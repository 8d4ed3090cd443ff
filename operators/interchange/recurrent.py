"""ONNX's RNN, GRU and LSTM over whole sequences, time first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from operators import Array, Floats, Gradient, Index, Real, Strings, operator
from operators.core.arrays import namespace
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.primitives import matmul, steps_of
from operators.interchange import cells
from operators.interchange.indices import check_choice
from operators.math.functions import keep


class Cell(NamedTuple):
    step: Callable[..., tuple[cells.State, cells.PullBack]]
    gates: int
    states: int
    activations: Strings


_CELLS = {
    "RNN": Cell(cells.rnn, 1, 1, ("Tanh",)),
    "GRU": Cell(cells.gru, 3, 1, ("Sigmoid", "Tanh")),
    "LSTM": Cell(cells.lstm, 4, 2, ("Sigmoid", "Tanh", "Tanh")),
}
_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


@dataclass(frozen=True)
class Layer:
    """`variant` is a GRU's linear_before_reset, or an LSTM's input_forget."""

    cell: str
    direction: str = "forward"
    activations: Strings = ()
    activation_alpha: Floats = ()
    activation_beta: Floats = ()
    clip: float | None = None
    variant: bool = False

    def functions(self) -> Iterator[cells.Activation]:
        """Each activation takes the next alpha and beta only if its formula has them."""
        supplies = iter(self.activation_alpha), iter(self.activation_beta)
        for name in self.activations or 2 * _CELLS[self.cell].activations:
            check_choice("activations", name.lower(), cells.FORMULAS)
            formula = cells.FORMULAS[name.lower()]
            given = {
                key: next(supply, usual) for key, supply, usual in zip(("alpha", "beta"), supplies, formula.defaults)
            }
            yield cells.Activation(formula, clip=self.clip, **given)


class Pass:
    """A layer with its inputs checked, and zeros in place of the empty ones."""

    def __init__(self, layer: Layer, x: Array, w: Array, r: Array, *optional: Array) -> None:
        check_choice("cell", layer.cell, _CELLS)
        check_choice("direction", layer.direction, _BACKWARDS)
        check_rank(x, 3)
        check_rank(r, 3)
        self.layer, self.cell, self.xp, self.x, self.w, self.r = layer, _CELLS[layer.cell], namespace(x), x, w, r
        ways, size, batch = len(_BACKWARDS[layer.direction]), r.shape[2], x.shape[1]
        self.width = self.cell.gates * size
        check_shape(w, (ways, self.width, x.shape[2]))
        check_shape(r, (ways, self.width, size))
        shapes = (ways, 2 * self.width), (ways, 3 * size), (ways, batch, size), (ways, batch, size)
        self.bias, self.peepholes, *self.initial = map(self._or_zeros, optional, shapes)
        self.lengths = optional[-1] if optional[-1].size else self.xp.full(batch, len(x))
        check_shape(self.lengths, (batch,))
        check_indices(self.lengths, len(x) + 1, "possible lengths")
        self.functions = list(layer.functions())
        require(len(self.functions) >= ways * len(self.cell.activations), "there are too few activations")

    def _or_zeros(self, given: Array, shape: tuple[int, ...]) -> Array:
        if not given.size:
            return self.xp.zeros(shape, self.x.dtype)
        check_shape(given, shape)
        return given

    def steps(self, way: int) -> Iterator[tuple[int, Array, cells.State, cells.PullBack]]:
        """Each time in one direction, with the sequences that reach it and the state after it."""
        x, count = self.x, len(self.cell.activations)
        inputs = matmul(x.reshape(-1, x.shape[2]), self.w[way].T) + self.bias[way, : self.width]
        inputs = inputs.reshape(*x.shape[:2], self.width)
        weights = cells.Weights(self.r[way], self.bias[way, self.width :], self.peepholes[way])
        state = tuple(part[way] for part in self.initial[: self.cell.states])
        functions = self.functions[way * count : (way + 1) * count]
        for time in steps_of(x)[:: -1 if _BACKWARDS[self.layer.direction][way] else 1]:
            live = (self.lengths > time)[:, None]
            new, pull_back = self.cell.step(inputs[time], state, weights, functions, self.layer.variant)
            state = tuple(np.where(live, after, before) for after, before in zip(new, state))
            yield time, live, state, pull_back


@operator("ONNXRecurrent", outputs=3)
def recurrent(
    x: Real, w: Real, r: Real, bias: Real, peepholes: Real, h: Real, c: Real, lengths: Index, *, layer: Layer
) -> tuple[Array, ...]:
    """All hidden states, the last one and the last cell. An input after the third may be empty, for its default."""
    run = Pass(layer, x, w, r, bias, peepholes, h, c, lengths)
    y, finals = run.xp.zeros((len(x), *run.initial[0].shape), x.dtype), [np.zeros_like(part) for part in run.initial]
    for way in range(len(w)):
        for time, live, state, _ in run.steps(way):
            y[time, way] = keep(live, state[0])
            for final, part in zip(finals, state):
                final[way] = keep((run.lengths > 0)[:, None], part)
    return y, *finals


@operator("ONNXRecurrentGradient", outputs=7)
def recurrent_gradient(dy: Real, dh: Real, dc: Real, *inputs: Array, layer: Layer) -> tuple[Array, ...]:
    """The gradients of all of ONNXRecurrent's inputs but the lengths. It runs the layer again to find them."""
    run = Pass(layer, *inputs)
    x, rows = run.x, run.x.reshape(-1, run.x.shape[2])
    totals: list[Any] = [np.zeros_like(a) for a in (x, run.w, run.r, run.bias, run.peepholes, *run.initial)]
    dx, dw, dr, d_bias, d_peepholes, *d_initial = totals
    for way in range(len(dw)):
        d_inputs = run.xp.zeros((*x.shape[:2], run.width), x.dtype)
        d_weights = cells.Weights(dr[way], d_bias[way, run.width :], d_peepholes[way])
        d_state = [keep((run.lengths > 0)[:, None], part[way]) for part in (dh, dc)[: run.cell.states]]
        for time, live, _, pull_back in reversed(list(run.steps(way))):
            d_state[0] = d_state[0] + keep(live, dy[time, way])
            d_inputs[time], earlier = pull_back(tuple(keep(live, part) for part in d_state), d_weights)
            d_state = [np.where(live, through, past) for through, past in zip(earlier, d_state)]
        flat = d_inputs.reshape(-1, run.width)
        dx += matmul(flat, run.w[way]).reshape(x.shape)
        dw[way], d_bias[way, : run.width] = matmul(flat.T, rows), flat.sum(0)
        for total, part in zip(d_initial, d_state):
            total[way] = part
    return tuple(total if given.size else np.zeros_like(given) for total, given in zip(totals, inputs))


@recurrent.gradient
def _(g: Gradient) -> None:
    g.emit(recurrent_gradient, [*map(g.of_output, range(3)), *g.inputs], [g.of(x) for x in g.inputs[:7]])
