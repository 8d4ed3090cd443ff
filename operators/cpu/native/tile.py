"""The register tile under every matrix product, and the transposition that packs its operand."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from operators.cpu.native.host import REGISTERS
from operators.cpu.native.vectors import (
    I64,
    emit_function,
    emit_load,
    emit_loads,
    emit_prefetch,
    emit_shuffle,
    emit_splat,
    emit_store,
    vector_of,
)

ROWS = 6
VECTORS = 4 if REGISTERS == 32 else 2  # ROWS × VECTORS sums, VECTORS operands and one broadcast fill the registers


def _row_starts(b: ir.IRBuilder, first: ir.Value, stride: ir.Value, valid: ir.Value, count: int) -> list[ir.Value]:
    """Rows past the `valid` ones repeat the first, so that they can be read, and their results dropped."""
    return [
        b.gep(first, [b.select(b.icmp_signed("<", I64(i), valid), b.mul(stride, I64(i)), I64(0))]) for i in range(count)
    ]


class _Walk(NamedTuple):
    """One loop over the depth, and how far it moves A and B each time."""

    count: ir.Value
    a_step: ir.Value
    b_step: ir.Value


def _multiply(
    b: ir.IRBuilder, sums: Any, a_rows: Any, panel: ir.Value, outer: _Walk, inner: _Walk, ahead: ir.Value | None
) -> None:
    kind = sums[0][0].allocated_type
    with cgutils.for_range(b, outer.count) as line, cgutils.for_range(b, inner.count) as step:
        a_at = b.add(b.mul(line.index, outer.a_step), b.mul(step.index, inner.a_step))
        b_at = b.add(b.mul(line.index, outer.b_step), b.mul(step.index, inner.b_step))
        if ahead is not None:
            emit_prefetch(b, b.gep(ahead, [b.mul(step.index, I64(kind.count))]), level=2)
        right = [emit_load(b, b.gep(panel, [b.add(b_at, I64(j * kind.count))]), kind) for j in range(len(sums[0]))]
        for row, row_sums in zip(a_rows, sums):
            left = emit_splat(b, b.load(b.gep(row, [a_at])), kind.count)
            for vector, cell in zip(right, row_sums):
                b.store(emit_function(b, "fmuladd", left, vector, b.load(cell)), cell)


def _finish(b: ir.IRBuilder, sums: Any, c_rows: Any, start: Any, own: Any, rows: Any, columns: Any) -> None:
    """Row by row, so that rows of C may overlap. Each row starts from itself if `own`, or else from `start`."""
    kind = sums[0][0].allocated_type
    offsets = [I64(j * kind.count) for j in range(len(sums[0]))]
    counts = [None] * (len(offsets) - 1) + [b.sub(columns, offsets[-1])]
    for i, row_sums in enumerate(sums):
        with b.if_then(b.icmp_signed("<", I64(i), rows), likely=True):
            row = c_rows(i)
            first = b.select(own, row, start)
            with b.if_then(cgutils.is_not_null(b, first)):
                for offset, count, cell in zip(offsets, counts, row_sums):
                    b.store(b.fadd(b.load(cell), emit_load(b, b.gep(first, [offset]), kind, count)), cell)
            for offset, count, cell in zip(offsets, counts, row_sums):
                emit_store(b, b.gep(row, [offset]), b.load(cell), count)


def _each_width(b: ir.IRBuilder, kind: ir.VectorType, columns: ir.Value, height: Any) -> Iterator[Any]:
    """Emits a branch for each number of vectors, and yields its zeroed sums."""
    needed = b.sdiv(b.add(columns, I64(kind.count - 1)), I64(kind.count))
    for vectors in range(1, VECTORS + 1):
        with b.if_then(b.icmp_signed("==", needed, I64(vectors))):
            yield [[cgutils.alloca_once_value(b, kind(None)) for _ in range(vectors)] for _ in range(height(vectors))]


@intrinsic
def tile(
    typing: Any, a: Any, a_row: Any, a_step: Any, panel: Any, depth: Any,
    c: Any, c_row: Any, bias: Any, accumulate: Any, rows: Any, columns: Any,
) -> Any:  # fmt: skip
    """C[rows, columns] = A[rows, depth] @ panel, plus C itself or else a bias, which may be null.

    It takes at most ROWS rows and VECTORS vectors. A line of the panel is `columns` rounded up to whole vectors.
    """

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        a, a_row, a_step, panel, depth, c, c_row, bias, accumulate, rows, columns = args
        kind = context.get_value_type(vector_of(signature.args[0]))
        a_rows, c_rows = _row_starts(b, a, a_row, rows, ROWS), _row_starts(b, c, c_row, rows, ROWS)
        for sums in _each_width(b, kind, columns, lambda vectors: ROWS):
            width = len(sums[0]) * kind.count
            for row, offset in itertools.product(c_rows, range(0, width, kind.count)):
                emit_prefetch(b, b.gep(row, [I64(offset)]))
            _multiply(b, sums, a_rows, panel, _Walk(I64(1), I64(0), I64(0)), _Walk(depth, a_step, I64(width)), None)
            _finish(b, sums, c_rows.__getitem__, bias, accumulate, rows, columns)

    word = types.int64
    return types.void(a, word, word, panel, word, c, word, bias, types.boolean, word, word), emit


@intrinsic
def bare_tiles(
    typing: Any, a: Any, a_row: Any, a_step: Any, panel: Any, line: Any, depth: Any,
    c: Any, c_row: Any, rows: Any, columns: Any,
) -> Any:  # fmt: skip
    """C[rows, columns] = A[rows, depth] @ panel, for at least ROWS rows. The panel's lines are `line` apart.

    The last tile overlaps the one before it, so that none has to ask which of its rows are real.
    """

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        a, a_row, a_step, panel, line, depth, c, c_row, rows, columns = args
        kind, last = context.get_value_type(vector_of(signature.args[0])), b.sub(rows, I64(ROWS))
        for sums in _each_width(b, kind, columns, lambda vectors: ROWS):
            with cgutils.for_range_slice(b, I64(0), rows, I64(ROWS)) as (top, _):
                top = b.select(b.icmp_signed("<", top, last), top, last)
                for cell in itertools.chain(*sums):
                    b.store(kind(None), cell)
                a_rows = _row_starts(b, b.gep(a, [b.mul(top, a_row)]), a_row, I64(ROWS), ROWS)
                _multiply(b, sums, a_rows, panel, _Walk(I64(1), I64(0), I64(0)), _Walk(depth, a_step, line), None)
                c_rows = _row_starts(b, b.gep(c, [b.mul(top, c_row)]), c_row, I64(ROWS), ROWS)
                _finish(b, sums, c_rows.__getitem__, c.type(None), cgutils.false_bit, I64(ROWS), columns)

    word = types.int64
    return types.void(a, word, word, panel, word, word, c, word, word, word), emit


def tile_height(vectors: int) -> int:
    """The rows of a `listed_tile`. A narrow one needs more of them to hide the latency of a multiplication."""
    return ROWS if vectors == VECTORS else 8


@intrinsic
def listed_tile(
    typing: Any, a: Any, a_rows: Any, panel: Any, outer: Any, inner: Any, ahead: Any,
    c: Any, c_rows: Any, bias: Any, accumulate: Any, rows: Any, columns: Any,
) -> Any:  # fmt: skip
    """Like `tile`, for rows at listed offsets and a depth of two loops, each (count, step in A, step in B).

    The memory at `ahead` is prefetched, a vector for each inner step.
    """

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        a, a_rows, panel, outer, inner, ahead, c, c_rows, bias, accumulate, rows, columns = args
        kind = context.get_value_type(vector_of(signature.args[0]))
        walks = [_Walk(*cgutils.unpack_tuple(b, walk, 3)) for walk in (outer, inner)]

        def listed(first: ir.Value, offsets: ir.Value, i: int) -> ir.Value:
            position = b.select(b.icmp_signed("<", I64(i), rows), I64(i), I64(0))
            return b.gep(first, [b.load(b.gep(offsets, [position]))])

        for sums in _each_width(b, kind, columns, tile_height):
            starts = [listed(a, a_rows, i) for i in range(len(sums))]
            _multiply(b, sums, starts, panel, walks[0], walks[1], ahead if len(sums[0]) == VECTORS else None)
            _finish(b, sums, functools.partial(listed, c, c_rows), bias, accumulate, rows, columns)

    word, walk = types.int64, types.UniTuple(types.int64, 3)
    return types.void(a, a_rows, panel, walk, walk, ahead, c, c_rows, bias, types.boolean, word, word), emit


@intrinsic
def transpose(typing: Any, source: Any, source_row: Any, rows: Any, columns: Any, target: Any, target_row: Any) -> Any:
    """Writes a whole square of one vector's side. Its cells beyond the source's `rows` and `columns` are filler."""
    word = types.int64

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        kind = context.get_value_type(vector_of(source))
        side, half = kind.count, kind.count // 2
        lines = emit_loads(b, _row_starts(b, args[0], args[1], args[2], side), kind, args[3])
        zips = [[first + i // 2 + i % 2 * side for i in range(side)] for first in (0, half)]
        for _ in range(side.bit_length() - 1):
            lines = [emit_shuffle(b, lines[i], lines[i + half], lanes) for i in range(half) for lanes in zips]
        for i, line in enumerate(lines):
            emit_store(b, b.gep(args[4], [b.mul(args[5], I64(i))]), line)

    return types.void(source, word, word, word, target, word), emit
