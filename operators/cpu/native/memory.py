"""Pointers, prefetching and atomics."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from operators.cpu.native.host import FAR_PREFETCH_LEVEL, IS_AMD
from operators.cpu.native.vectors import I64, emit_prefetch


@intrinsic
def shift(typing: Any, pointer: Any, elements: Any) -> Any:
    return pointer(pointer, types.int64), lambda context, b, signature, args: b.gep(args[0], [args[1]])


@intrinsic
def pointer_to(typing: Any, address: Any, like: Any) -> Any:
    """An address as a pointer of the same type as `like`."""
    return like(types.int64, like), lambda context, b, signature, args: b.inttoptr(args[0], args[1].type)


@intrinsic
def words_at(typing: Any, address: Any) -> Any:
    return types.CPointer(types.int64)(types.int64), lambda context, b, signature, args: b.inttoptr(
        args[0], I64.as_pointer()
    )


@intrinsic
def address_of(typing: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda context, b, signature, args: b.ptrtoint(args[0], I64)


@intrinsic
def given(typing: Any, pointer: Any) -> Any:
    """False for an array that was passed as None."""
    return types.boolean(pointer), lambda context, b, signature, args: cgutils.is_not_null(b, args[0])


@intrinsic
def real(typing: Any, bits: Any) -> Any:
    """The float that was passed in an integer's place: all of a kernel's arguments travel as 64-bit words."""
    return types.float64(types.int64), lambda context, b, signature, args: b.bitcast(args[0], ir.DoubleType())


def record_reader(record: Any) -> Any:
    """An intrinsic that reads a NamedTuple of integers from memory, for kernels with too many sizes to pass."""
    kind = types.NamedUniTuple(types.int64, len(record._fields), record)

    @intrinsic
    def read(typing: Any, words: Any) -> Any:
        def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
            return context.make_tuple(b, kind, [b.load(b.gep(args[0], [I64(i)])) for i in range(len(kind))])

        return kind(words), emit

    return read


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        cgutils.raw_memmove(b, args[0], args[1], args[2], 1)

    return types.void(target, source, types.int64), emit


@intrinsic
def per_line(typing: Any, pointer: Any) -> Any:
    """The elements in a cache line."""
    return types.int64(pointer), lambda *_: I64(512 // pointer.dtype.bitwidth)


@intrinsic
def prefetch(typing: Any, pointer: Any, at: Any) -> Any:
    return types.void(pointer, types.int64), lambda context, b, signature, args: emit_prefetch(
        b, b.gep(args[0], [args[1]])
    )


@intrinsic
def prefetch_far(typing: Any, pointer: Any, at: Any) -> Any:
    """For memory that is probably in no cache."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        emit_prefetch(b, b.gep(args[0], [args[1]]), level=FAR_PREFETCH_LEVEL)

    return types.void(pointer, types.int64), emit


@intrinsic
def prefetch_to_write(typing: Any, pointer: Any, at: Any) -> Any:
    """Like `prefetch_far`. Asking to own the line at once pays on AMD's cores, and is unmeasured on others."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        emit_prefetch(b, b.gep(args[0], [args[1]]), level=1 if IS_AMD else FAR_PREFETCH_LEVEL, to_write=IS_AMD)

    return types.void(pointer, types.int64), emit


@intrinsic
def atomic_load(typing: Any, words: Any, at: Any) -> Any:
    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return b.load_atomic(b.gep(args[0], [args[1]]), "acquire", 8)

    return types.int64(words, types.int64), emit


@intrinsic
def atomic_store(typing: Any, words: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        b.store_atomic(args[2], b.gep(args[0], [args[1]]), "release", 8)

    return types.void(words, types.int64, types.int64), emit


@intrinsic
def atomic_add(typing: Any, words: Any, at: Any, amount: Any) -> Any:
    """Returns the value before."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return b.atomic_rmw("add", b.gep(args[0], [args[1]]), args[2], "acq_rel")

    return types.int64(words, types.int64, types.int64), emit
