"""Checks that kernels make before they write anything. Each names the input at fault."""

import numpy as np

from operators.core.arrays import to_host
from operators.core.errors import BadInput
from operators.core.stand_ins import primitive
from operators.core.types import Array, Shape


def require(condition: object, problem: str, subject: object = None) -> None:
    """`problem` continues a sentence about `subject` ("has 3 rows, but ..."), or stands alone without one."""
    if not condition:
        raise BadInput(problem, subject)


def check_rank(x: Array, rank: int, *, or_more: bool = False) -> None:
    if x.ndim < rank or (x.ndim > rank and not or_more):
        raise BadInput(f"has {x.ndim} dimensions, but must have {'at least ' * or_more}{rank}", x)


def check_shape(x: Array, shape: Shape) -> None:
    if x.shape != tuple(shape):
        raise BadInput(f"has shape {list(x.shape)}, but must have shape {list(shape)}", x)


def check_size(x: Array, size: int) -> None:
    if x.size != size:
        raise BadInput(f"has {x.size} elements, but must have {size}", x)


@primitive
def check_indices(indices: Array, count: int, of: str = "rows") -> None:
    """Every index must lie in [0, count)."""
    if indices.size and bool((indices.min() < 0) | (indices.max() >= count)):
        flat = to_host(indices).ravel()
        position = int(np.argmax((flat < 0) | (flat >= count)))
        raise bad_index(indices, position, flat[position], count, of)


@primitive
def check_lengths(lengths: Array, total: int, of: str = "indices") -> None:
    """`lengths` must cut `total` items into segments."""
    check_rank(lengths, 1)
    values = to_host(lengths)
    if values.size and values.min() < 0:
        position = int(np.argmax(values < 0))
        raise negative_length(lengths, position, values[position])
    if values.max(initial=0) > total or values.sum() != total:  # huge lengths could wrap round to the right sum
        raise wrong_total(lengths, sum(values.tolist()), total, of)


# A GPU's own checks report in these words too.


def bad_index(indices: Array, position: int, value: int, count: int, of: str) -> BadInput:
    return BadInput(f"holds {value} at position {position}, but there are {count} {of} (0 to {count - 1})", indices)


def negative_length(lengths: Array, position: int, value: int) -> BadInput:
    return BadInput(f"holds {value} at position {position}, but a length cannot be negative", lengths)


def wrong_total(lengths: Array, found: int, total: int, of: str) -> BadInput:
    return BadInput(f"sums to {found}, but there are {total} {of}", lengths)
