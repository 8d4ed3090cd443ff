"""Optimizers, under the names of `caffe2.python.optimizer`. docs/optimizers.md is their manual.

Each `build_*` makes an optimizer from its keywords, and adds its updates to a model that has its gradients.
"""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

import workspace
from netbuilder.graph.references import BlobLike, BlobReference, as_list
from netbuilder.modeling.errors import demand
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.training import stages
from netbuilder.training.adaptive import (
    AdadeltaOptimizer,
    AdagradOptimizer,
    AdamOptimizer,
    FtrlOptimizer,
    GFtrlOptimizer,
    StormOptimizer,
    WngradOptimizer,
)
from netbuilder.training.applying import LR_INJECTION, apply_gradients, get_param_device, nothing_to_update
from netbuilder.training.base import AuxOptimizerParams, Optimizer
from netbuilder.training.early_updates import move_updates_early
from netbuilder.training.sgd import (
    FP16SgdOptimizer,
    MultiPrecisionSgdOptimizer,
    RmsPropOptimizer,
    SgdOptimizer,
    YellowFinOptimizer,
)
from netbuilder.training.state import on_host, state_blobs
from netbuilder.training.update import Update
from operators.core.errors import NetError, NetWarning

__all__ = [
    "AdadeltaOptimizer",
    "AdagradOptimizer",
    "AdamOptimizer",
    "AuxOptimizerParams",
    "FP16SgdOptimizer",
    "FtrlOptimizer",
    "GFtrlOptimizer",
    "MultiPrecisionSgdOptimizer",
    "Optimizer",
    "RmsPropOptimizer",
    "SgdOptimizer",
    "StormOptimizer",
    "Update",
    "WeightDecayBuilder",
    "WngradOptimizer",
    "YellowFinOptimizer",
    "add_weight_decay",
    "build_adadelta",
    "build_adagrad",
    "build_adam",
    "build_fp16_sgd",
    "build_ftrl",
    "build_gftrl",
    "build_multi_precision_sgd",
    "build_rms_prop",
    "build_sgd",
    "build_storm",
    "build_wngrad",
    "build_yellowfin",
    "get_lr_injection",
    "get_param_device",
    "set_lr_injection",
    "state_blobs",
]

_O = TypeVar("_O", bound=Optimizer)


def _build(
    model: ModelHelper,
    optimizer: _O,
    max_gradient_norm: float | None = None,
    allow_lr_injection: bool = False,
    parameters: Iterable[BlobLike] | None = None,
    early_updates: bool = False,
    accumulate: int = 1,
) -> _O:
    """Scripts with their own optimizers call Caffe2's function of this name."""
    infos = model.GetOptimizationParamInfo()
    if not infos:
        raise nothing_to_update(model)
    if parameters is not None:
        chosen = set(map(BlobReference, as_list(parameters)))
        if not (infos := [info for info in infos if info.blob in chosen]):
            raise NetError("there is nothing to update: none of `parameters` has a gradient")
    apply_gradients(optimizer, model, infos, max_gradient_norm, allow_lr_injection, accumulate=accumulate)
    if early_updates:
        move_updates_early(model.net)
    return optimizer


def _make(
    kind: Callable[..., _O],
    model: ModelHelper,
    *arguments: Any,
    max_gradient_norm: float | None = None,
    allow_lr_injection: bool = False,
    parameters: Iterable[BlobLike] | None = None,
    early_updates: bool = False,
    accumulate: int = 1,
    **settings: Any,
) -> _O:
    optimizer = kind(*arguments, **settings)
    return _build(model, optimizer, max_gradient_norm, allow_lr_injection, parameters, early_updates, accumulate)


def _builder(name: str, kind: Callable[..., _O]) -> Callable[..., _O]:
    def build(
        model: ModelHelper,
        base_learning_rate: float,
        max_gradient_norm: float | None = None,
        allow_lr_injection: bool = False,
        **kwargs: Any,
    ) -> _O:
        kwargs |= {"max_gradient_norm": max_gradient_norm, "allow_lr_injection": allow_lr_injection}
        return _make(kind, model, base_learning_rate, **kwargs)

    return _named(build, name, kind)


