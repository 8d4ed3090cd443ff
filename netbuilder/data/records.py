"""Splits text into rows of fields in Python, for what is too irregular for Arrow's parser."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple


class BadLine(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


class OpenQuote(BadLine):
    """The text ends inside a quoted field, which the text after it may close."""


class Record(NamedTuple):
    line: int
    fields: list[str]

    def filled(self) -> list[str]:
        return [field for field in self.fields if field.strip()]


def _quoted(number: int, first: str, lines: Iterator[tuple[int, str]], separator: str) -> list[str]:
    taken = [first]

    def further() -> Iterator[str]:
        for _, line in lines:
            taken.append(line)
            yield line + "\n"
        raise OpenQuote(number, "a quote is never closed")

    try:
        fields = next(csv.reader(itertools.chain([first + "\n"], further()), delimiter=separator))
        if len(taken) > 1:  # two stray quotes would swallow the rows between them
            tidy = (re.sub(f'" +(?={re.escape(separator)}|$)', '"', line) + "\n" for line in taken)
            next(csv.reader(tidy, delimiter=separator, strict=True))
    except csv.Error as error:
        raise BadLine(number, f"a quote is not properly closed ({error})") from None
    return fields


def records(text: str, first_line: int, separator: str) -> Iterator[Record]:
    """The rows that are not empty."""
    lines = enumerate(text.removesuffix("\n").split("\n"), first_line)
    for number, line in lines:
        fields = _quoted(number, line, lines, separator) if '"' in line else line.split(separator)
        if any(map(str.strip, fields)):
            yield Record(number, fields)
