"""The arithmetic of one LSTM or GRU step, and a whole LSTM for inference.

The steps take an optional `lengths` and then the timestep, so those inputs are found by counting.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, Gradient, Real, operator
from operators.core.arrays import describe, host_number, is_array, namespace, placeholder
from operators.core.checks import check_rank, check_shape, check_size, require
from operators.core.gradient import Refusal
from operators.core.primitives import matmul, steps_of


@dataclass(frozen=True)
class Unit:
    forget_bias: float = 0.0
    drop_states: bool = False  # past the end of its sequence a state is zero, instead of staying as it is
    sequence_lengths: bool = True

    def running(self, state: Array, rest: tuple[Any, ...], more: int) -> tuple[Array, tuple[Array, ...]]:
        """Which sequences have not ended, and the `more` inputs, shaped like `state`, that follow the timestep."""
        count = 1 + self.sequence_lengths
        wanted = "the lengths and the timestep" if self.sequence_lengths else "the timestep"
        require(len(rest) == count + more, f"it has {len(rest)} inputs after the gates, but takes {count + more}")
        for value in rest[:count]:
            require(
                is_array(value) and value.dtype.kind in "iu", f"is {describe(value)}, but {wanted} are integers", value
            )
        for value in rest[count:]:
            is_alike = is_array(value) and (value.dtype, value.shape) == (state.dtype, state.shape)
            require(is_alike, f"is {describe(value)}, but must be {describe(state)}", value)
        check_size(rest[count - 1], 1)
        xp = namespace(state)
        if not self.sequence_lengths:
            return xp.ones((1, 1, 1), bool), rest[count:]
        check_size(rest[0], state.shape[1])
        return xp.asarray(rest[0]).reshape(1, -1, 1) > host_number(rest[1]), rest[count:]

    def carry(self, running: Array, new: Array, old: Array) -> Array:
        return np.where(running, new, np.zeros_like(old) if self.drop_states else old)


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _split(gates: Array, state: Array, count: int) -> list[Array]:
    check_rank(state, 3)
    check_shape(gates, (*state.shape[:2], count * state.shape[2]))
    return np.split(gates, count, axis=2)


def _lstm_gates(gates: Array, h: Array, c: Array, forget_bias: float) -> tuple[Array, ...]:
    check_shape(h, c.shape)
    i, f, o, g = _split(gates, c, 4)
    return _sigmoid(i), _sigmoid(f + forget_bias), _sigmoid(o), np.tanh(g)


@operator("LSTMUnit", outputs="hidden cell")
def lstm_unit(h: Real, c: Real, gates: Real, *lengths_and_step: object, unit: Unit) -> tuple[Array, Array]:
    """The next hidden and cell states, from the last ones and the input, forget, output and cell gates."""
    i, f, o, g = _lstm_gates(gates, h, c, unit.forget_bias)
    running, _ = unit.running(c, lengths_and_step, 0)
    cell = f * c + i * g
    return unit.carry(running, o * np.tanh(cell), h), unit.carry(running, cell, c)


@operator("LSTMUnitGradient", outputs=3)
def lstm_unit_gradient(h: Real, c: Real, gates: Real, *rest: object, unit: Unit) -> tuple[Array, ...]:
    """The gradients of the last hidden state, the last cell state and the gates."""
    i, f, o, g = _lstm_gates(gates, h, c, unit.forget_bias)
    running, (_, cell, dh, dc) = unit.running(c, rest, 4)
    squashed = np.tanh(cell)
    total = dc + dh * o * (1 - squashed**2)
    parts = [total * g * i * (1 - i), total * c * f * (1 - f), dh * squashed * o * (1 - o), total * i * (1 - g**2)]
    dgates = np.concatenate([np.where(running, part, 0) for part in parts], axis=2)
    return unit.carry(running, np.zeros_like(dh), dh), unit.carry(running, total * f, dc), dgates


@lstm_unit.gradient
def _(g: Gradient) -> None:
    g.emit(lstm_unit_gradient, [*g.inputs, *g.outputs, g.of_output(0), g.of_output(1)], [*map(g.of, g.inputs[:3])])


def _gru_gates(gates: Array, h: Array) -> tuple[Array, Array]:
    _, update, output = _split(gates, h, 3)  # the reset gate has done its work already
    return _sigmoid(update), np.tanh(output)


@operator("GRUUnit")
def gru_unit(h: Real, gates: Real, *lengths_and_step: object, unit: Unit) -> Array:
    """The next hidden state, from the last one and the reset, update and output gates."""
    u, o = _gru_gates(gates, h)
    return unit.carry(unit.running(h, lengths_and_step, 0)[0], u * h + (1 - u) * o, h)


@operator("GRUUnitGradient", outputs=2)
def gru_unit_gradient(h: Real, gates: Real, *rest: object, unit: Unit) -> tuple[Array, Array]:
    """The gradients of the last hidden state and the gates."""
    u, o = _gru_gates(gates, h)
    running, (_, dh) = unit.running(h, rest, 2)
    dgates = np.concatenate([np.zeros_like(h), dh * (h - o) * u * (1 - u), dh * (1 - u) * (1 - o**2)], axis=2)
    return unit.carry(running, dh * u, dh), np.where(running, dgates, np.zeros_like(gates))


@gru_unit.gradient
def _(g: Gradient) -> None:
    g.emit(gru_unit_gradient, [*g.inputs, *g.outputs, g.of_output()], [*map(g.of, g.inputs[:2])])


def _lstm_layer(x: Array, h: Array, c: Array, weights: list[Array]) -> tuple[Array, Array, Array]:
    """One direction of one layer, with PyTorch's order of gates."""
    size = h.shape[1]
    w_input, w_hidden, *biases = weights
    check_shape(w_input, (4 * size, x.shape[2]))
    check_shape(w_hidden, (4 * size, size))
    projected = matmul(x.reshape(len(x) * len(h), x.shape[2]), w_input.T).reshape(len(x), len(h), 4 * size)
    for bias in biases:
        check_shape(bias, (4 * size,))
        projected += bias
    outputs = namespace(x).empty((len(x), *h.shape), x.dtype)
    for t in steps_of(x):
        i, f, g, o = np.split(projected[t] + matmul(h, w_hidden.T), 4, axis=1)
        c = _sigmoid(f) * c + _sigmoid(i) * np.tanh(g)
        outputs[t] = h = _sigmoid(o) * np.tanh(c)
    return outputs, h, c


