"""Two files that belong together, such as a model's nets. No kill leaves an old one beside a new one.

Both old files move to hidden names before the first new one arrives. So while a save is under way one of the two is
always missing, and the hidden names say where the previous pair is.
"""

import filecmp
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from operators.core.files.atomic import Draft, FileError, FilePath, drafting, flush_folder
from operators.core.files.reading import unreadable
from operators.core.files.sharing import locked, version_of

Result = TypeVar("Result")

_ATTEMPTS = 20


def _previous(path: FilePath) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name}.netbuilder-previous")


def _is_unfinished(first: FilePath, second: FilePath) -> bool:
    return os.path.exists(_previous(first)) and not (os.path.exists(first) and os.path.exists(second))


def _settle(first: Path, second: Path) -> None:
    """Puts the previous pair back if a save has stopped half way. Otherwise it has been superseded, and goes."""
    if _is_unfinished(first, second):
        if _previous(second).exists():
            first.unlink(missing_ok=True)
            os.replace(_previous(second), second)
        os.replace(_previous(first), first)
    for path in filter(os.path.exists, map(_previous, (first, second))):
        os.unlink(path)


def _install(first: Draft, second: Draft) -> None:
    drafts = first, second
    if all(each.target.exists() and not filecmp.cmp(each.partial, each.target, shallow=False) for each in drafts):
        for draft in drafts:
            os.replace(draft.target, _previous(draft.target))
            flush_folder(draft.target.parent)
    for draft in sorted(drafts, key=lambda each: not each.target.exists()):  # a missing file completes the pair
        draft.install()


def write_pair(first: FilePath, first_data: bytes, second: FilePath, second_data: bytes) -> None:
    with drafting(first) as one:
        with one.writing() as file:
            file.write(first_data)
        with drafting(second) as other:
            with other.writing() as file:
                file.write(second_data)
            with locked(one.target.parent):
                _settle(one.target, other.target)
                try:
                    _install(one, other)
                finally:
                    _settle(one.target, other.target)


def _places(first: FilePath, second: FilePath) -> list[tuple[FilePath, object]]:
    """Where each file of the last whole pair is, and its version."""
    paths = [first, second]
    if _is_unfinished(first, second):
        paths = [_previous(path) if os.path.exists(_previous(path)) else path for path in paths]
    return [(path, version_of(path)) for path in paths]


def read_pair(first: FilePath, second: FilePath, read: Callable[[FilePath, FilePath], Result]) -> Result:
    """Calls `read` on two files from one save, even if another process is saving."""
    for _ in range(_ATTEMPTS):
        before = _places(first, second)
        try:
            result = read(before[0][0], before[1][0])
            if _places(first, second) == before:
                return result
        except FileError:
            if _places(first, second) == before:
                raise
    raise unreadable(first, "another process keeps replacing it")
