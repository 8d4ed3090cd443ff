"""Softmax, alone and with its cross-entropy loss."""

import math
from dataclasses import dataclass

import numpy as np

from operators import AnyReal, Array, Gradient, Index, Real, operator
from operators.core.arrays import as_matrix, canonical_axis
from operators.core.checks import check_rank, check_shape, require
from operators.math.declare import gradient_of
from operators.math.functions import keep, log_softmax, one_hot, reshaped, total
from operators.nn.cross_entropy import LEAST_PROBABILITY, class_labels, counted_labels, pick

_IGNORED_LABEL = -1


def _samples(x: Array, axis: int) -> Array:
    return as_matrix(x, canonical_axis(axis, x))


@operator("Softmax")
def softmax(x: Real, *, axis: int = 1) -> Array:
    """Y = exp X / Σ exp X, where the sum runs over `axis` and all later axes."""
    rows = _samples(x, axis)
    if x.size == 0:
        return x
    powers = np.exp(rows - rows.max(axis=1, keepdims=True))
    return (powers / total(powers, 1, keepdims=True)).reshape(x.shape)


@gradient_of(softmax)
def softmax_gradient(y: Real, dy: Real, *, axis: int = 1) -> Array:
    p = _samples(y, axis)
    dy = reshaped(dy, p.shape)
    return (p * (dy - total(dy * p, 1, keepdims=True))).reshape(y.shape)


def _shares(weights: Array, divisor: Array, scale: float) -> Array:
    """How much each sample counts in the loss. If nothing has any weight, the loss is 0."""
    return keep(divisor != 0, scale * weights / divisor)


@dataclass(frozen=True)
class Loss:
    axis: int = 1
    scale: float = 1.0
    label_prob: bool = False
    average_by_batch_size: bool = False

    def shares(self, rows: Array, weights: Array | None) -> Array | float:
        """A column of weights, or one for all, that turns the samples' losses into the operator's."""
        require(self.scale >= 0, f"the argument 'scale' is {self.scale:g}, but cannot be negative")
        even = self.scale / max(rows.shape[0], 1)
        if weights is None:
            return even
        column = reshaped(weights, (rows.shape[0], 1))
        shares = column * even if self.average_by_batch_size else _shares(column, total(column), self.scale)
        return shares.astype(rows.dtype, copy=False)

    def distributions(self, rows: Array, labels: Array) -> Array:
        require(
            labels.dtype.kind == "f", f"is {labels.dtype}, but with label_prob=1 it must hold probabilities", labels
        )
        return reshaped(labels, rows.shape).astype(rows.dtype, copy=False)


@operator("SoftmaxWithLoss", outputs="probabilities loss", ignores=("only_loss",))
def softmax_with_loss(x: Real, labels: Array, weights: AnyReal | None = None, *, loss: Loss) -> tuple[Array, Array]:
    """Softmax, and its weighted mean cross-entropy with class numbers (or distributions, with `label_prob`).

    A label whose weight is 0 is ignored, so padding may be -100.
    """
    rows = _samples(x, loss.axis)
    logs = log_softmax(rows, 1)
    if loss.label_prob:
        likelihoods = np.maximum(logs, math.log(LEAST_PROBABILITY)) * loss.distributions(rows, labels)
    else:
        likelihoods = pick(logs, class_labels(labels, rows, weights))
    shares = loss.shares(rows, weights)
    if weights is not None:  # a sample without weight may have the likelihood -inf
        likelihoods = keep(np.not_equal(shares, 0), likelihoods)
    return np.exp(logs).reshape(x.shape), 0 - total(likelihoods * shares)


def _gradient_inputs(third: Array, fourth: Array, fifth: Array | None) -> tuple[Array | None, Array, Array]:
    """The weights, the probabilities and the loss's gradient. The weights come first, yet may be absent."""
    return (None, third, fourth) if fifth is None else (third, fourth, fifth)


