"""Optimizers that adapt the rate to the gradients that they have seen."""

from typing import Any, ClassVar

import numpy as np

from netbuilder.graph.references import BlobReference
from netbuilder.modeling.errors import demand
from netbuilder.training.base import Optimizer
from netbuilder.training.schedules import Schedule
from netbuilder.training.update import Update


def _reports(update: Update, rate: bool, rate_and_step: bool) -> list[BlobReference]:
    """The optional outputs of a dense update."""
    count = 0 if update.sparse else 2 if rate_and_step else 1 if rate else 0
    return [update.temporary(name) for name in ("effective_lr", "update")[:count]]


class AdagradOptimizer(Optimizer):
    """Divides by the root of the sum of squared gradients; with `rowWise`, of one sum for each row of a table.

    Its state is `<param>_squared_sum`; or `<param>_avg_squared_sum` with `rowWise`, which needs a sparse gradient.
    `weight_decay` spares dense parameters of one dimension.
    """

    def __init__(
        self,
        alpha: float = 0.01,
        epsilon: float = 1e-4,
        decay: float = 1,
        weight_decay: float = 0.0,
        policy: str | Schedule = "fixed",
        sparse_dedup_aggregator: str | None = None,
        rowWise: bool = False,
        engine: str = "",
        lars: float | None = None,
        output_effective_lr: bool = False,
        output_effective_lr_and_update: bool = False,
        pruning_options: Any = None,
        swa_options: Any = None,
        ema_options: Any = None,
        weight_scale: Any = None,
        counter_halflife: int = -1,
        **kwargs: Any,
    ) -> None:
        if pruning_options or swa_options or ema_options or weight_scale:
            raise NotImplementedError("pruning_options, swa_options, ema_options and weight_scale are not supported")
        demand(lars is None or not weight_decay, "Adagrad does not support 'lars' together with 'weight_decay'")
        super().__init__(alpha, policy, sparse_dedup_aggregator, lars, engine=engine, **kwargs)
        self.epsilon, self.decay, self.weight_decay = epsilon, decay, weight_decay
        self.rowWise, self.counter_halflife = rowWise, counter_halflife
        self.output_effective_lr = output_effective_lr
        self.output_effective_lr_and_update = output_effective_lr_and_update

    def check(self, update: Update) -> None:
        if self.rowWise:
            update.require_sparse("Adagrad with rowWise=True")
        if self.decay != 1:
            update.require_dense("Adagrad with a 'decay'")

    def update(self, update: Update) -> None:
        shape = update.facts.shape or update.info.shape
        is_bias = not update.sparse and shape is not None and len(shape) == 1  # Caffe2 does not decay these
        update.emit(
            "RowWiseSparseAdagrad" if self.rowWise else "Adagrad",
            [update.state("avg_squared_sum", shape="rows") if self.rowWise else update.state("squared_sum")],
            update.rate,
            outputs=_reports(update, self.output_effective_lr, self.output_effective_lr_and_update),
            epsilon=float(self.epsilon),
            decay=None if update.sparse else float(self.decay),
            weight_decay=float(self.weight_decay) if self.weight_decay and not is_bias else None,
        )
        if update.sparse and self.counter_halflife > 0:
            counts = update.state("update_counter", shape="rows", dtype=np.float64)
            state = [update.state("prev_update_iter", shape="rows", dtype=np.int64), counts]
            inputs = [*state, update.grad.indices, update.counter]
            update.net.RowWiseCounter(inputs, state, counter_halflife=self.counter_halflife)


