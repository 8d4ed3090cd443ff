"""Works out a small value while tracing: a shape that a net puts together, or the way that a branch will go."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workspace.compiler.ir.declined import NotYetComputed
from workspace.compiler.ir.graph import INLINE, Node, reachable
from workspace.compiler.ir.sizes import Dim, Size, hint

_MOST_NODES, _MOST_ELEMENTS = 200, 256
_KEEP_SYMBOLS = ("add", "subtract", "multiply", "negative", "maximum", "minimum", "floor_divide", "remainder")
_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


def sources_of(x: Node, *more_steps: str) -> list[Node]:
    """The inputs that it follows from, in a few small steps."""
    nodes, steps = reachable([x]), (*INLINE, "input", "assemble", "packed", *more_steps)
    if nodes[_MOST_NODES:] or any(y.op not in steps or y.in_rule or hint(y.size) > _MOST_ELEMENTS for y in nodes):
        raise NotYetComputed("it needs a value that it has computed")
    return [node for node in nodes if node.op == "input"]


def foreseen(x: Node, read: Callable[[Node], Any], settle: Callable[[Any], int]) -> Any:
    """An array. Sizes stay symbols where they can, in an array of objects; `settle` makes a number of one.

    If that is `hint`, none is kept, and so no guard is left.
    """
    arrays: dict[Node, Any] = {}
    for node in reachable([x]):
        array = read(node) if node.op == "input" else _step(node, [arrays[y] for y in node.operands], settle)
        arrays[node] = array = np.asarray(array, object if isinstance(array, (int, Size)) else None)
        if not any(isinstance(item, Size) for item in (array.flat if array.dtype == object else ())):
            arrays[node] = array.astype(node.dtype)
    return arrays[x]


def _step(node: Node, operands: list[Any], settle: Callable[[Any], int]) -> Any:
    shape, detail = tuple(map(settle, node.shape)), node.detail

    def plain(array: Any, like: Node) -> Any:
        return np.vectorize(settle, [like.dtype])(array) if array.dtype == object else array

    if node.op == "number":
        is_settled = isinstance(detail, Size) and (node.dtype.kind != "i" or settle is hint)
        return settle(detail) if is_settled else detail
    if node.op == "count":
        return np.arange(shape[0])
    if node.op in ("reshape", "packed"):
        return operands[0].reshape(shape)
    grid = np.indices(shape, sparse=True)
    if node.op == "view":
        places = (sum((grid[axis] * settle(step) for axis, step in steps), settle(start)) for start, steps in detail)
        return np.broadcast_to(np.asarray(operands[0][tuple(places)], operands[0].dtype), shape)
    if node.op == "pick":
        ids = map(plain, operands[1:], node.operands[1:])
        return operands[0][tuple(next(ids) if axis is None else grid[axis] for axis in detail)]
    if node.op == "assemble":
        return _assembled(shape, operands, detail, settle)
    if detail == "cast" and node.dtype in (np.int32, np.int64) and operands[0].dtype == object:
        return operands[0]
    if detail not in (*_KEEP_SYMBOLS, *_COMPARISONS, "where"):
        operands = list(map(plain, operands, node.operands))
    if node.op == "reduce":
        return getattr(np, detail[0]).reduce(operands[0], detail[1])
    if detail != "cast" and not hasattr(np, detail):
        raise NotYetComputed("it needs a value that it has computed")
    return operands[0].astype(node.dtype) if detail == "cast" else getattr(np, detail)(*operands)


def _assembled(shape: tuple[int, ...], operands: list[Any], corners: Any, settle: Callable[[Dim], int]) -> Any:
    whole = np.empty(shape, object)
    for beneath in operands[: -len(corners)]:
        whole[...] = beneath
    for piece, corner in zip(operands[-len(corners) :], corners):
        lines = (settle(start) + settle(step) * np.arange(size) for (start, step), size in zip(corner, piece.shape))
        whole[np.ix_(*lines)] = piece
    return whole