@operator("SoftmaxWithLossGradient", ignores=("only_loss",))
def softmax_with_loss_gradient(
    x: Real, labels: Array, third: AnyReal, fourth: AnyReal, fifth: AnyReal | None = None, *, loss: Loss
) -> Array:
    """The gradient of SoftmaxWithLoss, from its inputs, its probabilities and the gradient of its loss."""
    weights, probabilities, dloss = _gradient_inputs(third, fourth, fifth)
    p = reshaped(probabilities, _samples(x, loss.axis).shape)
    if loss.label_prob:
        targets = loss.distributions(p, labels)
        errors = p * total(targets, 1, keepdims=True) - targets
    else:
        errors = p - one_hot(class_labels(labels, p, weights), p.shape[1])
    return (errors * (loss.shares(p, weights) * reshaped(dloss, ()))).astype(x.dtype, copy=False).reshape(x.shape)


def _pixel_targets(x: Array, labels: Array, weights: Array | None, scale: float) -> tuple[Array, Array]:
    """One-hot labels in the shape of X, and each pixel's share of the loss."""
    check_rank(x, 4)
    count, classes, height, width = x.shape
    require(labels.shape[:1] == (count,), f"has shape {list(labels.shape)}, but there are {count} images", labels)
    pixels = reshaped(labels, (count, 1, height, width))
    counted = pixels != _IGNORED_LABEL
    counted = counted if weights is None else counted & (reshaped(weights, pixels.shape) != 0)
    pixels = counted_labels(labels, classes, counted).reshape(pixels.shape)
    weights = counted.astype(x.dtype) if weights is None else keep(counted, reshaped(weights, pixels.shape))
    return np.moveaxis(one_hot(pixels[:, 0], classes), -1, 1) & counted, _shares(weights, total(weights), scale)


@operator("SpatialSoftmaxWithLoss", outputs="probabilities loss")
def spatial_softmax_with_loss(
    x: Real, labels: Index, weights: Real | None = None, *, scale: float = 1.0
) -> tuple[Array, Array]:
    """SoftmaxWithLoss over the channels of each pixel of NCHW images. Pixels labelled -1 are left out.

    As in Caffe2, `scale` applies to the gradient alone.
    """
    targets, shares = _pixel_targets(x, labels, weights, 1.0)
    logs = log_softmax(x, 1)
    return np.exp(logs), 0 - total(keep(targets, logs) * shares)


@operator("SpatialSoftmaxWithLossGradient")
def spatial_softmax_with_loss_gradient(
    x: Real, labels: Index, third: Real, fourth: Real, fifth: Real | None = None, *, scale: float = 1.0
) -> Array:
    """The gradient of SpatialSoftmaxWithLoss, from its inputs, its probabilities and the gradient of its loss."""
    weights, probabilities, dloss = _gradient_inputs(third, fourth, fifth)
    check_shape(probabilities, x.shape)
    targets, shares = _pixel_targets(x, labels, weights, scale)
    return (probabilities - targets) * (shares * reshaped(dloss, ()))


@softmax_with_loss.gradient
@spatial_softmax_with_loss.gradient
def _(g: Gradient) -> None:
    x, p = g.inputs[0], g.outputs[0]
    if g.of_outputs[1] is not None:
        g.withhold(*g.inputs[1 if "loss" in g.settings and g.settings["loss"].label_prob else 2 :])
    g.emit(g.op.type + "Gradient", [*g.inputs, p, g.of_output(1)], [g.of(x)])
    if g.of_outputs[0] is not None:  # Caffe2 drops what flows back through the probabilities
        through_p = g.temporary(g.of(x) + "_through_softmax")
        if g.op.type == softmax_with_loss.name:
            g.emit(softmax_gradient, [p, g.of_output(0)], [through_p])
        else:
            _emit_channel_softmax_gradient(g, p, g.of_output(0), through_p)
        g.emit("Sum", [g.of(x), through_p], [g.of(x)])


def _emit_channel_softmax_gradient(g: Gradient, p: str, dp: str, dx: str) -> None:
    expected = g.temporary(dx + "_expected")
    g.emit("Mul", [p, dp], [dx], inherit=False)
    g.emit("ReduceSum", [dx], [expected], inherit=False, axes=[1])
    g.emit("Sub", [dp, expected], [dx], inherit=False)
    g.emit("Mul", [dx, p], [dx], inherit=False)
