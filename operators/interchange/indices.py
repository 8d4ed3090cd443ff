"""ONNX's conventions for axes and indices: negative ones count from the end."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from operators import Array, BadInput, Ints
from operators.core.arrays import canonical_axis, to_host
from operators.core.checks import check_size, require


def listed(x: Array | None) -> tuple[Any, ...]:
    """The values of a small input, on the host."""
    return () if x is None else tuple(to_host(x).ravel().tolist())


def single(x: Array) -> Any:
    check_size(x, 1)
    return listed(x)[0]


def distinct_axes(axes: Iterable[int], x: Array, extra: int = 0) -> Ints:
    found = tuple(canonical_axis(axis, x, extra=extra) for axis in axes)
    require(len(set(found)) == len(found), f"the axes {list(found)} must all be different")
    return found


def wrapped(indices: Array, count: int, subject: Array | None = None) -> Array:
    """Indices as int64 from 0 to `count` - 1."""
    positions = indices.astype(np.int64, copy=False)
    if bool(((positions < (-count if indices.dtype.kind == "i" else 0)) | (positions >= count)).any()):
        low, high = int(indices.min()), int(indices.max())
        problem = f"holds {low if low < -count else high}, but its axis has {count} positions"
        raise BadInput(problem, indices if subject is None else subject)
    return np.where(positions < 0, positions + count, positions)


def along(values: Array, axis: int, rank: int) -> Array:
    """A vector, shaped to lie along one axis of a tensor."""
    return values.reshape((values.size,) + (1,) * (rank - 1 - axis))


def check_choice(name: str, value: str, choices: Iterable[str]) -> None:
    require(value in choices, f"the argument '{name}' is '{value}', but must be one of {', '.join(choices)}")
