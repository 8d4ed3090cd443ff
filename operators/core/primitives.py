"""The few operations that a device or the compiler has its own form of. Reference kernels are built on them."""

import math
from collections.abc import Iterator

import numpy as np

from operators.core import gpu_scatter
from operators.core.arrays import namespace, on_device
from operators.core.interruptions import between_forks
from operators.core.stand_ins import primitive
from operators.core.types import Array

_MAY_USE_THREADS, _CHEAP = 1 << 18, 1 << 24  # multiplications


@primitive
def matmul(a: Array, b: Array, out: Array | None = None) -> Array:
    """`a @ b`. Every matrix product goes through here. Only a GPU takes `out`, which is contiguous."""
    if not on_device(a):
        return between_forks(np.matmul, a, b)
    # CuPy's matmul is a generalised ufunc written in Python, while dot goes straight to cuBLAS.
    return a.dot(b, out) if a.ndim == b.ndim == 2 else namespace(a).matmul(a, b, out=out)


@primitive
def matmul_keeping_ties(a: Array, b: Array) -> Array:
    """For matrices of scores. BLAS rounds equal rows differently by their place and its threads, which then decides
    ties in NMS or TopK. Where it is cheap, summing in float64 hides that; the compiled GEMM treats all rows alike."""
    if not on_device(a) and a.dtype == b.dtype == np.float32 and _MAY_USE_THREADS <= a.size * b.shape[1] <= _CHEAP:
        return matmul(a.astype(np.float64), b.astype(np.float64)).astype(np.float32)
    return matmul(a, b)


@primitive
def multiply_add(a: Array, b: Array, c: Array) -> Array:
    """`a * b + c` in float32, rounded once."""
    return (a * b.astype(np.float64) + c).astype(np.float32)


@primitive
def scatter_add(target: Array, indices: Array, rows: Array) -> None:
    """`target[indices[i]] += rows[i]`, for each i in turn. `target` is contiguous; the indices have been checked."""
    if on_device(target):
        return gpu_scatter.scatter_add(target, indices, rows)
    width = math.prod(target.shape[1:])
    cells = indices.reshape(-1, 1).astype(np.int64) * width + np.arange(width)
    np.add.at(target.reshape(-1), cells.ravel(), rows.ravel())  # add.at is fast only in one dimension


@primitive
def segment_sum(rows: Array, segments: Array, count: int) -> Array:
    """Row s of the result sums the rows whose segment is s."""
    total = namespace(rows).zeros((count, *rows.shape[1:]), rows.dtype)
    scatter_add(total, segments, rows)
    return total


@primitive
def sum_picks(slices: Array, ids: Array, count: int) -> Array:
    """[outer, picks, width] summed into [outer, count, width], by one vector of checked ids for all of `outer`."""
    outer, picks, width = slices.shape
    rows = namespace(ids).arange(outer).reshape(outer, 1) * count + ids
    return segment_sum(slices.reshape(outer * picks, width), rows.ravel(), outer * count).reshape(outer, count, width)


@primitive
def segment_max(rows: Array, segments: Array, count: int) -> Array:
    """Row s of the result is the largest of the float rows whose segment is s: -inf if none, and NaN if any is."""
    xp, width = namespace(rows), math.prod(rows.shape[1:])
    largest = xp.full((count, *rows.shape[1:]), -np.inf, rows.dtype)
    cells = segments.reshape(-1, 1).astype(np.int64) * width + xp.arange(width)
    xp.maximum.at(largest.reshape(-1), cells.ravel(), rows.ravel())
    if on_device(rows):  # CuPy's atomic maximum passes over NaN
        largest += segment_sum(np.where(np.isnan(rows), rows, 0), segments, count)
    return largest


@primitive
def segment_ids(lengths: Array, total: int) -> Array:
    """[2, 0, 1] gives [0, 0, 2]. The lengths have been checked to sum to `total`."""
    return np.searchsorted(np.cumsum(lengths), namespace(lengths).arange(total), side="right")


@primitive
def distinct_ids(ids: Array) -> tuple[Array, Array]:
    """The distinct values in ascending order, and the position among them of each element."""
    distinct, positions = np.unique(ids.ravel(), return_inverse=True)
    return distinct, positions.astype(np.int32).reshape(ids.shape)


def last_occurrences(ids: Array) -> Array:
    """For each position of a vector, the last position that holds the same id.

    On a GPU any write to a repeated index may win, so all of them must write the last value.
    """
    order = np.argsort(ids, kind="stable")
    return order[np.searchsorted(ids[order], ids, side="right") - 1]


@primitive
def assign_rows(table: Array, ids: Array, rows: Array) -> None:
    """`table[ids[i]] = rows[i]`, for each i in turn. The vector of ids has been checked."""
    table[ids] = rows[last_occurrences(ids)]


@primitive
def steps_of(sequence: Array) -> range:
    """For a loop in Python over the first axis, which a compiled net must not unroll."""
    return range(len(sequence))


def turns(indices: Array) -> Iterator[Array]:
    """Positions in a flat `indices`, in groups that hold no id twice: first occurrences, then second ones, and so on.

    Applying an update to one group after another equals applying it to one position after another.
    """
    order = np.argsort(indices, kind="stable")
    ordered = indices[order]
    occurrence = namespace(indices).arange(indices.size) - np.searchsorted(ordered, ordered)
    by_turn = order[np.argsort(occurrence, kind="stable")]
    if not indices.size:
        return
    start = 0
    for size in np.bincount(occurrence).tolist():
        yield by_turn[start : start + size]
        start += size


def truncated_remainder(a: Array, b: Array | int) -> Array:
    """The exact remainder with the sign of `a`, as in C."""
    if not on_device(a) or a.dtype.kind == "f":
        return np.fmod(a, b)
    rest = a % b  # CuPy's fmod rounds integers to float64 first
    return np.where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


def floored_remainder(a: Array, b: Array | float) -> Array:
    """The exact remainder with the sign of `b`, as in Python."""
    if not on_device(a) or a.dtype.kind != "f":
        return np.mod(a, b)
    rest = np.fmod(a, b)  # CuPy's mod rounds the quotient, and so loses the digits of a large `a`
    return np.copysign(np.where((rest != 0) & ((a < 0) != (b < 0)), rest + b, rest), b)
