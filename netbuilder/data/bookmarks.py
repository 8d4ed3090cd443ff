"""How far a reader has come: the object that a checkpoint keeps."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Position(NamedTuple):
    epoch: int = 0
    rows: int = 0  # of this epoch, on all ranks together


class Bookmark:
    def __init__(self, fingerprint: Callable[[], list[Any]]) -> None:
        self.fingerprint = fingerprint  # of all that decides the order of the rows
        self.position = Position()
        self.file_rows: dict[int, int] = {}  # of the files that have been read to their end, which a resumed run skips

    def move(self, position: Position, file_rows: dict[int, int]) -> None:
        self.position, self.file_rows = position, file_rows
