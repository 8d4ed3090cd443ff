"""Adagrad: dense, sparse, row-wise, and fused with the gradient of a SparseLengths look-up."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, BadInput, Context, Index, Operator, Real, operator
from operators.core.arrays import along_rows, describe, namespace, placeholder
from operators.core.checks import check_indices, check_lengths, check_rank, check_size, require
from operators.core.primitives import segment_ids
from operators.optim import rules
from operators.optim.rules import AddedRate
from operators.sparse.segments import places

_PAIR = [(0, 0), (1, 1)]


@dataclass(frozen=True)
class Settings:
    epsilon: float = 1e-5
    weight_decay: float = 0.0


def adagrad_rule(
    param: Array,
    squares: Array,
    grad: Array,
    *,
    lr: Array,
    settings: Settings,
    decay: float = 1.0,
    row_wise: bool = False,
    report: bool = False,
) -> tuple[Array, ...]:
    """With `report`, each element's effective rate and its step follow the parameter and the squares."""
    grad = rules.with_weight_decay(grad, param, settings.weight_decay)
    squares = (squares if decay == 1 else decay * squares) + (rules.row_mean(grad * grad) if row_wise else grad * grad)
    rate = lr / (np.sqrt(squares) + settings.epsilon)
    step = rate * grad
    return (param + step, squares, rate, step) if report else (param + step, squares)


def _as_state(squares: Array, param: Array) -> Array:
    """DLRM feeds int64 zeros, whose bytes Caffe2 happens to read as float zeros."""
    if squares.dtype.kind == "f":
        return squares
    if squares.dtype != np.int64 or bool(squares.any()):
        raise BadInput(f"is {describe(squares)}, but must be a floating-point tensor (or int64 zeros)", squares)
    check_size(squares, len(rules.table_rows(param)) if squares.size < param.size else param.size)
    return namespace(squares).zeros(squares.shape, rules.working_dtype(param))


@operator("Adagrad", outputs="param squares rates? steps?", in_place=_PAIR)
def adagrad(
    param: Real, squares: Array, grad: Real, lr: AddedRate, *, settings: Settings, decay: float = 1.0, context: Context
) -> tuple[Array, ...]:
    """squares = decay * squares + grad²; param += lr * grad / (sqrt(squares) + epsilon). May output rates and steps."""
    report = len(context.outputs) > 2
    rule = functools.partial(adagrad_rule, lr=rules.scalar(lr, param), settings=settings, decay=decay, report=report)
    return rules.update_dense(rule, [param, _as_state(squares, param)], grad)


def _shape(param: Array, squares: Array, *_: Array, **__: Any) -> tuple[Array, ...]:
    return param, squares if squares.dtype.kind == "f" else placeholder(squares.shape, rules.working_dtype(param))


def _declare_sparse(name: str, row_wise: bool, doc: str) -> Operator:
    @operator(name, outputs="param squares", updates=_PAIR, shape=_shape)
    def sparse(
        param: Real,
        squares: Array,
        indices: Index,
        grad: Real,
        lr: AddedRate,
        *,
        settings: Settings,
        decay: float = 1.0,
    ) -> tuple[Array, ...]:
        require(decay == 1, "sparse Adagrad does not support a 'decay' other than 1")
        rule = functools.partial(adagrad_rule, lr=rules.scalar(lr, param), settings=settings, row_wise=row_wise)
        return rules.update_sparse(rule, [param, _as_state(squares, param)], indices, grad, last_is_row_wise=row_wise)

    sparse.kernel.__doc__ = doc
    return sparse


sparse_adagrad = _declare_sparse(
    "SparseAdagrad", False, "Adagrad on the rows that `indices` names, one id after another."
)
row_wise_sparse_adagrad = _declare_sparse(
    "RowWiseSparseAdagrad", True, "SparseAdagrad with one number of state for each row: the sum of its mean squares."
)


def _spread(grad: Array, lengths: Array, indices: Array, param: Array, *, mean: bool = False) -> Array:
    """Each id's copy of the gradient of its segment."""
    check_rank(indices, 1)
    check_lengths(lengths, indices.size)
    rows = rules.gradient_rows(grad, lengths.size, param)
    if mean:
        rows = rows / along_rows(np.maximum(lengths, 1).astype(rows.dtype), rows)
    return rows[segment_ids(lengths, indices.size)]


def _declare_fused(name: str, sparse: Operator, mean: bool) -> None:
    @operator(name, outputs="param squares", updates=_PAIR, shape=_shape, ignores=["round_option"])
    def fused(
        param: Real, squares: Array, indices: Index, grad: Real, lr: AddedRate, lengths: Index, *, settings: Settings
    ) -> tuple[Array, ...]:
        return sparse(param, squares, indices, _spread(grad, lengths, indices, param, mean=mean), lr, settings=settings)

    fused.kernel.__doc__ = f"{sparse.name} from the gradient of the output of SparseLengths{'Mean' if mean else 'Sum'}."


def _declare_weighted(name: str, row_wise: bool, approximate: bool) -> None:
    @operator(
        name,
        outputs="param squares weights_gradient",
        updates=_PAIR,
        shape=lambda p, s, weights, *_, **__: (*_shape(p, s), weights),
    )
    def fused(
        param: Real,
        squares: Array,
        weights: Real,
        indices: Index,
        grad: Real,
        lr: AddedRate,
        lengths: Index,
        *,
        settings: Settings,
    ) -> tuple[Array, ...]:
        def rule(rows: Array, squares: Array, grad: Array, weights: Array) -> tuple[Array, ...]:
            new = adagrad_rule(rows, squares, weights * grad, lr=rate, settings=settings, row_wise=row_wise)
            return (*new, (rows * grad).sum(1))

        check_size(weights, indices.size)
        rate, squares, table = rules.scalar(lr, param), _as_state(squares, param), rules.table_rows(param)
        spread, state = _spread(grad, lengths, indices, param), rules.state_rows(squares, param, row_wise=row_wise)
        check_indices(indices, table.shape[0])
        exact = None if approximate else (table[indices] * spread).sum(1)
        positional = weights.reshape(indices.size, 1)[places(lengths, indices.size)[1]]
        (running,) = rules.update_rows(rule, [table, state], indices, spread, positional)
        return param, squares, rules.stored_as(running if exact is None else exact, weights)

    rows = "rows that earlier ids may have updated" if approximate else "the rows before the update"
    fused.kernel.__doc__ = (
        "Sparse Adagrad through SparseLengthsWeightedSum with positional weights: each segment's k-th id has "
        f"`weights[k]`. The weights' gradient comes from {rows}."
    )


for _sparse in (sparse_adagrad, row_wise_sparse_adagrad):
    for _suffix in ("", "Approx"):
        _name = f"{_sparse.name}FusedWithSparseLengths{{}}Gradient{_suffix}"
        _declare_fused(_name.format("Sum"), _sparse, mean=False)
        _declare_fused(_name.format("Mean"), _sparse, mean=True)
        _declare_weighted(_name.format("WeightedSum"), _sparse is row_wise_sparse_adagrad, approximate=bool(_suffix))
