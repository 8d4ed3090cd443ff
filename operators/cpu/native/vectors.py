"""A vector register as a numba type, with arithmetic, comparisons, and loads and stores that stop at an array's end.

A vector's element type follows the pointer that it came from. Plain numbers in an expression take that type.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from operators.cpu.native.host import VECTOR_BYTES

# For the type checker, which cannot see into numba's types.
Pointer: TypeAlias = Any
Vector: TypeAlias = Any

I32, I64 = ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(name=f"Vector({element}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), kind.lanes))


def vector_of(pointer: Any) -> VectorType:
    return VectorType(pointer.dtype, VECTOR_BYTES * 8 // pointer.dtype.bitwidth)


# Building blocks for intrinsics. `b` is an IR builder.


def _suffix(kind: ir.VectorType) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}"


def call_llvm(b: ir.IRBuilder, name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return b.call(cgutils.get_or_insert_function(b.module, signature, name), arguments)


def emit_function(b: ir.IRBuilder, name: str, *vectors: ir.Value) -> ir.Value:
    return call_llvm(b, f"llvm.{name}.{_suffix(vectors[0].type)}", vectors[0].type, *vectors)


def emit_shuffle(b: ir.IRBuilder, left: ir.Value, right: ir.Value, lanes: list[int]) -> ir.Value:
    return b.shuffle_vector(left, right, ir.VectorType(I32, len(lanes))(lanes))


def emit_splat(b: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    first = b.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, I32(0))
    return emit_shuffle(b, first, first, [0] * lanes)


def _mask(b: ir.IRBuilder, count: ir.Value, lanes: int) -> ir.Value:
    return b.icmp_signed("<", ir.VectorType(I32, lanes)(list(range(lanes))), emit_splat(b, b.trunc(count, I32), lanes))


def emit_loads(b: ir.IRBuilder, addresses: list[ir.Value], kind: ir.VectorType, count: ir.Value) -> list[ir.Value]:
    """The first `count` lanes at each address, behind one branch."""
    addresses = [b.bitcast(address, kind.as_pointer()) for address in addresses]
    results = [cgutils.alloca_once(b, kind) for _ in addresses]
    with b.if_else(b.icmp_signed(">=", count, I64(kind.count)), likely=True) as (whole, partial):
        with whole:
            for address, result in zip(addresses, results):
                b.store(b.load(address, align=1), result)
        with partial:
            name, mask = f"llvm.masked.load.{_suffix(kind)}.p0", _mask(b, count, kind.count)
            for address, result in zip(addresses, results):
                b.store(call_llvm(b, name, kind, address, I32(1), mask, kind(None)), result)
    return [b.load(result) for result in results]


def emit_load(b: ir.IRBuilder, address: ir.Value, kind: ir.VectorType, count: ir.Value | None = None) -> ir.Value:
    if count is None:
        return b.load(b.bitcast(address, kind.as_pointer()), align=1)
    return emit_loads(b, [address], kind, count)[0]


def _store_by_halves(b: ir.IRBuilder, address: ir.Value, value: ir.Value, count: ir.Value) -> None:
    """One plain store for each bit of `count`. Before AVX-512, a masked store takes some forty cycles on AMD."""
    while (half := value.type.count // 2) > 0:
        low, high = (emit_shuffle(b, value, value, list(range(at, at + half))) for at in (0, half))
        taken = b.and_(count, I64(half))
        with b.if_then(is_taken := b.icmp_signed("!=", taken, I64(0))):
            b.store(low, b.bitcast(address, low.type.as_pointer()), align=1)
        address, value = b.gep(address, [taken]), b.select(is_taken, high, low)


def emit_store(b: ir.IRBuilder, address: ir.Value, value: ir.Value, count: ir.Value | None = None) -> None:
    address = b.bitcast(address, value.type.as_pointer())
    if count is None:
        b.store(value, address, align=1)
        return
    with b.if_else(b.icmp_signed(">=", count, I64(value.type.count)), likely=True) as (whole, partial):
        with whole:
            b.store(value, address, align=1)
        with partial:
            if VECTOR_BYTES == 64:
                mask = _mask(b, count, value.type.count)
                call_llvm(b, f"llvm.masked.store.{_suffix(value.type)}.p0", ir.VoidType(), value, address, I32(1), mask)
            else:
                with b.if_then(b.icmp_signed(">", count, I64(0))):
                    _store_by_halves(b, b.bitcast(address, value.type.element.as_pointer()), value, count)


def emit_prefetch(b: ir.IRBuilder, address: ir.Value, level: int = 1, to_write: bool = False) -> None:
    purpose, locality, of_data = I32(int(to_write)), I32(4 - level), I32(1)
    call_llvm(b, "llvm.prefetch.p0", ir.VoidType(), b.bitcast(address, cgutils.voidptr_t), purpose, locality, of_data)


def _as_vector(context: Any, b: ir.IRBuilder, value: ir.Value, given: Any, wanted: VectorType) -> ir.Value:
    if isinstance(given, VectorType):
        return value
    return emit_splat(b, context.cast(b, value, given, wanted.element), wanted.lanes)


# What kernels call.


@intrinsic
def lanes(typing: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda *_: I64(vector_of(pointer).lanes)


@intrinsic
def load(typing: Any, pointer: Any, at: Any, count: Any) -> Any:
    """The vector at `pointer[at]`. Lanes from `count` on are zero, and their memory is not touched."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return emit_load(b, b.gep(args[0], [args[1]]), context.get_value_type(signature.return_type), args[2])

    return vector_of(pointer)(pointer, types.int64, types.int64), emit


