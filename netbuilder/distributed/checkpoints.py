"""A checkpoint of a whole job: a folder with an ordinary checkpoint from each rank, and their manifest."""

import contextlib
import functools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from netbuilder.distributed import manifests, measures
from netbuilder.distributed.manifests import PARTS, Part
from netbuilder.distributed.parameter_server import Role
from netbuilder.distributed.ranks import SCRIPT_CHANNEL, rank, size
from netbuilder.distributed.stored_rows import Stored, row_changes
from netbuilder.distributed.syncing import copy_to_devices
from netbuilder.files.array_file import ArrayFile, open_arrays
from netbuilder.files.checkpoint import restoring, saving
from netbuilder.files.checkpoint.contents import Contents, constants_of, contents_of
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.training import accumulation
from operators.core.arrays import describe, is_array
from operators.core.errors import BadInput, NetError
from operators.core.files.atomic import FileError, FilePath
from operators.core.files.generations import Claim, new_generation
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
            raise FileError(f"{note['error']} (on rank {number})" if len(outcomes) > 1 else note["error"])
    return [note["result"] for note in outcomes]


class _Share:
    """What this rank has of a model. Only the first device's tensors count, since the others copy them."""

    def __init__(self, model: ModelHelper | Role, extra_blobs: Iterable[Any]) -> None:
        self.model = model._model if isinstance(model, Role) else model
        self.replicas = self.model._replicas
        self.prefix = self.replicas.prefixes[0] if self.replicas else ""
        whole = contents_of(self.model, extra_blobs)
        whole.fixed.extend(written_by(op for net in getattr(self.replicas, "init_nets", ()) for op in net.Proto().op))
        self.contents = Contents(*(list(filter(self._counts, names)) for names in whole))
        split = self.replicas.split_rows if self.replicas and self.replicas.ranks > 1 else {}
        self.blocks = {name: (self.replicas.own_rows(name), rows) for name, rows in split.items()}

    def _counts(self, name: str) -> bool:
        on_other_device = self.replicas is not None and name.startswith(tuple(self.replicas.prefixes[1:]))
        return not (on_other_device and (not _has_value(name) or is_array(current().read(name))))

    def block_of(self, name: str) -> list[int]:
        own, total = self.blocks[name]
        if _has_value(name) and getattr(value := current().read(name), "shape", ())[:1] != (len(own),):
            raise NetError(f"'{name}' is {describe(value)}, but must hold only rows {own.start} to {own.stop - 1}")
        return [own.start, own.stop, total]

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
    """Saves all that the job needs to carry on, as `checkpoint.save` does. Every rank calls it, with one folder.

    It removes the files that it replaces, and those of killed saves, unless a link or another manifest in the folder
    names them. If `manifest.json` is a link, only the link is replaced; a damaged or foreign one stops the save.
    """
    measures.pool(model)
    share, folder, what = _Share(model, extra_blobs), Path(folder), "save_checkpoint"
    whole = [name for name in share.contents.fixed if name not in share.blocks]
    offers: list[Any] = _on_every_rank(what, lambda: [new_generation(), share.plain(whole)])
    saved_by_others = {name for _, names in offers[: rank()] for name in names}
    everything = share.contents.all()
    own = {name for name, plain in zip(everything, share.plain(everything)) if plain not in saved_by_others}
    contents = Contents(*([name for name in names if name in own] for names in share.contents))
    files = [PARTS.name(f"rank-{number}", offers[0][0]) for number in range(size())]
    claims: list[Claim] = []

    def begin() -> None:
        manifests.check_replaceable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        claims.append(save.enter_context(PARTS.saving(folder)))
        claims[0](files)

    def write() -> Part:
        rows = {name: share.block_of(name) for name in share.blocks if name in own}
        folder.mkdir(parents=True, exist_ok=True)
        blobs = saving.write(contents, share.model.net.Name(), folder / files[rank()], metadata)
        return Part(files[rank()], share.prefix, blobs, rows)

    def finish() -> None:
        with save:
            manifests.commit(folder, parts, claims[0])

    with contextlib.ExitStack() as save:
        _on_every_rank(what, lambda: begin() if rank() == 0 else None)
        try:
            parts = [Part(*part) for part in _on_every_rank(what, write)]
            _on_every_rank(what, lambda: finish() if rank() == 0 else None)
        except FileError:
            with contextlib.suppress(OSError):
                (folder / files[rank()]).unlink()
            raise


