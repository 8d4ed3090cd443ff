"""Nets, operators, scopes and gradients, under the names of `caffe2.python.core`."""

import workspace
from netbuilder.control_flow.steps import (
    ExecutionStep,
    Plan,
    execution_step,
    scoped_execution_step,
    to_execution_step,
)
from netbuilder.graph.analysis import InferBlobDevices, get_ssa, get_undefined_blobs
from netbuilder.graph.autodiff.gradient_registry import GradientRegistry
from netbuilder.graph.cloning import clone_and_bind_net
from netbuilder.graph.device_copies import (
    InferOpBlobDevices,
    InferOpBlobDevicesAsDict,
    InjectCrossDeviceCopies,
    InjectDeviceCopiesAmongNets,
)
from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import (
    CreateOperator,
    CreatePythonOperator,
    DataType,
    DeviceOption,
    IsGPUDeviceType,
    IsOperator,
    IsOperatorWithEngine,
    device_equal,
    device_option_equal,
)
from netbuilder.graph.references import BlobReference, ScopedBlobReference, ScopedName
from netbuilder.graph.references import as_list as output_to_list
from operators.core.gradient import GradientSlice
from operators.proto import caffe2_pb2
from workspace import C, GlobalInit, scope
from workspace.graph.engine_preferences import SetEnginePref, SetGlobalEnginePref, SetOpEnginePref, SetPerOpEnginePref
from workspace.graph.protos import GetNetName as get_net_name
from workspace.scope import DeviceScope, NameScope

__all__ = [
    "BlobReference",
    "C",
    "CreateOperator",
    "CreatePythonOperator",
    "DataType",
    "DeviceOption",
    "DeviceScope",
    "ExecutionStep",
    "GlobalInit",
    "GradientRegistry",
    "GradientSlice",
    "InferBlobDevices",
    "InferOpBlobDevices",
    "InferOpBlobDevicesAsDict",
    "InjectCrossDeviceCopies",
    "InjectDeviceCopiesAmongNets",
    "IsGPUDeviceType",
    "IsOperator",
    "IsOperatorWithEngine",
    "NameScope",
    "Net",
    "Plan",
    "ScopedBlobReference",
    "ScopedName",
    "SetEnginePref",
    "SetGlobalEnginePref",
    "SetOpEnginePref",
    "SetPerOpEnginePref",
    "caffe2_pb2",
    "clone_and_bind_net",
    "device_equal",
    "device_option_equal",
    "execution_step",
    "get_net_name",
    "get_ssa",
    "get_undefined_blobs",
    "output_to_list",
    "scope",
    "scoped_execution_step",
    "to_execution_step",
    "workspace",
]
