"""`netbuilder inspect`. It follows shapes, and runs nothing that has effects."""

import argparse
from collections import Counter
from collections.abc import Mapping

from netbuilder.command_line.console import say, table
from netbuilder.command_line.inputs import examples_for
from netbuilder.command_line.models import Model, database_type, open_model, refusal
from operators.core.arrays import describe, is_array, placeholder
from operators.core.errors import BadInput, NetError
from operators.core.nets import outputs_of, read_from_outside
from operators.core.nets.declarations import declared_inputs
from operators.core.registry import catalogue
from operators.core.types import Array
from operators.proto.caffe2_pb2 import CPU, CUDA, DeviceOption, NetDef, OperatorDef
from operators.storage.records import open_records
from operators.storage.saving import read_blobs
from workspace.graph.nodes import Node, decode_operator
from workspace.graph.shapes import Inference


def _problem(op: OperatorDef) -> str | None:
    if op.type not in catalogue():
        return "there is no such operator"
    try:
        decode_operator(op)
    except NetError as error:
        return str(error).splitlines()[0]
    return (why := refusal(op)) and f"it {why}, so `run` and `convert` refuse it"


def _check_types(node: Node, inference: Inference) -> None:
    """Shape inference lets a wrong element type through, but a run would not."""
    values = [inference.blobs.get(name) for name in node.inputs]
    try:
        if all(map(is_array, values)):
            node.operator.schema.check_inputs(values)
    except BadInput as problem:
        inference.refusals.append(str(node.error(problem, values)).splitlines()[0])


def _follow(op: OperatorDef, net: NetDef, inference: Inference) -> None:
    try:
        node = decode_operator(op, net)
        _check_types(node, inference)
        inference.follow(node)
    except NetError:
        for name in op.output:
            inference.blobs.pop(name, None)
            inference.unknown[name] = f"it depends on {op.type}, which is not supported"


def _shown(name: str, inference: Inference) -> str:
    return "?" if inference.blobs.get(name) is None else describe(inference.blobs[name])


def _device(option: DeviceOption) -> str:
    return {CPU: "cpu", CUDA: f"cuda:{option.device_id}"}.get(option.device_type, f"type {option.device_type}")


def _parameters(model: Model, arrays: Mapping[str, Array]) -> tuple[Inference, list[str]]:
    inference, inputs = Inference(), {*model.inputs(), *arrays}
    for op in model.init.op:
        _follow(op, model.init, inference)
    if db_type := database_type(model.paths):
        for name, blob in read_blobs(open_records(db_type, model.paths[0]), None)[0].items():
            if is_array(value := blob.value()):
                inference.assume(name, value)
    inference.unknown = {name: why for name, why in inference.unknown.items() if name in model.predict.external_input}
    for name in inputs:
        inference.blobs.pop(name, None)
    for name, array in arrays.items():
        inference.assume(name, array)
    return inference, [name for name in read_from_outside(model.predict.op) if name not in inputs]


def main(options: argparse.Namespace) -> int:
    original = open_model(options.model)
    devices = sorted({*map(_device, original.device_options())})
    model = original.on(DeviceOption())
    arrays, net = examples_for(model, options.input, placeholder), model.predict
    inference, parameters = _parameters(model, arrays)
    say(f"net '{net.name}': {len(net.op)} operators, on {', '.join(devices)}\n")
    shown = {name: _shown(name, inference) for name in [*model.inputs(), *arrays]}
    for name, (dtype, shape) in declared_inputs(net).items():
        shown[name] = f"{dtype}[{', '.join('?' if size is None else str(size) for size in shape)}]"
    table("Inputs", shown.items())
    sized = [value for name in parameters if (value := inference.blobs.get(name)) is not None]
    total = f"{sum(value.size for value in sized):,} numbers, {sum(value.nbytes for value in sized):,} bytes"
    table(f"Parameters ({total})", ((name, _shown(name, inference)) for name in parameters))
    steps = []
    for position, op in enumerate(net.op):
        _follow(op, net, inference)
        steps.append((position, op.type, ", ".join(f"{name} {_shown(name, inference)}" for name in op.output)))
    table("Operators", Counter(op.type for op in net.op).most_common())
    table("Shapes", steps if arrays else ())
    table("Outputs", ((name, _shown(name, inference)) for name in outputs_of(net)))
    refusals = dict.fromkeys(inference.refusals)
    unknown = dict.fromkeys(reason for reason in inference.unknown.values() if reason not in refusals)
    table("Unknown shapes", ([reason] for reason in unknown if arrays))
    table("Cannot run", ([reason] for reason in refusals))
    problems = dict.fromkeys((op.type, problem) for op in model.operators() if (problem := _problem(op)))
    table("Unsupported", problems)
    if not (problems or refusals):
        say("Every operator is supported.")
    return int(bool(problems or refusals))
