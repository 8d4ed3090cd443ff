"""A loop that pools one slice of a list in each turn, as exporters write a bag of embeddings, without the loop.

What a turn does to its own numbers and to its slice is done to those of all turns at once.
"""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from netbuilder.onnx.importing.element_types import INT32, INT64
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Body, Op, Value

_POOLINGS = {"ReduceSum": "LengthsSum", "ReduceMean": "LengthsMean", "ReduceMax": "LengthsMax"}


class _Number(NamedTuple):
    """One integer in each turn."""

    of_all: Value


class _Slice(NamedTuple):
    """The rows of all turns, one after another."""

    of_all: Value
    lengths: Value
    bounds: tuple[Value, Value]


class _Pooled(NamedTuple):
    of_all: Value


_Spread = _Number | _Slice | _Pooled


class _NoBag(Exception):
    pass


def _sliced(n: Node, data: Value, start: Value, end: Value) -> _Slice:
    size = n.sizes(data, [0])

    def clamped(given: Value, least: Value | int) -> Value:
        bound = n.cast(given, INT64)
        bound = n.ONNXWhere(n.Add(bound, size), bound, n.LT(bound, 0))
        return n.ONNXWhere(least, n.ONNXWhere(bound, size, n.LT(bound, size)), n.LT(bound, least))

    first = clamped(start, 0)
    ranges = n.Concat(first, n.Sub(clamped(end, first), first), axis=1, add_axis=1)
    rows, lengths = n.emit("GatherRanges", data, n.ExpandDims(ranges, dims=[1]))
    return _Slice(rows, n.typed(lengths, INT32), (start, end))


def _pooled(n: Node, op: Op, bag: _Slice) -> _Pooled:
    y = n.first(_POOLINGS[op.type], bag.of_all, bag.lengths)
    if op.type == "ReduceMax":  # of nothing, Caffe2's is 0
        filled = n.ExpandDims(n.GT(bag.lengths, 0), dims=[1])
        y = n.ResizeLike(n.ONNXWhere(n.Flatten(y), float("-inf"), filled), y)
    return _Pooled(y)


def _at_once(n: Node, op: Op, inputs: Sequence[Value | _Spread]) -> _Spread:
    """A Value is the same in every turn."""

    def again() -> Value:
        return n.first(op.type, *(x if isinstance(x, Value) else x.of_all for x in inputs), **op.arguments)

    match op.type, inputs:
        case "ExpandDims" | "Squeeze" | "Reshape", [_Number() as number, *_]:
            return number
        case ("Add" | "Sub" | "Mul", [_Number(), Value(shape=() | (1,))]) | ("Cast", [_Number()]):
            if op.outputs[0].kind == "i":
                return _Number(n.typed(again(), op.outputs[0].elem_type))
        case "Gather", [Value(rank=1, kind="i"), _Number()]:
            return _Number(again())
        case "ONNXSlice", [Value(rank=1) as data, _Number(start), _Number(end), Value() as steps, Value() as axes]:
            if steps.known() in ([], [1]) and axes.known() in ([], [0]):
                return _sliced(n, data, start, end)
        case "Gather", [Value(rank=int(rank)), _Slice() as ids] if op.arguments["axis"] in (None, -rank):
            return ids._replace(of_all=again())
        case "ExpandDims", [_Slice() as rows] if 0 not in op.arguments["dims"]:
            return rows._replace(of_all=again())
        case "Mul", [_Slice() as rows, _Slice() as weights] if rows.bounds == weights.bounds:
            if op.inputs[0].rank is not None and op.inputs[0].rank == op.inputs[1].rank:
                return rows._replace(of_all=again())
        case kind, [_Slice() as rows] if kind in _POOLINGS and op.arguments == {"axes": [0], "keepdims": 0}:
            return _pooled(n, op, rows)
    raise _NoBag


def pooled_at_once(n: Node, count: Value, body: Body) -> list[Value] | None:
    """The rows that `count` turns would collect. None if the body, which carries nothing, does anything else."""
    turn, going = body.inputs
    handed_out = {op.outputs[0]: op.inputs[0] for op in body.ops if op.outputs[0] in body.outputs}
    goes_on, *rows = map(handed_out.__getitem__, body.outputs)
    if goes_on is not going and goes_on.known() != [True]:
        return None
    before, spread = len(n.scope.ops), dict[Value, _Spread]({turn: _Number(n.Range(count))})
    with contextlib.suppress(_NoBag):
        for op in (op for op in body.ops if op.outputs[0] not in handed_out):
            if going in op.inputs or not set(op.outputs[1:]).isdisjoint(x for each in body.ops for x in each.inputs):
                raise _NoBag
            spread[op.outputs[0]] = _at_once(n, op, [spread.get(x, x) for x in op.inputs])
        if all(isinstance(spread.get(row), _Pooled) for row in rows):
            return [spread[row].of_all for row in rows]
    del n.scope.ops[before:]
    return None
