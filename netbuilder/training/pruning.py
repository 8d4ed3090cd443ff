"""Cuts a backward pass down to what some of its gradients need."""

import copy
from collections.abc import Iterable, Sequence, Set

from operators.core.nets import argument, backward_slice, device_of, make_op
from operators.core.registry import MANY, catalogue
from operators.proto.caffe2_pb2 import OperatorDef

_TRANSPOSES_WEIGHTS = {"FCGradient": 0, "FCTransposedGradient": 1}


def _without_unwanted_outputs(op: OperatorDef, live: Set[str]) -> OperatorDef:
    """Only a gradient operator's last outputs are optional. For others, such as Split, their number has a meaning."""
    operator = catalogue().get(op.type)
    if operator is None or not op.type.endswith("Gradient") or operator.output_range[1] == MANY or operator.effects:
        return op
    op = copy.deepcopy(op)
    while len(op.output) > operator.output_range[0] and op.output[-1] not in live:
        del op.output[-1]
    return op


def _input_gradient_of_fc(op: OperatorDef) -> list[OperatorDef]:
    """FCGradient cannot leave out the weights' gradient, which is half its work. dX = dY W is all that is wanted."""
    (x, w, dy), dx = op.input, op.output[2]
    arguments = {
        "axis_a": argument(op, "axis", 1),
        "axis_b": argument(op, "axis_w", 1),
        "trans_b": _TRANSPOSES_WEIGHTS[op.type],
    }
    if min(arguments.values()) < 0:  # these count from the ends of X and W, and dY has another rank
        return [op]
    flat = dx + "_flat"  # Caffe2 does not let ResizeLike work in place
    ops = [
        make_op("MatMul", [dy, w], [flat], device_of(op), **arguments),
        make_op("ResizeLike", [flat, x], [dx], device_of(op)),
    ]
    for made in ops:
        made.is_gradient_op = True
    return ops


def pruned(backward: Sequence[OperatorDef], wanted: Iterable[str]) -> list[tuple[OperatorDef, OperatorDef]]:
    """The operators that compute the `wanted` blobs, each with the operator of `backward` that it comes from."""
    kept = []
    for op, results in backward_slice(backward, wanted).steps:
        frozen_fc = op.type in _TRANSPOSES_WEIGHTS and results.isdisjoint(op.output[:2])
        made = _input_gradient_of_fc(op) if frozen_fc else [_without_unwanted_outputs(op, results)]
        kept += [(each, op) for each in made]
    return kept
