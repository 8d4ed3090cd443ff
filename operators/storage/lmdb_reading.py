"""The records of an LMDB, which other processes may be changing.

A reader carries on while another process adds records, and Load reads one version. Without write access to `lock.mdb`,
a read that writers overtake is repeated, and such a Load is refused. After a fork, parent and child each go on from
where the reader stood.
"""

import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from operators.core.files.atomic import FileError
from operators.core.files.reading import open_to_read, unreadable
from operators.storage.lmdb_borrowing import is_open, open_environments
from operators.storage.lmdb_environments import cause_of, check_whole, data_file, identity, lmdb, open_for_reading
from operators.storage.records import Record, shown

_AT_ONCE = 16  # records read in one transaction
_ATTEMPTS = 100

# A fork waits for it. A child that inherited a transaction would end the parent's by closing its own handle.
_using = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_using.acquire, after_in_parent=_using.release, after_in_child=_using.release)


class _Overtaken(FileError):
    """A reader without the lock cannot keep writers from using its pages again."""


class LmdbRecords:
    def __init__(self, path: str) -> None:
        with open_to_read(data_file(path)) as file:
            self.path, self.size = path, os.fstat(file.fileno()).st_size
        self._location, self._identity, self._process = os.path.realpath(path), identity(path), os.getpid()
        self._environment: Any = None
        self._is_borrowed = False  # the handle is the script's, to close when it likes
        self._writers = 0
        self._some(None)

    def _connect(self) -> None:
        self._process = os.getpid()
        try:
            self._environment, self._is_borrowed = open_for_reading(self._location), False
        except lmdb().Error as error:
            if "already open" not in str(error):
                raise
            same = (held for held in open_environments(lmdb()) if identity(held.path()) == identity(self._location))
            self._environment, self._is_borrowed = next(same, None), True
            if self._environment is None:
                raise unreadable(self.path, "this process has it open through lmdb.open: close that first") from None
        try:
            check_whole(self._environment, self._location, self.path)
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        if self._environment is not None and not self._is_borrowed:
            self._environment.close()
        self._environment = None

    def _begin(self, attempts: int = _ATTEMPTS) -> Any:
        if self._process != os.getpid() and identity(self._location) == self._identity:
            self._disconnect()  # LMDB's locks do not pass to a forked child
        try:
            if self._environment is None or not is_open(lmdb(), self._environment):
                self._connect()
            return self._environment.begin()
        except lmdb().MapResizedError:  # another process has added to it
            if attempts == 1:
                raise
            if self._environment is not None:
                self._environment.set_mapsize(1)  # LMDB raises that to what is in use
        return self._begin(attempts - 1)

    def _check_not_overtaken(self, version: int) -> None:
        """A version's pages are left alone until the third transaction after it begins."""
        if not self._environment.flags()["lock"] and self._environment.info()["last_txnid"] > version + 1:
            raise _Overtaken(f"cannot read '{self.path}': it keeps changing, and its lock file is not writable")

    @contextlib.contextmanager
    def _cursor(self) -> Iterator[Any]:
        with _using:
            if self._writers:
                raise unreadable(self.path, "it is being written: commit the transaction first")
            try:
                with self._begin() as transaction:
                    try:
                        yield transaction.cursor()
                    finally:
                        self._check_not_overtaken(transaction.id())
            except lmdb().MemoryError as error:
                raise unreadable(self.path, cause_of(error, self._location)) from None
            except lmdb().Error as error:
                cause = cause_of(error, self._location)
                raise unreadable(self.path, f"it is damaged, or is not an LMDB ({cause})") from None

    def _in_order(self, pairs: Iterable[tuple[bytes, bytes]], last: bytes) -> Iterator[Record]:
        """A scan goes on by key, so a damaged one would send it round in a circle."""
        for key, value in pairs:
            if key < last:
                raise unreadable(self.path, f"it is damaged: its key {shown(key)} comes after {shown(last)}")
            yield Record(key, value, last := key)

    def _some(self, after: bytes | None, attempts: int = _ATTEMPTS) -> list[Record]:
        try:
            with self._cursor() as cursor:
                found = cursor.first() if after is None else cursor.set_range(after)
                pairs = itertools.islice(cursor.iternext() if found else (), _AT_ONCE)
                return [record for record in self._in_order(pairs, after or b"") if record.key != after]
        except _Overtaken:
            if attempts == 1:
                raise
        return self._some(after, attempts - 1)

    def scan(self, after: bytes | None = None) -> Iterator[Record]:
        while records := self._some(after):
            yield from records
            after = records[-1].place

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Iterator[Record]]:
        with self._cursor() as cursor:
            self._measure()
            yield self._in_order(cursor, b"")

    def _measure(self) -> None:
        with contextlib.suppress(OSError):  # it may have been moved
            self.size = max(self.size, os.path.getsize(data_file(self._location)))

    @contextlib.contextmanager
    def closed_for_writer(self) -> Iterator[None]:
        with _using:
            self._disconnect()
            self._writers += 1
        try:
            yield
        finally:
            self._writers -= 1
            self._measure()


# LMDB forbids a process to open one database twice.
_opened: weakref.WeakValueDictionary[tuple[int, int], LmdbRecords] = weakref.WeakValueDictionary()


def open_records(path: str) -> LmdbRecords:
    with _using:
        records = _opened.get(identity(path)) or LmdbRecords(path)
        _opened[identity(path)] = records
        records._location = os.path.realpath(path)  # it may have been renamed
        return records


def readers_closed(path: str) -> contextlib.AbstractContextManager[None]:
    """They carry on after the block."""
    return open_records(path).closed_for_writer() if identity(path) in _opened else contextlib.nullcontext()
