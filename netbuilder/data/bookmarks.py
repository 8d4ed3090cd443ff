"""How far a reader has come: the object that a checkpoint keeps."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from operators.core.errors import NetWarning
from operators.core.stateful import State


class Position(NamedTuple):
    epoch: int = 0
    rows: int = 0  # of this epoch, on all ranks together


class Bookmark:
    def __init__(self, fingerprint: Callable[[], list[Any]]) -> None:
        self.fingerprint = fingerprint  # of all that decides the order of the rows
        self.position = Position()
        self.file_rows: dict[int, int] = {}  # of the files that have been read to their end, which a resumed run skips

    def state(self) -> State:
        counted = list(self.file_rows.copy().items())  # the thread that reads ahead adds to them
        return {"position": list(self.position), "data": self.fingerprint(), "file_rows": counted}

    def loader(self, state: State) -> Callable[[], object]:
        if self.fingerprint() != state["data"]:
            cause = "the checkpoint was made with other files, or another seed or shuffle_rows"
            warnings.warn(f"the reader stays where it is: {cause}", NetWarning, stacklevel=5)
            return lambda: None
        position, file_rows = Position(*state["position"]), dict(state["file_rows"])

        def move() -> None:
            self.position, self.file_rows = position, file_rows

        return move
