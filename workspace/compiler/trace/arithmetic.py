"""numpy's maps, reductions and products, on stand-ins. Every dtype comes from numpy's own rules."""

import inspect
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from operators.core.arrays import broadcast_shapes
from operators.core.primitives import matmul, matmul_keeping_ties, multiply_add
from operators.math.functions import erf
from workspace.compiler.ir.declined import SIZED_BY_VALUES, fit, need
from workspace.compiler.ir.functions import COSTS, ONLY_OF_FLOATS, ONLY_OF_INTEGERS
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.sizes import Size, same
from workspace.compiler.trace.rearranging import checked_against
from workspace.compiler.trace.recorder import Recorder, traces
from workspace.compiler.trace.tensor import Tensor

_COMPOSED: dict[str, Any] = {
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "positive": lambda x: x.copy(),
    "fabs": np.absolute,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "fmax": lambda a, b: np.where((a > b) | (b != b), a, b),
    "fmin": lambda a, b: np.where((a < b) | (b != b), a, b),
    "logical_not": lambda x: ~x.astype(bool),
    "logical_and": lambda a, b: a.astype(bool) & b.astype(bool),
    "logical_or": lambda a, b: a.astype(bool) | b.astype(bool),
    "logical_xor": lambda a, b: a.astype(bool) ^ b.astype(bool),
}
_POWERS: dict[float, Any] = {1: np.positive, 2: np.square, 3: lambda x: x * x * x, 0.5: np.sqrt, -1: np.reciprocal}


def _kind(x: Tensor) -> Any:
    return (float if x.dtype.kind == "f" else int) if x.weak else x.dtype


def _as(xp: Recorder, x: Tensor, dtype: np.dtype[Any]) -> Node:
    if x.weak and x.node.op == "number" and not isinstance(x.node.detail, Size):
        return xp.graph.number(x.node.detail, dtype)
    return xp.graph.cast(x.node, dtype)


def _mapped(xp: Recorder, function: str, nodes: list[Node], dtype: np.dtype[Any], weak: bool = False) -> Tensor:
    """float16 is computed in float32, as numpy does."""
    graph, shape = xp.graph, broadcast_shapes(*(node.shape for node in nodes))
    operands = [graph.broadcast(node, shape) for node in nodes]
    operands = [graph.cast(x, np.float32) if x.dtype == np.float16 else x for x in operands]
    return xp.tensor(
        graph.cast(graph.map(function, operands, np.float32 if dtype == np.float16 else dtype), dtype), weak
    )


def _follows_from_bounds(xp: Recorder, name: str, nodes: list[Node]) -> bool | None:
    """So that ids which are known to be good can be checked again where they are computed."""
    if name not in ("less", "greater_equal") or nodes[1].op != "number":
        return None
    if (bound := checked_against(xp, nodes[0])) is None or not (
        same(nodes[1].detail, 0) or same(nodes[1].detail, bound)
    ):
        return None
    return same(nodes[1].detail, bound) == (name == "less")


@traces(np.ufunc)
def _(xp: Recorder, ufunc: np.ufunc, *given: Any, out: tuple[Any, ...] = (), dtype: DTypeLike | None = None) -> Any:
    name, operands = ufunc.__name__, [xp.lift(x) if dtype is None else xp.asarray(x, dtype) for x in given]
    if name == "matmul":
        result = _product(xp, *operands)
    elif name in _COMPOSED:
        need(name != "reciprocal" or operands[0].dtype.kind == "f", "it takes the reciprocal of integers")
        result = _COMPOSED[name](*operands)
    else:
        need(name in COSTS, f"it uses numpy.{name}")
        weak = all(x.weak for x in operands)
        *taken, made = ufunc.resolve_dtypes((*(x.dtype if weak else _kind(x) for x in operands), None))
        need(len(set(taken)) == 1, "it compares signed with unsigned integers")
        need(name not in (ONLY_OF_INTEGERS if made.kind == "f" else ONLY_OF_FLOATS), f"it uses numpy.{name} on {made}")
        nodes = [_as(xp, x, kind) for x, kind in zip(operands, taken)]
        if name == "power" and nodes[1].op == "number" and nodes[1].detail in _POWERS:
            result = _POWERS[nodes[1].detail](xp.tensor(nodes[0], weak))
        elif (truth := _follows_from_bounds(xp, name, nodes)) is not None:
            result = xp.full(nodes[0].shape, truth)
        else:
            result = _mapped(xp, name, nodes, made, weak)
    if not out or getattr(out[0], "weak", False):
        return result
    need(isinstance(out[0], Tensor), "it writes into an array that is no stand-in")
    need(np.can_cast(result.dtype, out[0].dtype, "same_kind"), "it writes a result into another kind of number")
    out[0][...] = result
    return out[0]


@traces(broadcast_shapes)
def _(xp: Recorder, *shapes: Any) -> Any:
    return inspect.unwrap(broadcast_shapes)(*shapes)


@traces(erf)
def _(xp: Recorder, x: Tensor) -> Tensor:
    return _mapped(xp, "erf", [x.node], x.dtype)


@traces(multiply_add)
def _(xp: Recorder, *operands: Tensor) -> Tensor:
    return _mapped(xp, "multiply_add", [x.astype(np.float32).node for x in operands], np.dtype(np.float32))


