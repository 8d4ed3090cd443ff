"""MPI's collectives and messages on contiguous host arrays, each with a deadline.

A collective starts by comparing its `terms` among the ranks, so a mismatch is an error before any data moves.
`what` names the waiting operator in messages. On a channel of one rank nothing here calls MPI.

Before MPI 4, counts have 32 bits. So a tensor goes in pieces, and a parcel, which is padded, is counted in blocks.
"""

import contextlib
import copy
import hashlib
import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.core.arrays import ALIGNMENT, allocate, describe
from operators.core.checks import require
from operators.core.errors import BadInput
from operators.core.types import Array
from operators.mpi.packing import Parcel, unpack
from operators.mpi.watch import Tally, Watch, name_ranks

ANY = -1  # source or tag

_PIECE_BYTES = 1 << 30
_MOST_BLOCKS = 2**31 - 1


class Message(NamedTuple):
    arrays: list[Array]
    note: Any
    source: int
    tag: int


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _pieces(array: Array) -> list[Array]:
    flat, step = array.reshape(-1), _PIECE_BYTES // array.itemsize
    return [flat[start : start + step] for start in range(0, flat.size, step)]


def _starts(sizes: Sequence[int]) -> list[int]:
    return list(itertools.accumulate(sizes[:-1], initial=0))


def _cut(whole: Array, sizes: Sequence[int]) -> list[Array]:
    return [whole[start : start + size] for size, start in zip(sizes, _starts(sizes))]


def _room_for(size: int) -> Array:
    """Memory for the parcels of one call of MPI."""
    if size > _MOST_BLOCKS * ALIGNMENT:
        raise BadInput(f"one message would hold {size / 2**30:,.0f} GiB, but the limit is 128 GiB: send it in parts")
    return allocate((size,), np.uint8)


