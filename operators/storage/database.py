"""The objects behind `core.C.create_db`."""

import contextlib
import enum
import os
import sys
import warnings
import weakref
from typing import Any

from operators.core.errors import NetError, NetWarning
from operators.core.files.atomic import FilePath, unwritable
from operators.storage.records import Record, Records, back_end


class Mode(enum.Enum):
    """`write` adds to a database, and `new` replaces it.

    Adding to a minidb copies the file, so use few transactions there.
    """

    read = 0
    write = 1
    new = 2


def _as_bytes(text: str | bytes) -> bytes:
    if isinstance(text, bytes):  # a large record is not copied
        return text
    return text.encode() if isinstance(text, str) else bytes(memoryview(text))


class _Pending:
    """Records that have been put, but do not appear yet. It outlives a Transaction that is deleted."""

    def __init__(self, db: "DB") -> None:
        self._db, self._writing, self.process = db, contextlib.ExitStack(), os.getpid()
        self.writer = self._writing.enter_context(db._back_end.writing(db._path, append=not db._replaces))
        db._pending = self

    def commit(self) -> None:
        self._db._pending = None
        self._writing.close()
        if self._db._replaces:
            self._db._replaces = self._db._may_lose_records = False

    def abandon(self, *error: Any) -> None:
        self._db._pending = None
        self._writing.__exit__(*error)

    def commit_unasked(self) -> None:
        """Caffe2's scripts commit like this, but so does a script that fails, and the two cannot be told apart."""
        db = self._db
        if db._pending is not self or os.getpid() != self.process:
            return
        try:
            kept = self.writer.set_aside() if db._may_lose_records else None
        except BaseException:
            self.abandon(*sys.exc_info())
            raise
        db._may_lose_records &= kept is None
        self.commit()
        if kept is not None:
            message = f"a transaction that was never committed has changed '{db._path}'; what it held is in '{kept}'"
            warnings.warn(f"{message}. Call commit(), or use `with`, to keep no copy", NetWarning, stacklevel=3)


class Transaction:
    """Its records appear all at once: at `commit`, after a `with` block without an error, or when it is deleted."""

    def __init__(self, db: "DB") -> None:
        self._db = db
        self._pending: _Pending | None = None
        self._failed = False

    def __enter__(self) -> "Transaction":
        return self

    def __exit__(self, *error: Any) -> None:
        if error[0] is None:
            self.commit()
        else:
            self._fail(*error)

    def put(self, key: str | bytes, value: str | bytes) -> None:
        record = _as_bytes(key), _as_bytes(value)
        self._check()
        pending = self._open() or self._begin()
        try:
            pending.writer.put(*record)
        except BaseException:
            self._fail(*sys.exc_info())
            raise

    def commit(self) -> None:
        self._check()
        if pending := self._open():
            self._failed = True  # unless it gets through
            pending.commit()
            self._failed = False

    def _open(self) -> _Pending | None:
        return self._pending if self._pending is self._db._pending else None

    def _begin(self) -> _Pending:
        self._db._check_open()
        if self._db._pending is not None:
            raise NetError(f"'{self._db._path}' has another transaction open: commit that one first")
        if self._pending is not None:
            self._dropped.detach()
        self._pending = _Pending(self._db)
        self._dropped: weakref.finalize[Any, Any] = weakref.finalize(self, self._pending.commit_unasked)
        return self._pending

    def _check(self) -> None:
        if self._failed:
            raise unwritable(self._db._path, "this transaction has failed, and its records are gone")
        if (pending := self._open()) and pending.process != os.getpid():
            raise unwritable(self._db._path, "this transaction belongs to the process that began it")

    def _fail(self, *error: Any) -> None:
        self._failed = True
        if (pending := self._open()) and pending.process == os.getpid():
            pending.abandon(*error)


class Cursor:
    def __init__(self, records: Records) -> None:
        self._records = records
        self.seek_to_first()

    def seek_to_first(self) -> None:
        self._scan = self._records.scan()
        self.next()

    def next(self) -> None:
        self._record: Record | None = next(self._scan, None)

    def valid(self) -> bool:
        return self._record is not None

    def supports_seek(self) -> bool:
        return False

    def key(self) -> bytes:
        return self._current().key

    def value(self) -> bytes:
        return self._current().value

    def _current(self) -> Record:
        if self._record is None:
            raise NetError(f"the cursor is past the last record of '{self._records.path}'")
        return self._record


class DB:
    def __init__(self, db_type: str, path: FilePath, mode: Mode) -> None:
        self._back_end, self._path, self._mode = back_end(db_type), os.fspath(path), Mode(mode)
        self._records = self._back_end.open_records(self._path) if self._mode is Mode.read else None
        self._replaces = self._mode is Mode.new
        self._may_lose_records = True  # that were there before it was opened, and have not been set aside
        self._pending: _Pending | None = None
        self._closed = False

    def new_cursor(self) -> Cursor:
        self._check_open()
        return Cursor(self._records or self._back_end.open_records(self._path))

    def new_transaction(self) -> Transaction:
        self._check_open()
        if self._mode is Mode.read:
            raise NetError(f"'{self._path}' was opened with Mode.read: use Mode.write or Mode.new")
        return Transaction(self)

    def close(self) -> None:
        """Ends a transaction that is still open as deleting it would, since a failing script closes things too."""
        if self._pending is not None:
            self._pending.commit_unasked()
        self._records, self._closed = None, True

    def _check_open(self) -> None:
        if self._closed:
            raise NetError(f"'{self._path}' has been closed")


def create_db(db_type: str, path: FilePath, mode: Mode) -> DB:
    """Opens a "minidb" file or an "lmdb" folder."""
    return DB(db_type, path, mode)
