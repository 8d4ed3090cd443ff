"""Which steps must keep their order. A step is only its reads and writes, so any scheduler can ask."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import TypeVar

from operators.core.registry import catalogue
from operators.proto.caffe2_pb2 import OperatorDef

Key = TypeVar("Key", bound=Hashable)


def hazards(steps: Iterable[tuple[Collection[Key], Collection[Key]]]) -> Iterator[set[int]]:
    """For each (reads, writes), the positions of the earlier steps that it must wait for.

    These are the last writer of all that it touches, and the readers since then of all that it writes. Every other
    conflict follows through them.
    """
    writer: dict[Key, int] = {}
    readers: dict[Key, list[int]] = {}
    for position, (reads, writes) in enumerate(steps):
        before = {writer[key] for key in (*reads, *writes) if key in writer}
        before.update(reader for key in writes for reader in readers.pop(key, ()))
        for key in reads:
            readers.setdefault(key, []).append(position)
        writer.update(dict.fromkeys(writes, position))
        yield before


def memory_owners(views: Iterable[tuple[Key, Key]]) -> dict[Key, Key]:
    """From pairs that share memory: for each blob among them, one that stands for all those that it is tied to."""
    groups: dict[Key, list[Key]] = {}
    for pair in views:
        small, large = sorted((groups.setdefault(key, [key]) for key in pair), key=len)
        if small is not large:
            large += small
            groups.update(dict.fromkeys(small, large))
    return {key: group[0] for key, group in groups.items()}


def views_among(ops: Iterable[OperatorDef]) -> Iterator[tuple[str, str]]:
    """The pairs of blobs that operators such as Alias leave sharing memory."""
    for op in ops:
        for source, view in getattr(catalogue().get(op.type), "views", ()):
            yield from zip(op.input[source : source + 1], op.output[view : view + 1])
