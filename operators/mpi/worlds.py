"""Common worlds: the blobs through which operators reach the other ranks."""

import copy
from typing import Any

from operators import Context, operator
from operators.core.checks import require
from operators.core.registry import Kernel, Operator
from operators.mpi.channel import Channel
from operators.mpi.job import Job, current_job
from operators.mpi.launch import HOW_TO_INSTALL
from operators.runtime.handles import expect

COLLECTIVE: dict[str, Any] = {"any_device": True, "effects": True, "waits_for_ranks": True}
GLOO_SETTINGS = ("gpu_direct", "interface", "mpi_rendezvous", "status_blob", "sync", "transport")

_MOST_SHOWN = 4


class World:
    """`channel` serves the net's own thread, and `background` its own helper."""

    def __init__(self, job: Job, name: str, timeout: float | None = None) -> None:
        self.job, self.closed = job, False
        self.channel = job.channel(name).with_timeout(timeout)
        self.background = job.channel(f"{name}, in the background").with_timeout(timeout)


def open_world(value: object) -> World:
    world = expect(value, World, "CreateCommonWorld")
    require(not world.closed, "has been destroyed", value)
    return world


def channel_of(world: object) -> Channel:
    return open_world(world).channel


def check_rank_exists(channel: Channel, rank: int, role: str) -> None:
    require(0 <= rank < channel.size, f"'{role}' is {rank}, but the ranks are 0 to {channel.size - 1}")


def title(kind: str, context: Context) -> str:
    """The operator, as a message about a wait shows it."""
    return f"{kind}({', '.join(context.inputs[:_MOST_SHOWN])}{', ...' if len(context.inputs) > _MOST_SHOWN else ''})"


def also_as_mpi(declared: Operator, kernel: Kernel | None = None) -> Operator:
    """Declares the spelling of Caffe2's MPI build: MPIAllreduce for Allreduce."""
    traits = {name: getattr(declared, name) for name in ("outputs", "in_place", "ignores", *COLLECTIVE)}
    operator("MPI" + declared.name, **traits)(kernel or declared.kernel)
    return declared


@also_as_mpi
@operator("CreateCommonWorld", **COLLECTIVE, ignores=GLOO_SETTINGS)
def create_common_world(
    store: object = None, *, size: int | None = None, rank: int | None = None, timeout_ms: int = 0, context: Context
) -> World:
    """All the ranks that mpiexec started. A store handler is not needed, and `size` and `rank` are only checked."""
    job = Job() if size == 1 else current_job()
    require(
        size in (None, job.size),
        f"'size' is {size}, but the job has {job.size} rank{'s' if job.size > 1 else ''}: "
        f"start it with `mpiexec -n {size} python ...`, after {HOW_TO_INSTALL}",
    )
    require(rank in (None, job.rank), f"'rank' is {rank}, but this is rank {job.rank}: use distributed.rank()")
    require(timeout_ms >= 0, f"'timeout_ms' is {timeout_ms}, but cannot be negative")
    return World(job, context.outputs[0], timeout_ms / 1000)


@operator("CloneCommonWorld", **COLLECTIVE, ignores=GLOO_SETTINGS)
def clone_common_world(world: object, *, context: Context) -> World:
    """The same ranks, for collectives that another thread runs at the same time."""
    original = open_world(world)
    return World(original.job, context.outputs[0], original.channel.timeout)


@operator("DestroyCommonWorld", **COLLECTIVE, updates=[(0, 0)], ignores=GLOO_SETTINGS)
def destroy_common_world(world: object) -> World:
    """Closes a world. Its communicators are kept for the next world of that name."""
    closed = copy.copy(expect(world, World, "CreateCommonWorld"))
    closed.closed = True
    return closed


@operator("Barrier", **COLLECTIVE, outputs=(0, 1), ignores=GLOO_SETTINGS)
def barrier(world: object, *, timeout_ms: int = 0, context: Context) -> None:
    """Waits until every rank has come this far. An output stays empty, and only orders other operators."""
    require(timeout_ms >= 0, f"'timeout_ms' is {timeout_ms}, but cannot be negative")
    channel_of(world).with_timeout(timeout_ms / 1000).barrier(title("Barrier", context))
