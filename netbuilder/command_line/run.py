"""`netbuilder run`."""

import argparse
import urllib.parse
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from netbuilder.command_line.console import say
from netbuilder.command_line.inputs import arrays_for, check_all_given
from netbuilder.command_line.models import Model, open_to_run, refuse_to_overwrite
from operators.core.arrays import describe
from operators.core.errors import NetError
from operators.core.files.atomic import atomic_write
from operators.core.nets import read_from_outside
from operators.core.types import Array
from operators.proto.caffe2_pb2 import CPU, CUDA, DeviceOption
from workspace.devices.gpus import NumGpuDevices
from workspace.predictor import Predictor
from workspace.settings import engine

_MOST_SHOWN = 60  # elements
_LONGEST_KEY = 65_000  # bytes: zip counts them in 16 bits


def results_of(model: Model, arrays: Mapping[str, Array]) -> dict[str, Any]:
    """`model` comes from `Model.giving`."""
    listed = model.predict.external_input
    listed.extend([name for name in read_from_outside(model.predict.op) if listed and name not in listed])
    with engine("interpreter"):  # compiling would not repay one run
        values = Predictor(model.init, model.predict).run(arrays)
    return dict(zip(model.predict.external_output, values))


def _placed(model: Model, options: argparse.Namespace) -> Model:
    if "device" in options:
        gpu = options.device
        return model.on(DeviceOption(device_type=CPU) if gpu is None else DeviceOption(device_type=CUDA, device_id=gpu))
    if any(option.device_type == CUDA for option in model.device_options()) and not NumGpuDevices():
        raise NetError("the model is pinned to CUDA, but there is no usable GPU: add --device cpu")
    return model


def _without_objects(value: Any) -> Array:
    array = np.asarray(value)
    return array.astype(bytes) if array.dtype.kind == "O" else array


def _key(name: str) -> str:
    """A blob's name in a .npz, which is a zip archive: unpacked on any system, it must stay inside its folder."""
    *folders, _ = name.split("/")
    is_plain = name.isprintable() and "\\" not in name and not PureWindowsPath(name).drive
    return name if is_plain and all(folder.strip(". ") for folder in folders) else urllib.parse.quote(name, safe="")


def _check_keys(names: Sequence[str]) -> None:
    owners: dict[str, str] = {}
    for name in names:
        if len(_key(name).encode()) > _LONGEST_KEY:
            raise NetError(f"the name '{name[:40]}...' is too long for a .npz: write that output to a .npy")
        if (owner := owners.setdefault(_key(name), name)) != name:
            raise NetError(f"'{owner}' and '{name}' would have one name in a .npz: choose with --blob")


def _write(path: str, results: Mapping[str, Any]) -> None:
    with atomic_write(path) as file:
        if path.lower().endswith(".npy"):
            return np.save(file, _without_objects(*results.values()), allow_pickle=False)
        with zipfile.ZipFile(file, "w") as archive:  # numpy.savez cannot take an array that is named "file"
            for name, value in results.items():
                with archive.open(f"{_key(name)}.npy", "w", force_zip64=True) as member:
                    np.save(member, _without_objects(value), allow_pickle=False)


def _check_output(path: str, model: Model, options: argparse.Namespace) -> None:
    refuse_to_overwrite(path, [*model.paths, *(each.path for each in options.input)])
    if not path.lower().endswith((".npy", ".npz")):
        raise NetError(f"the output is '{path}', but must end in .npz or .npy")
    if path.lower().endswith(".npy") and (count := len(model.predict.external_output)) != 1:
        raise NetError(f"the model has {count} outputs, but a .npy file holds one: use .npz, or choose with --blob")
    if path.lower().endswith(".npz"):
        _check_keys(model.predict.external_output)


def main(options: argparse.Namespace) -> int:
    model = _placed(open_to_run(options.model), options).giving(options.blob)
    if options.output:
        _check_output(options.output, model, options)
    arrays = arrays_for(model, options.input)
    check_all_given(model, arrays, "=FILE.npy")
    results = results_of(model, arrays)
    if options.output:
        _write(options.output, results)
    for name, value in results.items():
        is_renamed = options.output and options.output.lower().endswith(".npz") and _key(name) != name
        say(f"{name}: {describe(value)}" + (f", as {_key(name)}" if is_renamed else ""))
        if not options.output:
            say(np.array2string(np.asarray(value), threshold=_MOST_SHOWN))
    return 0