def _lstm_shape(x: Array, h: Array, c: Array, *weights: Array, bidirectional: bool, **_: Any) -> tuple[Array, ...]:
    return placeholder((*x.shape[:2], h.shape[2] * (1 + bidirectional)), x.dtype), h, c


@operator(
    "InferenceLSTM",
    gradient_maker=Refusal("keeps no record of its steps; rnn_cell.LSTM does"),
    outputs="outputs hidden cell",
    shape=_lstm_shape,
)
def inference_lstm(
    x: Real,
    h: Real,
    c: Real,
    *weights: Real,
    num_layers: int = 1,
    has_biases: bool = True,
    batch_first: bool = False,
    bidirectional: bool = False,
) -> tuple[Array, ...]:
    """A stack of LSTMs with weights as `torch.nn.LSTM` lists them. Gives the outputs, and each layer's last states."""
    directions, each = 1 + bidirectional, 4 if has_biases else 2
    count = num_layers * directions
    require(len(weights) == count * each, f"it has {len(weights)} weights and biases, but takes {count * each}")
    check_rank(x, 3)
    check_rank(h, 3)
    x = x.swapaxes(0, 1) if batch_first else x
    check_shape(h, (count, x.shape[1], h.shape[2]))
    check_shape(c, h.shape)
    h, c = h.copy(), c.copy()
    for layer in range(num_layers):
        outputs = []
        for k, step in enumerate((1, -1)[:directions], layer * directions):
            y, h[k], c[k] = _lstm_layer(x[::step], h[k], c[k], list(weights[k * each : (k + 1) * each]))
            outputs.append(y[::step])
        x = np.concatenate(outputs, axis=2)
    return x.swapaxes(0, 1) if batch_first else x, h, c
