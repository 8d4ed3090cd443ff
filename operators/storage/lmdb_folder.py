"""LMDB as a kind of database."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from operators.core.files.atomic import atomic_write, unwritable
from operators.storage.lmdb_environments import (
    cause_of,
    check_whole,
    data_file,
    declared_size,
    exists,
    lmdb,
    open_for_writing,
)
from operators.storage.lmdb_reading import open_records, readers_closed
from operators.storage.records import name_for_previous

__all__ = ["exists", "open_records", "writing"]


class _Writer:
    def __init__(self, location: str, environment: Any, transaction: Any, append: bool) -> None:
        self._location, self._environment, self._transaction = location, environment, transaction
        self._keeps_all = append
        if not append:
            transaction.drop(environment.open_db(txn=transaction), delete=False)

    def put(self, key: bytes, value: bytes) -> None:
        if not self._transaction.put(key, value, overwrite=False) and self._transaction.get(key) != value:
            self._keeps_all = False
            self._transaction.put(key, value)

    def _loses_nothing(self) -> bool:
        with self._environment.begin() as earlier:
            return self._keeps_all or all(self._transaction.get(key) == value for key, value in earlier.cursor())

    def set_aside(self) -> Path | None:
        if self._loses_nothing():
            return None
        kept, source = name_for_previous(Path(self._location)), data_file(self._location)
        if source != self._location:
            kept.mkdir()
            shutil.copymode(self._location, kept)
        # Until the commit the file holds the earlier version, and this transaction keeps other writers out.
        with open(source, "rb") as earlier, atomic_write(data_file(str(kept))) as copy:
            shutil.copymode(source, copy.name)
            shutil.copyfileobj(earlier, copy)
        return kept


def _fill_out(environment: Any, file: str) -> None:
    """LMDB does not write last pages that it has freed again, and the file would look truncated."""
    if os.path.getsize(file) < declared_size(environment):
        with environment.begin(write=True):  # so that no other process makes it longer meanwhile
            os.truncate(file, max(os.path.getsize(file), declared_size(environment)))


@contextlib.contextmanager
def writing(path: str, append: bool) -> Iterator[_Writer]:
    """One transaction of LMDB's own, which also drops the earlier records unless they are appended to."""
    location = os.path.realpath(path)
    try:
        with readers_closed(location), open_for_writing(location) as environment:
            check_whole(environment, location, path)
            with environment.begin(write=True) as transaction:
                yield _Writer(location, environment, transaction, append)
            _fill_out(environment, data_file(location))
    except (lmdb().Error, OSError) as error:
        raise unwritable(path, cause_of(error, location)) from None
