"""Matrix products, with a bias and an activation applied while the result is still in cache."""

import math

import numpy as np

from operators.cpu.dots import launch_dots, suits_dots
from operators.cpu.lowering import Launcher
from operators.cpu.native.functions import ACTIVATIONS, activate
from operators.cpu.native.host import VECTOR_BYTES
from operators.cpu.native.kernel import Kernel, inlined, share
from operators.cpu.native.memory import given, pointer_to, prefetch, shift, words_at
from operators.cpu.native.tile import ROWS, VECTORS, tile
from operators.cpu.native.vectors import Pointer, lanes
from operators.cpu.native.zero_skipping import GROUP, PAYS, is_finite, multiply_slices, slice_rows
from operators.cpu.operands import pack, strides_of
from operators.cpu.program import parts_for
from operators.cpu.stacks import launch_stacks, suits_stacks
from operators.types import Array, Shape

_DEPTH = 256  # of one pass. It fixes the order of summation, so it depends on nothing.
_BLOCK_BYTES = 1024  # the width of a packed block of B, which then stays in L2
_BLOCK_ROWS = 86 * ROWS
_PACKED_ROWS = 8 * ROWS  # of a transposed A: whole cache lines
_PACKED_LINE = _DEPTH + 16  # a stride that does not collide in the cache
_CHUNK_ROWS = 2 * _PACKED_ROWS  # of A, whose zeros are looked for at a time
_LEAST_SKIPPING = 24  # rows, and depth
# Where things lie in the scratch memory, after the packed B.
_PACKED_B_BYTES = (_DEPTH + 16) * _BLOCK_BYTES
_SLICES_AT = _PACKED_B_BYTES + 8 * _PACKED_LINE * _PACKED_ROWS
_SUMS_AT = _SLICES_AT + 8 * _DEPTH * _CHUNK_ROWS
_MASKS_AT = _SUMS_AT + GROUP * VECTOR_BYTES * _CHUNK_ROWS


