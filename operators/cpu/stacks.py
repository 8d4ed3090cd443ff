"""Stacks of small products, such as DLRM's interactions, on which blocking would cost as much as the arithmetic."""

import math

from operators.cpu.lowering import Launcher
from operators.cpu.native.kernel import Kernel, share
from operators.cpu.native.memory import pointer_to, shift
from operators.cpu.native.tile import ROWS, VECTORS, bare_tiles
from operators.cpu.native.vectors import Pointer, lanes
from operators.cpu.operands import pack, strides_of
from operators.types import Array

_LONGEST_SIDE = 128


@Kernel
def stacked_products(
    part: int, parts: int, scratch: int,
    a: Pointer, a_batch: int, a_row: int, a_step: int,
    b: Pointer, b_batch: int, b_step: int, b_column: int,
    c: Pointer, batches: int, m: int, n: int, k: int,
) -> None:  # fmt: skip
    side = lanes(c)
    for batch in share(batches, part, parts):
        left = 0
        while left < n:
            columns, panel, line = min(VECTORS * side, n - left), shift(b, batch * b_batch + left * b_column), b_step
            if b_column != 1 or columns % side:
                line = (columns + side - 1) & -side
                pack(panel, b_step, b_column, k, columns, pointer_to(scratch, c), line)
                panel = pointer_to(scratch, c)
            own, out = shift(a, batch * a_batch), shift(c, batch * m * n + left)
            bare_tiles(own, a_row, a_step, panel, line, k, out, n, m, columns)
            left += columns


def suits_stacks(m: int, n: int, k: int) -> bool:
    return m >= ROWS and max(m, n, k) <= _LONGEST_SIDE


def launch_stacks(launcher: Launcher, a: Array, b: Array, c: Array, work: float) -> None:
    sizes = math.prod(c.shape[:-2]), *c.shape[-2:], a.shape[-1]
    launcher.launch(stacked_products, a, *strides_of(a), b, *strides_of(b), c, *sizes, work=work)
