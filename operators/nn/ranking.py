"""Losses that compare the items of a session in pairs. Lengths cut the items into sessions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, Gradient, Index, Real, operator
from operators.core.arrays import namespace, placeholder, to_host
from operators.core.checks import check_lengths, check_rank, check_size
from operators.core.primitives import segment_ids, segment_sum
from operators.math.declare import gradient_of
from operators.math.functions import keep, reshaped, sigmoid, softplus

_LEAST_IDEAL_GAIN = 1e-5


class _Sessions:
    def __init__(self, scores: Array, lengths: Array | None) -> None:
        check_rank(scores, 1, or_more=True)
        check_size(scores, scores.shape[0])
        self.xp, self.items = namespace(scores), scores.shape[0]
        if lengths is None:
            lengths = self.xp.full(min(self.items, 1), self.items)
        check_lengths(lengths, self.items, "scores")
        self.count = lengths.shape[0]
        self.of_item = segment_ids(lengths, self.items)
        self._lengths = lengths.astype(np.int64)
        self._places = self.xp.arange(self.items) - (np.cumsum(self._lengths) - self._lengths)[self.of_item]

    def pairs(self, labels: Array) -> tuple[Array, Array]:
        """The better and the worse item of each pair that shares a session and differs in its labels."""
        total = int(to_host(self._places.sum()))
        later = segment_ids(self._places, total)
        earlier = later - (np.cumsum(self._places)[later] - self.xp.arange(total))
        differ = labels[earlier] != labels[later]
        earlier, later = earlier[differ], later[differ]
        rising = labels[earlier] < labels[later]
        return np.where(rising, later, earlier), np.where(rising, earlier, later)

    def discounts(self, scores: Array) -> Array:
        """1 / log₂(1 + rank), where each session's highest score has rank 1."""
        order = np.argsort(-scores, kind="stable")
        order = order[np.argsort(self.of_item[order], kind="stable")]
        discounts = self.xp.empty_like(scores)
        discounts[order] = 1 / np.log2(self._places.astype(scores.dtype) + 2)
        return discounts

    def sums(self, values: Array, items: Array | None = None) -> Array:
        """Each session's sum of the values, which belong to `items`, or to all items in turn."""
        return segment_sum(values, self.of_item if items is None else self.of_item[items], self.count)

    def forces(self, pulls: Array, better: Array, worse: Array) -> Array:
        """Each item's gradient, if every pair's pull raises its better item and lowers its worse one."""
        return segment_sum(pulls, worse, self.items) - segment_sum(pulls, better, self.items)


def _pair_shares(scores: Array, labels: Array, lengths: Array | None) -> tuple[_Sessions, Array, Array, Array]:
    """The sessions, their pairs, and each pair's share of its session's mean."""
    sessions = _Sessions(scores, lengths)
    better, worse = sessions.pairs(reshaped(labels, (sessions.items,)))
    counts = sessions.sums(sessions.xp.ones(len(better), np.int64), better)
    return sessions, better, worse, (1 / counts[sessions.of_item[better]]).astype(scores.dtype)


def _pair_wise_shape(scores: Array, labels: Array, lengths: Array | None = None) -> Array:
    return placeholder((min(scores.size, 1) if lengths is None else lengths.size,), scores.dtype)


@operator("PairWiseLoss", shape=_pair_wise_shape)
def pair_wise_loss(scores: Real, labels: Real, lengths: Index | None = None) -> Array:
    """Each session's mean logistic loss over its pairs of items with different labels."""
    sessions, better, worse, shares = _pair_shares(scores, labels, lengths)
    flat = scores.ravel()
    return sessions.sums(shares * softplus(flat[worse] - flat[better]), better)


@gradient_of(pair_wise_loss, shape=lambda scores, *others: scores)
def pair_wise_loss_gradient(scores: Real, labels: Real, dy: Real, lengths: Index | None = None) -> Array:
    sessions, better, worse, shares = _pair_shares(scores, labels, lengths)
    flat, dy = scores.ravel(), reshaped(dy, (sessions.count,))
    pulls = dy[sessions.of_item[better]] * shares * sigmoid(flat[worse] - flat[better])
    return sessions.forces(pulls, better, worse).reshape(scores.shape)


@dataclass(frozen=True)
class Ndcg:
    use_exp_gain: bool = True
    use_idcg_normalization: bool = True
    use_ndcg_as_loss: bool = False

    def gains(self, relevances: Array) -> Array:
        """As in Caffe2, `use_exp_gain=0` counts only together with `use_ndcg_as_loss`."""
        return relevances if self.use_ndcg_as_loss and not self.use_exp_gain else np.exp2(relevances)


def _lambda_rank_shape(scores: Array, relevances: Array, lengths: Array, **_: Any) -> tuple[Array, Array]:
    return placeholder((lengths.size,), scores.dtype), scores


@operator("LambdaRankNdcg", outputs="losses pulls", shape=_lambda_rank_shape)
def lambda_rank_ndcg(scores: Real, relevances: Real, lengths: Index, *, ndcg: Ndcg) -> tuple[Array, Array]:
    """LambdaRank: each session's loss, and each item's pull, where a pair weighs as much as its swap changes NDCG."""
    sessions = _Sessions(scores, lengths)
    flat, relevances = scores.ravel(), reshaped(relevances, (sessions.items,))
    gains, discounts = ndcg.gains(relevances), sessions.discounts(flat)
    ideal = sessions.sums(gains * sessions.discounts(relevances))
    scales = keep(ideal >= _LEAST_IDEAL_GAIN, 1 / ideal if ndcg.use_idcg_normalization else np.ones_like(ideal))

    better, worse = sessions.pairs(relevances)
    weights = np.abs((gains[better] - gains[worse]) * (discounts[better] - discounts[worse]))
    inversions = flat[worse] - flat[better]
    if ndcg.use_ndcg_as_loss:
        losses = ideal - sessions.sums(gains * discounts)
    else:
        losses = 2 * sessions.sums(weights * softplus(inversions), better)  # Caffe2 counts each pair in both orders
    pulls = sessions.forces(weights * sigmoid(inversions), better, worse)
    return scales * losses, (scales[sessions.of_item] * pulls).reshape(scores.shape)


@operator("LambdaRankNdcgGradient", shape=lambda scores, *others: scores, ignores=tuple(Ndcg.__annotations__))
def lambda_rank_ndcg_gradient(scores: Real, lengths: Index, pulls: Real, dloss: Real) -> Array:
    """Each item's pull from LambdaRankNdcg, times the gradient of its session's loss."""
    sessions = _Sessions(scores, lengths)
    return reshaped(pulls, scores.shape) * reshaped(dloss, (sessions.count,))[sessions.of_item].reshape(scores.shape)


@lambda_rank_ndcg.gradient
def _(g: Gradient) -> None:
    scores, relevance, lengths = g.inputs
    g.refuse_by_products()
    g.withhold(relevance)
    g.emit(lambda_rank_ndcg_gradient, [scores, lengths, g.outputs[1], g.of_output()], [g.of(scores)])
