"""Writes a translated model as NetDefs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from netbuilder.control_flow.recurrent import Backward, recurrence_arguments
from netbuilder.onnx.importing.element_types import feedable
from netbuilder.onnx.importing.program import Body, Op, Value
from operators import Array
from operators.core.nets.fills import CONSTANT
from operators.core.tensor_protos import DATA_TYPES
from operators.proto.arguments import set_argument
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef

_FILLS = {
    "float32": "GivenTensorFill",
    "float64": "GivenTensorDoubleFill",
    "bool": "GivenTensorBoolFill",
    "int16": "GivenTensorInt16Fill",
    "int32": "GivenTensorIntFill",
    "int64": "GivenTensorInt64Fill",
    "object": "GivenTensorStringFill",
}


def _add(net: NetDef, kind: str, inputs: Iterable[str], outputs: Iterable[str], /, **arguments: Any) -> OperatorDef:
    op = net.op.add(type=kind, input=inputs, output=outputs)
    for name, value in arguments.items():
        if value is not None:
            set_argument(op.arg.add(name=name), value)
    return op


def _recurrence(step: NetDef, inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, Any]:
    """The step takes the time, a row and the states, and gives the next states."""
    timestep, row, *states = step.external_input
    after, backward = dict(zip(states, step.external_output)), Backward(range(len(outputs) - 1), set())
    outer = inputs[1 + len(after) :]
    wiring = recurrence_arguments(step, (row, inputs[0]), after, outer, outputs[-1], timestep, backward)
    return {"alias_dst": outputs[:-1], **wiring}


class NetWriter:
    """Keeps the names that values have, and gives the others names that clash with none of the `taken`."""

    def __init__(self, taken: Iterable[str], device: DeviceOption) -> None:
        self._taken, self._device = set(taken), device
        self._numbers: Counter[str] = Counter()

    def name(self, value: Value) -> str:
        if not value.name:
            value.name = self._fresh(value.hint)
        return value.name

    def _fresh(self, hint: str) -> str:
        name = hint
        while name in self._taken:
            self._numbers[hint] += 1
            name = f"{hint}_{self._numbers[hint]}"
        self._taken.add(name)
        return name

    def net(self, body: Body, name: str) -> NetDef:
        net = NetDef(name=name, device_option=self._device)
        net.external_input.extend(map(self.name, [*body.inputs, *body.captured()]))
        net.external_output.extend(map(self.name, body.outputs))
        for op in body.ops:
            self._write(op, net)
        return net

    def _write(self, op: Op, net: NetDef) -> None:
        listed = set(op.inputs)
        captured = [value for value in dict.fromkeys(op.reads()) if value not in listed]
        arguments = {
            key: self.net(value, f"{net.name}_{key}") if isinstance(value, Body) else value
            for key, value in op.arguments.items()
        }
        inputs, outputs = ([*map(self.name, values)] for values in ([*op.inputs, *captured], op.outputs))
        if op.type == "RecurrentNetwork":
            arguments = _recurrence(arguments["step_net"], inputs, outputs)
        made = _add(net, op.type, inputs, outputs, **arguments)
        if op.type == "If":  # its gradient reads only such blobs of a branch as it lists
            written = (name for branch in made.arg for inner in branch.n.op for name in inner.output)
            made.output[:] = dict.fromkeys([*made.output, *written])
        if op.seed is not None:
            made.device_option.CopyFrom(self._device)
            made.device_option.random_seed = op.seed

    def init_net(self, constants: Mapping[str, Value], name: str) -> NetDef:
        net = NetDef(name=name, device_option=self._device, external_output=constants)
        for blob, value in constants.items():
            if value.array is not None:
                self._fill(net, blob, feedable(value.array)).name = "" if value.is_weight else CONSTANT
        return net

    def _fill(self, net: NetDef, blob: str, array: Array) -> OperatorDef:
        """Arguments hold only float32 and int64, so some types take a second operator."""
        if array.dtype == np.uint8:
            return _add(
                net, "GivenTensorByteStringToUInt8Fill", [], [blob], shape=array.shape, values=[array.tobytes()]
            )
        with np.errstate(over="ignore"):
            is_inexact = array.dtype == np.float64 and not np.array_equal(array, array.astype(np.float32), True)
        if array.dtype.name in _FILLS and not is_inexact:
            return _add(net, _FILLS[array.dtype.name], [], [blob], shape=array.shape, values=array)
        stored = self._fresh(blob + "_stored")
        if is_inexact:
            self._fill(net, stored, array.view(np.int64))
            return _add(net, "ONNXBitCast", [stored], [blob], to="float64")
        self._fill(net, stored, array.astype(np.float32 if array.dtype.kind == "f" else np.int32))
        return _add(net, "Cast", [stored], [blob], to=DATA_TYPES[array.dtype])
