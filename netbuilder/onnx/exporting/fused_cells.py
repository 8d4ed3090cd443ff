"""Recognises the step nets of plain LSTM and GRU cells, for which ONNX has faster operators than a Loop."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.tracing import Value, constant, emit_many
from operators.proto.caffe2_pb2 import OperatorDef
from operators.sequence.cells import Unit
from operators.sequence.recurrent_layout import Layout
from workspace.graph.nodes import Node, decode_operator

Source = tuple[str, int]  # a state, and the first of the rows that an output takes from it


class _Term(NamedTuple):
    """How a step computes a blob. One that it is given has no node."""

    name: str
    node: Node | None = None
    inputs: Sequence["_Term"] = ()
    position: int = 0


class _Cell(NamedTuple):
    kind: str
    unit: Unit
    lengths: str | None
    states: list[str]  # the step's names for the hidden state, and for the LSTM's cell state
    layers: list[tuple[str, ...]]  # the weights and biases that are applied to the hidden state
    attributes: dict[str, Any]


class _Mismatch(Exception):
    """The step is not a plain cell."""


def _expect(holds: object) -> None:
    if not holds:
        raise _Mismatch


def _made_by(term: _Term, kind: str, count: int | None = None) -> tuple[Node, Sequence[_Term]]:
    if term.node is None or term.node.operator.name != kind or count not in (None, len(term.inputs)):
        raise _Mismatch
    return term.node, term.inputs


def _is(term: _Term, kind: str) -> bool:
    return term.node is not None and term.node.operator.name == kind


def _given(term: _Term) -> str:
    _expect(term.node is None)
    return term.name


def _layer(term: _Term) -> tuple[_Term, tuple[str, ...]]:
    """What an FC is applied to, and its weights and bias."""
    node, (x, *weights) = _made_by(term, "FC")
    _expect(node.keywords == {"axis": 2, "axis_w": 1})
    return x, tuple(map(_given, weights))


def _layer_of(term: _Term, hidden: str) -> tuple[str, ...]:
    x, weights = _layer(term)
    _expect(_given(x) == hidden)
    return weights


def _gate(term: _Term, row: str, third: int | None = None) -> _Term:
    """What is added to the input's row, or to one third of it."""
    from_state, from_input = _made_by(term, "Sum", 2)[1]
    if third is not None:
        split, (whole,) = _made_by(from_input, "Split", 1)
        even = len(split.outputs) == 3 and not split.keywords["split"]
        _expect(even and from_input.position == third and split.keywords["seam"].axis == 2)
        from_input = whole
    _expect(_given(from_input) == row)
    return from_state


def _gru_layers(gates: _Term, hidden: str, row: str) -> tuple[list[tuple[str, ...]], bool]:
    """The layers in the order reset, update, output; and whether the reset comes after the output's layer."""
    concat, parts = _made_by(gates, "Concat", 3)
    _expect(concat.keywords["seam"].axis == 2 and not concat.keywords["seam"].add_axis)
    reset, update, output = (_gate(part, row, third) for third, part in enumerate(parts))
    if after := _is(output, "Mul"):
        passed, linear = output.inputs
        last = _layer_of(linear, hidden)
    else:
        product, last = _layer(output)
        passed, state = _made_by(product, "Mul")[1]
        _expect(_given(state) == hidden)
    _expect(_gate(_made_by(passed, "Sigmoid")[1][0], row, 0) is reset)
    return [_layer_of(reset, hidden), _layer_of(update, hidden), last], after


