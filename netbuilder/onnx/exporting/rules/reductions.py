"""Reductions over any axes, over the first or last ones, and over a whole tensor."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import (
    Value,
    emit,
)
from operators.core.arrays import placeholder
from operators.math.reductions import Reduction, limits

_LEAST_NORM = 1e-12


def _axes(x: Value, over: Reduction) -> Sequence[int]:
    return sorted({axis % x.ndim for axis in over.axes} or range(x.ndim))


def _extreme(kind: str, x: Value, axes: Sequence[int], keepdims: bool = False) -> Value:
    """Of no elements it is the last finite number, where ONNX has an infinity or nothing."""
    y, size = t.reduce(kind, x, axes, keepdims), math.prod(x.dim(axis) for axis in axes)
    if isinstance(size, int) and size:
        return y
    bounds = limits(placeholder((), x.dtype))
    return where(t.scalar(size, np.int64) > 0, y, bounds.min if kind == "ReduceMax" else bounds.max)


def _declare(name: str, reduce: Callable[[Value, Sequence[int], bool], Value]) -> None:
    rule(name)(lambda x, over: reduce(x, _axes(x, over), over.keepdims))


_declare("ReduceSum", t.total)
_declare("ReduceMean", t.mean)
_declare("ReduceMax", functools.partial(_extreme, "ReduceMax"))
_declare("ReduceMin", functools.partial(_extreme, "ReduceMin"))
_declare("ReduceL1", lambda x, axes, keepdims: t.total(abs(x), axes, keepdims))
_declare("ReduceL2", lambda x, axes, keepdims: np.sqrt(t.total(x * x, axes, keepdims)))
rule("RowwiseMax")(lambda x: _extreme("ReduceMax", x, [2]))
rule("ColwiseMax")(lambda x: _extreme("ReduceMax", x, [1]))
rule("ArgMax")(lambda x, axis, keepdims: emit("ArgMax", x, axis=axis, keepdims=int(keepdims)))
rule("ArgMin")(lambda x, axis, keepdims: emit("ArgMin", x, axis=axis, keepdims=int(keepdims)))
rule("ReduceTailSum")(lambda x: t.total(x, range(1, x.ndim)))


@rule("Moments")
def moments(x: Value, *, over: Reduction) -> Sequence[Value]:
    axes = _axes(x, over)
    return t.mean(x, axes, over.keepdims), t.mean(np.square(x - t.mean(x, axes, True)), axes, over.keepdims)


@rule("ReduceSumGradient")
def reduce_sum_gradient(dy: Value, x: Value, y: Value, *, over: Reduction) -> Value:
    return t.expand(t.like(dy, t.total(x, _axes(x, over), keepdims=True)), x.dims)


@rule("ReduceMeanGradient")
def reduce_mean_gradient(dy: Value, x: Value, y: Value, *, over: Reduction) -> Value:
    size = math.prod(x.dim(axis) for axis in _axes(x, over))
    return reduce_sum_gradient(dy / t.scalar(size, dy.dtype), x, y, over=over)


def _declare_end(what: str, front: bool) -> None:
    @rule(f"Reduce{'Front' if front else 'Back'}{what}")
    def forward(x: Value, lengths: Value | None = None, *, num_reduce_dim: int) -> Value:
        split, axis = (num_reduce_dim, 0) if front else (x.ndim - num_reduce_dim, 1)
        rows = t.matrix(x, split)
        sizes = cast(t.vector([rows.dim(axis)]) if lengths is None else t.flat(lengths), np.int64)
        if lengths is not None:
            within = t.unsqueeze(t.arange(rows.dim(axis)), 1 - axis) < t.unsqueeze(sizes, axis)
            rows = where(within, rows, -math.inf if what == "Max" else 0)
        y = where(sizes > 0, t.reduce("ReduceMax", rows, axis), 0) if what == "Max" else t.total(rows, axis)
        y = y / cast(np.maximum(sizes, 1), y.dtype) if what == "Mean" else y
        return t.reshape(y, x.dims[split:] if front else x.dims[:split])


for _what in ("Sum", "Mean", "Max"):
    _declare_end(_what, front=True)
    _declare_end(_what, front=False)


@rule("ReduceFrontWeightedSum")
def reduce_front_weighted_sum(x: Value, weights: Value, *, num_reduce_dim: int) -> Value:
    rows = t.matrix(x, num_reduce_dim)
    return t.reshape(t.total(rows * t.along(weights, rows), 0), x.dims[num_reduce_dim:])


@rule("SumElements", "SumElementsInt")
def sum_elements(x: Value, *, average: bool = False) -> Value:
    return t.mean(x) if average else t.total(x)


@rule("SumElementsGradient")
def sum_elements_gradient(x: Value, dy: Value, *, average: bool) -> Value:
    return t.expand(t.reshape(dy, []) / t.scalar(t.at_least(t.count(x), 1) if average else 1, dy.dtype), x.dims)


rule("AveragedLoss")(lambda x: t.mean(x))
rule("AveragedLossGradient")(lambda x, dy: sum_elements_gradient(x, dy, average=True))
rule("SumSqrElements")(lambda x, average: sum_elements(x * x, average=average))
rule("LpNorm")(lambda x, p, average: t.unsqueeze(sum_elements(abs(x) if p == 1 else x * x, average=average), 0))


@rule("Normalize")
def normalize(x: Value, *, axis: int) -> Value:
    return x / np.maximum(np.sqrt(t.total(x * x, axis, True)), max(_LEAST_NORM, float(np.finfo(x.dtype).tiny)))


@rule("NormalizeL1")
def normalize_l1(x: Value, *, axis: int) -> Value:
    norms = t.total(abs(x), axis, keepdims=True)
    return where(norms == 0, 0, x / norms)
