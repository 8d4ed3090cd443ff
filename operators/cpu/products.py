"""Fully connected layers and matrix products."""

from operators.arrays import as_matrix
from operators.cpu.column_sums import launch_column_sums
from operators.cpu.direct import computed
from operators.cpu.gemm import launch_gemm, launch_packing, packed_shape, product_work, supports
from operators.cpu.lowering import Builder, Launcher, lowers, need, need_floats
from operators.cpu.native.functions import ACTIVATIONS
from operators.cpu.postponed import postpone
from operators.math.products import Batching, Flattening
from operators.types import Array


def _matrices(x: Array, w: Array, axis: int, axis_w: int, transposed: bool) -> tuple[Array, Array]:
    """[batch, inputs] and [inputs, outputs]."""
    samples, weights = as_matrix(x, axis), as_matrix(w, axis_w)
    weights = weights if transposed else weights.T
    need(supports(samples, weights))
    return samples, weights


def _declare_fc(name: str, transposed: bool, *activation: str) -> None:
    @lowers(name, *activation)
    def _(b: Builder, x: Array, w: Array, bias: Array, *, axis: int, axis_w: int) -> None:
        (like,) = b.reference(x, w, bias)
        samples, weights = _matrices(x, w, axis, axis_w, transposed)
        y = b.output(0, like.shape, x.dtype)
        packed = (
            None
            if w.flags.writeable
            else b.derived(w, lambda: computed(launch_packing, packed_shape(weights), w.dtype, weights))
        )
        activated = b.output(1, y.shape, y.dtype, over=(y,)) if activation else None
        launch_gemm(b, samples, weights, y.reshape(len(samples), -1), bias, packed, activated, *activation)


def _declare_fc_gradient(name: str, transposed: bool) -> None:
    @lowers(name)
    def _(b: Builder, x: Array, w: Array, dy: Array, *, axis: int, axis_w: int) -> None:
        b.reference(x, w, dy)
        samples, weights = _matrices(x, w, axis, axis_w, transposed)
        need(dy.size == len(samples) * weights.shape[1])
        dy = dy.reshape(len(samples), -1)
        dw = as_matrix(b.output(0, w.shape, w.dtype), axis_w)
        left, right = (samples.T, dy) if transposed else (dy.T, samples)
        launch_gemm(b, left, right, dw)
        launch_column_sums(b, b.output(1, dy.shape[1:], dy.dtype), dy)

        def launch_dx(launcher: Launcher, dx: Array, dy: Array, w: Array) -> None:
            matrix = as_matrix(w, axis_w)
            launch_gemm(launcher, dy, matrix.T if transposed else matrix, dx.reshape(len(dy), -1))

        work = product_work(len(dy), samples.shape[1], dy.shape[1], x.itemsize)
        if b.output_count > 2 and not postpone(b, 2, x, launch_dx, (dy, w), work):
            launch_dx(b, b.output(2, x.shape, x.dtype), dy, w)


for _name, _transposed in ("FC", False), ("FCTransposed", True):
    _declare_fc(_name, _transposed)
    _declare_fc_gradient(_name + "Gradient", _transposed)
    for _activation in ACTIVATIONS:
        _declare_fc(_name, _transposed, _activation)


@lowers("MatMul")
def _(b: Builder, x: Array, y: Array, *like: Array, layout: Flattening) -> None:
    left, right = layout.factors(x, y)
    (result,) = b.reference(x, y, *like)
    need(supports(left, right) and result.size == len(left) * right.shape[1])
    launch_gemm(b, left, right, b.output(0, result.shape, x.dtype).reshape(len(left), -1))


@lowers("BatchMatMul")
def _(b: Builder, x: Array, y: Array, *, layout: Batching) -> None:
    need_floats(x, y)
    need(x.ndim > 1 and y.ndim > 1 and x.size and y.size and (x.shape[:-2] == y.shape[:-2] or 2 in (x.ndim, y.ndim)))
    shape = layout.factors(x, y)[2]
    left, right, _ = layout.factors(*(m.reshape(-1, *m.shape[-2:]) if m.ndim > 2 else m for m in (x, y)))
    need(supports(left, right))
    launch_gemm(b, left, right, b.output(0, shape, x.dtype))
