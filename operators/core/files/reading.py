"""Opening a file to read it, and recognising what people have in its place by mistake."""

import contextlib
import os
import stat
import threading
import weakref
from collections.abc import Iterator
from typing import BinaryIO

from operators.core.files.atomic import FileError, FilePath

_HEAD = 256
_IMPOSTORS = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the file itself: run `git lfs pull`",
    b"<!doctype html": "it is a web page, not the file itself: download the raw file",
    b"<html": "it is a web page, not the file itself: download the raw file",
}


def impostor(data: bytes) -> str | None:
    """Why bytes that start like this cannot be a model's, if that is plain to see."""
    start = data[:_HEAD].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    return (
        next((cause for mark, cause in _IMPOSTORS.items() if start.startswith(mark)), None) if data else "it is empty"
    )


def unreadable(path: FilePath, cause: object) -> FileError:
    return FileError(f"cannot read '{os.fspath(path)}': {cause}")


@contextlib.contextmanager
def open_to_read(path: FilePath) -> Iterator[BinaryIO]:
    """Yields a regular file that is neither empty nor an impostor. A failure to read it becomes a FileError."""
    try:
        mode = os.stat(path).st_mode
        if not stat.S_ISREG(mode):  # opening a pipe would wait for ever
            raise unreadable(path, "it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")
        with open(path, "rb") as file:
            if cause := impostor(file.read(_HEAD)):
                raise unreadable(path, cause)
            file.seek(0)
            yield file
    except OSError as error:
        raise unreadable(path, error.strerror or error) from error


def read_whole(path: FilePath, most: int, kind: str) -> bytes:
    """Refuses a file of more than `most` bytes unread. `kind` is what it should be, as in "a net"."""
    with open_to_read(path) as file:
        if (size := os.fstat(file.fileno()).st_size) > most:
            raise unreadable(path, f"it has {size:,} bytes, but {kind} holds at most {most:,}")
        return file.read(size)


class HeldFile:
    """Stays open, so that it is the same file after a rename or a save. Threads and forked children may share it."""

    def __init__(self, file: BinaryIO) -> None:
        self.descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self.descriptor)
        self._seeking = threading.Lock()

    def read_some(self, count: int, offset: int) -> bytes:
        if hasattr(os, "pread"):  # a forked process shares the file's position
            return os.pread(self.descriptor, count, offset)
        with self._seeking:
            os.lseek(self.descriptor, offset, os.SEEK_SET)
            return os.read(self.descriptor, count)
