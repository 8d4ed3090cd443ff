"""What goes into an exported graph and what comes out: inputs, weights, state and outputs."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import numpy as np
import onnx

from netbuilder.onnx.exporting import liveness
from netbuilder.onnx.exporting.rules import all_rules
from netbuilder.onnx.exporting.tracing import Dim
from operators.errors import NetError
from operators.proto.caffe2_pb2 import OperatorDef
from operators.registry import catalogue

_LEAVE_AS_IT_IS = ("StopGradient", "NegateGradient", "NanCheck", "EnsureDense", "AliasWithName")
# Their later outputs are there for the gradient.
_ONE_RESULT = frozenset(
    "Concat DepthConcat Dropout GroupNorm InstanceNorm LRN LayerNorm RMSNorm Reshape RoIPool SpatialBN".split()  # noqa: SIM905
)


class Declared(NamedTuple):
    """An input as the user describes it."""

    dtype: np.dtype[Any]
    shape: tuple[Dim | None, ...]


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
        names |= used_as_weights(liveness.bodies(op))
    return names


def _is_backward(op: OperatorDef) -> bool:
    return op.is_gradient_op or any(name.endswith("_autogen_grad") for name in op.output)


def _reads(op: OperatorDef) -> set[str]:
    return liveness.needed([op], set(liveness.writes([op])))[1].union(op.input)


def _results(op: OperatorDef) -> list[str]:
    """The outputs that a user may want to see."""
    shown = 1 if op.type in _ONE_RESULT else -1 if op.type == "RecurrentNetwork" else None
    return [] if op.type.startswith("Create") else liveness.writes([op])[:shown]


def default_outputs(ops: Sequence[OperatorDef]) -> list[str]:
    """The results that nothing but the backward pass reads, apart from gradients and the weights that are updated."""
    unread: dict[str, None] = {}
    hidden = used_as_weights(ops) & liveness.read_first(ops)
    backward: set[str] = set()
    for op in ops:
        reads = _reads(op)
        for name in () if _is_backward(op) else reads:
            unread.pop(name, None)
        if _is_backward(op) or reads & backward:
            backward.update(op.output)
        unread.update({name: None for name in _results(op) if name not in backward and name not in hidden})
    return list(unread)


def state_of(ops: Sequence[OperatorDef], outputs: Sequence[str], data: Set[str]) -> list[str]:
    """The blobs that one run leaves changed for the next. `data` is fed anew each time, so it is not among them."""
    changing = [op for op in ops if op.type not in _LEAVE_AS_IT_IS]
    changed = [name for name in liveness.writes(changing) if name not in data]
    in_place = {name for op in changing if op.type not in liveness.BLOCKS for name in op.output if name in op.input}
    state = in_place.intersection(changed) & liveness.read_first(ops)
    while not (more := liveness.needed(ops, {*outputs, *state})[1].intersection(changed)) <= state:
        state |= more
    return [name for name in changed if name in state]


def lists_of_sizes(ops: Sequence[OperatorDef]) -> set[str]:
    names: set[str] = set()
    for op in ops:
        operator = catalogue().get(op.type)
        sizing = set(operator.host_inputs) if operator is not None and operator.sized_by else set()
        sizing = {0} if liveness.argument(op, "input_as_shape", False) else sizing
        names |= {name for i, name in enumerate(op.input) if i in sizing} | lists_of_sizes(liveness.bodies(op))
    return names
