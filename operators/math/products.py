"""Matrix products."""

from dataclasses import dataclass

from operators import Array, BadInput, Gradient, Real, operator
from operators.core.arrays import as_matrix, broadcast_shapes, canonical_axis, placeholder
from operators.core.checks import check_rank, check_size, require
from operators.core.primitives import matmul
from operators.core.types import Shape
from operators.math.broadcasting import sum_to
from operators.math.functions import reshaped


def _flip(matrices: Array, wanted: bool = True) -> Array:
    return matrices.swapaxes(-1, -2) if wanted else matrices


def _check_inner_sizes(left: Array, right: Array, b: Array) -> None:
    rows, columns = right.shape[-2], left.shape[-1]
    require(rows == columns, f"gives a matrix of {rows} rows, but the matrix before it has {columns} columns", b)


@dataclass(frozen=True)
class Flattening:
    trans_a: bool = False
    trans_b: bool = False
    axis_a: int = 1
    axis_b: int = 1

    def factors(self, a: Array, b: Array) -> tuple[Array, Array]:
        left = _flip(as_matrix(a, canonical_axis(self.axis_a, a)), self.trans_a)
        right = _flip(as_matrix(b, canonical_axis(self.axis_b, b)), self.trans_b)
        _check_inner_sizes(left, right, b)
        return left, right


def _mat_mul_shape(a: Array, b: Array, like: Array | None = None, *, layout: Flattening) -> Array:
    left, right = layout.factors(a, b)
    return placeholder((len(left), right.shape[1]) if like is None else like.shape, a.dtype)


@operator("MatMul", shape=_mat_mul_shape)
def mat_mul(a: Real, b: Real, like: Array | None = None, *, layout: Flattening) -> Array:
    """Y = A B, each flattened at its axis and transposed if asked. A third input lends Y its shape."""
    y = matmul(*layout.factors(a, b))
    if like is None:
        return y
    check_size(like, y.size)
    return y.reshape(like.shape)


def _gradient_factors(g: Gradient, trans_a: bool, trans_b: bool) -> list[tuple[tuple[str, bool], ...]]:
    """For the gradient of A and of B, its two factors, and whether each is transposed."""
    a, b, dy = g.inputs[0], g.inputs[1], g.of_output()
    return [
        ((b, trans_b), (dy, True)) if trans_a else ((dy, False), (b, not trans_b)),
        ((dy, True), (a, trans_a)) if trans_b else ((a, not trans_a), (dy, False)),
    ]


@mat_mul.gradient
def _(g: Gradient) -> None:
    layout = g.settings["layout"]
    factors = _gradient_factors(g, layout.trans_a, layout.trans_b)
    others = [(g.inputs[1], layout.axis_b), (g.inputs[0], layout.axis_a)]
    for x, (other, axis), ((left, trans_a), (right, trans_b)) in zip(g.inputs, others, factors):
        flattening = {"axis_a" if left is other else "axis_b": axis}
        flips = {"trans_a": trans_a or None, "trans_b": trans_b or None}
        g.emit(mat_mul, [left, right, x], [g.of(x)], inherit=False, **flips, **flattening)


@dataclass(frozen=True)
class Batching:
    trans_a: bool = False
    trans_b: bool = False
    broadcast: bool = False

    def factors(self, a: Array, b: Array) -> tuple[Array, Array, Shape]:
        """Two stacks of matrices, and their product's shape. A vector is a row on the left, a column on the right."""
        check_rank(a, 1, or_more=True)
        check_rank(b, 1, or_more=True)
        left = a[None, :] if a.ndim == 1 else _flip(a, self.trans_a)
        right = b[:, None] if b.ndim == 1 else _flip(b, self.trans_b)
        _check_inner_sizes(left, right, b)
        batches = left.shape[:-2], right.shape[:-2]
        problem = f"has the batch shape {list(batches[1])}, but the first input has {list(batches[0])}"
        try:
            batch = broadcast_shapes(*batches)
        except ValueError:
            raise BadInput(problem, b) from None
        if not self.broadcast and min(a.ndim, b.ndim) > 1:
            first, second = ((1,) * (len(batch) - len(shape)) + shape for shape in batches)
            require(first == second, problem + ": set broadcast=1", b)
        return left, right, (*batch, left.shape[-2], right.shape[-1])


def _batch_mat_mul_shape(a: Array, b: Array, *, layout: Batching) -> Array:
    *batch, rows, columns = layout.factors(a, b)[2]
    return placeholder((*batch, *[rows] * (a.ndim > 1), *[columns] * (b.ndim > 1)) or (1,), a.dtype)


@operator("BatchMatMul", shape=_batch_mat_mul_shape)
def batch_mat_mul(a: Real, b: Real, *, layout: Batching) -> Array:
    """Y = A B over the last two axes, each transposed if asked. With `broadcast=1`, batch axes broadcast."""
    left, right, _ = layout.factors(a, b)
    return matmul(left, right).reshape(_batch_mat_mul_shape(a, b, layout=layout).shape)


@operator("BatchMatMulGradient", outputs=2, shape=lambda a, b, dy, layout: (a, b))
def batch_mat_mul_gradient(a: Real, b: Real, dy: Real, *, layout: Batching) -> tuple[Array, Array]:
    """The gradient of a BatchMatMul that broadcasts. Caffe2 has no such operator."""
    left, right, shape = layout.factors(a, b)
    dy = reshaped(dy, shape)
    da, db = sum_to(matmul(dy, _flip(right)), left.shape), sum_to(matmul(_flip(left), dy), right.shape)
    return _flip(da, layout.trans_a).reshape(a.shape), _flip(db, layout.trans_b).reshape(b.shape)


@batch_mat_mul.gradient
def _(g: Gradient) -> None:
    layout = g.settings["layout"]
    if layout.broadcast:
        g.emit(batch_mat_mul_gradient, [*g.inputs, g.of_output()], [g.of(x) for x in g.inputs])
        return
    for x, ((left, trans_a), (right, trans_b)) in zip(g.inputs, _gradient_factors(g, layout.trans_a, layout.trans_b)):
        g.emit(batch_mat_mul, [left, right], [g.of(x)], inherit=False, trans_a=trans_a or None, trans_b=trans_b or None)
