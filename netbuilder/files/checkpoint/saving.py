"""Writes a checkpoint."""

import json
import os
import threading
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from netbuilder.files.array_file import write_arrays
from netbuilder.files.checkpoint import trees
from netbuilder.files.checkpoint.contents import Contents, contents_of
from operators.core.arrays import describe, is_array
from operators.core.errors import NetWarning
from operators.core.files.atomic import FileError, FilePath
from operators.core.int8 import QuantisedTensor
from operators.core.stateful import Stateful
from operators.mpi.stores import Store
from operators.mpi.worlds import World
from operators.runtime.scopes import Scope
from workspace.current import current
from workspace.devices import faults
from workspace.resuming import Progress, not_started, progress_of
from workspace.store import Workspace

STATE, USER_METADATA = "netbuilder_state", "netbuilder_metadata"

_STATELESS = (type(threading.Lock()), Scope, Store, World)


def _values(contents: Contents, workspace: Workspace, path: FilePath) -> dict[str, Any]:
    values = {name: workspace.read(name) for name in contents.all() if workspace.has_blob(name)}
    for name in (*contents.fixed, *contents.named):
        if values.get(name) is None:
            raise FileError(f"cannot write '{os.fspath(path)}': '{name}' has no value: feed it, or run the init net")
    return {name: value for name, value in values.items() if value is not None and not isinstance(value, _STATELESS)}


def _progress(net_name: str, workspace: Workspace) -> Progress:
    if net_name in workspace.nets:
        return progress_of(workspace.nets[net_name])
    return workspace.awaited.setdefault(net_name, not_started())


def save(
    model: Any, path: FilePath, *, extra_blobs: Iterable[Any] = (), metadata: Mapping[str, Any] | None = None
) -> None:
    """Writes all that `model.net` needs to carry on from here, atomically, from the current workspace.

    `metadata` is anything that JSON can hold, such as the epoch; `restore` returns it.

    `extra_blobs` names more blobs, such as weights that are fed and never updated; give them to `restore` too.
    """
    write(contents_of(model, extra_blobs), model.net.Name(), path, metadata)


def write(contents: Contents, net_name: str, path: FilePath, metadata: Mapping[str, Any] | None) -> list[str]:
    """Returns the names of the blobs that the file holds."""
    try:
        notes = json.dumps(dict(metadata or {}), default=_plain)
    except (TypeError, ValueError) as error:
        raise FileError(f"cannot write '{os.fspath(path)}': JSON cannot hold its metadata ({error})") from None
    workspace = current()
    faults.raise_any()  # a GPU that has met a bad id must not replace a good checkpoint
    arrays: dict[str, Any] = {}
    state: dict[str, Any] = {"net": _progress(net_name, workspace), "texts": {}, "objects": {}}
    for name, value in _values(contents, workspace, path).items():
        if is_array(value) and value.dtype.kind != "O":
            arrays[name] = value
        elif is_array(value) or isinstance(value, bytes):
            state["texts"][name] = value
        elif isinstance(value, QuantisedTensor):
            state["objects"][name] = {"kind": "Int8Tensor", "parts": [value.codes, *value.grid]}
        elif isinstance(value, Stateful):
            state["objects"][name] = {"kind": type(value).__name__, **value.state()}
        else:
            warnings.warn(f"a checkpoint cannot keep '{name}', which is {describe(value)}", NetWarning, stacklevel=2)
    state["as_filled"] = contents.as_filled
    names = [*arrays, *state["texts"], *state["objects"]]
    described = json.dumps(trees.split(state, arrays))
    write_arrays(path, arrays, {STATE: described, USER_METADATA: notes})
    return names


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"found {type(value).__name__}")
    return value.tolist()
