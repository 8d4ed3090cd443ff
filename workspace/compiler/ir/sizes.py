"""Sizes that change from run to run, as polynomials in a few symbols.

A comparison is answered for the sizes of the run that is being planned, and leaves a guard: the plan serves every later
run in which its guards hold. Whatever fixes the order of a sum must be decided by such comparisons, so that the bits do
not depend on earlier runs. `hint` leaves no guard, and is for choices that affect only speed.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from operators.core.stand_ins import StandIn
from workspace.compiler.ir.declined import need

LEAST_SYMBOL = 2  # 0 and 1 behave unlike any other size


class Atom(NamedTuple):
    text: str  # Python that gives its value
    hint: int
    least: int


Terms: TypeAlias = Mapping[tuple[Atom, ...], int]
Dim: TypeAlias = "int | Size"
Dims: TypeAlias = "tuple[Dim, ...]"


class Facts:
    """What a plan has assumed of its symbols."""

    def __init__(self, may_fix: bool = True, last_fixed: Mapping[Any, bytes] | None = None) -> None:
        """`last_fixed` has the values of the blobs that earlier plans took as constants."""
        self.guards: dict[str, None] = {}
        self.may_fix, self.last_fixed = may_fix, last_fixed or {}
        self.xp: Any = None

    def symbol(self, name: str, hint: int) -> "Size":
        return Size({(Atom(name, hint, LEAST_SYMBOL),): 1}, self)

    def decide(self, difference: "Size", test: Callable[[int, int], bool], spelling: str) -> bool:
        """Compares a size with 0."""
        answer = test(difference.hint, 0)
        if not has_one_sign(difference):
            self.guards[f"{'' if answer else 'not '}{difference.text}{spelling}0"] = None
        return answer


def _terms(x: Dim) -> Terms:
    return x.terms if isinstance(x, Size) else {(): int(x)} if x else {}


def _on_sizes(method: Callable[..., Any]) -> Callable[..., Any]:
    """With anything but another size, a size acts as a number whose value comes at run time."""

    @functools.wraps(method)
    def checked(self: "Size", other: Any) -> Any:
        if isinstance(other, (int, Size)):
            return method(self, other)
        if isinstance(other, (float, StandIn)) or hasattr(other, "dtype"):
            return getattr(self.xp.lift(self), method.__name__)(other)
        return NotImplemented

    return checked


def _as_number(name: str) -> Callable[..., Any]:
    return lambda self, other: getattr(self.xp.lift(self), name)(other)


class Size(StandIn):
    __slots__ = ("facts", "hint", "terms", "text")

    def __init__(self, terms: Terms, facts: Facts) -> None:
        self.terms, self.facts = terms, facts
        self.hint = sum(factor * math.prod(atom.hint for atom in atoms) for atoms, factor in terms.items())
        self.text = "+".join(
            "*".join(([str(factor)] if factor != 1 or not atoms else []) + [atom.text for atom in atoms])
            for atoms, factor in sorted(terms.items())
        )

    @property
    def xp(self) -> Any:
        return self.facts.xp

    def _made_of(self, terms: Iterable[tuple[tuple[Atom, ...], int]]) -> Dim:
        summed: dict[tuple[Atom, ...], int] = {}
        for atoms, factor in terms:
            summed[atoms] = summed.get(atoms, 0) + factor
        summed = {atoms: factor for atoms, factor in summed.items() if factor}
        return Size(summed, self.facts) if any(summed) else summed.get((), 0)

    def __repr__(self) -> str:
        return str(self.hint)

    def __format__(self, form: str) -> str:
        return format(self.hint, form)

    def __hash__(self) -> int:
        return hash(self.text)

    def __index__(self) -> int:
        need(self.facts.may_fix, "it takes a size that keeps changing as a constant")
        self.facts.guards[f"{self.text}=={self.hint}"] = None
        return self.hint

    def __array_ufunc__(self, *call: Any, **keywords: Any) -> Any:
        return self.xp.lift(self).__array_ufunc__(*call, **keywords)

    @_on_sizes
    def __add__(self, other: Dim) -> Dim:
        return self._made_of([*self.terms.items(), *_terms(other).items()]) if other is not _ZERO else self

    @_on_sizes
    def __mul__(self, other: Dim) -> Dim:
        if other is _ONE:
            return self
        return self._made_of(
            (tuple(sorted(a + b)), x * y) for a, x in self.terms.items() for b, y in _terms(other).items()
        )

    __radd__, __rmul__ = __add__, __mul__
    __truediv__, __rtruediv__, __pow__, __rpow__ = map(
        _as_number, ("__truediv__", "__rtruediv__", "__pow__", "__rpow__")
    )

    def __neg__(self) -> Dim:
        return self * -1

    def __abs__(self) -> Dim:
        return self if self >= 0 else -self

    @_on_sizes
    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    @_on_sizes
    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def _divided(self, top: Dim, bottom: Dim) -> Dim:
        if not bottom:
            raise ZeroDivisionError
        if (exact := quotient(top, bottom)) is not None:
            return exact
        if top < 0:  # an atom is never negative
            return -((bottom - 1 - top) // bottom)
        need(bottom > 0, "it divides a size by a negative number")
        return Size({(Atom(f"(({text_of(top)})//({text_of(bottom)}))", hint(top) // hint(bottom), 0),): 1}, self.facts)

    @_on_sizes
    def __floordiv__(self, other: Dim) -> Dim:
        return self._divided(self, other)

    @_on_sizes
    def __rfloordiv__(self, other: Dim) -> Dim:
        return self._divided(other, self)

    @_on_sizes
    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    @_on_sizes
    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def __divmod__(self, other: Dim) -> tuple[Dim, Dim]:
        return self // other, self % other

    def _sign_is(self, test: Callable[[int, int], bool], spelling: str, other: Dim) -> bool:
        difference = self - other
        return self.facts.decide(difference, test, spelling) if isinstance(difference, Size) else test(difference, 0)

    @_on_sizes
    def __eq__(self, other: Dim) -> bool:
        return same(self, other) or self._sign_is(operator.eq, "==", other)

    @_on_sizes
    def __ne__(self, other: Dim) -> bool:
        return not self == other

    @_on_sizes
    def __lt__(self, other: Dim) -> bool:
        return self._sign_is(operator.lt, "<", other)

    @_on_sizes
    def __gt__(self, other: Dim) -> bool:
        return self._sign_is(operator.gt, ">", other)

    @_on_sizes
    def __le__(self, other: Dim) -> bool:
        return not self > other

    @_on_sizes
    def __ge__(self, other: Dim) -> bool:
        return not self < other

    def __bool__(self) -> bool:
        return self != 0


_ZERO, _ONE = 0, 1


def _is_positive(size: Dim) -> bool:
    """Whatever its symbols' values are."""
    terms = _terms(size)
    if any(factor < 0 for atoms, factor in terms.items() if atoms):
        return False
    return sum(factor * math.prod(atom.least for atom in atoms) for atoms, factor in terms.items()) > 0


