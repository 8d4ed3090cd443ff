"""Reads files of tab-separated fields, a batch of rows at a time."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from operators import Array, BadInput, Context, Ints, operator
from operators.core.checks import require
from operators.core.files.reading import HeldFile, unreadable
from operators.core.files.text import CHUNK, as_bytes, text_lines
from operators.core.gradient import no_gradient
from operators.core.interruptions import freed_at_fork
from operators.core.tensor_protos import dtype_of
from operators.runtime.handles import ON_HOST, expect

Line = tuple[int, str]


class _Source:
    """A file, or a pipe, whose bytes can be taken only once."""

    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                self._file, self.is_pipe = HeldFile(file), not file.seekable()
        except OSError as error:
            raise unreadable(path, error.strerror) from None

    def chunks(self) -> Iterator[bytes]:
        offset = 0
        while chunk := os.read(self._file.descriptor, CHUNK) if self.is_pipe else self._file.read_some(CHUNK, offset):
            offset += len(chunk)
            yield chunk


def _lines(source: _Source, passes: int, is_blank: Callable[[str], bool]) -> Iterator[Line]:
    for _ in range(passes):
        is_empty = True
        for number, line in enumerate(text_lines(source.chunks()), 1):
            if not is_blank(line):
                is_empty = False
                yield number, line
        if is_empty:  # scripts give a huge number of passes to mean "for ever"
            return


def _blank_test(dtypes: Sequence[np.dtype[Any]]) -> Callable[[str], bool]:
    """A line of nothing but spaces and tabs is a row only where all its fields are strings."""
    if any(dtype.kind != "O" for dtype in dtypes):
        return lambda line: not line.strip()
    return lambda line: not line and len(dtypes) > 1


class TextFileReader:
    def __init__(self, path: str, dtypes: Sequence[np.dtype[Any]], passes: int) -> None:
        self.dtypes, self._path, self._passes = dtypes, path, passes
        self._source, self._process = _Source(path), os.getpid()
        if self._source.is_pipe and passes > 1:
            raise unreadable(path, f"it is a pipe, which can be read only once, but num_passes is {passes}")
        self._lines: Iterator[Line] | None = _lines(self._source, passes, _blank_test(dtypes))
        self._ahead: deque[Line] = deque()  # rows stay here until they have been delivered
        self._delivered = 0
        self._lock = freed_at_fork(threading.Lock())

    def _resumed(self) -> Iterator[Line]:
        if self._source.is_pipe:
            raise unreadable(self._path, "it is a pipe, and an earlier read of it failed or was interrupted")
        self._ahead.clear()
        return itertools.islice(_lines(self._source, self._passes, _blank_test(self.dtypes)), self._delivered, None)

    def _look_ahead(self, count: int) -> None:
        if self._source.is_pipe and os.getpid() != self._process:
            raise unreadable(self._path, "it is a pipe, whose rows belong to the process that opened it")
        # An error, Ctrl-C or a fork stops a generator for good, and it would then seem to be at the end.
        lines, self._lines = self._lines or self._resumed(), None
        try:
            self._ahead.extend(itertools.islice(lines, max(count - len(self._ahead), 0)))
        except (BadInput, OSError) as problem:
            raise unreadable(self._path, problem) from None
        self._lines = lines

    def _field(self, text: str, dtype: np.dtype[Any], line: int) -> Any:
        if dtype.kind == "O":
            return as_bytes(text)
        if not text.strip():
            return 0
        try:
            return dtype.type(float(text) if dtype.kind == "f" else int(text))
        except (ValueError, OverflowError):
            raise BadInput(f"line {line} of '{self._path}' has {text[:40]!r} where {dtype.name} is due") from None

    def _row(self, number: int, line: str) -> list[Any]:
        fields, wanted = line.split("\t"), len(self.dtypes)
        fields = fields if any(fields[wanted:]) else fields[:wanted]  # spreadsheets may end a row with tabs
        require(len(fields) == wanted, f"line {number} of '{self._path}' has {len(fields)} fields, but needs {wanted}")
        return [self._field(text, dtype, number) for text, dtype in zip(fields, self.dtypes)]

    def read(self, count: int) -> tuple[Array, ...]:
        with self._lock:
            self._look_ahead(count)
            rows = [self._row(*line) for line in itertools.islice(self._ahead, count)]
            columns = tuple(np.array([row[i] for row in rows], dtype) for i, dtype in enumerate(self.dtypes))
            for _ in rows:
                self._ahead.popleft()
            self._delivered += len(rows)
            return columns


@operator("CreateTextFileReader", **ON_HOST)
def create_text_file_reader(*, filename: str, field_types: Ints, num_passes: int = 1) -> TextFileReader:
    """Opens a file of tab-separated fields, whose types are numbers of `core.DataType`.

    There is no header and no quoting: a string keeps its spaces, and any bytes that are not UTF-8. A pipe allows one
    pass, in the process that opened it.
    """
    require(field_types, "field_types must give the type of at least one field")
    return TextFileReader(filename, [dtype_of(data_type) for data_type in field_types], num_passes)


@operator("TextFileReaderRead", gradient_maker=no_gradient, outputs="fields...", **ON_HOST)
def text_file_reader_read(handle: object, *, context: Context, batch_size: int = 1) -> tuple[Array, ...]:
    """The next `batch_size` rows, as a tensor for each field; an empty number is 0. At the end they are empty."""
    reader, outputs = expect(handle, TextFileReader, "CreateTextFileReader"), len(context.outputs)
    require(len(reader.dtypes) == outputs, f"has {len(reader.dtypes)} fields, but there are {outputs} outputs", reader)
    require(batch_size > 0, f"batch_size is {batch_size}, but must be positive")
    return reader.read(batch_size)
