"""Runs nets each in a workspace of its own, as scripts do to check a conversion."""

from collections.abc import Mapping
from typing import Any

from netbuilder.files.net_files import load_net as load_caffe2_net
from netbuilder.onnx.backend_rep import Caffe2Rep
from netbuilder.onnx.workspace import Workspace
from operators.core.files.atomic import atomic_write
from operators.core.nets import written_by
from operators.proto.caffe2_pb2 import NetDef, OperatorDef

__all__ = ["benchmark_caffe2_model", "c2_native_run_net", "c2_native_run_op", "load_caffe2_net", "save_caffe2_net"]


def c2_native_run_op(op_def: OperatorDef, inputs: Any) -> tuple[Workspace, tuple[Any, ...]]:
    net, ws = NetDef(op=[op_def], external_output=op_def.output, device_option=op_def.device_option), Workspace()
    return ws, Caffe2Rep(None, net, ws, op_def.input).run(inputs)


def c2_native_run_net(
    init_net: NetDef | None, predict_net: NetDef, inputs: Any, debug_arg: Any = None
) -> tuple[Workspace, tuple[Any, ...]]:
    """`inputs` is a dict, or a list for the inputs that the init net leaves out, or else for the first ones."""
    filled = set(written_by(init_net.op if init_net else ()))
    names = [name for name in predict_net.external_input if name not in filled]
    if not isinstance(inputs, Mapping) and len(inputs) != len(names):
        names = predict_net.external_input[: len(inputs)]
    ws = Workspace()
    return ws, Caffe2Rep(init_net, predict_net, ws, names).run(inputs)


def save_caffe2_net(net: NetDef, file: str, output_txt: bool = False) -> None:
    """With `output_txt`, the text goes to a second file, whose name has "txt" added."""
    with atomic_write(file) as stream:
        stream.write(net.SerializeToString())
    if output_txt:
        with atomic_write(f"{file}txt") as stream:
            stream.write(str(net).encode())


def benchmark_caffe2_model(
    init_net: NetDef | None,
    predict_net: NetDef,
    warmup_iters: int = 3,
    main_iters: int = 10,
    layer_details: bool = True,
) -> float:
    """Milliseconds per run. The init net must fill the inputs too."""
    ws = Workspace()
    if init_net is not None:
        ws.run_net_once(init_net)
    ws.create_net(predict_net)
    return ws.BenchmarkNet(predict_net.name, warmup_iters, main_iters, layer_details)[0]
