"""Kernels that update a table's rows by id. They wait on memory, so they fetch some rows ahead."""

import functools
import math
from collections.abc import Callable

from operators.cpu.native.kernel import SCRATCH_BYTES, Kernel, inlined
from operators.cpu.native.memory import given, per_line, pointer_to, prefetch_to_write, real, shift
from operators.cpu.native.repeats import WORDS_PER_ID, add_repeats, list_distinct
from operators.cpu.native.rows import AHEAD, fetch_row, owner_of, row_at
from operators.cpu.native.vectors import Pointer, Vector, fma, lanes, load, splat, sqrt, store, total

_CHUNK = 4096  # ids that are sorted out at a time
WIDEST_MERGED = 1 << 16  # bytes of a row, whose summed gradient takes the start of the scratch memory
MOST_MERGED = (SCRATCH_BYTES - WIDEST_MERGED) // (8 * WORDS_PER_ID)  # ids

Update = Callable[..., None]  # of `count` lanes at `at`
Numbers = tuple[Vector, Vector, Vector, bool]  # the rate, epsilon, the weight decay, and whether there is any


@inlined
def _gradient(row: Pointer, grad: Pointer, at: int, count: int, weight: Vector, numbers: Numbers) -> Vector:
    g = load(grad, at, count) * weight
    return fma(load(row, at, count), numbers[2], g) if numbers[3] else g


@inlined
def add_rows(
    row: Pointer, state: Pointer, grad: Pointer, at: int, count: int, weight: Vector, numbers: Numbers
) -> None:
    store(row, at, count, fma(load(grad, at, count) * weight, numbers[0], load(row, at, count)))


@inlined
def adagrad_rows(
    row: Pointer, state: Pointer, grad: Pointer, at: int, count: int, weight: Vector, numbers: Numbers
) -> None:
    g = _gradient(row, grad, at, count, weight, numbers)
    squares = fma(g, g, load(state, at, count))
    store(state, at, count, squares)
    store(row, at, count, fma(numbers[0] / (sqrt(squares) + numbers[1]), g, load(row, at, count)))


@inlined
def row_wise_adagrad_rows(
    row: Pointer, state: Pointer, grad: Pointer, at: int, count: int, weight: Vector, numbers: Numbers
) -> None:
    store(row, at, count, fma(numbers[0], _gradient(row, grad, at, count, weight, numbers), load(row, at, count)))


@inlined
def _with_the_row_s_rate(
    row: Pointer, state: Pointer, grad: Pointer, width: int, weight: Vector, numbers: Numbers
) -> Numbers:
    squares = splat(row, 0.0)
    for d in range(0, width, lanes(row)):
        g = _gradient(row, grad, d, width - d, weight, numbers)
        squares = fma(g, g, squares)
    state[0] += total(squares) / width
    return numbers[0] / (math.sqrt(state[0]) + numbers[1]), numbers[1], numbers[2], numbers[3]


