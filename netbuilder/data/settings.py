"""What a reader was asked for."""

import os
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from netbuilder.data.columns import Features
from operators.core.files.atomic import FilePath
from operators.core.files.reading import unreadable

_FINGERPRINTED = 1 << 12  # bytes of each file


class Settings(NamedTuple):
    paths: list[str]
    features: Features
    names: Sequence[str] | None
    batch_size: int
    seed: int | None
    shuffle_rows: int
    rank: int
    ranks: int

    def fingerprint(self) -> list[Any]:
        """Differs where the rows or their order do, as far as that is cheap to tell. The files may move."""
        checksum = 0
        for path in filter(os.path.isfile, self.paths):
            with open(path, "rb") as file:
                checksum = zlib.crc32(b"%d %b" % (os.path.getsize(path), file.read(_FINGERPRINTED)), checksum)
        return [checksum] if self.seed is None else [checksum, self.seed, self.shuffle_rows]


def _within(path: Path) -> list[Path]:
    """Spark and Hive leave their own files, such as _SUCCESS, beside the data."""
    if not path.exists():
        raise unreadable(path, "No such file or directory")
    if not path.is_dir():
        return [path]
    return [
        file for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "_")) for file in _within(entry)
    ]


def paths_of(files: FilePath | Iterable[FilePath]) -> list[str]:
    given = [files] if isinstance(files, (str, os.PathLike)) else list(files)
    if not given:
        raise ValueError("a reader needs at least one file")
    if not (paths := [str(file) for path in given for file in _within(Path(path))]):
        raise unreadable(given[0], "it is an empty folder")
    return paths
