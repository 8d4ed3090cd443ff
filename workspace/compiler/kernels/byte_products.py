"""The step of the register tile on 8-bit codes: a lane gains the products of four unsigned and four signed bytes.

It is exact on every processor. x86's `pmaddubsw` would be quicker without VNNI, but it saturates.
"""

import numpy as np

from workspace.compiler.cpu import host
from workspace.compiler.cpu.llvm import Value, emit, external

_PAIRS = {16: ("sse2", "sse2.pmadd.wd"), 32: ("avx2", "avx2.pmadd.wd"), 64: ("avx512bw", "avx512.pmaddw.d.512")}


def is_one_instruction() -> bool:
    if host.VECTOR_BYTES == 64:
        return "avx512vnni" in host.FEATURES
    return "avxvnni" in host.FEATURES or {"avx512vnni", "avx512vl"} <= host.FEATURES


def _halves(words: Value, dtype: type[np.integer]) -> list[Value]:
    """The even bytes and the odd ones, each in 16 bits."""
    pairs = emit(f"bitcast {words} to <{2 * words.lanes} x i16>", np.dtype(dtype), 2 * words.lanes, words)
    return [(pairs << 8) >> 8, pairs >> 8]


def add_products(unsigned: Value, signed: Value, sums: Value) -> Value:
    unsigned, (feature, multiply_pairs) = unsigned.spread(sums.lanes), _PAIRS[host.VECTOR_BYTES]
    if is_one_instruction():
        return external(f"llvm.x86.avx512.vpdpbusd.{8 * host.VECTOR_BYTES}", sums, sums, unsigned, signed)
    if feature in host.FEATURES:
        for left, right in zip(_halves(unsigned, np.uint16), _halves(signed, np.int16)):
            sums = sums + external(f"llvm.x86.{multiply_pairs}", sums, left, right)
        return sums
    for shift in range(0, 32, 8):
        sums = sums + ((unsigned >> shift) & 255) * ((signed << 24 - shift) >> 24)
    return sums
