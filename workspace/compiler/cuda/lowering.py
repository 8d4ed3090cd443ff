"""Where a GPU needs other loops than a CPU: factors that cuBLAS can read, and sums that need no turns."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from workspace.compiler.cuda.products import suits_cublas
from workspace.compiler.ir.graph import Along, Node
from workspace.compiler.ir.loops import WORD, Affine, Expr, Matrices, Nest, Product, Reduction, Var, combined
from workspace.compiler.ir.sizes import Dim, Dims, hint
from workspace.compiler.plan.indexing import Index, Indexer, Layout, clamped, in_memory_order, new_array, over
from workspace.compiler.plan.lowering import Lowering

_BOOL = np.dtype(bool)


def _number(value: Dim) -> Expr:
    return Expr("number", (), WORD, value)


def _is_among(position: Expr, count: Dim) -> Iterator[Expr]:
    yield Expr("greater_equal", [position, _number(0)], _BOOL)
    yield Expr("less", [position, _number(count)], _BOOL)


class _Inverse:
    """The terms that a view sends to one place: their `index`, over some `loops`, where all the `conditions` hold."""

    def __init__(self, view: Sequence[Along], shape: Dims, place: Index) -> None:
        self.index, self.loops, self.conditions = [Affine()] * len(shape), list[Var](), list[Expr]()
        self._shape = shape
        for along, position in zip(view, place):
            self._solve(combined([(position, 1)], -along.start), sorted(along.steps, key=lambda x: -hint(x[1])))

    def _solve(self, position: Affine, steps: list[tuple[int, Dim]]) -> None:
        """Of overlapping windows, each tap is tried in turn. All else follows by division."""
        shape = self._shape
        if len(steps) == 1 and steps[0][1] == 1 and (span := position.span())[0] >= 0 and span[1] < shape[steps[0][0]]:
            self.index[steps[0][0]] = position
            return
        while steps[1:] and sum((shape[axis] - 1) * step for axis, step in steps[1:]) >= steps[0][1]:
            axis, step = steps.pop(min(range(len(steps)), key=lambda i: hint(shape[steps[i][0]])))
            self.loops.append(tap := Var(shape[axis], rigid=True))
            self.index[axis], position = Affine.of(tap), combined([(position, 1), (Affine.of(tap), -step)])
        rest = Expr("index", (), WORD, position)
        for axis, step in steps:
            count, rest = (Expr(function, [rest, _number(step)], WORD) for function in ("quotient", "rest"))
            self.index[axis] = clamped(count, shape[axis])
            self.conditions += _is_among(count, shape[axis])
        self.conditions.append(Expr("equal", [rest, _number(0)], _BOOL))


class GpuLowering(Lowering):
    has_epilogues = False

    def _factor(self, x: Node, batch: range, lines: range, depth: range) -> Matrices:
        """As it lies, or else copied: that is how a convolution's windows become a matrix."""

        def matrices(layout: Layout) -> Matrices:
            return Matrices(
                layout.buffer, layout.start, *(layout.joined(r.start, r.stop) for r in (batch, lines, depth))
            )

        if (found := self.strided(x)) is not None and suits_cublas(matrices(found)):
            return matrices(found)
        axes, value = self._over(x)
        innermost = in_memory_order([var for axis in axes for var in axis], value)[-1]
        is_by_lines = any(innermost in axes[axis] for axis in lines)  # the copy then reads and writes in order
        order = [*batch, *depth, *lines] if is_by_lines else [*batch, *lines, *depth]
        packed = Layout.in_order(self._allocated(x).buffer, tuple(x.shape[axis] for axis in order))
        layout = packed._replace(axes=tuple(packed.axes[order.index(axis)] for axis in range(len(order))))
        self._write(x, layout.at)
        return matrices(layout)

    def _product(self, node: Node) -> Layout:
        (batch, depth), (a, b), out = node.detail, node.operands, self._allocated(node)
        rows_end = len(a.shape) - depth
        left = self._factor(a, range(batch), range(batch, rows_end), range(rows_end, len(a.shape)))
        right = self._factor(b, range(batch), range(batch + depth, len(b.shape)), range(batch, batch + depth))
        self._add(Product(left, right, out.buffer, 1, False))
        return out

    def _fold(self, node: Node) -> Layout:
        """Each place gathers its terms, so that it has one owner."""
        beneath, terms = node.operands

        def build(index: Index) -> Expr:
            indexer, inverse = Indexer(self.layouts), _Inverse(node.detail, terms.shape, index)
            term = indexer.at(terms, tuple(inverse.index))
            if inverse.conditions:
                holds = functools.reduce(lambda a, b: Expr("bitwise_and", [a, b], _BOOL), inverse.conditions)
                term = Expr("where", [holds, term, Expr("number", (), node.dtype, 0)], node.dtype)
            total = Expr("reduce", [term], node.dtype, Reduction("add", tuple(inverse.loops), False))
            return Expr("add", [indexer.at(beneath, index), total], node.dtype)

        axes, value = over(node.shape, build)
        loops = [var for axis in axes for var in axis]
        self._add(Nest(loops, [(target := new_array(loops, value), value)]))
        return Layout.of(target, axes)
