"""Matrix products: how they are cut into blocks, and the one kernel that takes every block to the register tile."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from workspace.compiler.cpu.launch import Kernel, Launch
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, as_long_as, call, constant, least, loop, select, when
from workspace.compiler.ir.loops import Axes, Buffer, Matrices, Product
from workspace.compiler.ir.sizes import Dim, Size, common_factor, hint, rounded_up, same
from workspace.compiler.kernels import tiles, zero_skipping
from workspace.compiler.kernels.tiles import lanes_of, steps_over

_DEPTH = 256  # of one pass. It fixes the order of summation, so it depends on nothing.
_BLOCK_BYTES = 1024  # the width of a packed block of B, which then stays in L2
_BLOCK_ROWS = 528
_PACKED_ROWS = 48  # of a transposed A: whole cache lines, and whole tiles
_PACKED_LINE = _DEPTH + 16  # a stride that does not collide in the cache
_SMALL_FACTOR, _LARGE_FACTOR = 1 << 16, 1 << 20  # bytes
_MANY_ROWS = 256  # enough to repay packing B
_SHORT, _FEW_ROWS = 4, 128  # the lowest tile that hides latency, and the rows below which it saves enough
_WORTH_CUTTING = 16_000  # nanoseconds
# Where things lie in the scratch memory. The lists take 8 KB each.
_ROWS_AT, _DEPTH_AT, _LINES_AT, _OWN_ROWS_AT, _OWN_DEPTH_AT, _ONE_AT, _PACKED_A_AT = range(0, 7 * 8256, 8256)
_PACKED_B_AT = _PACKED_A_AT + 8 * _PACKED_LINE * (_PACKED_ROWS + 16)
_SKIPPING_AT = _PACKED_B_AT + (_DEPTH + 16) * (_BLOCK_BYTES + 256)


class _Words(NamedTuple):
    """Axes follow them, and are given by their places."""

    a: Any
    b: Any
    c: Any
    a_start: Any
    b_start: Any
    batches: Any
    m: Any
    n: Any
    k: Any
    shares: Any
    block_rows: Any
    block_columns: Any
    blocks_per_item: Any  # or 0, if the items are rows
    height: Any
    panel: Any
    a_step: Any
    b_stride: Any
    list_offsets: Any
    tile: Any
    short_tile: Any  # this kernel, and those that follow, may be 0
    pack_a: Any
    pack_b: Any
    slice_rows: Any
    is_finite: Any
    multiply_slices: Any
    a_batch: Any
    a_rows: Any
    a_depth: Any
    b_batch: Any
    b_depth: Any
    last_tiles: Any  # for a last panel of one vector, two, and so on


def pass_depth(k: Any, lanes: int) -> Any:
    return steps_over(k, steps_over(k, _DEPTH) * lanes) * lanes


class _Call:
    """What a kernel reads of its words."""

    def __init__(self, dtype: str, words: Value, scratch: Value) -> None:
        self.w = _Words(*((Pointer.at(words) + i).load(steady=True) for i in range(len(_Words._fields))))
        self.size, self.lanes, self._words, self.scratch = np.dtype(dtype).itemsize, lanes_of(dtype), words, scratch

    def list(self, axes: Value, first: Any, count: Any, at: int) -> Value:
        call(self.w.list_offsets, self._words + 8 * axes, first, count, self.scratch + at)
        return self.scratch + at

    def pack(self, b: Value, first: Value, depth: Value, left: Any, columns: Value, out: Value, room: Value) -> None:
        """The lines' offsets have been listed."""
        w, by_lines = self.w, self.w.b_stride == 1
        corner = b + select(by_lines, left, left * w.b_stride + first) * self.size
        call(w.pack_b, corner, select(by_lines, self.scratch + _LINES_AT, w.b_stride), depth, columns, out, room)

    def last_tile(self, columns: Value) -> Value:
        return Pointer.at(self._words)[self.w.last_tiles + (columns - 1) % self.w.panel // self.lanes]

    def packed_at(self, first: Value) -> Value:
        return first * steps_over(self.w.n, self.w.panel) * self.w.panel


def pack_whole(dtype: str, words: Value, first: Value, last: Value, scratch: Value) -> None:
    """Lays all of B out in C as `multiply` would, one block at a time. An item is a pass."""
    own = _Call(dtype, words, scratch)
    w, room = own.w, pass_depth(own.w.k, own.lanes)
    for start in loop(first * room, least(last * room, w.k), room):
        own.list(w.b_depth, start, depth := least(room, w.k - start), _LINES_AT)
        own.pack(w.b + w.b_start * own.size, start, depth, 0, w.n, w.c + own.packed_at(start) * own.size, room)


def _strips(w: _Words, top: Value, bottom: Value) -> Iterator[tuple[Value, Value, Value]]:
    """The first row, the rows and the tile of each. One or two short tiles end a block where they waste less."""
    at = Variable(top)
    with as_long_as(lambda: at.value < bottom):
        rest = bottom - (first := at.value)
        is_short = (w.short_tile != 0) & ((rest <= _SHORT) | ((rest > w.height) & (rest <= 2 * _SHORT)))
        at.value = first + (rows := least(select(is_short, _SHORT, w.height), rest))
        yield first, rows, select(is_short, w.short_tile, w.tile)


def _multiply_block(
    own: _Call,
    a: Value,
    b: Value,
    c: Value,
    rows: Value,
    columns: Value,
    depth: Value,
    room: Value,
    adds: Value,
    has_zeros: Variable,
) -> None:
    w, size, scratch = own.w, own.size, own.scratch
    group = zero_skipping.GROUP * own.lanes
    grouped, is_worth_it = columns - columns % group, (rows >= zero_skipping.LEAST) & (depth >= zero_skipping.LEAST)
    may_skip = Variable(has_zeros.value & (grouped > 0) & is_worth_it)
    last_tile = own.last_tile(columns)
    for chunk in loop(0, rows, zero_skipping.ROWS):
        height = least(zero_skipping.ROWS, rows - chunk)
        with when(may_skip.value):
            corner = a + Pointer.at(scratch + _DEPTH_AT)[0]
            sliced = call(
                w.slice_rows, corner, scratch + _ROWS_AT + 8 * chunk, w.a_step, height, depth, scratch + _SKIPPING_AT
            )
            has_zeros.value = may_skip.value = sliced != 0
        with when(may_skip.value & (chunk == 0)):
            may_skip.value = call(w.is_finite, b, room, depth, grouped) != 0
        done = select(may_skip.value, grouped, 0)
        for j in loop(0, done, group):
            out, right = c + (chunk * w.n + j) * size, b + j * room * size
            call(w.multiply_slices, out, w.n, adds, height, right, room, depth, scratch + _SKIPPING_AT)
        packs = w.pack_a != 0
        for top in loop(chunk, select(done < columns, chunk + height, 0), _PACKED_ROWS):
            bottom = least(top + _PACKED_ROWS, rows)
            with when(packs):
                corner = a + Pointer.at(scratch + _ROWS_AT)[top] + Pointer.at(scratch + _DEPTH_AT)[0]
                call(w.pack_a, corner, w.a_step, bottom - top, depth, scratch + _PACKED_A_AT, 0)
            left, steps = select(packs, scratch + _PACKED_A_AT, a), scratch + select(packs, _OWN_DEPTH_AT, _DEPTH_AT)
            starts = scratch + select(packs, _OWN_ROWS_AT - 8 * top, _ROWS_AT)
            for i, lines, tile in _strips(w, top, bottom):
                for j in loop(done, columns, w.panel):
                    kernel, count = select(columns - j >= w.panel, tile, last_tile), columns - j
                    right, out = b + j * room * size, c + (i * w.n + j) * size
                    call(kernel, left, starts + 8 * i, steps, depth, right, out, w.n, lines, count, adds)


def multiply(dtype: str, words: Value, first: Value, last: Value, scratch: Value) -> None:
    own = _Call(dtype, words, scratch)
    w, size, by_rows = own.w, own.size, own.w.blocks_per_item == 0
    first_row, end_row = select(by_rows, first, 0), select(by_rows, last, w.m)
    down, across = steps_over(end_row - first_row, w.block_rows), steps_over(w.n, w.block_columns)
    for i in loop(0, select(w.pack_a != 0, _DEPTH, 0), 4):
        for at, step in (_OWN_ROWS_AT, _PACKED_LINE * size), (_OWN_DEPTH_AT, size):
            Pointer.at(scratch + at)[i] = (constant(range(4)) + i) * step
    listed_top, listed_start, has_zeros = Variable(-1), Variable(-1), Variable(w.slice_rows != 0)
    for block in loop(first * w.blocks_per_item, select(by_rows, down * across, last * w.blocks_per_item)):
        stack, top, left = (
            block // (down * across),
            first_row + block // across % down * w.block_rows,
            block % across * w.block_columns,
        )
        rows, columns, share = (
            least(w.block_rows, end_row - top),
            least(w.block_columns, w.n - left),
            stack // w.batches,
        )
        a, b = (
            base + start * size + Pointer.at(own.list(axes, stack % w.batches, 1, _ONE_AT))[0]
            for base, start, axes in ((w.a, w.a_start, w.a_batch), (w.b, w.b_start, w.b_batch))
        )
        with when(listed_top.value != top):
            own.list(w.a_rows, top, rows, _ROWS_AT)
            listed_top.value = top
        begin, end = w.k * share // w.shares, w.k * (share + 1) // w.shares
        for start in loop(begin, end, room := pass_depth(end - begin, own.lanes)):
            depth = least(room, end - start)
            with when(listed_start.value != start):
                own.list(w.a_depth, start, depth, _DEPTH_AT)
                own.list(w.b_depth, start, depth, _LINES_AT)
                listed_start.value = start
            with when(w.pack_b != 0):
                own.pack(b, start, depth, left, columns, scratch + _PACKED_B_AT, room)
            packed = select(w.pack_b != 0, scratch + _PACKED_B_AT, w.b + (own.packed_at(start) + left * room) * size)
            c = w.c + ((stack * w.m + top) * w.n + left) * size
            _multiply_block(own, a, packed, c, rows, columns, depth, room, start > begin, has_zeros)


def _blocks(m: int, n: int, panel: int, widest: int, wanted: int, least_down: int) -> tuple[int, int]:
    """The sides of the blocks that threads take: the largest that fit the cache and make `wanted` blocks."""
    strips, panels = steps_over(m, 24), steps_over(n, panel)
    down, across = max(steps_over(m, _BLOCK_ROWS), min(least_down, wanted, strips)), steps_over(panels, widest // panel)
    while down * across < wanted:
        if across < panels and 4 * n / across >= m / down:  # each row of blocks packs all of B again
            across = min(2 * across, panels)
        elif 2 * down < strips:
            down *= 2
        else:
            break
    return steps_over(strips, down) * 24, steps_over(panels, across) * panel


def _slices(x: Matrices, leading: Axes) -> "Dim | None":
    """How many slices of the buffer the first of the `leading` axes runs through, one for each step."""
    if not leading or not same(leading[0][0] * leading[0][1], x.buffer.size):
        return None
    spans = [
        (extent - 1) * stride for axes in (x.batch, x.lines, x.depth) for extent, stride in axes[axes is leading :]
    ]
    return leading[0][0] if all(span >= 0 for span in spans) and x.start + sum(spans) < leading[0][1] else None


def _agreed(found: Sequence[tuple[Buffer, Any]]) -> dict[Buffer, Dim]:
    return {
        buffer: own
        for buffer, own in found
        if all(other is not None and same(other, own) for x, other in found if x is buffer)
    }


def slices_of(stacks: Sequence[Matrices]) -> dict[Buffer, Dim]:
    """Of a launch whose items are their rows."""
    return _agreed([(x.buffer, _slices(x, x.lines)) for x in stacks])


def _last_tiles(dtype: str, height: int, vectors: int, n: Dim) -> list[Any]:
    """A width that changes may need any of them, and so needs no new plan."""
    lanes, counts = lanes_of(dtype), range(1, vectors + 1)
    if isinstance(n, Size):
        return [Kernel(tiles.tile, (dtype, height, count, vectors * lanes, True)) for count in counts]
    rest = n % (panel := vectors * lanes)
    last = Kernel(tiles.tile, (dtype, height, steps_over(rest, lanes), panel, rest % lanes > 0))
    return [last if rest else 0] * vectors


def launch_product(work: Product, threads: int) -> list[Launch]:
    left, right, shares, dtype, size = work.left, work.right, work.shares, work.out.dtype.char, work.out.dtype.itemsize
    (batches, m, n), k, lanes = work.as_matrices, work.terms, lanes_of(dtype)
    height, vectors = tiles.tile_shape(tiles.VECTORS if isinstance(n, Size) else steps_over(n, lanes), dtype)
    panel, stacks, b_bytes = vectors * lanes, hint(batches) * shares, hint(n * k) * size
    time = stacks * ((hint(m) + 12) * steps_over(hint(n), lanes) * (hint(k) / shares + 8) / 5 + 50)

    is_alone = same(batches, 1) and shares == 1
    by_rows = is_alone and (
        hint(m) >= _MANY_ROWS * (1 if b_bytes <= _LARGE_FACTOR else threads) or b_bytes <= _SMALL_FACTOR
    )
    is_packed = by_rows and b_bytes <= _LARGE_FACTOR
    step = left.depth[-1][1]
    is_transposed = len(left.lines) == len(left.depth) == 1 and same(left.lines[0][1], 1)
    packs_a = is_transposed and hint(step) > _PACKED_ROWS and hint(n) > panel
    skips = (
        work.may_have_zeros
        and zero_skipping.PAYS
        and vectors == tiles.VECTORS
        and hint(n) >= zero_skipping.GROUP * lanes
    )
    skips = (
        skips
        and min(hint(m), hint(k)) >= zero_skipping.LEAST
        and len(left.depth) == 1
        and (same(step, 1) or is_transposed)
    )
    wanted = (
        1
        if by_rows or time < _WORTH_CUTTING or threads == 1
        else steps_over(min(2 * threads, int(time) // 8000), stacks)
    )
    unit = zero_skipping.GROUP * lanes if skips else panel
    block_rows, block_columns = _blocks(
        hint(m), hint(n), unit, _BLOCK_BYTES // size, wanted, threads if packs_a or is_packed else 1
    )
    block_rows = _BLOCK_ROWS if by_rows else block_rows
    blocks = rounded_up(m, block_rows) * rounded_up(n, block_columns)
    by_stacks = not is_alone and wanted == 1
    ends_short = height > _SHORT and vectors > 1 and hint(n) >= panel and hint(m) < _FEW_ROWS and time > _WORTH_CUTTING

    axes = [tiles.axes_words(own, size) for own in (left.batch, left.lines, left.depth, right.batch, right.depth)]
    axes.append(_last_tiles(dtype, height, vectors, n))
    places = np.cumsum([len(_Words._fields), *map(len, axes)]).tolist()[:-1]
    pack_b = Kernel(tiles.pack_lines if same(right.lines[0][1], 1) else tiles.pack_columns, (dtype, panel))
    words = _Words(
        *(left.buffer, right.buffer, work.out, left.start, right.start, batches, m, n, k, shares),
        *(
            block_rows,
            block_columns,
            0 if by_rows else blocks if by_stacks else 1,
            height,
            panel,
            step,
            right.lines[0][1],
        ),
        Kernel(tiles.list_offsets),
        Kernel(tiles.tile, (dtype, height, vectors, panel, False)) if isinstance(n, Size) or n >= panel else 0,
        Kernel(tiles.tile, (dtype, _SHORT, vectors, panel, False)) if ends_short else 0,
        Kernel(tiles.pack_columns, (dtype, _PACKED_LINE)) if packs_a else 0,
        pack_b,
        *(
            (
                Kernel(zero_skipping.slice_rows, (dtype, not same(step, 1))),
                Kernel(zero_skipping.is_finite, (dtype,)),
                Kernel(zero_skipping.multiply_slices, (dtype,)),
            )
            if skips
            else (0, 0, 0)
        ),
        *places,
    )
    tail, launches, b = [x for own in axes for x in own], [], right.buffer
    if is_packed:
        passes = rounded_up(k, _DEPTH)
        b = Buffer(rounded_up(n, panel) * panel * (k + lanes * passes), work.out.dtype)
        packing = [*words._replace(a=0, c=b), *tail]
        kernel = Kernel(pack_whole, (dtype,))
        launches.append(Launch("pack", work, kernel, packing, passes, b_bytes / 8, [right.buffer], [b]))
        words = words._replace(b=b, pack_b=0)
    count = m if by_rows else batches * shares * (1 if by_stacks else blocks)
    launch = Launch(
        "product", work, Kernel(multiply, (dtype,)), [*words, *tail], count, time, [left.buffer, b], [work.out]
    )
    found: list[tuple[Buffer, Any]] = []
    if by_rows:
        found = [(work.out, m), (left.buffer, _slices(left, left.lines)), (b, None)]
        launch.most_parts = max(
            hint(m) // (_PACKED_ROWS if is_packed else _MANY_ROWS), min(threads, steps_over(hint(m), 12))
        )
    elif by_stacks and shares == 1:
        found = [(work.out, batches), *((x.buffer, _slices(x, x.batch)) for x in (left, right))]
    elif by_stacks and same(batches, 1):
        found = [(x.buffer, (own := _slices(x, x.depth)) and common_factor(own, shares)) for x in (left, right)]
    launch.slices = _agreed(found)
    return [*launches, launch]
