"""Tensors that stand for a graph's values. Computing with them records ONNX nodes, with their types and shapes."""

import contextlib
import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from operators.core.arrays import is_array
from operators.core.errors import BadInput
from operators.core.int8 import codes_and_grid
from operators.core.types import Array

Dim: TypeAlias = int | str  # a name stands for a size that only a run tells; equal names mean equal sizes
Size: TypeAlias = "int | Value"  # a size to compute with: a number, or a vector of one int64
UNNAMED = "?"  # begins the name of a size that the user did not name

_SMALL = 64  # shape inference is shown the values of constants up to this size, and equal ones are shared
_RANDOM = ("RandomNormalLike", "RandomUniformLike")
_numbers = itertools.count()

# numpy's functions that accept a Value, so that rules read as formulas.
FUNCTIONS: dict[Any, Callable[..., "Value"]] = {}


_Untyped: Any = object  # numpy's stubs do not know that its functions dispatch, and would refuse a Value


class Unsupported(BadInput):
    """ONNX cannot express an operator as it is used here."""


class NeedsOpset(Unsupported):
    def __init__(self, least: int, what: str) -> None:
        super().__init__(f"{what} needs opset {least} or later")
        self.least = least


def _operator(function: Any, reflected: bool = False) -> Callable[[Any, Any], "Value"]:
    return lambda a, b: FUNCTIONS[function](b, a) if reflected else FUNCTIONS[function](a, b)


class Value(_Untyped):
    """A tensor of known type and rank."""

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _operator(np.floor_divide, True)
    __mod__, __rmod__ = _operator(np.remainder), _operator(np.remainder, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __and__, __or__ = _operator(np.bitwise_and), _operator(np.bitwise_or)
    __hash__ = object.__hash__

    def __init__(self, dtype: DTypeLike, shape: Sequence[Dim | None], known: Array | None = None) -> None:
        self.dtype: Any = np.dtype(dtype)
        self.shape: tuple[Dim, ...] = tuple(f"{UNNAMED}{next(_numbers)}" if dim is None else dim for dim in shape)
        self.known = known  # the elements of a constant
        self.label: str | None = None  # the blob that it is named after
        self.sizes: list[Size] | None = None  # the elements of a vector that was put together from sizes
        self.measures: str | None = None  # the name of the size that it holds
        self.grid: tuple[Any, Any] | None = None  # the scale and the zero point, if it is an Int8 tensor's codes
        self.affine: tuple[Value, Value, Value] | None = None  # the X, W and b of the FC that made it

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dims(self) -> list[Size]:
        return [self.dim(axis) for axis in range(self.ndim)]

    def dim(self, axis: int) -> Size:
        dim, axis = self.shape[axis], axis % self.ndim
        if isinstance(dim, int):
            return dim
        size = emit("Shape", self, start=axis, end=axis + 1, shape=[1])
        size.measures = dim
        return size

    def __neg__(self) -> "Value":
        return FUNCTIONS[np.negative](self)

    def __abs__(self) -> "Value":
        return FUNCTIONS[np.absolute](self)

    def __invert__(self) -> "Value":
        return FUNCTIONS[np.invert](self)

    def __bool__(self) -> bool:
        raise Unsupported("it needs a value that only a run tells")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> "Value":
        return self.__array_function__(ufunc, (), inputs, {})

    def __array_function__(self, function: Any, types: Any, inputs: Any, keywords: Any) -> "Value":
        return FUNCTIONS[function](*inputs, **keywords)


def named_size(size: Value) -> Value:
    """Notes that a vector of one element holds a size, which is then the same wherever it appears in a shape."""
    size.measures = size.measures or f"{UNNAMED}{next(_numbers)}"
    return size


@dataclass(eq=False)
class Node:
    kind: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict[str, Any]


@dataclass(eq=False)
class Graph:
    """The main graph, a branch or a loop's body."""

    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)


@dataclass
class _Recording:
    opset: int
    graph: Graph
    seen: ChainMap[Any, Any]  # what this graph and those round it have computed already


_recording: ContextVar[_Recording] = ContextVar("recording")


@contextlib.contextmanager
def recording(inputs: Sequence[Value] = (), opset: int | None = None) -> Iterator[Graph]:
    """Records a main graph, or without an `opset` one that lies within the current graph."""
    graph = Graph(list(inputs))
    seen = _recording.get().seen.new_child() if opset is None else ChainMap()
    token = _recording.set(_Recording(opset or current_opset(), graph, seen))
    try:
        yield graph
    finally:
        _recording.reset(token)


