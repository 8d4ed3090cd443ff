"""Data-parallel training under Caffe2's names: see docs/distributed.md."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import workspace
from netbuilder.distributed.building import share_gradient_memory
from netbuilder.distributed.parallelize import Parallelize, Parallelize_BMUF
from netbuilder.distributed.replicas import WORLD, Replicas, replicas_of, without_device
from netbuilder.distributed.syncing import copy_to_devices, first_replica, sync_ops
from netbuilder.graph.editing import append_ops
from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference, as_list
from netbuilder.modeling import predictor_net
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.core.nets import make_op, nested
from operators.proto import caffe2_pb2
from operators.proto.caffe2_pb2 import DeviceOption
from workspace.scope import CurrentDeviceScope

__all__ = [
    "AddBlobSync",
    "AddDistributedBlobSync",
    "ConvertNetForDevice",
    "CreateNet",
    "ExtractPredictorNet",
    "FinalizeAfterCheckpoint",
    "GetCheckpointParams",
    "GetLearningRateBlobNames",
    "OptimizeGradientMemory",
    "Parallelize",
    "Parallelize_BMUF",
    "Parallelize_CPU",
    "Parallelize_CPU_BMUF",
    "Parallelize_GPU",
    "Parallelize_GPU_BMUF",
    "Parallelize_iDeep",
    "RunInitNet",
    "RunNet",
    "RunWarmup",
    "Synchronize",
    "stripBlobName",
]


def Parallelize_GPU(*args: Any, **kwargs: Any) -> None:
    Parallelize(*args, **{**kwargs, "cpu_device": False})


def Parallelize_CPU(*args: Any, **kwargs: Any) -> None:
    Parallelize(*args, **{**kwargs, "cpu_device": True})


def Parallelize_iDeep(*args: Any, **kwargs: Any) -> None:
    """As Parallelize_CPU: there is one kind of CPU device here."""
    Parallelize_CPU(*args, **kwargs)


def Parallelize_GPU_BMUF(*args: Any, **kwargs: Any) -> None:
    Parallelize_BMUF(*args, **{**kwargs, "cpu_device": False})


def Parallelize_CPU_BMUF(*args: Any, **kwargs: Any) -> None:
    Parallelize_BMUF(*args, **{**kwargs, "cpu_device": True})


def RunInitNet(model: ModelHelper) -> None:
    """Fills the parameters, makes every replica's equal to the first one's on rank 0, and creates the nets."""
    for net in model.param_init_net, *replicas_of(model).init_nets:
        workspace.RunNetOnce(net)
    CreateNet(model, overwrite=True)


def CreateNet(model: ModelHelper, overwrite: bool = False) -> None:
    """The inputs may be fed later."""
    for net in filter(None, (model.net, replicas_of(model).block_net)):
        workspace.CreateNet(net, overwrite, input_blobs=net.external_inputs)


def RunNet(model: ModelHelper, num_iterations: int) -> None:
    """Trains for some steps. Under BMUF they are one block, at whose end the replicas meet."""
    workspace.RunNet(model.net, num_iterations)
    if block_net := replicas_of(model).block_net:
        workspace.RunNet(block_net)


def RunWarmup(model: ModelHelper) -> None:
    """Under BMUF, trains for `warmup_iterations` steps, and restarts every replica from the first."""
    if (warmup := replicas_of(model).warmup) is None:
        raise NetError(f"model '{model.name}' has no warm-up: give Parallelize_BMUF warmup_iterations")
    workspace.RunNet(model.net, warmup[0])
    workspace.RunNetOnce(warmup[1])


def Synchronize(model: ModelHelper, timeout_sec: float | None = None) -> None:
    """Waits for every rank, by default for as long as any collective does."""
    if replicas_of(model).ranks > 1:
        timeout_ms = timeout_sec and max(1, round(1000 * timeout_sec))
        workspace.RunOperatorOnce(make_op("Barrier", [WORLD], [], timeout_ms=timeout_ms))


def GetCheckpointParams(model: ModelHelper) -> set[BlobReference]:
    """What a checkpoint needs: the first device's parameters and state, and the counters."""
    return set(map(BlobReference, first_replica(model, replicas_of(model))))


