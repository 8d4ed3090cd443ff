"""The map that takes a block of sums from the scratch memory to its place, while the block is in cache.

Its words begin with the addresses of its two kernels, `list_rows` and `finish`.
"""

from typing import Any, NamedTuple

import numpy as np

from workspace.compiler.cpu.launch import Kernel
from workspace.compiler.cpu.llvm import WORD, Pointer, Value, call, constant, loop
from workspace.compiler.ir.loops import Epilogue, Matrices, scalars
from workspace.compiler.ir.sizes import hint, same
from workspace.compiler.kernels import tiles
from workspace.compiler.kernels.functions import FUNCTIONS, joined
from workspace.compiler.kernels.listing import Instruction, as_word, cost_of

_CHEAP = 24  # instructions, which are repeated for each vector of a panel
_MOST_ROWS = 256  # that are listed at a time
_LIST_WORDS = _MOST_ROWS + 8
_LIST_ROWS, _FINISH, _LIST_OFFSETS = range(3)


class _Stack(NamedTuple):
    """Its words are an address, a start, and the step from one matrix to the next."""

    dtype: str
    words: int
    list: int | None  # of its rows' offsets, unless all rows are one
    has_columns: bool


def _list_rows(places: tuple[int, ...], words: Value, first: Value, count: Value, lists: Value) -> None:
    for number, place in enumerate(places):
        call(Pointer.at(words)[_LIST_OFFSETS], words + 8 * place, first, count, lists + 8 * number * _LIST_WORDS)


def _finish(
    instructions: tuple[Instruction, ...], target: _Stack, lanes: int, width: int, has_rest: bool,
    words: Value, sums: Value, line: Value, lists: Value, rows: Value, matrix: Value, left: Value, columns: Value,
    down: Value, across: Value,
) -> None:  # fmt: skip
    """It takes `width` columns at a time, and any rest by vectors. It fetches for the next block, which lies so many
    rows `down` the lists and so many columns `across`."""

    def word(place: int) -> Value:
        return (Pointer.at(words) + place).load(steady=True)

    def place(x: _Stack, row: Value, column: Value) -> Pointer:
        start = Pointer.at(word(x.words), x.dtype) + (word(x.words + 1) + matrix * word(x.words + 2))
        start = start + left if x.has_columns else start
        if x.list is not None:
            start = (start.of(np.uint8) + (Pointer.at(lists) + x.list * _LIST_WORDS + row).load(steady=True)).of(
                x.dtype
            )
        return start + column if x.has_columns else start

    def computed(x: Instruction, values: list[Value], row: Value, column: Value, rest: Value | None) -> Value:
        dtype, operands = np.dtype(x.dtype), [values[i] for i in x.operands]
        if x.op == "sums":
            return (Pointer.at(sums, dtype) + row * line + column).load(lanes)
        if x.op == "number":
            return word(x.detail).bits_as(np.float64 if dtype.kind == "f" else WORD).to(dtype)
        if x.op == "load":
            at, width = place(x.detail, row, column), lanes * x.detail.has_columns
            return at.load_first(rest, lanes) if width and rest is not None else at.load(width, steady=True)
        if x.op == "constant":
            return constant(x.detail, dtype)
        if x.op in ("cast", "joined"):
            return operands[0].to(dtype) if x.op == "cast" else joined(dtype, operands)
        return FUNCTIONS[x.op](*operands)

    def do(row: Value, column: Value, rest: Value | None = None) -> None:
        values: list[Value] = []
        for x in instructions:
            values.append(computed(x, values, row, column, rest))
        at, value = place(target, row, column), values[-1].spread(lanes)
        at.store(value) if rest is None else at.store_first(rest, value)
        for own in dict.fromkeys([target, *(x.detail for x in instructions if x.op == "load")]):
            if own.list is not None and own.has_columns:
                (place(own, row + down, column) + across).prefetch(to_write=own is target)

    whole = columns - columns % width
    for column in loop(0, whole, width):
        for row in loop(0, rows):
            for offset in range(0, width, lanes):
                do(row, column + offset)
    if has_rest:
        for column in loop(whole, columns, lanes):
            for row in loop(0, rows):
                do(row, column, columns - column)


def list_rows(words: Value, first: Any, count: Any, lists: Value) -> None:
    """Notes where some rows lie in each tensor. `lists` is the place of the first row in the first list."""
    call(Pointer.at(words)[_LIST_ROWS], words, first, count, lists)


def finish(words: Value, *block: Any) -> None:
    call(Pointer.at(words)[_FINISH], words, *block)


def words_of(epilogue: Epilogue, lanes: int, panel: int) -> list[Any]:
    words: list[Any] = [None, None, Kernel(tiles.list_offsets)]
    lists: dict[tuple[Any, ...], int] = {}

    def added(*own: Any) -> int:
        words.extend(own)
        return len(words) - len(own)

    def stack(x: Matrices) -> _Stack:
        number, axes = None, tiles.axes_words(x.lines, x.buffer.dtype.itemsize)
        if not all(same(stride, 0) for _, stride in x.lines):
            key = tuple(getattr(word, "text", word) for word in axes)
            lists[key] = lists.get(key) or added(*axes)
            number = list(lists).index(key)
        at = added(x.buffer, x.start, x.batch_step)
        return _Stack(x.buffer.dtype.char, at, number, same(x.depth[0][1], 1))

    found, target, instructions = scalars([epilogue.value]), stack(epilogue.target), list[Instruction]()
    for x in found:
        op, detail = x.op, x.detail
        if op == "load":
            op, detail = ("load", stack(epilogue.operands[x])) if x in epilogue.operands else ("sums", None)
        elif op == "number":
            op, detail = ("constant", x.detail) if repr(x.detail) in ("0.0", "1.0") else (op, added(as_word(x)))
        instructions.append(Instruction(op, x.dtype.char, tuple(map(found.index, x.operands)), detail))
    words[_LIST_ROWS] = Kernel(_list_rows, (tuple(lists.values()),))
    width = panel if cost_of(found) <= _CHEAP else lanes
    has_rest = hint(epilogue.target.depth[0][0]) % width > 0
    words[_FINISH] = Kernel(_finish, (tuple(instructions), target, lanes, width, has_rest))
    return words
