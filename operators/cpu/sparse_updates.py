"""Updates of a table's rows. A look-up's gradient is read in its pooled form, so it is never written out."""

import math

import numpy as np

from operators.cpu.guards import guard_indices
from operators.cpu.lookups import PooledGradient
from operators.cpu.lowering import Builder, Launcher, lowers, need, need_floats, need_indices, need_rates
from operators.cpu.moves import launch_fill
from operators.cpu.native.rows import row_work
from operators.cpu.program import parts_for
from operators.cpu.row_kernels import Update, adagrad_rows, add_rows, by_rows, row_wise_adagrad_rows, scale_rows
from operators.optim.adagrad import Settings
from operators.sparse.segments import ByUnsortedIds
from operators.types import Array

_NO_OFFSETS = np.zeros(1, np.int64)


def launch_by_rows(
    b: Launcher,
    update: Update,
    table: Array,
    state: Array | None,
    ids: Array,
    count: int,
    grad: Array | PooledGradient,
    rate: Array,
    epsilon: float = 0.0,
    decay: float = 0.0,
    merges: bool = False,
) -> None:
    rows, width = len(table), table.size // len(table)
    source = (
        (grad.rows, 1, grad.offsets, grad.weights) if isinstance(grad, PooledGradient) else (grad, 0, _NO_OFFSETS, None)
    )
    work = ids.size * row_work(table) * (1 if state is None else 2)
    parts = 1 << (min(parts_for(work / 4, b.threads), b.threads) - 1).bit_length()  # every part reads all the ids
    arguments = table, rows, width, state, 0 if state is None else state.size // rows, ids, count, *source, rate
    b.launch(by_rows(update, merges), *arguments, float(epsilon), float(decay), work=work, parts=parts, table=table)


def _check_update(b: Builder, table: Array, ids: Array, grad: Array | PooledGradient, *others: Array) -> int:
    """Returns the number of ids."""
    need(all(type(x) is np.ndarray for x in (table, ids, *others)) and isinstance(grad, (np.ndarray, PooledGradient)))
    need_floats(table, grad)
    need(table.ndim > 0 and table.size > 0 and math.prod(grad.shape) == ids.size * (table.size // len(table)))
    need(grad is not table and (type(grad) is np.ndarray or grad.shape[0] == ids.size))
    made_for_them = isinstance(grad, PooledGradient) and grad.ids is ids and b.is_fresh(grad)
    count = b.length(ids) if made_for_them else ids.size
    guard_indices(b, ids, count, len(table))
    return count


@lowers("ScatterWeightedSum", takes_deferred=True)
def _(
    b: Builder, table: Array, keep: Array, ids: Array, grad: Array | PooledGradient, rate: Array, *more: Array
) -> None:
    count = _check_update(b, table, ids, grad, keep, rate)
    need_rates(keep, rate)
    need(not more)
    b.output(0, table.shape, table.dtype, over=(table,))
    b.launch(scale_rows, table, len(table), table.size // len(table), ids, count, keep, work=0)
    b.then()
    launch_by_rows(b, add_rows, table, None, ids, count, grad, rate)


def check_adagrad(
    b: Builder, update: Update, table: Array, state: Array, ids: Array, grad: Array | PooledGradient, rate: Array,
    first_output: int = 0,
) -> int:  # fmt: skip
    """Declares the two outputs too. Returns the number of ids."""
    count = _check_update(b, table, ids, grad, state, rate)
    need_rates(rate)
    need(state.dtype == table.dtype and state.size == (len(table) if update is row_wise_adagrad_rows else table.size))
    need(state is not table and state is not grad)
    for position, updated in enumerate((table, state), first_output):
        b.output(position, updated.shape, updated.dtype, over=(updated,))
    return count


def _declare_adagrad(name: str, update: Update) -> None:
    @lowers(name, takes_deferred=True)
    def _(
        b: Builder,
        table: Array,
        state: Array,
        ids: Array,
        grad: Array | PooledGradient,
        rate: Array,
        *,
        settings: Settings,
    ) -> None:
        count = check_adagrad(b, update, table, state, ids, grad, rate)
        launch_by_rows(b, update, table, state, ids, count, grad, rate, settings.epsilon, settings.weight_decay)


_declare_adagrad("SparseAdagrad", adagrad_rows)
_declare_adagrad("RowWiseSparseAdagrad", row_wise_adagrad_rows)


@lowers("UnsortedSegmentSum", takes_deferred=True)
def _(b: Builder, rows: Array | PooledGradient, segments: Array, *, cut: ByUnsortedIds) -> None:
    need(type(segments) is np.ndarray and rows.shape[:1] == segments.shape and segments.ndim == 1)
    need_indices(segments)
    count = cut.num_segments if cut.num_segments >= 0 else cut.count(b.values(segments))
    out = b.output(0, (count, *rows.shape[1:]), rows.dtype)
    size = _check_update(b, out, segments, rows)
    launch_fill(b, out, 0)
    b.then()
    launch_by_rows(b, add_rows, out, None, segments, size, rows, np.ones(1, np.float32))