def _on_first_device(replicas: Replicas, blobs: Iterable[BlobLike], unscoped: Iterable[str] = ()) -> list[str]:
    plain = set(unscoped)
    return [str(blob) if str(blob) in plain else replicas.prefixes[0] + without_device(blob) for blob in blobs]


def FinalizeAfterCheckpoint(
    model: ModelHelper, blobs: Iterable[BlobLike] | None = None, cpu_mode: bool = False
) -> None:
    """Gives every replica the values that the first device of rank 0 has loaded: of `blobs`, or of a checkpoint."""
    replicas = replicas_of(model)
    saved = first_replica(model, replicas)
    names = saved if blobs is None else sorted(set(_on_first_device(replicas, blobs, saved)))
    if replicas.ranks > 1:
        workspace.RunOperatorsOnce(sync_ops(model, replicas, [[name] for name in names], devices=False))
    copy_to_devices(model, replicas, names)


def GetLearningRateBlobNames(model: ModelHelper) -> list[str]:
    """The blobs that hold the rate: one for the CPU's replicas together, or one for each GPU."""
    ops, scheduled = model.net.Proto().op, "_scheduled"
    written = (each.output[0] for op in ops for each in nested(op) if each.type == "LearningRate")
    return list(dict.fromkeys(name.removesuffix(scheduled) for name in written))


def AddBlobSync(model: ModelHelper, blobs: Sequence[BlobLike], net: Net | None = None) -> None:
    """Adds operators that give every replica the values that these blobs have on the first device of rank 0."""
    replicas = replicas_of(model)
    groups = map(replicas.copies_of, _on_first_device(replicas, blobs))
    append_ops(net or model.net, sync_ops(model, replicas, groups, bucket=True))


def AddDistributedBlobSync(model: ModelHelper, blobs: Sequence[BlobLike]) -> None:
    """Has the init net give every rank the values that these blobs, by their full names, have on rank 0."""
    append_ops(model.param_init_net, sync_ops(model, replicas_of(model), [[str(blob)] for blob in blobs]))


def OptimizeGradientMemory(
    model: ModelHelper,
    input_shapes: Mapping[Any, Sequence[int]] | None,
    excluded_blobs: Iterable[BlobLike] | None,
    recycle_activations: bool,
) -> None:
    """Lets each device's gradients, and if asked its activations, share blobs. Those excluded keep their own."""
    share_gradient_memory(model, replicas_of(model), input_shapes, list(excluded_blobs or ()), recycle_activations)


def ExtractPredictorNet(
    model: ModelHelper, inputs: Iterable[BlobLike], outputs: Iterable[BlobLike], device: DeviceOption | None
) -> tuple[Net, list[str]]:
    """The first device's net from `inputs` to `outputs`, which lose their scope; and the parameters that it reads."""
    replicas = replicas_of(model)
    if replicas.sharded:
        raise NetError(
            "no rank has all of a sharded model: restore its checkpoint in one process, and extract it there"
        )
    scoped = [_on_first_device(replicas, as_list(blobs)) for blobs in (inputs, outputs)]
    renames = {name: without_device(name) for names in scoped for name in names}
    return predictor_net.ExtractPredictorNet(model.net.Proto(), scoped[0], scoped[1], device, renames)


def ConvertNetForDevice(net: Net, device: DeviceOption | None = None) -> Net:
    """A copy of a net under a device's name scope and on that device, by default the current one."""
    if (device := device or CurrentDeviceScope()) is None:
        raise NetError("ConvertNetForDevice needs a device: pass one, or call it from a builder function")
    prefix = f"{'gpu' if device.device_type == caffe2_pb2.CUDA else 'cpu'}_{device.device_id}/"
    names = {name for op in net.Proto().op for each in nested(op) for name in (*each.input, *each.output)}
    converted = net.Clone(net.Name(), {name: prefix + name for name in names | net.UsedBlobNames()})
    for each in (each for op in converted.Proto().op for each in nested(op)):
        each.device_option.CopyFrom(device)
    return converted


def stripBlobName(param: BlobLike | GradientSlice) -> str:
    """A blob's name without its device's scope."""
    return ":".join(map(without_device, param)) if isinstance(param, GradientSlice) else without_device(param)
