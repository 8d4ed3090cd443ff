"""A workspace apart from the current one, with the functions of the `workspace` module as its methods."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import workspace
from workspace.current import made_current

__all__ = ["Workspace"]


class Workspace(workspace.Workspace):
    """`ws.FeedBlob(...)`, `ws.RunNetOnce(...)` and the rest make it current for the length of the call."""

    @property
    def _ctx(self) -> AbstractContextManager[None]:
        """Scripts write `with ws._ctx:` to do the same for a block."""
        return made_current(self)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in workspace.__all__ or not callable(function := getattr(workspace, name)):
            raise AttributeError(f"a workspace has no '{name}'")
        return made_current(self)(function)

    def ResetWorkspace(self) -> bool:
        self.nets.clear()
        self.blobs.clear()
        return True
