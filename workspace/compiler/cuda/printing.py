"""Prints scalar expressions as CUDA C. Sizes and addresses become words, so that jobs of one form share their code."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from workspace.compiler.cuda import functions
from workspace.compiler.cuda.functions import in_memory, in_register
from workspace.compiler.ir.loops import WORD, Access, Affine, Buffer, Expr, Var, affines, scalars
from workspace.compiler.ir.sizes import Dim, Size, same, text_of

WARP = 32


def lanes_for(terms: Dim, each: int) -> int:
    """How many threads share so many terms. It fixes the order of a sum, so it leaves guards."""
    return next((lanes for lanes in (WARP, 8) if terms >= lanes * each), 1)


def is_shared_sum(x: Expr) -> bool:
    return x.op == "reduce" and x.detail.is_along_memory and bool(x.detail.loops)


def place_of(access: Access) -> tuple[Any, ...]:
    """Equal for accesses that always reach the same element."""
    buffer, (start, terms) = access
    return buffer, text_of(start), frozenset((term, text_of(step)) for term, step in terms)


class Printer:
    """A group of `lanes` threads runs the code in step, and shares the terms of sums that lie side by side."""

    def __init__(self, lanes: int = 1) -> None:
        self.lanes = lanes
        self.words: list[Any] = []
        self.known: dict[Expr, str] = {}
        self.counters: dict[Var, str] = {}
        self.own_loops: dict[Var, tuple[str, str]] = {}  # the head of a loop, and the value of its Var in it
        self._lines: list[str] = []
        self._places: dict[Any, str] = {}
        self._names = 0

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    def line(self, text: str) -> None:
        self._lines.append(text)

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def declare(self, kind: str, value: str) -> str:
        self.line(f"{kind} {(name := self.name())} = {value};")
        return name

    @contextlib.contextmanager
    def block(self, head: str) -> Iterator[None]:
        outside = self.known.copy(), self.counters.copy(), self.lanes
        self.line(f"{head} {{")
        yield
        self.line("}")
        self.known, self.counters, self.lanes = outside

    def word(self, value: Any) -> str:
        """One of its own. Sizes that are equal by chance would make other code if they shared one."""
        self.words.append(value)
        return f"w[{len(self.words) - 1}]"

    def _shared_word(self, value: Any) -> str:
        key = value.text if isinstance(value, Size) else value
        if key not in self._places:
            self._places[key] = self.word(value)
        return self._places[key]

    def pointer(self, buffer: Buffer) -> str:
        return f"(({in_memory(buffer.dtype)}*){self._shared_word(buffer)})"

    def _position(self, at: Affine) -> str:
        """A Var without a counter has one step, or is part of the loop inside it."""
        parts = [] if same(at.start, 0) else [self._shared_word(at.start)]
        for term, step in at.terms:
            if counter := self.value(term) if isinstance(term, Expr) else self.counters.get(term):
                parts.append(counter if same(step, 1) else f"{counter} * {self._shared_word(step)}")
        return " + ".join(parts) or "0"

    def _element(self, access: Access) -> str:
        return f"{self.pointer(access.buffer)}[{self._position(access.at)}]"

    def store(self, access: Access, value: str) -> None:
        self.line(f"{self._element(access)} = {functions.stored(value, access.buffer.dtype)};")

    @contextlib.contextmanager
    def loop(self, var: Var, is_shared: bool = False) -> Iterator[None]:
        """The lanes take turns at the steps of one that `is_shared`, and inside it each is alone."""
        if var in self.own_loops:
            head, counter = self.own_loops[var]
        else:
            first, end = map(self.value, var.bounds) if var.bounds else ("0", self.word(var.extent))
            counter, step = self.name(), self.lanes if is_shared else 1
            head = f"for (i64 {counter} = {first} + thread % {step}; {counter} < {end}; {counter} += {step})"
        with self.block(head):
            self.counters[var], self.lanes = counter, 1 if is_shared else self.lanes
            yield

    def _reduced(self, x: Expr) -> str:
        (function, loops, _), kind = x.detail, in_register(x.dtype)
        total, lanes = self.declare(kind, functions.neutral(function, x.dtype)), self.lanes if is_shared_sum(x) else 1

        def combine(term: str) -> None:
            self.line(f"{total} = {functions.applied(function, [total, term], x.dtype, x.dtype)};")

        with contextlib.ExitStack() as inside:
            for var in loops:
                inside.enter_context(self.loop(var, is_shared=lanes > 1 and var is loops[-1]))
            combine(self.value(x.operands[0]))
        if lanes > 1:
            with self.block(f"for (int flip = {lanes // 2}; flip; flip /= 2)"):
                combine(self.declare(kind, f"{kind}(__shfl_xor_sync(LANES_MASK({lanes}), +{total}, flip))"))
        return total

    def value(self, x: Expr) -> str:
        if x not in self.known:
            self.known[x] = self.declare("i64" if x.op == "clamp" else in_register(x.dtype), self._computed(x))
        return self.known[x]

    def _computed(self, x: Expr) -> str:
        if x.op == "load":
            element, is_wider = self._element(x.detail), x.dtype != x.detail.buffer.dtype
            return functions.loaded(f"unaligned<{in_memory(x.dtype)}>(&{element})" if is_wider else element, x.dtype)
        if x.op == "index":
            return self._position(x.detail)
        if x.op == "number":
            return self._number(x)
        if x.op == "reduce":
            return self._reduced(x)
        operands, taken = [self.value(operand) for operand in x.operands], x.operands[-1].dtype
        if x.op == "clamp":
            return f"min(u64(i64({operands[0]})), u64({self._shared_word(x.detail)} - 1))"
        if x.op == "cast":
            return functions.cast(operands[0], taken, x.dtype)
        if x.op == "joined":
            return functions.joined(operands, taken, x.dtype)
        return functions.applied(x.op, operands, taken, x.dtype)

    def _number(self, x: Expr) -> str:
        if isinstance(x.detail, Size):
            return functions.cast(self._shared_word(x.detail), WORD, x.dtype)
        if x.detail in (0, 1):
            return functions.literal(x.detail, x.dtype)
        return f"bits<{in_register(x.dtype)}>({self.word(functions.as_word(x.detail, x.dtype))})"


def depends_on(x: Expr, loops: Sequence[Var]) -> bool:
    return any(not same(at.step(var), 0) for at in affines(scalars([x])) for var in loops)
