"""A loop over the rows of sequences, described so that an engine can run all of its rounds at once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from operators.core.types import Array, Shape


class Rows(NamedTuple):
    """In round t it is `sequence[t + offset : t + offset + window]`, seen with `shape` if there is one."""

    sequence: Array
    offset: int = 0
    window: int = 1
    shape: Shape | None = None


class Loop(NamedTuple):
    """Each round runs the nets in turn. All names are those of their blobs.

    What it writes or adds to must be the caller's own fresh memory, which is spoilt if the engine gives no answer.
    """

    nets: Sequence[Any]  # as `Workspace.bind` gave them
    rounds: int
    given: Mapping[str, Rows]
    written: Sequence[tuple[str, Rows]] = ()
    added: Sequence[tuple[str, Rows]] = ()
    summed: Sequence[tuple[str, Array]] = ()  # zeros, which become the blob's total over the rounds
    saved: Collection[str] = ()
    backwards: bool = False


class Outcome(NamedTuple):
    saved: dict[str, Array]  # with a row for each round
    shapes: dict[str, Shape]  # of the written blobs, as the nets made them
    again: Callable[[], object] | None = None  # runs it once more on the same arrays, and cannot fail


class LoopEngine(Protocol):
    def run(self, loop: Loop) -> Outcome | None:
        """None if the caller must run the loop itself. Every loop of one operator has the same nets and names."""

    def decline(self, reason: str) -> None:
        """Says, for the printed plan, why the caller has no loop to offer."""
