"""The sums of a matrix's columns, which are the gradient of a bias."""

import math

from operators.cpu.lowering import Builder, Launcher, streaming
from operators.cpu.native.kernel import Kernel, share, vector_share
from operators.cpu.native.memory import shift
from operators.cpu.native.vectors import Pointer, lanes, load, store
from operators.cpu.program import parts_for
from operators.types import Array

_MOST_GROUPS = 8  # they fix the order of summation, so threads have no say
_MOST_FOLDED = 16  # rows that are taken as one, so that they fill whole cache lines


@Kernel
def column_sums(
    part: int, parts: int, scratch: int, out: Pointer, x: Pointer, rows: int, width: int, groups: int
) -> None:
    """Each of `groups` shares of the rows gives one row. Parts take groups, or else the columns of the only one."""
    columns = vector_share(width, lanes(x), part, parts) if groups == 1 else vector_share(width, lanes(x), 0, 1)
    for group in range(1) if groups == 1 else share(groups, part, parts):
        own, end = shift(out, group * width), rows * (group + 1) // groups
        for j in columns:
            store(own, j, width - j, 0.0)
        for first in range(rows * group // groups, end, 8):  # a few rows at a time, so that x is read in order
            for j in columns:
                sums = load(own, j, width - j)
                for i in range(first, min(first + 8, end)):
                    sums += load(x, i * width + j, width - j)
                store(own, j, width - j, sums)


def launch_column_sums(b: Launcher, out: Array, x: Array) -> None:
    b.launch(column_sums, out, x, *x.shape, 1, work=streaming(x), parts=min(b.threads, 1 + x.nbytes // (1 << 20)))


def shortened(b: Builder, x: Array) -> Array:
    """A matrix of few rows with the column sums of the tall `x`. Each thread reads only its own share of the rows."""
    rows, width = x.shape
    folded = math.gcd(rows, _MOST_FOLDED // math.gcd(width, _MOST_FOLDED))
    groups = max(1, min(_MOST_GROUPS, rows // folded))
    short, work = b.private((groups * folded, width), x.dtype), streaming(x)
    parts = min(groups, parts_for(work, b.threads))
    b.launch(column_sums, short, x, rows // folded, folded * width, groups, work=work, parts=parts)
    return short