@traces(np.ndarray.view)
def _(xp: Recorder, x: Any, dtype: DTypeLike) -> Tensor:
    """It cannot be written through."""
    new, graph = np.dtype(dtype), xp.graph
    need("b" not in (x.dtype.kind, new.kind), "it views the bytes of bools")
    count, rest = divmod(x.shape[-1] * x.itemsize, new.itemsize) if x.ndim else (1, x.itemsize != new.itemsize)
    fit(rest == 0, "it refuses its input")

    def forward(node: Node) -> Node:
        old: Any = xp.tensor(node)
        if new.itemsize < old.itemsize:
            whole: Any = xp.tensor(graph.map("joined", [node], f"u{old.itemsize}"))
            shifts = (xp.arange(old.itemsize // new.itemsize) * (8 * new.itemsize)).astype(whole.dtype)
            old = (whole[..., None] >> shifts).astype(f"u{new.itemsize}").reshape(*node.shape[:-1], count)
        parts = new.itemsize // old.itemsize
        return graph.map("joined", [old[..., i::parts].node for i in range(parts)] if parts > 1 else [old.node], new)

    return x.viewed(forward)


@traces(np.where)
def _(xp: Recorder, condition: Any, *choices: Any) -> Tensor:
    need(len(choices) == 2, SIZED_BY_VALUES)
    a, b = map(xp.lift, choices)
    dtype = np.result_type(*(_kind(x)(0) if x.weak else x.dtype for x in (a, b)))
    nodes = [xp.asarray(condition, bool).node, _as(xp, a, dtype), _as(xp, b, dtype)]
    return _mapped(xp, "where", nodes, dtype)


@traces(np.clip)
def _(xp: Recorder, x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _axes(x: Tensor, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def _reduced(xp: Recorder, function: str, x: Tensor, axis: Any, keepdims: bool, dtype: DTypeLike) -> Tensor:
    """Sums are taken in short blocks, so that float32 keeps its digits without the cost of float64."""
    axes, working = _axes(x, axis), x.dtype if x.dtype == np.float32 else np.dtype(dtype)
    node = xp.graph.cast(x.node, np.float32 if working == np.float16 else working)
    shape = tuple(1 if i in axes else size for i, size in enumerate(x.shape) if keepdims or i not in axes)
    if math.prod(x.shape[i] for i in axes) == 0:
        need(function in ("add", "multiply") or x.dtype.kind == "b", "it takes the largest or least of nothing")
        return xp.full(shape, function in ("multiply", "minimum"), dtype)
    return xp.tensor(xp.graph.reshape(xp.graph.cast(xp.graph.reduce(function, node, axes), dtype), shape))


def _declare_total(function: Any, name: str) -> None:
    @traces(function)
    def _(xp: Recorder, x: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
        made = function(np.zeros(1, x.dtype), dtype=dtype).dtype
        return _reduced(xp, name, x if made.kind == "f" else x.astype(made), axis, keepdims, made)


def _declare_extreme(name: str, of_values: Any, of_truths: Any, of_positions: Any) -> None:
    @traces(*of_values)
    def extreme(xp: Recorder, x: Tensor, axis: Any = None, *, keepdims: bool = False, initial: Any = None) -> Any:
        found = _reduced(xp, name, x, axis, keepdims, x.dtype)
        return found if initial is None else getattr(np, name)(found, initial)

    @traces(of_truths)
    def _(xp: Recorder, x: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
        truth = extreme(xp, x.astype(bool), axis, keepdims=keepdims)
        truth.usually = of_truths is np.all
        return truth

    @traces(of_positions)
    def _(xp: Recorder, x: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
        need(axis is not None or not keepdims, "it keeps the axes of a flat position")
        x, (axis,) = (x.ravel(), (0,)) if axis is None else (x, _axes(x, axis))
        positions = xp.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - 1 - axis))
        is_best = (x == extreme(xp, x, axis, keepdims=True)) | (x != x)
        return np.where(is_best, positions, x.shape[axis]).min(axis, keepdims=keepdims)


_declare_total(np.sum, "add")
_declare_total(np.prod, "multiply")
_declare_extreme("maximum", (np.max, np.amax), np.any, np.argmax)
_declare_extreme("minimum", (np.min, np.amin), np.all, np.argmin)


@traces(np.mean)
def _(xp: Recorder, x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    made = np.mean(np.zeros(1, x.dtype), dtype=dtype).dtype
    sums = x.sum(axis, np.promote_types(made, np.float32), keepdims=keepdims)
    return (sums / math.prod(x.shape[i] for i in _axes(x, axis))).astype(made)


@traces(matmul, matmul_keeping_ties)
def _product(xp: Recorder, left: Any, right: Any) -> Tensor:
    a, b, graph = xp.lift(left), xp.lift(right), xp.graph
    fit(a.ndim and b.ndim and a.shape[-1] == b.shape[max(b.ndim - 2, 0)], "its matrices do not fit together")
    if b.ndim == 1:
        return _product(xp, a, b[:, None])[..., 0]
    if a.ndim == 1:
        return _product(xp, a[None], b)[..., 0, :]
    dtype, batch = np.result_type(a.dtype, b.dtype), broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if a.shape[-1] == 0:
        return xp.zeros((*batch, a.shape[-2], b.shape[-1]), dtype)
    if b.ndim == 2:  # the whole stack is one matrix
        return xp.tensor(graph.product(graph.cast(a.node, dtype), graph.cast(b.node, dtype), 0, 1))
    factors = [graph.broadcast(graph.cast(x.node, dtype), (*batch, *x.shape[-2:])) for x in (a, b)]
    return xp.tensor(graph.product(factors[0], factors[1], len(batch), 1))
