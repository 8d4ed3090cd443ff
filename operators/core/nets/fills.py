"""What the fills of an init net stand for. Exporters say it in an operator's name, which Caffe2 ignores."""

import numpy as np

from operators.core.nets.editing import argument
from operators.core.nets.flow import read_from_outside, written_by
from operators.proto.caffe2_pb2 import NetDef, OperatorDef

CONSTANT = "constant"  # its output is not to be trained
PLACEHOLDER = "placeholder"  # its output is an input, whose value means nothing


def _holds_a_place(fill: OperatorDef, is_leading: bool) -> bool:
    """Other exporters fill each input with one zero. A bias can be that too, but is never an operator's first input."""
    if fill.name in (CONSTANT, PLACEHOLDER):
        return fill.name == PLACEHOLDER
    if fill.type not in ("ConstantFill", "GivenTensorFill") or fill.input:
        return False
    shape = list(argument(fill, "shape", ()))
    is_small = shape in ([1], [1, 1]) if is_leading else shape == [1, 1] and fill.type == "GivenTensorFill"
    return is_small and not any(np.any(argument(fill, name, 0)) for name in ("value", "values"))


def inputs_of(init: NetDef, predict: NetDef) -> list[str]:
    """What the predict net reads that the init net does not make, or fills with a placeholder only."""
    fills = {name: op for op in init.op for name in written_by([op])}
    leading = {op.input[0] for op in predict.op if op.input}
    read = dict.fromkeys(read_from_outside(predict.op))
    listed = dict.fromkeys([*(name for name in predict.external_input if name in read), *read])
    return [name for name in listed if name not in fills or _holds_a_place(fills[name], name in leading)]
