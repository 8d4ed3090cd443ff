"""Runs ONNX models, and turns them into nets: see docs/onnx.md."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, Device, DeviceType

from netbuilder.onnx.importing import support
from netbuilder.onnx.importing.collecting import collecting_rows
from netbuilder.onnx.importing.element_types import declared_dtype, elem_type_of
from netbuilder.onnx.importing.loading import ModelSource, load_model
from netbuilder.onnx.importing.prepared import Caffe2Rep
from netbuilder.onnx.importing.translator import Translation
from operators import Array, BadInput, NetError
from operators.core.errors import nearest
from operators.proto import caffe2_pb2
from operators.proto.caffe2_pb2 import DeviceOption, NetDef
from workspace.devices.gpus import NumGpuDevices

__all__ = [
    "Caffe2Backend",
    "Caffe2Rep",
    "get_device_option",
    "is_compatible",
    "onnx_graph_to_caffe2_net",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
    "unsupported_operators",
]


def _device_option(device: str) -> DeviceOption:
    if not (match := re.fullmatch(r"(CPU|CUDA)(?::(\d+))?", device)):
        raise NetError(f"the device is '{device}', but must be CPU, CUDA or CUDA:<number>")
    if match[1] == "CPU":
        return DeviceOption(device_type=caffe2_pb2.CPU)
    return DeviceOption(device_type=caffe2_pb2.CUDA, device_id=int(match[2] or 0))


def get_device_option(device: Device) -> DeviceOption:
    return _device_option("CPU" if device.type == DeviceType.CPU else f"CUDA:{device.device_id}")


def _replacements(graph: onnx.GraphProto, given: Mapping[str, Any]) -> dict[str, Array]:
    tensors, arrays = {tensor.name: tensor for tensor in graph.initializer}, {}
    for name, value in given.items():
        if name not in tensors:
            raise BadInput(f"raw_values_dict names '{name}', which is no initializer.{nearest(name, tensors)}")
        dtype = declared_dtype(tensors[name].data_type)
        try:
            is_raw = isinstance(value, bytes)
            arrays[name] = np.frombuffer(value, dtype).reshape(tensors[name].dims) if is_raw else np.array(value, dtype)
        except ValueError:
            raise BadInput(f"raw_values_dict gives '{name}' no {dtype}{list(tensors[name].dims)}") from None
    return arrays


def _translate(source: ModelSource, device: str, replaced: Mapping[str, Any] | None = None) -> Translation:
    option, is_path = _device_option(device), isinstance(source, (str, os.PathLike))
    model = load_model(source) if is_path else None  # its errors name the file already
    try:
        model = model or load_model(source)
        return Translation(model, option, _replacements(model.graph, replaced or {}))
    except NetError as problem:
        what = f"'{source!s}'" if is_path else "the ONNX model"
        raise NetError(f"cannot import {what}: {problem}") from None


def unsupported_operators(model: ModelSource) -> list[str]:
    """The operators that keep a model from being imported."""
    return support.unsupported_operators(collecting_rows(load_model(model)))


class Caffe2Backend(Backend):
    """ONNX's backend interface. A model is a ModelProto, its bytes or its path."""

    @classmethod
    def prepare(
        cls, model: ModelSource, device: str = "CPU", raw_values_dict: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> Caffe2Rep:
        """A model that is ready to `run`. `raw_values_dict` holds arrays or bytes that replace initializers."""
        return Caffe2Rep(_translate(model, device, raw_values_dict))

    @classmethod
    def run_model(cls, model: ModelSource, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(  # type: ignore[override]
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any] | Mapping[str, Any],
        device: str = "CPU",
        opset_version: int = 9,
        outputs_info: Any = None,
    ) -> tuple[Any, ...]:
        """Runs one node, as the opset `opset_version` defines it."""
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping) and len(inputs) != len(names):
            raise NetError(f"the node takes {len(names)} inputs, but was given {len(inputs)}")
        named = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs))
        arrays = {name: np.asarray(value) for name, value in named.items()}
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [onnx.helper.make_tensor_value_info(name, elem_type_of(a.dtype), a.shape) for name, a in arrays.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        model = onnx.ModelProto(graph=graph, opset_import=[onnx.helper.make_opsetid("", opset_version)])
        return cls.run_model(model, arrays, device)

    @classmethod
    def onnx_graph_to_caffe2_net(
        cls, model: ModelSource, device: str = "CPU", opset_version: int = 9
    ) -> tuple[NetDef, NetDef]:
        """The init net and the predict net. The model's own opset counts, whatever `opset_version` is."""
        translation = _translate(model, device)
        return translation.init_net, translation.predict_net

    @classmethod
    def supports_device(cls, device_str: str) -> bool:
        try:
            option = _device_option(device_str)
        except NetError:
            return False
        return option.device_type == caffe2_pb2.CPU or option.device_id < NumGpuDevices()

    @classmethod
    def is_compatible(cls, model: ModelSource, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the device is there, and every operator of the model has a rule."""
        return cls.supports_device(device) and not unsupported_operators(model)


prepare = Caffe2Backend.prepare
run_model = Caffe2Backend.run_model
run_node = Caffe2Backend.run_node
onnx_graph_to_caffe2_net = Caffe2Backend.onnx_graph_to_caffe2_net
supports_device = Caffe2Backend.supports_device
is_compatible = Caffe2Backend.is_compatible
