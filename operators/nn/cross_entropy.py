"""Cross-entropies of probabilities and of logits."""

from dataclasses import dataclass

import numpy as np

from operators import Array, BadInput, Index, Real, operator
from operators.core.arrays import as_matrix, namespace
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.math.declare import check_same_shape, gradient_of
from operators.math.functions import keep, mean, one_hot, reshaped, sigmoid, softplus, total

LEAST_PROBABILITY = 1e-20


def counted_labels(labels: Array, classes: int, counted: Array | None) -> Array:
    """Checked class numbers. Those that are not `counted`, such as padding, may be anything and become 0."""
    kept = labels if counted is None else keep(counted.reshape(labels.shape), labels)
    try:
        check_indices(kept, classes, "classes")
    except BadInput as problem:
        raise BadInput(str(problem), labels) from None
    return kept


def class_labels(labels: Array, rows: Array, weights: Array | None = None) -> Array:
    """One checked class number for each row, flat."""
    require(labels.dtype.kind in "iu", f"is {labels.dtype}, but must hold class numbers, which are integers", labels)
    require(labels.size == rows.shape[0], f"has {labels.size} labels, but there are {rows.shape[0]} samples", labels)
    counted = None if weights is None else reshaped(weights, labels.shape) != 0
    return counted_labels(labels, rows.shape[1], counted).ravel()


def pick(rows: Array, labels: Array) -> Array:
    """A column with each row's element at its label."""
    return rows[namespace(rows).arange(rows.shape[0]), labels][:, None]


def _samples(x: Array) -> Array:
    """A vector is one sample."""
    check_rank(x, 1, or_more=True)
    return as_matrix(x, 1 if x.ndim > 1 else 0)


def floored(p: Array) -> Array:
    return np.maximum(p, max(LEAST_PROBABILITY, float(np.finfo(p.dtype).tiny)))


@operator("LabelCrossEntropy")
def label_cross_entropy(x: Real, labels: Index) -> Array:
    """-ln of the probability that each row of X gives to its label."""
    rows = _samples(x)
    return -np.log(floored(pick(rows, class_labels(labels, rows)))).ravel()


@gradient_of(label_cross_entropy)
def label_cross_entropy_gradient(x: Real, labels: Index, dy: Real) -> Array:
    rows = _samples(x)
    labels = class_labels(labels, rows)
    slopes = -reshaped(dy, (rows.shape[0], 1)) / floored(pick(rows, labels))
    return keep(one_hot(labels, rows.shape[1]), slopes).reshape(x.shape)


@operator("CrossEntropy")
def cross_entropy(x: Real, targets: Real) -> Array:
    """-Σ target · ln X, for each row of probabilities."""
    rows = _samples(x)
    return -total(reshaped(targets, rows.shape) * np.log(floored(rows)), 1)


@gradient_of(cross_entropy)
def cross_entropy_gradient(x: Real, targets: Real, dy: Real) -> Array:
    rows = _samples(x)
    return (-reshaped(dy, (rows.shape[0], 1)) * reshaped(targets, rows.shape) / floored(rows)).reshape(x.shape)


@operator("MakeTwoClass")
def make_two_class(x: Real) -> Array:
    """Turns each probability p into the pair (1 - p, p), along a new last axis."""
    return np.stack([1 - x, x], axis=-1)


@gradient_of(make_two_class)
def make_two_class_gradient(dy: Real) -> Array:
    require(dy.shape[-1:] == (2,), f"has shape {list(dy.shape)}, but its last axis must have size 2", dy)
    return dy[..., 1] - dy[..., 0]


@dataclass(frozen=True)
class Logistic:
    """The loss of one logit x with the target t."""

    log_D_trick: bool = False
    unjoined_lr_loss: bool = False

    def __post_init__(self) -> None:
        require(not (self.log_D_trick and self.unjoined_lr_loss), "set 'log_D_trick' or 'unjoined_lr_loss', not both")

    def loss(self, x: Array, t: Array) -> Array:
        if self.log_D_trick:
            return (2 * t - 1) * softplus(-x)
        if self.unjoined_lr_loss:
            return (1 - t) * softplus(x) - x * t
        return np.maximum(x, 0) - x * t + softplus(-np.abs(x))  # the large terms cancel first

    def slope(self, x: Array, t: Array) -> Array:
        if self.log_D_trick:
            return (1 - 2 * t) * sigmoid(-x)
        return ((1 - t) * sigmoid(x) if self.unjoined_lr_loss else sigmoid(x)) - t


def _last_axis_mean(losses: Array) -> Array:
    return mean(losses, -1) if losses.ndim else losses


def _last_axis_share(dy: Array, logits: Array) -> Array:
    return reshaped(dy, (*logits.shape[:-1], 1)) / logits.shape[-1] if logits.ndim else reshaped(dy, ())


@operator("SigmoidCrossEntropyWithLogits")
def sigmoid_cross_entropy(logits: Real, targets: Real, *, logistic: Logistic) -> Array:
    """The cross-entropy of sigmoid(logits) with the targets, averaged over the last axis."""
    check_shape(targets, logits.shape)
    return _last_axis_mean(logistic.loss(logits, targets))


@gradient_of(sigmoid_cross_entropy)
def sigmoid_cross_entropy_gradient(dy: Real, logits: Real, targets: Real, *, logistic: Logistic) -> Array:
    check_shape(targets, logits.shape)
    return _last_axis_share(dy, logits) * logistic.slope(logits, targets)


@operator("WeightedSigmoidCrossEntropyWithLogits")
def weighted_sigmoid_cross_entropy(logits: Real, targets: Real, weights: Real) -> Array:
    """SigmoidCrossEntropyWithLogits with a weight for each element."""
    check_same_shape(logits, targets, weights)
    return _last_axis_mean(weights * Logistic().loss(logits, targets))


@gradient_of(weighted_sigmoid_cross_entropy)
def weighted_sigmoid_cross_entropy_gradient(dy: Real, logits: Real, targets: Real, weights: Real) -> Array:
    check_same_shape(logits, targets, weights)
    return weights * sigmoid_cross_entropy_gradient(dy, logits, targets, logistic=Logistic())
