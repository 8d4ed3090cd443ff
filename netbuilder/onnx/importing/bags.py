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
_OF_NUMBERS = ("Add", "Sub", "Mul", "Cast", "EQ", "LT", "GT")  # none can fail in a turn that would not get there


class _Number(NamedTuple):
    """One number in each turn."""

    of_all: Value
    past_the_turn: int | None = None  # if it is the turn's own number plus a constant


class _Slice(NamedTuple):
    """The rows of all turns, one after another."""

    of_all: Value
    lengths: Value
    bounds: tuple[Value, Value]
    source: Value | None  # unless something has been done to the rows


class _Pooled(NamedTuple):
    of_all: Value


_Held = Value | _Number | _Slice | _Pooled  # a Value is the same in every turn


class _NoBag(Exception):
    pass


def _sliced(n: Node, data: Value, start: Value, end: Value) -> _Slice:
    size = n.sizes(data, [0])

    def clamped(given: Value, least: Value | int) -> Value:
        bound = n.cast(given, INT64)
        bound = n.ONNXWhere(n.Add(bound, size), bound, n.LT(bound, 0))
        return n.ONNXWhere(least, n.ONNXWhere(bound, size, n.LT(bound, size)), n.LT(bound, least))

    first = clamped(start, 0)
    ranges = n.ExpandDims(n.Concat(first, n.Sub(clamped(end, first), first), axis=1, add_axis=1), dims=[1])
    picked, lengths = n.emit("GatherRanges", data if data.rank == 1 else n.Range(size), ranges)
    rows = picked if data.rank == 1 else n.Gather(data, picked, axis=-n.rank_of(data))
    return _Slice(rows, n.typed(lengths, INT32), (start, end), data)


def _pooled(n: Node, op: Op, bag: _Slice) -> _Pooled:
    y = n.first(_POOLINGS[op.type], bag.of_all, bag.lengths)
    if op.type == "ReduceMax":  # of nothing, Caffe2's is 0
        y = n.ONNXWhere(y, float("-inf"), n.ONNXSpread(n.GT(bag.lengths, 0), y, axis=0))
    return _Pooled(n.ExpandDims(y, dims=[1]) if op.arguments["keepdims"] else y)


def _is_number(x: _Held) -> bool:
    return isinstance(x, _Number) or (isinstance(x, Value) and x.shape in ((), (1,)))


