"""Bringing blobs to the host for MPI, and results back to where they belong."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from operators import Array, BadInput, Context
from operators.core.arrays import allocate, describe, is_array, on_device, to_host
from operators.core.types import Shape
from operators.cuda.runtime import brought_to, copy_into, current_gpu, gpu_holding


def outgoing(x: Any) -> Array:
    """On the host. It may be the blob's own memory."""
    if not is_array(x) or x.dtype.kind == "O":  # not `require`: describing each tensor would cost more than sending it
        raise BadInput(f"is {describe(x)}, but only numbers can be sent to another rank", x)
    return to_host(x)


def placed(result: Array, context: Context, like: Any = None) -> Array:
    """A host result on the operator's GPU, or else beside `like`."""
    if context.xp is np and (like is None or type(like) is np.ndarray):
        return result
    gpu = current_gpu(context.xp)
    return brought_to(result, gpu_holding(like) if gpu is None else gpu)


def overwrite(target: Array, source: Array) -> Array:
    if on_device(target) and target is not source:
        copy_into(target, source)
    elif target is not source:
        target[...] = to_host(source)
    return target


def host_output(context: Context, position: int, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Memory to fill: the output's own if it fits, so that compiled steps which read it stay bound to it."""
    held = context.previous(position) if context.xp is np and context.outputs[position] not in context.inputs else None
    return held if type(held) is np.ndarray and (held.shape, held.dtype) == (shape, dtype) else allocate(shape, dtype)


def check_rows_alike(parts: Sequence[Array], name: str, ranks: Sequence[int] | None = None) -> None:
    for rank, part in zip(ranks or range(len(parts)), parts):
        if not part.ndim:
            raise BadInput(f"'{name}' is a scalar on rank {rank}, but must have rows")
        if (part.dtype, part.shape[1:]) != (parts[0].dtype, parts[0].shape[1:]):
            first = f"{describe(parts[0])} on rank {ranks[0] if ranks else 0}"
            raise BadInput(f"the ranks disagree. '{name}' is {first}, but {describe(part)} on rank {rank}")


def joined(parts: Sequence[Array], name: str, context: Context, position: int, like: Any = None) -> Array:
    """An output that holds the rows of one part from each rank."""
    check_rows_alike(parts, name)
    whole = host_output(context, position, (sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
    return placed(np.concatenate(parts, out=whole), context, like)
