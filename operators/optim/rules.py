"""Applies an update rule to whole tensors, or to the rows that a sparse gradient names.

A rule is the arithmetic alone: `rule(*tensors, *given)` returns the new value of each tensor (the parameter and its
state), and then anything else that the operator outputs. It never writes to its arguments.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from operators.core.arrays import as_matrix, namespace
from operators.core.checks import check_indices, check_rank, check_size, require
from operators.core.primitives import turns
from operators.core.stand_ins import primitive
from operators.core.types import Accepts, Array

Rule = Callable[..., tuple[Array, ...]]

# A rate of the wrong sign climbs the loss without any error, so `help()` states the right one.
AddedRate: TypeAlias = Annotated[
    NDArray[Any], Accepts("one floating-point number, negative to descend", "f", single=True)
]
SubtractedRate: TypeAlias = Annotated[
    NDArray[Any], Accepts("one floating-point number, positive to descend", "f", single=True)
]


def working_dtype(param: Array) -> np.dtype[Any]:
    """float16 has too few digits for an update's arithmetic."""
    return np.promote_types(param.dtype, np.float32)


def widened(x: Array, like: Array | None = None) -> Array:
    return x.astype(working_dtype(x if like is None else like), copy=False)


def scalar(x: Array, like: Array) -> Array:
    """A rate, or a state of one number, ready for arithmetic with `like`. It stays on its device."""
    check_size(x, 1)
    return widened(x, like).reshape(())


def stored_as(value: Array, like: Array) -> Array:
    return namespace(like).asarray(value, like.dtype).reshape(like.shape)


def squared_norm(x: Array) -> Array:
    return np.square(widened(x)).sum()


def update_dense(rule: Rule, tensors: Sequence[Array], grad: Array) -> tuple[Array, ...]:
    """New arrays for `tensors`, the first of which gives the shape, and then the rule's other results."""
    param = tensors[0]
    for x in (*tensors, grad):
        check_size(x, param.size)
    results = rule(*(widened(x, param).reshape(param.shape) for x in (*tensors, grad)))
    return tuple(stored_as(result, tensors[i] if i < len(tensors) else grad) for i, result in enumerate(results))


def state_rows(state: Array, param: Array, *, row_wise: bool = False) -> Array:
    """A view of a parameter's state as a matrix: as wide as the parameter, or of one column if `row_wise`."""
    count, width = table_rows(param).shape
    check_size(state, count if row_wise else param.size)
    return state.reshape(count, 1 if row_wise else width)


def table_rows(param: Array) -> Array:
    check_rank(param, 1, or_more=True)
    return as_matrix(param)


def gradient_rows(grad: Array, count: int, param: Array) -> Array:
    width = table_rows(param).shape[1]
    require(grad.size == count * width, f"has {grad.size} elements, but must have {count} rows of {width}", grad)
    return grad.reshape(count, width)


@primitive
def update_rows(rule: Rule, tables: Sequence[Array], indices: Array, *given: Array) -> list[Array]:
    """Updates the matrices `tables` in place, once for each id, in order. Each of `given` has a row for each id.

    Returns the rule's other results, each with a row for each id.
    """
    param, ids = tables[0], indices.ravel()
    check_indices(indices, len(param))

    def apply(turn: Array) -> tuple[Array, ...]:
        rows = ids[turn]
        results = rule(*(widened(table[rows], param) for table in tables), *(widened(x[turn], param) for x in given))
        for table, result in zip(tables, results):
            table[rows] = result.astype(table.dtype, copy=False)
        return results[len(tables) :]

    others: list[Array] = []
    for turn in turns(ids) if ids.size else [ids]:  # even without ids, the other results need their shapes
        results = apply(turn)
        others = others or [namespace(param).empty((ids.size, *x.shape[1:]), x.dtype) for x in results]
        for other, result in zip(others, results):
            other[turn] = result
    return others


def update_sparse(
    rule: Rule, tensors: Sequence[Array], indices: Array, grad: Array, *, last_is_row_wise: bool = False
) -> tuple[Array, ...]:
    """`tensors`, updated in place from a sparse gradient, and then the rule's other results in the shape of `grad`."""
    param, last = tensors[0], len(tensors) - 1
    tables = [state_rows(x, param, row_wise=last_is_row_wise and i == last) for i, x in enumerate(tensors)]
    others = update_rows(rule, tables, indices, gradient_rows(grad, indices.size, param))
    return (*tensors, *(stored_as(other, grad) for other in others))


def with_weight_decay(grad: Array, param: Array, weight_decay: float) -> Array:
    return grad + weight_decay * param if weight_decay else grad


def moving_mean(mean: Array, latest: Array, kept: float) -> Array:
    return kept * mean + (1 - kept) * latest


def row_mean(rows: Array) -> Array:
    return rows.sum(1, keepdims=True) / max(rows.shape[1], 1)


def unchanged(count: int) -> Callable[..., tuple[Array, ...]]:
    """The `shape=` rule of an operator that updates its first `count` inputs."""
    return lambda *inputs, **_: inputs[:count]


def shrink(x: Array, amount: float) -> Array:
    """Moves each element towards 0, without crossing it."""
    return np.sign(x) * np.maximum(np.abs(x) - amount, 0)
