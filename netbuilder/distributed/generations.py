"""Removing the ranks' files of earlier saves, where it is certain that they are ours and that nothing needs them.

The files of one save share a generation. A marker file for a generation says that netbuilder wrote it and is done
with it, unless a save still holds the marker's lock or a manifest names it. So the next save can clear up after a kill.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from netbuilder.distributed import manifests
from netbuilder.distributed.manifests import Part
from operators.core.files.atomic import FileError
from operators.core.files.sharing import locked

Commit = Callable[[Sequence[Part]], None]

_MARKER = re.compile(r"\.generation-([0-9a-f]{12})")
_PART_OR_REMNANT = re.compile(rf"\.?{manifests.PART}(\.[0-9a-f]{{12}}\.partial)?")


def _marker(folder: Path, generation: str) -> Path:
    return folder / f".generation-{generation}"


@contextlib.contextmanager
def under_way(folder: Path, generation: str) -> Iterator[Commit]:
    """Around a save, on one rank. Afterwards either the new files or those that they replace are gone."""
    manifest, own = folder / manifests.NAME, {generation}

    def commit(parts: Sequence[Part]) -> None:
        if manifest.exists() and not manifest.is_symlink():  # a linked one is another checkpoint's
            for replaced in {manifests.generation_of(part.file) for part in manifests.read(folder)}:
                _marker(folder, replaced).touch()
                own.add(replaced)
        manifests.commit(folder, parts)

    manifests.check_replaceable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _marker(folder, generation).touch()
    try:
        with locked(_marker(folder, generation)):
            yield commit
    finally:
        with contextlib.suppress(OSError, FileError):  # if it is unclear what is needed, everything stays
            _sweep(folder, own)


def _needed_by(path: Path) -> set[str]:
    """The generations that a link leads to, or that a manifest names, whatever it has been renamed to."""
    end = os.path.basename(os.path.realpath(path))
    if end != path.name and re.fullmatch(manifests.PART, end):
        return {manifests.generation_of(end)}
    return set(map(manifests.generation_of, manifests.files_named_in(path)))


def _is_abandoned(marker: Path) -> bool:
    with locked(marker, patience=0) as is_ours:
        return is_ours


def _sweep(folder: Path, own: set[str]) -> None:
    markers = {found[1]: folder / name for name in os.listdir(folder) if (found := _MARKER.fullmatch(name))}
    finished = {generation for generation, marker in markers.items() if generation in own or _is_abandoned(marker)}
    paths = list(folder.iterdir())  # only now, since a save that has just finished has just written its manifest
    stale = finished.difference(*map(_needed_by, paths))
    for path in paths:
        if _PART_OR_REMNANT.fullmatch(path.name) and manifests.generation_of(path.name) in stale:
            path.unlink(missing_ok=True)
    for generation in finished:
        markers[generation].unlink(missing_ok=True)
