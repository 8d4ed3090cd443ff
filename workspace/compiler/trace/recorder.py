"""The array module of a trace. It holds the graph, and all that must be true for the graph to be right."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from operators.core.arrays import bytes_needed, to_host
from workspace.compiler.ir.declined import SIZED_BY_VALUES, NotYetComputed, need
from workspace.compiler.ir.graph import INLINE, Graph, Node, reachable
from workspace.compiler.ir.sizes import LEAST_SYMBOL, Dim, Dims, Facts, Size, hint, most_for, same
from workspace.compiler.trace.foreseeing import foreseen, sources_of
from workspace.compiler.trace.tensor import Tensor, as_shape

Rule = TypeVar("Rule", bound=Callable[..., Any])

_MOST_READ = 1 << 16  # values of an input that a plan may take as constants
_RULES: dict[Any, Callable[..., Any]] = {}


def traces(*functions: Any) -> Callable[[Rule], Rule]:
    """Declares what a primitive, or a function of numpy, does to stand-ins. The rule gets the recorder first."""

    def declare(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(functions, rule))
        return rule

    return declare


class Recorder:
    multiplies_bytes = False  # the back end has the product of int32, and takes Int8 tensors
    on_gpu = False

    def __init__(self, facts: Facts, has_halves: bool, may_ask_host: bool = False) -> None:
        """`may_ask_host`: whoever runs the plan attends to its `draws` and `measures`."""
        self.may_ask_host = may_ask_host
        self.graph, self.facts, self._has_halves = Graph(), facts, has_halves
        facts.xp = self
        self.checks: dict[Node, None] = {}  # true everywhere, or else the run is refused before it writes
        self.errors: set[Node] = set()  # the checks that only bad input fails, where others guess at a branch
        self.effects: dict[Node, None] = {}  # they change a blob's own memory
        self.fixed: dict[Node, None] = {}  # inputs whose values have been read
        self.bounds: dict[Node, Dim] = {}  # ids that are known to lie from 0 to below this
        self.hooks: dict[Callable[[], bool], None] = {}  # called before each run, which they may refuse
        self.draws: dict[Node, None] = {}  # inputs that are filled with random numbers before each run
        self.measures: dict[str, tuple[Callable[[Any], int], Node]] = {}  # symbols that an input's values give
        self.actual: dict[Node, Any] = {}  # what each input holds now
        self.arrays: list[Node] = []
        self.updatable: set[Node] = set()  # the blobs' own memory that the present operator may change

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def primitive(self, function: Any) -> Callable[..., Any]:
        return _RULES[function]

    def rule_for(self, function: Any) -> Callable[..., Any]:
        """Many of numpy's functions only call methods. The others ask for a real array, which is refused."""
        return functools.partial(_RULES[function], self) if function in _RULES else function.__wrapped__

    def tensor(self, node: Node, weak: bool = False) -> Tensor:
        dtype = node.dtype
        need(dtype.kind in "biuf" and dtype.itemsize <= 8 and dtype.isnative, f"it works on {dtype} values")
        need(self._has_halves or dtype != np.float16, "this processor has no instructions for float16")
        return Tensor(self, node, weak)

    def lift(self, x: Any) -> Tensor:
        """Python's numbers, and sizes, are weak: they take the type of the tensor that they meet."""
        if isinstance(x, Tensor):
            return x
        if isinstance(x, Size) or type(x) in (int, float):
            return self.tensor(self.graph.number(x, np.float64 if type(x) is float else np.int64), weak=True)
        array = np.asarray(x)
        need(array.dtype.kind in "biuf", f"it works on {array.dtype} values")
        if array.size < 2 or not any(array.strides):
            return self.tensor(self.graph.number(array.flat[0] if array.size else 0, array.dtype, array.shape))
        kept = array.copy()
        kept.flags.writeable = False
        return self.tensor(self.array_input(kept))

    def array_input(self, array: Any) -> Node:
        """An array of the plan's own. It is a constant, unless it is writable."""
        self.arrays.append(self.graph.fresh("input", (), array.shape, array.dtype, array))
        return self.arrays[-1]

    def can_check(self, x: Node) -> bool:
        """Checks run before all else, so what they need is computed twice. Of earlier operators' loops, only those
        on ids and lengths are worth it."""
        return not x.in_rule and all(
            node.op in (*INLINE, "input")
            or (
                node.op in ("reduce", "assemble", "call", "segments", "packed")
                and not (node.op == "call" and node.detail.in_place)
                and (node.origin == self.graph.origin or node.dtype.kind != "f")
            )
            for node in reachable([x])
        )

    def check(self, condition: Node, is_error: bool = False) -> None:
        if is_error:
            self.errors.add(condition)
        if condition.size != 0 and condition not in self.checks:
            if not self.can_check(condition):
                raise NotYetComputed("it checks a value that it has computed")
            self.checks[condition] = None

    def assume(self, x: Node, usually: bool | None) -> bool:
        """A branch on a value is expected to go as it does now. If that is costly to tell, it goes the usual way:
        all are well, none is odd, and equals are equal."""
        need(x.size == 1, "it takes the truth of several values")
        x = self.graph.cast(x.behind_views(), bool)
        extreme = x.operands[0] if x.op == "reduce" else x
        if extreme.behind_views().op == "number":
            return bool(extreme.behind_views().detail)
        is_true = self.expects(x, x.op == "map" and x.detail == "equal" if usually is None else usually)
        each = extreme if x.op == "reduce" and x.detail[0] == ("minimum" if is_true else "maximum") else x
        self.check(each if is_true else self.graph.map("invert", [each], bool))
        return is_true

    def expects(self, x: Node, otherwise: bool) -> bool:
        with contextlib.suppress(NotYetComputed, IndexError):
            sources_of(x, "reduce")
            return bool(foreseen(x, self._present, hint).item())
        return otherwise

    def _present(self, x: Node) -> Any:
        if x not in self.actual and not (isinstance(x.detail, np.ndarray) and not x.detail.flags.writeable):
            raise NotYetComputed("it needs a value that it has computed")
        return to_host(self.actual.get(x, x.detail))

    def _may_fix(self, x: Node) -> bool:
        """Once a net has been planned often, only what has stayed the same."""
        return self.facts.may_fix or self.facts.last_fixed.get(x.detail) == self.actual[x].tobytes()

    def values(self, x: Node) -> list[Any]:
        """Flat. The inputs that they come from are taken as constants."""
        x = x.behind_reshapes()
        if x.behind_views().op == "number":
            return [x.behind_views().detail] * x.size
        for source in [x] if x.op == "input" else sources_of(x):
            if source in self.actual:
                need(
                    source.size <= _MOST_READ and self._may_fix(source), "it takes the values of an input as constants"
                )
                self.fixed[source] = None
        return foreseen(x, self._present, int).ravel().tolist()

    def measured(self, measure: Callable[[Any], int], x: Node) -> Dim:
        """A size that the values of an input give. The host works it out before each run."""
        x = x.behind_reshapes()
        while x.op == "map" and x.detail == "cast" and np.can_cast(x.operands[0].dtype, x.dtype):
            x = x.operands[0].behind_reshapes()
        if not (self.may_ask_host and x in self.actual):
            raise NotYetComputed(SIZED_BY_VALUES)
        name = next((name for name, known in self.measures.items() if known == (measure, x)), f"m{len(self.measures)}")
        self.measures[name], value = (measure, x), measure(self.actual[x])
        low, high = (value, value) if value < LEAST_SYMBOL else (LEAST_SYMBOL, most_for(value))
        self.facts.guards[f"{low}<={name}<={high}"] = None
        return value if low == high else self.facts.symbol(name, value)

    # What kernels call on their array module.

    def asarray(self, x: Any, dtype: DTypeLike | None = None) -> Tensor:
        lifted = self.lift(x if isinstance(x, (Tensor, Size)) else np.asarray(x, dtype))
        return lifted.astype(lifted.dtype if dtype is None else dtype, copy=lifted.weak)

    def array(self, x: Any, dtype: DTypeLike | None = None) -> Tensor:
        return self.asarray(x, dtype).copy()

    def full(self, shape: Any, value: Any, dtype: DTypeLike | None = None) -> Tensor:
        return self.tensor(self.graph.broadcast(self.asarray(value, dtype).node, as_shape(shape)))

    def zeros(self, shape: Any, dtype: DTypeLike = float) -> Tensor:
        return self.full(shape, 0, dtype)

    def ones(self, shape: Any, dtype: DTypeLike = float) -> Tensor:
        return self.full(shape, 1, dtype)

    def empty(self, shape: Dims, dtype: DTypeLike = float) -> Tensor:
        bytes_needed(tuple(map(hint, as_shape(shape))), np.dtype(dtype))
        return self.zeros(shape, dtype)

    def arange(self, *ends: Any, dtype: DTypeLike = np.int64) -> Tensor:
        need(not any(isinstance(end, Tensor) for end in ends), "it counts between values that change")
        if ends[2:] or not all(isinstance(end, (int, Size)) for end in ends):
            return self.lift(np.arange(*ends, dtype=dtype))
        start, stop = (0, *ends)[-2:]
        node = self.graph.node("count", (), (max(stop - start, 0),), np.int64)
        self.bounds[node] = node.size
        return (self.tensor(node) if same(start, 0) else self.tensor(node) + start).astype(dtype)
