"""Measures of a model's quality. None has a gradient."""

import numpy as np
from numpy.typing import DTypeLike

from operators import Array, Context, Index, Real, operator
from operators.core.arrays import namespace
from operators.core.checks import check_rank, check_shape, require
from operators.math.functions import mean, one_hot
from operators.nn.cross_entropy import class_labels, pick


def _precise(scores: Array) -> DTypeLike:
    """float16 cannot count a large batch."""
    return np.promote_types(scores.dtype, np.float32)


def _among_best(scores: Array, labels: Array, count: int) -> Array:
    """Whether each label is among its row's `count` best classes. The earlier class wins a tie; NaN never wins."""
    own = pick(scores, labels)
    earlier = namespace(scores).arange(scores.shape[1]) < labels[:, None]
    ahead = (scores > own) | ((scores == own) & earlier)
    return (ahead.sum(axis=1) < count) & ~np.isnan(own[:, 0])


@operator("Accuracy")
def accuracy(scores: Real, labels: Index, *, top_k: int = 1) -> Array:
    """The share of samples whose label is among the `top_k` classes with the highest scores."""
    check_rank(scores, 2)
    require(top_k > 0, f"the argument 'top_k' is {top_k}, but must be positive")
    correct = _among_best(scores, class_labels(labels, scores), top_k)
    return correct.sum(dtype=_precise(scores)) / scores.shape[0]


@operator("MultiClassAccuracy", outputs="accuracies counts")
def multi_class_accuracy(scores: Real, labels: Index) -> tuple[Array, Array]:
    """For each class, the share of its samples that it wins, and how many samples it has."""
    check_rank(scores, 2)
    labels = class_labels(labels, scores)
    members = one_hot(labels, scores.shape[1])
    counts = members.sum(axis=0, dtype=np.int32)
    won = (members & _among_best(scores, labels, 1)[:, None]).sum(axis=0)
    return (won / np.maximum(counts, 1)).astype(_precise(scores)), counts


@operator("Perplexity")
def perplexity(probabilities: Real) -> Array:
    """The reciprocal of the geometric mean of the probabilities that a model gave to the right answers."""
    return np.exp(-mean(np.log(probabilities)))


@operator("APMeter")
def ap_meter(scores: Real, labels: Index, *, buffer_size: int = 1000, context: Context) -> Array:
    """Each class's average precision over the last `buffer_size` samples that this operator has seen."""
    check_rank(scores, 2)
    check_shape(labels, scores.shape)
    require(buffer_size > 0, f"the argument 'buffer_size' is {buffer_size}, but must be positive")
    batch = scores, labels != 0
    seen = context.state.get("seen", [part[:0] for part in batch])
    check_shape(scores, (len(scores), seen[0].shape[1]))
    scores, hits = context.state["seen"] = [np.concatenate(parts)[-buffer_size:] for parts in zip(seen, batch)]
    hits = np.take_along_axis(hits, np.argsort(-scores, axis=0, kind="stable"), axis=0)
    precisions = np.cumsum(hits, axis=0) / namespace(hits).arange(1, len(hits) + 1)[:, None]
    return ((precisions * hits).sum(axis=0) / np.maximum(hits.sum(axis=0), 1)).astype(_precise(scores))