def _recognise(layout: Layout, step: Sequence[OperatorDef], sequence: str) -> tuple[_Cell, list[str]]:
    """The cell, and the outer names of its states."""
    _expect(step and step[-1].type in ("LSTMUnit", "GRUUnit"))
    terms: dict[str, _Term] = {}
    for node in map(decode_operator, step):
        inputs = [terms.get(name) or _Term(name) for name in node.inputs]
        terms.update({name: _Term(name, node, inputs, position) for position, name in enumerate(node.outputs)})
    links = {link.internal: link for link in layout.links()}
    rows = [name for name, link in links.items() if link[1:] == (sequence, 0, 1)]
    count, unit = len(node.outputs), node.keywords["unit"]
    states, gates, (*lengths, timestep) = list(map(_given, inputs[:count])), inputs[count], inputs[count + 1 :]
    _expect(len(rows) == 1 and {*links} == {*rows, *states, *node.outputs} and _given(timestep) == layout.timestep)
    outer = [links[name].external for name in states]
    for state, before, after in zip(outer, states, node.outputs):
        _expect(links[before][1:] == (state, 0, 1) and links[after][1:] == (state, 1, 1))
    if count == 2:
        kind, layers, attributes = "LSTM", [_layer_of(_gate(gates, rows[0]), states[0])], {}
    else:
        layers, linear_first = _gru_layers(gates, states[0], rows[0])
        kind, attributes = "GRU", {"linear_before_reset": int(linear_first)}
    return _Cell(kind, unit, _given(lengths[0]) if lengths else None, states, layers, attributes), outer


def reordered(weights: Value, order: Sequence[int]) -> Value:
    """The gates' blocks of rows in ONNX's order."""
    blocks = t.equal_parts(weights, 0, len(order))
    return t.concat([blocks[gate] for gate in order])


def _weights(cell: _Cell, w: Value, b: Value, read: Callable[[str], Value], size: int) -> list[Value]:
    order = (0, 2, 1, 3) if cell.kind == "LSTM" else (1, 0, 2)  # from ifog to iofg, and from rzh to zrh
    r = t.concat([t.matrix(read(weights)) for weights, _ in cell.layers])
    r_bias = t.concat([t.flat(read(bias)) for _, bias in cell.layers])
    if cell.kind == "LSTM":
        r_bias = r_bias + constant(np.repeat([0, cell.unit.forget_bias, 0, 0], size), r_bias.dtype)
    biases = t.concat([reordered(b, order), reordered(r_bias, order)])
    return [t.unsqueeze(x, 0) for x in (reordered(w, order), reordered(r, order), biases)]


def translate(
    layout: Layout,
    step: Sequence[OperatorDef],
    sequence: str,
    first: Mapping[str, Value],
    read: Callable[[str], Value],
    wanted: Set[Source],
) -> dict[Source, Value] | None:
    """The wanted outputs; or None for another kind of step, or if the LSTM's cell state is wanted at every step."""
    try:
        cell, states = _recognise(layout, step, sequence)
    except _Mismatch:
        return None
    gates, starts = read(sequence), [first[state] for state in states]
    size, sources = starts[0].shape[2], [(states[0], 1), *((state, -1) for state in states)]
    if gates.affine is None or gates.dtype != np.float32 or not isinstance(size, int) or not wanted <= set(sources):
        return None
    x, w, b = gates.affine
    steps = cast(t.vector(x.dims[:1]), np.int32)
    lengths = None if cell.lengths is None else cast(t.flat(read(cell.lengths)), np.int32)
    within = None if lengths is None else np.maximum(np.minimum(lengths, steps), 1)
    inputs = [x, *_weights(cell, w, b, read, size), within, *starts]
    rows, *ends = emit_many(cell.kind, len(sources), *inputs, hidden_size=size, **cell.attributes)
    rows = t.squeeze(rows, 1)
    if lengths is not None:  # past a sequence's end ONNX gives zeros, but a state is carried on unless it is dropped
        column, drop = t.unsqueeze(lengths, 1), cell.unit.drop_states
        ends = [where(column >= steps, y, 0) if drop else where(column > 0, y, x) for x, y in zip(starts, ends)]
        running = t.unsqueeze(cast(t.arange(x.dim(0)), np.int32), 1, 2) < column
        rows = where(running, rows, 0 if drop else ends[0])
    return dict(zip(sources, [rows, *ends]))
