"""Products that skip the zeros of A. Behind a ReLU half of the activations are zero, and half of their gradients.

The other terms are added in the register tile's own order, so the bits are the same whichever of the two is used.
"""

import numpy as np

from workspace.compiler.cpu.host import IS_AMD, IS_X86, IS_ZEN_5, VECTOR_BYTES
from workspace.compiler.cpu.llvm import (
    Pointer,
    Value,
    Variable,
    as_long_as,
    constant,
    intrinsic,
    least,
    loop,
    select,
    when,
)
from workspace.compiler.kernels.tiles import VECTORS, lanes_of, transposed

# Each product needs a load of its own. That has been measured to pay where a core multiplies 64 bytes in a cycle, as
# with AVX2 or on Zen 4, and not where it multiplies 128.
PAYS = IS_X86 and (VECTOR_BYTES == 32 or (VECTOR_BYTES == 64 and IS_AMD and not IS_ZEN_5))
GROUP = 4 if VECTOR_BYTES == 64 else 8  # vectors of a row of C that are summed at once
ROWS = 96  # of A, whose zeros are looked for at a time
LEAST = 24  # rows, and depth
_SLICE = 64  # of the depth: a word of bits, and a block of B that stays in L1
_MOST_SLICES = 4
_MOST_DENSITY = 7  # tenths


def _regions(scratch: Value, dtype: str) -> tuple[Pointer, Pointer, Pointer]:
    """A as [slices, ROWS, _SLICE], a word for each line of that, and the sums that go from one slice to the next."""
    masks_at = _MOST_SLICES * (ROWS + 1) * _SLICE * 8
    return Pointer.at(scratch, dtype), Pointer.at(scratch + masks_at), Pointer.at(scratch + masks_at + 4096, dtype)


def slice_rows(
    dtype: str, is_transposed: bool, a: Value, offsets: Value, step: Value, rows: Value, depth: Value, scratch: Value
) -> Value:
    """Copies A, and notes its zeros. It gives up, and returns 0, as soon as they prove too few."""
    (slices, masks, _), lanes = _regions(scratch, dtype), lanes_of(dtype)
    nonzeros, top = Variable(0), Variable(0)
    with as_long_as(lambda: (top.value < rows) & (10 * nonzeros.value <= _MOST_DENSITY * (top.value + lanes) * depth)):
        upper = top.value
        for first in loop(0, depth, _SLICE):
            at, count = first // _SLICE * ROWS, least(_SLICE, depth - first)
            if is_transposed:
                for k in loop(0, count, lanes):
                    corner = Pointer.at(a + Pointer.at(offsets)[upper], dtype)
                    lines = [corner + (first + least(k + i, count - 1)) * step for i in range(lanes)]
                    for i, line in enumerate(transposed([line.load_first(rows - upper, lanes) for line in lines])):
                        (slices + (at + upper + i) * _SLICE + k).store(line)
            for row in loop(upper, least(upper + lanes, rows)):
                own = slices + (at + row) * _SLICE
                if not is_transposed:
                    source = Pointer.at(a + Pointer.at(offsets)[row], dtype) + first
                    for offset in range(0, _SLICE, lanes):
                        (own + offset).store((source + offset).load_first(count - offset, lanes))
                bits = masks[at + row] = (own.load(_SLICE) != 0).mask() & select(count < _SLICE, ~(-1 << count), -1)
                nonzeros.value += intrinsic("ctpop", bits)
        top.value = upper + lanes
    return (top.value >= rows) & (10 * nonzeros.value <= _MOST_DENSITY * rows * depth)


def is_finite(dtype: str, packed: Value, room: Value, depth: Value, columns: Value) -> Value:
    """Only then is a skipped product zero."""
    panel = VECTORS * lanes_of(dtype)
    sums = [Variable(constant(0, dtype, panel)) for _ in range(GROUP // VECTORS)]
    for j in loop(0, columns, GROUP * lanes_of(dtype)):
        for k in loop(0, depth):
            for number, total in enumerate(sums):
                total.value += (Pointer.at(packed, dtype) + (j + number * panel) * room + k * panel).load(panel)
    return (sum((total.value for total in sums[1:]), sums[0].value) * 0 != 0).mask() == 0


def multiply_slices(
    dtype: str,
    c: Value,
    c_row: Value,
    accumulate: Value,
    rows: Value,
    packed: Value,
    room: Value,
    depth: Value,
    scratch: Value,
) -> None:
    """Like `tile`, for GROUP vectors of every row."""
    (slices, masks, carried), panel = _regions(scratch, dtype), VECTORS * lanes_of(dtype)
    count, per_line = GROUP // VECTORS, 64 // np.dtype(dtype).itemsize
    for first in loop(0, depth, _SLICE):
        at, is_last = first // _SLICE * ROWS, first + _SLICE >= depth
        blocks = [Pointer.at(packed, dtype) + (room * number + first) * panel for number in range(count)]
        for i in loop(0, rows):
            own, line, out = carried + i * (count * panel), slices + (at + i) * _SLICE, Pointer.at(c, dtype) + i * c_row
            sums, bits = [Variable(constant(0, dtype, panel)) for _ in blocks], Variable(masks[at + i])
            with when(first > 0):
                for number, total in enumerate(sums):
                    total.value = (own + number * panel).load(panel)
            coming = Pointer.at(select(is_last, (out + c_row).address, (own + count * panel).address), dtype)
            for start, length in (line + _SLICE, _SLICE), (coming, count * panel):
                for offset in range(0, length, per_line):
                    (start + offset).prefetch()
            with as_long_as(lambda bits=bits: bits.value != 0):  # type: ignore[misc]
                k = intrinsic("cttz", word := bits.value, flags=[constant(True, bool)])
                left, bits.value = line[k], word & (word - 1)
                for block, total in zip(blocks, sums):
                    total.value = intrinsic("fmuladd", left, (block + k * panel).load(panel), total.value)
            with when(is_last & (accumulate != 0)):
                for number, total in enumerate(sums):
                    total.value += (out + number * panel).load(panel)
            target = Pointer.at(select(is_last, out.address, own.address), dtype)
            for number, total in enumerate(sums):
                (target + number * panel).store(total.value)
