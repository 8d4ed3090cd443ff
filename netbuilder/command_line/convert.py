"""`netbuilder convert`.

The check gives the same inputs to netbuilder and onnxruntime. A shape stands for floats from 0 to 1, or for integer
zeros. If an output differs, the file is kept for examination; a model that draws random numbers only gets a warning.
"""

import argparse
import importlib.util
from collections.abc import Mapping
from typing import Any

import numpy as np

from netbuilder.command_line.console import complain, say
from netbuilder.command_line.inputs import check_all_given, examples_for
from netbuilder.command_line.models import Model, is_onnx, open_model, open_to_run, refuse_to_overwrite, write_nets
from netbuilder.command_line.run import results_of
from netbuilder.onnx import export
from operators.core.errors import NetError
from operators.core.nets import nets_within, read_from_outside, switch_to_test
from operators.core.types import Array
from operators.proto.caffe2_pb2 import DeviceOption
from workspace.graph.retargeting import unfolded

_TOLERANCE = 1e-3  # of an output's largest value
_QUIET = 4  # onnxruntime's level for fatal errors; it raises the others


def _in_test_mode(model: Model) -> Model:
    """As the exporter leaves it."""
    switch_to_test([*model.init.op, *model.predict.op])
    return model


def _in_onnxruntime(path: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = _QUIET
    try:
        session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
        values = session.run(None, {each.name: arrays[each.name] for each in session.get_inputs()})
    except Exception as error:  # its errors share no base class
        raise NetError(f"wrote '{path}', but onnxruntime cannot run it: {str(error)[:400]}") from None
    return {each.name: value for each, value in zip(session.get_outputs(), values)}


def _gap(found: Array, wanted: Array) -> float:
    """The largest difference, as a share of the largest value."""
    if found.shape != wanted.shape:
        return np.inf
    if wanted.dtype.kind != "f":
        found = np.char.encode(found.astype(str)).astype(object) if wanted.dtype.kind == "O" else found
        return 0.0 if np.array_equal(found, wanted) else np.inf
    finite = np.isfinite(wanted)
    if not np.array_equal(found[~finite], wanted[~finite], equal_nan=True) or not np.isfinite(found[finite]).all():
        return np.inf
    difference = np.abs(found[finite].astype(np.float64) - wanted[finite]).max(initial=0)
    return float(difference / max(float(np.abs(wanted[finite]).max(initial=0)), float(np.finfo(np.float32).tiny)))


def _gaps(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, float]:
    return {name: _gap(np.asarray(found[name]), np.asarray(value)) for name, value in wanted.items() if name in found}


def _check(model: Model, arrays: Mapping[str, Array], path: str) -> None:
    if importlib.util.find_spec("onnxruntime") is None:
        return say("not checked: onnxruntime is not installed")
    try:
        wanted = results_of(model, arrays)
    except NetError as error:
        raise NetError(f"wrote '{path}', but cannot check it; give real inputs as NAME=FILE.npy.\n{error}") from None
    gaps = _gaps(_in_onnxruntime(path, arrays), wanted)
    name = max(wanted, key=lambda name: gaps.get(name, np.inf))
    gap, tolerance = gaps.get(name, np.inf), max(_TOLERANCE, 10 * _precision(wanted[name]))
    if gap <= tolerance:
        return say(f"checked in onnxruntime: the outputs differ by at most {gap:.1e} of their largest value")
    if any(_gaps(results_of(_unseeded(model), arrays), wanted).values()):
        return complain("warning", "not checked: the model draws random numbers, which onnxruntime cannot repeat")
    extent = f"by {gap:.1e} of its largest value" if gap < np.inf else "in its shape or its values"
    raise NetError(f"wrote '{path}', but in onnxruntime '{name}' differs {extent}")


def _unseeded(model: Model) -> Model:
    predict = unfolded(model.predict)
    for net in nets_within(predict):
        for holder in (net, *net.op):
            if holder.device_option.HasField("random_seed"):
                holder.device_option.ClearField("random_seed")
    return model._replace(predict=predict)


def _precision(value: Any) -> float:
    dtype = np.asarray(value).dtype
    return float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0


def _to_nets(options: argparse.Namespace) -> int:
    if options.input or options.opset or options.fixed_batch:
        raise NetError("--input, --opset and --fixed-batch are for writing ONNX, but --init-net-output writes nets")
    model = open_model(options.model)
    write_nets(model.giving(options.blob) if options.blob else model, options.init_net_output, options.output)
    say(f"wrote {options.init_net_output} and {options.output}")
    return 0


def main(options: argparse.Namespace) -> int:
    if options.init_net_output:
        return _to_nets(options)
    if is_onnx(options.model) and not options.output.lower().endswith(".onnx"):
        raise NetError("an ONNX model becomes two nets: add --init-net-output INIT.pb, or name the output .onnx")
    refuse_to_overwrite(options.output, [*options.model, *(each.path for each in options.input)])
    model = _in_test_mode(open_to_run(options.model).on(DeviceOption())).giving(options.blob)
    written = {name for op in model.predict.op for name in op.output}
    outputs = [name for name in model.predict.external_output if name in written]  # Caffe2 lists dropout's mask
    model = model.giving(outputs)
    arrays = examples_for(model, options.input)
    check_all_given(model, arrays, ":SHAPE")
    settings = {"opset": options.opset, "dynamic_batch": not options.fixed_batch}
    read = read_from_outside(model.predict.op)  # a net may list an input that it never reads
    examples = {name: array for name, array in arrays.items() if name in read}
    export(model.predict, options.output, examples, init_net=model.init, **settings)
    say(f"wrote {options.output}")
    if not options.no_check:
        _check(model, arrays, options.output)
    return 0
