"""Named arrays and text metadata in one safetensors file, with a format version and checksums.

The safetensors package checks the header. The data goes through here in pieces, since a second copy of a table may not
fit in memory: the package (0.8) cannot write from a GPU, and holds a whole array in order to read a slice of it.

Format version 1 has two metadata keys of its own. `netbuilder_format_version` is "1", and any other is refused.
`netbuilder_checksums` holds CRC-32s in hexadecimal: of the other metadata, and then of each array with its name, type
and shape, in order of name.
"""

import contextlib
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import safetensors
from zlib_ng.zlib_ng import crc32  # zlib's sums, fast enough to keep up with a disk

from operators.core.arrays import allocate, describe, is_array, on_device, to_host
from operators.core.files.atomic import FileError, FilePath, atomic_write
from operators.core.files.reading import open_to_read, unreadable
from operators.core.types import Array, Shape
from operators.cuda.runtime import copy_into

FORMAT_VERSION = 1

_METADATA, _VERSION, _CHECKSUMS = "__metadata__", "netbuilder_format_version", "netbuilder_checksums"
_LONGEST_HEADER = 100_000_000
_PIECE = 1 << 23  # bytes
_DTYPES = {"BOOL": np.dtype(bool)} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind, sizes in {"f": (2, 4, 8), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8)}.items()
    for size in sizes
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}


class Entry(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]
    offset: int  # from the end of the header

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _checksum_of_text(*description: object) -> int:
    return crc32(json.dumps(description, sort_keys=True).encode())


def _first_checksum(name: str, entry: Entry) -> int:
    """An array's checksum starts from its description, so that it covers the header too."""
    return _checksum_of_text(name, _CODES[entry.dtype], entry.shape)


def _pieces(array: Array) -> Iterator[Array]:
    flat, step = array.reshape(-1), _PIECE // array.dtype.itemsize
    return (flat[start : start + step] for start in range(0, flat.size, step))


def _layout(arrays: Mapping[str, Array], path: FilePath) -> dict[str, Entry]:
    for name, array in arrays.items():
        if name == _METADATA or not is_array(array) or array.dtype not in _CODES:
            raise FileError(f"cannot write '{os.fspath(path)}': it cannot hold '{name}', {describe(array)}")
    entries, offset = {}, 0
    for name in sorted(arrays, key=lambda name: -arrays[name].dtype.itemsize):  # so that every array is aligned
        entries[name] = Entry(tuple(arrays[name].shape), arrays[name].dtype, offset)
        offset += entries[name].nbytes
    return entries


def _header(entries: Mapping[str, Entry], metadata: Mapping[str, str], checksums: Mapping[str, int]) -> bytes:
    """Its length does not depend on the checksums."""
    listed = [_checksum_of_text(metadata), *(checksums.get(name, 0) for name in sorted(entries))]
    own = {_VERSION: str(FORMAT_VERSION), _CHECKSUMS: " ".join(f"{checksum:08x}" for checksum in listed)}
    arrays = {
        name: {"dtype": _CODES[e.dtype], "shape": e.shape, "data_offsets": [e.offset, e.offset + e.nbytes]}
        for name, e in entries.items()
    }
    text = json.dumps({_METADATA: {**metadata, **own}, **arrays}).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def write_arrays(path: FilePath, arrays: Mapping[str, Array], metadata: Mapping[str, str] | None = None) -> None:
    """Writes numeric arrays from any device, atomically."""
    entries, checksums = _layout(arrays, path), {}
    texts = {str(key): str(value) for key, value in (metadata or {}).items() if key not in (_VERSION, _CHECKSUMS)}
    with atomic_write(path) as file, ThreadPoolExecutor(1) as helper:
        if file.write(_header(entries, texts, {})) > _LONGEST_HEADER:
            raise FileError(f"cannot write '{os.fspath(path)}': safetensors allows 100 MB of names and metadata")
        for name, entry in entries.items():
            checksums[name] = _first_checksum(name, entry)
            for piece in _pieces(arrays[name]):
                data = np.ascontiguousarray(to_host(piece)).data
                summing = helper.submit(crc32, data, checksums[name])
                file.write(data)
                checksums[name] = summing.result()
        file.seek(0)
        file.write(_header(entries, texts, checksums))


