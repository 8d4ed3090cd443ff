"""Penalties to add to a loss, and constraints to apply to a parameter after its update."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference
from netbuilder.modeling.errors import demand
from netbuilder.training.schedules import Policy
from netbuilder.training.state import BuildUniqueMutexIter, facts_of
from operators.core.gradient import GradientSlice

__all__ = [
    "BoundedGradientProjection",
    "ConstantNorm",
    "ElasticNet",
    "ElasticNetL1NormTrimmed",
    "GroupL1Norm",
    "L0ApproxNorm",
    "L1Norm",
    "L1NormTrimmed",
    "L2Norm",
    "LogBarrier",
    "LpNorm",
    "MaxNorm",
    "RegularizationBy",
    "Regularizer",
    "SparseL1Norm",
    "SparseL2Norm",
    "SparseLpNorm",
]


class RegularizationBy:
    AFTER_OPTIMIZER = "after_optimizer"
    ON_LOSS = "on_loss"


class Regularizer:
    """A subclass defines `_run_on_loss`, which returns a penalty, or `_run_after_optimizer`, or both."""

    kEpsilon = 1e-9

    def __call__(self, net: Net, param_init_net: Net, param: BlobLike, grad: Any = None, by: str | None = None) -> Any:
        """The penalty's blob if `by` is ON_LOSS and there is one, and otherwise None."""
        moments = {
            RegularizationBy.ON_LOSS: self._run_on_loss,
            RegularizationBy.AFTER_OPTIMIZER: self._run_after_optimizer,
        }
        demand(by in moments, f"`by` is {by!r}, but must be RegularizationBy.ON_LOSS or AFTER_OPTIMIZER")
        return moments[str(by)](net, param_init_net, BlobReference(param, net), grad)

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        return None

    def _run_after_optimizer(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any) -> Any:
        return None


def _weight(value: float) -> float:
    demand(value >= 0, f"a penalty's weight is {value}, but cannot be negative")
    return float(value)


def _scaled(net: Net, penalty: BlobReference, weight: float, name: BlobReference) -> BlobReference:
    return net.Scale(penalty, net.NextBlob(str(name)), scale=weight)


def _constant_like(net: Net, like: BlobReference, value: float, **extent: Any) -> BlobReference:
    return net.StopGradient(net.ConstantFill(like, value=value, dtype_of_input=1, **extent))


def _column_norms(net: Net, param: BlobReference) -> BlobReference:
    return net.Sqrt(net.ReduceFrontSum(net.Sqr(param)))


def _trimmed_l1(net: Net, param: BlobReference, k: int) -> BlobReference:
    sizes = net.Abs(param)
    return net.Sub([net.SumElements(sizes), net.SumElements(net.TopK(sizes, 3, k=k)[0])])


class L1Norm(Regularizer):
    """reg_lambda * sum |w|."""

    _p = 1

    def __init__(self, reg_lambda: float) -> None:
        self.reg_lambda = _weight(reg_lambda)

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        penalty = net.LpNorm(param, net.NextBlob(f"{param}_l{self._p}_regularization"), p=self._p)
        return net.Scale(penalty, penalty, scale=self.reg_lambda)


class L2Norm(L1Norm):
    """reg_lambda * sum w²."""

    _p = 2


class ElasticNet(Regularizer):
    """l1 * sum |w| + l2 * sum w²."""

    def __init__(self, l1: float, l2: float) -> None:
        self.l1, self.l2 = _weight(l1), _weight(l2)

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        terms = [norm._run_on_loss(net, param_init_net, param) for norm in (L1Norm(self.l1), L2Norm(self.l2))]
        return net.Add(terms, net.NextBlob(f"{param}_elastic_net_regularization"))


class L1NormTrimmed(Regularizer):
    """L1Norm that spares the `k` largest weights along the last axis."""

    def __init__(self, reg_lambda: float, k: int) -> None:
        demand(k >= 1, f"k is {k}, but must be at least 1")
        self.reg_lambda, self.k = _weight(reg_lambda), k

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        return _scaled(net, _trimmed_l1(net, param, self.k), self.reg_lambda, param + "_l1_trimmed_regularization")


class ElasticNetL1NormTrimmed(Regularizer):
    """L1NormTrimmed(l1, k) + L2Norm(l2)."""

    def __init__(self, l1: float, l2: float, k: int) -> None:
        self._terms = L2Norm(l2), L1NormTrimmed(l1, k)

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        terms = [term._run_on_loss(net, param_init_net, param) for term in self._terms]
        return net.Add(terms, net.NextBlob(f"{param}_elastic_net_l1_trimmed_regularization"))


class LpNorm(Regularizer):
    """reg_lambda times the p-norm of the columns' L2 norms. A `p_value` below 1 switches inputs off."""

    def __init__(self, reg_lambda: float, p_value: float = 0.5) -> None:
        demand(p_value > 0, f"p_value is {p_value}, but must be positive")
        self.reg_lambda, self.p_value = _weight(reg_lambda), float(p_value)

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        total = net.ReduceFrontSum(net.Pow(_column_norms(net, param), exponent=self.p_value))
        norm = net.Pow(total, exponent=1 / self.p_value)
        return _scaled(net, norm, self.reg_lambda, param + "_dense_feature_regularization")


