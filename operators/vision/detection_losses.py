"""The losses of Fast R-CNN (arXiv:1504.08083) and RetinaNet (arXiv:1708.02002), with Detectron's inputs."""

from dataclasses import dataclass

import numpy as np

from operators import AnyReal, Array, Gradient, Index, Real, operator
from operators.core.arrays import namespace
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.primitives import segment_sum
from operators.math.declare import gradient_of
from operators.math.functions import keep, log_softmax, reshaped, sigmoid, softplus, total
from operators.nn.cross_entropy import Logistic, floored

_IGNORED_LABEL = -1


def _wide(x: Array) -> Array:
    """A sum over all anchors, and its share of one, would leave the range of float16."""
    return x.astype(np.promote_types(x.dtype, np.float32), copy=False)


def _per(count: Array, scale: float, like: Array) -> Array:
    """`scale` shared among `count` things, or given to one if there are fewer."""
    return scale / np.maximum(reshaped(count, ()).astype(np.promote_types(like.dtype, np.float32)), 1)


def _loss(terms: Array, share: Array | float) -> Array:
    return (total(_wide(terms)) * share).astype(terms.dtype, copy=False)


def _gradient(slopes: Array, share: Array | float, dy: Array) -> Array:
    return (_wide(slopes) * (share * _wide(reshaped(dy, ())))).astype(slopes.dtype, copy=False)


def _shaped_like(given: Array, x: Array) -> Array:
    """Detectron flattens each sample of some targets: those of masks, and of R-FCN's boxes."""
    fits = given.shape[:1] == x.shape[:1] and given.size == x.size
    require(fits, f"has shape {list(given.shape)}, but the predictions have shape {list(x.shape)}", given)
    return given.reshape(x.shape)


def _check_labels(labels: Array, classes: int) -> None:
    check_indices(keep(labels != _IGNORED_LABEL, labels), classes, "classes")


@dataclass(frozen=True)
class SmoothL1:
    """Quadratic within `beta` of 0, and linear beyond."""

    beta: float = 1.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        require(self.beta > 0, f"the argument 'beta' is {self.beta:g}, but must be above 0")

    def loss(self, errors: Array) -> Array:
        return np.where(np.abs(errors) < self.beta, errors * errors * (0.5 / self.beta), np.abs(errors) - self.beta / 2)

    def slope(self, errors: Array) -> Array:
        return np.clip(errors / self.beta, -1, 1)

    def per_sample(self, x: Array) -> float:
        check_rank(x, 1, or_more=True)
        return self.scale / max(x.shape[0], 1)


@operator("SmoothL1Loss")
def smooth_l1_loss(x: Real, targets: Real, inside: Real, outside: Real, *, huber: SmoothL1) -> Array:
    """Σ outside · smooth L1(inside · (X - targets)), times `scale`, over the number of samples."""
    targets, inside, outside = (_shaped_like(given, x) for given in (targets, inside, outside))
    return _loss(outside * huber.loss(inside * (x - targets)), huber.per_sample(x))


@gradient_of(smooth_l1_loss)
def smooth_l1_loss_gradient(x: Real, targets: Real, inside: Real, outside: Real, dy: Real, *, huber: SmoothL1) -> Array:
    targets, inside, outside = (_shaped_like(given, x) for given in (targets, inside, outside))
    return _gradient(outside * inside * huber.slope(inside * (x - targets)), huber.per_sample(x), dy)


def _selected_cells(x: Array, targets: Array, locations: Array) -> Array:
    """For each location, the places of its four channels in the flattened X."""
    check_rank(x, 4)
    check_rank(targets, 2)
    check_shape(targets, (targets.shape[0], 4))
    check_shape(locations, targets.shape)
    count, channels, height, width = x.shape
    image, channel, y, across = (locations[:, i : i + 1] for i in range(4))
    inside = (locations >= 0) & (image < count) & (channel < channels - 3) & (y < height) & (across < width)
    require(inside.all(), f"holds a location outside the predictions, whose shape is {list(x.shape)}", locations)
    image, channel, y, across = (column.astype(np.int64) for column in (image, channel, y, across))
    return ((image * channels + channel + namespace(x).arange(4)) * height + y) * width + across


