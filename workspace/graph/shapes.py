"""Shape inference: reference kernels run on zeros that take no memory."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from operators.core.arrays import as_results, is_array, placeholder
from operators.core.errors import BadInput, NetError
from operators.core.int8 import codes_and_grid, on_grid
from operators.core.registry import Kernel
from operators.core.tensor_protos import dtype_of
from operators.core.types import Accepts, Array, Shape
from operators.proto.caffe2_pb2 import TensorProto
from workspace.graph.nodes import Node
from workspace.graph.protos import blob_name

if TYPE_CHECKING:
    from workspace.store import Workspace

_MOST_VALUES = 1 << 14  # larger tensors never hold a shape, so their values are not followed


def _is_sizes(value: Any) -> bool:
    return is_array(value) and value.dtype == np.int64 and value.ndim == 1


class _Rehearsal:
    """The `Context` of a kernel that is run only for its shapes."""

    xp, workspace = np, None

    def __init__(self, node: Node) -> None:
        self.inputs, self.outputs = node.inputs, node.outputs
        self.state: dict[str, Any] = {}

    @property
    def random(self) -> np.random.Generator:
        return np.random.Generator(np.random.MT19937(0))

    def previous(self, output: int) -> None:
        return None

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)


class Inference:
    """Follows every blob's shape and type, and the values of the small blobs that can be known."""

    def __init__(self) -> None:
        self.blobs: dict[str, Any] = {}
        self.exact: set[str] = set()  # blobs whose values are known too
        self.untyped: set[str] = set()  # blobs that are float32 only for want of a stated type
        self.unknown: dict[str, str] = {}  # blobs that could not be worked out, with the reason
        self.refusals: list[str] = []  # the reasons for which a real run would fail too

    def assume(self, name: str, value: Any, exact: bool = False) -> None:
        exact = exact and isinstance(value, np.ndarray) and value.size <= _MOST_VALUES
        grid = codes_and_grid(value)[1]
        self.blobs[name] = value.copy() if exact else on_grid(placeholder(value.shape, value.dtype), grid)
        (self.exact.add if exact else self.exact.discard)(name)
        self.unknown.pop(name, None)
        self.untyped.discard(name)

    def assume_workspace(self, workspace: "Workspace") -> None:
        for name in workspace.blob_names():
            blob = workspace.blob(name)
            if getattr(blob.value, "grid", None):  # an Int8 tensor, or a recipe for one
                self.assume(name, blob.read())
            elif blob.is_tensor():
                self.assume(name, blob.value, exact=True)
            elif blob.value is not None:
                self.blobs[name] = None

    def assume_shapes(self, shapes: Mapping[Any, Sequence[int]], types: Mapping[Any, int]) -> None:
        types = {blob_name(blob): data_type for blob, data_type in types.items()}
        for blob, shape in shapes.items():
            name = blob_name(blob)
            if not all(isinstance(size, (int, np.integer)) and size >= 0 for size in shape):
                raise NetError(f"the shape given for '{name}' is {list(shape)}, but every size must be 0 or more")
            self.assume(name, placeholder(tuple(shape), dtype_of(types.get(name, TensorProto.FLOAT))))
            if name not in types:
                self.untyped.add(name)

    def follow(self, node: Node) -> None:
        operator = node.operator
        pure = not (operator.effects or operator.schema.takes_context)  # a context may bring random numbers
        exact = pure and bool(node.inputs) and self.exact.issuperset(node.inputs)
        results, reason = self._results(node, operator.kernel if exact else operator.shape or operator.kernel)
        for position, name in enumerate(node.outputs):
            if position < len(results) and is_array(codes_and_grid(results[position])[0]):
                self.assume(name, results[position], exact or position in operator.from_shapes)
            elif name not in node.inputs or (reason and not operator.effects and not operator.updates):
                self.blobs.pop(name, None)
                self.exact.discard(name)
                if reason:
                    self.unknown[name] = reason
                else:
                    self.blobs[name] = None  # a mutex or the like

    def _results(self, node: Node, rule: Kernel) -> tuple[tuple[Any, ...], str | None]:
        operator = node.operator
        sizing = operator.sizing_inputs(node.keywords, len(node.inputs))
        for position, name in enumerate(node.inputs):
            if name not in self.blobs:
                return (), self.unknown.get(name, f"the shape of '{name}' was not given")
            is_shape = position in operator.shape_or_tensor and _is_sizes(self.blobs[name])
            if (position in sizing or is_shape) and name not in self.exact:
                return (), f"{operator.name} sizes it by the values of '{name}'"
        if operator.effects and operator.shape is None:
            return (), f"only running {operator.name} would tell"
        values = [self._input(node, position) for position in range(len(node.inputs))]
        return self._rehearse(node, rule, values)

    def _rehearse(self, node: Node, rule: Kernel, values: list[Any]) -> tuple[tuple[Any, ...], str | None]:
        context = {"context": _Rehearsal(node)} if node.operator.schema.takes_context else {}
        try:
            with np.errstate(all="ignore"):
                return as_results(rule(*values, **node.keywords, **context)), None
        except Exception as problem:
            reason = str(node.error(problem, values)).splitlines()[0]
            for position, (name, value) in enumerate(zip(node.inputs, values)):
                # Only its arguments tell whether an operator such as SoftmaxWithLoss wants integers.
                at_fault = isinstance(problem, BadInput) and problem.subject is value
                if name in self.untyped and at_fault and value.dtype.kind == "f":
                    values[position] = placeholder(value.shape, np.int32)
                    results, other_reason = self._rehearse(node, rule, values)
                    return results, other_reason and reason
            if isinstance(problem, BadInput) and all(map(is_array, values)):
                self.refusals.append(reason)
            return (), reason

    def _input(self, node: Node, position: int) -> Any:
        name, kinds = node.inputs[position], node.operator.schema.inputs
        value = self.blobs[name]
        accepts: Accepts | None = kinds[min(position, len(kinds) - 1)]
        if name in self.untyped and accepts is not None and "f" not in accepts.kinds:
            return placeholder(value.shape, {"i": np.int32, "b": bool, "O": object}[accepts.kinds[0]])
        updated = any(position == input for input, _ in node.operator.updates)
        return (
            value.copy() if updated and value is not None and (name in self.exact or not node.operator.shape) else value
        )