class Channel:
    def __init__(self, watch: Watch | None = None, comm: Any = None, block: Any = None) -> None:
        """`block` is MPI's datatype for ALIGNMENT bytes."""
        self._watch: Any = watch
        self._comm, self._block = comm, block
        self.rank: int = 0 if comm is None else comm.rank
        self.size: int = 1 if comm is None else comm.size
        self.timeout: float | None = None
        self._tally, self._received = Tally(), Counter[int]()
        self._to_self: list[Message] = []
        self._in_collective = threading.Lock()
        if watch is not None:
            self._number = len(watch.tallies)
            watch.tallies.append(self._tally)

    def with_timeout(self, seconds: float | None) -> "Channel":
        """The same channel, with another deadline."""
        twin = copy.copy(self)
        twin.timeout = seconds or self.timeout
        return twin

    def wait(self, done: Callable[[], object], what: str) -> None:
        self._watch.until(done, what, self.timeout)

    def _in_blocks(self, whole: Array, sizes: Sequence[int]) -> list[Any]:
        """MPI's description of one parcel for each rank."""
        counts = [size // ALIGNMENT for size in sizes]
        return [whole, (counts, _starts(counts)), self._block]

    def _tallies(self, left: dict[int, list[Tally]]) -> dict[int, Tally]:
        return {rank: tallies[self._number] for rank, tallies in left.items()}

    def _never_to_join(self, left: dict[int, list[Tally]]) -> list[int]:
        return [rank for rank, tally in self._tallies(left).items() if tally.collectives < self._tally.collectives]

    @contextlib.contextmanager
    def agreed(self, what: str, terms: str) -> Iterator[None]:
        """Entered once every rank has arrived with the same terms."""
        if not self._in_collective.acquire(blocking=False):
            raise BadInput("another thread is in a collective on this world: give each its own, by CloneCommonWorld")
        try:
            if self.size > 1:
                self._compare(what, terms)
            yield
        finally:
            self._in_collective.release()

    def _compare(self, what: str, terms: str) -> None:
        mpi, digest = self._watch.mpi, int.from_bytes(hashlib.blake2b(terms.encode(), digest_size=7).digest(), "little")
        extremes = np.array([digest, -digest], np.int64)
        self._tally.collectives += 1
        request = self._comm.Iallreduce(mpi.IN_PLACE, extremes, mpi.MAX)
        self._watch.until(request.Test, what, self.timeout, self._never_to_join)
        if extremes[0] != -extremes[1]:
            holders = defaultdict(list)
            for rank, (_, theirs) in enumerate(self._gather(what, Parcel([], terms))):
                holders[theirs].append(rank)
            found = "; ".join(f"{name_ranks(ranks)}: {theirs:.300}" for theirs, ranks in list(holders.items())[:4])
            raise BadInput(f"the ranks disagree. {found[0].upper()}{found[1:]}")

    def duplicate(self, what: str) -> "Channel":
        with self.agreed(what, "a new world"):
            comm, request = self._comm.Idup()
            self.wait(request.Test, what)
        return Channel(self._watch, comm, self._block)

    def barrier(self, what: str) -> None:
        with self.agreed(what, "a barrier"):
            pass

    def allreduce(self, what: str, x: Array, terms: str | None = None) -> None:
        """Sums in place."""
        with self.agreed(what, terms or f"an allreduce of {describe(x)}"):
            self._sum(what, x)

    def _sum(self, what: str, x: Array) -> Array:
        for piece in _pieces(x) if self.size > 1 else ():
            self.wait(self._comm.Iallreduce(self._watch.mpi.IN_PLACE, piece).Test, what)
        return x

    def reduce(self, what: str, x: Array, root: int) -> Array | None:
        with self.agreed(what, f"a reduction of {describe(x)} to rank {root}"):
            total = self._sum(what, x.copy())  # Open MPI's Ireduce moves a few KiB at a poll, and so takes minutes
        return total if self.rank == root else None

    def reduce_scatter(self, what: str, x: Array, counts: Sequence[int]) -> Array:
        """This rank's `counts[rank]` elements of the sum."""
        with self.agreed(what, f"a reduce-scatter of {describe(x)} into {list(counts)}"):
            if self.size == 1:
                return x.reshape(-1)
            if x.nbytes > _PIECE_BYTES:
                return _cut(self._sum(what, x.flatten()), counts)[self.rank].copy()
            part = allocate((counts[self.rank],), x.dtype)
            self.wait(self._comm.Ireduce_scatter(x, part, counts).Test, what)
            return part

    def broadcast(self, what: str, x: Array, root: int) -> None:
        """In place."""
        with self.agreed(what, f"a broadcast of {describe(x)} from rank {root}"):
            if self.size > 1:
                self._broadcast(what, x, root)

    def _broadcast(self, what: str, x: Array, root: int) -> None:
        for piece in _pieces(_bytes_of(x)):
            self.wait(self._comm.Ibcast(piece, root).Test, what)

    def broadcast_parcel(self, what: str, terms: str, parcel: Parcel, root: int) -> tuple[list[Array], Any]:
        """The root's arrays and note, whose shapes the others need not know."""
        with self.agreed(what, f"{terms} from rank {root}"):
            if self.size == 1:
                return unpack(parcel.packed())
            size = np.array([parcel.size], np.int64)
            self._broadcast(what, size, root)
            message = parcel.packed() if self.rank == root else allocate((int(size[0]),), np.uint8)
            self._broadcast(what, message, root)
            return unpack(message)

    def allgather(self, what: str, terms: str, parcel: Parcel) -> list[tuple[list[Array], Any]]:
        """Every rank's arrays and note."""
        with self.agreed(what, terms):
            return self._gather(what, parcel) if self.size > 1 else [unpack(parcel.packed())]

    def _gather(self, what: str, parcel: Parcel) -> list[tuple[list[Array], Any]]:
        mpi, counts = self._watch.mpi, np.full(self.size, parcel.size, np.int64)
        self.wait(self._comm.Iallgather(mpi.IN_PLACE, counts).Test, what)
        whole, sizes = _room_for(int(counts.sum())), counts.tolist()
        messages = _cut(whole, sizes)
        parcel.write(messages[self.rank])
        self.wait(self._comm.Iallgatherv(mpi.IN_PLACE, self._in_blocks(whole, sizes)).Test, what)
        return list(map(unpack, messages))

    def alltoall(self, what: str, terms: str, outgoing: Sequence[Sequence[Array]]) -> list[list[Array]]:
        """Sends `outgoing[r]` to rank r, and returns what each rank sent here. Our own arrays are not copied."""
        with self.agreed(what, terms):
            if self.size == 1:
                return [list(outgoing[0])]
            parcels = [Parcel(() if rank == self.rank else arrays) for rank, arrays in enumerate(outgoing)]
            sizes = [parcel.size for parcel in parcels]
            counts, coming = np.array(sizes, np.int64), np.empty(self.size, np.int64)
            request = self._comm.Ialltoall(counts, coming)
            sent = _room_for(sum(sizes))
            for parcel, message in zip(parcels, _cut(sent, sizes)):
                parcel.write(message)
            self.wait(request.Test, what)
            received = _room_for(int(coming.sum()))
            request = self._comm.Ialltoallv(self._in_blocks(sent, sizes), self._in_blocks(received, coming.tolist()))
            self.wait(request.Test, what)
        incoming = [unpack(message)[0] for message in _cut(received, coming.tolist())]
        incoming[self.rank] = list(outgoing[self.rank])
        return incoming

    def post(self, parcel: Parcel, target: int, tag: int) -> Callable[[], object]:
        """Starts to send. Wait for the result, which tells whether the message has gone."""
        message = parcel.write(_room_for(parcel.size))
        if target == self.rank:
            self._to_self.append(Message(*unpack(message), target, tag))
            return lambda: True
        self._tally.sent[target] += 1
        return self._comm.Isend([message, self._block], target, tag).Test  # the request keeps the message alive

    def send(self, what: str, parcel: Parcel, target: int, tag: int) -> None:
        gone = self.post(parcel, target, tag)
        if target != self.rank:
            self.wait(gone, what)

    def receive(self, what: str, source: int, tag: int, needed: Sequence[int] = ()) -> Message:
        """The job ends if the source, or one of the `needed` ranks, has exited with nothing more sent."""
        for position, own in enumerate(self._to_self):
            if source in (ANY, self.rank) and tag in (ANY, own.tag):
                return self._to_self.pop(position)
        require(source != self.rank and self.size > 1, "it would wait for ever: this rank has sent itself nothing")
        mpi, status, found = self._watch.mpi, self._watch.mpi.Status(), []
        wanted = mpi.ANY_SOURCE if source == ANY else source, mpi.ANY_TAG if tag == ANY else tag

        def has_come() -> bool:
            if match := self._comm.Improbe(*wanted, status):
                found.append(match)
            return bool(found)

        def never_to_send(left: dict[int, list[Tally]]) -> list[int]:
            silent = [r for r, tally in self._tallies(left).items() if tally.sent[self.rank] == self._received[r]]
            return silent if len(silent) == self.size - 1 else [r for r in silent if r == source or r in needed]

        self._watch.until(has_come, what, self.timeout, never_to_send)
        self._received[status.source] += 1
        message = _room_for(status.Get_count(self._block) * ALIGNMENT)
        self.wait(found[0].Irecv([message, self._block]).Test, what)
        return Message(*unpack(message), status.source, status.tag)
