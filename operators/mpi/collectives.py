"""Caffe2's collectives among ranks. Several tensor inputs stand for the devices of one rank, as they do with Gloo."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from operators import Alike, Array, BadInput, Context, Index, Number, operator
from operators.core.arrays import describe, to_host
from operators.core.checks import check_shape, require
from operators.cuda.runtime import copy_to, gpu_holding
from operators.mpi.gpu_sums import ring_for
from operators.mpi.packing import Parcel
from operators.mpi.staging import joined, outgoing, overwrite, placed
from operators.mpi.worlds import (
    COLLECTIVE,
    GLOO_SETTINGS,
    also_as_mpi,
    channel_of,
    check_rank_exists,
    open_world,
    title,
)

AS_IN_CAFFE2: dict[str, Any] = {**COLLECTIVE, "ignores": GLOO_SETTINGS}


def after_the_world(input: int, output: int) -> bool:
    """An `in_place` rule: output i may be the i-th tensor."""
    return input == output + 1


def _check_replicas(parts: Sequence[Array], context: Context) -> None:
    require(len(context.outputs) == len(parts), f"it has {len(parts)} tensors, so it must have as many outputs")
    for part in parts:
        check_shape(part, parts[0].shape)


def _check_summable(x: Array) -> None:
    require(x.dtype != bool, "is bool, which cannot be summed: cast it to an integer type", x)


def _local_sum(parts: Sequence[Array]) -> Array:
    _check_summable(parts[0])
    for part in parts:
        check_shape(part, parts[0].shape)
    return np.asarray(functools.reduce(np.add, map(outgoing, parts)))


def _to_each(result: Array, parts: Sequence[Array], context: Context) -> tuple[Array, ...]:
    in_place = (input == output for input, output in zip(context.inputs[1:], context.outputs))
    return tuple(
        overwrite(part, result) if same else copy_to(result, gpu_holding(part)) for part, same in zip(parts, in_place)
    )


@also_as_mpi
@operator("Allreduce", **AS_IN_CAFFE2, outputs="sums...", in_place=after_the_world)
def allreduce(world: object, first: Number, *others: Number, context: Context) -> tuple[Array, ...]:
    """The sum of every rank's tensors. All ranks get the same bits."""
    parts, what, opened = (first, *others), title("Allreduce", context), open_world(world)
    _check_replicas(parts, context)
    _check_summable(first)
    total: Any = first if context.inputs[1] == context.outputs[0] else copy_to(first, gpu_holding(first))
    if others:
        overwrite(total, _local_sum(parts))
    if ring := ring_for(opened, what, total):
        with total.device:
            ring.start_sum(opened.channel, what, f"an allreduce of {describe(total)}", total)()
    else:
        opened.channel.allreduce(what, total := to_host(total))
    return _to_each(total, parts, context)


@also_as_mpi
@operator("Broadcast", **AS_IN_CAFFE2, outputs="tensors...", in_place=after_the_world)
def broadcast(world: object, first: Alike, *others: Alike, root: int = 0, context: Context) -> tuple[Array, ...]:
    """The first tensor of rank `root`. Every rank must have a tensor of that shape and type already."""
    parts, channel = (first, *others), channel_of(world)
    _check_replicas(parts, context)
    check_rank_exists(channel, root, "root")
    value = outgoing(first) if context.inputs[1] == context.outputs[0] else outgoing(first).copy()
    channel.broadcast(title("Broadcast", context), value, root)
    return _to_each(value, parts, context)


@also_as_mpi
@operator("Reduce", **AS_IN_CAFFE2, in_place=after_the_world)
def reduce(world: object, x: Number, *, root: int = 0, context: Context) -> Array | None:
    """The sum of every rank's tensor, on rank `root`. Elsewhere the output stays as it is."""
    channel = channel_of(world)
    check_rank_exists(channel, root, "root")
    total = channel.reduce(title("Reduce", context), _local_sum([x]), root)
    return None if total is None else placed(total, context, x)


@operator("Allgather", **AS_IN_CAFFE2)
def allgather(world: object, first: Alike, *others: Alike, context: Context) -> Array:
    """One vector of all the elements of every rank's tensors, in the order of the ranks. MPIAllgather keeps rows."""
    parts = (first, *others)
    terms = f"an allgather of {', '.join(map(describe, parts))}"
    gathered = channel_of(world).allgather(title("Allgather", context), terms, Parcel(list(map(outgoing, parts))))
    return joined([part.ravel() for arrays, _ in gathered for part in arrays], context.inputs[1], context, 0, first)


@operator("MPIAllgather", **AS_IN_CAFFE2, outputs="gathered...")
def allgather_rows(world: object, first: Array, *others: Array, context: Context) -> tuple[Array, ...]:
    """For each tensor, every rank's rows in the order of the ranks. The ranks may have different numbers of rows."""
    parts = (first, *others)
    require(len(context.outputs) == len(parts), f"it has {len(parts)} tensors, so it must have as many outputs")
    parcel, terms = Parcel(list(map(outgoing, parts))), f"an allgather of the rows of {len(parts)} tensors"
    gathered = channel_of(world).allgather(title("MPIAllgather", context), terms, parcel)
    return tuple(
        joined([arrays[i] for arrays, _ in gathered], context.inputs[i + 1], context, i, part)
        for i, part in enumerate(parts)
    )


def counts_by_rank(counts: Index, size: int, total: int, of: str) -> list[int]:
    listed: list[int] = to_host(counts).ravel().tolist()
    fits = counts.dtype.kind in "iu" and len(listed) == size and min(listed) >= 0 and sum(listed) == total
    if not fits:
        raise BadInput(f"holds {listed!s:.80}, but must share {total} {of} among {size} ranks", counts)
    return listed


def equal_shares(x: Array, size: int) -> list[int]:
    require(x.ndim and len(x) % size == 0, f"has shape {list(x.shape)}, so {size} ranks cannot share its rows", x)
    return [len(x) // size] * size


@operator("ReduceScatter", **AS_IN_CAFFE2, outputs="shares...", in_place=after_the_world)
def reduce_scatter(world: object, first: Array, *others: Array, context: Context) -> Array | tuple[Array, ...]:
    """This rank's share of the sum's rows.

    A last input may instead give each rank's number of elements. As with Gloo, a tensor that is then scattered in
    place keeps its shape, and has its share at the front.
    """
    channel, what = channel_of(world), title("ReduceScatter", context)
    parts = (first, *others[:-1])
    _check_replicas(parts, context)
    if not others:
        counts = [rows * math.prod(first.shape[1:]) for rows in equal_shares(first, channel.size)]
        share = channel.reduce_scatter(what, _local_sum(parts), counts)
        return placed(share.reshape(len(first) // channel.size, *first.shape[1:]), context, first)
    counts = counts_by_rank(others[-1], channel.size, first.size, "elements")
    share = channel.reduce_scatter(what, _local_sum(parts), counts)
    for part, input, output in zip(parts, context.inputs[1:], context.outputs):
        if input == output:
            overwrite(part.reshape(-1)[: share.size], share)
    pairs = zip(parts, context.inputs[1:], context.outputs)
    return tuple(part if input == output else copy_to(share, gpu_holding(part)) for part, input, output in pairs)
