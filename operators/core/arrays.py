"""Array helpers that serve numpy and CuPy alike."""

import math
import os
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators.core.errors import BadInput
from operators.core.int8 import QuantisedTensor
from operators.core.stand_ins import StandIn, TracedTensor, primitive
from operators.core.types import Array, Shape

ALIGNMENT = 64  # a cache line, so that a table's row touches as few as it can


def on_device(value: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


@primitive
def is_on_gpu(x: Array) -> bool:
    """As `on_device`, also while a kernel is traced. A GPU does needless work sooner than wait to learn that it is."""
    return on_device(x)


def is_writable(array: Any) -> bool:
    """CuPy has no read-only arrays."""
    return getattr(array.flags, "writeable", True)


def is_array(value: object) -> bool:
    return isinstance(value, (np.ndarray, TracedTensor)) or on_device(value)


def namespace(array: object) -> Any:
    """numpy or cupy, for making new arrays beside this one. Functions of arrays dispatch by themselves."""
    return array.xp if isinstance(array, StandIn) else sys.modules["cupy"] if on_device(array) else np


def to_host(array: Any) -> Array:
    """For values that decide a shape or a branch. On a GPU this waits for the device."""
    if not on_device(array):
        return array
    with array.device:  # or the copy would not wait for that device's current stream
        return array.get()


@primitive
def host_number(x: Array) -> Any:
    """The one value of a tensor, for arithmetic with tensors on any device. A compiled net reads it in each run."""
    return to_host(x).item()


@primitive
def from_sizes(sizes: Shape, dtype: DTypeLike) -> Array:
    """A host vector that lists sizes."""
    return np.array(sizes, dtype)


@primitive
def broadcast_shapes(first: tuple[Any, ...], *others: tuple[Any, ...]) -> tuple[Any, ...]:
    """numpy's, but it only compares sizes, so that those of a trace stay symbols. It raises ValueError."""
    shape = list(first)
    for other in others:
        shape[:0] = other[: max(len(other) - len(shape), 0)]
        for axis, size in enumerate(other, len(shape) - len(other)):
            if size != 1 and shape[axis] == 1:
                shape[axis] = size
            elif size != 1 and size != shape[axis]:
                raise ValueError(f"the shapes {list(first)} and {list(other)} do not broadcast")
    return tuple(shape)


def describe(value: Any) -> str:
    if is_array(value):
        return f"{'string' if value.dtype == object else value.dtype.name}{list(value.shape)}"
    if isinstance(value, QuantisedTensor):
        return f"an Int8 tensor of {describe(value.codes)}"
    if value is None:
        return "empty"
    return "a string" if isinstance(value, bytes) else f"a {type(value).__name__}"


@primitive
def placeholder(shape: Shape, dtype: DTypeLike) -> Array:
    """Zeros that take no memory: what shape inference passes for a tensor, and what a `shape=` rule returns."""
    return np.broadcast_to(np.array(b"" if np.dtype(dtype).kind == "O" else 0, dtype), shape)


def _physical_memory() -> float:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        return math.inf


_MEMORY = _physical_memory()


def bytes_needed(shape: Shape, dtype: np.dtype[Any]) -> int:
    """It refuses a shape that cannot fit in memory."""
    size = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0:
        raise BadInput(f"the shape {list(shape)} has a negative size")
    if size > _MEMORY:
        raise BadInput(
            f"a {dtype.name} tensor of shape {list(shape)} needs {size / 2**30:,.0f} GiB, "
            f"but this machine has {_MEMORY / 2**30:,.0f} GiB"
        )
    return size


def allocate(shape: Shape, dtype: DTypeLike) -> Array:
    """An uninitialised, aligned host array. A shape that cannot fit is refused before any memory is touched."""
    dtype = np.dtype(dtype)
    size = bytes_needed(shape, dtype)
    if dtype.kind == "O":
        return np.full(shape, b"", object)
    raw = np.empty(size + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % ALIGNMENT)


def canonical_axis(axis: int, x: Array, *, extra: int = 0) -> int:
    """`axis` counted from the front. `extra` allows that many positions past the last axis."""
    rank = x.ndim + extra
    if not -rank <= axis < rank:
        raise BadInput(f"has {x.ndim} dimensions, so there is no axis {axis}", x)
    return axis % rank


def as_matrix(x: Array, axis: int = 1) -> Array:
    """Flattens the axes before `axis` into rows, and the rest into columns."""
    if not -x.ndim <= axis <= x.ndim:
        raise BadInput(f"has {x.ndim} dimensions, so there is no axis {axis}", x)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def along_rows(values: Array, like: Array) -> Array:
    """One value per row of `like`, shaped to broadcast against it."""
    return values.reshape((values.size,) + (1,) * (like.ndim - 1))


def as_results(returned: Any) -> tuple[Any, ...]:
    """What a kernel returned, as a tuple in which numpy's scalars are arrays."""
    if type(returned) is np.ndarray:
        return (returned,)
    results = returned if isinstance(returned, tuple) else (returned,)
    return tuple(np.asarray(result) if isinstance(result, np.generic) else result for result in results)