def _sources(share: _Share, parts: list[Part]) -> dict[str, list[Stored]]:
    """Where each of our blobs is stored: all its blocks or, for a whole one, by preference in this rank's own file."""
    stored: dict[str, list[Stored]] = defaultdict(list)
    for number, part in enumerate(parts):
        for name in part.blobs:
            places = stored[name.removeprefix(part.prefix)]
            is_preferred = name not in part.rows and (len(parts), number) == (size(), rank())
            places.insert(0 if is_preferred else len(places), Stored(number, name, part.rows.get(name)))
    if missing := [name for name in share.plain(share.contents.required()) if name not in stored]:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise BadInput(f"it lacks '{missing[0]}'{more}: is it another model's?")
    # A constant of the script's, such as the loss's scale, may depend on the number of ranks.
    skipped = share.constants() if len(parts) != size() else ()
    ours = zip(share.contents.all(), share.plain(share.contents.all()))
    return {name: stored[plain] for name, plain in ours if plain in stored and name not in skipped}


def _whole_changes(share: _Share, file: ArrayFile, names: dict[str, str]) -> list[restoring.Change]:
    """`names` gives our name for each stored one."""
    fixed, as_filled = (
        [stored for stored, name in names.items() if name in ours]
        for ours in map(set, (share.contents.fixed, share.contents.as_filled))
    )
    for name in names.values():
        current().create_blob(name)
    contents = Contents(fixed, [], list(names), [], as_filled)
    return restoring.blob_changes(file, contents, current().child(names), allow_missing=True)


def _check_accumulation(share: _Share, parts: list[Part], first: ArrayFile) -> None:
    """Gradients that wait for their update have ids within a block, so they suit only the same blocks."""
    counter, saved = str(accumulation.RUNS), parts[min(rank(), len(parts) - 1)]
    theirs = {name.removeprefix(saved.prefix): rows for name, rows in saved.rows.items()}
    if theirs == dict(zip(share.plain(share.blocks), map(share.block_of, share.blocks))):
        return
    if counter in share.contents.fixed and counter in first.entries and first.read(counter).any():
        raise BadInput("it was saved between two updates of `accumulate`, so its tables must be split as they were")


def _changes(share: _Share, parts: list[Part], file_of: Callable[[int], ArrayFile]) -> list[restoring.Change]:
    changes: list[restoring.Change] = []
    tensors, whole = list[str](), defaultdict[int, dict[str, str]](dict)
    for name, places in _sources(share, parts).items():
        if name in share.blocks or places[0].rows:
            changes += row_changes(name, share.blocks.get(name), places, file_of)
            tensors.append(name)
        else:
            whole[places[0].part][places[0].name] = name
    for number, names in whole.items():
        changes += _whole_changes(share, file_of(number), names)
        tensors += [name for stored, name in names.items() if stored in file_of(number).entries]
    if share.replicas is not None:
        changes.append(functools.partial(copy_to_devices, share.model, share.replicas, tensors))
    if len(parts) == size():  # random streams belong to their rank
        changes.append(restoring.net_change(file_of(rank()), share.model.net.Name()))
    return changes


def restore_checkpoint(
    model: ModelHelper | Role, folder: FilePath, *, extra_blobs: Iterable[Any] = ()
) -> dict[str, Any]:
    """Brings every rank to the saved point, and returns the saved `metadata`. Run the init net first.

    The job may have another number of ranks, other devices, or another way of sharing the model than the one that
    saved. If any rank refuses the checkpoint, no rank has changed. Under BMUF, where each replica has momentum of
    its own, all may resume with the first one's.
    """
    share, changes, notes = _Share(model, extra_blobs), list[restoring.Change](), list[str]()

    def prepare() -> None:
        parts = manifests.read(Path(folder))
        file_of = functools.cache(lambda number: files.enter_context(open_arrays(Path(folder, parts[number].file))))
        _check_accumulation(share, parts, file_of(0))
        changes.extend(_changes(share, parts, file_of))
        notes.append(file_of(rank() if len(parts) == size() else 0).metadata.get(saving.USER_METADATA, "{}"))

    def explained() -> None:
        try:
            prepare()
        except FileError:
            raise
        except BadInput as problem:
            raise FileError(f"cannot restore '{os.fspath(folder)}': {problem}") from None

    with contextlib.ExitStack() as files:
        _on_every_rank("restore_checkpoint", explained)
        restoring.apply([*changes, functools.partial(measures.drop_copies, model)])
    return json.loads(notes[0])
