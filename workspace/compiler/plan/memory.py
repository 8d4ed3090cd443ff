"""Lets buffers share memory: a result with the blob that it goes to, and a new temporary with a finished one."""

from collections import defaultdict
from collections.abc import Sequence

from workspace.compiler.ir.loops import Buffer, Nest, Work
from workspace.compiler.ir.sizes import same, text_of

_WORTH_REUSING = 1 << 16  # bytes; smaller buffers are better left apart, so that their work can run side by side


def _overwrites_what_it_has_read(work: Work, old: Buffer) -> bool:
    if not isinstance(work, Nest) or work.in_turn or (target := work.stores[0][0]) is None:
        return False
    steps = {term: text_of(step) for term, step in target.at.terms}
    return all(
        same(at.start, target.at.start) and {term: text_of(step) for term, step in at.terms} == steps
        for buffer, at in work.loads
        if buffer is old
    )


def without_needless_copies(works: Sequence[Work], copies: Sequence[tuple[Work, Buffer, Buffer]]) -> list[Work]:
    """Each of `copies` moves a whole buffer into a blob. It goes, if the buffer can be the blob's memory all along."""
    first_write: dict[Buffer, int] = {}
    last_use: dict[Buffer, int] = {}
    for position, work in enumerate(works):
        for buffer in work.writes():
            first_write.setdefault(buffer, position)
        last_use.update(dict.fromkeys(work.reads(), position))
    needless = set()
    for copy, source, home in copies:
        if source.home is None and not (source.is_kept or source.is_constant or source.shares):
            written, read = first_write[source], last_use.get(home, -1)
            is_free = read < written or (read == written and _overwrites_what_it_has_read(works[read], home))
            if is_free and not works[written].checks:
                source.shares = home
                needless.add(copy)
    return [work for work in works if work not in needless]


def reuse_temporaries(works: Sequence[Work]) -> None:
    """Only buffers of one size share, so that a block of one is the same block of the other."""
    last_use = {buffer: work for work in works for buffer in (*work.reads(), *work.writes())}
    free: dict[tuple[str, int], list[Buffer]] = defaultdict(list)
    taken: dict[Buffer, tuple[str, int]] = {}
    for work in works:
        can_run_early = all(buffer.home is not None for buffer in work.reads())  # sharing would make it wait
        for buffer in work.writes():
            is_temporary = buffer.home is None and not (buffer.is_kept or buffer.is_constant or buffer.shares)
            if is_temporary and buffer not in taken and buffer.bytes >= _WORTH_REUSING and not work.checks:
                kind = taken[buffer] = text_of(buffer.size), buffer.dtype.itemsize
                buffer.shares = free[kind].pop().memory if free[kind] and not can_run_early else None
        for buffer in dict.fromkeys((*work.reads(), *work.writes())):
            if buffer in taken and last_use[buffer] is work:
                free[taken[buffer]].append(buffer)