def _builder_with_parameters(name: str, kind: Callable[..., _O]) -> Callable[..., _O]:
    """Caffe2 puts `parameters` third in these."""

    def build(
        model: ModelHelper,
        base_learning_rate: float,
        parameters: Iterable[BlobLike] | None = None,
        max_gradient_norm: float | None = None,
        allow_lr_injection: bool = False,
        **kwargs: Any,
    ) -> _O:
        return _builder(name, kind)(
            model, base_learning_rate, max_gradient_norm, allow_lr_injection, parameters=parameters, **kwargs
        )

    return _named(build, name, kind)


def _named(build: Callable[..., _O], name: str, kind: Callable[..., _O]) -> Callable[..., _O]:
    build.__name__ = build.__qualname__ = name
    build.__doc__ = f"Adds the updates of a new {kind.__name__}, made from the other keywords, and returns it."
    return build


build_sgd = _builder("build_sgd", SgdOptimizer)
build_multi_precision_sgd = _builder("build_multi_precision_sgd", MultiPrecisionSgdOptimizer)
build_fp16_sgd = _builder("build_fp16_sgd", FP16SgdOptimizer)
build_rms_prop = _builder("build_rms_prop", RmsPropOptimizer)
build_adam = _builder("build_adam", AdamOptimizer)
build_adagrad = _builder_with_parameters("build_adagrad", AdagradOptimizer)
build_adadelta = _builder_with_parameters("build_adadelta", AdadeltaOptimizer)
build_wngrad = _builder_with_parameters("build_wngrad", WngradOptimizer)
build_storm = _builder_with_parameters("build_storm", StormOptimizer)


def build_ftrl(model: ModelHelper, engine: str = "SIMD", **kwargs: Any) -> FtrlOptimizer:
    """Adds the updates of a new FtrlOptimizer, made from the other keywords, and returns it."""
    return _make(FtrlOptimizer, model, engine=engine, **kwargs)


def build_gftrl(model: ModelHelper, engine: str = "", **kwargs: Any) -> GFtrlOptimizer:
    """Adds the updates of a new GFtrlOptimizer, made from the other keywords, and returns it."""
    return _make(GFtrlOptimizer, model, engine=engine, **kwargs)


def build_yellowfin(model: ModelHelper, base_learning_rate: float = 0.1, **kwargs: Any) -> YellowFinOptimizer:
    """Adds the updates of a new YellowFinOptimizer, made from the other keywords, and returns it."""
    return _make(YellowFinOptimizer, model, base_learning_rate, **kwargs)


class WeightDecayBuilder(Optimizer):
    """The weight-decay stage, with no update after it."""

    needs_rate = False
    uses_master_copy = False
    changes_only_the_gradient = True

    def __init__(self, weight_decay: float) -> None:
        super().__init__(stages=[stages.weight_decay(weight_decay, "wd")])  # scripts feed Caffe2's `wd_0_0`
        self.weight_decay = weight_decay

    def check(self, update: Update) -> None:
        problem = f"add_weight_decay needs a dense gradient, but that of '{update.info.blob}' is sparse"
        demand(not update.sparse, f"{problem}. Give the optimizer stages=[stages.weight_decay(...)] instead.")

    def update(self, update: Update) -> None:
        pass


def add_weight_decay(model: ModelHelper, weight_decay: float) -> None:
    """Adds `weight_decay * w` to the gradient of each of `model.weights`. Call it before `build_*`.

    The blob `wd_0_0` holds the amount. The gradient's blob is overwritten, as it is by the momentum updates.
    """
    weights = set(model.weights)
    infos = [info for info in model.GetOptimizationParamInfo() if info.blob in weights]
    if not infos:
        warnings.warn(
            f"model '{model.name}' has no weights with gradients, so nothing decays", NetWarning, stacklevel=2
        )
    apply_gradients(WeightDecayBuilder(weight_decay), model, infos, overridable=False)


def get_lr_injection() -> Any:
    """The multiplier of the rates that were built with `allow_lr_injection=True`."""
    if not workspace.HasBlob(LR_INJECTION):
        raise NetError("there is no rate injection: build with allow_lr_injection=True, and run the init net")
    return workspace.FetchBlob(BlobReference(LR_INJECTION))


def set_lr_injection(lr_injection_value: float) -> None:
    """Sets that multiplier, from the next step on."""
    with on_host():
        workspace.FeedBlob(BlobReference(LR_INJECTION), np.array([lr_injection_value], np.float32).reshape(1))
