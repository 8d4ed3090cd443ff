"""Exchanges in which each rank sends different rows to each of the others."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from operators import Array, Context, Gradient, Index, Ints, operator
from operators.core.arrays import to_host
from operators.core.checks import check_rank, require
from operators.mpi.channel import Channel
from operators.mpi.collectives import counts_by_rank, equal_shares
from operators.mpi.staging import host_output, joined, outgoing, overwrite, placed
from operators.mpi.worlds import COLLECTIVE, channel_of, check_rank_exists, title


def _cut(x: Array, counts: Sequence[int]) -> list[Array]:
    return [x[start:end] for start, end in itertools.pairwise([0, *itertools.accumulate(counts)])]


@operator("Alltoall", **COLLECTIVE, outputs="rows counts?")
def alltoall(world: object, x: Array, splits: Index | None = None, *, context: Context) -> tuple[Array, Array]:
    """Sends rank r the r-th run of rows, and joins what arrives. Runs are equal, unless `splits` gives their lengths.

    The second output says how many rows came from each rank.
    """
    channel = channel_of(world)
    check_rank(x, 1, or_more=True)
    counts = equal_shares(x, channel.size) if splits is None else counts_by_rank(splits, channel.size, len(x), "rows")
    # Without the counts that come back, the gradient could not undo an exchange of unequal runs.
    terms = "an alltoall" if splits is not None else f"an alltoall of {len(x)} rows"
    incoming = channel.alltoall(title("Alltoall", context), terms, [[run] for run in _cut(outgoing(x), counts)])
    runs = [run for (run,) in incoming]
    return joined(runs, context.inputs[1], context, 0, x), np.array(list(map(len, runs)), np.int64)


@alltoall.gradient
def _(g: Gradient) -> None:
    world, x, *splits = g.inputs
    require(len(g.outputs) > len(splits), "the gradient of an Alltoall with splits needs its second output")
    g.emit(alltoall, [world, g.of_output(), *(g.outputs[1:] if splits else ())], [g.of(x)])


@operator("AlltoallRuns", **COLLECTIVE, outputs="rows splits...")
def alltoall_runs(world: object, *pairs: Array, context: Context) -> tuple[Array, ...]:
    """Alltoall for several tensors in one message. Its inputs and outputs are pairs: a tensor, and its splits."""
    channel, tensors = channel_of(world), pairs[::2]
    require(2 * len(tensors) == len(pairs) == len(context.outputs), "each tensor needs its splits, and two outputs")
    runs = []
    for x, splits in zip(tensors, pairs[1::2]):
        check_rank(x, 1, or_more=True)
        runs.append(_cut(outgoing(x), counts_by_rank(splits, channel.size, len(x), "rows")))
    incoming = channel.alltoall(title("AlltoallRuns", context), f"an alltoall of {len(runs)} tensors", [*zip(*runs)])
    results: list[Array] = []
    for i, (x, parts) in enumerate(zip(tensors, zip(*incoming))):
        results += [joined(parts, context.inputs[2 * i + 1], context, 2 * i, x), np.array(list(map(len, parts)))]
    return tuple(results)


@alltoall_runs.gradient
def _(g: Gradient) -> None:
    (world, *pairs), inputs, outputs = g.inputs, list[str](), list[str]()
    for i in range(0, len(pairs), 2):
        if g.of_outputs[i] is not None:
            inputs += [g.of_output(i), g.outputs[i + 1]]
            outputs += [g.of(pairs[i]), g.temporary(f"{pairs[i + 1]}_backward")]
    g.emit(alltoall_runs, [world, *inputs], outputs)


def _check_owners(channel: Channel, owners: Ints, tensors: int, outputs: int) -> None:
    require(len(owners) == tensors == outputs, f"{len(owners)} owners need as many tensors, and outputs for them")
    for owner in owners:
        check_rank_exists(channel, owner, "owners")


@operator("AlltoallToOwners", **COLLECTIVE, outputs="rows... counts")
def to_owners(world: object, *tensors: Array, owners: Ints, context: Context) -> tuple[Array, ...]:
    """Joins every rank's rows of tensor i on the rank `owners[i]`. The other ranks get none of its rows.

    A last output counts, for each tensor that this rank owns, the rows that came from each rank.
    """
    channel = channel_of(world)
    _check_owners(channel, owners, len(tensors), len(context.outputs) - 1)
    by_owner: list[list[Array]] = [[] for _ in range(channel.size)]
    for x, owner in zip(tensors, owners):
        check_rank(x, 1, or_more=True)
        by_owner[owner].append(outgoing(x))
    terms = f"an alltoall to the owners {list(owners)}"
    arrivals = zip(*channel.alltoall(title("AlltoallToOwners", context), terms, by_owner))
    results, counts = [], np.zeros((len(owners), channel.size), np.int64)
    for i, (x, owner) in enumerate(zip(tensors, owners)):
        parts = next(arrivals) if owner == channel.rank else [np.empty((0, *x.shape[1:]), x.dtype)]
        results.append(joined(parts, context.inputs[i + 1], context, i, x))
        counts[i] = list(map(len, parts))
    return *results, counts


@operator("AlltoallFromOwners", **COLLECTIVE, outputs="rows...")
def from_owners(
    world: object, counts: Index, *tensors: Any, owners: Ints, like: Ints, context: Context
) -> tuple[Array, ...]:
    """Hands each rank its rows of tensor i, which only the rank `owners[i]` reads.

    `counts` is from AlltoallToOwners, and the rows go back as those of its tensor `like[i]` came.
    """
    channel, counted = channel_of(world), to_host(counts)
    _check_owners(channel, owners, len(tensors), len(context.outputs))
    check_rank(counts, 2)
    require(
        len(like) == len(owners) and all(0 <= i < len(counted) for i in like), "'like' must name rows of the counts"
    )
    by_rank: list[list[Array]] = [[] for _ in range(channel.size)]
    for x, owner, row in zip(tensors, owners, like):
        if owner == channel.rank:
            check_rank(rows := outgoing(x), 1, or_more=True)
            shares = counts_by_rank(counted[row], channel.size, len(rows), "rows")
            for arrays, run in zip(by_rank, _cut(rows, shares)):
                arrays.append(run)
    terms = f"an alltoall from the owners {list(owners)}"
    arrivals = list(map(iter, channel.alltoall(title("AlltoallFromOwners", context), terms, by_rank)))
    runs = [next(arrivals[owner]) for owner in owners]
    copies = (overwrite(host_output(context, i, run.shape, run.dtype), run) for i, run in enumerate(runs))
    return tuple(placed(copy, context) for copy in copies)


def _with_gradients(g: Gradient) -> tuple[list[int], list[int]]:
    """The positions of the tensors that have gradients, and their owners."""
    positions = [i for i in range(len(g.settings["owners"])) if g.of_outputs[i] is not None]
    return positions, [g.settings["owners"][i] for i in positions]


@to_owners.gradient
def _(g: Gradient) -> None:
    (world, *tensors), (positions, owners) = g.inputs, _with_gradients(g)
    inputs = [world, g.outputs[-1], *map(g.of_output, positions)]
    g.emit(from_owners, inputs, [g.of(tensors[i]) for i in positions], owners=owners, like=positions)


@from_owners.gradient
def _(g: Gradient) -> None:
    (world, counts, *tensors), (positions, owners) = g.inputs, _with_gradients(g)
    outputs = [*(g.of(tensors[i]) for i in positions), g.temporary(f"{counts}_backward")]
    g.emit(to_owners, [world, *map(g.of_output, positions)], outputs, owners=owners)
