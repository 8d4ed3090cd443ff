"""A checkpoint of a whole job: a folder with an ordinary checkpoint from each rank, and a manifest that commits them.

New files get new names, so the checkpoint before stays whole until the manifest has been replaced.
"""

import contextlib
import functools
import json
import os
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from netbuilder.distributed import generations, manifests
from netbuilder.distributed.manifests import Part
from netbuilder.distributed.parameter_server import Role
from netbuilder.distributed.ranks import SCRIPT_CHANNEL, rank, size
from netbuilder.distributed.replicas import find_replicas
from netbuilder.distributed.syncing import copy_to_devices
from netbuilder.files.array_file import ArrayFile, open_arrays
from netbuilder.files.checkpoint import restoring, saving
from netbuilder.files.checkpoint.contents import Contents, constants_of, contents_of
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.arrays import is_array
from operators.core.errors import BadInput, NetError
from operators.core.files.atomic import FileError, FilePath
from operators.core.nets import written_by
from operators.mpi.job import current_job
from operators.mpi.packing import Parcel
from workspace.current import current

Result = TypeVar("Result")


def _on_every_rank(what: str, action: Callable[[], Result]) -> list[Result]:
    """Each rank's result, which JSON must be able to hold. If one rank fails, all raise its error."""
    try:
        outcome: dict[str, Any] = {"result": action()}
    except (NetError, OSError) as error:
        outcome = {"error": str(error)}
    outcomes = [note for _, note in current_job().channel(SCRIPT_CHANNEL).allgather(what, what, Parcel([], outcome))]
    for number, note in enumerate(outcomes):
        if "error" in note:
            raise FileError(note["error"] + f" (on rank {number})" * (len(outcomes) > 1))
    return [note["result"] for note in outcomes]


class _Share:
    """What this rank has of a model. Only the first device's tensors count, since the others copy them."""

    def __init__(self, model: ModelHelper | Role, extra_blobs: Iterable[Any]) -> None:
        self.model = model._model if isinstance(model, Role) else model
        self.replicas = find_replicas(self.model)
        self.prefix = self.replicas.prefixes[0] if self.replicas else ""
        whole = contents_of(self.model, extra_blobs)
        whole.fixed.extend(written_by(op for net in getattr(self.replicas, "init_nets", ()) for op in net.Proto().op))
        self.contents = Contents(*(list(filter(self._counts, names)) for names in whole))

    def _counts(self, name: str) -> bool:
        on_other_device = self.replicas is not None and name.startswith(tuple(self.replicas.prefixes[1:]))
        return not (on_other_device and (not _has_value(name) or is_array(current().read(name))))

    def constants(self) -> set[str]:
        return constants_of(self.model).difference(self.contents.fixed, self.contents.named)

    def plain(self, names: Iterable[str]) -> list[str]:
        return [name.removeprefix(self.prefix) for name in names]


def _has_value(name: str) -> bool:
    return current().has_blob(name) and current().blob(name).value is not None


def save_checkpoint(
    model: ModelHelper | Role,
    folder: FilePath,
    *,
    extra_blobs: Iterable[Any] = (),
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Saves all that the job needs to carry on, as `checkpoint.save` does. Every rank calls it, with one folder."""
    share, folder, what = _Share(model, extra_blobs), Path(folder), "save_checkpoint"
    offers: list[Any] = _on_every_rank(what, lambda: [secrets.token_hex(6), share.plain(share.contents.fixed)])
    saved_by_others = {name for _, names in offers[: rank()] for name in names}
    everything = share.contents.all()
    own = {name for name, plain in zip(everything, share.plain(everything)) if plain not in saved_by_others}
    contents = Contents(*([name for name in names if name in own] for names in share.contents))
    generation = offers[0][0]
    path = folder / manifests.part_name(rank(), generation)

    def write() -> Part:
        folder.mkdir(parents=True, exist_ok=True)
        return Part(path.name, share.prefix, saving.write(contents, share.model.net.Name(), path, metadata))

    def begin() -> None:
        commits.append(save.enter_context(generations.under_way(folder, generation)))

    def finish() -> None:
        with save:
            commits[0](parts)

    commits: list[generations.Commit] = []
    with contextlib.ExitStack() as save:
        _on_every_rank(what, lambda: begin() if rank() == 0 else None)
        try:
            parts = [Part(*part) for part in _on_every_rank(what, write)]
            _on_every_rank(what, lambda: finish() if rank() == 0 else None)
        except FileError:
            with contextlib.suppress(OSError):
                path.unlink()
            raise


def _sources(share: _Share, parts: list[Part]) -> dict[int, dict[str, str]]:
    """By file, the stored name and our name of each blob to read from it. A rank prefers the file that it wrote."""
    order = sorted(range(len(parts)), key=lambda number: (len(parts), number) != (size(), rank()))
    stored: dict[str, tuple[int, str]] = {}
    for number in reversed(order):
        stored |= {name.removeprefix(parts[number].prefix): (number, name) for name in parts[number].blobs}
    if missing := [name for name in share.plain(share.contents.required()) if name not in stored]:
        more = f" and {len(missing) - 1} more" * (len(missing) > 1)
        raise BadInput(f"it lacks '{missing[0]}'{more}: is it another model's?")
    # A constant of the script's, such as the loss's scale, may depend on the number of ranks.
    skipped = share.constants() if len(parts) != size() else ()
    sources: dict[int, dict[str, str]] = defaultdict(dict, {order[0]: {}})
    for name, plain in zip(share.contents.all(), share.plain(share.contents.all())):
        if plain in stored and name not in skipped:
            sources[stored[plain][0]][stored[plain][1]] = name
    return sources


def _changes(share: _Share, file: ArrayFile, names: dict[str, str]) -> list[restoring.Change]:
    fixed, as_filled = (
        [stored for stored, name in names.items() if name in ours]
        for ours in map(set, (share.contents.fixed, share.contents.as_filled))
    )
    for name in names.values():
        current().create_blob(name)
    contents = Contents(fixed, [], list(names), [], as_filled)
    changes = restoring.blob_changes(file, contents, current().child(names), allow_missing=True)
    if share.replicas is not None:
        tensors = [name for stored, name in names.items() if stored in file.entries]
        changes.append(functools.partial(copy_to_devices, share.model, share.replicas, tensors))
    return changes


def restore_checkpoint(
    model: ModelHelper | Role, folder: FilePath, *, extra_blobs: Iterable[Any] = ()
) -> dict[str, Any]:
    """Brings every rank to the saved point, and returns the saved `metadata`. Run the init net first.

    The job may have another number of ranks, other devices, or another way of sharing the model than the one that
    saved. If any rank refuses the checkpoint, no rank has changed.
    """
    share, changes, notes = _Share(model, extra_blobs), list[restoring.Change](), list[str]()

    def prepare() -> None:
        parts = manifests.read(Path(folder))
        for number, names in _sources(share, parts).items():
            file = files.enter_context(open_arrays(Path(folder, parts[number].file)))
            notes.append(file.metadata.get(saving.USER_METADATA, "{}"))
            changes.extend(_changes(share, file, names))
            if (len(parts), number) == (size(), rank()):  # random streams belong to their rank
                changes.append(restoring.net_change(file, share.model.net.Name()))

    def explained() -> None:
        try:
            prepare()
        except FileError:
            raise
        except BadInput as problem:
            raise FileError(f"cannot restore '{os.fspath(folder)}': {problem}") from None

    with contextlib.ExitStack() as files:
        _on_every_rank("restore_checkpoint", explained)
        restoring.apply(changes)
    return json.loads(notes[0])
