"""Reads CSV and TSV, plain or gzipped, a block of lines at a time."""

import gzip
import io
import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from netbuilder.data.columns import Features, plain
from netbuilder.data.converting import BadRow, Columns, convert, single
from netbuilder.data.layouts import Layout, layout_of
from netbuilder.data.records import BadLine, OpenQuote, records
from netbuilder.data.workers import mapped
from operators.core.errors import BadInput
from operators.core.files.text import LONGEST_LINE, as_bytes, decoded

BLOCK = 1 << 21  # bytes

_HEAD = 1 << 18  # bytes, in which the header is sought
_GZIP_MARK, _BYTE_ORDER_MARK = b"\x1f", "\ufeff"


class _Block(NamedTuple):
    first_line: int
    lines: int
    data: bytes  # UTF-8, in which every line ends with "\n"

    def text(self) -> str:
        return self.data.decode(errors="surrogateescape")


def _block(first_line: int, text: str) -> _Block:
    if _BYTE_ORDER_MARK in text:  # where files have been joined
        text = text.removeprefix(_BYTE_ORDER_MARK).replace("\n" + _BYTE_ORDER_MARK, "\n")
    data = as_bytes(text)
    return _Block(first_line, int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))), data)


def _blocks(file: io.BufferedReader) -> Iterator[_Block]:
    stream = gzip.GzipFile(fileobj=file) if file.peek(1).startswith(_GZIP_MARK) else file
    line, begun = 1, ""
    try:
        for piece in decoded(iter(lambda: stream.read(BLOCK), b"")):
            if len(begun) + (piece.find("\n") if "\n" in piece else len(piece)) > LONGEST_LINE:
                raise BadLine(line, f"it has more than {LONGEST_LINE:,} characters")
            if end := piece.rfind("\n") + 1:
                yield (block := _block(line, begun + piece[:end]))
                line, begun = line + block.lines, ""
            begun += piece[end:]
    except BadInput as problem:
        raise BadLine(line, str(problem)) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadLine(line, "from here or a little later, the gzip data is damaged or cut short") from None
    if begun:
        yield _block(line, begun + "\n")


def _may_hold_a_header(values: pa.Array, layout: Layout) -> bool:
    names = pa.array([name.lower() for name in filter(None, layout.header)])
    return pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(values)), names).true_count > 0


def _may_hold_an_empty_row(columns: Columns) -> bool:
    empty = pa.scalar(True)
    for values in columns.values():
        empty = pc.and_(empty, pc.utf8_is_space(values).fill_null(True))
        if not empty.true_count:
            return False
    return True


def _arrows_copy(data: bytes) -> pa.Buffer:
    """A thread of Arrow's may be the last to hold it, and cannot free Python's bytes once Python is exiting."""
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return buffer


def _regular_columns(block: _Block, layout: Layout) -> Columns | None:
    """Arrow's reading, if each line is one row of data."""
    names = list(map(str, range(layout.fields)))
    padding, used = names[len(layout.header) :], {names[position] for position in layout.positions.values()}
    try:
        list(records(block.data[block.data.rfind(b"\n", 0, -1) + 1 :].decode(), 1, layout.separator))  # an open quote
        table = pyarrow.csv.read_csv(
            pa.BufferReader(_arrows_copy(block.data)),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block.data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[*used, *padding],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except ValueError:
        return None
    if table.num_rows != block.lines or any(table[name].null_count < block.lines for name in padding):
        return None
    columns = {column: single(table[names[position]]) for column, position in layout.positions.items()}
    is_odd = _may_hold_an_empty_row(columns) or _may_hold_a_header(next(iter(columns.values())), layout)
    return None if is_odd else columns


def _irregular_columns(block: _Block, layout: Layout) -> tuple[Columns, Sequence[int]]:
    rows, lines, width = [], [], len(layout.header)
    first = next(iter(layout.positions.values()))
    for line, fields in records(block.text(), block.first_line, layout.separator):
        if layout.is_comment(fields):
            continue
        if not layout.fits(fields):
            raise BadLine(line, f"it has {len(fields)} fields, but must have {width}")
        if width > 1 and plain(fields[first]) in layout.header:
            if (names := list(map(plain, fields[:width]))) == layout.header:
                continue  # where files have been joined
            if sorted(names) == sorted(layout.header):
                raise BadLine(line, "a second header has the columns in another order: give the files one by one")
        rows.append(fields)
        lines.append(line)
    columns = {}
    for column, position in layout.positions.items():
        try:
            columns[column] = pa.array([row[position] or None for row in rows], pa.string())
        except UnicodeError as error:
            line = lines[[row[position] for row in rows].index(error.object)]  # type: ignore[attr-defined]
            raise BadLine(line, f"{column} is not UTF-8 text: save the file as UTF-8") from None
    return columns, lines


def _rows(block: _Block, layout: Layout, features: Features) -> pa.Table:
    columns = _regular_columns(block, layout)
    lines: Sequence[int] = range(block.first_line, block.first_line + block.lines)
    if columns is None:
        columns, lines = _irregular_columns(block, layout)
    try:
        return convert(columns, features)
    except BadRow as problem:
        raise BadLine(lines[problem.row], str(problem)) from None


def _joined(first: _Block, second: _Block) -> _Block:
    return _Block(first.first_line, first.lines + second.lines, first.data + second.data)


def tables(file: io.BufferedReader, features: Features, names: Sequence[str] | None) -> Iterator[pa.Table]:
    blocks, start = _blocks(file), _Block(1, 0, b"")
    for block in blocks:
        if len((start := _joined(start, block)).data) >= _HEAD:
            break
    if not start.data.strip():
        return
    layout = layout_of(start.text()[: max(start.data.find(b"\n", _HEAD), 0) or None], features, names)
    skipped = layout.first_line - 1
    start = _Block(layout.first_line, start.lines - skipped, start.data.split(b"\n", skipped)[-1])
    unfinished: tuple[_Block, OpenQuote] | None = None
    for block, rows in mapped(lambda block: _rows(block, layout, features), itertools.chain([start], blocks)):
        try:
            if unfinished:  # this block began inside a quoted field, so what was made of it alone is void
                yield _rows(block := _joined(unfinished[0], block), layout, features)
            else:
                yield rows.result()
            unfinished = None
        except OpenQuote as problem:
            unfinished = block, problem
    if unfinished:
        raise unfinished[1]
