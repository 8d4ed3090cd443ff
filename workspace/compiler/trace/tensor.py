"""A stand-in for an array. It answers for its shape and dtype, and turns all else into nodes of a graph."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from operators.core.stand_ins import TracedTensor
from workspace.compiler.ir.declined import SIZED_BY_VALUES, Declined, fit, need
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.sizes import Dim, Dims, Size

Forward = Callable[[Node], Node]  # from a base to its view
Backward = Callable[[Node, Node], Node]  # from a base and its view's new value to the base's

_MOST_PARTIAL_WRITES = 4  # each copies the whole tensor
_REASONS = {
    **dict.fromkeys(("nonzero", "unique", "bincount"), SIZED_BY_VALUES),
    **dict.fromkeys(("sort", "argsort", "partition"), "it sorts"),
}


def as_shape(sizes: Any) -> Dims:
    if isinstance(sizes, (int, np.integer, Size)):
        sizes = (sizes,)
    return tuple(size if isinstance(size, Size) else int(size) for size in sizes)


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *arguments, **keywords: self.xp.rule_for(function)(self, *arguments, **keywords)


class Tensor(NDArrayOperatorsMixin, TracedTensor):
    """A view follows its base, and a write to it goes through to the base."""

    __slots__ = ("_backward", "_base", "_forward", "_node", "_seen", "_writes", "usually", "weak", "xp")

    def __init__(self, xp: Any, node: Node, weak: bool = False) -> None:
        self.xp, self._node, self.weak = xp, node, weak
        self._base: Tensor | None = None
        self._writes = 0
        self.usually: bool | None = None  # what a branch on it is expected to find

    def viewed(self, forward: Forward, backward: Backward | None = None) -> "Tensor":
        view = Tensor(self.xp, forward(self.node))
        view._base, view._seen, view._forward, view._backward = self, self.node, forward, backward
        return view

    _seen: Node
    _forward: Forward
    _backward: Backward | None

    @property
    def node(self) -> Node:
        if self._base is not None and self._base.node is not self._seen:
            self._seen = self._base.node
            self._node = self._forward(self._seen)
        return self._node

    def assign(self, node: Node) -> None:
        if self._base is None:
            self._node, self._writes = node, self._writes + (node.behind_views().op == "assemble")
            need(self._writes <= _MOST_PARTIAL_WRITES, "it writes to a tensor slice by slice")
        elif self._backward is None:
            raise Declined("it writes to a view in which elements repeat")
        else:
            self._base.assign(self._backward(self._base.node, node))

    @property
    def shape(self) -> Dims:
        return self._node.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._node.dtype

    @property
    def size(self) -> Dim:
        return self._node.size

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Declined(_REASONS.get(name, f"it uses an array's '{name}'"))

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise Declined("it hands a tensor to a function that cannot be traced")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        need(method == "__call__", f"it uses {ufunc.__name__}.{method}")
        return self.xp.rule_for(np.ufunc)(ufunc, *operands, **keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        try:
            return self.xp.rule_for(function)(*arguments, **keywords)
        except Declined as reason:
            if "cannot be traced" not in str(reason):
                raise
            raise Declined(_REASONS.get(function.__name__, f"it uses numpy.{function.__name__}")) from None

    def __format__(self, form: str) -> str:
        return "?"  # in the message of a check

    def __len__(self) -> Any:
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return self.xp.assume(self.node, self.usually)

    def item(self) -> Any:
        (value,) = self.xp.values(self.node)
        return value

    def __index__(self) -> int:
        return self.item().__index__()

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def tolist(self) -> Any:
        values = self.xp.values(self.node)
        return list(values) if self.ndim == 1 else np.array(values, object).reshape(self.shape).tolist()

    def copy(self, order: str = "C") -> "Tensor":
        return Tensor(self.xp, self.node)

    def astype(self, dtype: DTypeLike, order: str = "K", copy: bool = True) -> "Tensor":
        return self if self.dtype == dtype and not copy else self.xp.tensor(self.xp.graph.cast(self.node, dtype))

    def reshape(self, *sizes: Any, order: str = "C") -> "Tensor":
        need(order == "C", "it reshapes in Fortran's order")
        shape, graph = list(as_shape(sizes[0] if len(sizes) == 1 else sizes)), self.xp.graph
        if -1 in shape:
            shape[shape.index(-1)] = self.size // -math.prod(shape)
        fit(math.prod(shape) == self.size, "it reshapes to another size")
        return self.viewed(lambda x: graph.reshape(x, tuple(shape)), lambda old, new: graph.reshape(new, old.shape))

    def ravel(self) -> "Tensor":
        return self.reshape(self.size)

    def flatten(self) -> "Tensor":
        return self.ravel().copy()

    def squeeze(self, axis: Any = None) -> "Tensor":
        ones = [i for i, size in enumerate(self.shape) if axis is None and size == 1]
        dropped = ones if axis is None else normalize_axis_tuple(axis, self.ndim)
        return self.reshape([size for i, size in enumerate(self.shape) if i not in dropped])

    def transpose(self, *axes: Any) -> "Tensor":
        given = axes[0] if len(axes) == 1 else axes or None
        order: Sequence[int] = range(self.ndim)[::-1] if given is None else normalize_axis_tuple(given, self.ndim)
        need(len(order) == self.ndim, "it transposes by too few axes")
        back, graph = [order.index(axis) for axis in range(self.ndim)], self.xp.graph
        return self.viewed(lambda x: graph.transpose(x, order), lambda old, new: graph.transpose(new, back))

    def swapaxes(self, first: int, second: int) -> "Tensor":
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.transpose(axes)

    def fill(self, value: Any) -> None:
        self[...] = value

    __getitem__, __setitem__ = _method(np.ndarray.__getitem__), _method(np.ndarray.__setitem__)
    sum, prod, max, min, mean = map(_method, (np.sum, np.prod, np.max, np.min, np.mean))
    any, all, argmax, argmin = map(_method, (np.any, np.all, np.argmax, np.argmin))
    take, clip, repeat, cumsum, searchsorted = map(_method, (np.take, np.clip, np.repeat, np.cumsum, np.searchsorted))
    view = _method(np.ndarray.view)
