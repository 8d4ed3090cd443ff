"""Writes LLVM's IR from Python: arithmetic on a `Value` emits an instruction, and `loop` and `when` emit branches.

An instruction without effects goes to the outermost block in which its operands exist, and is emitted once. That does
the work of LLVM's slow passes, so that little more than code generation is left.
"""

import contextlib
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from workspace.compiler.cpu.host import VECTOR_BYTES

WORD, BOOL, INT32 = np.dtype(np.int64), np.dtype(bool), np.dtype(np.int32)
_FLOATS = {2: "half", 4: "float", 8: "double"}
_ORDERED = {"lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge", "eq": "oeq", "ne": "une"}


class _Block:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.known: dict[str, str] = {}


class _Function:
    def __init__(self) -> None:
        self.blocks, self.declarations, self.count = [_Block()], dict[str, str](), 0

    def name(self, stem: str = "%v") -> str:
        self.count += 1
        return f"{stem}{self.count}"


_function = _Function()  # the caller of `print_function` holds a lock


def _padded(lanes: int) -> int:
    """LLVM takes a vector of any other length apart wherever it crosses a branch. The spare lanes hold no value."""
    return lanes and 1 << (lanes - 1).bit_length()


def _shuffle(a: str, b: str, lanes: Sequence[int], length: int) -> str:
    picks = [*map(str, lanes), *["poison"] * (length - len(lanes))]
    return f"shufflevector {a}, {b}, <{length} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"


def type_of(dtype: np.dtype[Any], lanes: int = 0) -> str:
    element = _FLOATS[dtype.itemsize] if dtype.kind == "f" else "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"
    return f"<{_padded(lanes)} x {element}>" if lanes else element


def _suffix(dtype: np.dtype[Any], lanes: int) -> str:
    return f"v{_padded(lanes)}" * bool(lanes) + (f"f{8 * dtype.itemsize}" if dtype.kind == "f" else type_of(dtype))


def effect(line: str) -> None:
    _function.blocks[-1].lines.append(line)


def _named(code: str, depth: int | None) -> tuple[str, int]:
    """With no `depth`, it stays where it is."""
    if depth is None:
        effect(f"{(name := _function.name())} = {code}")
        return name, len(_function.blocks) - 1
    block = _function.blocks[depth]
    if code not in block.known:
        block.known[code] = _function.name()
        block.lines.append(f"{block.known[code]} = {code}")
    return block.known[code], depth


def emit(code: str, dtype: np.dtype[Any], lanes: int, *operands: Any, fixed: bool = False) -> "Value":
    """`fixed` keeps it in its place, as one that reads changing memory or may trap."""
    return Value(*_named(code, None if fixed else max((x.depth for x in operands), default=0)), dtype, lanes)


def _literal(number: Any, dtype: np.dtype[Any]) -> str:
    if dtype == np.float16:
        return f"0xH{np.array(number, dtype).view(np.uint16).item():04X}"
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", np.array(number, dtype).item()).hex()
    return str(bool(number)).lower() if dtype.kind == "b" else str(int(number))


def constant(number: Any, dtype: DTypeLike = WORD, lanes: int = 0) -> "Value":
    """A list of numbers gives a vector."""
    kind = np.dtype(dtype)
    if isinstance(number, (list, tuple, range)):
        items = [*number, *[number[0]] * (_padded(len(number)) - len(number))]
        return Value(f"<{', '.join(f'{type_of(kind)} {_literal(x, kind)}' for x in items)}>", 0, kind, len(number))
    text = _literal(number, kind)
    return Value(f"splat ({type_of(kind)} {text})" if lanes else text, 0, kind, lanes, number)


def alike(*operands: Any) -> list["Value"]:
    """Python numbers take the type of the first Value, and scalars become vectors beside one."""
    values = [x for x in operands if type(x) is Value]
    dtype, lanes = values[0].dtype if values else WORD, max((x.lanes for x in values), default=0)
    return [x.spread(lanes) if type(x) is Value else constant(x, dtype, lanes) for x in operands]


def _arithmetic(of_floats: str, of_signed: str, of_unsigned: str = "", neutral: int | None = None) -> Any:
    def apply(left: Any, right: Any) -> "Value":
        a, b = alike(left, right)
        kind = a.dtype.kind
        if kind != "f" and neutral is not None and b.known == neutral:
            return a
        name = of_floats if kind == "f" else of_unsigned if kind == "u" and of_unsigned else of_signed
        may_trap = name[1:] in ("div", "rem") and kind != "f" and not b.known
        if may_trap and a.lanes != _padded(a.lanes):
            filled = [*range(a.lanes), *[0] * (_padded(a.lanes) - a.lanes)]
            return apply(a.shuffled(filled), b.shuffled(filled)).shuffled(range(a.lanes))
        return emit(f"{name} {a}, {b.text}", a.dtype, a.lanes, a, b, fixed=may_trap)

    commutes = of_signed in ("add", "mul", "and", "or", "xor")
    return apply, apply if commutes else lambda right, left: apply(left, right)


