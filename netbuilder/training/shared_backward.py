"""The backward pass that a model's `minimize` calls share. Each call widens it to the gradients that it needs."""

import copy
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from netbuilder.graph.autodiff.backward import seeds_of
from netbuilder.graph.autodiff.results import Gradients
from netbuilder.graph.editing import replace_ops
from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference, as_list, full_names
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.parameter_info import ParameterInfo
from netbuilder.training.applying import nothing_to_update
from netbuilder.training.early_updates import early_order, move_updates_early
from netbuilder.training.pruning import pruned
from operators.core.errors import NetError, nearest
from operators.core.nets import reads_of
from operators.proto.caffe2_pb2 import OperatorDef
from workspace.diagnostics import origins


class SharedBackward:
    """A model's net is its forward operators, then the part of `_complete` that is needed, then the rest."""

    def __init__(self, model: ModelHelper, loss: Any, names: Sequence[str] | None) -> None:
        self._seeds = seeds_of(loss)
        self._start = model.AddGradientOperators(loss, trained=model.params if names is None else names).start
        self._complete = [copy.deepcopy(op) for op in model.net.Proto().op[self._start :]]
        self._updated: set[str] = set()
        self._early = False
        # How the net was left, from `_start` on. Each operator has its rank among the rest, or None if it is backward.
        self._keys = [origins.key_of(op) for op in self._complete]
        self._ranks: list[int | None] = [None] * len(self._complete)

    @staticmethod
    @contextmanager
    def extended(
        model: ModelHelper, loss: Any, params: Iterable[BlobLike] | None, early: bool
    ) -> Iterator[list[ParameterInfo]]:
        """Yields the parameters to update. Once the caller has added the updates, the net is put in order."""
        names = None if params is None else list(dict.fromkeys(full_names(params)))
        if not model.gradient_ops_added:
            _shared[model.net] = SharedBackward(model, loss, names)
        shared = _shared.get(model.net)
        if shared is None:  # the user has added the backward pass, and may read any part of it
            _require_same_loss(all(name in model.grad_map for name in seeds_of(loss)), model)
            yield _infos(model, names)
            if early:
                move_updates_early(model.net)
            return
        _require_same_loss(shared._seeds == seeds_of(loss), model)
        infos = _infos(model, names)
        shared._check(model.net, infos)
        yield infos
        model.param_to_grad.update({info.blob: info.grad for info in infos})
        shared._updated.update(info.name for info in infos)
        shared._early |= early
        shared._rebuild(model)

    def _check(self, net: Net, infos: Sequence[ParameterInfo]) -> None:
        if twice := [info.name for info in infos if info.name in self._updated]:
            raise NetError(f"'{twice[0]}' is updated by an earlier minimize(): give each optimizer its own `params`")
        if list(map(origins.key_of, net.Proto().op[self._start : self._start + len(self._keys)])) != self._keys:
            raise NetError(f"net '{net}' has been edited since minimize(), so its backward pass cannot be widened")

    def _rest(self, net: Net) -> list[OperatorDef]:
        """What follows the backward pass, in the order in which it was added."""
        ops = net.Proto().op[self._start :]
        ranked = {rank: op for rank, op in zip(self._ranks, ops) if rank is not None}
        return [*map(ranked.__getitem__, sorted(ranked)), *ops[len(self._ranks) :]]

    def _rebuild(self, model: ModelHelper) -> None:
        net, rest = model.net, self._rest(model.net)
        gradients = {param: grad for param, grad in model.param_to_grad.items() if param in self._updated}
        wanted = {str(blob) for grad in gradients.values() for blob in as_list(grad)}.union(*map(reads_of, rest))
        backward = pruned(self._complete, wanted)
        for op, source in backward:
            if origin := origins.lookup(origins.key_of(source), net.Name()):
                origins.record(op, origin)
        ops = [*net.Proto().op[: self._start], *(op for op, _ in backward), *rest]
        end = self._start + len(backward)
        order = (early_order(ops, range(self._start, end)) if self._early else list(range(len(ops))))[self._start :]
        self._keys = [origins.key_of(ops[position]) for position in order]
        self._ranks = [position - end if position >= end else None for position in order]
        replace_ops(net, self._start, [ops[position] for position in order])
        model.param_to_grad = gradients


_shared: weakref.WeakKeyDictionary[Net, SharedBackward] = weakref.WeakKeyDictionary()


def _require_same_loss(same: bool, model: ModelHelper) -> None:
    if not same:
        raise NetError(
            f"model '{model.name}' already has the backward pass of another loss. Give minimize() all the losses at "
            "once, or build the other loss in a ModelHelper(param_model=model)."
        )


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
