"""cuBLAS's products, on raw addresses. Matrices lie by columns, and what cuBLAS calls an invalid value is refused."""

import ctypes
import functools
import operator
from typing import Any

import numpy as np

from . import machine, memory, ordering
from .machine import GpuFault

_FIRST_HANDLE = 0xB1A5


def get_cublas_handle() -> int:
    return _FIRST_HANDLE + machine.current_device()


def _stack(
    address: int, dtype: np.dtype, how: int, rows: int, columns: int, leading: int, stride: int, count: int, write: bool
) -> np.ndarray:
    shape = (count, columns, rows) if how else (count, rows, columns)
    if how not in (0, 1) or leading < max(1, shape[1]) or stride < 0:
        raise RuntimeError(f"CUBLAS_STATUS_INVALID_VALUE: {shape} with leading size {leading} and stride {stride}")
    strides = np.array([stride, 1, leading]) * dtype.itemsize
    allocation, span = memory.at(address, int((np.array(shape) - 1) @ strides) + dtype.itemsize, "a matrix")
    queue = ordering.current_queue()
    if allocation.device_id != queue.device or address % dtype.itemsize:
        raise GpuFault(f"a matrix is misaligned, or not on device {queue.device}")
    allocation.touch(span, queue, write, "a product")
    stack = np.ndarray(shape, dtype, span, strides=tuple(strides))
    return stack.swapaxes(1, 2) if how else stack


def _batched(kind: Any, *arguments: int) -> None:
    handle, a_how, b_how, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, count = map(
        operator.index, arguments
    )
    if handle != get_cublas_handle():
        raise GpuFault("a cuBLAS handle is used on another device than its own")
    if not all(0 < size < 2**31 for size in (m, n, k, lda, ldb, ldc, count)):
        raise GpuFault("a size of a product is empty, or does not fit in an int")
    ordering.current_queue().advance()
    machine.count("products")
    dtype, (alpha, beta) = np.dtype(kind), (kind.from_address(address).value for address in (alpha, beta))
    left = _stack(a, dtype, a_how, m, k, lda, a_stride, count, write=False)
    right = _stack(b, dtype, b_how, k, n, ldb, b_stride, count, write=False)
    out = _stack(c, dtype, 0, m, n, ldc, c_stride, count, write=True)
    if np.may_share_memory(out, left) or np.may_share_memory(out, right):
        raise GpuFault("a product overwrites one of its factors")
    with np.errstate(all="ignore"):
        out[...] = alpha * (left @ right) + (beta * out if beta else 0)


def _single(kind: Any, *arguments: int) -> None:
    *first, a, lda, b, ldb, beta, c, ldc = arguments
    _batched(kind, *first, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1)


FUNCTIONS = {
    f"{letter}gemm{suffix}": functools.partial(function, kind)
    for letter, kind in (("s", ctypes.c_float), ("d", ctypes.c_double))
    for suffix, function in (("", _single), ("StridedBatched", _batched))
}
