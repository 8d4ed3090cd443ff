"""Optimizer steps on lists of numpy or CuPy arrays, in place, for callers who keep their own state.

The names, the defaults and the numbers are those of `torch.optim`. A sparse gradient is a pair (indices, values).
Each of `state_steps` is this step's number, from 1; or a numpy array that counts the steps done, which is advanced.

- State starts as zeros. A list that the settings do not use may be empty. Parameters and state must not overlap.
- Repeated indices are summed first. A sparse gradient updates only its rows, except in `rmsprop` and in `sgd` with
  momentum, and is refused with weight decay or `amsgrad`.
- Everything is checked before anything changes. The whole list is then one native call without the GIL.
- Sparse rows, strided views and float16 go through a copy. float16 is updated in float32, and its state may be float32.
"""

import math
from collections.abc import MutableSequence, Sequence
from typing import Any

from netbuilder.modeling.errors import demand
from netbuilder.training.array_lists import ArrayLists, Steps

__all__ = ["adagrad", "adam", "adamw", "rmsprop", "sgd"]

Arrays = Sequence[Any]


def _check_settings(below: float = math.inf, **settings: float) -> None:
    for name, value in settings.items():
        limit = "" if below == math.inf else f" and below {below:g}"
        demand(0 <= value < below, f"{name} is {value}, but must be a finite number of at least 0{limit}")


def sgd(
    params: Arrays,
    grads: Arrays,
    momentum_buffer_list: Arrays = (),
    *,
    lr: float = 1e-3,
    momentum: float = 0.0,
    dampening: float = 0.0,
    weight_decay: float = 0.0,
    nesterov: bool = False,
) -> None:
    """Gradient descent. With momentum, a buffer that is None is created in the list, and starts as the gradient."""
    _check_settings(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay)
    demand(not nesterov or (momentum and not dampening), "nesterov needs a momentum, and no dampening")
    buffers: Any = momentum_buffer_list
    state = {"moment": ("momentum_buffer_list", buffers)} if momentum else {}
    lists = ArrayLists(params, grads, state, may_start="moment" if isinstance(buffers, MutableSequence) else "")
    lists.refuse_sparse(weight_decay=weight_decay)
    lists.update(
        "momentum",
        every_row=bool(momentum),
        scale=lr,
        momentum=momentum,
        dampening=[0.0 if buffer is None else dampening for buffer in buffers] if momentum else 0.0,
        weight_decay=weight_decay,
        nesterov=bool(nesterov),
    )
    for position, buffer in enumerate(lists.written.get("moment", ())):
        if buffers[position] is None:
            buffers[position] = buffer


def adagrad(
    params: Arrays,
    grads: Arrays,
    state_sums: Arrays,
    state_steps: Arrays,
    lr: float = 1e-2,
    weight_decay: float = 0.0,
    lr_decay: float = 0.0,
    eps: float = 1e-10,
) -> None:
    """Adagrad, at the rate `lr / (1 + (step - 1) * lr_decay)`."""
    _check_settings(lr=lr, weight_decay=weight_decay, lr_decay=lr_decay, eps=eps)
    lists = ArrayLists(params, grads, {"squares": ("state_sums", state_sums)})
    lists.refuse_sparse(weight_decay=weight_decay)
    steps = Steps(state_steps, len(lists.params))
    rates = [-lr / (1 + (step - 1) * lr_decay) for step in steps.numbers]
    lists.update("adagrad", scale=rates, epsilon=eps, decay=1.0, weight_decay=weight_decay)
    steps.advance()


def adam(
    params: Arrays,
    grads: Arrays,
    exp_avgs: Arrays,
    exp_avg_sqs: Arrays,
    max_exp_avg_sqs: Arrays,
    state_steps: Arrays,
    *,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
    amsgrad: bool = False,
    decoupled_weight_decay: bool = False,
) -> None:
    """Adam; for a sparse gradient, SparseAdam. `max_exp_avg_sqs` is read only with `amsgrad`."""
    _check_settings(lr=lr, eps=eps, weight_decay=weight_decay)
    _check_settings(below=1, beta1=beta1, beta2=beta2)
    state = {"first": ("exp_avgs", exp_avgs), "second": ("exp_avg_sqs", exp_avg_sqs)}
    lists = ArrayLists(params, grads, state | ({"peak": ("max_exp_avg_sqs", max_exp_avg_sqs)} if amsgrad else {}))
    lists.refuse_sparse(weight_decay=weight_decay, amsgrad=amsgrad)
    steps = Steps(state_steps, len(lists.params))
    roots = [math.sqrt(1 - beta2**step) for step in steps.numbers]
    lists.update(
        "adam",
        scale=[-lr * root / (1 - beta1**step) for root, step in zip(roots, steps.numbers)],
        # Adam adds eps to the root after correcting its bias, and SparseAdam, like the kernel, before.
        epsilon=[eps if sparse else eps * root for root, sparse in zip(roots, lists.sparse)],
        beta1=beta1,
        beta2=beta2,
        weight_decay=0.0 if decoupled_weight_decay else weight_decay,
        kept=1 - lr * weight_decay if decoupled_weight_decay else 1.0,
    )
    steps.advance()


def adamw(
    params: Arrays,
    grads: Arrays,
    exp_avgs: Arrays,
    exp_avg_sqs: Arrays,
    max_exp_avg_sqs: Arrays,
    state_steps: Arrays,
    *,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 1e-2,
    amsgrad: bool = False,
) -> None:
    """Adam whose weight decay shrinks the parameters, and does not pass through the moments."""
    adam(
        params, grads, exp_avgs, exp_avg_sqs, max_exp_avg_sqs, state_steps,
        lr=lr, beta1=beta1, beta2=beta2, eps=eps, weight_decay=weight_decay, amsgrad=amsgrad,
        decoupled_weight_decay=True,
    )  # fmt: skip


def rmsprop(
    params: Arrays,
    grads: Arrays,
    square_avgs: Arrays,
    grad_avgs: Arrays = (),
    momentum_buffer_list: Arrays = (),
    *,
    lr: float = 1e-2,
    alpha: float = 0.99,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
    momentum: float = 0.0,
    centered: bool = False,
) -> None:
    """RMSprop. `grad_avgs` is read only if `centered`, and `momentum_buffer_list` only with a momentum."""
    _check_settings(lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum)
    state = {"squares": ("square_avgs", square_avgs)}
    state |= {"mean": ("grad_avgs", grad_avgs)} if centered else {}
    state |= {"moment": ("momentum_buffer_list", momentum_buffer_list)} if momentum else {}
    lists = ArrayLists(params, grads, state)
    lists.refuse_sparse(weight_decay=weight_decay)
    lists.update(
        "rmsprop", every_row=True, scale=-lr, alpha=alpha, epsilon=eps, momentum=momentum, weight_decay=weight_decay
    )
