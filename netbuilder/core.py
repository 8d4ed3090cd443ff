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
)
from netbuilder.graph.references import BlobReference, ScopedBlobReference, ScopedName
from operators.core.gradient import GradientSlice
from operators.proto import caffe2_pb2
from workspace import C, GlobalInit, scope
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
    "caffe2_pb2",
    "clone_and_bind_net",
    "execution_step",
    "get_ssa",
    "get_undefined_blobs",
    "scope",
    "scoped_execution_step",
    "to_execution_step",
    "workspace",
]
