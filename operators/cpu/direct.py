"""Kernels called at once on plain arrays, outside any compiled net."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators.arrays import allocate
from operators.cpu import gemm, pool
from operators.cpu.native.kernel import Kernel
from operators.cpu.program import Launch, Program, make_launch, parts_for
from operators.interruptions import between_forks
from operators.types import Array, Shape

_SMALL_PRODUCT = 1 << 18  # multiplications; BLAS does not start its threads for so few


class Batch:
    """Collects independent launches, and runs them in one native call."""

    def __init__(self) -> None:
        self.threads = pool.resize()
        self._launches: list[Launch] = []

    def launch(
        self, kernel: Kernel, *arguments: Any, work: float, parts: int | None = None, table: Array | None = None
    ) -> None:
        self._launches.append(make_launch(kernel, arguments, work, parts or parts_for(work, self.threads), table))

    def run(self) -> None:
        Program([self._launches]).run()


def computed(launch: Callable[..., None], shape: Shape, dtype: DTypeLike, *arguments: Any) -> Array:
    """A new array, filled by `launch(launcher, array, *arguments)`."""
    batch, out = Batch(), allocate(shape, dtype)
    launch(batch, out, *arguments)
    batch.run()
    return out


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` on our pool, for the reference kernels of a compiled net."""
    if not (isinstance(a, np.ndarray) and gemm.supports(a, b)) or a.size * b.shape[-1] < _SMALL_PRODUCT:
        return between_forks(np.matmul, a, b)
    shape = *max(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]
    return computed(lambda batch, c: gemm.launch_gemm(batch, a, b, c), shape, a.dtype)
