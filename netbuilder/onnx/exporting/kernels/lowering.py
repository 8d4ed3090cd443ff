"""The tracer's graph as ONNX nodes. workspace/compiler/ir/graph.py says what each kind of node means."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, mapped
from netbuilder.onnx.exporting.tracing import Size, Value, constant, named_size
from workspace.compiler.ir import sizes
from workspace.compiler.ir.declined import need
from workspace.compiler.ir.graph import Along, Node, reachable, same_shape
from workspace.compiler.ir.sizes import Dim, Dims, same

_REDUCTIONS = {"add": "ReduceSum", "multiply": "ReduceProd", "maximum": "ReduceMax", "minimum": "ReduceMin"}
_USUAL_SIZE = 64  # the tracer wants a hint of each symbol's value


class Lowering:
    """A node's value may have the size 1 on axes along which it repeats, since ONNX broadcasts."""

    def __init__(self, facts: sizes.Facts) -> None:
        self.values: dict[Node, Value] = {}
        self._facts = facts
        self._symbols: dict[Any, Dim] = {}
        self._measures: dict[str, Size] = {}

    def symbol(self, size: Size) -> Dim:
        if isinstance(size, int):
            return size
        if (key := size.measures or size) not in self._symbols:
            name = f"s{len(self._symbols)}"
            self._symbols[key], self._measures[name] = self._facts.symbol(name, _USUAL_SIZE + len(self._symbols)), size
        return self._symbols[key]

    def given(self, values: dict[Node, Value], symbol: Dim, size: Size) -> "Lowering":
        """For the body of a loop, in which these nodes and this symbol have values of their own."""
        inner = copy.copy(self)
        inner.values, inner._measures = self.values | values, self._measures | {sizes.text_of(symbol): size}
        return inner

    def size(self, size: Dim) -> Size:
        if isinstance(size, int):
            return size
        (found,) = sizes.evaluator(self._measures, [size])(*self._measures.values())
        return named_size(found) if isinstance(found, Value) else found

    def sizes(self, shape: Dims) -> list[Size]:
        return list(map(self.size, shape))

    def thin(self, node: Node) -> Value:
        for each in reachable([node], self.values.__contains__):
            if each not in self.values:
                need(hasattr(self, "_" + each.op), f"ONNX lacks a step of its kernel, of the kind '{each.op}'")
                self.values[each] = getattr(self, "_" + each.op)(each, *each.operands)
        return self.values[node]

    def whole(self, node: Node) -> Value:
        return self._filled(self.thin(node), node.shape)

    def _filled(self, x: Value, shape: Dims) -> Value:
        wanted = [self.size(size) if own == 1 else x.dim(axis) for axis, (own, size) in enumerate(zip(x.shape, shape))]
        return t.expand(x, wanted)

    def _input(self, node: Node) -> Value:
        return constant(node.detail)

    def _number(self, node: Node) -> Value:
        return t.scalar(self.size(node.detail) if isinstance(node.detail, sizes.Size) else node.detail, node.dtype)

    def _count(self, node: Node) -> Value:
        return t.arange(self.size(node.size))

    def _map(self, node: Node, *operands: Node) -> Value:
        return mapped(node.detail, [self.values[x] for x in operands], node.dtype)

    def _packed(self, node: Node, source: Node) -> Value:
        return self.values[source]

    def _stretch(self, node: Node, source: Node) -> Value:
        return t.expand(self.values[source], self.sizes(node.shape))

    def _reshape(self, node: Node, source: Node) -> Value:
        return t.reshape(self.whole(source), self.sizes(node.shape))

    def _line(self, shape: Dims, axis: int) -> Value:
        return t.unsqueeze(t.arange(self.size(shape[axis])), *(i for i in range(len(shape)) if i != axis))

    def _places(self, source: Dims, shape: Dims, alongs: Sequence[Along]) -> Value:
        """Where in its flat source each element of a view lies."""
        places: Any = constant(np.zeros([1] * len(shape), np.int64))
        for axis, (start, steps) in enumerate(alongs):
            stride = math.prod(source[axis + 1 :])
            lines = (self._line(shape, own) * self.size(step * stride) for own, step in steps)
            places = sum(lines, places + self.size(start * stride))
        return t.reshape(places, []) if not shape else places

    def _view(self, node: Node, source: Node) -> Value:
        x, owners = (
            self.values[source],
            [(own, axis) for axis, (_, steps) in enumerate(node.detail) for own, _ in steps],
        )
        if any(len(set(column)) < len(owners) for column in zip(*owners)):  # windows, or a diagonal
            return t.take(t.flat(self.whole(source)), self._places(source.shape, node.shape, node.detail))
        for axis, (start, steps) in enumerate(node.detail):
            count, step = (node.shape[steps[0][0]], steps[0][1]) if steps else (1, 1)
            if x.shape[axis] != 1 and not same(step, 1):
                x = t.take(x, t.arange(self.size(count)) * self.size(step) + self.size(start), axis)
            elif x.shape[axis] != 1 and not (same(start, 0) and same(count, source.shape[axis])):
                x = t.part(x, axis, self.size(start), self.size(start + count))
                x = x if isinstance(count, sizes.Size) else t.reshape(x, [*x.dims[:axis], count, *x.dims[axis + 1 :]])
        kept = [axis for _, axis in sorted(owners)]
        x = t.squeeze(x, *(axis for axis in range(x.ndim) if axis not in kept))
        x = t.transpose(x, *map(sorted(kept).index, kept))
        return t.unsqueeze(x, *(own for own in range(len(node.shape)) if own not in dict(owners)))

    def _pick(self, node: Node, data: Node, *given: Node) -> Value:
        """One Gather, along those axes of the data, made one, that the ids stand for."""
        shape, ids = node.shape, iter(self.values[x] for x in given)
        varying = [
            i for i in range(len(shape)) if i not in node.detail or any(self.values[x].shape[i] != 1 for x in given)
        ]
        span = range(min(varying, default=0), max(varying, default=-1) + 1)
        picked = [axis for axis, own in enumerate(node.detail) if own is None or own in span]
        places: Any = 0
        for axis in picked:
            own, line = node.detail[axis], next(ids) if node.detail[axis] is None else None
            line = self._line(shape, own) if line is None else line
            places = line if axis == picked[0] else cast(places, np.int64) * self.size(data.shape[axis]) + line
        others = [i for i in range(len(shape)) if i not in span]
        kept = [node.detail.index(own) for own in others]
        x = t.transpose(self.whole(data), *kept[: span.start], *picked, *kept[span.start :])
        end = span.start + len(picked)
        x = t.reshape(x, [*x.dims[: span.start], t.count(x, span.start, end), *x.dims[end:]])
        return t.take(x, t.squeeze(places, *others) if shape else t.reshape(places, []), span.start)

    def _reduce(self, node: Node, source: Node) -> Value:
        x, (function, axes) = self.whole(source), node.detail
        if x.dtype == bool:
            return t.total(x, axes) > 0 if function in ("add", "maximum") else t.total(~x, axes) == 0
        return t.reduce(_REDUCTIONS[function], x, axes)

    def _product(self, node: Node, a: Node, b: Node) -> Value:
        (batch, depth), left, right = node.detail, self.whole(a), self.whole(b)
        left = t.reshape(left, [*left.dims[:batch], t.count(left, batch, -depth), t.count(left, -depth)])
        right = t.reshape(right, [*right.dims[:batch], left.dim(-1), t.count(right, batch + depth)])
        return t.reshape(t.matmul(left, right), self.sizes(node.shape))

    def _assemble(self, node: Node, *operands: Node) -> Value:
        shape, pieces = node.shape, operands[-len(node.detail) :]
        for axis in range(len(shape)):
            starts = itertools.accumulate((x.shape[axis] for x in pieces), initial=0)
            in_a_row = (same_shape(corner[axis], (start, 1)) for corner, start in zip(node.detail, starts))
            if pieces == operands and all(in_a_row):
                return t.concat(list(map(self.whole, pieces)), axis)
        y = t.full(self.sizes(shape), 0, node.dtype) if pieces == operands else self.whole(operands[0])
        for piece, corner in zip(pieces, node.detail):
            alongs = [Along(start, ((axis, step),)) for axis, (start, step) in enumerate(corner)]
            y = self._written(y, shape, piece, alongs, "none")
        return y

    def _fold(self, node: Node, beneath: Node, terms: Node) -> Value:
        return self._written(self.whole(beneath), node.shape, terms, node.detail, "add")

    def _written(self, y: Value, shape: Dims, piece: Node, alongs: Sequence[Along], reduction: str) -> Value:
        places = t.flat(self._filled(self._places(shape, piece.shape, alongs), piece.shape))
        return t.like(ragged.scatter_rows(t.flat(y), places, t.flat(self.whole(piece)), reduction), y)
