"""Writes an exported model, with its weights in a second file if need be. A failure leaves the previous one whole."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from netbuilder.onnx.exporting.protos import LARGEST_MESSAGE, PRODUCER, Draft
from operators.core.files.atomic import FileError, FilePath, atomic_write
from operators.core.files.generations import Family, new_generation
from operators.core.files.messages import MAX_MESSAGE

_ALIGNMENT = 4096  # lets a runtime map the weights into memory
_LEAST_EXTERNAL = 1024  # bytes; shape inference cannot read the small constants from another file
_MODEL_START = b"\x08"  # the tag of ir_version, which protobuf writes first


def _move_weights(draft: Draft, file: BinaryIO, location: str) -> None:
    for name in [name for name, x in draft.arrays.items() if x.nbytes >= _LEAST_EXTERNAL and x.dtype != object]:
        array = draft.arrays.pop(name)
        file.write(bytes(-file.tell() % _ALIGNMENT))
        tensor = draft.model.graph.initializer.add(
            name=name,
            dims=array.shape,
            data_type=onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        for key, value in {"location": location, "offset": file.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        file.write(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)


def _may_be_model(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > MAX_MESSAGE:
        return False
    with open(path, "rb") as file:
        return file.read(1) == _MODEL_START


_DATA = Family("data", _may_be_model)


def _own_data(target: Path) -> set[str]:
    """The files that we wrote for the model at `target`. None, if that model will live on under another name."""
    with contextlib.suppress(OSError, DecodeError, UnicodeDecodeError):
        names = set(filter(_DATA.generation_of, os.listdir(target.parent)))
        if names and _may_be_model(target) and target.stat().st_nlink == 1:
            model = onnx.ModelProto.FromString(target.read_bytes())
            listed = {entry.value for tensor in model.graph.initializer for entry in tensor.external_data}
            if model.producer_name == PRODUCER:
                return {name for name in names & listed if not (target.parent / name).is_symlink()}
    return set()


def save(draft: Draft, path: FilePath, external_data: bool = False) -> None:
    """Two files cannot be replaced at once, so the weights get a new name, and the old ones go last."""
    target = Path(os.path.realpath(path))
    with _DATA.saving(target.parent) as claim, atomic_write(path) as file:
        if external_data or draft.size > LARGEST_MESSAGE:
            claim([name := _DATA.name(target.name, new_generation())])
            with atomic_write(target.with_name(name)) as weights:
                if target.exists():
                    shutil.copymode(target, weights.name)  # a private model's weights are private too
                _move_weights(draft, weights, name)
        if draft.size > MAX_MESSAGE:
            cause = "its nodes, strings and small tensors take more than the 2 GB that one ONNX file holds"
            raise FileError(f"cannot write '{os.fspath(path)}': {cause}")
        file.write(draft.whole().SerializeToString())
        claim(_own_data(target))
