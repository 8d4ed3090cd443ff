"""What the operators that hold nets have in common."""

from collections.abc import Sequence
from typing import Any

from operators.core.context import Context, Runnable, Workspace
from operators.core.registry import anywhere
from operators.cuda.runtime import current_gpu
from operators.proto import caffe2_pb2
from operators.proto.caffe2_pb2 import NetDef, OperatorDef

HOLDS_NETS: dict[str, Any] = {"in_place": anywhere, "any_device": True, "effects": True, "runs_user_code": True}


def bind(net: NetDef, workspace: Workspace, context: Context, ops: Sequence[OperatorDef] | None = None) -> Runnable:
    """Creates a sub-net, or some of its operators. Unless it names a device, it runs on that of its operator."""
    placed = NetDef(name=net.name, type=net.type, num_workers=net.num_workers, op=net.op if ops is None else ops)
    if net.HasField("device_option"):
        placed.device_option.CopyFrom(net.device_option)
    elif (gpu := current_gpu(context.xp)) is not None:
        placed.device_option.device_type, placed.device_option.device_id = caffe2_pb2.CUDA, gpu
    return context.adopt(workspace.bind(placed))
