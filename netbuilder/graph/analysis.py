"""The questions that Caffe2's `core` answers about a net: the versions of its blobs, and their devices."""

from collections.abc import Mapping
from typing import Any

from operators.core.nets import Ssa, versions_of
from operators.core.registry import catalogue
from operators.proto.caffe2_pb2 import DeviceOption, NetDef
from workspace.graph.protos import as_proto


def get_ssa(net: Any, blob_versions: Mapping[str, int] | None = None) -> tuple[Ssa, dict[str, int]]:
    """The versions that each operator of a net, or of a list of nets, reads and writes; and the last versions."""
    protos = [as_proto(each, NetDef) for each in (net if isinstance(net, list) else [net])]
    versions = dict(blob_versions or {})
    for proto in protos:
        for name in proto.external_input:
            versions.setdefault(name, 0)
    return versions_of((op for proto in protos for op in proto.op), versions), versions


def get_undefined_blobs(ssa: Ssa) -> set[str]:
    return {name for reads, _ in ssa for name, version in reads if version == 0}


def InferBlobDevices(net: Any) -> dict[str, DeviceOption]:
    """Where each blob that the net writes will live."""
    proto, devices = as_proto(net, NetDef), {}
    for op in proto.op:
        option = op.device_option if op.HasField("device_option") else proto.device_option
        on_host = catalogue()[op.type].host_outputs if op.type in catalogue() else ()
        devices.update({name: DeviceOption() if i in on_host else option for i, name in enumerate(op.output)})
    return devices
