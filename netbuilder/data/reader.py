"""The reader that scripts hold. Arrow is imported only once rows are read."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from netbuilder.data.batches import Batch, Rows
from netbuilder.data.bookmarks import Bookmark, Position
from netbuilder.data.columns import Features, checked, positions_in, wanted_columns
from netbuilder.data.settings import Settings, paths_of
from netbuilder.data.workers import in_background
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.core.files.atomic import FilePath
from operators.core.files.reading import unreadable
from operators.mpi.job import current_job
from workspace.diagnostics.progress_bar import QUIET_SECONDS, on_terminal


class Reader:
    """Each loop over it gives the batches from its position to the end of that epoch.

    `files` are CSV, TSV or Parquet files, or folders of them. `features` says, by the name of its blob, what a batch
    holds. `names` are the columns of text files that have no header. With a `seed`, each epoch has its own order of
    the files, and of every `shuffle_rows` rows. The checkpoints of `model` keep the position. Each rank gets
    `batch_size` rows of every batch; `share` is (rank, ranks), and by default the job's.

    - A text file may be gzipped, and separated by tabs, commas, semicolons or bars. Its header may have any order and
      letter case. Titles, empty rows, repeated headers and short lines that start with `#` are skipped.
    - An empty or null value is missing, and so is a number spelt NA, N/A, #N/A, NaN, null, None or \\N.
    - The order of the rows does not depend on the format, the batch size or the number of ranks.
    - Resuming skips finished files, and decodes the current one up to the position.
    """

    def __init__(
        self,
        files: FilePath | Iterable[FilePath],
        features: Features,
        batch_size: int,
        *,
        names: Sequence[str] | None = None,
        seed: int | None = None,
        shuffle_rows: int = 100_000,
        model: ModelHelper | None = None,
        share: tuple[int, int] | None = None,
        progress: bool = True,
    ) -> None:
        features, (rank, ranks) = checked(features), share or (current_job().rank, current_job().size)
        for name, count in ("batch_size", batch_size), ("shuffle_rows", shuffle_rows):
            if not 0 < count < 2**32:
                raise ValueError(f"{name} is {count}, but must be positive and below 2**32")
        if not 0 <= rank < ranks:
            raise ValueError(f"share is {share}, but must be (rank, ranks), where the first rank is 0")
        if seed is not None and seed < 0:
            raise ValueError(f"seed is {seed}, but cannot be negative")
        if names is not None:
            try:
                positions_in(names := list(names), wanted_columns(features))
            except ValueError as problem:
                raise ValueError(f"`names` stands for a header, and {problem}") from None
        self._settings = Settings(paths_of(files), features, names, batch_size, seed, shuffle_rows, rank, ranks)
        self._bookmark = Bookmark(self._settings.fingerprint)
        self._shows_progress, self._has_begun = progress and rank == 0, False
        if model is not None:
            model._bookmarks.append(self._bookmark)

    @property
    def epoch(self) -> int:
        """How many epochs have been read to their end."""
        return self._bookmark.position.epoch

    def __iter__(self) -> Iterator[Batch]:
        from tqdm import tqdm

        from netbuilder.data.epochs import Epoch

        self._begin()
        bookmark, is_quiet = self._bookmark, not (self._shows_progress and on_terminal())
        position = bookmark.position
        stretches = in_background(Epoch(self._settings, bookmark).stretches())
        looks: dict[str, Any] = {"unit": "row", "unit_scale": True, "leave": False, "delay": QUIET_SECONDS}
        bar = tqdm(desc=f"epoch {position.epoch + 1}", initial=position.rows, disable=is_quiet, **looks)
        with contextlib.closing(stretches), bar:
            for rows, count, size, bar.total in stretches:
                for number in range(count):
                    position = bookmark.position = Position(position.epoch, position.rows + size)
                    bar.update(size)
                    yield rows.batch(number)
                    if bookmark.position is not position:
                        raise NetError("a checkpoint or another loop has moved the reader: start this loop again")
        bookmark.position = Position(position.epoch + 1)

    def _begin(self) -> None:
        for path in self._settings.paths:
            if not os.path.exists(path):
                raise unreadable(path, "No such file or directory")
            if not os.path.isfile(path) and (self._has_begun or self._settings.ranks > 1):
                raise unreadable(path, "it is a pipe, which only one loop of one rank can read")
        self._has_begun = True


def batch_of(rows: Any, features: Features) -> Batch:
    """What a reader would make of rows in memory: a dict of columns, a data frame or an Arrow table."""
    import pyarrow as pa

    from netbuilder.data.converting import BadRow, convert, single

    table, features = pa.table(rows), checked(features)
    positions = positions_in(table.column_names, wanted_columns(features))
    try:
        converted = convert({column: single(table.column(at)) for column, at in positions.items()}, features)
    except BadRow as problem:
        raise ValueError(f"row {problem.row + 1}: {problem}") from None
    return Rows(converted, [0, table.num_rows]).batch(0)
