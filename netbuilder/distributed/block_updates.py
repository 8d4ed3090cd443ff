"""Blockwise model-update filtering (Chen and Huo, 2016): replicas train alone, then move together with momentum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from netbuilder.distributed.replicas import Replicas
from netbuilder.distributed.syncing import sync_ops
from netbuilder.graph.editing import set_ops
from netbuilder.graph.net import Net
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.nets import make_op
from operators.proto.caffe2_pb2 import OperatorDef


@dataclass(frozen=True)
class Filter:
    """`<param>_g` is the global model, `<param>_v` its velocity, and `<param>_prev` the velocity before."""

    rate: float
    momentum: float
    nesterov: bool

    def start(self, param: str, device: Any) -> Iterator[OperatorDef]:
        yield make_op("Copy", [param], [param + "_g"], device)
        for state in ["_v", "_prev"][: 1 + self.nesterov]:
            yield make_op("ConstantFill", [param], [param + state], device, value=0.0, dtype_of_input=1)

    def step(self, param: str, count: int, device: Any) -> Iterator[OperatorDef]:
        """`param` holds the sum of `count` replicas, and is left holding the new global model."""
        model, velocity, before = param + "_g", param + "_v", param + "_prev"
        yield make_op("Scale", [param], [param], device, scale=1.0 / count)
        yield make_op("Sub", [param, model], [param], device)
        yield make_op("Scale", [param], [param], device, scale=self.rate)
        yield make_op("Scale", [velocity], [velocity], device, scale=self.momentum)
        yield make_op("Add", [velocity, param], [velocity], device)
        yield make_op("Add", [model, velocity], [model], device)
        if self.nesterov:
            yield make_op("Sub", [velocity, before], [before], device)
            yield make_op("Scale", [before], [before], device, scale=self.momentum)
            yield make_op("Sub", [model, before], [model], device)
            yield make_op("Copy", [velocity], [before], device)
        yield make_op("Copy", [model], [param], device)


def _net(name: str, ops: Sequence[OperatorDef]) -> Net:
    set_ops(net := Net(name), ops)
    return net


def _forget_momentum(model: ModelHelper) -> Iterator[OperatorDef]:
    for op in model.net.Proto().op:
        if op.type.endswith("MomentumSGDUpdate"):
            yield make_op("ConstantFill", op.input[1:2], op.input[1:2], op.device_option, value=0.0, dtype_of_input=1)


def add_block_nets(
    model: ModelHelper,
    replicas: Replicas,
    rule: Filter,
    also_synced: Sequence[Any],
    reset_momentum: bool,
    warmup_iterations: int | None,
) -> None:
    groups, home = replicas.groups(model.params), replicas.options[0]
    starts = [op for first, *_ in groups for op in rule.start(first, home)]
    replicas.init_nets.append(_net("global_model_init", starts))
    ops = [op for copies in groups for op in replicas.sum_everywhere(copies)]
    for copies in groups:
        ops += [*rule.step(copies[0], replicas.count, home), *replicas.spread(copies)]
    ops += sync_ops(model, replicas, [replicas.copies_of(name) for name in also_synced], bucket=True)
    replicas.block_net = _net("global_model", [*ops, *(_forget_momentum(model) if reset_momentum else ())])
    if warmup_iterations is not None:
        restarts = [make_op("Copy", [first], [first + "_g"], home) for first, *_ in groups]
        replicas.warmup = warmup_iterations, _net("warmup-broadcast", [*sync_ops(model, replicas, groups), *restarts])
