"""Products that skip the zeros of A. Behind a ReLU half of the activations are zero, and half of their gradients.

The other terms are added in the register tile's own order, so the bits are the same whichever of the two is used.
"""

from operators.cpu.native.bits import count_bits, lowest_bit, nonzero_bits, without_lowest_bit
from operators.cpu.native.host import IS_AMD, IS_X86, IS_ZEN_5, VECTOR_BYTES
from operators.cpu.native.kernel import inlined, shared
from operators.cpu.native.memory import given, per_line, prefetch, shift
from operators.cpu.native.tile import VECTORS, transpose
from operators.cpu.native.vectors import Pointer, Vector, fma, lanes, load, load_whole, splat, store_whole

# Each product needs a load of its own. That has been measured to pay where a core multiplies 64 bytes in a cycle, as
# with AVX2 or on Zen 4, and not where it multiplies 128.
PAYS = IS_X86 and (VECTOR_BYTES == 32 or (VECTOR_BYTES == 64 and IS_AMD and not IS_ZEN_5))
GROUP = 4 if VECTOR_BYTES == 64 else 8  # vectors of a row of C that are summed at once
SLICE = 64  # of the depth: a word of bits, and a block of B that stays in L1
_MOST_DENSITY = 0.7


@inlined
def _bits_of(line: Pointer, depth: int) -> int:
    bits = 0
    for k in range(0, SLICE, lanes(line)):
        bits |= nonzero_bits(load_whole(line, k)) << k
    return bits if depth >= SLICE else bits & ~(-1 << depth)


@shared
def slice_rows(
    slices: Pointer, masks: Pointer, room: int, a: Pointer, row: int, step: int, rows: int, depth: int
) -> bool:
    """Copies A to [slices, room, SLICE], and notes its zeros. Gives up as soon as they prove too few."""
    side, nonzeros = lanes(a), 0
    for top in range(0, rows, side):
        bottom = min(top + side, rows)
        for first in range(0, depth, SLICE):
            at, count = first // SLICE * room, min(SLICE, depth - first)
            if step != 1:
                for k in range(0, count, side):
                    square, target = shift(a, (first + k) * step + top), shift(slices, (at + top) * SLICE + k)
                    transpose(square, step, count - k, rows - top, target, SLICE)
            for i in range(top, bottom):
                line = shift(slices, (at + i) * SLICE)
                if step == 1:
                    for k in range(0, SLICE, side):
                        store_whole(line, k, load(a, i * row + first + k, count - k))
                masks[at + i] = bits = _bits_of(line, count)
                nonzeros += count_bits(bits)
        if nonzeros > _MOST_DENSITY * (bottom + side) * depth or (
            bottom == rows and nonzeros > _MOST_DENSITY * rows * depth
        ):
            return False
    return True


@shared
def is_finite(packed: Pointer, room: int, depth: int, columns: int) -> bool:
    """Only then is a skipped product zero."""
    side = lanes(packed)
    left = right = splat(packed, 0.0)
    for j in range(0, columns, VECTORS * side):
        for at in range(j * room, j * room + depth * VECTORS * side, 2 * side):
            left, right = left + load_whole(packed, at), right + load_whole(packed, at + side)
    return not nonzero_bits((left + right) * 0.0)


@inlined
def _term(b: Pointer, room: int, vector: int) -> Vector:
    side = lanes(b)
    return load_whole(b, vector // VECTORS * VECTORS * side * room + vector % VECTORS * side)


@inlined
def _four(line: Pointer, first: int) -> tuple[Vector, Vector, Vector, Vector]:
    at, side = shift(line, first * lanes(line)), lanes(line)
    return load_whole(at, 0), load_whole(at, side), load_whole(at, 2 * side), load_whole(at, 3 * side)


@shared
def multiply_slices(
    c: Pointer, c_row: int, bias: Pointer, accumulate: bool, slices: Pointer, masks: Pointer, slice_room: int,
    rows: int, packed: Pointer, room: int, depth: int, sums: Pointer,
) -> None:  # fmt: skip
    """Like `tile`, for GROUP vectors of every row. `sums` carries them from one slice to the next."""
    side = lanes(c)
    for first in range(0, depth, SLICE):
        at, block = first // SLICE * slice_room, shift(packed, first * VECTORS * side)
        for i in range(rows):
            own, line, bits = shift(sums, i * GROUP * side), shift(slices, (at + i) * SLICE), masks[at + i]
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(c, 0.0)
            if first:
                s0, s1, s2, s3 = _four(own, 0)
                if GROUP > 4:
                    s4, s5, s6, s7 = _four(own, 4)
            for k in range(0, SLICE, per_line(c)):
                prefetch(line, SLICE + k)
            for k in range(0, GROUP * side, per_line(c)):
                prefetch(own, GROUP * side + k)
                if first + SLICE >= depth:
                    prefetch(c, (i + 1) * c_row + k)
            while bits:
                k, bits = lowest_bit(bits), without_lowest_bit(bits)
                x, b = splat(c, line[k]), shift(block, k * VECTORS * side)
                s0, s1 = fma(x, _term(b, room, 0), s0), fma(x, _term(b, room, 1), s1)
                s2, s3 = fma(x, _term(b, room, 2), s2), fma(x, _term(b, room, 3), s3)
                if GROUP > 4:
                    s4, s5 = fma(x, _term(b, room, 4), s4), fma(x, _term(b, room, 5), s5)
                    s6, s7 = fma(x, _term(b, room, 6), s6), fma(x, _term(b, room, 7), s7)
            results, is_last = (s0, s1, s2, s3, s4, s5, s6, s7), first + SLICE >= depth
            target = shift(c, i * c_row) if is_last else own
            start = target if accumulate else bias
            if is_last and given(start):
                for j in range(GROUP):
                    store_whole(target, j * side, results[j] + load_whole(start, j * side))
            else:
                for j in range(GROUP):
                    store_whole(target, j * side, results[j])
