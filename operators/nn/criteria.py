"""Losses with a margin, and divergences. Each gives one loss for each element."""

import numpy as np

from operators import Array, Index, Real, operator
from operators.core.checks import check_shape
from operators.math.declare import gradient_of
from operators.math.functions import keep, reshaped
from operators.nn.cross_entropy import floored


@operator("CosineEmbeddingCriterion")
def cosine_embedding_criterion(cosines: Real, labels: Index, *, margin: float = 0.0) -> Array:
    """1 - cosine for a pair labelled 1, and max(0, cosine - margin) for any other."""
    return np.where(reshaped(labels, cosines.shape) == 1, 1 - cosines, np.maximum(cosines - margin, 0))


@gradient_of(cosine_embedding_criterion)
def cosine_embedding_criterion_gradient(cosines: Real, labels: Index, dy: Real, *, margin: float = 0.0) -> Array:
    dy = reshaped(dy, cosines.shape)
    return np.where(reshaped(labels, cosines.shape) == 1, -dy, keep(cosines >= margin, dy))


def _shortfall(a: Array, b: Array, labels: Array, margin: float) -> tuple[Array, Array]:
    """By how much the preferred score misses its margin, and the labels as signs."""
    signs = reshaped(labels, a.shape).astype(a.dtype)
    return margin - signs * (a - reshaped(b, a.shape)), signs


@operator("MarginRankingCriterion")
def margin_ranking_criterion(a: Real, b: Real, labels: Index, *, margin: float = 1.0) -> Array:
    """max(0, margin - label · (A - B)), where the label is 1 if A should rank higher and -1 if B should."""
    return np.maximum(_shortfall(a, b, labels, margin)[0], 0)


@gradient_of(margin_ranking_criterion, outputs=2)
def margin_ranking_criterion_gradient(
    a: Real, b: Real, labels: Index, dy: Real, *, margin: float = 1.0
) -> tuple[Array, Array]:
    shortfall, signs = _shortfall(a, b, labels, margin)
    db = keep(shortfall >= 0, signs * reshaped(dy, a.shape))
    return -db, db.reshape(b.shape)


def _entropy(p: Array) -> Array:
    return -p * np.log(floored(p)) - (1 - p) * np.log(floored(1 - p))


def _log_odds(p: Array) -> Array:
    return np.log(floored(p)) - np.log(floored(1 - p))


@operator("BernoulliJSD")
def bernoulli_jsd(p: Real, targets: Real) -> Array:
    """The Jensen-Shannon divergence of two coins, from their probabilities."""
    q = reshaped(targets, p.shape)
    return _entropy((p + q) / 2) - (_entropy(p) + _entropy(q)) / 2


@gradient_of(bernoulli_jsd)
def bernoulli_jsd_gradient(dy: Real, p: Real, targets: Real) -> Array:
    check_shape(dy, p.shape)
    return dy * (_log_odds(p) - _log_odds((p + reshaped(targets, p.shape)) / 2)) / 2
