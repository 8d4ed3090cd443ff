"""Writing a file so that a crash, a kill or a full disk leaves the previous one whole."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from operators.core.errors import BadInput

FilePath = str | os.PathLike[str]

_KEPT_OF_NAME = 48  # characters, so that a draft's name is never too long


class FileError(BadInput):
    """A file cannot be read or written. The message names the file and the cause."""


def unwritable(path: FilePath, cause: object) -> FileError:
    return FileError(f"cannot write '{os.fspath(path)}': {cause}")


class Draft(NamedTuple):
    """A hidden file, and the one whose place it is to take."""

    partial: Path
    target: Path

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """It is on the disk when the block ends."""
        with open(self.partial, "wb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(self.target, self.partial)  # first, since the target may be private
            yield file
            file.flush()
            os.fsync(file.fileno())

    def install(self) -> None:
        os.replace(self.partial, self.target)
        flush_folder(self.target.parent)


@contextlib.contextmanager
def drafting(path: FilePath, through_link: bool = True) -> Iterator[Draft]:
    """A draft that has not been installed is removed when the block ends. A kill leaves it, as a `.partial` file."""
    given, process = Path(path), os.getpid()
    target = Path(os.path.realpath(given)) if through_link else Path(os.path.realpath(given.parent), given.name)
    draft = Draft(target.with_name(f".{target.name[:_KEPT_OF_NAME]}.{secrets.token_hex(6)}.partial"), target)
    try:
        if target.exists() and not target.is_file():
            raise unwritable(path, "it is not a regular file")
        if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
            raise unwritable(path, "it is write-protected")
        yield draft
    except OSError as error:
        cause = error.strerror or error if os.path.isdir(target.parent) else "its folder does not exist"
        raise unwritable(path, cause) from error
    finally:
        if os.getpid() == process:  # a forked child comes by here as it exits
            with contextlib.suppress(OSError):
                draft.partial.unlink()


@contextlib.contextmanager
def atomic_write(path: FilePath, through_link: bool = True) -> Iterator[BinaryIO]:
    """Yields a binary file that takes the place of `path` once the block ends without an error."""
    with drafting(path, through_link) as draft:
        with draft.writing() as file:
            yield file
        draft.install()


def drafts_among(paths: Iterable[Path], names: Iterable[str]) -> list[Path]:
    """What killed writes of these files have left. A name that a draft would shorten cannot be told from others."""
    whole = {name for name in names if len(name) <= _KEPT_OF_NAME}
    found = {path: re.fullmatch(r"\.(.+)\.[0-9a-f]{12}\.partial", path.name) for path in paths}
    return [path for path, draft in found.items() if draft and draft[1] in whole]


def flush_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # not every system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
