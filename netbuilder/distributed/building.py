"""The steps by which a model is built once for each device."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from netbuilder.distributed.batch_norm import combine_forward
from netbuilder.distributed.replicas import WORLD, Replicas, attach, choose_devices
from netbuilder.graph import cloning
from netbuilder.graph.editing import append_ops, ops_of, set_ops
from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobReference, as_list
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.tools.memory import memonger
from operators.core import threads
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.core.nets import make_op
from workspace.scope import CurrentNameScope

Builder = Callable[[ModelHelper], Any]
ForwardBuilder = Callable[[ModelHelper, float], Any]


def begin(
    model: ModelHelper,
    devices: Sequence[int] | None,
    on_cpu: bool,
    rendezvous: Mapping[str, Any] | None,
    use_nccl: bool,
    timeout: float | None,
) -> Replicas:
    """Chooses the devices, and has the init net join the other ranks."""
    if CurrentNameScope():
        raise NetError(f"a model cannot be parallelized inside the name scope '{CurrentNameScope()}'")
    if rendezvous is not None and not {"num_shards", "shard_id"} <= set(rendezvous):
        raise NetError("a rendezvous needs 'num_shards' and 'shard_id': use netbuilder.distributed.rendezvous()")
    ranks, rank = (1, 0) if rendezvous is None else (int(rendezvous["num_shards"]), int(rendezvous["shard_id"]))
    replicas = Replicas(choose_devices(devices, on_cpu, ranks), on_cpu, ranks, rank, use_nccl)
    attach(model, replicas)
    if ranks > 1:
        timeout_ms = timeout and max(1, round(1000 * timeout))
        join = make_op("CreateCommonWorld", [], [WORLD], size=ranks, rank=rank, timeout_ms=timeout_ms)
        append_ops(model.param_init_net, [join])
    return replicas


def set_type(net: Net, net_type: str, replicas: Replicas, threads_per_device: int) -> None:
    workers = min(threads_per_device * len(replicas.devices), threads.count())  # a rank keeps to its share of the cores
    net.Proto().type, net.Proto().num_workers = net_type, workers


def for_each_device(model: ModelHelper, replicas: Replicas, build: Builder | None) -> None:
    if build is not None:
        for device in replicas.devices:
            with replicas.scope(device):
                build(model)


def add_forward(
    model: ModelHelper, replicas: Replicas, add_input: Builder | None, add_layers: ForwardBuilder, combine_bn: bool
) -> None:
    edges = [len(model.net.Proto().op)]
    for device in replicas.devices:
        with replicas.scope(device):
            if add_input is not None:
                add_input(model)
            replicas.losses[device] = as_list(add_layers(model, 1.0 / replicas.count))
        edges.append(len(model.net.Proto().op))
    if combine_bn and replicas.count > 1:
        ops = ops_of(model.net)
        passes = [ops[start:end] for start, end in itertools.pairwise(edges)]
        set_ops(model.net, [*ops[: edges[0]], *combine_forward(passes, replicas)])


def share_parameters(model: ModelHelper, replicas: Replicas) -> None:
    """All devices read the first one's trained parameters, and the others' are never made."""
    names = {other: first for first, *others in replicas.groups(model.params) for other in others}
    set_ops(model.net, list(cloning.clone(model.net.Proto(), "", names).op))
    set_ops(model.param_init_net, [op for op in ops_of(model.param_init_net) if not names.keys() & set(op.output)])
    forget_parameters(model, set(names))


def forget_parameters(model: ModelHelper, names: set[str]) -> None:
    for listed in model.params, model.weights, model.biases:
        listed[:] = [param for param in listed if str(param) not in names]
    for name in names:
        model.param_to_grad.pop(name, None)


def add_backward(model: ModelHelper, replicas: Replicas) -> None:
    seeds: dict[Any, Any] = {}
    for device, losses in replicas.losses.items():
        if not losses or not all(isinstance(loss, BlobReference) for loss in losses):
            raise NetError(f"forward_pass_builder_fun must return a list of its losses' references, not {losses}")
        with replicas.scope(device):
            seeds |= {
                loss: model.net.ConstantFill(loss, loss + "_grad", value=1.0, dtype_of_input=1) for loss in losses
            }
    model.AddGradientOperators(seeds)


def _kept_blobs(model: ModelHelper, replicas: Replicas) -> tuple[list[Any], list[Any]]:
    """The losses, and the parameters' gradients."""
    slices = (grad if isinstance(grad, GradientSlice) else [grad] for grad in model.param_to_grad.values())
    return [loss for losses in replicas.losses.values() for loss in losses], [blob for each in slices for blob in each]


def share_gradient_memory(
    model: ModelHelper,
    replicas: Replicas,
    shapes: Mapping[Any, Sequence[int]] | None = None,
    excluded: Sequence[Any] = (),
    activations: bool = False,
) -> None:
    for prefix in replicas.prefixes:
        kept = [name for blob in excluded for name in (str(blob), prefix + str(blob))]
        scoped = {prefix + str(name): shape for name, shape in (shapes or {}).items()}
        shared = memonger.share_grad_blobs(model.net, *_kept_blobs(model, replicas), prefix, kept, activations, scoped)
        set_ops(model.net, list(shared.op))


def free_when_used(model: ModelHelper, replicas: Replicas, kept: Sequence[Any]) -> None:
    losses, gradients = _kept_blobs(model, replicas)
    named = [prefix + str(blob) for blob in kept for prefix in ("", *replicas.prefixes)]
    set_ops(model.net, list(memonger.release_blobs_when_used(model.net, [*losses, *gradients, *named]).op))
