"""Where an exported graph's weights come from: an init net, or the current workspace."""

from collections.abc import Iterable, Sequence
from typing import Any

from operators.core.arrays import is_array, to_host
from operators.core.nets import backward_slice, inner_ops, written_by
from operators.proto.caffe2_pb2 import CPU, NetDef, OperatorDef
from workspace.current import current
from workspace.store import Workspace

RANDOM_FILLS = ("Float16UniformFill", "GaussianFill", "MSRAFill", "UniformFill", "UniformIntFill", "XavierFill")


def from_workspace(names: Iterable[str], workspace: Workspace | None = None) -> dict[str, Any]:
    """Those of the blobs that hold something. Tensors on the host are not copied."""
    source = workspace or current()
    values = {name: source.read(name) for name in names if source.has_blob(name)}
    return {name: to_host(value) for name, value in values.items() if value is not None}


def _move_to_host(ops: Sequence[OperatorDef]) -> None:
    for op in ops:
        if op.HasField("device_option"):
            op.device_option.device_type, op.device_option.device_id = CPU, 0
        if op.type in ("CopyCPUToGPU", "CopyGPUToCPU"):
            op.type = "Copy"
        _move_to_host(inner_ops(op))


def made_by(init_net: NetDef, names: Iterable[str]) -> dict[str, Any]:
    """Those of the blobs that the net makes. It runs on the host, and leaves the current workspace as it is."""
    names = list(names)
    _, steps, outside = backward_slice(
        init_net.op, set(names).intersection(written_by(init_net.op)), into_sub_nets=True
    )
    loads = [op for op in init_net.op if op.type == "Load" and not op.output]  # these make whatever a file holds
    net = NetDef(name=init_net.name, op=[*loads, *(step.op for step in steps)])
    if init_net.device_option.HasField("random_seed"):
        net.device_option.random_seed = init_net.device_option.random_seed
    _move_to_host(net.op)
    scratch = Workspace(root_folder=current().root_folder)
    for name, value in from_workspace(outside).items():
        scratch.store(name, value)
    scratch.run_net_once(net)
    return from_workspace(names, scratch)


def _form(value: Any) -> Any:
    return (value.dtype, value.shape) if is_array(value) else type(value)


def initial_values(init_net: NetDef, names: Iterable[str]) -> dict[str, Any]:
    """An init net that draws random numbers only says how training starts, so what the workspace made of it wins."""
    made, drawn = made_by(init_net, names), set[str]()
    for op in init_net.op:
        if op.type in RANDOM_FILLS or not drawn.isdisjoint(op.input):
            drawn.update(op.output)
    held = from_workspace(made)
    alike = {name for name, value in held.items() if _form(value) == _form(made[name])}
    was_run = alike == made.keys() or not alike.isdisjoint(drawn)
    return made | held if drawn and was_run else made
