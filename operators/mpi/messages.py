"""Tensors from one rank to another."""

import numpy as np

from operators import Array, Context, Index, operator
from operators.core.arrays import describe, is_array, to_host
from operators.core.checks import check_size, require
from operators.mpi.channel import ANY
from operators.mpi.collectives import AS_IN_CAFFE2, after_the_world
from operators.mpi.packing import Parcel
from operators.mpi.staging import outgoing, placed
from operators.mpi.worlds import also_as_mpi, channel_of, check_rank_exists, title

_LARGEST_TAG = 32767  # all that MPI promises


def _overridden(argument: int, given: Index | None) -> int:
    if given is None:
        return argument
    check_size(given, 1)
    return int(to_host(given).item())


def _check_tag(tag: int) -> None:
    require(0 <= tag <= _LARGEST_TAG, f"the tag is {tag}, but must be 0 to {_LARGEST_TAG}")


@also_as_mpi
@operator("SendTensor", **AS_IN_CAFFE2, outputs=0)
def send_tensor(
    world: object,
    x: Array,
    target: Index | None = None,
    label: Index | None = None,
    *,
    dst: int = ANY,
    tag: int = 0,
    raw_buffer: bool = False,
    context: Context,
) -> tuple[()]:
    """Sends a tensor, with its shape and type, to rank `dst`. A large one waits for its ReceiveTensor."""
    channel, dst, tag = channel_of(world), _overridden(dst, target), _overridden(tag, label)
    require(dst != ANY, "it needs the argument 'dst', or a third input")
    check_rank_exists(channel, dst, "dst")
    _check_tag(tag)
    channel.send(f"{title('SendTensor', context)} to rank {dst}", Parcel([outgoing(x)]), dst, tag)
    return ()


@also_as_mpi
@operator("ReceiveTensor", **AS_IN_CAFFE2, outputs="tensor sender? tag?", in_place=after_the_world)
def receive_tensor(
    world: object,
    buffer: object = None,
    source: Index | None = None,
    label: Index | None = None,
    *,
    src: int = ANY,
    tag: int = ANY,
    raw_buffer: bool = False,
    context: Context,
) -> tuple[Array, Array, Array]:
    """A tensor, its sender and its tag; -1 takes any. With `raw_buffer`, it must fit the second input."""
    channel, src, tag = channel_of(world), _overridden(src, source), _overridden(tag, label)
    if src != ANY:
        check_rank_exists(channel, src, "src")
    if tag != ANY:
        _check_tag(tag)
    require(not raw_buffer or is_array(buffer), "with raw_buffer, its second input must be a tensor")
    sender = "any rank" if src == ANY else f"rank {src}"
    (x,), _, src, tag = channel.receive(f"{title('ReceiveTensor', context)} from {sender}", src, tag)
    if raw_buffer:
        like = outgoing(buffer)
        require((x.dtype, x.size) == (like.dtype, like.size), f"cannot hold the {describe(x)} of rank {src}", buffer)
        x = x.reshape(like.shape)
    return placed(x, context, buffer), np.array(src, np.int32), np.array(tag, np.int32)
