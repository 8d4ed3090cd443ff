"""Sums among the ranks' GPUs by NCCL, on a stream of their own so that they overlap the backward pass."""

import os
import socket
import sys
from collections.abc import Callable
from typing import Any

from operators.core.arrays import on_device
from operators.core.errors import BadInput
from operators.core.types import Array
from operators.cuda import nccl
from operators.mpi.channel import Channel
from operators.mpi.packing import Parcel
from operators.mpi.worlds import World


class GpuRing:
    """An NCCL communicator with one GPU of each rank. Call its methods with that GPU current."""

    def __init__(self, channel: Channel, unique_id: bytes) -> None:
        self._nccl, self._cuda = nccl.binding(), sys.modules["cupy"].cuda
        self._communicator = self._nccl.NcclCommunicator(channel.size, unique_id, channel.rank)
        self._stream = self._cuda.Stream(non_blocking=True)

    def start_sum(self, channel: Channel, what: str, terms: str, x: Any) -> Callable[[], None]:
        """Sums `x` in place. Nothing may touch or free it until the result, which waits, has been called."""
        with channel.agreed(what, f"{terms}, by NCCL"):
            self._stream.wait_event(self._cuda.get_current_stream().record())
            kind, address = getattr(self._nccl, f"NCCL_{x.dtype.name.upper()}"), x.data.ptr
            self._communicator.allReduce(address, address, x.size, kind, self._nccl.NCCL_SUM, self._stream.ptr)
            summed = self._stream.record()
        return lambda: channel.wait(lambda: summed.done, what)


def _usable_nccl() -> Any:
    try:
        return nccl.binding() if os.environ.get("NETBUILDER_NCCL") != "0" else None
    except BadInput:
        return None


def _form_ring(channel: Channel, what: str, x: Any) -> GpuRing | None:
    binding, offer = _usable_nccl(), None
    if binding is not None:
        unique_id = binding.get_unique_id().hex() if channel.rank == 0 else ""
        offer = f"{socket.gethostname()} {x.device.pci_bus_id}", unique_id
    offers = [theirs for _, theirs in channel.allgather(what, "a first sum of GPU blobs", Parcel([], offer))]
    if None in offers or len({card for card, _ in offers}) < channel.size:  # NCCL refuses two ranks on one GPU
        return None
    with x.device:
        return GpuRing(channel, bytes.fromhex(offers[0][1]))


def ring_for(world: World, what: str, x: Array) -> GpuRing | None:
    """None if `x` must go through the host. The ranks decide together, at their first sum of GPU blobs."""
    if not on_device(x) or world.channel.size == 1 or x.dtype.name not in nccl.DTYPES:
        return None
    rings, gpu = world.channel.gpu_rings, x.device.id  # type: ignore[attr-defined]
    if gpu not in rings:
        rings[gpu] = _form_ring(world.channel, what, x)
    return rings[gpu]
