"""Softmax, losses and metrics, with the gradients that training steps need."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import (
    Value,
    emit,
)
from operators.nn.cross_entropy import LEAST_PROBABILITY, Logistic, floored
from operators.nn.softmax import Loss

_floored: Any = floored  # the kernel's own helper, which traces as it stands


def _samples(x: Value) -> Value:
    """A vector is one sample."""
    return t.matrix(x, 1 if x.ndim > 1 else 0)


def _column(x: Value) -> Value:
    return t.unsqueeze(t.flat(x), 1)


def _pick(rows: Value, labels: Value) -> Value:
    return emit("GatherElements", rows, t.as_indices(_column(labels)), axis=1, shape=[rows.shape[0], 1])


def _one_hot(labels: Value, rows: Value) -> Value:
    return _column(cast(labels, np.int64)) == t.arange(rows.dim(1))


@rule("Softmax", by_sample=True)
def softmax(x: Value, *, axis: int) -> Value:
    if axis % x.ndim == x.ndim - 1:
        return emit("Softmax", x, axis=-1)
    return t.like(emit("Softmax", t.matrix(x, axis), axis=1), x)


@rule("SoftmaxGradient")
def softmax_gradient(y: Value, dy: Value, *, axis: int) -> Value:
    dy = t.like(dy, y)
    return y * (dy - t.total(dy * y, range(axis % y.ndim, y.ndim), keepdims=True))


def _weighted_shares(weights: Value, scale: float) -> Value:
    return where(t.total(weights) == 0, 0, scale * weights / t.total(weights))


def _shares(rows: Value, weights: Value | None, loss: Loss) -> Value:
    even: Any = loss.scale / t.scalar(t.at_least(rows.dim(0), 1), rows.dtype)
    if weights is None:
        return even
    column = cast(_column(weights), rows.dtype)
    return column * even if loss.average_by_batch_size else _weighted_shares(column, loss.scale)


@rule("SoftmaxWithLoss")
def softmax_with_loss(x: Value, labels: Value, weights: Value | None = None, *, loss: Loss) -> Sequence[Value]:
    logs = emit("LogSoftmax", t.matrix(x, loss.axis), axis=1)
    if loss.label_prob:
        likelihoods = np.maximum(logs, math.log(LEAST_PROBABILITY)) * t.like(cast(labels, x.dtype), logs)
    else:
        likelihoods = _pick(logs, labels)
    return softmax(x, axis=loss.axis), -t.total(likelihoods * _shares(logs, weights, loss))


@rule("SoftmaxWithLossGradient")
def softmax_with_loss_gradient(x: Value, labels: Value, *rest: Value, loss: Loss) -> Value:
    *weights, probabilities, dloss = rest
    p = t.like(probabilities, t.matrix(x, loss.axis))
    targets = t.like(cast(labels, p.dtype), p) if loss.label_prob else cast(_one_hot(labels, p), p.dtype)
    errors = (p * t.total(targets, 1, keepdims=True) if loss.label_prob else p) - targets
    return t.like(errors * (_shares(p, weights[0] if weights else None, loss) * t.scalar(dloss, p.dtype)), x)


@rule("SpatialSoftmaxWithLoss")
def spatial_softmax_with_loss(x: Value, labels: Value, weights: Value | None = None) -> Sequence[Value]:
    pixels = t.reshape(cast(labels, np.int64), [x.dim(0), 1, *x.dims[2:]])
    counted = where(pixels >= 0, cast(1, x.dtype) if weights is None else t.like(weights, pixels), 0)
    picked = emit("GatherElements", emit("LogSoftmax", x, axis=1), np.maximum(pixels, 0), axis=1)
    return emit("Softmax", x, axis=1), -t.total(picked * _weighted_shares(counted, 1))


@rule("LabelCrossEntropy")
def label_cross_entropy(x: Value, labels: Value) -> Value:
    return -np.log(_floored(t.flat(_pick(_samples(x), labels))))


@rule("LabelCrossEntropyGradient")
def label_cross_entropy_gradient(x: Value, labels: Value, dy: Value) -> Value:
    rows = _samples(x)
    return t.like(where(_one_hot(labels, rows), -_column(dy) / _floored(_pick(rows, labels)), 0), x)


@rule("CrossEntropy")
def cross_entropy(x: Value, targets: Value) -> Value:
    return -t.total(_samples(t.like(targets, x) * np.log(_floored(x))), 1)


@rule("CrossEntropyGradient")
def cross_entropy_gradient(x: Value, targets: Value, dy: Value) -> Value:
    return t.like(-_column(dy) * _samples(t.like(targets, x) / _floored(x)), x)


rule("MakeTwoClass")(lambda x: t.stack([1 - x, x], x.ndim))
rule("MakeTwoClassGradient")(lambda dy: t.take(dy, np.int64(1), -1) - t.take(dy, np.int64(0), -1))


def _last_axis_mean(losses: Any) -> Value:
    return t.mean(losses, -1) if losses.ndim else losses


@rule("SigmoidCrossEntropyWithLogits")
def sigmoid_cross_entropy(logits: Value, targets: Value, *, logistic: Logistic) -> Value:
    return _last_axis_mean(logistic.loss(logits, targets))


@rule("WeightedSigmoidCrossEntropyWithLogits")
def weighted_sigmoid_cross_entropy(logits: Value, targets: Value, weights: Value) -> Value:
    return _last_axis_mean(weights * Logistic().loss(logits, targets))


@rule("SigmoidCrossEntropyWithLogitsGradient")
def sigmoid_cross_entropy_gradient(dy: Value, logits: Value, targets: Value, *, logistic: Logistic) -> Value:
    share = t.reshape(dy, [*logits.dims[:-1], 1][: logits.ndim]) / t.scalar(t.count(logits, -1), dy.dtype)
    return share * logistic.slope(logits, targets)


@rule("CosineEmbeddingCriterion")
def cosine_embedding_criterion(cosines: Value, labels: Value, *, margin: float) -> Value:
    return where(t.like(labels, cosines) == 1, 1 - cosines, np.maximum(cosines - margin, 0))


@rule("MarginRankingCriterion")
def margin_ranking_criterion(a: Value, b: Value, labels: Value, *, margin: float) -> Value:
    return np.maximum(margin - cast(t.like(labels, a), a.dtype) * (a - t.like(b, a)), 0)


@rule("BernoulliJSD")
def bernoulli_jsd(p: Value, targets: Value) -> Value:
    def entropy(p: Value) -> Value:
        return -p * np.log(_floored(p)) - (1 - p) * np.log(_floored(1 - p))

    q = t.like(targets, p)
    return entropy((p + q) / 2) - (entropy(p) + entropy(q)) / 2


@rule("PairWiseLoss")
def pair_wise_loss(scores: Value, labels: Value, lengths: Value | None = None) -> Value:
    items = scores.dim(0)
    lengths = t.full([np.minimum(t.vector([items]), 1)], items, np.int64) if lengths is None else lengths
    sessions = ragged.segment_ids(lengths, items)
    pairs = (_column(sessions) == sessions) & (_column(labels) > t.flat(labels))
    losses = where(pairs, emit("Softplus", t.flat(scores) - _column(scores)), 0)
    sums, counts = (ragged.segment_sum(t.total(x, 1), sessions, lengths.dim(0)) for x in (losses, pairs))
    return sums / cast(np.maximum(counts, 1), sums.dtype)


def _among_best(scores: Value, labels: Value, count: int) -> Value:
    own, earlier = _pick(scores, labels), t.arange(scores.dim(1)) < _column(cast(labels, np.int64))
    return (t.total((scores > own) | ((scores == own) & earlier), 1) < count) & ~np.isnan(t.flat(own))


@rule("Accuracy")
def accuracy(scores: Value, labels: Value, *, top_k: int) -> Value:
    dtype = np.promote_types(scores.dtype, np.float32)
    return cast(t.total(_among_best(scores, labels, top_k)), dtype) / t.scalar(scores.dim(0), dtype)


@rule("MultiClassAccuracy")
def multi_class_accuracy(scores: Value, labels: Value) -> Sequence[Value]:
    members, dtype = _one_hot(labels, scores), np.promote_types(scores.dtype, np.float32)
    counts, won = t.total(members, 0), t.total(members & _column(_among_best(scores, labels, 1)), 0)
    return cast(won, dtype) / cast(np.maximum(counts, 1), dtype), cast(counts, np.int32)


rule("Perplexity")(lambda probabilities: np.exp(-t.mean(np.log(probabilities))))
