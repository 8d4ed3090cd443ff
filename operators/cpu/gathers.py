"""Gathers. Where one list of ids serves a whole batch, consecutive ids are moved as one run."""

import math

from operators.arrays import canonical_axis
from operators.cpu.guards import guard_indices
from operators.cpu.lowering import Builder, lowers, need, need_floats, streaming
from operators.cpu.native.kernel import Kernel, inlined, share
from operators.cpu.native.memory import shift, words_at
from operators.cpu.native.rows import AHEAD, fetch_row, row_at
from operators.cpu.native.vectors import Pointer, lanes, load, store
from operators.types import Array

_CHUNK = 1 << 16  # ids whose runs are listed at a time


@inlined
def _move(target: Pointer, source: Pointer, count: int, adds: bool) -> None:
    if count == 1:
        target[0] = target[0] + source[0] if adds else source[0]
        return
    while count > 0:
        moved = load(source, 0, count)
        store(target, 0, count, load(target, 0, count) + moved if adds else moved)
        target, source, count = shift(target, lanes(target)), shift(source, lanes(source)), count - lanes(target)


@inlined
def _list_runs(runs: Pointer, ids: Pointer, first: int, end: int, count: int, width: int) -> int:
    """Each run is where it starts in the data, and its length. Returns their number."""
    listed, following = 0, -1
    for j in range(first, end):
        row = row_at(ids, j, count)
        if row != following:
            runs[2 * listed], runs[2 * listed + 1] = row * width, 0
            listed += 1
        runs[2 * listed - 1] += width
        following = row + 1
    return listed


@Kernel
def gather(
    part: int, parts: int, scratch: int, out: Pointer, data: Pointer, ids: Pointer, count: int, picks: int, width: int
) -> None:
    for j in share(picks, part, parts):
        if width > 1 and j + AHEAD < picks:
            fetch_row(data, row_at(ids, j + AHEAD, count), width)
        _move(shift(out, j * width), shift(data, row_at(ids, j, count) * width), width, False)


@Kernel
def gather_each(
    part: int, parts: int, scratch: int,
    out: Pointer, data: Pointer, ids: Pointer, outer: int, count: int, picks: int, width: int,
) -> None:  # fmt: skip
    runs = words_at(scratch)
    for first in range(0, picks, _CHUNK):
        listed = _list_runs(runs, ids, first, min(first + _CHUNK, picks), count, width)
        for i in share(outer, part, parts):
            picked, own = shift(out, (i * picks + first) * width), shift(data, i * count * width)
            for run in range(listed):
                _move(picked, shift(own, runs[2 * run]), runs[2 * run + 1], False)
                picked = shift(picked, runs[2 * run + 1])


@Kernel
def gather_gradient(
    part: int, parts: int, scratch: int,
    out: Pointer, dy: Pointer, ids: Pointer, outer: int, count: int, picks: int, width: int,
) -> None:  # fmt: skip
    runs = words_at(scratch)
    for first in range(0, max(picks, 1), _CHUNK):
        listed = _list_runs(runs, ids, first, min(first + _CHUNK, picks), count, width)
        for i in share(outer, part, parts):
            picked, own = shift(dy, (i * picks + first) * width), shift(out, i * count * width)
            for d in range(0 if first else count * width):
                own[d] = 0
            for run in range(listed):
                _move(shift(own, runs[2 * run]), picked, runs[2 * run + 1], True)
                picked = shift(picked, runs[2 * run + 1])


def _gather_sizes(b: Builder, data: Array, ids: Array, axis: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The gathered shape, and the sizes that the kernels take."""
    need_floats(data)
    axis = canonical_axis(axis, data)
    outer, count, inner = data.shape[:axis], data.shape[axis], data.shape[axis + 1 :]
    guard_indices(b, ids, ids.size, count)
    return outer + ids.shape + inner, (math.prod(outer), count, ids.size, math.prod(inner))


@lowers("Gather")
def _gather(b: Builder, data: Array, ids: Array, *, axis: int, wrap_indices: object, dense_gradient: object) -> None:
    shape, sizes = _gather_sizes(b, data, ids, axis)
    out = b.output(0, shape, data.dtype)
    work = streaming(out, out) + sizes[0] * ids.size
    if sizes[0] == 1:
        b.launch(gather, out, data, ids, *sizes[1:], work=work)
    else:
        b.launch(gather_each, out, data, ids, *sizes, work=work)


lowers("BatchGather")(lambda b, data, ids: _gather(b, data, ids, axis=1, wrap_indices=None, dense_gradient=None))


@lowers("BatchGatherGradient")
def _(b: Builder, data: Array, ids: Array, dy: Array, *, axis: int) -> None:
    shape, sizes = _gather_sizes(b, data, ids, axis)
    need(dy.shape == shape and dy.dtype == data.dtype)
    out = b.output(0, data.shape, data.dtype)
    b.launch(gather_gradient, out, dy, ids, *sizes, work=streaming(out, dy) + sizes[0] * ids.size)
