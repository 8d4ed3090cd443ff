"""What goes into an exported graph and what comes out: inputs, weights, state and outputs."""

from collections.abc import Sequence, Set
from typing import Any

import numpy as np
import onnx

from netbuilder.onnx.exporting.rules import all_rules
from operators.core.errors import NetError
from operators.core.nets import (
    argument,
    backward_slice,
    changes_nothing,
    has_sub_nets,
    inner_ops,
    is_backward,
    read_from_outside,
    results_of,
    written_by,
)
from operators.core.nets.declarations import Declared
from operators.core.registry import catalogue
from operators.proto.caffe2_pb2 import NetDef, OperatorDef


def declared(name: str, element_type: Any, shape: Any) -> Declared:
    """`element_type` is one of ONNX's numbers, or a numpy type. A name, None or -1 in `shape` is a size left open."""
    try:
        is_number = isinstance(element_type, int)
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element_type) if is_number else element_type)
        onnx.helper.np_dtype_to_tensor_dtype(dtype)
    except (KeyError, TypeError, ValueError):
        raise NetError(f"the type of '{name}' is {element_type!r}, but must be one of onnx.TensorProto's") from None
    sizes = list(shape) if isinstance(shape, (Sequence, np.ndarray)) and not isinstance(shape, str) else [0.0]
    if not all(
        size is None or isinstance(size, str) or (isinstance(size, (int, np.integer)) and size >= -1) for size in sizes
    ):
        raise NetError(f"the shape of '{name}' is {shape!r}, but must list sizes, names or None")
    return Declared(
        dtype, tuple(n or None if n is None or isinstance(n, str) else None if n < 0 else int(n) for n in sizes)
    )


def used_as_weights(ops: Sequence[OperatorDef]) -> set[str]:
    names: set[str] = set()
    for op in ops:
        positions = all_rules()[op.type].weights if op.type in all_rules() else ()
        names |= {name for position, name in enumerate(op.input) if position in positions}
        if op.type == "WeightedSum" and op.input[:1] == op.output[:1]:  # a step of gradient descent
            names.update(op.input[:1], op.input[1::2])
        names |= used_as_weights(inner_ops(op))
    return names


def _reads(op: OperatorDef) -> set[str]:
    return backward_slice([op], written_by([op]), into_sub_nets=True).needs.union(op.input)


def _results(op: OperatorDef) -> list[str]:
    """The outputs that a user may want to see."""
    return [] if op.type.startswith("Create") else results_of(op)


def outputs_to_export(net: NetDef) -> list[str]:
    """As `outputs_of`, for a net that may hold a backward pass and updates."""
    return list(dict.fromkeys(net.external_output)) or _forward_results(net.op)


def _forward_results(ops: Sequence[OperatorDef]) -> list[str]:
    """The results that nothing but the backward pass reads, apart from gradients and the weights that are updated."""
    unread: dict[str, None] = {}
    hidden = used_as_weights(ops) & set(read_from_outside(ops))
    backward: set[str] = set()
    for op in ops:
        reads = _reads(op)
        if not is_backward(op):
            for name in reads:
                unread.pop(name, None)
        if is_backward(op) or reads & backward:
            backward.update(op.output)
        unread.update({name: None for name in _results(op) if name not in backward and name not in hidden})
    # The distinct ids of a gradient that is merged only for its norm are no result.
    merging = {name for op in ops if not backward.isdisjoint(op.output) for name in op.input}
    idle = {op.output[0] for op in ops if op.type == "Unique" and not merging.isdisjoint(op.output[1:])}
    return [name for name in unread if name not in idle]


def state_of(ops: Sequence[OperatorDef], outputs: Sequence[str], data: Set[str]) -> list[str]:
    """The blobs that one run leaves changed for the next. `data` is fed anew each time, so it is not among them."""
    changing = [op for op in ops if not changes_nothing(op)]
    changed = [name for name in written_by(changing) if name not in data]
    in_place = {name for op in changing if not has_sub_nets(op) for name in op.output if name in op.input}
    state = in_place.intersection(changed) & set(read_from_outside(ops))
    while (
        not (more := backward_slice(ops, {*outputs, *state}, into_sub_nets=True).needs.intersection(changed)) <= state
    ):
        state |= more
    return [name for name in changed if name in state]


def lists_of_sizes(ops: Sequence[OperatorDef]) -> set[str]:
    names: set[str] = set()
    for op in ops:
        operator = catalogue().get(op.type)
        sizing = set(operator.host_inputs) if operator is not None and operator.sized_by else set()
        sizing = {0} if argument(op, "input_as_shape", False) else sizing
        names |= {name for i, name in enumerate(op.input) if i in sizing} | lists_of_sizes(inner_ops(op))
    return names
