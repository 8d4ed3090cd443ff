"""Where an operator's inputs must be and its outputs go, once a GPU is involved."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators.core.arrays import allocate, is_array, on_device, to_host
from operators.core.errors import BadInput
from operators.core.types import Array, Shape
from operators.cuda.runtime import brought_to, cupy_for, gpu_holding, place_name
from workspace.devices import faults
from workspace.graph.nodes import Node

Call = Callable[[Sequence[Any], Any], tuple[Any, ...]]  # runs the kernel on these values, with this `xp`


def find_cupy(node: Node) -> Any:
    try:
        return np if node.gpu is None else cupy_for(node.gpu)
    except BadInput as problem:
        raise node.error(problem) from None


def allocate_on_device(cupy: Any, shape: Shape, dtype: DTypeLike) -> Array:
    dtype = np.dtype(dtype)
    if dtype.kind == "O" or min(shape, default=0) < 0:
        return allocate(shape, dtype)
    size = math.prod(shape) * dtype.itemsize
    try:
        if size < 2**44:  # past any card, and short of where CuPy's own arithmetic overflows
            return cupy.empty(shape, dtype)
    except MemoryError:
        pass
    raise BadInput(
        f"a {dtype.name} tensor of shape {list(shape)} needs {size / 2**30:,.1f} GiB, more than the GPU has free"
    )


def is_text(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind == "O"


def _takes_as_it_is(node: Node, position: int) -> bool:
    kinds = node.operator.schema.inputs
    return node.operator.any_device or kinds[min(position, len(kinds) - 1)] is None


def must_be_local(node: Node, position: int) -> bool:
    """Whether an input has to be on the operator's own device."""
    return not (node.operator.host_only or position in node.operator.host_inputs or _takes_as_it_is(node, position))


def _check_places(node: Node, values: Sequence[Any]) -> None:
    for position, (name, value) in enumerate(zip(node.inputs, values)):
        if not is_array(value) or is_text(value) or not must_be_local(node, position):
            continue
        found = gpu_holding(value)
        if found != node.gpu:
            copy = "CopyCPUToGPU" if found is None else "CopyGPUToCPU" if node.gpu is None else "Copy"
            raise node.error(
                f"'{name}' is on {place_name(found)}, but the operator runs on {place_name(node.gpu)}: "
                f"feed it there, or move it with {copy}",
                values,
            )


def _destination(node: Node, position: int, values: Sequence[Any]) -> int | None:
    for input, output in node.operator.updates:
        if output == position and input < len(values):
            return gpu_holding(values[input])  # a counter stays where it was put
    return None if position in node.operator.host_outputs else node.gpu


def _placed(node: Node, position: int, result: Any, values: Sequence[Any]) -> Any:
    if not is_array(result) or is_text(result) or any(position == output for _, output in node.operator.views):
        return result
    return brought_to(result, _destination(node, position, values))


def hands_to_host(node: Node) -> bool:
    operator = node.operator
    if operator.wiring is not None:
        return operator.wiring.follows_values
    if operator.host_only or operator.effects or (operator.any_device and node.gpu is None and operator.outputs == 1):
        return True
    return any(position not in operator.from_shapes for position in operator.host_outputs)


def run_placed(node: Node, xp: Any, values: Sequence[Any], call: Call) -> tuple[Any, ...]:
    """Runs a kernel where it belongs, and gives its results where they belong. The node's GPU is the current one."""
    operator = node.operator
    if hands_to_host(node) and any(map(on_device, values)):
        faults.raise_any()
    if operator.any_device:
        return call(values, xp)
    _check_places(node, values)
    on_host = operator.host_only or any(
        is_text(value) and not _takes_as_it_is(node, position) for position, value in enumerate(values)
    )
    given = [to_host(value) if on_host or i in operator.host_inputs else value for i, value in enumerate(values)]
    results = list(call(given, np if on_host else xp)[: len(node.outputs)])
    for input, output in operator.updates:
        if output < len(results) and input < len(values) and results[output] is None and on_device(values[input]):
            results[output] = given[input]  # the kernel may have changed a copy on the host
    return tuple(_placed(node, position, result, values) for position, result in enumerate(results))
