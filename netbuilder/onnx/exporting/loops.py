"""Records ONNX's Loop and If round Python functions of traced values."""

from collections.abc import Callable, Sequence

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.tracing import Dim, Size, Unsupported, Value, constant, record, recording

# From the turn's number and the carried values to: whether to go on, the carried values, and rows to collect.
Body = Callable[[Value, list[Value]], tuple[Value | None, list[Value], list[Value]]]
Branch = Callable[[], list[Value]]


class Unlike(Unsupported):
    """A value has another type or rank in the other branch, or in the next turn."""


def _common_shape(a: Value, b: Value, what: str) -> list[Dim | None]:
    if (a.dtype, a.ndim) != (b.dtype, b.ndim):
        raise Unlike(f"{what} is {a.dtype} with {a.ndim} axes one time, but {b.dtype} with {b.ndim} another")
    return [first if first == second else None for first, second in zip(a.shape, b.shape)]


def _alike(x: Value, other: Value) -> Value:
    """A value of ONNX has one rank, but nets write [0] for any empty tensor, and [] or [1] for any single element."""
    if x.shape == (0,) and other.ndim > 1:
        return t.reshape(x, [0, *(dim if isinstance(dim, int) else 0 for dim in other.shape[1:])])
    return t.reshape(x, [1] * other.ndim) if x.ndim < other.ndim and set(x.shape) <= {1} else x


def branch(condition: Value, then: Branch, otherwise: Branch, are_outputs: bool = False) -> list[Value]:
    """Only results that `are_outputs` of the model may differ in rank. They are declared with the larger."""
    test, graphs = t.scalar(condition, bool), []
    if test.known is not None:
        return then() if test.known else otherwise()
    for body in (then, otherwise):
        with recording() as graph:
            graph.outputs = body()
        graphs.append(graph)
    for graph, other in (graphs, graphs[::-1]):
        squeezed = {x for node in graph.nodes if node.kind == "Squeeze" for x in node.outputs}  # no placeholders
        with recording() as tail:
            graph.outputs = [x if x in squeezed else _alike(x, y) for x, y in zip(graph.outputs, other.outputs)]
        graph.nodes += tail.nodes
    results = []
    for a, b in zip(graphs[0].outputs, graphs[1].outputs):
        is_free = are_outputs and a.ndim != b.ndim and a.dtype == b.dtype
        shape = [None] * max(a.ndim, b.ndim) if is_free else _common_shape(a, b, f"'{a.label or b.label}'")
        results.append(Value(a.dtype, shape))
    return record("If", [test], results, then_branch=graphs[0], else_branch=graphs[1])


def loop(
    body: Body, initial: Sequence[Value], condition: Value | None = None, turns: "Size | None" = None
) -> list[Value]:
    """The last carried values, and then the stacks of collected rows."""
    carried = [Value(x.dtype, x.shape) for x in initial]
    while True:  # until the body keeps every size that it is promised
        turn, going = Value(np.int64, []), Value(bool, [])
        with recording([turn, going, *carried]) as graph:
            again, after, rows = body(turn, carried)
            after = list(map(_alike, after, carried))
            graph.outputs = [going if again is None else t.scalar(again, bool), *after, *rows]
        initial = list(map(_alike, initial, after))
        shapes = [_common_shape(x, y, f"'{y.label}'") for x, y in zip(initial, after)]
        kept = [None not in shape or _is_loose(x, first, shape) for x, first, shape in zip(carried, initial, shapes)]
        if all(kept) and all(x.ndim == y.ndim for x, y in zip(carried, after)):
            break
        carried = [Value(x.dtype, shape) for x, shape in zip(initial, shapes)]
    results = [Value(x.dtype, shape) for x, shape in zip(initial, shapes)]
    results += [Value(x.dtype, [None, *(dim if isinstance(dim, int) else None for dim in x.shape)]) for x in rows]
    limit = None if turns is None else t.scalar(turns, np.int64)
    test = constant(True) if condition is None else t.scalar(condition, bool)
    return record("Loop", [limit, test, *initial], results, body=graph)


def _is_loose(carried: Value, initial: Value, shape: Sequence[Dim | None]) -> bool:
    """Whether the body was traced without relying on the sizes that change."""
    return all(dim is not None or assumed != first for dim, assumed, first in zip(shape, carried.shape, initial.shape))
