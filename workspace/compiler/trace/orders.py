"""What depends on the order of elements, on stand-ins: running totals, differences, searches and the largest few."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from operators.core.primitives import steps_of
from operators.tensor.top_k import largest_places
from workspace.compiler.ir.declined import need
from workspace.compiler.ir.graph import Call
from workspace.compiler.trace.recorder import Recorder, traces
from workspace.compiler.trace.tensor import Tensor

_MOST_LARGEST = 32  # they are kept in order by insertion


def _declare_running(function: Any, kernel: str) -> None:
    @traces(function)
    def _(xp: Recorder, given: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
        x = given.astype(function(np.zeros(1, given.dtype), dtype=dtype).dtype)
        need(x.dtype.kind != "b", "it takes a running total of bools")
        x, axis = (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
        call = Call(kernel, (x.shape[axis], math.prod(x.shape[axis + 1 :])))
        return xp.tensor(xp.graph.node("call", [x.node], x.shape, x.dtype, call)) if x.size != 0 else x


_declare_running(np.cumsum, "running_add")
_declare_running(np.cumprod, "running_multiply")


@traces(np.diff)
def _(xp: Recorder, x: Any, *, prepend: int | None = None) -> Any:
    need(x.ndim == 1 and x.dtype.kind != "b", "it takes differences of bools, or of several axes")
    x = x if prepend is None else np.concatenate([xp.full(1, prepend), x])
    return x[1:] - x[:-1]


def _is_before(a: Any, b: Any) -> Any:
    """NaN comes last."""
    return (a < b) | ((b != b) & (a == a)) if "f" in (a.dtype.kind, b.dtype.kind) else a < b


@traces(np.searchsorted)
def _(xp: Recorder, ordered: Any, sought: Any, side: str = "left") -> Any:
    """A binary search without branches, for all that is sought at once."""
    ordered, sought = xp.asarray(ordered), xp.asarray(sought)
    need(ordered.ndim == 1, "it searches several axes")
    count: Any = xp.zeros(sought.shape, np.int64)
    size, steps = ordered.shape[0], [1]
    while steps[0] <= size:
        steps.insert(0, 2 * steps[0])
    for step in steps[1:]:
        trial = np.minimum(count + step, size)
        xp.bounds[(last := trial - 1).node] = size
        passes = _is_before(ordered[last], sought) if side == "left" else ~_is_before(sought, ordered[last])
        count = np.where(passes, trial, count)
    xp.bounds[count.node] = size + 1
    return count


@traces(steps_of)
def _(xp: Recorder, sequence: Tensor) -> range:
    need(sequence.shape[0] < 2, "it loops in Python")
    return range(sequence.shape[0])


@traces(largest_places)
def _(xp: Recorder, rows: Tensor, k: int) -> Tensor:
    count, width = rows.shape
    need((k := int(min(k, width))) <= _MOST_LARGEST, f"it sorts more than {_MOST_LARGEST} elements")
    if rows.size == 0 or k == 0:
        return xp.zeros((count, k), np.int64)
    floors = rows[:, : width // k * k].reshape(count, -1, k).max(1).min(1)  # at least k elements reach these
    places = xp.graph.node("call", [rows.node, floors.node], (count, k), np.int64, Call("largest", (width, k)))
    xp.bounds[places] = width
    return xp.tensor(places)
