"""Reads the measures that `brew.auc` and `brew.log_loss` keep, over all devices and ranks."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from netbuilder.distributed.parameter_server import Role
from netbuilder.distributed.ranks import SCRIPT_CHANNEL, rank
from netbuilder.distributed.replicas import without_device
from operators.core.arrays import is_array
from operators.core.errors import NetError
from operators.core.nets import nested
from operators.core.types import Array, Shape
from operators.mpi.job import current_job
from operators.nn.totals import AUC_SHAPE, LOG_LOSS_SHAPE
from operators.proto.caffe2_pb2 import NetDef
from workspace.current import current
from workspace.graph.protos import as_proto

__all__ = ["collect"]

_Reading = Callable[[Array], float]


def _auc(totals: Array) -> float:
    """The chance that a click scores above a non-click. Two in one bin count half."""
    others, clicks = totals[:-2].T
    if totals[-2].any() or not (clicks.any() and others.any()):
        return math.nan
    return float((clicks * (np.cumsum(others) - others / 2)).sum() / (clicks.sum() * others.sum()))


def _log_loss(totals: Array) -> float:
    return float(totals[0] / totals[1]) if totals[1] else math.nan


_KINDS: Mapping[str, tuple[Shape, _Reading]] = {
    "AccumulateAuc": (AUC_SHAPE, _auc),
    "AccumulateLogLoss": (LOG_LOSS_SHAPE, _log_loss),
}


def _measures(model: Any) -> dict[tuple[str, str], list[str]]:
    """By name and kind, the blob of each device."""
    net = as_proto(model._whole if isinstance(model, Role) else model, NetDef)
    found: dict[tuple[str, str], dict[str, None]] = {}
    for op in (each for outer in net.op for each in nested(outer) if each.type in _KINDS):
        found.setdefault((without_device(op.output[0]).rpartition("/")[0], op.type), {})[op.output[0]] = None
    return {key: list(blobs) for key, blobs in found.items()}


def _held(blobs: list[str]) -> list[str]:
    """A parameter server has none."""
    return [blob for blob in blobs if current().has_blob(blob) and is_array(current().read(blob))]


def _zero(blobs: list[str]) -> None:
    for blob in _held(blobs):
        current().store(blob, np.zeros(current().read(blob).shape))


def _summed(model: Any) -> Iterator[tuple[str, Array, _Reading, list[str]]]:
    for (name, kind), blobs in _measures(model).items():
        shape, reading = _KINDS[kind]
        totals = sum(map(current().fetch_blob, _held(blobs)), np.zeros(shape))
        current_job().channel(SCRIPT_CHANNEL).allreduce(f"the measure '{name}'", totals)
        yield name, totals, reading, blobs


def collect(model: Any, *, reset: bool = True) -> dict[str, float]:
    """Each measure of a model or a net by its name, over the examples since the last reset. All ranks must call it.

    A measure is NaN if a logit was, or if there were no examples; an AUC also if all had the same label.
    """
    if not (measures := list(_summed(model))):
        raise NetError("the model has no measure: add one with brew.auc or brew.log_loss")
    for name, totals, _, _ in measures:
        if wrong := int(totals[-1].sum()):
            raise NetError(f"the measure '{name}' has met {wrong:,} labels that are not between 0 and 1")
    if reset:
        _zero([blob for *_, blobs in measures for blob in blobs])
    return {name: reading(totals) for name, totals, reading, _ in measures}


def pool(model: Any) -> None:
    """Moves all totals to the first device of rank 0, so that a checkpoint suits any number of ranks."""
    for _, totals, _, blobs in _summed(model):
        _zero(blobs)
        if rank() == 0:
            for blob in _held(blobs[:1]):
                current().store(blob, totals)


def drop_copies(model: Any) -> None:
    """After a restore, which has given the pooled totals to other devices and ranks too."""
    for blobs in _measures(model).values():
        _zero(blobs[1:] if rank() == 0 else blobs)