class _AllTurns:
    """Adds the operators to `n`, or raises _NoBag."""

    def __init__(self, n: Node, count: Value, counters: Sequence[Value]) -> None:
        self._n, self._turns = n, n.Range(count)
        self._held: dict[Value, _Held] = dict.fromkeys(counters, _Number(self._turns, 0))

    def results(self, body: Body, is_branch: bool = False) -> list[_Held]:
        read = {value for op in body.ops for value in op.reads()}
        for op in body.ops:
            if not read.isdisjoint(op.outputs[1:]):
                raise _NoBag
            self._held[op.outputs[0]] = self._result(op, [self._held.get(x, x) for x in op.inputs], is_branch)
        return [self._held.get(x, x) for x in body.outputs]

    def _numbers(self, x: _Held) -> Value:
        if not _is_number(x):
            raise _NoBag
        return self._n.Expand(x, self._n.sizes(self._turns)) if isinstance(x, Value) else x.of_all

    def _either(self, condition: Value, first: _Held, second: _Held) -> _Held:
        n = self._n
        if isinstance(first, _Slice) and isinstance(second, _Slice) and first.source and first.source is second.source:
            return _sliced(
                n, first.source, *(n.ONNXWhere(*ends, condition) for ends in zip(first.bounds, second.bounds))
            )
        pooled = [x.of_all for x in (first, second) if isinstance(x, _Pooled)]
        if not pooled or any(isinstance(x, (_Number, _Slice)) for x in (first, second)):
            raise _NoBag
        for x in (x for x in (first, second) if isinstance(x, Value) and not x.name):
            x.is_weight = False  # what a branch holds for an empty bag is no parameter
        rows = (x if isinstance(x, Value) else x.of_all for x in (first, second))
        return _Pooled(n.ONNXWhere(*rows, n.ONNXSpread(condition, pooled[0], axis=0)))

    def _slice(self, data: Value, start: _Held, end: _Held, is_branch: bool) -> _Held:
        match start, end:
            case _Number(places, int(first)), _Number(_, last) if first >= 0 and last == first + 1 and not is_branch:
                if data.rank == 1 and data.kind == "i":
                    return _Number(self._n.Gather(data, places))
        return _sliced(self._n, data, self._numbers(start), self._numbers(end))

    def _result(self, op: Op, inputs: Sequence[_Held], is_branch: bool) -> _Held:
        n = self._n

        def again() -> Value:
            made = n.first(op.type, *(x if isinstance(x, Value) else x.of_all for x in inputs), **op.arguments)
            return n.typed(made, op.outputs[0].elem_type)

        match op.type, inputs:
            case ("Copy", [same]) | ("ExpandDims" | "Squeeze" | "Reshape", [_Number() as same, *_]):
                return same
            case kind, _ if kind in (*_OF_NUMBERS, "Shape") and all(isinstance(x, Value) for x in inputs):
                (made := again()).shape = op.outputs[0].shape
                return made
            case "Add", [_Number(_, int(past)), Value(shape=() | (1,)) as step] if known := step.known():
                return _Number(again(), past + known[0])
            case kind, _ if kind in _OF_NUMBERS and all(map(_is_number, inputs)) and not op.arguments.get("broadcast"):
                return _Number(again())
            case "Gather", [Value(rank=1, kind="i"), _Number()] if not is_branch:
                return _Number(again())
            case "ONNXSlice", [Value(rank=int()) as data, start, end, Value() as steps, Value() as axes]:
                if steps.known() in ([], [1]) and axes.known() in ([], [0]):
                    return self._slice(data, start, end, is_branch)
            case "Gather", [Value(rank=int(rank)), _Slice() as ids] if op.arguments["axis"] in (None, -rank):
                if not is_branch:
                    return ids._replace(of_all=again(), source=None)
            case "ExpandDims", [_Slice() as rows] if 0 not in op.arguments["dims"]:
                return rows._replace(of_all=again(), source=None)
            case "Mul", [_Slice() as rows, _Slice() as weights] if rows.bounds == weights.bounds:
                if op.inputs[0].rank is not None and op.inputs[0].rank == op.inputs[1].rank:
                    return rows._replace(of_all=again(), source=None)
            case kind, [_Slice() as rows] if kind in _POOLINGS and op.arguments["axes"] == [0]:
                return _pooled(n, op, rows)
            case "Div", [_Pooled(sums), _Number(counts)] if op.inputs[0].rank and op.inputs[1].rank in (0, 1):
                return _Pooled(n.Div(sums, counts, broadcast=1, axis=0))
            case "If", [_Number(condition)] if op.outputs[0].rank is not None:  # so its branches agree on the rank
                first, second = (self.results(op.arguments[name], True)[0] for name in ("then_net", "else_net"))
                return self._either(condition, first, second)
        raise _NoBag


def _limit(body: Body, goes_on: Value, counter: Value, after: Value) -> Value | None:
    """Of a body that adds 1 to its counter, and goes on while that is below something that stays the same."""
    makers = {op.outputs[0]: op for op in body.ops}
    match makers.get(after), makers.get(goes_on):
        case Op("Add", [before, Value(shape=()) as step]), Op("LT", [tested, Value(shape=()) as limit]):
            is_counted = before is counter and tested is after and step.known() == [1]
            return limit if is_counted and limit not in makers and limit not in body.inputs else None
    return None


def pooled_at_once(n: Node, count: Value | None, going: Value, initial: Sequence[Value], body: Body) -> list[Value]:
    """The loop's outputs, or none if it does anything else. It counts its turns by `count`, or in what it carries."""
    handed_out = {op.outputs[0]: op.inputs[0] for op in body.ops if op.outputs[0] in body.outputs}
    (turn, condition, *carried), (goes_on, *made) = body.inputs, map(handed_out.__getitem__, body.outputs)
    rows, before = made[len(carried) :], len(n.scope.ops)
    if carried:
        is_from_zero = count is None and len(carried) == 1 and initial[0].known() == [0]
        limit = _limit(body, goes_on, carried[0], made[0]) if is_from_zero and initial[0].elem_type == INT64 else None
        count = limit and n.ONNXWhere(n.ONNXWhere(limit, 1, n.GT(limit, 1)), 0, going)
    elif going.known() != [True] or (goes_on is not condition and goes_on.known() != [True]):
        count = None
    pooling = Body([op for op in body.ops if op.outputs[0] not in handed_out], [], rows)
    if count is not None and condition not in pooling.captured():
        with contextlib.suppress(_NoBag):
            results = _AllTurns(n, count, [turn, *carried]).results(pooling)
            if rows and len(pooled := [x.of_all for x in results if isinstance(x, _Pooled)]) == len(rows):
                return [*[count] * len(carried), *pooled]
    del n.scope.ops[before:]
    return []
