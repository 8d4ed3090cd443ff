"""Reads Parquet, some thousands of rows at a time."""

import io
import os
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet

from netbuilder.data.columns import Features, positions_in, wanted_columns
from netbuilder.data.converting import BadRow, convert
from netbuilder.data.workers import mapped
from operators.core import threads

MARK = b"PAR1"

_ROWS = 1 << 15
_BUFFER = 1 << 16  # bytes for each column; without one, Arrow holds a whole row group, which may be the whole file


def tables(file: io.BufferedReader, features: Features) -> Iterator[tuple[pa.Table, int]]:
    """With the bytes that the rows so far stand for."""
    if not file.seekable():
        raise ValueError("Parquet cannot come through a pipe, since its index is at its end")
    done, size = 0, os.fstat(file.fileno()).st_size
    try:
        parquet = pyarrow.parquet.ParquetFile(pa.OSFile(file.name), buffer_size=_BUFFER, pre_buffer=False)
        header = parquet.schema_arrow.names
        names = {column: header[at] for column, at in positions_in(header, wanted_columns(features)).items()}
        batches = parquet.iter_batches(_ROWS, columns=list(set(names.values())), use_threads=threads.count() > 1)
        for batch, rows in mapped(lambda batch: convert({c: batch[n] for c, n in names.items()}, features), batches):
            table = rows.result()
            done += batch.num_rows
            yield table, size * done // max(parquet.metadata.num_rows, 1)
    except BadRow as problem:
        raise ValueError(f"row {done + problem.row + 1}: {problem}") from None
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"its Parquet data is damaged or cut short ({str(error).splitlines()[0]})") from None