def current_opset() -> int:
    return _recording.get().opset


def need_opset(least: int, what: str) -> None:
    if current_opset() < least:
        raise NeedsOpset(least, what)


def check_text(array: Array | None) -> None:
    if array is None or array.dtype != object:
        return
    for text in array.flat:
        if text.decode(errors="ignore").encode() != text:
            raise Unsupported(f"ONNX's strings are UTF-8, which {text!r:.40} is not")


def constant(elements: Any, dtype: DTypeLike | None = None) -> Value:
    array = np.asarray(elements, dtype)
    check_text(array)
    value = Value(array.dtype, array.shape, array)
    if array.size > _SMALL or array.dtype == object:
        return value
    return _recording.get().seen.maps[-1].setdefault((array.dtype, array.shape, array.tobytes()), value)


def held(blob: Any) -> Value | None:
    """What a blob holds as a constant, if that is a tensor."""
    codes, grid = codes_and_grid(blob)
    if grid is None:
        return constant(blob) if is_array(blob) else None
    value = Value(codes.dtype, codes.shape, codes)  # not shared, since equal codes may stand for other values
    value.grid = grid
    return value


def as_value(given: Any) -> Value:
    """A list holds int64, as ONNX's axes and sizes do."""
    return given if isinstance(given, Value) else constant(given, np.int64 if isinstance(given, list) else None)


def type_of(value: Value, keep_unnamed: bool = False) -> onnx.TypeProto:
    shape = [None if not keep_unnamed and str(dim).startswith(UNNAMED) else dim for dim in value.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def emit(kind: str, *inputs: Any, shape: Sequence[Dim | None] | None = None, **attributes: Any) -> Value:
    """Records a node of one output. `shape` is for those whose shape ONNX cannot infer."""
    return emit_many(kind, 1, *inputs, shapes=None if shape is None else [shape], **attributes)[0]


def emit_many(
    kind: str, count: int, *inputs: Any, shapes: Sequence[Sequence[Dim | None]] | None = None, **attributes: Any
) -> list[Value]:
    state, values = _recording.get(), [None if given is None else as_value(given) for given in inputs]
    key = (kind, count, tuple(map(id, values)), repr(attributes))
    if kind in _RANDOM or key not in state.seen:
        types = _inferred(kind, count, values, attributes)
        outputs = [
            Value(helper.tensor_dtype_to_np_dtype(found.elem_type), shapes[i] if shapes else _shape_of(found))
            for i, found in enumerate(types)
        ]
        state.seen[key] = record(kind, values, outputs, **attributes)
    return state.seen[key]


def record(kind: str, inputs: Sequence[Value | None], outputs: list[Value], **attributes: Any) -> list[Value]:
    """Records a node whose outputs the caller has worked out."""
    _recording.get().graph.nodes.append(Node(kind, list(inputs), outputs, attributes))
    return outputs


def _shape_of(found: Any) -> list[Dim | None]:
    if not found.HasField("shape"):
        raise Unsupported("the number of axes of its result depends on the run")
    return [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in found.shape.dim]


def _inferred(kind: str, count: int, inputs: Sequence[Value | None], attributes: dict[str, Any]) -> list[Any]:
    """The tensor types of a node's outputs. ONNX checks the node as well."""
    given = {f"input{i}": value for i, value in enumerate(inputs) if value is not None}
    names = ["" if value is None else f"input{i}" for i, value in enumerate(inputs)]
    node = helper.make_node(kind, names, [f"output{i}" for i in range(count)], **attributes)
    types = {name: type_of(value, keep_unnamed=True) for name, value in given.items()}
    elements = {
        name: numpy_helper.from_array(value.known)
        for name, value in given.items()
        if value.known is not None and value.known.size <= _SMALL
    }
    schema, opsets = onnx.defs.get_schema(kind, current_opset()), [helper.make_opsetid("", current_opset())]
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, elements, opset_imports=opsets)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as problem:
        listed = ", ".join(f"{value.dtype}{list(value.shape)}" for value in given.values())
        raise Unsupported(f"ONNX's {kind} refuses {listed}: {str(problem).splitlines()[0]}") from None
    return [found[name].tensor_type for name in node.output]
