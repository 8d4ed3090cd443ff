"""MPI's collectives and messages on contiguous host arrays, each with a deadline.

Every collective opens with the same exchange, a greeting, so ranks that run different ones still meet. It holds a
digest of the collective's `terms`, which makes a mismatch an error before any data moves. It also holds the size of the
parcel to come, or the whole of a tiny tensor, so only a larger sum or broadcast pays an exchange for the comparison.
`what` names the waiting operator in messages. On a channel of one rank nothing here calls MPI.

Before MPI 4, counts have 32 bits. So a tensor goes in pieces, and a parcel, which is padded, is counted in blocks.
"""

import contextlib
import copy
import hashlib
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from operators.core.arrays import ALIGNMENT, allocate, describe
from operators.core.checks import require
from operators.core.errors import BadInput
from operators.core.types import Array
from operators.mpi.packing import Parcel, unpack
from operators.mpi.watch import Watch, name_ranks

ANY = -1  # source or tag

_PIECE_BYTES = 1 << 30
_MOST_BLOCKS = 2**31 - 1
_TINY = 48  # bytes
_GREETING = np.dtype([("digest", np.int64), ("size", np.int64), ("tiny", np.uint8, _TINY)])
_EXITED = -1  # no terms have this digest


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


def _tiny_ones(greetings: Array, like: Array) -> Array:
    """Each rank's tensor, along a new first axis."""
    return greetings["tiny"][:, : like.nbytes].flatten().view(like.dtype).reshape(len(greetings), *like.shape)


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
        self._to_self: list[Message] = []
        self._in_collective = threading.Lock()
        self.helper = ThreadPoolExecutor(1, "netbuilder-mpi")  # for collectives in the background; it starts when used
        self.gpu_rings: dict[int, Any] = {}  # NCCL's communicators among the same ranks, by this rank's GPU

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

    def _greet(self, digest: int, sizes: int | Sequence[int] = 0, tiny: Array | None = None) -> tuple[Array, Any]:
        """Where each rank's greeting will arrive, and the request to wait for."""
        sent, received = np.zeros(self.size, _GREETING), np.empty(self.size, _GREETING)
        sent["digest"], sent["size"] = digest, sizes
        if tiny is not None:
            sent["tiny"][:, : tiny.nbytes] = _bytes_of(tiny)
        return received, self._comm.Ialltoall(_bytes_of(sent), _bytes_of(received))

    def _greetings(self, what: str, terms: str, sizes: int | Sequence[int], tiny: Array | None = None) -> Array:
        digest = int.from_bytes(hashlib.blake2b(terms.encode(), digest_size=7).digest(), "little")
        greetings, request = self._greet(digest, sizes, tiny)
        self.wait(request.Test, what)
        if (greetings["digest"] == digest).all():
            return greetings
        if gone := np.flatnonzero(greetings["digest"] == _EXITED).tolist():
            self._watch.abort(f"{name_ranks(gone)} exited early: rank {self.rank} waits in {what}.")
        parcel, holders = Parcel([], terms), defaultdict(list)
        for rank, (_, theirs) in enumerate(self._gather(what, parcel, self._greetings(what, "", parcel.size))):
            holders[theirs].append(rank)
        found = "; ".join(f"{name_ranks(ranks)}: {theirs:.300}" for theirs, ranks in list(holders.items())[:4])
        raise BadInput(f"the ranks disagree. {found[0].upper()}{found[1:]}")

    @contextlib.contextmanager
    def agreed(self, what: str, terms: str, sizes: int | Sequence[int] = 0, tiny: Array | None = None) -> Iterator[Any]:
        """Entered once every rank has arrived with the same terms. Yields their greetings, if there are others."""
        if not self._in_collective.acquire(blocking=False):
            raise BadInput("another thread is in a collective on this world: give each its own, by CloneCommonWorld")
        try:
            yield self._greetings(what, terms, sizes, tiny) if self.size > 1 else None
        finally:
            self._in_collective.release()

    def leave(self) -> Any:
        """The last greeting, which ends the job if another rank is in a collective. Returns its request."""
        with self._in_collective:
            return self._greet(_EXITED)[1]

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
        tiny = x if x.nbytes <= _TINY else None
        with self.agreed(what, terms or f"an allreduce of {describe(x)}", tiny=tiny) as greetings:
            if tiny is None or self.size == 1:
                self._sum(what, x)
            else:
                with np.errstate(all="ignore"):  # as silent as MPI
                    x[...] = np.cumsum(_tiny_ones(greetings, x), axis=0, dtype=x.dtype)[-1]  # in one order everywhere

    def _sum(self, what: str, x: Array) -> Array:
        if self.size > 1:
            for piece in _pieces(x):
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
        tiny = x if x.nbytes <= _TINY else None
        with self.agreed(what, f"a broadcast of {describe(x)} from rank {root}", tiny=tiny) as greetings:
            if self.size == 1:
                return
            if tiny is None:
                self._broadcast(what, x, root)
            else:
                x[...] = _tiny_ones(greetings, x)[root]

    def _broadcast(self, what: str, x: Array, root: int) -> None:
        for piece in _pieces(_bytes_of(x)):
            self.wait(self._comm.Ibcast(piece, root).Test, what)

    def broadcast_parcel(self, what: str, terms: str, parcel: Parcel, root: int) -> tuple[list[Array], Any]:
        """The root's arrays and note, whose shapes the others need not know."""
        with self.agreed(what, f"{terms} from rank {root}", parcel.size) as greetings:
            if self.size == 1:
                return unpack(parcel.packed())
            message = parcel.packed() if self.rank == root else allocate((int(greetings["size"][root]),), np.uint8)
            self._broadcast(what, message, root)
            return unpack(message)

    def allgather(self, what: str, terms: str, parcel: Parcel) -> list[tuple[list[Array], Any]]:
        """Every rank's arrays and note."""
        with self.agreed(what, terms, parcel.size) as greetings:
            return self._gather(what, parcel, greetings) if self.size > 1 else [unpack(parcel.packed())]

    def _gather(self, what: str, parcel: Parcel, greetings: Array) -> list[tuple[list[Array], Any]]:
        mpi, sizes = self._watch.mpi, greetings["size"].tolist()
        whole = _room_for(sum(sizes))
        messages = _cut(whole, sizes)
        parcel.write(messages[self.rank])
        self.wait(self._comm.Iallgatherv(mpi.IN_PLACE, self._in_blocks(whole, sizes)).Test, what)
        return list(map(unpack, messages))

    def alltoall(self, what: str, terms: str, outgoing: Sequence[Sequence[Array]]) -> list[list[Array]]:
        """Sends `outgoing[r]` to rank r, and returns what each rank sent here. Our own arrays are not copied."""
        parcels = [Parcel(() if rank == self.rank else arrays) for rank, arrays in enumerate(outgoing)]
        sizes = [parcel.size for parcel in parcels]
        with self.agreed(what, terms, sizes) as greetings:
            if self.size == 1:
                return [list(outgoing[0])]
            coming = greetings["size"].tolist()
            sent, received = _room_for(sum(sizes)), _room_for(sum(coming))
            for parcel, message in zip(parcels, _cut(sent, sizes)):
                parcel.write(message)
            self.wait(self._comm.Ialltoallv(self._in_blocks(sent, sizes), self._in_blocks(received, coming)).Test, what)
        incoming = [unpack(message)[0] for message in _cut(received, coming)]
        incoming[self.rank] = list(outgoing[self.rank])
        return incoming

    def post(self, parcel: Parcel, target: int, tag: int) -> Callable[[], object]:
        """Starts to send. Wait for the result, which tells whether the message has gone."""
        message = parcel.write(_room_for(parcel.size))
        if target == self.rank:
            self._to_self.append(Message(*unpack(message), target, tag))
            return lambda: True
        return self._comm.Isend([message, self._block], target, tag).Test  # the request keeps the message alive

    def send(self, what: str, parcel: Parcel, target: int, tag: int) -> None:
        gone = self.post(parcel, target, tag)
        if target != self.rank:
            self.wait(gone, what)

    def receive(self, what: str, source: int, tag: int) -> Message:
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

        self.wait(has_come, what)
        message = _room_for(status.Get_count(self._block) * ALIGNMENT)
        self.wait(found[0].Irecv([message, self._block]).Test, what)
        return Message(*unpack(message), status.source, status.tag)