@intrinsic
def store(typing: Any, pointer: Any, at: Any, count: Any, value: Any) -> Any:
    """Writes at most `count` lanes."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        emit_store(b, b.gep(args[0], [args[1]]), _as_vector(context, b, args[3], value, vector_of(pointer)), args[2])

    return types.void(pointer, types.int64, types.int64, value), emit


@intrinsic
def load_whole(typing: Any, pointer: Any, at: Any) -> Any:
    """It has no branch for a part of a vector, so it compiles much sooner."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return emit_load(b, b.gep(args[0], [args[1]]), context.get_value_type(signature.return_type))

    return vector_of(pointer)(pointer, types.int64), emit


@intrinsic
def store_whole(typing: Any, pointer: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        emit_store(b, b.gep(args[0], [args[1]]), args[2])

    return types.void(pointer, types.int64, value), emit


@intrinsic
def splat(typing: Any, pointer: Any, value: Any) -> Any:
    """A number in every lane of the vector that `pointer` would load."""
    kind = vector_of(pointer)
    return kind(pointer, value), lambda context, b, signature, args: _as_vector(context, b, args[1], value, kind)


def _fold(b: ir.IRBuilder, value: ir.Value, join: Callable[..., ir.Value]) -> ir.Value:
    while (count := value.type.count) > 1:
        halves = (emit_shuffle(b, value, value, list(range(at, at + count // 2))) for at in (0, count // 2))
        value = join(b, *halves)
    return b.extract_element(value, I32(0))


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    return vector.element(vector), lambda context, b, signature, args: _fold(b, args[0], ir.IRBuilder.fadd)


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    return vector.element(vector), lambda context, b, signature, args: _fold(b, args[0], _maximum)


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Any:
    """2 ** exponent, for whole exponents in the range of normal numbers."""
    bits = exponent.element.bitwidth
    bias, fraction = (127, 23) if bits == 32 else (1023, 52)

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        shifted = b.fadd(args[0], args[0].type([2.0**fraction + bias] * exponent.lanes))  # lands in the low bits
        whole = ir.VectorType(ir.IntType(bits), exponent.lanes)
        return b.bitcast(b.shl(b.bitcast(shifted, whole), whole([fraction] * exponent.lanes)), args[0].type)

    return exponent(exponent), emit


@intrinsic
def is_double(typing: Any, vector: Any) -> Any:
    return types.boolean(vector), lambda *_: ir.IntType(1)(vector.element.bitwidth == 64)


def _lanewise(function: Any, arity: int, emit: Callable[..., ir.Value], gives_mask: bool = False) -> None:
    """Teaches numba `function` for any mix of vectors and numbers that holds at least one vector."""

    def kind_of(given: Any) -> VectorType | None:
        return next((kind for kind in given if isinstance(kind, VectorType) and kind.element != types.boolean), None)

    def result(*given: Any) -> VectorType | None:
        kind = kind_of(given)
        return VectorType(types.boolean, kind.lanes) if kind and gives_mask else kind

    typers = {1: lambda a: result(a), 2: lambda a, b: result(a, b), 3: lambda a, b, c: result(a, b, c)}
    type_callable(function)(lambda context: typers[arity])

    def lower(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        kind: Any = kind_of(signature.args)
        return emit(b, *(_as_vector(context, b, value, given, kind) for value, given in zip(args, signature.args)))

    for pattern in range(1, 2**arity):
        lower_builtin(function, *(VectorType if pattern >> i & 1 else types.Number for i in range(arity)))(lower)


def _compiled_only(name: str, arity: int, emit: Callable[..., ir.Value]) -> Callable[..., Vector]:
    def function(*operands: Vector) -> Vector:
        raise TypeError(f"{name} exists only inside a kernel")

    function.__name__ = function.__qualname__ = name
    _lanewise(function, arity, emit)
    return function


for _plain, _augmented, _instruction in (
    (operator.add, operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, operator.isub, ir.IRBuilder.fsub),
    (operator.mul, operator.imul, ir.IRBuilder.fmul),
    (operator.truediv, operator.itruediv, ir.IRBuilder.fdiv),
):
    _lanewise(_plain, 2, _instruction)
    _lanewise(_augmented, 2, _instruction)
_lanewise(operator.neg, 1, ir.IRBuilder.fneg)
_lanewise(operator.lt, 2, lambda b, x, y: b.fcmp_ordered("<", x, y), gives_mask=True)
_lanewise(operator.gt, 2, lambda b, x, y: b.fcmp_ordered(">", x, y), gives_mask=True)
_lanewise(operator.eq, 2, lambda b, x, y: b.fcmp_ordered("==", x, y), gives_mask=True)


def _maximum(b: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    """NaN if either is."""
    return b.select(b.or_(b.fcmp_ordered(">", x, y), b.fcmp_unordered("uno", x, x)), x, y)


maximum = _compiled_only("maximum", 2, _maximum)
where = _compiled_only("where", 3, ir.IRBuilder.select)
fma = _compiled_only("fma", 3, lambda b, *operands: emit_function(b, "fmuladd", *operands))
sqrt = _compiled_only("sqrt", 1, lambda b, x: emit_function(b, "sqrt", x))
absolute = _compiled_only("absolute", 1, lambda b, x: emit_function(b, "fabs", x))
nearest_whole = _compiled_only("nearest_whole", 1, lambda b, x: emit_function(b, "rint", x))
