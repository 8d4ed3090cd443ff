"""Finding values in a tensor: distinct ones, repeated ones and given ones."""

from typing import Any

import numpy as np

from operators import Array, Index, operator
from operators.core.arrays import namespace
from operators.core.checks import check_rank, require
from operators.core.gradient import no_gradient
from operators.core.primitives import distinct_ids
from operators.tensor.fills import as_elements


@operator("Unique", outputs="distinct positions?", sized_by=(0,))
def unique(values: Index) -> tuple[Array, Array]:
    """The distinct values in ascending order, and the position among them of each element."""
    return distinct_ids(values)


@operator("FindDuplicateElements", sized_by=(0,))
def find_duplicate_elements(values: Array) -> Array:
    """The positions of a vector's elements that equal an earlier one."""
    check_rank(values, 1)
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    return np.sort(order[1:][ordered[1:] == ordered[:-1]])


@operator("Find")
def find(index: Index, queries: Index, *, missing_value: int = -1) -> Array:
    """The last position in the first input of each element of the second, or `missing_value`."""
    if not index.size:
        return np.full_like(queries, missing_value)
    order = np.argsort(index.ravel(), kind="stable")
    candidates = order[np.searchsorted(index.ravel()[order], queries.ravel(), side="right") - 1]
    found = np.where(index.ravel()[candidates] == queries.ravel(), candidates, missing_value)
    return found.astype(queries.dtype).reshape(queries.shape)


@operator("IsMemberOf", gradient_maker=no_gradient, ignores=("dtype",))
def is_member_of(x: Array, *, value: Any = ()) -> Array:
    """Whether each element, an integer, a bool or a string, is among those listed in `value`."""
    require(x.dtype.kind != "f", f"is {x.dtype}, but must hold integers, bools or strings", x)
    members = as_elements(value, object if x.dtype == object else np.int64, "value")
    if not members.size:
        return namespace(x).zeros(x.shape, bool)
    ordered, flat = namespace(x).asarray(np.sort(members)), x.ravel()
    return (ordered[np.searchsorted(ordered, flat, side="right") - 1] == flat).reshape(x.shape)