@operator("SelectSmoothL1Loss")
def select_smooth_l1_loss(x: Real, targets: Real, locations: AnyReal, normalizer: AnyReal, *, huber: SmoothL1) -> Array:
    """Σ smooth L1 of the four channels from each location (image, channel, y, x), over max(normalizer, 1)."""
    errors = x.ravel()[_selected_cells(x, targets, locations)] - targets
    return _loss(huber.loss(errors), _per(normalizer, huber.scale, x))


@gradient_of(select_smooth_l1_loss)
def select_smooth_l1_loss_gradient(
    x: Real, targets: Real, locations: AnyReal, normalizer: AnyReal, dy: Real, *, huber: SmoothL1
) -> Array:
    cells = _selected_cells(x, targets, locations)
    slopes = _gradient(huber.slope(x.ravel()[cells] - targets), _per(normalizer, huber.scale, x), dy)
    return segment_sum(slopes.ravel(), cells.ravel(), x.size).reshape(x.shape)


def _binary_targets(x: Array, labels: Array, scale: float, normalize: bool) -> tuple[Array, Array, Array | float]:
    """The targets, which of them count, and the share of each in the loss."""
    targets = _shaped_like(labels, x)
    _check_labels(labels, 2)
    counted = targets != _IGNORED_LABEL
    return targets.astype(x.dtype), counted, _per(total(counted.astype(np.int64)), scale, x) if normalize else scale


@operator("SigmoidCrossEntropyLoss")
def sigmoid_cross_entropy_loss(x: Real, labels: Index, *, scale: float = 1.0, normalize: bool = True) -> Array:
    """The mean cross-entropy of sigmoid(X) with labels of 0 and 1, or its sum without `normalize`. -1 is left out."""
    targets, counted, share = _binary_targets(x, labels, scale, normalize)
    return _loss(keep(counted, Logistic().loss(x, targets)), share)


@gradient_of(sigmoid_cross_entropy_loss)
def sigmoid_cross_entropy_loss_gradient(
    x: Real, labels: Index, dy: Real, *, scale: float = 1.0, normalize: bool = True
) -> Array:
    targets, counted, share = _binary_targets(x, labels, scale, normalize)
    return _gradient(keep(counted, Logistic().slope(x, targets)), share, dy)