def has_one_sign(size: Dim) -> bool:
    return _is_positive(size) or _is_positive(-size)


def most_for(size: int) -> int:
    """How far a symbol may grow. Beyond this the work is better cut up afresh."""
    return max(8 * size, 64)


def hint(x: Dim) -> int:
    return x.hint if isinstance(x, Size) else x


def has_symbols(x: Any) -> bool:
    """Whether it is a size that changes, or a tuple with one somewhere within."""
    return any(map(has_symbols, x)) if isinstance(x, tuple) else isinstance(x, Size)


def text_of(x: Dim) -> str:
    return x.text if isinstance(x, Size) else str(x)


def shape_text(shape: Dims) -> str:
    return f"({''.join(f'{text_of(size)},' for size in shape)})"


def same(a: Dim, b: Dim) -> bool:
    """Equal in every run. It leaves no guard."""
    if isinstance(a, Size):
        return isinstance(b, Size) and a.text == b.text
    return not isinstance(b, Size) and a == b


def _leading(terms: Terms) -> tuple[Atom, ...]:
    return max(terms, key=lambda atoms: (len(atoms), atoms))


def _without(atoms: tuple[Atom, ...], others: tuple[Atom, ...]) -> tuple[Atom, ...] | None:
    left = list(atoms)
    for atom in others:
        if atom not in left:
            return None
        left.remove(atom)
    return tuple(left)


def quotient(top: Dim, bottom: Dim) -> "Dim | None":
    """`top / bottom`, if that is whole in every run."""
    if not isinstance(top, Size):
        return (0 if top == 0 else None) if isinstance(bottom, Size) else None if top % bottom else top // bottom
    divisor, made_of = _terms(bottom), top._made_of
    first: tuple[Atom, ...] = _leading(divisor)
    result: Dim = 0
    rest: Dim = top
    while terms := _terms(rest):
        atoms = _leading(terms)
        if (left := _without(atoms, first)) is None or terms[atoms] % divisor[first]:
            return None
        part = made_of([(left, terms[atoms] // divisor[first])])
        result, rest = result + part, rest - part * bottom
    return result


def common_factor(a: Dim, b: Dim) -> Dim:
    """A divisor of both in every run: the greatest, unless they share a sum."""
    if same(a, b):
        return a
    terms = [*_terms(a).items(), *_terms(b).items()]
    factor = math.gcd(*(factor for _, factor in terms))
    if not (isinstance(a, Size) and isinstance(b, Size)):
        return factor
    shared = tuple(sorted(set.intersection(*(set(atoms) for atoms, _ in terms))))
    return a._made_of([(shared, factor)])


def rounded_up(count: Dim, step: Dim) -> Dim:
    """How many steps cover `count`."""
    exact = quotient(count, step)
    return (count + step - 1) // step if exact is None else exact


def evaluator(symbols: Iterable[str], values: Iterable["Dim | str"]) -> Callable[..., tuple[Any, ...]]:
    """A function from the symbols' values to those of some sizes, or guards. Its text is made of names and numbers."""
    texts = (value if isinstance(value, str) else text_of(value) for value in values)
    return eval(f"lambda {','.join(symbols)}: ({''.join(f'{text},' for text in texts)})", {})
