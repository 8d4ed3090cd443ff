"""Running totals of how well a model tells clicks from other examples. `measures.collect` reads them."""

import math

import numpy as np

from operators import AnyReal, Array, operator
from operators.core.checks import check_shape, check_size, require
from operators.core.primitives import scatter_add

# Bins of logits are equally wide in log(1 + |logit| / _NEAR): a logit's own scale decides how fine they are.
_NEAR, _FARTHEST, _BINS_A_SIDE = 2.0**-6, 1e4, 1 << 17
AUC_SHAPE = (2 * _BINS_A_SIDE + 2, 2)  # non-clicks and clicks by bin; then the NaN logits, and the wrong labels
LOG_LOSS_SHAPE = (3,)  # the sum of the losses, the examples, and the wrong labels


def _examples(totals: Array, logits: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Wrong labels are counted, not refused, so that no step waits for a GPU."""
    require(totals.dtype == np.float64, f"is {totals.dtype}, but must be float64", totals)
    require(labels.dtype.kind != "O", "holds strings, but must hold numbers", labels)
    check_size(labels, logits.size)
    labels = labels.ravel().astype(np.float64)
    return logits.ravel().astype(np.float64), labels, (labels >= 0) & (labels <= 1)


@operator("AccumulateAuc", updates=[(0, 0)], shape=lambda totals, logits, labels: totals)
def accumulate_auc(totals: AnyReal, logits: AnyReal, labels: Array) -> Array:
    """Adds a batch to the counts of non-clicks and clicks in narrow bins of the logit."""
    check_shape(totals, AUC_SHAPE)
    logits, labels, is_label = _examples(totals, logits, labels)
    outwards = np.log1p(np.abs(logits) / _NEAR) * (_BINS_A_SIDE / math.log1p(_FARTHEST / _NEAR))
    steps = np.floor(np.minimum(outwards, _BINS_A_SIDE - 1))
    bins = np.where(logits < 0, _BINS_A_SIDE - 1 - steps, _BINS_A_SIDE + steps)
    bins = np.where(is_label, np.where(np.isnan(logits), AUC_SHAPE[0] - 2, bins), AUC_SHAPE[0] - 1)
    clicks = np.where(is_label, labels, 0)
    scatter_add(totals, bins.astype(np.int64), np.stack([1 - clicks, clicks], axis=1))
    return totals


@operator("AccumulateLogLoss", updates=[(0, 0)], shape=lambda totals, logits, labels: totals)
def accumulate_log_loss(totals: AnyReal, logits: AnyReal, labels: Array) -> Array:
    """Adds a batch to the sum of the cross-entropies of sigmoid(logit), and to the count of examples."""
    check_shape(totals, LOG_LOSS_SHAPE)
    logits, labels, is_label = _examples(totals, logits, labels)
    wrong_side = np.where(logits < 0, labels, 1 - labels)
    losses = np.where(wrong_side == 0, 0, wrong_side * np.abs(logits)) + np.log1p(np.exp(-np.abs(logits)))
    counted = is_label.astype(np.float64)
    return totals + np.stack([losses, counted, 1 - counted], axis=1).sum(axis=0)