class ArrayFile:
    """An open file whose header agrees with its size. Call `verify` before relying on its data."""

    def __init__(self, file: BinaryIO, path: FilePath) -> None:
        self._file, self.path = file, path
        header, self._start = _read_header(file, path)
        self.metadata: dict[str, str] = header.pop(_METADATA, None) or {}
        _check_version(self.metadata.pop(_VERSION, None), path)
        if strange := [name for name, listed in header.items() if listed["dtype"] not in _DTYPES]:
            raise unreadable(path, f"'{strange[0]}' is {header[strange[0]]['dtype']}, which is not supported")
        self.entries = {
            name: Entry(tuple(listed["shape"]), _DTYPES[listed["dtype"]], listed["data_offsets"][0])
            for name, listed in header.items()
        }
        of_metadata, *of_arrays = self.metadata.pop(_CHECKSUMS, "").split(" ")
        if of_metadata != f"{_checksum_of_text(self.metadata):08x}" or len(of_arrays) != len(header):
            raise unreadable(path, "it is damaged: its header does not match its checksum")
        self._checksums = dict(zip(sorted(header), of_arrays))

    def verify(self, names: Iterable[str] | None = None) -> None:
        """Reads these arrays, or all, and compares their checksums."""
        buffers = [np.empty(_PIECE, np.uint8) for _ in range(2)]  # one is summed while the other is read
        with ThreadPoolExecutor(1) as helper:
            for name in sorted(self.entries if names is None else names, key=lambda name: self.entries[name].offset):
                entry = self.entries[name]
                self._file.seek(self._start + entry.offset)
                summing = helper.submit(_first_checksum, name, entry)
                for turn, start in enumerate(range(0, entry.nbytes, _PIECE)):
                    piece = self._fill(buffers[turn % 2][: entry.nbytes - start])
                    summing = helper.submit(crc32, piece.data, summing.result())
                if f"{summing.result():08x}" != self._checksums[name]:
                    raise unreadable(self.path, f"it is damaged: '{name}' does not match its checksum")

    def read(self, name: str) -> Array:
        array = allocate(self.entries[name].shape, self.entries[name].dtype)
        self.read_into(name, array)
        return array

    def read_into(self, name: str, target: Array, first: int = 0) -> None:
        """Fills a contiguous array on any device with the stored elements from number `first` on, in row order."""
        entry = self.entries[name]
        skipped = first * entry.dtype.itemsize
        if (
            target.dtype != entry.dtype
            or not target.flags.c_contiguous
            or not 0 <= skipped <= entry.nbytes - target.nbytes
        ):
            raise unreadable(
                self.path, f"'{name}' is {entry.dtype}{list(entry.shape)}, and cannot fill {describe(target)}"
            )
        self._file.seek(self._start + entry.offset + skipped)
        for piece in _pieces(target):
            if on_device(piece):
                copy_into(piece, self._fill(np.empty(piece.shape, piece.dtype)))
            else:
                self._fill(piece)

    def _fill(self, piece: Array) -> Array:
        if self._file.readinto(piece.view(np.uint8).data) != piece.nbytes:  # type: ignore[attr-defined]
            raise unreadable(self.path, "it was truncated while it was being read")
        return piece


@contextlib.contextmanager
def open_arrays(path: FilePath) -> Iterator[ArrayFile]:
    with open_to_read(path) as file:
        yield ArrayFile(file, path)


def _read_header(file: BinaryIO, path: FilePath) -> tuple[dict[str, Any], int]:
    start = file.read(9)
    length = int.from_bytes(start[:8], "little")
    if start[8:] not in (b"{", b""):
        raise unreadable(path, "it is not a safetensors file")
    try:
        with safetensors.safe_open(os.fspath(path), "numpy"):
            file.seek(8)
            return json.loads(file.read(length)), 8 + length
    except MemoryError:  # the package maps the whole file
        raise unreadable(path, "it does not fit in this process's address space: raise `ulimit -v`") from None
    except (safetensors.SafetensorError, ValueError) as error:
        raise unreadable(path, f"it is truncated or damaged ({str(error)[:120]})") from None


def _check_version(version: str | None, path: FilePath) -> None:
    if version is None or not version.isdecimal():
        raise unreadable(path, "it is a safetensors file, but not a netbuilder checkpoint: it has no format version")
    if version != str(FORMAT_VERSION):
        raise unreadable(
            path, f"it has format version {version}, but this netbuilder reads version {FORMAT_VERSION}: upgrade it"
        )
