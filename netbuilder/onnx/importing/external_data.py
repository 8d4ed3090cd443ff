"""Reads the tensors that a model keeps in files beside it."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import onnx

from netbuilder.onnx.importing.growth import MOST_BYTES
from operators.core.files.atomic import FilePath
from operators.core.files.reading import open_to_read, unreadable

_MOST_SHARING = 4  # tied weights may share their bytes, and each takes memory of its own


class _File(NamedTuple):
    path: Path
    size: int
    identity: tuple[int, int]


def _file(model_path: FilePath, location: str) -> _File:
    """If the model's path is a link, both its ends count: download caches link each file into one store."""
    relative = Path(location.replace("\\", "/"))
    outside = unreadable(model_path, f"it has data in '{relative}', outside the model's folder")
    if relative.is_absolute() or ".." in relative.parts or not relative.parts or "\0" in location:
        raise outside
    own, linking = Path(os.path.realpath(model_path)).parent, Path(os.path.realpath(Path(model_path).parent))
    path = (own if os.path.lexists(own / relative) else Path(model_path).parent) / relative
    if {own, linking}.isdisjoint(Path(os.path.realpath(path)).parents):
        raise outside
    with open_to_read(path) as file:
        status = os.fstat(file.fileno())
    return _File(path, status.st_size, (status.st_dev, status.st_ino))


def _span(tensor: onnx.TensorProto, file: _File, model_path: FilePath) -> tuple[int, int]:
    numbers = {entry.key: str(entry.value) for entry in tensor.external_data if entry.key in ("offset", "length")}
    if not all(number.isdecimal() and len(number) <= 20 for number in numbers.values()):
        raise unreadable(model_path, f"the offset and the length of '{tensor.name}' must be whole numbers")
    start = int(numbers.get("offset", 0))
    end = start + int(numbers["length"]) if "length" in numbers else max(file.size, start)
    if end > file.size:
        raise unreadable(
            file.path, f"it is truncated: it has {file.size} bytes, but '{tensor.name}' ends at byte {end}"
        )
    return start, end


def _location(tensor: onnx.TensorProto) -> str:
    return next((str(entry.value) for entry in tensor.external_data if entry.key == "location"), "")


def bring_in(tensors: Iterable[onnx.TensorProto], model_path: FilePath) -> None:
    """Checks where each external tensor lies, and only then reads any."""
    external = [tensor for tensor in tensors if tensor.data_location == onnx.TensorProto.EXTERNAL]
    file_at = functools.cache(functools.partial(_file, model_path))
    files = [file_at(_location(tensor)) for tensor in external]
    spans = [_span(tensor, file, model_path) for tensor, file in zip(external, files)]
    wanted, held = sum(end - start for start, end in spans), sum({file.identity: file.size for file in files}.values())
    if wanted > max(MOST_BYTES, _MOST_SHARING * held):
        raise unreadable(model_path, f"its tensors overlap: they take {wanted:,} bytes from files of {held:,}")
    for tensor, file, (start, end) in zip(external, files, spans):
        with open_to_read(file.path) as data:
            data.seek(start)
            tensor.raw_data = data.read(end - start)
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]
