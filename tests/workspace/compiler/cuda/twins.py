"""Twins whose compiled side is on a GPU. Blobs are fed with no device, so they go where they are read."""

from operators.proto.caffe2_pb2 import NetDef
from tests import gpu_on_host
from tests.support.gpus import gpu
from tests.support.twins import Twins
from workspace.graph.protos import as_proto


def on_gpu(net):
    """A copy. An operator keeps its seed."""
    placed = NetDef()
    placed.CopyFrom(as_proto(net, NetDef))
    placed.device_option.MergeFrom(gpu())
    for op in placed.op:
        if op.HasField("device_option"):
            op.device_option.MergeFrom(gpu())
    return placed


class GpuTwins(Twins):
    _placed = staticmethod(on_gpu)


def check_nvrtc_compiles(counted):
    """Every module that the stand-in has launched. A card has compiled its own."""
    for source, options in counted.sources:
        assert set(gpu_on_host.nvrtc.compile_all(source, options)) == {"sm_80", "sm_90"}
