"""The gradient makers that operators which only move elements share."""

from collections.abc import Mapping, Sequence
from typing import Any

from operators.core.gradient import Gradient, Input
from operators.core.registry import GradientMaker, Operator


def applying(backward: Operator | str) -> GradientMaker:
    """The first input's gradient is `backward` of the output's, with the forward arguments."""

    def maker(g: Gradient) -> None:
        g.emit(backward, [g.of_output()], [g.of(g.inputs[0])])

    return maker


def choosing(g: Gradient) -> None:
    """For (condition, A, B): each of A and B gets the gradient where it was chosen, and 0 elsewhere."""
    (condition, a, b), dy = g.inputs, g.of_output()
    zeros = g.temporary(dy + "_zeros")
    g.emit("ConstantFill", [dy], [zeros], inherit=False, value=0.0, dtype_of_input=1)
    shares = [(g.of(a), [dy, zeros]), (g.of(b), [zeros, dy])]
    for target, choices in sorted(shares, key=lambda share: share[0] == dy):  # in place, dY is overwritten last
        g.emit(g.op.type, [condition, *choices], [target])


def trace_back(
    g: Gradient, x: Input, inputs: Sequence[str], outputs: Mapping[int, int], count: int = 1, **arguments: Any
) -> None:
    """Gives X its gradient by numbering its elements, and running the operator again to see where the numbers go.

    That run takes `inputs`, among which is X, and has `count` outputs. `outputs` maps those that hold numbers to the
    forward outputs that they stand for.
    """
    reached = {again: output for again, output in outputs.items() if g.of_outputs[output] is not None}
    if not reached:
        return
    numbers, moved = g.temporary(x + "_numbers"), [g.temporary(g.outputs[0] + "_numbers") for _ in range(count)]
    g.emit("ONNXNumberElements", [g.shape_of(x)], [numbers])
    g.emit(g.op.type, [numbers if input is x else input for input in inputs], moved, **arguments)
    shares = [g.temporary(x + "_share") for _ in reached] if len(reached) > 1 else [g.of(x)]
    for share, (again, output) in zip(shares, reached.items()):
        g.emit("ONNXReturnElements", [g.of_output(output), moved[again], g.shape_of(x)], [share])
    if len(shares) > 1:
        g.emit("Sum", shares, [g.of(x)])


def moving(position: int = 0, inputs: int | None = None, **arguments: Any) -> GradientMaker:
    """The first output is made of elements of one input. Only the first `inputs` inputs decide where they go."""

    def maker(g: Gradient) -> None:
        trace_back(g, g.inputs[position], g.inputs[:inputs], {0: 0}, len(g.outputs), **arguments)
        g.withhold(*([] if inputs is None else g.inputs[inputs:]))

    return maker
