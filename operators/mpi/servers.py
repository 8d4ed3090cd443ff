"""The parameter server's own operator. `trainers.py` holds those that talk to it.

A request's note is [verb, blob names]. Each but a push has one reply, whose note is None or else a complaint.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, BadInput, Context, Strings, operator
from operators.core.arrays import describe, is_array
from operators.core.checks import check_indices, require
from operators.core.nets.editing import strings
from operators.core.nets.wirings import Enclosed
from operators.core.registry import anywhere
from operators.mpi.channel import ANY, Channel, Message
from operators.mpi.packing import Parcel
from operators.mpi.staging import check_rows_alike, outgoing
from operators.mpi.watch import name_ranks
from operators.mpi.worlds import COLLECTIVE, channel_of
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from operators.runtime.sub_nets import bind

REQUEST, REPLY = 32766, 32767  # tags
PULL, PULL_ROWS, PUSH, FINISH = "pull", "pull rows", "push", "finish"


@dataclass(frozen=True)
class Protocol:
    """A push holds the blobs `summed`, and then those whose rows are `joined`."""

    update_net: NetDef
    trainers: int
    synchronous: bool = True
    summed: Strings = ()
    joined: Strings = ()
    averaged: Strings = ()  # divided by the number of pushes that make up the step


class _Server:
    def __init__(self, channel: Channel, protocol: Protocol, context: Context) -> None:
        self._channel, self._protocol, self._context = channel, protocol, context
        self._pushed: dict[int, list[Array]] = {}  # by trainer, for the step in hand
        self._finished: dict[int, Message] = {}
        self._held_back: list[Message] = []  # from trainers that have gone on to the next step
        self._released: deque[Message] = deque()

    def run(self) -> None:
        while len(self._finished) < self._protocol.trainers:
            self._handle(self._released.popleft() if self._released else self._receive())
        for request in self._finished.values():
            self._answer(request)

    def _receive(self) -> Message:
        awaited = sorted(set(range(self._protocol.trainers)).difference(self._finished, self._pushed))
        return self._channel.receive(f"ServeParameters, for {name_ranks(awaited)}", ANY, REQUEST)

    def _handle(self, request: Message) -> None:
        if request.source in self._pushed:
            self._held_back.append(request)
        elif request.note[0] == PUSH:
            self._pushed[request.source] = request.arrays
            if not self._protocol.synchronous or len(self._pushed) == self._protocol.trainers:
                self._step()
        elif request.note[0] == FINISH:
            self._finished[request.source] = request
        else:
            self._answer(request)
        if self._pushed and self._finished:
            raise BadInput(
                f"{name_ranks(sorted(self._finished))} finished, but {name_ranks(sorted(self._pushed))} took another "
                "step: synchronous trainers must all take the same number"
            )

    def _step(self) -> None:
        protocol, context, ranks = self._protocol, self._context, sorted(self._pushed)
        for position, name in enumerate((*protocol.summed, *protocol.joined)):
            parts = [self._pushed[rank][position] for rank in ranks]
            whole = (_summed if position < len(protocol.summed) else _joined)(parts, name, ranks)
            if name in protocol.averaged and len(ranks) > 1:
                whole /= len(ranks)
            context.workspace.store(name, whole)
        if "net" not in context.state:
            context.state["net"] = bind(protocol.update_net, context.workspace, context)
        context.state["net"].run()
        self._released.extendleft(reversed(self._held_back))
        self._pushed, self._held_back = {}, []

    def _read(self, name: str) -> Any:
        value = self._context.workspace.read(name) if self._context.workspace.has_blob(name) else None
        require(is_array(value), f"the server of rank {self._channel.rank} has no tensor '{name}'")
        return outgoing(value)

    def _rows(self, name: str, ids: Array) -> Array:
        table = self._read(name)
        try:
            check_indices(ids, len(table))
        except BadInput:
            wrong = ids[(ids < 0) | (ids >= len(table))][0]
            raise BadInput(f"the id {wrong} is not among the {len(table)} rows of '{name}'") from None
        return np.take(table, ids, axis=0)

    def _answer(self, request: Message) -> None:
        verb, names = request.note
        try:
            values = map(self._rows, names, request.arrays) if verb == PULL_ROWS else map(self._read, names)
            reply = Parcel(list(values))
        except BadInput as complaint:
            reply = Parcel([], str(complaint))
        self._channel.send(f"ServeParameters, to answer rank {request.source}", reply, request.source, REPLY)


def _summed(parts: Sequence[Array], name: str, ranks: Sequence[int]) -> Array:
    """In the order of the ranks, so that a run repeats bit for bit."""
    total = parts[0]
    for rank, part in zip(ranks[1:], parts[1:]):
        found = f"'{name}' is {describe(total)} on rank {ranks[0]}, but {describe(part)} on rank {rank}"
        require((part.shape, part.dtype) == (total.shape, total.dtype), f"the ranks disagree. {found}")
        total += part
    return total


def _joined(parts: Sequence[Array], name: str, ranks: Sequence[int]) -> Array:
    check_rows_alike(parts, name, ranks)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _pushed(op: OperatorDef) -> list[str]:
    return [*strings(op, "summed"), *strings(op, "joined")]


@operator(
    "ServeParameters", **COLLECTIVE, outputs="params?...", in_place=anywhere, wiring=Enclosed("update_net", _pushed)
)
def serve_parameters(world: object, *held: object, protocol: Protocol, context: Context) -> tuple[None, ...]:
    """Serves the first `trainers` ranks until all have finished.

    `update_net` runs once for each step: when every trainer has pushed or, if not `synchronous`, at each push.
    """
    channel = channel_of(world)
    require(0 < protocol.trainers <= channel.rank, f"rank {channel.rank} cannot serve {protocol.trainers} trainers")
    _Server(channel, protocol, context).run()
    return (None,) * len(context.outputs)
