"""Recurrent layers. Each direction is a RecurrentNetwork, whose step is a standard cell's unit or else arithmetic."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from netbuilder.onnx.importing.element_types import INT32
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from operators.core.checks import require
from operators.interchange.indices import check_choice

_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_USUAL = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}
_GATES = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 1, 3]}  # where ONNX has them: from zrh to rzh, iofc to ifoc
# Each with the defaults of as many of alpha and beta as it takes.
_FUNCTIONS: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {
    "relu": (lambda n, x: n.Relu(x), ()),
    "tanh": (lambda n, x: n.Tanh(x), ()),
    "sigmoid": (lambda n, x: n.Sigmoid(x), ()),
    "softsign": (lambda n, x: n.Softsign(x), ()),
    "softplus": (lambda n, x: n.Softplus(x), ()),
    "affine": (lambda n, x, a, b: n.Add(n.Scale(x, scale=a), b), (1.0, 0.0)),
    "leakyrelu": (lambda n, x, a: n.LeakyRelu(x, alpha=a), (0.01,)),
    "thresholdedrelu": (lambda n, x, a: n.ThresholdedRelu(x, alpha=a), (1.0,)),
    "scaledtanh": (lambda n, x, a, b: n.Scale(n.Tanh(n.Scale(x, scale=b)), scale=a), (1.0, 1.0)),
    "hardsigmoid": (lambda n, x, a, b: n.HardSigmoid(x, alpha=a, beta=b), (0.2, 0.5)),
    "elu": (lambda n, x, a: n.Elu(x, alpha=a), (1.0,)),
}


class _Activation(NamedTuple):
    name: str
    numbers: Sequence[float]

    def __call__(self, n: Node, x: Value, clipped: bool = True) -> Value:
        if clipped and n["clip"] is not None:
            x = n.Clip(x, min=-n["clip"], max=n["clip"])
        return _FUNCTIONS[self.name][0](n, x, *self.numbers)


def _activations(n: Node) -> Iterator[_Activation]:
    """Each takes the next alpha and beta only if its formula has them."""
    supplies = iter(n["activation_alpha"] or ()), iter(n["activation_beta"] or ())
    for name in map(str.lower, n["activations"] or 2 * _USUAL[n.op_type]):
        check_choice("activations", name, _FUNCTIONS)
        yield _Activation(name, [next(supply, usual) for supply, usual in zip(supplies, _FUNCTIONS[name][1])])


class _Cell(NamedTuple):
    """What one direction applies to its state. The lists have an entry for each gate, in Caffe2's order."""

    weights: Sequence[Value]
    biases: Sequence[Value]
    peepholes: Sequence[Value]  # of the input, output and forget gates, if there are any
    functions: Sequence[_Activation]
    lengths: Sequence[Value]  # one vector, or none

    def is_standard(self, n: Node) -> bool:
        is_usual = [function.name for function in self.functions] == _USUAL[n.op_type]
        return is_usual and n["clip"] is None and not (self.peepholes or n["input_forget"])

    def unit(self, n: Node, time: Value, *states_and_gates: Value) -> list[Value]:
        return n.emit(n.op_type + "Unit", *states_and_gates, *self.lengths, time, sequence_lengths=len(self.lengths))

    def carried(self, n: Node, time: Value, new: Sequence[Value], old: Sequence[Value]) -> list[Value]:
        if not self.lengths:
            return list(new)
        running = n.LT(time, n.ExpandDims(self.lengths[0], dims=[1]))
        return [n.ONNXWhere(after, before, running) for after, before in zip(new, old)]


Step = Callable[[Node, Value, Value, Sequence[Value]], list[Value]]  # from the time, a row and the states to the next


def _rnn(n: Node, cell: _Cell) -> Step:
    def step(n: Node, time: Value, row: Value, states: Sequence[Value]) -> list[Value]:
        total = n.Sum(n.FC(*states, *cell.weights, *cell.biases, axis=2), row)
        return cell.carried(n, time, [cell.functions[0](n, total)], states)

    return step


def _gru(n: Node, cell: _Cell) -> Step:
    def step(n: Node, time: Value, row: Value, states: Sequence[Value]) -> list[Value]:
        (h,), (gate, squash), given = states, cell.functions, n.emit("Split", row, outputs=3, axis=2)

        def layer(x: Value, number: int) -> Value:
            return n.FC(x, cell.weights[number], cell.biases[number], axis=2)

        reset, update = (n.Sum(layer(h, number), given[number]) for number in range(2))
        passed = gate(n, reset)
        output = n.Sum(n.Mul(passed, layer(h, 2)) if n["linear_before_reset"] else layer(n.Mul(passed, h), 2), given[2])
        if cell.is_standard(n):
            return cell.unit(n, time, h, n.Concat(reset, update, output, axis=2))
        kept = gate(n, update)
        return cell.carried(n, time, [n.Add(n.Mul(n.Sub(1, kept), squash(n, output)), n.Mul(kept, h))], states)

    return step


