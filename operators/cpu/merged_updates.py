"""Adagrad behind Unique and UnsortedSegmentSum, which add up the gradients of a repeated id first, as one kernel.

The sizes between these three depend on the ids' values, so apart they would have to be planned again at every step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from operators.cpu.lookups import PooledGradient
from operators.cpu.lowering import MOST_STRETCH, Builder, lowers, need
from operators.cpu.native.kernel import Kernel, share
from operators.cpu.native.vectors import Pointer
from operators.cpu.row_kernels import MOST_MERGED, WIDEST_MERGED, Update, adagrad_rows, row_wise_adagrad_rows
from operators.cpu.sparse_updates import check_adagrad, launch_by_rows
from operators.deferred import Deferred
from operators.optim.adagrad import Settings
from operators.primitives import segment_sum
from operators.sparse.segments import ByUnsortedIds
from operators.tensor.search import unique
from operators.types import Array, Shape

_DISTINCT, _POSITIONS, _SUMS, _TABLE = range(4)
_LINKS = {(1, 1): _POSITIONS, (2, 2): _DISTINCT, (2, 3): _SUMS}


class Merged(Deferred):
    """One of the blobs between the three operators. Not even its shape is known until someone asks."""

    def __init__(self, dtype: Any, make: Callable[[], Array]) -> None:
        self.dtype, self._make = np.dtype(dtype), make

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return self._make().shape

    def compute(self) -> Array:
        return self._make()


@Kernel
def keep_ids(part: int, parts: int, scratch: int, kept: Pointer, ids: Pointer, count: int) -> None:
    for j in share(count, part, parts):
        kept[j] = ids[j]


def _defer_between(b: Builder, ids: Array, count: int, grad: PooledGradient) -> None:
    kept = b.private((MOST_STRETCH * ids.size,), ids.dtype)
    b.launch(keep_ids, kept, ids, count, work=ids.size)

    def last_ids() -> Array:
        return kept[: grad.offsets[-1]]

    def sums() -> Array:
        distinct, positions = unique(last_ids())
        return segment_sum(grad.compute(), positions, len(distinct))

    b.defer(_DISTINCT, Merged(ids.dtype, lambda: unique(last_ids())[0]))
    b.defer(_POSITIONS, Merged(np.int32, lambda: unique(last_ids())[1]))
    b.defer(_SUMS, Merged(grad.dtype, sums))


def _declare(name: str, update: Update) -> None:
    @lowers("Unique", "UnsortedSegmentSum", name, links=_LINKS, takes_deferred=True)
    def _(
        b: Builder, ids: Array, grad: Any, table: Array, state: Array, rate: Array, *more: Array,
        cut: ByUnsortedIds, settings: Settings,
    ) -> None:  # fmt: skip
        need(not more and b.output_count == _TABLE + 2 and cut.num_segments < 0)
        need(isinstance(grad, PooledGradient) and grad.ids is ids and b.is_fresh(grad) and ids.ndim == 1)
        count = check_adagrad(b, update, table, state, ids, grad, rate, _TABLE)
        need(0 < ids.size * MOST_STRETCH <= MOST_MERGED and table[0].nbytes <= WIDEST_MERGED)
        need(grad.shape[1:] == table.shape[1:] and all(b.held(position) is None for position in range(_TABLE)))
        _defer_between(b, ids, count, grad)
        numbers = settings.epsilon, settings.weight_decay
        launch_by_rows(b, update, table, state, ids, count, grad, rate, *numbers, merges=True)


_declare("SparseAdagrad", adagrad_rows)
_declare("RowWiseSparseAdagrad", row_wise_adagrad_rows)
