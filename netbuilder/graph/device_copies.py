"""Adds the copies that a net needs when its operators run on different devices."""

import copy
from collections.abc import Collection, Iterable, MutableMapping
from typing import Any

from netbuilder.graph.net import Net
from operators.core.errors import NetError
from operators.core.nets import argument
from operators.core.registry import find
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from workspace.graph.nodes import gpu_of

Devices = MutableMapping[Any, DeviceOption]
Copies = MutableMapping[tuple[str, int | None], str]  # a blob and a GPU (None is the host): the blob's copy there


def InferOpBlobDevices(op: OperatorDef) -> tuple[list[DeviceOption], list[DeviceOption]]:
    """Where an operator wants each of its inputs, and where it puts each of its outputs."""
    operator = find(op.type)

    def places(count: int, on_host: Collection[int]) -> list[DeviceOption]:
        return [DeviceOption() if i in on_host else copy.copy(op.device_option) for i in range(count)]

    host_inputs = (0,) if op.type == "CopyCPUToGPU" else operator.host_inputs
    return places(len(op.input), host_inputs), places(len(op.output), operator.host_outputs)


def InferOpBlobDevicesAsDict(op: OperatorDef) -> tuple[dict[str, DeviceOption], dict[str, DeviceOption]]:
    inputs, outputs = InferOpBlobDevices(op)
    return dict(zip(op.input, inputs)), dict(zip(op.output, outputs))


def _placed_ops(proto: NetDef) -> Iterable[OperatorDef]:
    for op in map(copy.copy, proto.op):
        if not op.HasField("device_option") and proto.HasField("device_option"):
            op.device_option.CopyFrom(proto.device_option)
        yield op


def _output_devices(op: OperatorDef, devices: Devices) -> list[DeviceOption]:
    """Most outputs are on their operator's device, but some follow an input."""
    usual = InferOpBlobDevices(op)[1]
    if op.type == "CopyOnDeviceLike":
        followed = op.input[1:]
    elif op.type == "NCCLReduce":
        followed = op.input[argument(op, "root", 0) :]
    else:
        followed = op.input if op.type.startswith("NCCL") else []
    return [devices.get(followed[i], place) if i < len(followed) else place for i, place in enumerate(usual)]


class _Injection:
    def __init__(self, source: NetDef, devices: Devices, copies: Copies) -> None:
        self.ops: list[OperatorDef] = []
        self._external = set(source.external_input)
        self._devices, self._copies = devices, copies
        self._taken = {name for op in source.op for name in (*op.input, *op.output)}
        self._moved: dict[str, str] = {}  # blobs whose latest value is in a copy, which was changed in place

    def add(self, op: OperatorDef, anywhere: bool) -> None:
        names = list(op.input)
        op.input[:] = [self._moved.get(name, name) for name in names]
        if not anywhere:
            op.input[:] = list(map(self._brought, op.input, InferOpBlobDevices(op)[0]))
        renamed, written = dict(zip(names, op.input)), list(op.output)
        op.output[:] = [renamed.get(name, name) for name in written]
        for name, actual, place in zip(written, op.output, _output_devices(op, self._devices)):
            for stale in [key for key in self._copies if key[0] in (name, actual)]:
                del self._copies[stale]
            self._devices[actual], self._moved[name] = place, actual
        self.ops.append(op)

    def _brought(self, name: str, wanted: DeviceOption) -> str:
        if name not in self._devices:
            if name not in self._external:
                raise NetError(f"the device of '{name}' is unknown: give it in blob_to_device")
            self._devices[name] = wanted
        found = self._devices[name]
        source, target = gpu_of(found), gpu_of(wanted)
        if source == target:
            return name
        if (name, target) not in self._copies:
            twin = name + ("_cpu" if target is None else f"_gpu_{target}")
            while twin in self._taken:
                twin += "_copy"
            kind = "CopyCPUToGPU" if source is None else "CopyGPUToCPU" if target is None else "Copy"
            option = found if target is None else wanted
            self.ops.append(OperatorDef(type=kind, name="", input=[name], output=[twin], device_option=option))
            self._copies[name, target], self._devices[twin] = twin, wanted
        return self._copies[name, target]


def InjectCrossDeviceCopies(
    net: Net,
    blob_to_device: Devices | None = None,
    blob_remap: Copies | None = None,
    placeHolderOps: Collection[str] | None = None,
) -> tuple[Net, Devices]:
    """A new net in which every operator finds its inputs on its device, and the device of every blob.

    An external input that `blob_to_device` does not list is taken to be where its first reader wants it.
    """
    devices = {} if blob_to_device is None else blob_to_device
    injection = _Injection(net.Proto(), devices, {} if blob_remap is None else blob_remap)
    for op in _placed_ops(net.Proto()):
        if op.type in (placeHolderOps or ()):
            devices.update(dict.fromkeys(op.output, op.device_option))
            injection.ops.append(op)
        else:
            injection.add(op, anywhere=find(op.type).any_device)
    proto = copy.copy(net.Proto())
    proto.name += "_cross_device"
    del proto.op[:]
    proto.op.extend(injection.ops)
    return Net(proto, inplace=True), devices


def InjectDeviceCopiesAmongNets(
    nets: Iterable[Net], blob_to_device_init: Devices | None = None
) -> tuple[list[Net], Devices]:
    """InjectCrossDeviceCopies for nets that run in this order, such as an init net and its training net."""
    devices = {} if blob_to_device_init is None else blob_to_device_init
    return [InjectCrossDeviceCopies(net, devices)[0] for net in nets], devices
