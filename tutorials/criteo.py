"""Streams a click log in Criteo's format: on each line a label, 13 counts and 26 hexadecimal categories.

Fields may be empty, and separated by tabs, commas or semicolons. The file may have a header, and may be gzipped.
"""

import csv
import gzip
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from netbuilder import files
from operators import NetError

COUNTS, CATEGORIES = 13, 26
COLUMNS = ["label", *(f"I{i + 1}" for i in range(COUNTS)), *(f"C{i + 1}" for i in range(CATEGORIES))]

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_WORDS = {"false": "0", "true": "1"}
_HEXADECIMAL = re.compile(r"(0x)?[0-9a-f]+")
_SPACED_THOUSANDS = re.compile(r"-?\d{1,3}(\s\d{3})+")
_LINES_SEARCHED = 20  # for the header or the first row
_CHUNK, _LONGEST_LINE = 1 << 16, 1 << 20


class BadLog(ValueError):
    """The file is not a click log. The message names the line."""


class Impression(NamedTuple):
    clicked: bool
    counts: list[float]  # 0 where missing
    categories: list[int]  # -1 where missing


def _whole_number(text: str) -> float | None:
    """It may be written 2.0 or 2e3, but 2.088 is refused: that point could be a thousands separator."""
    try:
        return value if (value := float(text)).is_integer() else None
    except ValueError:
        plain = text.replace("\N{MINUS SIGN}", "-")
        if _SPACED_THOUSANDS.fullmatch(plain):
            plain = "".join(plain.split())
        return None if plain == text else _whole_number(plain)


def _count(text: str, column: str) -> float:
    if (count := 0.0 if text in _MISSING else _whole_number(text)) is None:
        raise ValueError(f"{column} is {text[:40]!r}, but must be a whole number or empty")
    return count


def _category(text: str, column: str) -> int:
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if text in _MISSING:
        return -1
    raise ValueError(f"{column} is {text[:40]!r}, but must be hexadecimal or empty")


def _parse(fields: Sequence[str]) -> Impression:
    if (label := _whole_number(_WORDS.get(fields[0], fields[0]))) not in (0, 1):
        raise ValueError(f"the label is {fields[0][:40]!r}, but must be 0 or 1")
    counts = list(map(_count, fields[1 : 1 + COUNTS], COLUMNS[1:]))
    return Impression(label == 1, counts, list(map(_category, fields[1 + COUNTS :], COLUMNS[1 + COUNTS :])))


class _Layout:
    """Which field holds which column. A header with Criteo's names may order them freely, and add others."""

    def __init__(self, first_row: list[str]) -> None:
        names = [column.lower() for column in COLUMNS]
        missing = [column for column in COLUMNS[1:] if column.lower() not in first_row]
        if 0 < len(missing) < COUNTS and len(first_row) < len(COLUMNS):
            raise ValueError(f"the header has no column {', '.join(missing)}")
        named = not missing
        self.header = first_row if named or all(re.search(r"[g-z_]", name) for name in first_row[:2]) else None
        if named and names[0] in first_row:
            self.positions = [first_row.index(name) for name in names]
            self.width = max(position for position, name in enumerate(first_row) if name) + 1
        else:
            self.positions, self.width = list(range(len(COLUMNS))), len(COLUMNS)

    def select(self, row: list[str]) -> list[str]:
        if len(row) < self.width or any(row[self.width :]):
            raise ValueError(f"it has {len(row)} fields, but must have {self.width}")
        return [row[position] for position in self.positions]


def _chunks(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(1).startswith(b"\x1f") else file
        while chunk := stream.read1(_CHUNK):
            yield chunk


def _lines(path: Path) -> Iterator[str]:
    for number, line in enumerate(files.text_lines(_chunks(path)), 1):
        if len(line) > _LONGEST_LINE:
            raise NetError(f"line {number} has more than {_LONGEST_LINE:,} characters")
        yield line + "\n"  # a quoted field may span lines


def _impressions(rows: Iterator[list[str]]) -> Iterator[Impression]:
    layout = None
    for raw in rows:
        row = [field.strip().lower() for field in raw]
        if not any(row) or (row[0].startswith("#") and len(row) < len(COLUMNS)):
            continue
        if layout is None:
            if not any(row[1:]) and _whole_number(row[0]) is None:
                continue  # a title
            layout = _Layout(row)
        if row != layout.header:  # which comes again where files have been joined
            yield _parse(layout.select(row))


def read(path: Path) -> Iterator[Impression]:
    """The log's rows in order. Only a few lines are in memory at a time."""
    rows = None
    try:
        lines = _lines(path)
        start = list(itertools.islice(lines, _LINES_SEARCHED))
        rows = csv.reader(itertools.chain(start, lines), delimiter=max("\t,;", key="".join(start).count))
        impressions = _impressions(rows)
        first = next(impressions, None)
        if first is not None:
            yield first
            yield from impressions
            return
    except NetError as error:
        raise BadLog(f"{path}: {error}") from None
    except (ValueError, csv.Error) as error:
        raise BadLog(f"{path}, line {rows.line_num if rows else 1}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadLog(
            f"{path}, after line {rows.line_num if rows else 0}: the gzip data is damaged or cut short"
        ) from None
    raise BadLog(f"{path} has no row of a label, {COUNTS} counts and {CATEGORIES} categories")
