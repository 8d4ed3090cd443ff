"""Operators whose outputs' sizes depend on their inputs' values."""

import numpy as np

from operators import Array, Real, operator
from operators.core.arrays import canonical_axis, namespace, to_host
from operators.core.checks import check_rank, check_shape, require
from operators.core.gradient import no_gradient
from operators.core.registry import every_input
from operators.interchange.indices import single


@operator("ONNXNonZero", gradient_maker=no_gradient, sized_by=(0,))
def non_zero(x: Array) -> Array:
    """The coordinates of the elements that are not zero, with a row for each axis."""
    if not x.ndim:
        return namespace(x).zeros((0, int(x != 0)), np.int64)
    return np.stack(np.nonzero(x)).astype(np.int64, copy=False)


@operator("ONNXUnique", outputs=(1, 4), sized_by=(0,))
def unique(x: Array, *, axis: int | None = None, sorted: bool = True) -> tuple[Array, ...]:
    """The distinct elements or slices, where each first occurs, which one each of X's is, and their counts."""
    axis = None if axis is None else canonical_axis(axis, x)
    values, first, inverse, counts = np.unique(to_host(x), True, True, True, axis)
    order = np.arange(len(first)) if sorted else np.argsort(first)
    positions = first[order], np.argsort(order)[inverse.ravel()], counts[order]
    results = values.take(order, axis or 0), *(vector.astype(np.int64) for vector in positions)
    return tuple(map(namespace(x).asarray, results))


def _corners(boxes: Array, centred: bool) -> tuple[Array, Array]:
    first, second = boxes[:, :2], boxes[:, 2:]
    if centred:
        first, second = first - second / 2, first + second / 2
    return np.minimum(first, second), np.maximum(first, second)


def _survivors(low: Array, high: Array, order: Array, most: int, threshold: float) -> list[int]:
    areas, kept = (high - low).prod(1), list[int]()
    while order.size and len(kept) < most:
        best, order = order[0], order[1:]
        kept.append(best)
        shared = np.maximum(np.minimum(high[best], high[order]) - np.maximum(low[best], low[order]), 0).prod(1)
        order = order[~(shared / (areas[best] + areas[order] - shared) > threshold)]
    return kept


@operator("ONNXNonMaxSuppression", flat=True, sized_by=every_input, host_only=True)
def non_max_suppression(
    boxes: Real,
    scores: Real,
    most: Array,
    overlap: Array,
    least_score: Array,
    *,
    center_point_box: bool = False,
) -> Array:
    """Rows of (image, class, box) for the best boxes that do not overlap a better one too much."""
    check_rank(scores, 3)
    check_shape(boxes, (len(scores), scores.shape[2], 4))
    require(0 <= single(overlap) <= 1, "must be from 0 to 1", overlap)
    rows = []
    for image, label in np.ndindex(scores.shape[:2]):
        order = np.argsort(-scores[image, label], kind="stable")
        order = order[scores[image, label, order] > single(least_score)]
        kept = _survivors(*_corners(boxes[image], center_point_box), order, single(most), single(overlap))
        rows += [(image, label, box) for box in kept]
    return np.array(rows, np.int64).reshape(-1, 3)
