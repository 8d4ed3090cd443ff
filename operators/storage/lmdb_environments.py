"""Opening an LMDB, through the `lmdb` package: a folder that holds `data.mdb`, or that file alone."""

import os
from typing import Any

from operators.core.errors import BadInput
from operators.core.files.reading import unreadable

_MOST_ROOM = 1 << 40  # what one transaction may add; it takes address space, not disk space
_LEAST_ROOM = 1 << 20


def lmdb() -> Any:
    try:
        import lmdb as package
    except ImportError:
        raise BadInput("an lmdb database needs the lmdb package: pip install lmdb") from None
    return package


def data_file(path: str) -> str:
    return os.path.join(path, "data.mdb") if os.path.isdir(path) else path


def exists(path: str) -> bool:
    return os.path.isfile(data_file(path))


def identity(path: str) -> tuple[int, int]:
    status = os.stat(data_file(path)) if exists(path) else None
    return (status.st_dev, status.st_ino) if status else (0, 0)


def cause_of(error: Exception, path: str) -> str:
    if isinstance(error, lmdb().MemoryError | lmdb().MapFullError):
        return "it does not fit in this process's address space: raise `ulimit -v`"
    return str(error).removeprefix(f"{path}: ")


def declared_size(environment: Any) -> int:
    return (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]


def check_whole(environment: Any, path: str, shown_as: str) -> None:
    declared = declared_size(environment)  # first, since another process may be adding to both
    if (found := os.path.getsize(data_file(path))) < declared:  # touching a page past the end would kill the process
        raise unreadable(shown_as, f"it is truncated: it declares {declared:,} bytes, but has {found:,}")


def _open(path: str, **settings: Any) -> Any:
    # A spare transaction keeps its place in the lock file, which a forked child would share.
    return lmdb().open(path, subdir=not os.path.isfile(path), max_spare_txns=0, **settings)


def open_for_reading(path: str) -> Any:
    """Whoever may write to the lock file takes part in the locking."""
    is_folder = os.path.isdir(path)
    lock = os.path.join(path, "lock.mdb") if is_folder else f"{path}-lock"
    locks = os.access(lock, os.W_OK) if os.path.exists(lock) else is_folder and os.access(path, os.W_OK)
    return _open(path, readonly=True, lock=locks)


def open_for_writing(path: str) -> Any:
    """Under a limit on address space it takes about half of what is left. Its pages and the script need the rest."""
    size, room = os.path.getsize(data_file(path)) if exists(path) else 0, _MOST_ROOM
    while True:
        try:
            environment = _open(path, map_size=size + room)
            break
        except lmdb().MemoryError:
            if (room := room * 7 // 8 // _LEAST_ROOM * _LEAST_ROOM) == 0:
                raise
    if room < _MOST_ROOM:
        environment.set_mapsize(size + room // 2)
    return environment
