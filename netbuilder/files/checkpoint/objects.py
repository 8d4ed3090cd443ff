"""The state of the objects that blobs hold: counters, indexes and the places of readers."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from netbuilder.data import bookmarks
from operators.core.arrays import describe
from operators.core.errors import BadInput, NetWarning
from operators.runtime.indexes import KeyIndex
from operators.runtime.synchronization import Counter
from operators.storage.reader import DBReader, Position


def state_of(value: object) -> dict[str, Any] | None:
    """None for an object that cannot be saved."""
    if isinstance(value, Counter):
        return {"kind": "Counter", "count": value.count}
    if isinstance(value, KeyIndex):
        with value.lock:
            return {"kind": "KeyIndex", "keys": np.array(list(value.numbers), value.dtype), "frozen": value.frozen}
    if isinstance(value, DBReader):
        return {"kind": "DBReader", "position": list(value.position), "database": value.fingerprint()}
    if isinstance(value, bookmarks.Bookmark):
        counted = list(value.file_rows.copy().items())  # the thread that reads ahead adds to them
        return {"kind": "Reader", "position": list(value.position), "data": value.fingerprint(), "file_rows": counted}
    return None


def _move(name: str, reader: DBReader, state: dict[str, Any]) -> Callable[[], object]:
    if reader.fingerprint() == state["database"]:
        return functools.partial(setattr, reader, "position", Position(*state["position"]))
    message = f"'{name}' stays where it is: the checkpoint was made with other data than '{reader.records.path}'"
    warnings.warn(message, NetWarning, stacklevel=5)
    return lambda: None


def _turn(bookmark: bookmarks.Bookmark, state: dict[str, Any]) -> Callable[[], object]:
    if bookmark.fingerprint() == state["data"]:
        return functools.partial(bookmark.move, bookmarks.Position(*state["position"]), dict(state["file_rows"]))
    message = "the reader stays where it is: the checkpoint was made with other files, or another seed or shuffle_rows"
    warnings.warn(message, NetWarning, stacklevel=5)
    return lambda: None


def _fill(index: KeyIndex, keys: list[Any], frozen: bool) -> None:
    with index.lock:
        index.numbers, index.frozen = {key: number for number, key in enumerate(keys, 1)}, frozen


def prepare(name: str, value: object, state: dict[str, Any]) -> Callable[[], object]:
    """Checks that an object can take a saved state, and returns the function that gives it that state."""
    if isinstance(value, Counter) and state["kind"] == "Counter":
        return functools.partial(value.change, to=int(state["count"]))
    if isinstance(value, KeyIndex) and state["kind"] == "KeyIndex" and state["keys"].dtype == value.dtype:
        return functools.partial(_fill, value, state["keys"].tolist(), state["frozen"])
    if isinstance(value, DBReader) and state["kind"] == "DBReader":
        return _move(name, value, state)
    if isinstance(value, bookmarks.Bookmark) and state["kind"] == "Reader":
        return _turn(value, state)
    advice = ": run the init net first" if value is None else ""
    raise BadInput(f"its '{name}' is a {state['kind']} that does not fit the workspace's, {describe(value)}{advice}")
