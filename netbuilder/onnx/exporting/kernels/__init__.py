"""Gives an operator its ONNX form by tracing its reference kernel, with the compiler's tracer.

A compiled plan may assume that a comparison goes as it does now, but a file must serve every input. So a kernel that
compares an open size or a value is traced once for each answer. A way that ends in an error is only a check, and is
left out. Where both ways lead to a result, the graph chooses between them with an If.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from netbuilder.onnx.exporting import loops
from netbuilder.onnx.exporting.kernels.follower import Follower, Unanswered
from netbuilder.onnx.exporting.tracing import Unsupported, Value, recording
from operators.core.errors import BadInput
from operators.core.registry import Operator
from workspace.compiler.ir.declined import Declined, Misfit
from workspace.graph.nodes import Node

_MOST_TRACES = 300

Answers: TypeAlias = tuple[bool, ...]


class Refused(Unsupported):
    """Every way through a kernel ends in an error."""


class _Fork(NamedTuple):
    before: Answers
    if_true: "_Fork | Answers"
    if_false: "_Fork | Answers"


def is_traceable(operator: Operator) -> bool:
    is_pure = not (operator.effects or operator.runs_user_code or operator.waits_for_ranks or operator.wiring)
    return is_pure and (operator.traced or operator.is_built_in)


def _ways(run: Callable[[Answers], object]) -> _Fork | Answers:
    traces, refusals = iter(range(_MOST_TRACES)), dict[Answers, Exception]()

    def explore(answers: Answers) -> _Fork | Answers | None:
        if next(traces, None) is None:
            raise Declined("it branches too often on sizes or values that only a run tells")
        try:
            with recording():
                run(answers)
            return answers
        except Unanswered:
            pass
        except Unsupported:
            raise
        except (BadInput, Misfit, ZeroDivisionError) as refusal:
            refusals[answers] = refusal
            return None
        if_true, if_false = explore((*answers, True)), explore((*answers, False))
        return if_false if if_true is None else if_true if if_false is None else _Fork(answers, if_true, if_false)

    if (ways := explore(())) is None:
        raise refusals[max(refusals, key=len)]
    return ways


def traced_form(node: Node, inputs: Sequence[Value | None]) -> list[Value]:
    def run(answers: Answers) -> Callable[[], list[Value]]:
        return Follower(answers).follow(node, inputs)

    def emitted(ways: _Fork | Answers) -> list[Value]:
        try:
            return run(ways.before if isinstance(ways, _Fork) else ways)()
        except Unanswered as question:
            if not isinstance(ways, _Fork):  # most kernels ask nothing, so the ways are sought only now
                return emitted(_ways(run))
            return loops.branch(question.condition(), lambda: emitted(ways.if_true), lambda: emitted(ways.if_false))

    try:
        return emitted(())
    except Unsupported:
        raise
    except BadInput as problem:
        raise Refused(f"it refuses its inputs: {problem}") from None
    except Exception as problem:  # a kernel is anyone's code
        reason = problem if isinstance(problem, Declined) else f"tracing it raised {problem!r:.80}"
        raise Unsupported(f"{node.operator.name} has no ONNX form, because {reason}") from problem
