"""Finds out from a text file's first lines what separates its fields, and which field holds which column."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from netbuilder.data.columns import Features, Ids, columns_of, plain, positions_in, wanted_columns
from netbuilder.data.converting import BadRow, convert
from netbuilder.data.records import BadLine, Record, records
from netbuilder.data.spellings import is_word

_SEPARATORS = "\t,;|"
_ROWS_SEARCHED = 100


class Layout(NamedTuple):
    separator: str
    positions: dict[str, int]
    header: list[str]  # in plain form, and as long as a row must be
    fields: int  # which may be more: spreadsheets end rows with separators
    first_line: int

    def fits(self, fields: list[str]) -> bool:
        width = len(self.header)
        return len(fields) >= width and not any(map(str.strip, fields[width:]))

    def is_comment(self, fields: list[str]) -> bool:
        return len(fields) < len(self.header) and fields[0].lstrip().startswith("#")


def _after(header: Record, separator: str, positions: dict[str, int]) -> Layout:
    width = max(position for position, name in enumerate(header.fields) if name.strip()) + 1
    lines = 1 + sum(name.count("\n") for name in header.fields)
    return Layout(
        separator, positions, list(map(plain, header.fields[:width])), len(header.fields), header.line + lines
    )


def _could_be_a_row(record: Record, layout: Layout, features: Features) -> bool:
    if not layout.fits(record.fields):
        return False
    try:
        convert({column: pa.array([record.fields[at]]) for column, at in layout.positions.items()}, features)
    except (BadRow, UnicodeError):
        return False
    return True


def _by_header(rows: Sequence[Record], separator: str, columns: list[str]) -> Layout:
    """The header is the first row that names the most columns. What stands above it must look like a title."""
    names = set(map(plain, columns))
    header = max(rows, key=lambda row: len(names.intersection(map(plain, row.fields))))
    try:
        layout = _after(header, separator, positions_in(header.fields, columns))
    except ValueError as problem:
        is_absent = names.isdisjoint(map(plain, header.fields))
        raise BadLine(header.line, f"{problem}{' (a file without a header needs `names`)' * is_absent}") from None
    for row in rows[: rows.index(header)]:
        filled = row.filled()
        if not (layout.is_comment(row.fields) or len(filled) == 1 or (is_word(filled[0]) and len(filled) <= 2)):
            raise BadLine(row.line, f"it looks like a row, but the header comes only on line {header.line}")
    return layout


def _has_other_names(record: Record, layout: Layout, features: Features) -> bool:
    """Whether it is a header in other words. One word where a number is due may be just a wrong value."""
    numeric = [name for f in features.values() if not isinstance(f, Ids) for name in columns_of(f)]
    if len(numeric) < 2 or not layout.fits(record.fields):
        return False
    known = [layout.header.index(name) for name in map(plain, record.fields) if name in layout.header]
    cells = [record.fields[layout.positions[name]].strip() for name in numeric]
    return known == sorted(known) and all(is_word(cell) and re.match(r"[^\W\d]", cell) for cell in cells)


def _by_names(rows: Sequence[Record], separator: str, features: Features, names: Sequence[str]) -> Layout:
    """The columns are in the order of `names`, unless the file has a header that says otherwise."""
    columns = wanted_columns(features)
    layout = Layout(separator, positions_in(names, columns), list(map(plain, names)), len(names), 1)
    for index, row in enumerate(rows):
        named = set(map(plain, row.fields)).intersection(map(plain, columns))
        if len(named) == len(set(map(plain, columns))):
            return _by_header(rows[: index + 1], separator, columns)
        if _could_be_a_row(row, layout, features):
            return layout._replace(fields=len(row.fields), first_line=row.line)
        if _has_other_names(row, layout, features):
            return _after(row._replace(fields=[name or "?" for name in row.fields[: len(names)]]), *layout[:2])
        if 2 * len(named) > len(columns):
            return _by_header(rows[: index + 1], separator, columns)
        filled = row.filled()
        is_title = len(names) > len(filled) and len(filled) <= 2 and is_word(filled[0])
        is_sparse_row = len(filled) > 1 and layout.fits(row.fields) and not all(map(is_word, filled))
        if not layout.is_comment(row.fields) and (not is_title or is_sparse_row):
            return layout._replace(first_line=row.line)  # reading it will say what is wrong
    return layout._replace(first_line=rows[0].line)


def _first_rows(rows: Iterable[Record]) -> list[Record]:
    found: list[Record] = []
    with contextlib.suppress(BadLine):  # it comes again when the rows are read
        found.extend(itertools.islice(rows, _ROWS_SEARCHED))
    return found


def layout_of(text: str, features: Features, names: Sequence[str] | None) -> Layout:
    """The separator that gives a header or a whole row wins, and otherwise the commonest."""
    outcomes: list[Layout | BadLine] = []
    for separator in sorted(_SEPARATORS, key=text.count, reverse=True):
        try:
            if not (rows := _first_rows(records(text, 1, separator))):
                next(records(text, 1, separator), None)
                raise BadLine(1, "there is neither a header nor a row")
            if names is None:
                return _by_header(rows, separator, wanted_columns(features))
            layout = _by_names(rows, separator, features, names)
            if all(layout.fits(row.fields) for row in [row for row in rows if row.line >= layout.first_line][:1]):
                return layout
            outcomes.append(layout)
        except BadLine as problem:
            outcomes.append(problem)
    if isinstance(outcomes[0], BadLine):
        raise outcomes[0]
    return outcomes[0]
