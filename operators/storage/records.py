"""What every kind of database offers: records to scan, and a way to write some all at once."""

import importlib
import itertools
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from operators.core.errors import BadInput
from operators.core.files.atomic import FilePath

_BACK_ENDS = {"minidb": "operators.storage.minidb", "lmdb": "operators.storage.lmdb_folder"}


class Record(NamedTuple):
    key: bytes
    value: bytes
    place: bytes  # lets a later scan go on after this record


class Records(Protocol):
    path: str
    size: int  # in bytes; nothing that the records declare can be larger

    def scan(self, after: bytes | None = None) -> Iterator[Record]:
        """Several scans may be open at once, in any threads."""

    def snapshot(self) -> AbstractContextManager[Iterator[Record]]:
        """A scan of one version, whatever other processes commit meanwhile."""


class Writer(Protocol):
    def put(self, key: bytes, value: bytes) -> None: ...

    def set_aside(self) -> Path | None:
        """Keeps the database as it was under another name, unless the commit would lose nothing of it."""


class BackEnd(Protocol):
    def open_records(self, path: str) -> Records: ...

    def writing(self, path: str, append: bool) -> AbstractContextManager[Writer]:
        """The records appear when the block ends without an error."""

    def exists(self, path: str) -> bool: ...


def registered_dbs() -> list[str]:
    return list(_BACK_ENDS)


def back_end(db_type: str) -> BackEnd:
    if db_type.lower() not in _BACK_ENDS:
        found = f"the db_type '{db_type}' is not supported" if db_type else "the argument 'db_type' is required"
        raise BadInput(f"{found}: use {' or '.join(_BACK_ENDS)}")
    return importlib.import_module(_BACK_ENDS[db_type.lower()])


def open_records(db_type: str, path: FilePath) -> Records:
    return back_end(db_type).open_records(os.fspath(path))


def name_for_previous(path: Path) -> Path:
    """One that is not in use: what an earlier run has set aside may be the only whole version."""
    suffixes = itertools.chain([".previous"], (f".previous-{number}" for number in itertools.count(2)))
    return next(name for suffix in suffixes if not os.path.lexists(name := path.with_name(path.name + suffix)))


def shown(key: bytes) -> str:
    return repr(key[:80].decode(errors="backslashreplace"))
