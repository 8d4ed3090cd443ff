"""Fully connected layers."""

from operators import Array, Context, Gradient, Operator, Real, operator
from operators.core.arrays import as_matrix, canonical_axis, placeholder
from operators.core.checks import check_size, require
from operators.core.primitives import matmul, matmul_keeping_ties


def _declare(name: str, transposed: bool, formula: str) -> Operator:
    def matrices(x: Array, w: Array, axis: int, axis_w: int) -> tuple[Array, Array]:
        """X as [batch, inputs] and W as [outputs, inputs]."""
        samples, weights = as_matrix(x, canonical_axis(axis, x)), as_matrix(w, canonical_axis(axis_w, w))
        weights = weights.T if transposed else weights
        require(
            samples.shape[1] == weights.shape[1],
            f"has {samples.shape[1]} features in a sample, but the weights take {weights.shape[1]}",
            x,
        )
        return samples, weights

    def shape(x: Array, w: Array, b: Array, *, axis: int, axis_w: int) -> Array:
        check_size(b, len(matrices(x, w, axis, axis_w)[1]))
        return placeholder((*x.shape[:axis], b.size), x.dtype)

    @operator(name, shape=shape, ignores=("freeze_bias",))
    def forward(x: Real, w: Real, b: Real, *, axis: int = 1, axis_w: int = 1) -> Array:
        samples, weights = matrices(x, w, axis, axis_w)
        check_size(b, weights.shape[0])
        y = matmul_keeping_ties(samples, weights.T)
        y += b.ravel()
        return y.reshape(*x.shape[:axis], b.size)

    def gradient_shape(x: Array, w: Array, dy: Array, *, axis: int, axis_w: int, context: Context) -> tuple[Array, ...]:
        return w, placeholder((len(matrices(x, w, axis, axis_w)[1]),), w.dtype), x

    @operator(name + "Gradient", outputs=(2, 3), shape=gradient_shape, ignores=("freeze_bias",))
    def backward(x: Real, w: Real, dy: Real, *, axis: int = 1, axis_w: int = 1, context: Context) -> tuple[Array, ...]:
        """The gradients of W, b and, if there is a third output, X."""
        samples, weights = matrices(x, w, axis, axis_w)
        check_size(dy, samples.shape[0] * weights.shape[0])
        dy = dy.reshape(samples.shape[0], weights.shape[0])
        dw = matmul(samples.T, dy) if transposed else matmul(dy.T, samples)
        dx = [matmul(dy, weights).reshape(x.shape)] if len(context.outputs) == 3 else []
        return dw.reshape(w.shape), dy.sum(0), *dx

    @forward.gradient
    def _(g: Gradient) -> None:
        x, w, b = g.inputs
        g.emit(backward, [x, w, g.of_output()], [g.of(w), g.of(b), g.of(x)])

    forward.kernel.__doc__ = f"{formula}, with X and W flattened at their axes."
    return forward


fc = _declare("FC", transposed=False, formula="Y = X Wᵀ + b")
fc_transposed = _declare("FCTransposed", transposed=True, formula="Y = X W + b")
