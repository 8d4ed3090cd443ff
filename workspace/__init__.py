"""Named blobs, and the nets that run over them."""

from typing import TYPE_CHECKING

import _netbuilder_guard  # noqa: F401
from operators.core.int8 import Int8Tensor
from operators.proto import caffe2_pb2
from workspace import C
from workspace.api import (
    Blobs,
    CreateBlob,
    CreateNet,
    DeserializeBlob,
    FeedBlob,
    FetchBlob,
    FetchBlobs,
    FetchInt8Blob,
    FetchInt8BlobRealVal,
    GetBlobSizeBytes,
    GlobalInit,
    HasBlob,
    InferShapesAndTypes,
    Nets,
    RegisteredOperators,
    RunNet,
    RunNetOnce,
    RunOperatorMultiple,
    RunOperatorOnce,
    RunOperatorsOnce,
    RunPlan,
    RunPlanInBackground,
    SerializeBlob,
    blobs,
)
from workspace.benchmark import BenchmarkNet
from workspace.current import CurrentWorkspace, ResetWorkspace, RootFolder, SwitchWorkspace, WorkspaceGuard, Workspaces
from workspace.devices.gpus import (
    GetCUDAVersion,
    GetCuDNNVersion,
    GetDeviceProperties,
    GetGpuPeerAccessPattern,
    GpuDeviceType,
    NumGpuDevices,
)
from workspace.devices.gpus import NumGpuDevices as NumCudaDevices
from workspace.devices.gpus import build_flag as _build_flag
from workspace.diagnostics.nan_check import stop_at_nan
from workspace.graph.protos import GetNetName, StringifyProto
from workspace.graph.protos import GetNetName as StringifyNetName
from workspace.graph.protos import blob_name as StringifyBlobName
from workspace.immediate import (
    FeedImmediate,
    FetchImmediate,
    ImmediateBlobs,
    IsImmediate,
    RunOperatorImmediate,
    StartImmediate,
    StopImmediate,
)
from workspace.predictor import Predictor
from workspace.scope import CurrentNameScope as GetNameScope
from workspace.settings import engine
from workspace.store import Workspace

__all__ = [
    "BenchmarkNet",
    "Blobs",
    "C",
    "CreateBlob",
    "CreateNet",
    "CurrentWorkspace",
    "DeserializeBlob",
    "FeedBlob",
    "FeedImmediate",
    "FetchBlob",
    "FetchBlobs",
    "FetchImmediate",
    "FetchInt8Blob",
    "FetchInt8BlobRealVal",
    "GetBlobSizeBytes",
    "GetCUDAVersion",
    "GetCuDNNVersion",
    "GetDeviceProperties",
    "GetGpuPeerAccessPattern",
    "GetNameScope",
    "GetNetName",
    "GlobalInit",
    "GpuDeviceType",
    "HasBlob",
    "ImmediateBlobs",
    "InferShapesAndTypes",
    "Int8Tensor",
    "IsImmediate",
    "Nets",
    "NumCudaDevices",
    "NumGpuDevices",
    "Predictor",
    "RegisteredOperators",
    "ResetWorkspace",
    "RootFolder",
    "RunNet",
    "RunNetOnce",
    "RunOperatorImmediate",
    "RunOperatorMultiple",
    "RunOperatorOnce",
    "RunOperatorsOnce",
    "RunPlan",
    "RunPlanInBackground",
    "SerializeBlob",
    "StartImmediate",
    "StopImmediate",
    "StringifyBlobName",
    "StringifyNetName",
    "StringifyProto",
    "SwitchWorkspace",
    "Workspace",
    "WorkspaceGuard",
    "Workspaces",
    "blobs",
    "caffe2_pb2",
    "engine",
    "has_cuda_support",
    "has_gpu_support",
    "has_hip_support",
    "stop_at_nan",
]

has_hip_support = False


if TYPE_CHECKING:
    has_cuda_support: bool
    has_gpu_support: bool
else:

    def __getattr__(name: str) -> bool:
        return _build_flag(__name__, name)
