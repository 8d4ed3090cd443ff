"""Stochastic gradient descent, and the optimizers that are built on its momentum update."""

from typing import Any

import numpy as np

from netbuilder.modeling.errors import demand
from netbuilder.training.base import Optimizer
from netbuilder.training.schedules import Schedule
from netbuilder.training.update import Update


class SgdOptimizer(Optimizer):
    """Plain descent or, with `momentum`, the heavy ball or Nesterov's method.

    With `momentum` its state is `<param>_momentum`, and `nesterov` is on by default.
    """

    def __init__(
        self,
        base_learning_rate: float = 0.01,
        policy: str | Schedule = "fixed",
        momentum: float = 0.0,
        nesterov: bool = True,
        sparse_dedup_aggregator: str | None = None,
        lars: float | None = None,
        **kwargs: Any,
    ) -> None:
        demand(momentum >= 0, f"the momentum is {momentum}, but cannot be negative")
        super().__init__(base_learning_rate, policy, sparse_dedup_aggregator, lars, **kwargs)
        self.momentum, self.nesterov = momentum, nesterov

    @property
    def rate_sign(self) -> float:
        return 1.0 if self.momentum else -1.0

    @property
    def overwrites_gradient(self) -> bool:
        return bool(self.momentum) or super().overwrites_gradient

    def update(self, update: Update) -> None:
        if self.momentum:
            op_type = "SparseMomentumSGDUpdate" if update.sparse else "MomentumSGDUpdate"
            self._descend(update, op_type, update.state("momentum"))
        else:
            add = update.net.ScatterWeightedSum if update.sparse else update.net.WeightedSum
            add([update.param, update.constant(1), *update.gradient_inputs, update.rate], update.param)

    def _descend(self, update: Update, op_type: str, moment: Any, **arguments: Any) -> None:
        update.net.add_operator(
            op_type,
            [update.values, moment, update.rate, update.param, *update.gradient_inputs[:-1]],
            [update.values, moment, update.param],
            momentum=float(self.momentum),
            nesterov=self.nesterov,
            **arguments,
        )


class MultiPrecisionSgdOptimizer(SgdOptimizer):
    """SGD under Caffe2's name for it. Here every optimizer updates a float16 parameter through its float32 copy."""

    def __init__(
        self,
        base_learning_rate: float = 0.1,
        momentum: float = 0.0,
        policy: str | Schedule = "fixed",
        nesterov: bool = True,
        sparse_dedup_aggregator: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(base_learning_rate, policy, momentum, nesterov, sparse_dedup_aggregator, **kwargs)


class FP16SgdOptimizer(SgdOptimizer):
    """Momentum with weight decay in one operator. To save memory, a float16 parameter's moment is float16 too.

    Its state is `<param>_momentum` or `<param>_momentum_fp32`. It takes dense gradients only, and does not update a
    parameter's float32 copy.
    """

    rate_sign = 1.0
    overwrites_gradient = True
    uses_master_copy = False

    def __init__(
        self,
        base_learning_rate: float = 0.1,
        momentum: float = 0.0,
        policy: str | Schedule = "fixed",
        nesterov: bool = True,
        weight_decay: float = 0.0001,
        sparse_dedup_aggregator: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(base_learning_rate, policy, momentum, nesterov, sparse_dedup_aggregator, **kwargs)
        self.weight_decay = weight_decay

    def check(self, update: Update) -> None:
        update.require_dense("FP16SgdOptimizer")

    def update(self, update: Update) -> None:
        if update.facts.dtype == np.float16:
            op_type, moment = "FP16MomentumSGDUpdate", update.state("momentum", dtype=np.float16)
        else:
            op_type, moment = "FP32MomentumSGDUpdate", update.state("momentum_fp32")
        self._descend(update, op_type, moment, weight_decay=float(self.weight_decay))


class RmsPropOptimizer(Optimizer):
    """Divides the gradient by the root of its moving mean square.

    Its state is `<param>_mean_squares` and `<param>_momentum`. It takes dense gradients only.
    """

    rate_sign = 1.0

    def __init__(
        self,
        alpha: float = 0.01,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-5,
        policy: str | Schedule = "fixed",
        engine: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(alpha, policy, engine=engine, **kwargs)
        self.decay, self.momentum, self.epsilon = decay, momentum, epsilon

    def check(self, update: Update) -> None:
        update.require_dense("RmsPropOptimizer")

    def update(self, update: Update) -> None:
        squares, moment, step = update.state("mean_squares"), update.state("momentum"), update.temporary("grad_o")
        update.net.RmsProp(
            [update.grad, squares, moment, update.constant(1)],
            [step, squares, moment],
            decay=float(self.decay),
            momentum=float(self.momentum),
            epsilon=float(self.epsilon),
        )
        update.net.MomentumSGDUpdate([step, moment, update.rate, update.param], [step, moment, update.param])


class YellowFinOptimizer(Optimizer):
    """Momentum SGD that tunes its own rate and momentum, from `alpha` and `mu`. A policy multiplies the tuned rate.

    Its state, after `<param>_`, is `moment`, `lr_avg`, `mu_avg`, `curv_win`, `g_avg`, `g2_avg` and `scalars_memory`. It
    takes dense gradients only.
    """

    rate_sign = 1.0
    _signed_rate = 1.0  # the rate blob is the bare multiplier

    def __init__(
        self,
        alpha: float = 0.1,
        mu: float = 0.0,
        beta: float = 0.999,
        curv_win_width: int = 20,
        zero_debias: bool = True,
        epsilon: float = 1e-6,
        policy: str | Schedule = "fixed",
        sparse_dedup_aggregator: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(alpha, policy, sparse_dedup_aggregator, **kwargs)
        self.mu, self.beta, self.curv_win_width = mu, beta, curv_win_width
        self.zero_debias, self.epsilon = zero_debias, epsilon

    @property
    def needs_rate(self) -> bool:
        return self.rate_varies

    def check(self, update: Update) -> None:
        update.require_dense("YellowFinOptimizer")

    def update(self, update: Update) -> None:
        state = [
            update.state("moment"),
            update.state("lr_avg", self.alpha, shape=[1]),
            update.state("mu_avg", self.mu, shape=[1]),
            update.state("curv_win", shape=[self.curv_win_width]),
            update.state("g_avg"),
            update.state("g2_avg"),
            update.state("scalars_memory", shape=[5]),
        ]
        update.emit(
            "YellowFin",
            state,
            update.counter,
            *([update.rate] if self.needs_rate else []),
            beta=float(self.beta),
            epsilon=float(self.epsilon),
            curv_win_width=self.curv_win_width,
            zero_debias=self.zero_debias,
        )
