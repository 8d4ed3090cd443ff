"""Collectives among the GPUs of one process. Input i and output i are on one GPU, and no two inputs share one."""

from collections.abc import Sequence
from typing import Any

from operators import MANY, Array, Context, Number, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_shape, require
from operators.core.registry import anywhere, same_position
from operators.core.types import Shape
from operators.cuda import nccl
from operators.cuda.runtime import gpu_holding

_EACH: dict[str, Any] = {"outputs": (1, MANY), "any_device": True}


def _check(parts: Sequence[Array], context: Context | None, root: int = 0) -> None:
    if context is not None:
        require(len(context.outputs) == len(parts), f"it has {len(parts)} inputs, so it must have as many outputs")
    require(0 <= root < len(parts), f"'root' is {root}, but there are {len(parts)} inputs")
    require(parts[0].dtype.name in nccl.DTYPES, f"is {parts[0].dtype}, which NCCL does not support", parts[0])
    seen = set()
    for part in parts:
        gpu = gpu_holding(part)
        require(gpu is not None, "is on the CPU, but NCCL needs each input on a GPU", part)
        require(gpu not in seen, f"is on GPU {gpu} like an input before it, but each must have its own", part)
        check_shape(part, parts[0].shape)
        seen.add(gpu)


def _beside(part: Any, shape: Shape) -> Array:
    with part.device:
        return namespace(part).empty(shape, part.dtype)


def _targets(parts: Sequence[Array], context: Context) -> tuple[Array, ...]:
    in_place = (input == output for input, output in zip(context.inputs, context.outputs))
    return tuple(part if same else _beside(part, part.shape) for part, same in zip(parts, in_place))


@operator("NCCLAllreduce", **_EACH, in_place=same_position, shape=lambda *parts, **_: parts)
def allreduce(first: Number, *others: Number, context: Context) -> tuple[Array, ...]:
    """The sum of the inputs, on each input's GPU."""
    parts = (first, *others)
    _check(parts, context)
    targets = _targets(parts, context)
    nccl.run("allReduce", parts, targets, first.size)
    return targets


@operator("NCCLBroadcast", **_EACH, in_place=same_position, shape=lambda *parts, **_: parts)
def broadcast(first: Number, *others: Number, root: int = 0, context: Context) -> tuple[Array, ...]:
    """Input `root`, on each input's GPU."""
    parts = (first, *others)
    _check(parts, context, root)
    targets = _targets(parts, context)
    nccl.run("broadcast", parts, targets, first.size, root)
    return targets


@operator("NCCLReduce", any_device=True, in_place=anywhere, shape=lambda first, *_, **__: first)
def reduce(first: Number, *others: Number, root: int = 0) -> Array:
    """The sum of the inputs, on the GPU of input `root`."""
    parts = (first, *others)
    _check(parts, None, root)
    total = _beside(parts[root], first.shape)
    nccl.run("reduce", parts, [total if rank == root else part for rank, part in enumerate(parts)], first.size, root)
    return total


def _gathered_shapes(*parts: Array, **_: Context) -> tuple[Array, ...]:
    return tuple(placeholder((len(parts), *part.shape), part.dtype) for part in parts)


@operator("NCCLAllGather", **_EACH, shape=_gathered_shapes)
def all_gather(first: Number, *others: Number, context: Context) -> tuple[Array, ...]:
    """The inputs stacked along a new first axis, on each input's GPU."""
    parts = (first, *others)
    _check(parts, context)
    targets = tuple(_beside(part, (len(parts), *part.shape)) for part in parts)
    nccl.run("allGather", parts, targets, first.size)
    return targets


def _scattered_shapes(*parts: Array, **_: Context) -> tuple[Array, ...]:
    return tuple(placeholder(part.shape[1:], part.dtype) for part in parts)


@operator("NCCLReduceScatter", **_EACH, shape=_scattered_shapes)
def reduce_scatter(first: Number, *others: Number, context: Context) -> tuple[Array, ...]:
    """Row i of the sum of the inputs, on the GPU of input i."""
    parts = (first, *others)
    _check(parts, context)
    check_shape(first, (len(parts), *first.shape[1:]))
    targets = tuple(_beside(part, part.shape[1:]) for part in parts)
    nccl.run("reduceScatter", parts, targets, targets[0].size)
    return targets
