"""Which of a back end's launches must wait for which."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from operators.core.nets.ordering import hazards
from workspace.compiler.ir.loops import Buffer, Work


class Touching(Protocol):
    work: Work
    reads: Sequence[Buffer]
    writes: Sequence[Buffer]


def _touched(launches: Sequence[Touching]) -> Iterator[tuple[list[Any], list[Any]]]:
    """The members of a family write parts of one buffer. Each reads what was beneath, and readers wait for them all."""
    pieces: dict[Buffer, list[Any]] = {}
    for launch in launches:
        reads, writes = ([buffer.memory for buffer in own] for own in (launch.reads, launch.writes))
        keys: list[Any] = [*reads, *(piece for memory in reads for piece in pieces.get(memory, ()))]
        if launch.work.family is None:
            yield keys, [*writes, *(piece for memory in writes for piece in pieces.pop(memory, ()))]
        else:
            pieces.setdefault(writes[0], []).append(launch)
            yield [*keys, *writes], [launch]


def waits_of(launches: Sequence[Touching]) -> list[set[int]]:
    """For each launch, the positions of the earlier ones that it must wait for."""
    waits = list(hazards(_touched(launches)))
    # A family that takes over a finished buffer's memory must wait for that buffer's readers too.
    earlier: dict[Buffer, list[int]] = {}
    for position, launch in enumerate(launches):
        if launch.work.family is not None and launch.writes[0].shares:
            own = launch.writes[0]
            waits[position].update(i for i in earlier.get(own.memory, ()) if own not in launches[i].writes)
        for buffer in (*launch.reads, *launch.writes):
            earlier.setdefault(buffer.memory, []).append(position)
    return waits
