"""Losses and their gradients."""

from typing import Any

from operators.core.arrays import as_matrix, canonical_axis
from operators.cuda import losses
from operators.cuda.launcher import BLOCK
from operators.nn.cross_entropy import LEAST_PROBABILITY
from workspace.gpu.draft import Draft, lowers, need, need_reals

_WIDEST_ROW = 1024  # one thread takes a whole row, so CuPy's reductions are better for wider ones
_LONGEST_TOTAL = 1 << 18  # and one block takes a whole total


@lowers("MakeTwoClass")
def two_class(draft: Draft, x: Any) -> None:
    need_reals(x)
    draft.launch(losses.two_class, x.size, draft.output(0, (*x.shape, 2), x.dtype), x, x.size)


@lowers("MakeTwoClassGradient")
def two_class_gradient(draft: Draft, dy: Any) -> None:
    need_reals(dy)
    need(dy.shape[-1:] == (2,))
    dx = draft.output(0, dy.shape[:-1], dy.dtype)
    draft.launch(losses.two_class_gradient, dx.size, dx, dy, dx.size)


def _checked_labels(draft: Draft, x: Any, labels: Any, axis: int = 1) -> tuple[int, int]:
    """The number of samples and of classes."""
    need_reals(x)
    need(x.ndim > 1 and x.size)
    rows, classes = as_matrix(x, canonical_axis(axis, x)).shape
    need(labels.size == rows)
    draft.check_ids(labels, classes, "classes")
    draft.then()
    return rows, classes


@lowers("LabelCrossEntropy")
def cross_entropy(draft: Draft, x: Any, labels: Any) -> None:
    rows, classes = _checked_labels(draft, x, labels)
    y = draft.output(0, (rows,), x.dtype)
    draft.launch(losses.label_cross_entropy, rows, y, x, labels, rows, classes, LEAST_PROBABILITY)


@lowers("LabelCrossEntropyGradient")
def cross_entropy_gradient(draft: Draft, x: Any, labels: Any, dy: Any) -> None:
    rows, classes = _checked_labels(draft, x, labels)
    need(dy.size == rows and dy.dtype == x.dtype)
    dx = draft.output(0, x.shape, x.dtype)
    draft.launch(losses.label_cross_entropy_gradient, dx.size, dx, x, labels, dy, rows, classes, LEAST_PROBABILITY)


@lowers("SoftmaxWithLoss")
def softmax_with_loss(draft: Draft, x: Any, labels: Any, weights: Any = None, *, loss: Any) -> None:
    need(weights is None and not loss.label_prob and loss.scale >= 0)
    rows, classes = _checked_labels(draft, x, labels, loss.axis)
    need(classes <= _WIDEST_ROW and rows <= _LONGEST_TOTAL)
    each = draft.scratch("losses", rows, x.dtype)
    draft.launch(losses.softmax_and_losses, rows, draft.output(0, x.shape, x.dtype), each, x, labels, rows, classes)
    draft.then()
    draft.launch(losses.scaled_total, BLOCK, draft.output(1, (), x.dtype), each, rows, loss.scale / rows)


@lowers("SoftmaxWithLossGradient")
def softmax_with_loss_gradient(draft: Draft, x: Any, labels: Any, p: Any, dy: Any, *more: Any, loss: Any) -> None:
    need(not more and not loss.label_prob and loss.scale >= 0 and p.size == x.size and dy.size == 1)
    need_reals(x, p, dy)
    rows, classes = _checked_labels(draft, x, labels, loss.axis)
    dx = draft.output(0, x.shape, x.dtype)
    draft.launch(losses.softmax_loss_gradient, dx.size, dx, p, labels, dy, rows, classes, loss.scale / rows)


def _paired_rows(a: Any, b: Any) -> tuple[int, int]:
    need_reals(a, b)
    need(a.shape == b.shape and a.ndim > 0)
    rows, width = as_matrix(a).shape
    return rows, width


@lowers("SquaredL2Distance")
def squared_distance(draft: Draft, a: Any, b: Any) -> None:
    rows, width = _paired_rows(a, b)
    need(width <= _WIDEST_ROW)
    draft.launch(losses.squared_distance, rows, draft.output(0, (rows,), a.dtype), a, b, rows, width)


@lowers("SquaredL2DistanceGradient")
def squared_distance_gradient(draft: Draft, a: Any, b: Any, dy: Any) -> None:
    rows, width = _paired_rows(a, b)
    need(dy.size == rows and dy.dtype == a.dtype)
    da, db = (draft.output(position, a.shape, a.dtype) for position in range(2))
    draft.launch(losses.squared_distance_gradient, a.size, da, db, a, b, dy, rows, width)


@lowers("AveragedLoss")
def averaged_loss(draft: Draft, x: Any) -> None:
    need_reals(x)
    need(x.size <= _LONGEST_TOTAL)
    draft.launch(losses.scaled_total, BLOCK, draft.output(0, (), x.dtype), x, x.size, 1 / max(x.size, 1))


@lowers("AveragedLossGradient")
def averaged_loss_gradient(draft: Draft, x: Any, dy: Any) -> None:
    need_reals(x, dy)
    need(dy.size == 1)
    draft.launch(losses.spread_scaled, x.size, draft.output(0, x.shape, x.dtype), dy, x.size, 1 / max(x.size, 1))
