"""Builds a model for every device of every rank."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from netbuilder.distributed import building
from netbuilder.distributed.batch_norm import combine_backward
from netbuilder.distributed.block_updates import Filter, add_block_nets
from netbuilder.distributed.building import Builder, ForwardBuilder
from netbuilder.distributed.gradient_exchange import exchange_gradients
from netbuilder.distributed.ownership import keep_own_share
from netbuilder.distributed.replicas import without_device
from netbuilder.distributed.row_splitting import split_tables
from netbuilder.distributed.row_state import split_state
from netbuilder.distributed.sharding import shard_tables
from netbuilder.distributed.syncing import starting_state, sync_ops
from netbuilder.graph.editing import append_ops, ops_of, set_ops
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError


def _refuse(condition: object, problem: str) -> None:
    if condition:
        raise NetError(problem)


def Parallelize(
    model_helper_obj: ModelHelper,
    input_builder_fun: Builder | None,
    forward_pass_builder_fun: ForwardBuilder,
    param_update_builder_fun: Builder | None = None,
    optimizer_builder_fun: Builder | None = None,
    post_sync_builder_fun: Builder | None = None,
    pre_grad_net_transformer_fun: Builder | None = None,
    net_transformer_fun: Callable[[ModelHelper, int, str, int], Any] | None = None,
    devices: Sequence[int] | None = None,
    rendezvous: Mapping[str, Any] | None = None,
    net_type: str = "dag",
    broadcast_computed_params: bool = True,
    optimize_gradient_memory: bool = False,
    dynamic_memory_management: bool = False,
    blobs_to_keep: Sequence[Any] | None = None,
    use_nccl: bool = False,
    max_concurrent_distributed_ops: int = 16,
    cpu_device: bool = False,
    ideep: bool = False,
    num_threads_per_device: int = 4,
    shared_model: bool = False,
    combine_spatial_bn: bool = False,
    barrier_net_timeout_sec: float | None = None,
    *,
    shard_embeddings: bool | Literal["rows"] = False,
    split_above: int = 1 << 18,
) -> None:
    """Builds one replica under `gpu_<n>/` or `cpu_<n>/` for each device, and sums their gradients.

    `forward_pass_builder_fun(model, loss_scale)` returns its losses, which it scales by `loss_scale`. The updates come
    from `optimizer_builder_fun(model)`, called once, or `param_update_builder_fun(model)`, called for each device;
    with neither, the model only runs forward. With `broadcast_computed_params`, every step copies the first replica's
    running statistics to the others. Only the first axis of a Gather's ids may differ among the ranks.

    With `shard_embeddings=True`, each table lives on one rank. With "rows", a table of more than `split_above` numbers
    is split by rows over all ranks, and the others are replicated.

    A table is a parameter that only Gather or SparseLengthsSum, Mean, Max or WeightedSum reads. A seeded fill of a
    split one gives one process's numbers, by drawing the earlier rows too.
    """
    model, on_cpu = model_helper_obj, cpu_device or ideep
    _refuse(param_update_builder_fun and optimizer_builder_fun, "give an optimizer or an update builder, not both")
    _refuse(shared_model and not on_cpu, "shared_model works only on the CPU")
    _refuse(optimize_gradient_memory and dynamic_memory_management, "choose one way of saving memory, not both")
    _refuse(shard_embeddings not in (None, False, True, "rows"), "shard_embeddings must be False, True or 'rows'")
    replicas = building.begin(model, devices, on_cpu, rendezvous, use_nccl, barrier_net_timeout_sec)
    building.set_type(model.net, net_type, replicas, num_threads_per_device)
    building.add_forward(model, replicas, input_builder_fun, forward_pass_builder_fun, combine_spatial_bn)
    if shared_model:
        building.share_parameters(model, replicas)
    if pre_grad_net_transformer_fun:
        pre_grad_net_transformer_fun(model)
    if shard_embeddings == "rows":
        split_tables(model, replicas, split_above)
    elif shard_embeddings:
        shard_tables(model, replicas)
    if trains := bool(param_update_builder_fun or optimizer_builder_fun):
        building.add_backward(model, replicas)
        set_ops(model.net, combine_backward(ops_of(model.net), replicas))
    if net_transformer_fun:
        net_transformer_fun(model, len(replicas.devices), replicas.kind, replicas.device_type)
    if trains:
        exchange_gradients(model, replicas)
    first_update, gradients = len(model.net.Proto().op), dict(model.param_to_grad)
    if trains:
        if broadcast_computed_params:
            append_ops(model.net, sync_ops(model, replicas, replicas.groups(model.GetComputedParams("")), bucket=True))
        building.for_each_device(model, replicas, param_update_builder_fun)
        model._optimizer = optimizer_builder_fun and optimizer_builder_fun(model)
    split_state(model, replicas, first_update, gradients)
    keep_own_share(model, replicas)
    append_ops(model.param_init_net, sync_ops(model, replicas, starting_state(model, replicas)))
    building.for_each_device(model, replicas, post_sync_builder_fun)
    if optimize_gradient_memory:
        building.share_gradient_memory(model, replicas)
    if dynamic_memory_management:
        building.free_when_used(model, replicas, blobs_to_keep or ())


def Parallelize_BMUF(
    model_helper_obj: ModelHelper,
    input_builder_fun: Builder | None,
    forward_pass_builder_fun: ForwardBuilder,
    param_update_builder_fun: Builder,
    block_learning_rate: float = 1.0,
    block_momentum: float | None = None,
    devices: Sequence[int] | None = None,
    rendezvous: Mapping[str, Any] | None = None,
    net_type: str = "dag",
    master_device: int | None = None,
    use_nccl: bool = False,
    nesterov: bool = False,
    optimize_gradient_memory: bool = False,
    reset_momentum_sgd: bool = False,
    warmup_iterations: int | None = None,
    max_concurrent_distributed_ops: int = 4,
    add_blobs_to_sync: Sequence[Any] | None = None,
    num_threads_per_device: int = 4,
    cpu_device: bool = False,
    barrier_net_timeout_sec: float | None = None,
) -> None:
    """Replicas that exchange no gradients. After each `RunNet`, their mean moves a global model, with momentum."""
    model = model_helper_obj
    replicas = building.begin(model, devices, cpu_device, rendezvous, use_nccl, barrier_net_timeout_sec)
    _refuse(master_device not in (None, *replicas.devices), f"master_device={master_device} is not among the devices")
    replicas.devices.sort(key=lambda device: device != master_device)
    building.set_type(model.net, net_type, replicas, num_threads_per_device)
    building.add_forward(model, replicas, input_builder_fun, forward_pass_builder_fun, combine_bn=False)
    building.add_backward(model, replicas)
    building.for_each_device(model, replicas, param_update_builder_fun)
    append_ops(model.param_init_net, sync_ops(model, replicas, starting_state(model, replicas)))
    momentum = 1 - 1 / replicas.count if block_momentum is None else block_momentum
    rule = Filter(float(block_learning_rate), float(momentum), bool(nesterov))
    also_synced = [replicas.prefixes[0] + without_device(blob) for blob in add_blobs_to_sync or ()]
    add_block_nets(model, replicas, rule, also_synced, reset_momentum_sgd, warmup_iterations)
    if optimize_gradient_memory:
        building.share_gradient_memory(model, replicas)
