"""Branches and loops."""

from collections.abc import Callable, Sequence

from netbuilder.onnx.importing.bags import pooled_at_once
from netbuilder.onnx.importing.element_types import BOOL, INT64
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Op, Value
from netbuilder.onnx.importing.registry import rule
from operators.core.checks import require

Turn = Callable[[Node, Value, Value, Sequence[Value]], Sequence[Value]]


def _of_any_size(value: Value) -> Value:
    """Like a value that a loop carries, whose sizes may change from turn to turn."""
    return Value(value.elem_type, None if value.rank is None else (None,) * value.rank, hint="carried")


@rule("If")
def if_(n: Node) -> list[Value]:
    if known := n.x.known():
        return n.scope.nested(ops=n.scope.ops).graph(n["then_branch" if known[0] else "else_branch"], [])
    outputs = [Value(0, hint="chosen") for _ in n.proto.output]

    def branch(name: str) -> Callable[[Node], list[Value]]:
        def fill(inner: Node) -> list[Value]:
            results = inner.scope.graph(n[name], [])
            require(len(results) == len(outputs), f"its {name} has {len(results)} outputs, not {len(outputs)}")
            for result, output in zip(results, outputs):
                agrees = not output.elem_type or output.rank == result.rank
                output.elem_type, output.shape = result.elem_type, _of_any_size(result).shape if agrees else None
                inner.scope.ops.append(Op("Copy", [result], [output]))
            return outputs

        return fill

    nets = {"then_net": n.body([], branch("then_branch")), "else_net": n.body([], branch("else_branch"))}
    n.scope.ops.append(Op("If", [n.x], outputs, nets))
    return outputs


def _looped(n: Node, count: Value | None, going: Value | None, initial: Sequence[Value], turn: Turn) -> list[Value]:
    """`turn` gives the condition, the carried values and the rows to collect."""
    number, condition = Value(INT64, (), hint="turn"), Value(BOOL, (), hint="going")
    carried, results = [_of_any_size(value) for value in initial], list[Value]()

    def fill(inner: Node) -> list[Value]:
        again, *made = turn(inner, number, condition, carried)
        require(len(made) == len(n.proto.output), f"its body makes {len(made)} values, not {len(n.proto.output)}")
        results.extend(made)
        rows = [inner.ExpandDims(row, dims=[0]) for row in made[len(carried) :]]
        return [*map(inner.Copy, [again, *made[: len(carried)]]), *rows]

    body = n.body([number, condition, *carried], fill)
    # As in onnxruntime, the body can end even a loop that was given no condition.
    arguments = {"has_trip_count": count is not None, "has_cond": 1, "num_loop_carried_deps": len(initial)}
    first = count or n.constant(0), going or n.constant(True, BOOL)
    outputs = pooled_at_once(n, count, first[1], initial, body) or n.emit(
        "ONNXWhile", *first, *initial, outputs=len(results), body=body, **arguments
    )
    for position, (output, result) in enumerate(zip(outputs, results)):
        output.elem_type = result.elem_type
        if result.shape is not None and position >= len(initial):
            output.shape = (None,) * (len(result.shape) + 1)
        elif position < len(initial) and result.rank == initial[position].rank:
            output.shape = _of_any_size(result).shape
    return outputs


@rule("Loop")
def loop(n: Node) -> list[Value]:
    def turn(inner: Node, number: Value, condition: Value, carried: Sequence[Value]) -> list[Value]:
        return inner.scope.graph(n["body"], [number, condition, *carried])

    return _looped(n, n.input(0), n.input(1), [value for value in n.inputs[2:] if value], turn)


def _arranged(n: Node, rows: Value, axis: int, backwards: bool) -> Value:
    y = n.ONNXSlice(rows, *(n.constant([setting]) for setting in (-1, -(2**63), -1))) if backwards else rows
    if not axis:
        return y
    order = list(range(1, n.rank_of(rows)))
    order.insert(axis % n.rank_of(rows), 0)
    return n.Transpose(y, axes=order)


@rule("Scan", since=9)
def scan(n: Node) -> list[Value]:
    count = len(n.operands) - n["num_scan_inputs"]
    require(0 <= count < len(n.operands), f"num_scan_inputs is {n['num_scan_inputs']}, of {len(n.operands)} inputs")
    sequences, zeros = n.operands[count:], [0] * (len(n.operands) + len(n.proto.output))
    axes, directions = n["scan_input_axes"] or zeros, n["scan_input_directions"] or zeros

    def turn(inner: Node, number: Value, condition: Value, carried: Sequence[Value]) -> list[Value]:
        elements = []
        for sequence, axis, backwards in zip(sequences, axes, directions):
            element = inner.Gather(sequence, inner.Sub(-1, number) if backwards else number, axis=axis, wrap_indices=1)
            if sequence.shape:
                element.shape = tuple(size for i, size in enumerate(sequence.shape) if i != axis % len(sequence.shape))
            elements.append(element)
        return [condition, *inner.scope.graph(n["body"], [*carried, *elements])]

    outputs = _looped(n, n.sizes(sequences[0], axes[:1]), None, n.operands[:count], turn)
    layouts = zip(outputs[count:], n["scan_output_axes"] or zeros, n["scan_output_directions"] or zeros)
    return [*outputs[:count], *(_arranged(n, rows, axis, bool(way)) for rows, axis, way in layouts)]
