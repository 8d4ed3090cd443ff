"""Sums, means and maxima over segments of a tensor's rows, or of rows looked up in a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from operators import AnyReal, Array, Gradient, Index, NetError, Operator, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_rank
from operators.core.gradient import Input
from operators.core.registry import Kernel
from operators.sparse.segments import (
    ByLengths,
    BySortedIds,
    ByUnsortedIds,
    Cut,
    Segments,
    at_least_float32,
    look_up,
    one_row_per_id,
    row_count,
    weighted,
)

Reduce = Callable[[Segments, Array], Array]


def declare_cut(name: str, cut: type[Cut], summary: str, kernel: Kernel, **traits: Any) -> Operator:
    """Declares a kernel whose keyword `cut` stands for the arguments of that family."""
    kernel.__annotations__["cut"] = cut
    kernel.__doc__ = summary
    return operator(name, **traits)(kernel)


def _pooled(table: Array, indices: Array) -> Array:
    return at_least_float32(look_up(table, indices))


def _kernel(reduce: Reduce, sparse: bool) -> Kernel:
    def of_rows(rows: AnyReal, key: Index, *, cut: Cut) -> Array:
        if isinstance(cut, ByUnsortedIds) and key.ndim != 1:
            rows, key = one_row_per_id(rows, key), key.ravel()
        return reduce(cut.segments(key, row_count(rows)), rows)

    def of_table(table: AnyReal, indices: Index, key: Index, *, cut: Cut) -> Array:
        rows = _pooled(table, indices)
        return reduce(cut.segments(key, rows.shape[0], "indices"), rows)

    return of_table if sparse else of_rows


def _weighted_kernel(sparse: bool) -> Kernel:
    def of_rows(rows: AnyReal, weights: AnyReal, key: Index, *, cut: Cut, grad_on_weights: bool = False) -> Array:
        return cut.segments(key, row_count(rows)).sum(weighted(rows, weights))

    def of_table(
        table: AnyReal, weights: AnyReal, indices: Index, key: Index, *, cut: Cut, grad_on_weights: bool = False
    ) -> Array:
        rows = weighted(_pooled(table, indices), weights)
        return cut.segments(key, rows.shape[0], "indices").sum(rows)

    return of_table if sparse else of_rows


def _declare(cut: type[Cut], sparse: bool, reduction: str, words: str, kernel: Kernel) -> Operator:
    def shape(data: Array, *others: Array, cut: Cut, **_: bool) -> Array:
        if isinstance(cut, ByUnsortedIds) and len(others) == 1 and others[0].ndim != 1:
            data = one_row_per_id(data, others[0])
        check_rank(data, 1, or_more=True)
        dtype = np.promote_types(data.dtype, np.float32) if sparse else data.dtype
        return placeholder((cut.count(others[-1]), *data.shape[1:]), dtype)

    name = f"{'Sparse' * sparse}{cut.family}{reduction}"
    summary = f"The {words} of {cut.words}{', looked up in a table by their indices' * sparse}."
    key = kernel.__code__.co_argcount - 1

    def sized_by(keywords: Any, count: int) -> tuple[int, ...]:
        return () if cut is ByLengths or getattr(keywords["cut"], "num_segments", -1) >= 0 else (key,)

    return declare_cut(name, cut, summary, kernel, shape=shape, sized_by=sized_by)


def _of_data(g: Gradient, sparse: bool) -> str:
    if not sparse:
        return g.of(g.inputs[0])
    g.vectors.add(g.inputs[-2])
    return g.values_of(g.inputs[0], g.inputs[-2])


def _declare_plain(cut: type[Cut], sparse: bool, reduction: str, reduce: Reduce) -> None:
    @_declare(cut, sparse, reduction, reduction.lower(), _kernel(reduce, sparse)).gradient
    def _(g: Gradient) -> None:
        *_, items, key = g.inputs
        if cut is ByLengths:
            name = f"{'Sparse' * sparse}LengthsIndicesInGradient{reduction}Gradient"
            g.emit(name, [g.of_output(), key, items if sparse else g.shape_of(items)], [_of_data(g, sparse)])
        else:
            g.emit(f"{cut.family}{reduction}Gradient", [g.of_output(), key], [_of_data(g, sparse)])


def _declare_weighted(cut: type[Cut], sparse: bool) -> None:
    @_declare(cut, sparse, "WeightedSum", "weighted sum", _weighted_kernel(sparse)).gradient
    def _(g: Gradient) -> None:
        data, weights, *indices, key = g.inputs
        stem = "SparseLengthsIndicesInGradient" if sparse and cut is ByLengths else cut.family
        inputs: list[str | Input] = [weights, g.of_output(), key]
        if not g.settings["grad_on_weights"]:
            g.withhold(weights, switch="grad_on_weights" if cut is ByLengths else "")
            g.emit(f"{stem}WeightedSumGradient", inputs + indices * (cut is ByLengths), [_of_data(g, sparse)])
        elif cut is ByLengths:
            outputs = [_of_data(g, sparse), g.of(weights)]
            g.emit(f"{stem}WeightedSumWithMainInputGradient", [*inputs, data, *indices], outputs)
        else:
            raise NetError(f"{g.op.type} does not support grad_on_weights: use LengthsWeightedSum or its sparse form")


def _declare_max(sparse: bool) -> None:
    @_declare(ByLengths, sparse, "Max", "maximum (0 if there are none)", _kernel(Segments.max, sparse)).gradient
    def _(g: Gradient) -> None:
        rows: str = g.inputs[0]
        if sparse:
            rows = g.temporary(g.outputs[0] + "_rows")
            g.emit("Gather", g.inputs[:2], [rows], inherit=False)
        inputs = [g.outputs[0], g.of_output(), g.inputs[-1], rows]
        g.emit("LengthsMaxWithMainInputAndForwardOutputGradient", inputs, [_of_data(g, sparse)])


for _sparse in (False, True):
    _declare_max(_sparse)
    for _cut in (ByLengths, BySortedIds, ByUnsortedIds):
        _declare_plain(_cut, _sparse, "Sum", Segments.sum)
        _declare_plain(_cut, _sparse, "Mean", Segments.mean)
        _declare_weighted(_cut, _sparse)
