"""Stages wrap any optimizer's update: `AdamOptimizer(stages=[stages.clip_norm(1.0), stages.weight_decay(0.01)])`.

A stage is a function of an `Update`. It adds the operators that come before the update, and may return a function
that adds those that come after. Stages start in the order given, and finish in reverse.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from netbuilder.graph.operator_defs import DataType
from netbuilder.modeling.errors import demand
from netbuilder.training.regularizer import RegularizationBy, Regularizer
from netbuilder.training.update import Update
from operators.core.gradient import GradientSlice

__all__ = [
    "Stage",
    "clip_norm",
    "clip_value",
    "decoupled_weight_decay",
    "dense",
    "lars",
    "master_copy",
    "merge_repeats",
    "regularize",
    "weight_decay",
]

Stage = Callable[[Update], Callable[[], Any] | None]


def master_copy(update: Update) -> Callable[[], Any] | None:
    """Updates a float16 parameter's float32 copy, if it has one, and then rounds that into the parameter."""
    half, master = update.param, (update.info.blob_copy or {}).get(DataType.FLOAT)
    if master is None:
        return None
    net, values = update.net, update.net.HalfToFloat(update.values, update.values + "_fp32")
    update.param, update.grad = master, GradientSlice(update.grad.indices, values) if update.sparse else values
    update.keep(master)

    def round_rows() -> None:
        rows = net.Gather([master, update.grad.indices], update.temporary("rows_fp32"))
        net.ScatterAssign([half, update.grad.indices, net.FloatToHalf(rows, update.temporary("rows"))], half)

    return lambda: round_rows() if update.sparse else net.FloatToHalf(master, half)


def merge_repeats(aggregator: str = "sum") -> Stage:
    """Replaces the rows of a repeated id in a sparse gradient by their "sum" or "mean"."""
    demand(str(aggregator).lower() in ("sum", "mean"), f"repeated ids merge by 'sum' or 'mean', not by {aggregator!r}")

    def stage(update: Update) -> None:
        if update.sparse:
            update.grad = update.net.DeduplicateGradientSlices(update.grad, aggregator)

    return stage


def dense(update: Update) -> None:
    """Makes a sparse gradient dense, for an optimizer or a stage that must visit every row of a table."""
    if update.sparse:
        update.grad = update.net.SparseToDense([*update.grad, update.param], update.temporary("dense_grad"))


def weight_decay(amount: float, name: str | None = None) -> Stage:
    """Adds `amount * param` to the gradient, made `dense`. The blob that holds the amount is named after `name`."""

    def stage(update: Update) -> None:
        dense(update)
        one, decay = update.constant(1), update.constant(amount, name)
        update.net.WeightedSum([update.grad, one, update.param, decay], update.grad)

    return stage


def decoupled_weight_decay(amount: float) -> Stage:
    """Shrinks a parameter by the fraction `amount * |rate|` before its update, which is `dense`, as AdamW does."""

    def stage(update: Update) -> None:
        dense(update)
        demand(update.rate is not None, f"{type(update.optimizer).__name__} has no rate to scale a decay by")
        shrink = update.net.Scale(update.rate, update.temporary("shrink"), scale=-update.optimizer.rate_sign * amount)
        update.net.WeightedSum([update.param, update.constant(1), update.param, shrink], update.param)

    return stage


def clip_value(low: float, high: float) -> Stage:
    """Holds each element of the gradient to [low, high]. The rows of a repeated id are summed first."""
    demand(low <= high, f"the lower bound {low} is above the upper bound {high}")

    def stage(update: Update) -> None:
        merge_repeats()(update)
        update.net.Clip(update.values, update.values, min=float(low), max=float(high))

    return stage


def norm_of(net: Any, blob: Any, p: int) -> Any:
    norm = net.LpNorm(blob, net.NextBlob(f"{blob}_l{p}_norm"), p=p)
    return net.Pow(norm, exponent=0.5) if p == 2 else norm


def clip_norm(threshold: float, p: int = 2) -> Stage:
    """Scales the gradient down, where needed, to an L1 or L2 norm of `threshold`."""
    demand(threshold > 0 and p in (1, 2), f"clipping needs a positive threshold and p=1 or 2, not {threshold} and {p}")

    def stage(update: Update) -> None:
        whole = update.net.DeduplicateGradientSlices(update.grad).values if update.sparse else update.grad
        norm = norm_of(update.net, whole, p)
        update.net.ClipTensorByScaling([update.values, norm], update.values, threshold=float(threshold))

    return stage


def lars(offset: float) -> Stage:
    """Multiplies a dense parameter's rate by 1 / (|grad| / |param| + offset)."""
    demand(offset >= 0, f"the LARS offset is {offset}, but cannot be negative")

    def stage(update: Update) -> None:
        if update.sparse:
            return
        demand(update.rate is not None, f"{type(update.optimizer).__name__} has no rate for LARS to scale")
        limits = [update.constant(x) for x in (0, 1, float(np.finfo(np.float32).max))]
        output = update.optimizer.device_blob(f"{update.info.blob}_lars")
        trust = update.net.Lars([update.param, update.grad, *limits], output, offset=float(offset), lr_min=0.0)
        update.rate = update.net.Mul([update.rate, trust], update.temporary("lars_lr"), broadcast=1)

    return stage


def regularize(regularizer: Regularizer) -> Stage:
    """Applies a constraint, such as MaxNorm, to the parameter after its update."""
    demand(
        type(regularizer)._run_after_optimizer is not Regularizer._run_after_optimizer,
        f"{type(regularizer).__name__} is a penalty to add to the loss, and does nothing after an update",
    )
    by = RegularizationBy.AFTER_OPTIMIZER
    return lambda update: lambda: regularizer(update.net, update.init_net, update.param, update.grad, by)
