"""What `minimize` updates, and the one backward pass that a model's calls share."""

from collections.abc import Iterable, Sequence
from typing import Any

from netbuilder.graph.autodiff.backward import seeds_of
from netbuilder.graph.autodiff.results import Gradients
from netbuilder.graph.references import BlobLike, BlobReference, full_names
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.parameter_info import ParameterInfo
from netbuilder.training.applying import nothing_to_update
from operators.core.errors import NetError, nearest


def with_gradients(model: ModelHelper, loss: Any, params: Iterable[BlobLike] | None) -> list[ParameterInfo]:
    """The first call adds the whole backward pass. The compiler leaves out whatever part of it nothing reads."""
    names = None if params is None else list(dict.fromkeys(full_names(params)))
    if not model.gradient_ops_added:
        model.AddGradientOperators(loss, trained=model.params if names is None else names)
        model.param_to_grad = {}  # a parameter is frozen until a call names it
    elif not _is_differentiated(model, loss):
        raise NetError(
            f"model '{model.name}' already has the backward pass of another loss. Give minimize() all the losses at "
            "once, or build the other loss in a ModelHelper(param_model=model)."
        )
    return _infos(model, names)


def _is_differentiated(model: ModelHelper, loss: Any) -> bool:
    seeds = seeds_of(loss)
    if not isinstance(model.grad_map, Gradients):  # a script has put its own dict there
        return all(name in model.grad_map for name in seeds)
    known = model.grad_map.seeds
    return seeds.keys() == known.keys() and all(seed in (None, known[name]) for name, seed in seeds.items())


def _infos(model: ModelHelper, names: Sequence[str] | None) -> list[ParameterInfo]:
    if isinstance(model.grad_map, Gradients):
        model.grad_map.require_whole(model.params if names is None else names)
    if names is None:
        if infos := model.GetOptimizationParamInfo(model.params):
            return infos
        raise nothing_to_update(model)
    if not names:
        raise NetError("there is nothing to update: `params` is empty")
    for name in names:
        if name not in model.grad_map:
            if name in (used := model.net.UsedBlobNames()) or name in model.params:
                raise NetError(f"cannot update '{name}': the loss does not depend on it, or StopGradient hides it")
            raise NetError(f"cannot update '{name}': the model has no such blob.{nearest(name, used)}")
    infos = [model.get_param_info(name) or ParameterInfo(None, BlobReference(name)) for name in names]
    for info in infos:
        info.grad = model.grad_map[info.blob]
    return infos
