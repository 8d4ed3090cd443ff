"""The array module of a trace that follows one way through a kernel."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.kernels.lowering import Lowering
from netbuilder.onnx.exporting.kernels.primitives import form_of
from netbuilder.onnx.exporting.tracing import Value, constant
from operators.core.arrays import host_number
from workspace.compiler.ir.declined import Declined, Misfit, fit, need
from workspace.compiler.ir.graph import Graph, Node, same_shape
from workspace.compiler.ir.sizes import Dim, Dims, Facts, Size, has_one_sign, same
from workspace.compiler.trace.foreseeing import foreseen, sources_of
from workspace.compiler.trace.recorder import Recorder
from workspace.compiler.trace.steps import TracedContext
from workspace.compiler.trace.tensor import Tensor
from workspace.graph import nodes

_MOST_NODES = 5000  # more come from a loop in Python


class Unanswered(BaseException):
    """A kernel asks something that only a run tells. Its own handlers must not catch this."""

    def __init__(self, condition: Callable[[], Value]) -> None:
        self.condition = condition


class _Graph(Graph):
    def __init__(self, facts: "_Comparisons") -> None:
        super().__init__()
        self.most, self._facts = _MOST_NODES, facts

    def broadcast(self, x: Node, shape: Dims) -> Node:
        """An open size may turn out to be 1, and is then stretched."""
        own = tuple(1 if same(size, 1) else new for size, new in zip(x.shape, shape[len(shape) - len(x.shape) :]))
        if not same_shape(own, x.shape):
            x = self.node("packed" if all(map(self._facts.are_equal, own, x.shape)) else "stretch", [x], own, x.dtype)
        return super().broadcast(x, shape)

    def product(self, a: Node, b: Node, batch: int, depth: int) -> Node:
        """MatMul serves every size and type."""
        shape = (*a.shape[: len(a.shape) - depth], *b.shape[batch + depth :])
        return self.node("product", [a, b], shape, a.dtype, (batch, depth))


class _Comparisons(Facts):
    """Remembers what the answers imply, so that no comparison of sizes is asked in other words again."""

    xp: "Follower"

    def __init__(self) -> None:
        super().__init__(may_fix=False)
        self._holds: dict[Any, list[Callable[[int], bool]]] = defaultdict(list)  # of each sum of products of symbols
        self._edges = {-1, 0, 1}  # between these numbers no answer changes
        self.takes_as_large = False  # the tracer's own care for the sizes 0 and 1 is needless, since ONNX takes them

    def possible(self, difference: Dim, test: Callable[[int, int], bool]) -> tuple[set[bool], Callable[[bool], None]]:
        """The answers that are left to `test(difference, 0)`, and a function that notes one."""
        if not isinstance(difference, Size):
            return {test(difference, 0)}, lambda answer: None
        offset, terms = difference.terms.get((), 0), sorted(term for term in difference.terms.items() if term[0])
        scale = math.gcd(*(factor for _, factor in terms)) * (1 if terms[0][1] > 0 else -1)
        known = self._holds[tuple((atoms, factor // scale) for atoms, factor in terms)]
        self._edges.update(-offset // scale + step for step in (-1, 0, 1))
        least = 0 if all(factor * scale > 0 for _, factor in terms) else -math.inf
        left = {test(scale * n + offset, 0) for n in self._edges if n >= least and all(holds(n) for holds in known)}
        return left, lambda answer: known.append(lambda n: test(scale * n + offset, 0) == answer)

    def are_equal(self, a: Dim, b: Dim) -> bool:
        return self.possible(a - b, int.__eq__)[0] == {True}

    def decide(self, difference: Size, test: Callable[..., Any], spelling: str) -> bool:
        left, note = self.possible(difference, test)
        if len(left) == 1:
            return left.pop()
        if self.takes_as_large and has_one_sign(difference):
            return test(difference.hint, 0)
        note(answer := self.xp.answer(lambda: test(t.vector([self.xp.lowering.size(difference)]), 0)))
        return answer


class Follower(Recorder):
    facts: _Comparisons

    def __init__(self, answers: Sequence[bool]) -> None:
        super().__init__(facts := _Comparisons(), has_halves=True)
        self.graph, self.lowering = _Graph(facts), Lowering(facts)
        self._answers, self._truths = iter(answers), dict[Node, bool]()
        self._sizing, self._numbers = set[Node](), set[Node]()
        self._has_guessed = self._is_in_rule = False

    def follow(self, node: nodes.Node, inputs: Sequence[Value | None]) -> Callable[[], list[Value]]:
        """Traces the kernel, and gives a function that records its results."""
        step: Any = SimpleNamespace(inputs=node.inputs, outputs=node.outputs)
        context = {"context": TracedContext(step, self)} if node.operator.schema.takes_context else {}
        tensors: Any = [None if x is None else self.stand_in(x) for x in inputs]
        self._sizing = {tensors[i].node for i in node.operator.sizing_inputs(node.keywords, len(inputs))}
        returned = node.operator.kernel(*tensors, **node.keywords, **context)
        results = (returned if isinstance(returned, tuple) else (returned,))[: len(node.outputs)]
        need(not self._has_guessed, "it needs a value that only a run tells")
        fit(len(results) == len(node.outputs), "it has too many outputs")
        return lambda: [self.value(result) for result in results]

    def tensor(self, node: Node, weak: bool = False) -> Tensor:
        return Tensor(self, node, weak) if node.dtype == object else super().tensor(node, weak)

    def lift(self, x: Any) -> Tensor:
        is_text = isinstance(x, (bytes, np.ndarray)) and np.asarray(x).dtype.kind in "OS"
        return self.stand_in(constant(x, object)) if is_text else super().lift(x)

    def empty(self, shape: Dims, dtype: Any = float) -> Tensor:
        return self.full(shape, b"" if np.dtype(dtype) == object else 0, dtype)

    def stand_in(self, x: Value) -> Tensor:
        node = self.graph.fresh("input", (), tuple(map(self.lowering.symbol, x.dims)), x.dtype)
        self.lowering.values[node] = x
        return self.tensor(node)

    def value(self, x: Any) -> Value:
        return self.lowering.whole(self.lift(x).node)

    def answer(self, condition: Callable[[], Value]) -> bool:
        if (answer := next(self._answers, None)) is None:
            raise Unanswered(condition)
        return answer

    def _known(self, x: Node) -> Any:
        if same(x.size, 0):
            return np.zeros(0, x.dtype)
        if x.behind_reshapes().op == "input":
            return self.lowering.whole(x.behind_reshapes()).known
        with contextlib.suppress(Declined):
            arrays = {source: self.lowering.whole(source).known for source in sources_of(x, "reduce")}
            return None if any(array is None for array in arrays.values()) else foreseen(x, arrays.get, int)
        return None

    def assume(self, x: Node, usually: bool | None) -> bool:
        need(x.size == 1, "it takes the truth of several values")
        if x not in self._truths:
            known = self._known(x)
            self._truths[x] = self.answer(lambda: self.lowering.whole(x)) if known is None else bool(known.item())
        return self._truths[x]

    def values(self, x: Node) -> list[Any]:
        """What is not known stays a symbol, if it is a size, or else a tensor that acts as a Python number."""
        if (known := self._known(x)) is not None:
            return known.ravel().tolist()
        is_single = self.facts.are_equal(x.size, 1)
        if x.dtype.kind == "i" and (x.behind_reshapes() in self._sizing or self.lowering.whole(x).sizes):
            whole = self.lowering.whole(x)
            return list(map(self._signed, [t.size_in(whole)] if is_single else t.sizes_in(whole)))
        if is_single and x not in self._numbers:
            self._numbers.add((number := self.primitive(host_number)(self, self.tensor(x))).node)
            return [number]
        need(self._truths, "it needs a value that only a run tells")
        self._has_guessed = True  # so that a kernel which only words an error gets to raise it
        return np.zeros(x.size, x.dtype).tolist()

    def _signed(self, number: Any) -> Dim:
        if isinstance(number, int) or number.measures:
            return self.lowering.symbol(number)
        return self.lowering.symbol(np.maximum(number, 0)) - self.lowering.symbol(np.maximum(-number, 0))

    def can_check(self, x: Node) -> bool:
        return False

    def check(self, condition: Node, is_error: bool = False) -> None:
        """The file does not repeat checks."""

    def primitive(self, function: Any) -> Callable[..., Any]:
        return self._as_tracer(form_of(function, is_primitive=True) or super().primitive(function))

    def rule_for(self, function: Any) -> Callable[..., Any]:
        def rule(*arguments: Any, **keywords: Any) -> Any:
            called, *operands = arguments if function is np.ufunc else (function, *arguments)
            if form := form_of(called):
                return form(self, *operands, **keywords)
            return Recorder.rule_for(self, function)(*arguments, **keywords)

        return self._as_tracer(rule)

    def _as_tracer(self, rule: Callable[..., Any]) -> Callable[..., Any]:
        def called(*arguments: Any, **keywords: Any) -> Any:
            if self._is_in_rule:
                return rule(*arguments, **keywords)
            try:
                self._is_in_rule = self.facts.takes_as_large = True
                with contextlib.suppress(Misfit):  # the shapes may yet fit, if an open size is 0 or 1
                    return rule(*arguments, **keywords)
                self.facts.takes_as_large = False
                return rule(*arguments, **keywords)
            finally:
                self._is_in_rule = self.facts.takes_as_large = False

        return called
