"""Reads a checkpoint. Everything is checked before the first blob changes."""

import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from netbuilder.files.array_file import ArrayFile, open_arrays
from netbuilder.files.checkpoint import trees
from netbuilder.files.checkpoint.contents import Contents, contents_of
from netbuilder.files.checkpoint.saving import STATE, USER_METADATA
from operators.core.arrays import allocate, describe, is_array
from operators.core.errors import BadInput
from operators.core.files.atomic import FileError, FilePath
from operators.core.files.reading import unreadable
from operators.core.int8 import Int8Tensor, QuantisedTensor
from operators.core.interruptions import uninterrupted
from operators.core.stateful import State, Stateful
from workspace.current import current
from workspace.devices.gpus import NumGpuDevices
from workspace.resuming import Progress, resume
from workspace.store import Workspace

Change = Callable[[], object]

_MOST_LISTED = 5


def _state_in(file: ArrayFile) -> dict[str, Any]:
    def read(name: str) -> Any:
        file.verify([name])
        return file.read(name)

    if STATE not in file.metadata:
        raise unreadable(file.path, "it holds arrays, but is not a model's checkpoint")
    return trees.join(json.loads(file.metadata[STATE]), read, lambda gpu: gpu < NumGpuDevices())


def _check_complete(contents: Contents, saved: set[str]) -> None:
    if missing := [name for name in contents.required() if name not in saved]:
        more = f" and {len(missing) - _MOST_LISTED} more" if len(missing) > _MOST_LISTED else ""
        listed = ", ".join(map(repr, missing[:_MOST_LISTED]))
        raise BadInput(f"it lacks {listed}{more}: is it another model's? allow_missing=True restores the rest")
    if saved and saved.isdisjoint(contents.all()):
        raise BadInput(f"the model has none of its blobs, such as '{min(saved)}': is it another model's?")


def install(workspace: Workspace, name: str, value: Any) -> None:
    blob = workspace.create_blob(name)
    blob.replace(value)
    blob.unplaced = True  # it goes to the device of its first reader


def _array_changes(
    file: ArrayFile, entry: str, name: str, value: Any, fixed: bool, workspace: Workspace
) -> list[Change]:
    """In place where possible: that takes no memory, and keeps the device and what compiled nets have bound."""
    shape, dtype, _ = file.entries[entry]
    if is_array(value) and (value.shape, value.dtype) == (shape, dtype):
        return [functools.partial(file.read_into, entry, value)]
    if fixed and value is not None:
        raise BadInput(f"its '{entry}' is {dtype}{list(shape)}, but the model's is {describe(value)}")
    array = allocate(shape, dtype)
    return [functools.partial(file.read_into, entry, array), functools.partial(install, workspace, name, array)]


def _entries_for(file: ArrayFile, names: Iterable[str], originals: Mapping[str, str]) -> dict[str, str]:
    """Each blob's array. Weights that were trained as one, and their optimizer's state, stand there only once."""
    entries = {}
    for name in names:
        of_original = (old + name[len(new) :] for new, old in originals.items() if f"{name}_".startswith(new + "_"))
        if entry := name if name in file.entries else next(filter(file.entries.__contains__, of_original), None):
            entries[name] = entry
    return entries


def _object_change(name: str, value: Any, state: State) -> Change:
    if state["kind"] == "Int8Tensor":
        return functools.partial(current().store, name, QuantisedTensor.of(Int8Tensor(*state["parts"])).frozen())
    misfit = f"its '{name}' is a {state['kind']} that does not fit the workspace's"
    if not isinstance(value, Stateful) or type(value).__name__ != state["kind"]:
        advice = ": run the init net first" if value is None else ""
        raise BadInput(f"{misfit}, {describe(value)}{advice}")
    try:
        return value.loader(state)
    except FileError:
        raise
    except BadInput as problem:
        raise BadInput(f"{misfit}: what was saved {problem}") from None


def _resume(net_name: str, progress: Progress, workspace: Workspace) -> None:
    if net_name in workspace.nets:
        resume(workspace.nets[net_name], progress)
    else:
        workspace.awaited[net_name] = progress


def net_change(file: ArrayFile, net_name: str) -> Change:
    return functools.partial(_resume, net_name, _state_in(file)["net"], current())


def blob_changes(
    file: ArrayFile,
    contents: Contents,
    workspace: Workspace,
    allow_missing: bool = False,
    originals: Mapping[str, str] | None = None,
) -> list[Change]:
    state, entries = _state_in(file), _entries_for(file, contents.all(), originals or {})
    fixed = set(contents.as_filled).intersection(state.get("as_filled", ())).union(contents.fixed)
    if not allow_missing:
        arrays = (name for name in file.entries if not name.startswith(trees.PREFIX))
        _check_complete(contents, {*arrays, *entries, *state["texts"], *state["objects"]})
    changes: list[Change] = []
    for name in contents.all():
        value = workspace.read(name) if workspace.has_blob(name) else None
        if name in entries:
            changes += _array_changes(file, entries[name], name, value, name in fixed, workspace)
        elif name in state["texts"]:
            changes.append(functools.partial(install, workspace, name, state["texts"][name]))
        elif name in state["objects"]:
            changes.append(_object_change(name, value, state["objects"][name]))
    file.verify(dict.fromkeys(entries.values()))
    return changes


def apply(changes: Iterable[Change]) -> None:
    with uninterrupted():
        for change in changes:
            change()


def restore(
    model: Any, path: FilePath, *, extra_blobs: Iterable[Any] = (), allow_missing: bool = False
) -> dict[str, Any]:
    """Brings a model in the current workspace to the saved point, and returns the `metadata` that was saved.

    Call it after running the init net, and before or after CreateNet. If it refuses the file, nothing has changed.

    It refuses a file that lacks a parameter or another tensor of the init net, or holds one in another shape or type.
    Only a constant that the script spells out may be missing, and only if the model declares its parameters.
    `allow_missing` leaves the blobs that the file lacks as they are.

    The file is read twice, first to check it, and Ctrl-C is held back while the tensors are written where they are.
    Only a disk that fails between the passes can leave a model half restored, and that raises. On another device, the
    totals of operators such as AccumulateHistogram start again.
    """
    contents = contents_of(model, extra_blobs)
    with open_arrays(path) as file:
        try:
            changes = blob_changes(file, contents, current(), allow_missing, model.param_init_net.ledger.originals)
            changes.append(net_change(file, model.net.Name()))
        except FileError:
            raise
        except BadInput as problem:
            raise FileError(f"cannot restore '{os.fspath(path)}': {problem}") from None
        apply(changes)
        return json.loads(file.metadata[USER_METADATA])