def _by_anchor(x: Array, classes: int) -> Array:
    """[images, anchors * classes, height, width] with an axis for each of the two."""
    check_rank(x, 4)
    require(classes > 0, f"the argument 'num_classes' is {classes}, but must be at least 1")
    require(x.shape[1] % classes == 0, f"has {x.shape[1]} channels, which are not groups of {classes} classes", x)
    return x.reshape(x.shape[0], x.shape[1] // classes, classes, *x.shape[2:])


@operator("GroupSpatialSoftmax")
def group_spatial_softmax(x: Real, *, num_classes: int = 81) -> Array:
    """At each pixel, the softmax of each group of `num_classes` channels."""
    return np.exp(log_softmax(_by_anchor(x, num_classes), 2)).reshape(x.shape)


@gradient_of(group_spatial_softmax)
def group_spatial_softmax_gradient(y: Real, dy: Real, *, num_classes: int = 81) -> Array:
    check_shape(dy, y.shape)
    p, dp = _by_anchor(y, num_classes), _by_anchor(dy, num_classes)
    return (p * (dp - total(dp * p, 2, keepdims=True))).reshape(y.shape)


@dataclass(frozen=True)
class Focus:
    """The cross-entropy of a right answer of probability p, times (1 - p) ** `gamma`."""

    alpha: float = 0.25  # the weight of objects; the background has the rest
    gamma: float = 1.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        require(self.gamma >= 0, f"the argument 'gamma' is {self.gamma:g}, but cannot be negative")

    def weighted(self, terms: Array, is_object: Array, labels: Array) -> Array:
        return keep(labels != _IGNORED_LABEL, np.where(is_object, terms * self.alpha, terms * (1 - self.alpha)))


def _anchor_labels(scores: Array, labels: Array, first_class: int) -> tuple[Array, Array]:
    """The labels, shaped to broadcast against `_by_anchor`'s scores, and which score each one names."""
    count, anchors, classes, *size = scores.shape
    check_shape(labels, (count, anchors, *size))
    _check_labels(labels, first_class + classes)
    numbers = (namespace(labels).arange(classes) + first_class).reshape(classes, 1, 1)
    return labels[:, :, None], labels[:, :, None] == numbers


def _margins(x: Array, labels: Array, classes: int) -> tuple[Array, Array, Array]:
    """The logit of the right answer to each question "is it this class?", those answers, and the labels."""
    scores = _by_anchor(x, classes)
    labels, named = _anchor_labels(scores, labels, 1)
    return np.where(named, scores, -scores), named, labels


@operator("SigmoidFocalLoss")
def sigmoid_focal_loss(x: Real, labels: Index, normalizer: AnyReal, *, focus: Focus, num_classes: int = 80) -> Array:
    """The focal loss of a logit for each class, over max(normalizer, 1). Label 0 is no class, and -1 is left out."""
    margins, named, labels = _margins(x, labels, num_classes)
    terms = np.exp(softplus(margins) * -focus.gamma) * softplus(-margins)
    return _loss(focus.weighted(terms, named, labels), _per(normalizer, focus.scale, x))


@gradient_of(sigmoid_focal_loss)
def sigmoid_focal_loss_gradient(
    x: Real, labels: Index, normalizer: AnyReal, dy: Real, *, focus: Focus, num_classes: int = 80
) -> Array:
    margins, named, labels = _margins(x, labels, num_classes)
    focusing = np.exp(softplus(margins) * -focus.gamma)
    descent = focusing * (focus.gamma * sigmoid(margins) * softplus(-margins) + sigmoid(-margins))
    slopes = focus.weighted(np.where(named, -descent, descent), named, labels)
    return _gradient(slopes, _per(normalizer, focus.scale, x), dy).reshape(x.shape)


@operator("SoftmaxFocalLoss", outputs="loss probabilities")
def softmax_focal_loss(
    x: Real, labels: Index, normalizer: AnyReal, *, focus: Focus, num_classes: int = 81
) -> tuple[Array, Array]:
    """The focal loss of GroupSpatialSoftmax(X), over max(normalizer, 1), and that softmax. Label -1 is left out."""
    logs = log_softmax(_by_anchor(x, num_classes), 2)
    labels, named = _anchor_labels(logs, labels, 0)
    right = total(keep(named, logs), 2, keepdims=True)
    terms = np.abs(np.expm1(right)) ** focus.gamma * (0 - right)
    loss = _loss(focus.weighted(terms, labels > 0, labels), _per(normalizer, focus.scale, x))
    return loss, np.exp(logs).reshape(x.shape)


@operator("SoftmaxFocalLossGradient")
def softmax_focal_loss_gradient(
    x: Real, labels: Index, normalizer: AnyReal, probabilities: Real, dy: Real, *, focus: Focus, num_classes: int = 81
) -> Array:
    """The gradient of SoftmaxFocalLoss, from its inputs, its probabilities and the gradient of its loss."""
    check_shape(probabilities, x.shape)
    p = _by_anchor(probabilities, num_classes)
    labels, named = _anchor_labels(p, labels, 0)
    right = total(keep(named, p), 2, keepdims=True)
    odds_by_log = np.where(right < 1, right * np.log(floored(right)) / (1 - right), x.dtype.type(-1))  # its limit
    steepness = (1 - right) ** focus.gamma * (1 - focus.gamma * odds_by_log)
    slopes = focus.weighted(steepness * (p - named), labels > 0, labels)
    return _gradient(slopes, _per(normalizer, focus.scale, x), dy).reshape(x.shape)


@softmax_focal_loss.gradient
def _(g: Gradient) -> None:
    (x, _, normalizer), p = g.inputs, g.outputs[1]
    if g.of_outputs[0] is not None:
        g.withhold(normalizer)
    g.emit(softmax_focal_loss_gradient, [*g.inputs, p, g.of_output()], [g.of(x)])
    if g.of_outputs[1] is not None:
        through_p = g.temporary(g.of(x) + "_through_softmax")
        g.emit(group_spatial_softmax_gradient, [p, g.of_output(1)], [through_p])
        g.emit("Sum", [g.of(x), through_p], [g.of(x)])
