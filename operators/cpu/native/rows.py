"""Reaching a table's rows by id."""

import numpy as np

from operators.cpu.native.host import IS_ZEN_5
from operators.cpu.native.kernel import inlined
from operators.cpu.native.memory import per_line, prefetch_far, shift
from operators.cpu.native.vectors import Pointer
from operators.types import Array

AHEAD = 24 if IS_ZEN_5 else 16  # rows; enough misses in flight to cover the latency of memory
_MOST_LINES = 16  # of one row; the processor's own prefetcher follows a longer one


@inlined
def row_at(ids: Pointer, position: int, rows: int) -> int:
    """The ids have been checked. The clamp keeps memory safe if another thread feeds new ones meanwhile."""
    return np.int64(min(np.uint64(np.int64(ids[position])), np.uint64(rows - 1)))  # type: ignore[return-value]


@inlined
def owner_of(row: int, parts: int) -> int:
    """The part that updates a row. They go by sixteens, so that parts share no cache line."""
    return (row >> 4) & (parts - 1)


@inlined
def fetch_row(table: Pointer, row: int, width: int) -> None:
    start, step, at, end = shift(table, row * width), per_line(table), 0, min(width, _MOST_LINES * per_line(table))
    while at < end:  # a counted loop would be unrolled, at a cost that rows of a few lines never repay
        prefetch_far(start, at)
        at += step
    if width % step:  # such rows straddle lines
        prefetch_far(start, end - 1)


def row_work(table: Array) -> float:
    """The nanoseconds that it takes to reach one row."""
    return 4 + table.nbytes / max(len(table), 1) / 12
