"""The base class and the random blobs that projects use in their own unit tests."""

import unittest
from collections.abc import Iterable
from typing import Any

import numpy as np

import workspace
from operators.core.types import Array

__all__ = ["TestCase", "randBlob", "randBlobFloat32", "randBlobsFloat32", "rand_array"]


def rand_array(*dims: int) -> Array:
    """float32, uniform between -0.5 and 0.5."""
    return np.asarray(np.random.rand(*dims) - 0.5, np.float32)


def randBlob(name: Any, type: Any, *dims: int, offset: float = 0.0) -> None:
    """Feeds values that are uniform between `offset` and `offset + 1`."""
    workspace.FeedBlob(name, np.asarray(np.random.rand(*dims), type) + offset)


def randBlobFloat32(name: Any, *dims: int, offset: float = 0.0) -> None:
    randBlob(name, np.float32, *dims, offset=offset)


def randBlobsFloat32(names: Iterable[Any], *dims: int, offset: float = 0.0) -> None:
    for name in names:
        randBlobFloat32(name, *dims, offset=offset)


class TestCase(unittest.TestCase):
    """Empties the current workspace around each test, and gives it a separate one as `self.ws`."""

    def setUp(self) -> None:
        self.ws = workspace.C.Workspace()
        workspace.ResetWorkspace()

    def tearDown(self) -> None:
        workspace.ResetWorkspace()
