"""CUDA C, compiled by NVRTC when it is first launched. CuPy keeps the machine code on disk."""

import functools
import sys
from typing import Any

BLOCK = 256  # threads
OPTIONS = ("--std=c++17", "--fmad=false")  # without fused multiply-adds, each operation rounds as numpy's does
C_TYPES = {
    **{"bool": "bool", "float16": "__half", "float32": "float", "float64": "double"},
    **{f"{sign}int{bits}": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_PRELUDE = f"""
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
constexpr int BLOCK = {BLOCK};
"""
_KEPT_MODULES = 256


@functools.lru_cache(_KEPT_MODULES)
def _module(cupy: Any, source: str) -> Any:
    halves = "#include <cuda_fp16.h>" if "half" in source else ""  # it is slow to compile
    return cupy.RawModule(code=halves + _PRELUDE + source, options=OPTIONS)


def module_of(source: str) -> Any:
    """CuPy passes any bytes to its kernels unchecked."""
    return _module(sys.modules["cupy"], source)


def cublas() -> Any:
    """CuPy's binding. Each call goes to the current stream."""
    return sys.modules["cupy"].cuda.cublas