class L0ApproxNorm(Regularizer):
    """reg_lambda times the number of columns in use beyond `budget`. One with a norm below `alpha` counts in part."""

    def __init__(self, reg_lambda: float, alpha: float = 0.01, budget: float = 0) -> None:
        demand(alpha > 0 and budget >= 0, "alpha must be positive, and the budget cannot be negative")
        self.reg_lambda, self.alpha, self.budget = _weight(reg_lambda), float(alpha), float(budget)

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        used = net.Scale(net.ReduceFrontSum(net.Clip(_column_norms(net, param), max=self.alpha)), scale=1 / self.alpha)
        if self.budget:
            used = net.Relu(net.Sub([used, _constant_like(net, used, self.budget, extra_shape=[1])]))
        return _scaled(net, used, self.reg_lambda, param + "_dense_feature_regularization")


class GroupL1Norm(Regularizer):
    """The group lasso, over runs of columns whose sizes are `groups`. `stabilizing_val` is added under each root."""

    def __init__(self, reg_lambda: float, groups: Sequence[int], stabilizing_val: float = 0) -> None:
        self.reg_lambda, self.groups, self.stabilizing_val = _weight(reg_lambda), list(groups), float(stabilizing_val)

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        sizes = net.GivenTensorIntFill([], shape=[len(self.groups)], values=self.groups)
        squares = net.LengthsSum([net.ReduceSum(net.Sqr(param), axes=[0], keepdims=0), sizes])
        if self.stabilizing_val:
            squares = net.Add([squares, _constant_like(net, squares, self.stabilizing_val)])
        dtype = facts_of(param_init_net, param).dtype
        weights = net.StopGradient(net.Const([self.reg_lambda * math.sqrt(size) for size in self.groups], dtype=dtype))
        return net.LpNorm(net.Mul([net.Sqrt(squares), weights]), net.NextBlob(f"{param}_group_l1_norm"), p=1)


def _clip(net: Net, param: BlobReference, grad: Any, low: float | None, high: float | None) -> None:
    net.EnsureClipped([param, *grad] if isinstance(grad, GradientSlice) else [param], param, min=low, max=high)


class LogBarrier(Regularizer):
    """Keeps weights positive: -reg_lambda * sum log w, fading by a LearningRate policy, and a clip after the update."""

    def __init__(
        self, reg_lambda: float, discount_policy: str = "inv", discount_options: Mapping[str, Any] | None = None
    ) -> None:
        self.reg_lambda = _weight(reg_lambda)
        self._discount = Policy(discount_policy, **(discount_options or {"gamma": 1.0, "power": 1.0}))

    def _run_on_loss(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any = None) -> Any:
        weight = net.NextBlob(f"{param}_log_barrier_discount")
        self._discount.emit(net, BuildUniqueMutexIter(param_init_net, net), -self.reg_lambda, weight)
        total = net.SumElements(net.Log(net.Clip(param, min=self.kEpsilon)))
        return net.WeightedSum([total, weight], net.NextBlob(f"{param}_log_barrier"))

    def _run_after_optimizer(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any) -> None:
        _clip(net, param, grad, self.kEpsilon, None)


class BoundedGradientProjection(Regularizer):
    """Holds weights between `lb` and `ub`, and `epsilon` inside a bound that is open."""

    def __init__(
        self,
        lb: float | None = None,
        ub: float | None = None,
        left_open: bool = False,
        right_open: bool = False,
        epsilon: float | None = None,
    ) -> None:
        margin = self.kEpsilon if epsilon is None else epsilon
        self.lb = None if lb is None else float(lb + margin * left_open)
        self.ub = None if ub is None else float(ub - margin * right_open)
        demand(self.lb is None or self.ub is None or self.lb <= self.ub, f"no value lies between {lb} and {ub}")

    def _run_after_optimizer(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any) -> None:
        _clip(net, param, grad, self.lb, self.ub)


class _OnRows(Regularizer):
    """Applies an operator to the rows that a sparse gradient names."""

    def __init__(self, op_type: str, **arguments: Any) -> None:
        self._op_type, self._arguments = op_type, arguments

    def _run_after_optimizer(self, net: Net, param_init_net: Net, param: BlobReference, grad: Any) -> None:
        if not isinstance(grad, GradientSlice):
            raise NotImplementedError(f"{type(self).__name__} needs a sparse gradient, but that of '{param}' is dense")
        net.add_operator(self._op_type, [param, BlobReference(grad.indices)], param, **self._arguments)


class MaxNorm(_OnRows):
    """Scales each updated row down to the L2 length `norm`, if it is longer."""

    def __init__(self, norm: float = 1.0) -> None:
        demand(norm > 0, f"the norm is {norm}, but must be positive")
        super().__init__("SparseNormalize", use_max_norm=not isinstance(self, ConstantNorm), norm=float(norm))


class ConstantNorm(MaxNorm):
    """Scales each updated row to the L2 length `norm`."""


class SparseLpNorm(_OnRows):
    """Shrinks each updated row: by `reg_lambda` towards 0 if p is 1, or by that fraction if p is 2."""

    def __init__(self, p: float, reg_lambda: float) -> None:
        demand(
            p in (1, 2) and 0 < reg_lambda < 1, f"p must be 1 or 2 and reg_lambda in (0, 1), not {p} and {reg_lambda}"
        )
        super().__init__("SparseLpRegularizer", p=float(p), reg_lambda=float(reg_lambda))


class SparseL1Norm(SparseLpNorm):
    def __init__(self, reg_lambda: float) -> None:
        super().__init__(1, reg_lambda)


class SparseL2Norm(SparseLpNorm):
    def __init__(self, reg_lambda: float) -> None:
        super().__init__(2, reg_lambda)
