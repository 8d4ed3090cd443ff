"""What a trainer asks of parameter servers. `servers` gives the rank that each blob is asked of, or goes to."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from operators import Array, Context, Index, Ints, Strings, operator
from operators.core.checks import require
from operators.mpi.channel import Channel
from operators.mpi.packing import Parcel
from operators.mpi.servers import FINISH, PULL, PULL_ROWS, PUSH, REPLY, REQUEST
from operators.mpi.staging import host_output, outgoing, overwrite, placed
from operators.mpi.worlds import COLLECTIVE, channel_of, check_rank_exists, title


def _by_server(channel: Channel, servers: Ints, count: int, everyone: Ints = ()) -> dict[int, list[int]]:
    require(len(servers) == count, f"'servers' lists {len(servers)} ranks, but must list {count}")
    positions: dict[int, list[int]] = defaultdict(list, {server: [] for server in everyone})
    for position, server in enumerate(servers):
        positions[server].append(position)
    for server in positions:
        check_rank_exists(channel, server, "servers")
    return dict(sorted(positions.items()))


def ask(
    channel: Channel,
    what: str,
    verb: str,
    names: Sequence[str],
    servers: Ints,
    ids: Sequence[Array] = (),
    everyone: Ints = (),
) -> list[Array]:
    """One array for each name. Every trainer reads its replies in the same order, so that none blocks another."""
    asked = _by_server(channel, servers, len(names), everyone)
    requests = [
        channel.post(Parcel([ids[i] for i in mine if ids], [verb, [names[i] for i in mine]]), server, REQUEST)
        for server, mine in asked.items()
    ]
    replies = [channel.receive(f"{what}, for the server of rank {server}", server, REPLY) for server in asked]
    for gone in requests:
        channel.wait(gone, what)
    values: dict[int, Array] = {}
    for mine, reply in zip(asked.values(), replies):
        require(reply.note is None, reply.note)
        values.update(zip(mine, reply.arrays))
    return [values[position] for position in range(len(names))]


def _as_output(value: Array, context: Context, position: int) -> Array:
    return placed(overwrite(host_output(context, position, value.shape, value.dtype), value), context)


@operator("PullParameters", **COLLECTIVE, outputs="params...")
def pull_parameters(world: object, *, servers: Ints, once: bool = False, context: Context) -> tuple[Array | None, ...]:
    """The servers' blobs of the outputs' names. With `once`, only the first run of a created net asks for them."""
    if context.state:
        return (None,) * len(context.outputs)
    values = ask(channel_of(world), f"PullParameters({context.outputs[0]}, ...)", PULL, context.outputs, servers)
    if once:
        context.state["pulled"] = ()
    return tuple(_as_output(value, context, position) for position, value in enumerate(values))


@operator("PullRows", **COLLECTIVE, outputs="rows places...")
def pull_rows(world: object, *ids: Index, tables: Strings, servers: Ints, context: Context) -> tuple[Array, ...]:
    """For each tensor of ids, two outputs: the distinct rows of a server's table, and the ids' places among them."""
    require(len(tables) == len(ids) == len(context.outputs) / 2, "each tensor of ids needs a table and two outputs")
    distinct, places = zip(*(np.unique(outgoing(each), return_inverse=True) for each in ids))
    rows = ask(channel_of(world), title("PullRows", context), PULL_ROWS, tables, servers, distinct)
    places = tuple(place.astype(each.dtype).reshape(each.shape) for place, each in zip(places, ids))
    return tuple(placed(result, context) for pair in zip(rows, places) for result in pair)


@operator("PushGradients", **COLLECTIVE, outputs=0)
def push_gradients(world: object, *blobs: Array, servers: Ints, context: Context) -> tuple[()]:
    """Ends a trainer's step: sends each server its blobs, in one message."""
    channel = channel_of(world)
    parcels = {
        server: Parcel([outgoing(blobs[position]) for position in mine], [PUSH, []])
        for server, mine in _by_server(channel, servers, len(blobs)).items()
    }
    for server, gone in [(server, channel.post(parcel, server, REQUEST)) for server, parcel in parcels.items()]:
        channel.wait(gone, f"{title('PushGradients', context)}, for the server of rank {server}")
    return ()


@operator("FinishTraining", **COLLECTIVE, outputs="params?...")
def finish_training(world: object, *, all_servers: Ints, servers: Ints = (), context: Context) -> tuple[Array, ...]:
    """Waits for the other trainers to finish, lets the servers' nets end, and pulls the outputs' last values."""
    values = ask(channel_of(world), "FinishTraining", FINISH, context.outputs, servers, everyone=all_servers)
    return tuple(_as_output(value, context, position) for position, value in enumerate(values))
