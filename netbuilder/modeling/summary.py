"""A table of a model's layers, with their shapes and their numbers of parameters."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from operators.core.arrays import describe, is_array
from operators.core.nets import is_backward
from operators.proto.caffe2_pb2 import NetDef
from workspace.current import current
from workspace.graph.nodes import decode_net
from workspace.graph.shapes import Inference

if TYPE_CHECKING:
    from netbuilder.modeling.model_helper import ModelHelper

_Row = tuple[str, str, str, str]


class Table(str):
    """Text that a prompt or a notebook shows as it would be printed."""

    def __repr__(self) -> str:
        return str(self)


def summarize(model: "ModelHelper", inputs: Mapping[Any, Any], blob_types: Mapping[Any, int]) -> Table:
    inference = _starting_point(model, inputs, blob_types)
    trained, computed = (_sizes(blobs, inference) for blobs in (model.GetParams(""), model.GetComputedParams("")))
    uncounted, reasons = trained | computed, []
    rows: list[_Row] = [("Output", "Operator", "Shape", "Parameters")]
    for node in decode_net(_forward_part(model.net.Proto())):
        inference.follow(node)
        output = next(iter(node.outputs), "")
        if output in inference.unknown:
            reasons.append(inference.unknown[output])
        own = [uncounted.pop(name) for name in node.inputs if name in uncounted]
        shared = any(name in trained for name in node.inputs)
        count = _total(own) if own else "shared" if shared else ""
        rows.append((output, node.operator.name, _shape_of(output, inference), count))
    totals = f"{_total(list(trained.values()))} trained parameters"
    if computed:
        totals += f", and {_total(list(computed.values()))} computed"
    return Table("\n".join([*_aligned(rows), totals, *(f"?: {reason}" for reason in dict.fromkeys(reasons))]))


def _starting_point(model: "ModelHelper", inputs: Mapping[Any, Any], blob_types: Mapping[Any, int]) -> Inference:
    """What the model says of its parameters beats the workspace, which may hold another model's of the same names."""
    inference = Inference()
    inference.assume_workspace(current())
    for param in model.GetAllParams(""):
        info = model.get_param_info(param)
        if info is not None and info.shape is not None:
            inference.assume_shapes({param: info.shape}, {})
    for node in decode_net(model.param_init_net.Proto()):
        inference.follow(node)
    for name, given in inputs.items():
        if is_array(given):
            inference.assume(str(name), given, exact=True)
        else:
            inference.assume_shapes({name: given}, blob_types)
    return inference


def _forward_part(net: NetDef) -> NetDef:
    return NetDef(name=net.name, op=itertools.takewhile(lambda op: not is_backward(op), net.op))


def _sizes(params: Sequence[Any], inference: Inference) -> dict[str, int | None]:
    values = {str(param): inference.blobs.get(str(param)) for param in params}
    return {name: None if value is None else math.prod(value.shape) for name, value in values.items()}


def _total(sizes: Sequence[int | None]) -> str:
    return "?" if None in sizes else f"{sum(filter(None, sizes)):,}"


def _shape_of(name: str, inference: Inference) -> str:
    value = inference.blobs.get(name)
    return "?" if name in inference.unknown else "" if value is None else describe(value)


def _aligned(rows: Sequence[_Row]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ["  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])]).rstrip() for row in rows]
    rule = "-" * len(lines[0])
    return [lines[0], rule, *lines[1:], rule]