class AdamOptimizer(Optimizer):
    """Follows the moving mean of the gradient, divided by the root of its moving mean square.

    Its state is `<param>_first_moment` and `<param>_second_moment`. `rowWise` needs a sparse gradient, and keeps
    `<param>_avg_second_moment` instead. `enableRAdam` affects only sparse gradients without `rowWise`.
    """

    def __init__(
        self,
        alpha: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        policy: str | Schedule = "fixed",
        use_lr_adaption: bool = False,
        lr_alpha: float = 0.01,
        normalized_lr_adaption: bool = True,
        sparse_dedup_aggregator: str | None = None,
        rowWise: bool = False,
        engine: str = "",
        enableRAdam: bool = False,
        **kwargs: Any,
    ) -> None:
        demand(0 <= beta1 < 1 and 0 <= beta2 < 1, f"the betas are {beta1} and {beta2}, but must lie in [0, 1)")
        super().__init__(alpha, policy, sparse_dedup_aggregator, engine=engine, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon
        self.use_lr_adaption, self.lr_alpha = use_lr_adaption, lr_alpha
        self.normalized_lr_adaption = normalized_lr_adaption
        self.rowWise, self.enableRAdam = rowWise, enableRAdam

    def check(self, update: Update) -> None:
        if self.rowWise:
            update.require_sparse("Adam with rowWise=True")

    def update(self, update: Update) -> None:
        first = update.state("first_moment")
        second = update.state("avg_second_moment", shape="rows") if self.rowWise else update.state("second_moment")
        direction = [update.temporary("effective_grad")] if self.use_lr_adaption else []
        update.emit(
            "RowWiseSparseAdam" if self.rowWise else "Adam",
            [first, second],
            update.rate,
            update.counter,
            outputs=direction,
            beta1=float(self.beta1),
            beta2=float(self.beta2),
            epsilon=float(self.epsilon),
            enableRAdam=self.enableRAdam if update.sparse and not self.rowWise else None,
        )
        if self.use_lr_adaption:
            update.net.LearningRateAdaption(
                [update.rate, update.values, *direction],
                update.rate,
                lr_alpha=float(self.lr_alpha),
                normalized_lr_adaption=self.normalized_lr_adaption,
            )


class AdadeltaOptimizer(Optimizer):
    """Scales the gradient by the ratio of recent steps to recent gradients.

    Its state is `<param>_squared_moment` and `<param>_squared_moment_update`.
    """

    def __init__(
        self,
        alpha: float = 0.01,
        epsilon: float = 1e-4,
        decay: float = 0.95,
        policy: str | Schedule = "fixed",
        sparse_dedup_aggregator: str | None = None,
        engine: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(alpha, policy, sparse_dedup_aggregator, engine=engine, **kwargs)
        self.epsilon, self.decay = epsilon, decay

    def update(self, update: Update) -> None:
        state = [update.state("squared_moment"), update.state("squared_moment_update")]
        update.emit("Adadelta", state, update.rate, epsilon=float(self.epsilon), decay=float(self.decay))


class WngradOptimizer(Optimizer):
    """Divides by one number for each parameter, which starts at `moment_init` and grows with the gradients.

    That number is `<param>_moment`.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        epsilon: float = 1e-9,
        policy: str | Schedule = "fixed",
        sparse_dedup_aggregator: str | None = None,
        engine: str = "",
        moment_init: float = 100.0,
        lars: float | None = None,
        output_effective_lr: bool = False,
        output_effective_lr_and_update: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(alpha, policy, sparse_dedup_aggregator, lars, engine=engine, **kwargs)
        self.epsilon, self.moment_init = epsilon, moment_init
        self.output_effective_lr = output_effective_lr
        self.output_effective_lr_and_update = output_effective_lr_and_update

    def update(self, update: Update) -> None:
        reports = _reports(update, self.output_effective_lr, self.output_effective_lr_and_update)
        scale = update.state("moment", self.moment_init, shape=[1])
        update.emit("Wngrad", [scale], update.rate, outputs=reports, epsilon=float(self.epsilon))


class StormOptimizer(Optimizer):
    """Momentum whose rate and memory follow the sum of squared gradients.

    Its state is `<param>_moment`, and the one number `<param>_grad_sq_sum`.
    """

    def __init__(
        self,
        lr: float = 0.1,
        momentum: float = 10.0,
        beta: float = 0.1,
        grad_sq_init: float = 0.01,
        policy: str | Schedule = "fixed",
        sparse_dedup_aggregator: str | None = None,
        lars: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(lr, policy, sparse_dedup_aggregator, lars, **kwargs)
        self.momentum, self.beta, self.grad_sq_init = momentum, beta, grad_sq_init

    def update(self, update: Update) -> None:
        changed = [update.param, update.state("moment"), update.state("grad_sq_sum", self.grad_sq_init, shape=[1])]
        add = update.net.SparseStorm if update.sparse else update.net.Storm
        inputs = [*changed, *update.gradient_inputs[::-1], update.rate]  # this one takes its indices after the values
        add(inputs, changed, momentum=float(self.momentum), beta=float(self.beta))


class FtrlOptimizer(Optimizer):
    """Follows the regularized leader: `lambda1` drives weights to exactly 0. A policy multiplies `alpha`.

    Its state is `<param>_ftrl_nz`.
    """

    rate_sign = 1.0
    _op_type: ClassVar[str] = "Ftrl"

    def __init__(
        self,
        alpha: float = 0.01,
        beta: float = 1e-4,
        lambda1: float = 0,
        lambda2: float = 0,
        sparse_dedup_aggregator: str | None = None,
        engine: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(alpha, sparse_dedup_aggregator=sparse_dedup_aggregator, engine=engine, **kwargs)
        self.beta, self.lambda1, self.lambda2 = beta, lambda1, lambda2

    @property
    def needs_rate(self) -> bool:
        return self.rate_varies

    def update(self, update: Update) -> None:
        update.emit(
            self._op_type,
            [update.state(self._op_type.lower() + "_nz", extra_shape=[2])],
            *([update.rate] if self.needs_rate else []),
            alpha=None if self.needs_rate else float(self.alpha),
            beta=float(self.beta),
            lambda1=float(self.lambda1),
            lambda2=float(self.lambda2),
        )


class GFtrlOptimizer(FtrlOptimizer):
    """FTRL that drives all the weights of an input to 0 together.

    Its state is `<param>_gftrl_nz`. It takes dense gradients only.
    """

    _op_type = "GFtrl"

    def check(self, update: Update) -> None:
        update.require_dense("GFtrlOptimizer")
