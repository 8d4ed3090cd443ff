"""Matrix products, by cuBLAS. It counts by columns, so it is asked for the transpose: right times left."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.core.types import Array
from workspace.compiler.ir.loops import Axes, Buffer, Matrices, Product, Work
from workspace.compiler.ir.sizes import Dim, same

_AS_IT_IS, _TRANSPOSED = 0, 1  # CUBLAS_OP_N and CUBLAS_OP_T


def _only(axes: Axes) -> tuple[Dim, Dim]:
    return axes[0] if axes else (1, 0)


def leading_size(rows: Axes, columns: Axes) -> "tuple[int, Dim] | None":
    """How cuBLAS is told of a matrix, whose transpose it is to see. None if it lies in no way that cuBLAS knows."""
    if len(rows) == len(columns) == 1:
        for how, (_, leading), (extent, step) in ((_AS_IT_IS, *rows, *columns), (_TRANSPOSED, *columns, *rows)):
            if same(step, 1) and leading >= extent:
                return how, leading
    return None


def suits_cublas(x: Matrices) -> bool:
    return len(x.batch) < 2 and _only(x.batch)[1] >= 0 and leading_size(x.lines, x.depth) is not None


class Gemm:
    name = "product"

    def __init__(self, work: Product, out: Buffer) -> None:
        self.work: Work = work
        self.once = work.once
        self.reads: Sequence[Buffer] = work.reads()
        self.writes: Sequence[Buffer] = [out]
        self._scalars = np.array([1, 0], out.dtype)  # alpha and beta
        self._alpha = self._scalars.ctypes.data
        left, right = work.left, work.right
        self.words: list[Any] = [out, _only(left.batch)[0], left.lines[0][0], right.lines[0][0], left.depth[0][0]]
        for x, form in (right, leading_size(right.depth, right.lines)), (left, leading_size(left.lines, left.depth)):
            assert form is not None
            self.words += [x.buffer, x.start, _only(x.batch)[1], *form]

    def run(self, cublas: Any, words: Array, handle: int) -> None:
        c, count, m, n, k, a, a_start, a_stride, a_how, lda, b, b_start, b_stride, b_how, ldb = words.tolist()
        size, first = self._scalars.itemsize, (handle, a_how, b_how, n, m, k, self._alpha)
        a, b, beta = a + a_start * size, b + b_start * size, self._alpha + size
        if count == 1:
            (cublas.sgemm if size == 4 else cublas.dgemm)(*first, a, lda, b, ldb, beta, c, n)
        else:
            batched = cublas.sgemmStridedBatched if size == 4 else cublas.dgemmStridedBatched
            batched(*first, a, lda, a_stride, b, ldb, b_stride, beta, c, n, m * n, count)
