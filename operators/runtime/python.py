"""Python functions as operators. A net holds only a token for the function, so a model file cannot carry code."""

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from operators import MANY, Array, BadInput, Context, Gradient, Ints, operator
from operators.core.arrays import allocate
from operators.core.registry import anywhere
from operators.core.tensor_protos import dtype_of, storable

Callback = Callable[..., object]


class Builder(NamedTuple):
    """Makes a function for each operator of each created net, from its own copy of the arguments."""

    build: Callable[..., Callback]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


@dataclass(frozen=True)
class _Callbacks:
    forward: Callback | Builder
    backward: Callback | Builder | None
    pass_workspace: bool


_registered: dict[str, _Callbacks] = {}
_numbers = itertools.count()


def register(forward: Callback | Builder, backward: Callback | Builder | None, pass_workspace: bool) -> str:
    named = forward.build if isinstance(forward, Builder) else forward
    token = f"{getattr(named, '__name__', type(named).__name__)}:{next(_numbers)}"
    _registered[token] = _Callbacks(forward, backward, pass_workspace)
    return token


class Tensor:
    """An input or output, as the function sees it."""

    def __init__(self, name: str, value: Any) -> None:
        self.name = name
        self.value = value

    @property
    def data(self) -> Array:
        if self.value is None:
            raise BadInput(f"the output '{self.name}' has no data yet: call its feed() or reshape() first")
        return self.value

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    def fetch(self) -> Array:
        return self.data.copy()

    def feed(self, array: Any) -> None:
        self.value = storable(np.array(array, order="C"))

    def reshape(self, shape: Sequence[int]) -> None:
        """Keeps the contents if the size is the same. A new tensor is float32."""
        old = self.value if isinstance(self.value, np.ndarray) else np.empty(0, np.float32)
        self.value = old.reshape(shape) if old.size == np.prod(shape) else _zeros(shape, old.dtype)

    def init(self, shape: Sequence[int], data_type: int) -> None:
        self.value = _zeros(shape, dtype_of(data_type))


def _zeros(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    array = allocate(tuple(shape), dtype)
    if dtype.kind != "O":
        array.fill(0)
    return array


def _callbacks(token: str) -> _Callbacks:
    if token not in _registered:
        raise BadInput(f"its function '{token}' belongs to another process: add the operator again with net.Python")
    return _registered[token]


def _built(builder: Builder, context: Context) -> Callback:
    if not context.state:
        args, kwargs = copy.deepcopy((builder.args, builder.kwargs))
        if not callable(function := builder.build(*args, **kwargs)):
            raise BadInput(f"its builder must return a function, not {type(function).__name__}")
        context.state["function"] = function
    return context.state["function"]


def _call(source: Callback | Builder, pass_workspace: bool, values: Sequence[Any], context: Context) -> tuple[Any, ...]:
    function = _built(source, context) if isinstance(source, Builder) else source
    tensors = {name: Tensor(name, context.previous(i)) for i, name in enumerate(context.outputs)}
    tensors |= {name: Tensor(name, value) for name, value in zip(context.inputs, values)}
    inputs, outputs = ([tensors[name] for name in names] for names in (context.inputs, context.outputs))
    function(inputs, outputs, *([context.workspace] if pass_workspace else []))
    return tuple(output.value for output in outputs)


_TRAITS: dict[str, Any] = {
    "outputs": (0, MANY),
    "in_place": anywhere,
    "host_only": True,
    "effects": True,
    "runs_user_code": True,
}


@operator("Python", **_TRAITS)
def python(
    *inputs: object,
    context: Context,
    token: str,
    grad_output_indices: Ints | None = None,
    grad_input_indices: Ints | None = None,
) -> tuple[Any, ...]:
    """Calls `function(inputs, outputs)`."""
    callbacks = _callbacks(token)
    return _call(callbacks.forward, callbacks.pass_workspace, inputs, context)


@operator("PythonGradient", **_TRAITS)
def python_gradient(*inputs: object, context: Context, token: str) -> tuple[Any, ...]:
    """Calls the gradient function with the forward inputs, the forward outputs and the outputs' gradients."""
    callbacks = _callbacks(token)
    if callbacks.backward is None:
        raise BadInput(f"the function '{token}' has no gradient: pass grad_f to net.Python")
    return _call(callbacks.backward, callbacks.pass_workspace, inputs, context)


@python.gradient
def _(g: Gradient) -> None:
    incoming = [g.of_output(i) for i in g.settings["grad_output_indices"] or range(len(g.outputs))]
    outgoing = [g.of(g.inputs[i]) for i in g.settings["grad_input_indices"] or range(len(g.inputs))]
    g.emit(python_gradient, [*map(str, g.inputs), *g.outputs, *incoming], outgoing)
