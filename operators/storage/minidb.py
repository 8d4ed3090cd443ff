"""minidb: a bare sequence of records, each two little-endian int32 lengths, a key and a value."""

import contextlib
import filecmp
import os
import shutil
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from operators.core.files.atomic import Draft, drafting, unwritable
from operators.core.files.reading import HeldFile, open_to_read, unreadable
from operators.core.files.sharing import locked, version_of
from operators.storage.records import Record, name_for_previous, shown

_LENGTHS = struct.Struct("<ii")
_LONGEST = 2**31 - 1


class MiniRecords:
    def __init__(self, path: str) -> None:
        with open_to_read(path) as file:
            self._file = HeldFile(file)
        self.path, self.size = path, os.fstat(self._file.descriptor).st_size

    def _read(self, count: int, offset: int) -> bytes:
        data = b""
        try:
            while len(data) < count and (more := self._file.read_some(count - len(data), offset + len(data))):
                data += more
        except OSError as error:
            raise unreadable(self.path, error.strerror) from error
        if len(data) < count:
            raise unreadable(self.path, f"it is truncated: it ends at byte {offset + len(data):,}, inside a record")
        return data

    def scan(self, after: bytes | None = None) -> Iterator[Record]:
        offset = int(after or 0)
        while offset < self.size:
            of_key, of_value = _LENGTHS.unpack(self._read(_LENGTHS.size, offset))
            start = offset + _LENGTHS.size
            if of_key <= 0 or of_value < 0:
                raise unreadable(self.path, f"it is damaged, or is not a minidb: no record starts at byte {offset:,}")
            if of_key + of_value > self.size - start:
                raise unreadable(
                    self.path,
                    f"it is truncated, or is not a minidb: the record at byte {offset:,} "
                    f"declares {of_key + of_value:,} bytes, but {self.size - start:,} follow",
                )
            offset = start + of_key + of_value
            yield Record(self._read(of_key, start), self._read(of_value, start + of_key), b"%d" % offset)

    def snapshot(self) -> contextlib.AbstractContextManager[Iterator[Record]]:
        return contextlib.nullcontext(self.scan())


open_records = MiniRecords
exists = os.path.isfile


class _Writer:
    def __init__(self, path: str, file: BinaryIO, replacing: Draft | None) -> None:
        self._path, self._file, self._replacing = path, file, replacing

    def put(self, key: bytes, value: bytes) -> None:
        if not 0 < len(key) <= _LONGEST or len(value) > _LONGEST:
            problem = f"the record {shown(key)} is larger than 2 GB" if key else "a key cannot be empty"
            raise unwritable(self._path, problem)
        self._file.write(_LENGTHS.pack(len(key), len(value)) + key)
        self._file.write(value)
        self._file.flush()  # or a forked child would write the same bytes as it exits

    def set_aside(self) -> Path | None:
        if self._replacing is None:
            return None
        new, old = self._replacing
        if not old.exists() or not old.stat().st_size or filecmp.cmp(new, old, shallow=False):
            return None
        kept = name_for_previous(old)
        try:
            os.link(old, kept)
        except OSError:  # not every file system has links
            shutil.copy2(old, kept := name_for_previous(old))
        return kept


_known_whole: set[object] = set()  # the version that this process wrote last, which needs no second look


def _copy_earlier(path: Path, file: BinaryIO) -> None:
    if not path.exists() or not path.stat().st_size:
        return
    if version_of(path) not in _known_whole:
        for _ in MiniRecords(str(path)).scan():  # nobody could reach records that follow a damaged one
            pass
    with open(path, "rb") as earlier:
        shutil.copyfileobj(earlier, file)


def _append(draft: Draft, added: BinaryIO) -> None:
    """To a copy, since a kill could leave half a record. It starts again if another process has added its own."""
    while True:
        copied = version_of(draft.target)
        with draft.writing() as file:
            _copy_earlier(draft.target, file)
            added.seek(0)
            shutil.copyfileobj(added, file)
        with locked(draft.target.parent):
            if version_of(draft.target) == copied:
                return _install(draft)


def _install(draft: Draft) -> None:
    _known_whole.clear()
    _known_whole.add(version_of(draft.partial))
    draft.install()


@contextlib.contextmanager
def writing(path: str, append: bool) -> Iterator[_Writer]:
    with drafting(path) as draft:
        if append:
            with tempfile.TemporaryFile(dir=draft.target.parent) as added:
                yield _Writer(path, added, None)
                _append(draft, added)
        else:
            with draft.writing() as file:
                yield _Writer(path, file, draft)
            _install(draft)
