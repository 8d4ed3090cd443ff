"""One pass over the files. The order of its rows depends on neither their format, the batch size nor the ranks."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from netbuilder.data import parquet_files, text_files
from netbuilder.data.batches import Rows
from netbuilder.data.bookmarks import Bookmark
from netbuilder.data.columns import Features
from netbuilder.data.converting import joined
from netbuilder.data.settings import Settings
from operators.core.files.atomic import FileError
from operators.core.files.reading import impostor, unreadable

_LEAST_ROWS = 1 << 15  # that are handed over at once


class Stretch(NamedTuple):
    rows: Rows
    batches: int
    batch_size: int  # on all ranks together
    expected: int | None  # a guess at the rows of the epoch


def _file_tables(path: str, features: Features, names: Sequence[str] | None) -> Iterator[tuple[pa.Table, int]]:
    """With the bytes that have been read so far."""
    try:
        with open(path, "rb") as file:
            if (head := file.peek(1)) and (cause := impostor(head)):
                raise ValueError(cause)
            if head.startswith(parquet_files.MARK):
                yield from parquet_files.tables(file, features)
            else:
                for table in text_files.tables(file, features, names):
                    yield table, file.tell() if file.seekable() else 0
    except OSError as error:
        raise unreadable(path, error.strerror or error) from None
    except ValueError as problem:
        raise unreadable(path, problem) from None


def _windows(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    held, count = [], 0
    for table in tables:
        held.append(table)
        count += table.num_rows
        while count >= size:
            rest = joined(held)
            held, count = [rest.slice(size)], count - size
            yield rest.slice(0, size)
    if count:
        yield joined(held)


class Epoch:
    """What is left of the bookmark's epoch."""

    def __init__(self, settings: Settings, bookmark: Bookmark) -> None:
        self._settings, self._file_rows = settings, bookmark.file_rows
        self._number, self._done = bookmark.position
        self._expected: int | None = None

    def _permutation(self, count: int, stream: int) -> np.ndarray:
        # numpy keeps the streams of its bit generators from one version to the next, but not its shuffles.
        bits = np.random.PCG64([self._settings.seed or 0, self._number, stream])
        keys = bits.random_raw(count) >> np.uint64(32) << np.uint64(32) | np.arange(count, dtype=np.uint64)
        return np.sort(keys).astype(np.uint32)

    def _tables(self, skipped: int) -> Iterator[pa.Table]:
        settings = self._settings
        paths, rows, passed = settings.paths, 0, 0
        sizes = list(map(os.path.getsize, paths))
        whole = sum(sizes)
        for index in range(len(paths)) if settings.seed is None else self._permutation(len(paths), 0).tolist():
            before = rows
            if rows + self._file_rows.get(index, skipped + 1) <= skipped:
                rows += self._file_rows[index]
            else:
                for table, read in _file_tables(paths[index], settings.features, settings.names):
                    rows += table.num_rows
                    self._expected = rows * whole // (passed + read) if read else None
                    if rows > skipped:
                        yield table.slice(max(table.num_rows - (rows - skipped), 0))
                self._file_rows[index] = rows - before
            passed += sizes[index]
        self._expected = rows
        if rows < settings.ranks:
            others = f" and {len(paths) - 1} more" * (len(paths) > 1)
            cause = f"{rows} rows are too few for {settings.ranks} ranks" if rows else "there are no rows"
            raise FileError(f"cannot read '{paths[0]}'{others}: {cause}")

    def _ordered(self) -> Iterator[pa.Table]:
        if self._settings.seed is None:
            yield from _windows(self._tables(self._done), _LEAST_ROWS)
            return
        size = self._settings.shuffle_rows
        first, used = divmod(self._done, size)
        for number, window in enumerate(_windows(self._tables(first * size), size), first):
            yield window.take(self._permutation(window.num_rows, 1 + number)[used:])
            used = 0

    def _stretch(self, table: pa.Table, count: int, size: int) -> Stretch:
        """This rank's share of the first `count` batches."""
        rank, ranks = self._settings.rank, self._settings.ranks
        start, end = size * rank // ranks, size * (rank + 1) // ranks
        table = table.slice(0, count * size)
        if ranks > 1:
            table = table.take(np.arange(count * size).reshape(-1, size)[:, start:end].ravel())
        return Stretch(Rows(table, range(0, table.num_rows + 1, end - start)), count, size, self._expected)

    def stretches(self) -> Generator[Stretch, None, None]:
        ranks, rest = self._settings.ranks, None
        step = self._settings.batch_size * ranks
        for table in self._ordered():
            rest = table if rest is None else joined([rest, table])
            # A row for each rank is kept back: fewer than that at the end join the batch before.
            if (count := (rest.num_rows - ranks) // step) > 0:
                stretch, rest = self._stretch(rest, count, step), rest.slice(count * step)
                yield stretch
        if rest is not None and rest.num_rows >= ranks:
            yield self._stretch(rest, 1, rest.num_rows)
        elif rest is not None and rest.num_rows:
            raise FileError(f"the epoch has {rest.num_rows} rows left, too few for {ranks} ranks: resume it on fewer")
