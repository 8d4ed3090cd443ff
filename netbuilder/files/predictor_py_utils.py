"""Reads and fills in the parts of a MetaNetDef. A getter returns None for a key that is not there."""

from collections.abc import Iterable
from typing import Any

from netbuilder.control_flow.steps import Plan
from netbuilder.graph.net import Net
from operators.core.nets import find_argument, put_argument
from operators.proto.caffe2_pb2 import Argument, NetDef, PlanDef
from workspace.graph.protos import as_proto

__all__ = [
    "AddBlobs",
    "AddModelIdArg",
    "AddNet",
    "AddPlan",
    "GetApplicationSpecificInfo",
    "GetArgumentByName",
    "GetBlobs",
    "GetBlobsByTypePrefix",
    "GetBlobsOrder",
    "GetNet",
    "GetNetOriginal",
    "GetPlan",
    "GetPlanOriginal",
    "ReplaceBlobs",
    "SetAOTConfig",
    "SetBlobsOrder",
    "SetPreLoadBlobs",
    "SetRequestOnlyEmbeddings",
    "SetTensorBoundShapes",
    "get_comp_name",
]


def _value(entries: Iterable[Any], key: str) -> Any:
    return next((entry.value for entry in entries if entry.key == key), None)


def get_comp_name(string: str, name: str) -> str:
    return f"{string}_{name}" if name else string


def GetNet(meta_net_def: Any, key: str) -> NetDef | None:
    return _value(meta_net_def.nets, key)


def GetPlan(meta_net_def: Any, key: str) -> PlanDef | None:
    return _value(meta_net_def.plans, key)


GetNetOriginal, GetPlanOriginal = GetNet, GetPlan


def GetBlobs(meta_net_def: Any, key: str) -> Any:
    """The names under a key; none if it is not there."""
    names = _value(meta_net_def.blobs, key)
    return [] if names is None else names


def GetBlobsByTypePrefix(meta_net_def: Any, blob_type_prefix: str) -> list[str]:
    lists = (entry.value for entry in meta_net_def.blobs if entry.key.startswith(blob_type_prefix))
    return list(dict.fromkeys(name for names in lists for name in names))


def GetApplicationSpecificInfo(meta_net_def: Any, key: str) -> str | None:
    return _value(meta_net_def.applicationSpecificInfo, key)


def AddBlobs(meta_net_def: Any, blob_name: str, blob_def: Iterable[Any]) -> None:
    if _value(meta_net_def.blobs, blob_name) is None:
        meta_net_def.blobs.add(key=blob_name)
    GetBlobs(meta_net_def, blob_name).extend(map(str, blob_def))


def ReplaceBlobs(meta_net_def: Any, blob_name: str, blob_def: Iterable[Any]) -> None:
    names = list(blob_def)
    del GetBlobs(meta_net_def, blob_name)[:]
    AddBlobs(meta_net_def, blob_name, names)


def AddNet(meta_net_def: Any, net_name: str, net_def: Net | NetDef) -> None:
    meta_net_def.nets.add(key=net_name, value=as_proto(net_def, NetDef))


def AddPlan(meta_net_def: Any, plan_name: str, plan_def: Plan | PlanDef) -> None:
    meta_net_def.plans.add(key=plan_name, value=as_proto(plan_def, PlanDef))


def GetBlobsOrder(meta_net_def: Any) -> Any:
    return meta_net_def.blobsOrder


def SetBlobsOrder(meta_net_def: Any, blobs_order: Iterable[Any]) -> None:
    meta_net_def.blobsOrder.extend(map(str, blobs_order))


def SetPreLoadBlobs(meta_net_def: Any, pre_load_blobs: Iterable[Any]) -> None:
    meta_net_def.preLoadBlobs.extend(map(str, pre_load_blobs))


def SetRequestOnlyEmbeddings(meta_net_def: Any, request_only_embeddings: Iterable[Any]) -> None:
    meta_net_def.requestOnlyEmbeddings.extend(map(str, request_only_embeddings))


def SetTensorBoundShapes(meta_net_def: Any, tensor_bound_shapes: Any) -> None:
    meta_net_def.tensorBoundShapes.CopyFrom(tensor_bound_shapes)


def SetAOTConfig(meta_net_def: Any, aot_config: Any) -> None:
    meta_net_def.aotConfig.CopyFrom(aot_config)


def GetArgumentByName(net_def: NetDef, arg_name: str) -> Argument | None:
    return find_argument(net_def, arg_name)


def AddModelIdArg(meta_net_def: Any, net_def: NetDef) -> None:
    """Copies the model's id, if it has one, into the net's argument `model_id`."""
    if meta_net_def.modelInfo.HasField("modelId"):
        put_argument(net_def, "model_id", int(meta_net_def.modelInfo.modelId))
