"""Products whose right factor never changes, such as a served model's weights.

It is packed once, in the order in which it is read, and comes from memory while the part before it is multiplied. The
sums of a panel stay in the scratch memory until their epilogue takes them.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from workspace.compiler.cpu.launch import Kernel, Launch
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, as_long_as, call, least, loop, select, when
from workspace.compiler.ir.loops import Buffer, Epilogue, Product, scalars
from workspace.compiler.ir.sizes import hint, rounded_up, same
from workspace.compiler.kernels import epilogues, tiles
from workspace.compiler.kernels.listing import cost_of
from workspace.compiler.kernels.products import pass_depth, slices_of
from workspace.compiler.kernels.tiles import lanes_of, steps_over

_HEIGHTS = 4, 2  # of the tiles that end a block
_CACHED = 1 << 18  # bytes of weights that stay in L2 beside the rows
_FEW_ROWS, _MANY_ROWS = 48, 240  # of a block, if they do and if they do not
_ROWS_TO_HIDE_MEMORY = 48  # for each thread, if all threads are to read all of the weights
# Where things lie in the scratch memory.
_ROWS_AT, _SUMS_AT = 0, 4096
_DEPTH_AT = _SUMS_AT + 256 * (_MANY_ROWS + 16)


class _Words(NamedTuple):
    """Axes and the epilogue follow them, and are given by their places."""

    a: Any
    b: Any
    a_start: Any
    a_batch: Any
    b_panels: Any  # from one matrix to the next
    batches: Any
    m: Any
    n: Any
    k: Any
    pass_depth: Any
    panel: Any
    height: Any
    block_rows: Any
    blocks_down: Any  # or 0, if the items are rows
    list_offsets: Any
    tiles: Any  # three heights for a whole panel, and then for the last
    a_rows: Any
    a_depth: Any
    epilogue: Any


def pack(dtype: str, panel: int, by_lines: bool, words: Value, first: Value, last: Value, scratch: Value) -> None:
    """Into [batch, panels, room, panel]. An item is a matrix."""
    out, b, start, batch, stride, k, n, room, list_offsets, pack_matrix = (Pointer.at(words)[i] for i in range(10))
    call(list_offsets, words + 80, 0, k, scratch)
    for matrix in loop(first, last):
        source, target = (
            Pointer.at(b, dtype) + start,
            Pointer.at(out, dtype) + matrix * steps_over(n, panel) * panel * room,
        )
        call(pack_matrix, source + matrix * batch, scratch if by_lines else stride, k, n, target, room)


def tile(
    dtype: str, height: int, vectors: int, panel: int, fetches: bool,
    a: Value, row_offsets: Value, rows: Value, depth_offsets: Value, depth: Value, b: Value,
    sums: Value, accumulate: Value, coming: Value, step: Value,
) -> None:  # fmt: skip
    """Like the usual tile, into whole lines of a panel. It `fetches` `step` bytes from `coming` on for each term."""
    terms = a, row_offsets, rows, depth_offsets, depth, b
    cells = tiles.listed_sums(dtype, height, vectors, panel, *terms, *[coming, step] * fetches)
    lanes = lanes_of(dtype)
    places = [Pointer.at(sums, dtype) + (i * panel + j * lanes) for i in range(height) for j in range(vectors)]
    flat = [cell for row in cells for cell in row]
    with when(accumulate != 0):
        for place, cell in zip(places, flat):
            cell.value += place.load(lanes)
    for place, cell in zip(places, flat):
        place.store(cell.value)


def _strips(height: Value, rows: Value) -> Iterator[tuple[Value, Value, Value]]:
    """The first row, the rows and the number of the tile of each. They waste one row at most."""
    at = Variable(0)
    with as_long_as(lambda: at.value < rows):
        rest = rows - (first := at.value)
        is_whole, is_short = rest >= height - 1, rest >= _HEIGHTS[0] - 1
        at.value = first + (count := least(select(is_whole, height, select(is_short, *_HEIGHTS)), rest))
        yield first, count, select(is_whole, 0, select(is_short, 1, 2))


def multiply(dtype: str, words: Value, first: Value, last: Value, scratch: Value) -> None:
    """A block is some rows of one panel."""
    w = _Words(*((Pointer.at(words) + i).load(steady=True) for i in range(len(_Words._fields))))
    size, by_rows, epilogue = np.dtype(dtype).itemsize, w.blocks_down == 0, words + 8 * w.epilogue
    panels, line, room = steps_over(w.n, w.panel), w.panel * size, steps_over(w.k, lanes_of(dtype)) * lanes_of(dtype)
    first_row, all_rows = select(by_rows, first, 0), select(by_rows, last - first, w.m)
    down, across = select(by_rows, steps_over(all_rows, w.block_rows), w.blocks_down), w.batches * panels
    block_rows, listed = steps_over(all_rows, down * w.height) * w.height, Variable(-1)
    lists, sums_step = scratch + _DEPTH_AT + 8 * (room + 8), select(w.k > w.pass_depth, line, 0)
    call(w.list_offsets, words + 8 * w.a_depth, 0, w.k, scratch + _DEPTH_AT)
    for block in loop(select(by_rows, 0, first), select(by_rows, down * across, last)):
        top = select(by_rows, block // across, block % down) * block_rows
        column, rows = select(by_rows, block % across, block // down), least(block_rows, all_rows - top)
        matrix, left = column // panels, column % panels * w.panel
        a, columns = w.a + (w.a_start + matrix * w.a_batch) * size, least(w.panel, w.n - left)
        kernels = Pointer.at(words) + w.tiles + select(columns == w.panel, 0, 1 + len(_HEIGHTS))
        with when((listed.value != top) & (rows > 0)):
            call(w.list_offsets, words + 8 * w.a_rows, first_row + top, rows, scratch + _ROWS_AT)
            epilogues.list_rows(epilogue, first_row + top, rows, lists)
            listed.value = top
        step = tiles.fetching_step(line, steps_over(block_rows, w.height))
        for start in loop(0, w.k, w.pass_depth):
            depth, b = (
                least(w.pass_depth, w.k - start),
                w.b + ((matrix * w.b_panels + column % panels) * room + start) * line,
            )
            coming = Variable(b + depth * line)
            for i, count, number in _strips(w.height, rows):
                row_offsets, depth_offsets = scratch + _ROWS_AT + 8 * i, scratch + _DEPTH_AT + 8 * start
                sums, ahead = scratch + _SUMS_AT + i * sums_step, coming.value
                call(kernels[number], a, row_offsets, count, depth_offsets, depth, b, sums, start, ahead, step)
                coming.value = ahead + depth * step
                with when(start + depth == w.k):
                    following = select(is_last := i + count == rows, -i, count), select(is_last, w.panel, 0)
                    epilogues.finish(epilogue, sums, w.panel, lists + 8 * i, count, matrix, left, columns, *following)


def _packing(work: Product, panel: int) -> Launch:
    right, dtype, (batches, _, n), k = work.right, work.right.buffer.dtype, work.as_matrices, hint(work.terms)
    batches = 1 if same(right.batch_step, 0) else batches
    room, by_lines = steps_over(k, lanes_of(dtype.char)) * lanes_of(dtype.char), same(right.lines[0][1], 1)
    out = Buffer(batches * steps_over(n, panel) * panel * room, dtype, is_constant=True)
    words = [out, right.buffer, right.start, right.batch_step, right.lines[0][1], k, n, room]
    words += [
        Kernel(tiles.list_offsets),
        Kernel(tiles.pack_lines if by_lines else tiles.pack_columns, (dtype.char, panel)),
    ]
    words += tiles.axes_words(right.depth, dtype.itemsize)
    kernel = Kernel(pack, (dtype.char, panel, by_lines))
    return Launch("pack", work, kernel, words, batches, out.bytes / 8, [right.buffer], [out], once=True)


def launch_frozen_product(work: Product, threads: int) -> list[Launch]:
    left, dtype, (batches, m, columns) = work.left, work.right.buffer.dtype, work.as_matrices
    n, k, lanes = hint(columns), hint(work.terms), lanes_of(dtype.char)
    height, vectors = tiles.tile_shape(steps_over(n, lanes), dtype.char)
    packing, panels = _packing(work, panel := vectors * lanes), hint(batches) * steps_over(n, panel)
    (b,), epilogue = packing.writes, work.epilogue or Epilogue.storing(work.out, work.as_matrices, work.rows_first)
    is_cached = b.bytes <= _CACHED * (4 if work.in_loop else 1)
    by_rows = hint(m) >= threads * (2 * height if is_cached else _ROWS_TO_HIDE_MEMORY) or panels == 1
    block_rows = _FEW_ROWS if b.bytes <= _CACHED else _MANY_ROWS
    is_even = panels % threads == 0 or panels >= 4 * threads
    down = rounded_up(m, block_rows) * (1 if is_even else max(1, min(threads, hint(m) // (2 * height))))

    fetches = not (b.bytes <= _CACHED and (work.in_loop or hint(m) > threads * _MANY_ROWS))
    # Each height is a kernel to compile. A lower tile is left out where it would save little.
    heights = [height, _HEIGHTS[0], _HEIGHTS[0 if by_rows and panels > 1 else 1]]
    shapes = [(rows, min(vectors, steps_over(n, lanes))) for rows in heights]
    if last := steps_over(n % panel, lanes):
        shapes += [(rows if n < 2 * panel else height, last) for rows in heights]
    tail: list[list[Any]] = [
        [Kernel(tile, (dtype.char, min(rows, height), own, panel, fetches)) for rows, own in shapes],
        *(tiles.axes_words(axes, dtype.itemsize) for axes in (left.lines, left.depth)),
        epilogues.words_of(epilogue, lanes, panel),
    ]
    words = _Words(
        *(left.buffer, b, left.start, left.batch_step, 0 if same(work.right.batch_step, 0) else steps_over(n, panel)),
        *(
            batches,
            m,
            n,
            k,
            pass_depth(k, lanes),
            panel,
            height,
            block_rows,
            0 if by_rows else down,
            Kernel(tiles.list_offsets),
        ),
        *np.cumsum([len(_Words._fields), *map(len, tail)]).tolist()[:-1],
    )
    time = (
        hint(batches * m) * steps_over(n, lanes) * (k + 8 + 2 * cost_of(scalars([epilogue.value]))) / 7 + b.bytes / 64
    )
    launch = Launch(
        "product",
        work,
        Kernel(multiply, (dtype.char,)),
        [*words, *(x for own in tail for x in own)],
        m if by_rows else batches * steps_over(n, panel) * down,
        time,
        [left.buffer, b, *epilogue.reads()],
        [work.out],
    )
    if by_rows:
        launch.slices = slices_of([left, epilogue.target, *epilogue.operands.values()])
        launch.most_parts = max(
            hint(m) // (_FEW_ROWS if is_cached else 2 * _FEW_ROWS), min(threads, steps_over(hint(m), 12))
        )
    return [packing, launch]
