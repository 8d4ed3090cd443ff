"""What a kernel may ask of the engine that runs it."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from operators.core.loops import LoopEngine
from operators.core.types import Array, Shape
from operators.proto.caffe2_pb2 import NetDef


class Runnable(Protocol):
    def run(self) -> None: ...


class Workspace(Protocol):
    """Blobs by name, for operators that hold sub-nets or reach beyond their inputs."""

    @property
    def root_folder(self) -> str:
        """Where relative paths of written files start."""

    def blob_names(self, include_shared: bool = True) -> list[str]:
        """Sorted. Shared blobs are those of a parent workspace."""

    def has_blob(self, name: str) -> bool: ...

    def read(self, name: str) -> Any:
        """A blob's value, which the next write may change in place; None if it is empty."""

    def store(self, name: str, value: Any) -> None:
        """Creates a blob if need be. A tensor is copied, on its own device; None empties the blob."""

    def child(self, forwarded: Mapping[str, str]) -> "Workspace":
        """A new workspace that sees only some of these blobs: `forwarded` maps its names to ours."""

    def bind(self, net: NetDef) -> Runnable:
        """Creates a net here without listing it. Keep the result: a net speeds up as it is run again."""


class Context(Protocol):
    """Passed to a kernel that has the keyword parameter `context`. It lasts as long as the created net."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the operator's inputs."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the operator's outputs."""

    @property
    def xp(self) -> Any:
        """numpy or cupy: where the operator runs."""

    @property
    def random(self) -> np.random.Generator:
        """This operator's own Mersenne Twister, seeded by its device option's `random_seed` if there is one."""

    @property
    def is_seeded(self) -> bool:
        """Whether `random` gives the same numbers in every process."""

    @property
    def state(self) -> dict[str, Any]:
        """Kept from one run of this operator to the next."""

    @property
    def workspace(self) -> Workspace:
        """The workspace that the operator runs in, for operators that reach blobs by name."""

    @property
    def loops(self) -> LoopEngine | None:
        """What may run a whole loop for an operator that holds nets. Only a compiled net has one."""

    def adopt(self, net: Runnable) -> Runnable:
        """Makes a bound net this operator's own, so that a checkpoint keeps its random streams too."""

    def previous(self, output: int) -> Any:
        """What an output blob holds now, or None."""

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        """An uninitialised tensor where the operator runs. An absurd shape is refused."""
