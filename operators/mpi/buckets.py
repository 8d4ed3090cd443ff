"""Collectives on many tensors at once. A bucket's sum is made while the net goes on."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from operators import Array, Context, operator
from operators.core.arrays import allocate, describe, namespace, on_device
from operators.core.checks import require
from operators.mpi.collectives import after_the_world
from operators.mpi.gpu_sums import ring_for
from operators.mpi.packing import Parcel
from operators.mpi.staging import host_output, outgoing, overwrite, placed
from operators.mpi.worlds import COLLECTIVE, World, channel_of, check_rank_exists, open_world, title
from operators.runtime.handles import expect


class PendingSum:
    """Copies of some tensors, side by side in one vector for each dtype, which are being summed over the ranks."""

    def __init__(self, tensors: Sequence[Array]) -> None:
        self.terms = f"an allreduce of {', '.join(map(describe, tensors))}"
        self.sums: dict[int, Array] = {}  # by position
        self.vectors: list[Array] = []
        self.waits: list[Callable[[], object]] = []

    def wait(self) -> None:
        while self.waits:
            self.waits.pop(0)()


def _start(world: World, what: str, pending: PendingSum, members: dict[int, Any], spare: Array | None) -> None:
    first, sizes = next(iter(members.values())), [x.size for x in members.values()]
    ring = ring_for(world, what, first)
    if ring is not None:
        with first.device:
            vector = namespace(first).empty(sum(sizes), first.dtype)
    else:
        fits = spare is not None and not on_device(spare) and (spare.size, spare.dtype) == (sum(sizes), first.dtype)
        vector = spare if fits else allocate((sum(sizes),), first.dtype)
    for (position, x), start in zip(members.items(), itertools.accumulate([0, *sizes])):
        pending.sums[position] = overwrite(vector[start : start + x.size].reshape(x.shape), x)
    pending.vectors.append(vector)
    if ring is not None:
        with first.device:
            pending.waits.append(ring.start_sum(world.channel, what, pending.terms, vector))
    elif world.channel.size > 1:
        # MPI moves a non-blocking collective on only while it is being called, so a thread must attend to it.
        summing = functools.partial(world.background.allreduce, what, vector, pending.terms)
        pending.waits.append(world.background.helper.submit(summing).result)


@operator("StartAllreduce", **COLLECTIVE)
def start_allreduce(world: object, first: Array, *others: Array, context: Context) -> PendingSum:
    """Starts to sum each tensor over the ranks, and returns at once. FinishAllreduce takes the result."""
    tensors, opened, earlier = (first, *others), open_world(world), context.previous(0)
    by_dtype: dict[np.dtype[Any], dict[int, Array]] = defaultdict(dict)
    for position, x in enumerate(tensors):
        require(x.dtype.kind in "iuf", "holds bools or strings, which cannot be summed", x)
        by_dtype[x.dtype][position] = x
    spares: list[Array] = []
    if isinstance(earlier, PendingSum):
        earlier.wait()  # an error may have ended the last run before its FinishAllreduce
        spares = earlier.vectors
    pending = PendingSum(tensors)
    for members, spare in zip(by_dtype.values(), itertools.chain(spares, itertools.repeat(None))):
        _start(opened, title("StartAllreduce", context), pending, members, spare)
    return pending


@operator("FinishAllreduce", **COLLECTIVE, outputs="sums...", in_place=after_the_world)
def finish_allreduce(pending: object, *tensors: Array, context: Context) -> tuple[Array, ...]:
    """Waits for a StartAllreduce, and overwrites the same tensors with their sums."""
    started = expect(pending, PendingSum, "StartAllreduce")
    require(context.outputs == context.inputs[1:], "its outputs must be its tensors")
    started.wait()
    forms = {position: (x.shape, x.dtype) for position, x in enumerate(tensors)}
    require(forms == {i: (x.shape, x.dtype) for i, x in started.sums.items()}, f"what was started is {started.terms}")
    return tuple(overwrite(x, started.sums[position]) for position, x in enumerate(tensors))


@operator("BroadcastBucket", **COLLECTIVE, outputs="tensors...", in_place=after_the_world)
def broadcast_bucket(world: object, *tensors: object, root: int = 0, context: Context) -> tuple[Array, ...]:
    """The tensors of rank `root`, in one message. The other ranks need not have them, or list them as inputs."""
    channel, count = channel_of(world), len(context.outputs)
    check_rank_exists(channel, root, "root")
    is_root = channel.rank == root
    require(len(tensors) == count or not (tensors or is_root), f"it has {count} outputs, so it needs as many tensors")
    parcel = Parcel(list(map(outgoing, tensors)) if is_root else [])
    what, terms = title("BroadcastBucket", context), f"a broadcast of {count} tensors"
    results = []
    for position, value in enumerate(channel.broadcast_parcel(what, terms, parcel, root)[0]):
        held: Any = tensors[position] if tensors else None
        if context.inputs[position + 1 :][:1] == (context.outputs[position],) and describe(held) == describe(value):
            results.append(overwrite(held, value))
        else:
            results.append(placed(overwrite(host_output(context, position, value.shape, value.dtype), value), context))
    return tuple(results)
