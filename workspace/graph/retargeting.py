"""Moves a net to one device, whatever devices it was saved with."""

from operators.core.nets import nets_within
from operators.core.nets.rewrites import move_option
from operators.core.nets.wirings import parse_step_nets
from operators.proto.caffe2_pb2 import DeviceOption, NetDef

_BETWEEN_DEVICES = ("CopyCPUToGPU", "CopyGPUToCPU")


def unfolded(net: NetDef) -> NetDef:
    """A copy in which `nets_within` finds every net: early versions of Caffe2 kept step nets as text."""
    copy = NetDef()
    copy.CopyFrom(net)
    for each in nets_within(copy):
        for op in each.op:
            parse_step_nets(op)
    return copy


def retargeted(net: NetDef, device: DeviceOption | None) -> NetDef:
    """A copy in which every operator runs on `device` and keeps its seed; the net itself for None."""
    if device is None:
        return net
    moved = unfolded(net)
    for each in nets_within(moved):
        move_option(each.device_option, device)
        for op in each.op:
            if op.HasField("device_option"):
                move_option(op.device_option, device)
            if op.type in _BETWEEN_DEVICES:
                op.type = "Copy"
            for argument in op.arg:
                if op.type == "Load" and argument.name == "keep_device":
                    argument.i = 0
    return moved