def _lstm(n: Node, cell: _Cell) -> Step:
    weights, bias = n.Concat(*cell.weights, axis=0), n.Concat(*cell.biases, axis=0)

    def step(n: Node, time: Value, row: Value, states: Sequence[Value]) -> list[Value]:
        (h, c), (gate, squash, emit) = states, cell.functions
        gates = n.Sum(n.FC(h, weights, bias, axis=2), row)
        if cell.is_standard(n):
            return cell.unit(n, time, h, c, gates)

        def peeping(x: Value, number: int, seen: Value) -> Value:
            return gate(n, n.Add(x, n.Mul(seen, cell.peepholes[number])) if cell.peepholes else x)

        i, f, o, candidate = n.emit("Split", gates, outputs=4, axis=2)
        let_in = peeping(i, 0, c)
        kept = n.Sub(1, let_in) if n["input_forget"] else peeping(f, 2, c)
        new = n.Add(n.Mul(kept, c), n.Mul(let_in, squash(n, candidate)))
        return cell.carried(n, time, [n.Mul(peeping(o, 1, new), emit(n, new, clipped=False)), new], states)

    return step


def _parts(n: Node, x: Value, count: int) -> list[Value]:
    return n.emit("Split", x, outputs=count, axis=0) if count > 1 else [x]


def _gates(n: Node, x: Value) -> list[Value]:
    blocks = _parts(n, x, len(_GATES[n.op_type]))
    return [blocks[gate] for gate in _GATES[n.op_type]]


def _along(n: Node, step: Step, rows: Value, initial: Sequence[Value]) -> list[Value]:
    """The first state at every step, and each state at the last."""
    time, row = Value(INT32, (1,), hint="timestep"), Value(rows.elem_type, hint="row")
    states = [Value(rows.elem_type, hint="state") for _ in initial]
    body = n.body([time, row, *states], lambda inner: step(inner, time, row, states))
    outputs = n.emit("RecurrentNetwork", rows, *initial, outputs=2 * len(states) + 1, step_net=body)
    return [outputs[0], *outputs[1::2]]


def _reversed(n: Node, x: Value, lengths: Sequence[Value]) -> Value:
    if lengths:
        return n.ONNXReverseSequence(x, *lengths)
    return n.ONNXSlice(x, *(n.constant([setting]) for setting in (-1, -(2**63), -1)))


@rule("GRU LSTM RNN")
def recurrent(n: Node) -> list[Value]:
    direction = n["direction"].replace("foward", "forward")  # so GRU's first version spells its default
    check_choice("direction", direction, _BACKWARDS)
    ways, each, functions = len(_BACKWARDS[direction]), len(_USUAL[n.op_type]), list(_activations(n))
    require(len(functions) >= ways * each, "there are too few activations")

    def time_first(value: Value) -> Value:
        return n.Transpose(value, axes=[1, 0, 2]) if n["layout"] else value

    def by_way(value: Value) -> list[Value]:
        return [n.Squeeze(part, dims=[0]) for part in _parts(n, value, ways)]

    def zeros(*sizes: Value) -> Value:
        return n.Expand(n.constant(0, n.x.elem_type), n.Concat(*sizes, axis=0))

    x, w, r = time_first(n.x), *n.operands[1:3]
    bias = n.input(3) or zeros(n.constant([ways]), n.Mul(n.sizes(r, [1]), 2))
    weights = list(zip(by_way(w), by_way(r), by_way(bias)))
    peepholes = [_parts(n, own, 3) for own in by_way(given)] if (given := n.input(7)) else [[]] * ways
    blank = zeros(n.constant([ways]), n.sizes(x, [1]), n.sizes(r, [2]))
    states = [n.input(5), n.input(6)][: 1 + (n.op_type == "LSTM")]
    initial = [_parts(n, time_first(state) if state else blank, ways) for state in states]
    steps, lengths = n.cast(n.sizes(x, [0]), INT32), list[Value]()
    if given := n.input(4):
        lengths = [n.ONNXTake(n.Range(n.Add(steps, 1)), given)]  # which refuses a length that the sequence lacks
    results = []
    for way, is_backwards in enumerate(_BACKWARDS[direction]):
        w, r, bias = weights[way]
        w_bias, r_bias = _parts(n, bias, 2)
        cell = _Cell(_gates(n, r), _gates(n, r_bias), peepholes[way], functions[way * each :][:each], lengths)
        layer = (n.Concat(*_gates(n, own), axis=0) for own in (w, w_bias))
        rows = n.FC(_reversed(n, x, lengths) if is_backwards else x, *layer, axis=2)
        step = {"RNN": _rnn, "GRU": _gru, "LSTM": _lstm}[n.op_type](n, cell)
        y, *finals = _along(n, step, rows, [own[way] for own in initial])
        results.append([n.ExpandDims(_reversed(n, y, lengths) if is_backwards else y, dims=[1]), *finals])
    y, *finals = (
        n.Concat(*parts, axis=int(not position)) if ways > 1 else parts[0] if not position else n.Copy(parts[0])
        for position, parts in enumerate(zip(*results))
    )
    for column in (n.ExpandDims(own, dims=[1]) for own in lengths):  # past a sequence's end, ONNX has zeros
        y = n.ONNXWhere(y, 0, n.LT(n.ExpandDims(n.Range(steps), dims=[1, 2, 3]), column))
        finals = [n.ONNXWhere(final, 0, n.GT(column, 0)) for final in finals]
    return [n.Transpose(y, axes=[2, 0, 1, 3]) if n["layout"] else y, *map(time_first, finals)]