def _comparison(test: str) -> Callable[["Value", Any], "Value"]:
    def compare(left: "Value", right: Any) -> "Value":
        a, b = alike(left, right)
        sign = "" if test in ("eq", "ne") else "s" if a.dtype.kind == "i" else "u"
        code = f"fcmp {_ORDERED[test]}" if a.dtype.kind == "f" else f"icmp {sign}{test}"
        return emit(f"{code} {a}, {b.text}", BOOL, a.lanes, a, b)

    return compare


class Value:
    """A scalar, or a vector of any number of `lanes`: LLVM cuts it into registers. `//` rounds towards zero."""

    __slots__ = ("depth", "dtype", "known", "lanes", "text")

    def __init__(self, text: str, depth: int, dtype: np.dtype[Any], lanes: int = 0, known: Any = None) -> None:
        self.text, self.depth, self.dtype, self.lanes, self.known = text, depth, dtype, lanes, known

    @property
    def type(self) -> str:
        return type_of(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only at run time: use `when` or `select`")

    __add__, __radd__ = _arithmetic("fadd", "add", neutral=0)
    __sub__, __rsub__ = _arithmetic("fsub", "sub", neutral=0)
    __mul__, __rmul__ = _arithmetic("fmul", "mul", neutral=1)
    __truediv__, __rtruediv__ = __floordiv__, __rfloordiv__ = _arithmetic("fdiv", "sdiv", "udiv", neutral=1)
    __mod__, __rmod__ = _arithmetic("frem", "srem", "urem")
    __and__, __rand__ = _arithmetic("", "and")
    __or__, __ror__ = _arithmetic("", "or")
    __xor__, __rxor__ = _arithmetic("", "xor")
    __lshift__, __rlshift__ = _arithmetic("", "shl", neutral=0)
    __rshift__, __rrshift__ = _arithmetic("", "ashr", "lshr", neutral=0)
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, _ORDERED)  # type: ignore[assignment]

    def __neg__(self) -> "Value":
        return emit(f"fneg {self}", self.dtype, self.lanes, self) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def spread(self, lanes: int) -> "Value":
        if self.lanes or not lanes:
            return self
        if self.known is not None:
            return constant(self.known, self.dtype, lanes)
        return vector([self]).shuffled([0] * lanes)

    def shuffled(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """The lanes of `other` are numbered on from this one's."""
        other, spare = self if other is None else other, _padded(self.lanes) - self.lanes
        picks = [lane + spare * (lane >= self.lanes) for lane in lanes]
        return emit(_shuffle(str(self), str(other), picks, _padded(len(picks))), self.dtype, len(picks), self, other)

    def exact(self) -> str:
        """As an operand without spare lanes, for use in the present block."""
        if self.lanes == _padded(self.lanes):
            return str(self)
        name, _ = _named(_shuffle(str(self), str(self), range(self.lanes), self.lanes), None)
        return f"<{self.lanes} x {type_of(self.dtype)}> {name}"

    def lane(self, number: int) -> "Value":
        return emit(f"extractelement {self}, i32 {number}", self.dtype, 0, self) if self.lanes else self

    def bits_as(self, dtype: DTypeLike) -> "Value":
        kind = np.dtype(dtype)
        if type_of(kind) == type_of(self.dtype):
            return Value(self.text, self.depth, kind, self.lanes)
        return emit(f"bitcast {self} to {type_of(kind, self.lanes)}", kind, self.lanes, self)

    def to(self, dtype: DTypeLike) -> "Value":
        """As numpy casts."""
        old, new = self.dtype, np.dtype(dtype)
        if new.kind == "b" and old.kind != "b":
            return self != 0
        if type_of(old) == type_of(new):
            return self.bits_as(new)
        if np.float16 in (old, new) and np.float32 not in (old, new):
            return self.to(np.float32).to(new)
        if old.kind == "f" and new.kind != "f":  # out of range it is undefined, and then must at least be one value
            whole = WORD if new.itemsize == 8 or new == np.uint32 else INT32
            cut = emit(f"fptosi {self} to {type_of(whole, self.lanes)}", whole, self.lanes, self)
            return emit(f"freeze {cut}", whole, self.lanes, cut).to(new)
        if new.kind == "f":
            name = (
                ("sitofp" if old.kind == "i" else "uitofp") if old.kind != "f" else "fpext" if new > old else "fptrunc"
            )
        else:
            name = "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
        return emit(f"{name} {self} to {type_of(new, self.lanes)}", new, self.lanes, self)

    def mask(self) -> "Value":
        """A vector of bools as the bits of a word."""
        bits, _ = _named(f"bitcast {self.exact()} to i{self.lanes}", None)
        return emit(f"{'zext' if self.lanes < 64 else 'bitcast'} i{self.lanes} {bits} to i64", WORD, 0, fixed=True)


def vector(scalars: Sequence[Value]) -> Value:
    made = Value("poison", 0, scalars[0].dtype, len(scalars))
    for lane, x in enumerate(scalars):
        made = emit(f"insertelement {made}, {x}, i32 {lane}", x.dtype, made.lanes, made, x)
    return made


def select(condition: Value, if_true: Any, if_false: Any) -> Value:
    a, b = (x.spread(condition.lanes) for x in alike(if_true, if_false))
    return emit(f"select {condition}, {a}, {b}", a.dtype, a.lanes, condition, a, b)


def external(name: str, returns: Value | None, *arguments: Any, fixed: bool = False) -> Value:
    """Calls an intrinsic, or a function of the C library, whose result is like `returns`."""
    kind = "void" if returns is None else returns.type
    _function.declarations[name] = f"declare {kind} @{name}({', '.join(x.type for x in arguments)})"
    code = f"call {kind} @{name}({', '.join(map(str, arguments))})"
    if returns is None:
        effect(code)
        return constant(0)
    return emit(code, returns.dtype, returns.lanes, *arguments, fixed=fixed)


def intrinsic(name: str, *operands: Any, flags: Sequence[Value] = ()) -> Value:
    """One whose result and operands have one type."""
    values = alike(*operands)
    return external(f"llvm.{name}.{_suffix(values[0].dtype, values[0].lanes)}", values[0], *values, *flags)


def least(a: Any, b: Any) -> Value:
    return intrinsic("smin", a, b)


def most(a: Any, b: Any) -> Value:
    return intrinsic("smax", a, b)


def call(address: Value, *arguments: Any) -> Value:
    """Calls another kernel. All of them take words and return one."""
    words = [x.address if isinstance(x, Pointer) else alike(x)[0].to(WORD) for x in arguments]
    return emit(f"call i64 {Pointer.at(address).text}({', '.join(map(str, words))})", WORD, 0, fixed=True)


class Pointer:
    __slots__ = ("depth", "dtype", "text")
    type = "ptr"

    def __init__(self, text: str, depth: int, dtype: np.dtype[Any]) -> None:
        self.text, self.depth, self.dtype = text, depth, dtype

    @classmethod
    def at(cls, address: Value, dtype: DTypeLike = WORD) -> "Pointer":
        return cls(*_named(f"inttoptr {address} to ptr", address.depth), np.dtype(dtype))

    def __str__(self) -> str:
        return f"ptr {self.text}"

    def of(self, dtype: DTypeLike) -> "Pointer":
        return Pointer(self.text, self.depth, np.dtype(dtype))

    @property
    def address(self) -> Value:
        return emit(f"ptrtoint {self} to i64", WORD, 0, self)

    @property
    def _in_memory(self) -> np.dtype[Any]:
        return np.dtype(np.uint8) if self.dtype.kind == "b" else self.dtype

    def __add__(self, elements: Any) -> "Pointer":
        (count,) = alike(elements)
        if count.known == 0:
            return self
        code = f"getelementptr {type_of(self._in_memory)}, {self}, {count}"
        return Pointer(*_named(code, max(self.depth, count.depth)), self.dtype)

    def load(self, lanes: int = 0, steady: bool = False) -> Value:
        """Memory that is `steady` does not change, and may be read earlier than this."""
        kind = self._in_memory
        exact = f"<{lanes} x {type_of(kind)}>" if lanes else type_of(kind)
        value = emit(f"load {exact}, {self}, align 1", kind, lanes, self, fixed=not steady)
        if lanes != _padded(lanes):
            value = emit(
                _shuffle(f"{exact} {value.text}", f"{exact} poison", range(lanes), _padded(lanes)), kind, lanes, value
            )
        return value.to(self.dtype)

    def store(self, value: Any) -> None:
        stored = value.to(self._in_memory) if isinstance(value, Value) else constant(value, self._in_memory)
        effect(f"store {stored.exact()}, {self}, align 1")

    def __getitem__(self, at: Any) -> Value:
        return (self + at).load()

    def __setitem__(self, at: Any, value: Any) -> None:
        (self + at).store(value)

    def load_first(self, count: Value, lanes: int) -> Value:
        """Lanes from `count` on are zero, and their memory is not touched."""
        zeros = constant(0, self.dtype, lanes)
        name = f"llvm.masked.load.{_suffix(self.dtype, lanes)}.p0"
        return external(name, zeros, self, constant(1, INT32), _first(count, lanes), zeros, fixed=True)

    def store_first(self, count: Value, value: Value) -> None:
        """As many lanes as `value` has, or fewer. Before AVX-512, a masked store takes some forty cycles on AMD."""
        if VECTOR_BYTES == 64:
            name = f"llvm.masked.store.{_suffix(self.dtype, value.lanes)}.p0"
            external(name, None, value, self, constant(1, INT32), _first(count, value.lanes))
            return
        with when(count >= value.lanes):
            self.store(value)
        with when(count < value.lanes):
            self._store_by_halves(count, value)

    def _store_by_halves(self, count: Value, value: Value) -> None:
        if half := value.lanes // 2:
            low, high, taken = value.shuffled(range(half)), value.shuffled(range(half, 2 * half)), count & half
            with when(taken != 0):
                self.store(low)
            (self + taken)._store_by_halves(count, select(taken != 0, high, low))

    def prefetch(self, level: int = 1, to_write: bool = False) -> None:
        external("llvm.prefetch.p0", None, self, *(constant(x, INT32) for x in (to_write, 4 - level, 1)))

    def load_atomic(self) -> Value:
        return emit(f"load atomic i64, {self} acquire, align 8", WORD, 0, fixed=True)

    def store_atomic(self, value: Any) -> None:
        effect(f"store atomic {alike(value)[0]}, {self} release, align 8")

    def add_atomic(self, amount: Any) -> Value:
        """Returns the value before."""
        return emit(f"atomicrmw add {self}, {alike(amount)[0]} acq_rel", WORD, 0, fixed=True)


def _first(count: Value, lanes: int) -> Value:
    return constant(range(lanes), INT32) < least(count, lanes).to(INT32)


class Variable:
    """A value that loops and branches may change."""

    def __init__(self, first: Any) -> None:
        (self._like,) = alike(first)
        name = _function.name()
        _function.blocks[0].lines.append(f"{name} = alloca {self._like.type}")
        self.place = Pointer(name, 0, self._like.dtype)
        self.value = first

    @property
    def value(self) -> Any:
        return emit(f"load {self._like.type}, {self.place}", self._like.dtype, self._like.lanes, fixed=True)

    @value.setter
    def value(self, new: Any) -> None:
        effect(f"store {alike(self._like, new)[1]}, {self.place}")


@contextlib.contextmanager
def _block(*first_lines: str) -> Iterator[None]:
    _function.blocks.append(_Block())
    _function.blocks[-1].lines += first_lines
    yield
    lines = _function.blocks.pop().lines
    _function.blocks[-1].lines += lines


@contextlib.contextmanager
def when(condition: Value) -> Iterator[None]:
    label = _function.name("if")
    with _block(f"br {condition}, label %{label}, label %{label}.end", f"{label}:"):
        yield
        effect(f"br label %{label}.end\n{label}.end:")


def loop(start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
    """For `for i in loop(...)`, which must run to its end."""
    start, stop, step = alike(start, stop, step)
    label, i = _function.name("for"), _function.name()
    with _block(
        f"br {start < stop}, label %{label}.in, label %{label}.end\n{label}.in:\nbr label %{label}\n{label}:",
        f"{i} = phi i64 [{start.text}, %{label}.in], [{i}.next, %{label}.next]",
    ):
        yield Value(i, len(_function.blocks) - 1, WORD)
        effect(f"br label %{label}.next\n{label}.next:\n{i}.next = add nsw i64 {i}, {step.text}")
        effect(f"{i}.more = icmp slt i64 {i}.next, {stop.text}\nbr i1 {i}.more, label %{label}, label %{label}.end")
        effect(f"{label}.end:")


@contextlib.contextmanager
def as_long_as(condition: Callable[[], Value]) -> Iterator[None]:
    label = _function.name("while")
    with _block(f"br label %{label}\n{label}:"):
        effect(f"br {condition()}, label %{label}.body, label %{label}.end\n{label}.body:")
        with _block():
            yield
        effect(f"br label %{label}\n{label}.end:")


def print_function(generate: Callable[..., Any], parameters: int, attributes: str) -> str:
    """A module whose function `@kernel` takes words, and returns what `generate` does."""
    global _function
    _function = function = _Function()
    words = [Value(f"%p{i}", 0, WORD) for i in range(parameters)]
    with np.errstate(all="ignore"):
        result = generate(*words)
        effect(f"ret {alike(0 if result is None else result)[0].to(WORD)}")
    head = f"define i64 @kernel({', '.join(map(str, words))}) nounwind {attributes} {{"
    return "\n".join([*function.declarations.values(), head, *function.blocks[0].lines, "}"])
