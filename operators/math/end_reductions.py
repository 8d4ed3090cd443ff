"""Reductions over a tensor's first or last axes."""

import math
from dataclasses import dataclass

import numpy as np

from operators import Array, Gradient, Index, Number, Real, operator
from operators.core.arrays import as_matrix, namespace, placeholder, to_host
from operators.core.checks import check_indices, check_rank, check_size, require
from operators.core.types import Shape
from operators.math.declare import gradient_of
from operators.math.functions import keep, reshaped, spread, total


@dataclass(frozen=True)
class _Table:
    """A tensor seen as a matrix, of which `axis` is reduced."""

    shape: tuple[int, int]
    axis: int
    result: Shape
    lengths: Array | None  # how many leading elements count towards each result

    def matrix(self, x: Array) -> Array:
        return x.reshape(self.shape)

    def restore(self, y: Array) -> Array:
        """One value for each result, shaped to broadcast against the matrix."""
        return reshaped(y, (self.shape[0], 1) if self.axis else (1, self.shape[1]))

    def masked(self, matrix: Array, filler: float = 0) -> Array:
        if self.lengths is None:
            return matrix
        positions = np.expand_dims(namespace(matrix).arange(self.shape[self.axis]), 1 - self.axis)
        return np.where(positions < self.restore(self.lengths), matrix, matrix.dtype.type(filler))

    def averaged(self, sums: Array) -> Array:
        counts = max(self.shape[self.axis], 1) if self.lengths is None else np.maximum(self.restore(self.lengths), 1)
        return (sums / counts).astype(sums.dtype, copy=False)


def _table(x: Array, lengths: Array | None, count: int, front: bool) -> _Table:
    require(0 <= count <= x.ndim, f"has {x.ndim} dimensions, so 'num_reduce_dim' cannot be {count}", x)
    split = count if front else x.ndim - count
    shape, axis = (math.prod(x.shape[:split]), math.prod(x.shape[split:])), 0 if front else 1
    if lengths is not None:
        check_size(lengths, shape[1 - axis])
        check_indices(lengths, shape[axis] + 1, "possible lengths")
    return _Table(shape, axis, x.shape[split:] if front else x.shape[:split], lengths)


def _describe(what: str, front: bool) -> str:
    end = "first" if front else "last"
    return f"The {what} over the {end} `num_reduce_dim` axes. Lengths, if given, say how many elements each takes."


def _declare_sum(name: str, front: bool, average: bool) -> None:
    @operator(name)
    def forward(x: Number, lengths: Index | None = None, *, num_reduce_dim: int = 1) -> Array:
        table = _table(x, lengths, num_reduce_dim, front)
        sums = total(table.masked(table.matrix(x)), table.axis, keepdims=True)
        return (table.averaged(sums) if average else sums).reshape(table.result)

    @gradient_of(forward, shape_or_tensor=(1,))
    def backward(dy: Number, x: Array, lengths: Index | None = None, *, num_reduce_dim: int = 1) -> Array:
        if x.dtype == np.int64 and x.ndim == 1 and dy.dtype.kind == "f":  # older nets pass the shape of X
            x = placeholder(tuple(to_host(x).tolist()), dy.dtype)
        table = _table(x, lengths, num_reduce_dim, front)
        shares = table.averaged(table.restore(dy)) if average else table.restore(dy)
        return spread(table.masked(shares), table.shape).reshape(x.shape)

    forward.kernel.__doc__ = _describe("mean" if average else "sum", front)


def _declare_max(name: str, front: bool) -> None:
    @operator(name)
    def forward(x: Real, lengths: Index | None = None, *, num_reduce_dim: int = 1) -> Array:
        table = _table(x, lengths, num_reduce_dim, front)
        if x.size == 0:
            return namespace(x).zeros(table.result, x.dtype)
        y = table.masked(table.matrix(x), -math.inf).max(axis=table.axis)
        return (y if lengths is None else keep(lengths.ravel() > 0, y)).reshape(table.result)

    @gradient_of(forward)
    def backward(dy: Real, x: Real, y: Real, lengths: Index | None = None, *, num_reduce_dim: int = 1) -> Array:
        table = _table(x, lengths, num_reduce_dim, front)
        return table.masked(keep(table.matrix(x) == table.restore(y), table.restore(dy))).reshape(x.shape)

    forward.kernel.__doc__ = _describe("largest element", front)


_declare_sum("ReduceFrontSum", front=True, average=False)
_declare_sum("ReduceFrontMean", front=True, average=True)
_declare_sum("ReduceBackSum", front=False, average=False)
_declare_sum("ReduceBackMean", front=False, average=True)
_declare_max("ReduceFrontMax", front=True)
_declare_max("ReduceBackMax", front=False)


@operator("ReduceTailSum")
def reduce_tail_sum(x: Number) -> Array:
    """The sum over all axes but the first."""
    check_rank(x, 1, or_more=True)
    return total(as_matrix(x), 1)


@operator("ReduceFrontWeightedSum")
def reduce_front_weighted_sum(
    x: Real, weights: Real, *, num_reduce_dim: int = 1, grad_on_weights: bool = False
) -> Array:
    """The weighted sum over the first `num_reduce_dim` axes. With `grad_on_weights`, the weights have a gradient."""
    table = _table(x, None, num_reduce_dim, front=True)
    return total(table.matrix(x) * reshaped(weights, (table.shape[0], 1)), 0).reshape(table.result)


@operator("ReduceFrontWeightedSumGradient", sized_by=(2,), host_inputs=(2,))
def reduce_front_weighted_sum_gradient(weights: Real, dy: Real, shape: Index) -> Array:
    """The gradient of ReduceFrontWeightedSum's data, which has the given shape."""
    return reshaped(weights.reshape(weights.size, 1) * dy.ravel(), tuple(to_host(shape).tolist()))


@reduce_front_weighted_sum.gradient
def _(g: Gradient) -> None:
    (x, weights), dy = g.inputs, g.of_output()
    shape = g.temporary(f"_{g.outputs[0]}_dims")
    g.emit("Shape", [x], [shape])
    g.emit(reduce_front_weighted_sum_gradient, [weights, dy, shape], [g.of(x)])
    if g.settings["grad_on_weights"]:
        terms = g.temporary(g.of(weights) + "_terms")
        g.emit("Mul", [x, dy], [terms], inherit=False)
        g.emit("SumReduceLike", [terms, weights], [g.of(weights)], inherit=False, axis=0)
    else:
        g.withhold(weights, switch="grad_on_weights")
