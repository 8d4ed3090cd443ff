"""What lets several processes change the same files."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from operators.core.files.atomic import FilePath

_PATIENCE, _POLL = 10.0, 0.002  # seconds


def version_of(path: FilePath) -> tuple[int, ...] | None:
    """Changes when the file is replaced or written to. None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@contextlib.contextmanager
def locked(path: Path, patience: float = _PATIENCE) -> Iterator[bool]:
    """Yields whether this process has the file or folder to itself. The lock ends with the process, however that ends.

    Some file systems have no locks, and a stranger may hold one for ever, so the block runs in any case.
    """
    with contextlib.ExitStack() as held:
        is_ours = False
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
            held.callback(os.close, descriptor)
            end = time.monotonic() + patience
            while not is_ours:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked child may keep it open
                    is_ours = True
                except BlockingIOError:
                    if time.monotonic() >= end:
                        break
                    time.sleep(_POLL)
        yield is_ours
