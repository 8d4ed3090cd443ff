"""Pooled look-ups and their gradients."""

import math

import numpy as np

from operators.arrays import along_rows
from operators.cpu.guards import guard_indices, guard_lengths
from operators.cpu.lowering import Builder, lowers, need, need_floats, streaming
from operators.cpu.moves import snapshot
from operators.cpu.native.kernel import Kernel, inlined, share
from operators.cpu.native.memory import given, shift
from operators.cpu.native.rows import AHEAD, fetch_row, row_at, row_work
from operators.cpu.native.vectors import Pointer, fma, lanes, load, load_whole, splat, store
from operators.deferred import Deferred
from operators.types import Array


@inlined
def _pool_columns(
    out: Pointer, table: Pointer, rows: int, width: int, ids: Pointer, weights: Pointer, bag: range, fetch_before: int,
    divisor: int, vectors: int, count: int,
) -> None:  # fmt: skip
    """Sums 1, 2, 4 or 8 `vectors` of each row in registers. The first is cut to `count` lanes."""
    side = lanes(out)
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(out, 0.0)
    for j in bag:
        if j + AHEAD < fetch_before:
            if width == vectors * side:  # the same, but a known width needs no loop
                fetch_row(table, row_at(ids, j + AHEAD, rows), vectors * side)
            else:
                fetch_row(table, row_at(ids, j + AHEAD, rows), width)
        row, weight = (
            shift(table, row_at(ids, j, rows) * width),
            splat(out, weights[j]) if given(weights) else splat(out, 1.0),
        )
        s0 = fma(load(row, 0, count), weight, s0)
        if vectors > 1:
            s1 = fma(load_whole(row, side), weight, s1)
        if vectors > 2:
            s2, s3 = fma(load_whole(row, 2 * side), weight, s2), fma(load_whole(row, 3 * side), weight, s3)
        if vectors > 4:
            s4, s5 = fma(load_whole(row, 4 * side), weight, s4), fma(load_whole(row, 5 * side), weight, s5)
            s6, s7 = fma(load_whole(row, 6 * side), weight, s6), fma(load_whole(row, 7 * side), weight, s7)
    sums = s0, s1, s2, s3, s4, s5, s6, s7
    for i in range(vectors):
        store(out, i * side, count, sums[i] / divisor if divisor > 1 else sums[i])


@Kernel
def pooled_lookup(
    part: int, parts: int, scratch: int,
    out: Pointer, table: Pointer, rows: int, width: int,
    ids: Pointer, weights: Pointer, offsets: Pointer, bags: int, mean: int,
) -> None:  # fmt: skip
    side, start, end = lanes(out), offsets[bags * part // parts], offsets[bags * (part + 1) // parts]
    for j in range(start, min(start + AHEAD, end)):
        fetch_row(table, row_at(ids, j, rows), width)
    for number in share(bags, part, parts):
        bag, d = range(offsets[number], offsets[number + 1]), 0
        divisor = len(bag) if mean else 1
        while d < width:  # the first columns' pass fetches whole rows
            to, columns, fetch_before = shift(out, number * width + d), shift(table, d), 0 if d else end
            if width - d >= 8 * side:
                _pool_columns(to, columns, rows, width, ids, weights, bag, fetch_before, divisor, 8, side)
                d += 8 * side
            elif width - d >= 4 * side:
                _pool_columns(to, columns, rows, width, ids, weights, bag, fetch_before, divisor, 4, side)
                d += 4 * side
            elif width - d >= 2 * side:
                _pool_columns(to, columns, rows, width, ids, weights, bag, fetch_before, divisor, 2, side)
                d += 2 * side
            else:
                _pool_columns(to, columns, rows, width, ids, weights, bag, fetch_before, divisor, 1, width - d)
                d += side


def _look_up(b: Builder, table: Array, weights: Array | None, ids: Array, lengths: Array, mean: bool) -> None:
    need_floats(table, table if weights is None else weights)
    need(table.ndim > 0 and ids.ndim == 1 and (weights is None or weights.shape == ids.shape))
    count = b.length(ids) if weights is None and ids is not lengths else ids.size
    guard_indices(b, ids, count, len(table))
    offsets = guard_lengths(b, lengths, count)
    out, width = b.output(0, (lengths.size, *table.shape[1:]), table.dtype), math.prod(table.shape[1:])
    work = ids.size * row_work(table) + streaming(out)
    b.launch(
        pooled_lookup,
        out,
        table,
        len(table),
        width,
        ids,
        weights,
        offsets,
        lengths.size,
        int(mean),
        work=work,
        table=table,
    )


lowers("SparseLengthsSum")(lambda b, table, ids, lengths: _look_up(b, table, None, ids, lengths, mean=False))
lowers("SparseLengthsMean")(lambda b, table, ids, lengths: _look_up(b, table, None, ids, lengths, mean=True))
lowers("SparseLengthsWeightedSum")(
    lambda b, table, weights, ids, lengths, *, grad_on_weights: _look_up(b, table, weights, ids, lengths, mean=False)
)


class PooledGradient(Deferred):
    """A look-up's gradient, kept as one row for each bag instead of one for each id. Updates read it as it is."""

    def __init__(self, rows: Array, offsets: Array, weights: Array | None, ids: Array) -> None:
        self.rows, self.offsets, self.weights, self.ids = rows, offsets, weights, ids
        self.shape, self.dtype = (len(ids), *rows.shape[1:]), rows.dtype

    def for_ids(self, ids: Array) -> "PooledGradient":
        return PooledGradient(self.rows, self.offsets, self.weights, ids)

    def compute(self) -> Array:
        spread = np.repeat(self.rows, np.diff(self.offsets), axis=0)
        return spread if self.weights is None else spread * along_rows(self.weights, spread)


@Kernel
def divide_by_lengths(
    part: int, parts: int, scratch: int, out: Pointer, x: Pointer, offsets: Pointer, bags: int, width: int
) -> None:
    for bag in share(bags, part, parts):
        for d in range(bag * width, (bag + 1) * width):
            out[d] = x[d] / max(offsets[bag + 1] - offsets[bag], 1)


def _defer_gradient(b: Builder, weights: Array | None, dy: Array, lengths: Array, ids: Array, mean: bool) -> None:
    need_floats(dy, dy if weights is None else weights)
    need(ids.ndim > 0 and dy.shape[:1] == lengths.shape and (weights is None or weights.shape == ids.shape[:1]))
    offsets = guard_lengths(
        b, lengths, b.length(ids) if weights is None and ids.ndim == 1 and ids is not lengths else len(ids)
    )
    if mean:
        rows = b.private(dy.shape, dy.dtype)
        b.launch(divide_by_lengths, rows, dy, offsets, len(dy), math.prod(dy.shape[1:]), work=dy.size)
    else:
        rows = snapshot(b, dy)
    # The guard rewrites its offsets even in a run that is then refused, so they are copied too.
    b.defer(0, PooledGradient(rows, snapshot(b, offsets), None if weights is None else snapshot(b, weights), ids))


_GRADIENT = "SparseLengthsIndicesInGradient{}Gradient"
lowers(_GRADIENT.format("Sum"))(lambda b, dy, lengths, ids: _defer_gradient(b, None, dy, lengths, ids, mean=False))
lowers(_GRADIENT.format("Mean"))(lambda b, dy, lengths, ids: _defer_gradient(b, None, dy, lengths, ids, mean=True))
lowers(_GRADIENT.format("WeightedSum"))(
    lambda b, weights, dy, lengths, ids: _defer_gradient(b, weights, dy, lengths, ids, mean=False)
)