@inlined
def _update_line(update: Update, places: tuple[Pointer, ...], at: int, how: tuple[Vector, Numbers, bool]) -> int:
    """Updates one cache line, and fetches the same line of a coming row. Returns where the next line starts."""
    (row, state, grad, coming_row, coming_state), (weight, numbers, has_rows_of_state) = places, how
    prefetch_to_write(coming_row, at)
    if has_rows_of_state:
        prefetch_to_write(coming_state, at)
    for k in range(per_line(row) // lanes(row)):
        update(row, state, grad, at + k * lanes(row), lanes(row), weight, numbers)
    return at + per_line(row)


@inlined
def _update_lines(
    update: Update, places: tuple[Pointer, ...], width: int, weight: Vector, numbers: Numbers, has_rows_of_state: bool
) -> int:
    """Updates a row's whole lines. Returns where the rest starts.

    They are written out: one instruction that walks along a row makes the processor fetch beyond the row's end.
    """
    at, line, how = 0, per_line(places[0]), (weight, numbers, has_rows_of_state)
    if 4 * line <= width:
        at = _update_line(update, places, _update_line(update, places, at, how), how)
        at = _update_line(update, places, _update_line(update, places, at, how), how)
    while at + 4 * line <= width:
        at = _update_line(update, places, _update_line(update, places, at, how), how)
        at = _update_line(update, places, _update_line(update, places, at, how), how)
    if at + 2 * line <= width:
        at = _update_line(update, places, _update_line(update, places, at, how), how)
    return _update_line(update, places, at, how) if at + line <= width else at


@inlined
def _sort_out(
    mine: Pointer, ids: Pointer, first: int, end: int, rows: int, offsets: Pointer, bag: int, part: int, parts: int
) -> tuple[int, int]:
    """Lists this part's rows, each with its gradient's row and its position. Returns their count, and the last bag."""
    count = 0
    for j in range(first, end):
        while bag >= 0 and j >= offsets[bag + 1]:
            bag += 1
        row = row_at(ids, j, rows)
        mine[3 * count], mine[3 * count + 1], mine[3 * count + 2] = row, bag if bag >= 0 else j, j
        count += owner_of(row, parts) == part
    return count, bag


@functools.cache
def by_rows(update: Update, merges: bool) -> Kernel:
    """A kernel that applies `update` for each id in turn. A row belongs to one part, so repeats keep their order.

    One that `merges` applies it once for each row, to the sum of its gradients, which must be pooled.
    """
    has_rows_of_state, is_row_wise = update is adagrad_rows, update is row_wise_adagrad_rows

    def apply(
        part: int, parts: int, scratch: int,
        table: Pointer, rows: int, width: int, state: Pointer, state_width: int, ids: Pointer, size: int,
        gradient: Pointer, pooled: int, offsets: Pointer, weights: Pointer, rate: Pointer, epsilon: int, decay: int,
    ) -> None:  # fmt: skip
        mine, bag, side = pointer_to(scratch + WIDEST_MERGED, offsets), pooled - 1, lanes(table)
        common = splat(table, rate[0]), splat(table, real(epsilon)), splat(table, real(decay)), real(decay) != 0
        for first in range(0, size, MOST_MERGED if merges else _CHUNK):
            if merges:
                count = list_distinct(mine, ids, size, rows, offsets, part, parts)
            else:
                count, bag = _sort_out(mine, ids, first, min(first + _CHUNK, size), rows, offsets, bag, part, parts)
            for i in range(min(AHEAD, count)):
                fetch_row(table, mine[3 * i], width)
                fetch_row(state, mine[3 * i], state_width)
            for i in range(count):
                row, own = shift(table, mine[3 * i] * width), shift(state, mine[3 * i] * state_width)
                grad, coming = shift(gradient, mine[3 * i + 1] * width), mine[3 * min(i + AHEAD, count - 1)] * width
                weight, numbers = (
                    splat(table, weights[mine[3 * i + 2]]) if given(weights) else splat(table, 1.0),
                    common,
                )
                if merges:
                    sums = pointer_to(scratch, table)
                    if add_repeats(sums, gradient, width, weights, shift(mine, 3 * size), mine[3 * i + 2]):
                        grad, weight = sums, splat(table, 1.0)
                if is_row_wise:
                    prefetch_to_write(state, mine[3 * min(i + AHEAD, count - 1)])
                    numbers = _with_the_row_s_rate(row, own, grad, width, weight, common)
                places = row, own, grad, shift(table, coming), shift(state, coming)
                at = _update_lines(update, places, width, weight, numbers, has_rows_of_state)
                if at < width:
                    fetch_row(shift(table, coming + at), 0, width - at)
                    fetch_row(shift(state, coming + at), 0, width - at if has_rows_of_state else 0)
                    while at < width:
                        update(row, own, grad, at, width - at, weight, numbers)
                        at += side

    return Kernel(apply, "merged_" * merges + update.__name__, made_by=(by_rows, (update, merges)))


@Kernel
def scale_rows(
    part: int, parts: int, scratch: int, table: Pointer, rows: int, width: int, ids: Pointer, size: int, by: Pointer
) -> None:
    for j in range(size if by[0] != 1 else 0):
        start = row_at(ids, j, rows) * width
        for d in range(start, start + width):
            table[d] *= by[0]
