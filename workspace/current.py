"""The process's named workspaces, and which of them is current."""

import gc
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from operators.core.errors import NetError, nearest
from workspace.store import Workspace

_WORTH_COLLECTING = 1 << 24  # bytes in blobs

_workspaces = {"default": Workspace()}
_current = "default"


def current() -> Workspace:
    return _workspaces[_current]


class _Current:
    def __get__(self, instance: object, owner: type) -> Workspace:
        return current()


Workspace.current = _Current()


@contextmanager
def made_current(workspace: Workspace) -> Iterator[None]:
    """For a workspace that has no name."""
    name = f"unnamed_{uuid.uuid4().hex}"
    _workspaces[name] = workspace
    try:
        with WorkspaceGuard(name):
            yield
    finally:
        del _workspaces[name]


def CurrentWorkspace() -> str:
    return _current


def Workspaces() -> list[str]:
    return sorted(_workspaces)


def SwitchWorkspace(name: str, create_if_missing: bool | None = None) -> None:
    global _current
    if name not in _workspaces:
        if not create_if_missing:
            raise NetError(f"there is no workspace '{name}': pass True to create it.{nearest(name, _workspaces)}")
        _workspaces[name] = Workspace()
    _current = name


@contextmanager
def WorkspaceGuard(workspace_name: str) -> Iterator[None]:
    before = _current
    SwitchWorkspace(workspace_name, True)
    try:
        yield
    finally:
        SwitchWorkspace(before)


def ResetWorkspace(root_folder: str | os.PathLike[str] | None = None) -> bool:
    """Empties the current workspace. Relative paths of saved files start at `root_folder`, which is created."""
    if root_folder is not None:
        try:
            os.makedirs(root_folder, exist_ok=True)
        except OSError as error:
            raise NetError(f"cannot make the folder '{os.fspath(root_folder)}': {error.strerror}") from None
    old = current()
    _workspaces[_current] = Workspace(root_folder=old.root_folder if root_folder is None else os.fspath(root_folder))
    old.nets.clear()  # nets and their workspace refer to each other; without this the tables wait for the collector
    held = sum(getattr(blob.value, "nbytes", 0) for blob in old.blobs.values())
    del old
    if held > _WORTH_COLLECTING:
        gc.collect()  # the graphs of compiled nets have cycles, which lead to their blobs
    return True


def RootFolder() -> str:
    return current().root_folder