@inlined
def _pass_depth(k: int, side: int) -> int:
    return -(-k // (-(-k // _DEPTH) * side)) * side


@inlined
def _pack_panels(b: Pointer, step: int, stride: int, depth: int, columns: int, target: Pointer, room: int) -> None:
    side, panel = lanes(b), VECTORS * lanes(b)
    lines = 4 if stride == 1 else depth  # so that B is read in the order in which it lies
    for k in range(0, depth, lines):
        for j in range(0, columns, panel):
            count, source = min(panel, columns - j), shift(b, k * step + j * stride)
            width = -(-count // side) * side
            for ahead in range(lines, 2 * lines if stride == 1 else 0):
                prefetch(source, ahead * step)
            pack(source, step, stride, min(lines, depth - k), count, shift(target, j * room + k * width), width)


@Kernel
def pack_matrix(
    part: int, parts: int, scratch: int, packed: Pointer, b: Pointer, step: int, stride: int, n: int, k: int
) -> None:
    side, pass_depth = lanes(b), _pass_depth(k, lanes(b))
    for number in share(-(-k // pass_depth), part, parts):
        first = number * pass_depth
        target = shift(packed, first * -(-n // side) * side)
        _pack_panels(shift(b, first * step), step, stride, min(pass_depth, k - first), n, target, pass_depth)


@Kernel
def gemm(
    part: int, parts: int, scratch: int,
    a: Pointer, a_batch: int, a_row: int, a_step: int,
    b: Pointer, b_batch: int, b_step: int, b_column: int,
    c: Pointer, bias: Pointer, activated: Pointer, activation: int,
    batches: int, m: int, n: int, k: int, block_rows: int, block_columns: int, is_packed: int,
) -> None:  # fmt: skip
    side, panel = lanes(c), VECTORS * lanes(c)
    packed_b, packed_a = pointer_to(scratch, c), pointer_to(scratch + _PACKED_B_BYTES, c)
    slices, sums = pointer_to(scratch + _SLICES_AT, c), pointer_to(scratch + _SUMS_AT, c)
    masks, group, has_zeros = words_at(scratch + _MASKS_AT), GROUP * side, True
    down, across, pass_depth = -(-m // block_rows), -(-n // block_columns), _pass_depth(k, side)
    for block in share(batches * down * across, part, parts):
        batch, top, left = block // (down * across), block // across % down * block_rows, block % across * block_columns
        rows, columns = min(block_rows, m - top), min(block_columns, n - left)
        corner = (batch * m + top) * n + left
        for first in range(0, k, pass_depth):
            depth = min(pass_depth, k - first)
            if is_packed:
                packed_b = shift(b, first * -(-n // side) * side + left * pass_depth)
            else:
                source = shift(b, batch * b_batch + first * b_step + left * b_column)
                _pack_panels(source, b_step, b_column, depth, columns, packed_b, pass_depth)
            grouped, source = columns // group * group, shift(a, batch * a_batch + top * a_row + first * a_step)
            may_skip = has_zeros and grouped > 0 and rows >= _LEAST_SKIPPING and depth >= _LEAST_SKIPPING
            for chunk in range(0, rows, _CHUNK_ROWS):
                height, done = min(_CHUNK_ROWS, rows - chunk), 0
                if PAYS and may_skip:  # a constant comes first, so that numba drops the branch
                    has_zeros = slice_rows(
                        slices, masks, _CHUNK_ROWS, shift(source, chunk * a_row), a_row, a_step, height, depth
                    )
                    may_skip = has_zeros and (chunk > 0 or is_finite(packed_b, pass_depth, depth, grouped))
                    done = grouped if may_skip else 0
                    for j in range(0, done, group):
                        out, start = shift(c, corner + chunk * n + j), shift(bias, left + j) if given(bias) else bias
                        right = shift(packed_b, j * pass_depth)
                        multiply_slices(
                            out, n, start, first > 0, slices, masks, _CHUNK_ROWS, height, right, pass_depth, depth, sums
                        )
                for i in range(chunk, chunk + height, ROWS):
                    strip, row, step = shift(source, i * a_row), a_row, a_step
                    if a_step > _PACKED_ROWS and done < columns:
                        if i % _PACKED_ROWS == 0:
                            pack(strip, 1, a_step, min(_PACKED_ROWS, rows - i), depth, packed_a, _PACKED_LINE)
                        strip, row, step = shift(packed_a, i % _PACKED_ROWS * _PACKED_LINE), _PACKED_LINE, 1
                    for j in range(done, columns, panel):
                        out, start = shift(c, corner + i * n + j), shift(bias, left + j) if given(bias) else bias
                        right, count = shift(packed_b, j * pass_depth), min(panel, columns - j)
                        tile(strip, row, step, right, depth, out, n, start, first > 0, rows - i, count)
                    if given(activated) and first + depth == k:
                        at = corner + i * n
                        activate(shift(c, at), shift(activated, at), n, min(ROWS, rows - i), columns, activation)


def _blocks(m: int, n: int, itemsize: int, wanted: int, least_down: int) -> tuple[int, int]:
    """The sides of the blocks that threads take: the largest that fit the cache and make `wanted` blocks."""
    panel = VECTORS * VECTOR_BYTES // itemsize
    strips, panels = -(-m // ROWS), -(-n // panel)
    down, across = max(-(-m // _BLOCK_ROWS), min(least_down, wanted, strips // 4)), -(-n * itemsize // _BLOCK_BYTES)
    while down * across < wanted:
        # Each row of blocks packs all of B again, so columns are cut first.
        if across < panels and 4 * n / across >= m / down:
            across = min(2 * across, panels)
        elif 8 * down < strips:
            down *= 2
        else:
            break
    width, group = -(-panels // across) * panel, GROUP * VECTOR_BYTES // itemsize
    return -(-strips // down) * ROWS, -(-width // group) * group if PAYS and width > group else width


def packed_shape(b: Array) -> Shape:
    (k, n), side = b.shape, VECTOR_BYTES // b.itemsize
    return -(-k // _pass_depth(k, side)), -(-n // side) * side, _pass_depth(k, side)


def launch_packing(launcher: Launcher, packed: Array, b: Array) -> None:
    """Lays a whole matrix out as `gemm` would, one block at a time, in every run."""
    launcher.launch(pack_matrix, packed, b, *strides_of(b)[1:], *b.shape[::-1], work=b.size)


def product_work(m: int, n: int, k: int, itemsize: int) -> float:
    return (m + 2 * ROWS) * -(-n * itemsize // VECTOR_BYTES) * (k + 8) / 4 + 50


def launch_gemm(
    launcher: Launcher,
    a: Array,
    b: Array,
    c: Array,
    bias: Array | None = None,
    packed: Array | None = None,
    activated: Array | None = None,
    activation: str = ACTIVATIONS[0],
) -> None:
    """c = a @ b + bias, for non-empty matrices or stacks of them. c is contiguous; a and b may be transposed.

    Only a single product takes a bias or an activation.
    """
    batches, (m, n), k = math.prod(c.shape[:-2]), c.shape[-2:], a.shape[-1]
    if a.ndim == b.ndim == 2 and suits_dots(a, b):
        return launch_dots(launcher, a, b, c, bias, activated, ACTIVATIONS.index(activation))
    work = batches * product_work(m, n, k, c.itemsize)
    if batches > 1 and suits_stacks(m, n, k):
        return launch_stacks(launcher, a, b, c, work)
    wanted = min(parts_for(work, launcher.threads), 2 * launcher.threads)
    # Cutting by rows keeps a sample, or a row of weights, with one thread. It is free unless only B needs packing.
    by_rows = packed is not None or strides_of(a)[2] > _PACKED_ROWS
    rows, columns = _blocks(m, n, c.itemsize, -(-wanted // batches), launcher.threads if by_rows else 1)
    blocks = batches * -(-m // rows) * -(-n // columns)
    launcher.launch(
        gemm,
        *(
            a,
            *strides_of(a),
            b if packed is None else packed,
            *strides_of(b),
            c,
            bias,
            activated,
            ACTIVATIONS.index(activation),
        ),
        *(batches, m, n, k, rows, columns, packed is not None),
        work=work,
        parts=min(blocks, parts_for(work, launcher.threads) if batches > 1 else blocks),
    )


def is_packable(matrices: Array) -> bool:
    """Whether one of the last two axes is contiguous, and nothing runs backwards."""
    return matrices.flags.aligned and min(matrices.strides) >= 0 and 1 in strides_of(matrices)[1:] and matrices.size > 0


def supports(a: Array, b: Array) -> bool:
    same_batch = 2 <= min(a.ndim, b.ndim) <= max(a.ndim, b.ndim) <= 3 and (
        a.ndim != b.ndim or a.shape[:-2] == b.shape[:-2]
    )
    floats = a.dtype == b.dtype and a.dtype in (np.float32, np.float64)
    return same_batch and floats and a.shape[-1] == b.shape[-2] and is_packable(a) and is_packable(b)
