"""Matrix products, fully connected layers, and products and distances of rows."""

from collections.abc import Sequence

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import (
    Value,
    emit,
)
from operators.math.products import Batching, Flattening

_LEAST_SQUARED_NORM = 1e-12


def _gemm(a: Value, b: Value, bias: Value | None = None, *, flip_a: bool = False, flip_b: bool = False) -> Value:
    return emit("Gemm", a, b, *([] if bias is None else [bias]), transA=int(flip_a), transB=int(flip_b))


def _declare_fc(name: str, transposed: bool) -> None:
    @rule(name, weights=(1, 2), by_sample=True)
    def forward(x: Value, w: Value, b: Value, *, axis: int, axis_w: int) -> Value:
        w, b = t.matrix(w, axis_w), t.flat(b)
        rows = _gemm(t.matrix(x, axis), w, b, flip_b=not transposed)
        y = t.reshape(rows, [*x.dims[:axis], rows.dim(1)])
        if x.ndim == y.ndim == 3 and not transposed:
            y.affine = x, w, b
        return y

    @rule(name + "Gradient", weights=(1,))
    def backward(x: Value, w: Value, dy: Value, *, axis: int, axis_w: int) -> Sequence[Value]:
        samples, weights = t.matrix(x, axis), t.matrix(w, axis_w)
        dy = t.reshape(dy, [samples.dim(0), weights.dim(int(transposed))])
        dw = _gemm(samples, dy, flip_a=True) if transposed else _gemm(dy, samples, flip_a=True)
        return t.like(dw, w), t.total(dy, 0), t.like(_gemm(dy, weights, flip_b=transposed), x)


_declare_fc("FC", transposed=False)
_declare_fc("FCTransposed", transposed=True)


@rule("MatMul")
def mat_mul(a: Value, b: Value, like: Value | None = None, *, layout: Flattening) -> Value:
    y = _gemm(t.matrix(a, layout.axis_a), t.matrix(b, layout.axis_b), flip_a=layout.trans_a, flip_b=layout.trans_b)
    return y if like is None else t.like(y, like)


@rule("BatchMatMul")
def batch_mat_mul(a: Value, b: Value, *, layout: Batching) -> Value:
    # Vectors are made matrices, since onnxruntime fuses a Transpose wrongly into a MatMul that takes one.
    left = t.unsqueeze(a, 0) if a.ndim == 1 else t.move_axis(a, -1, -1 - layout.trans_a)
    right = t.unsqueeze(b, 1) if b.ndim == 1 else t.move_axis(b, -1, -1 - layout.trans_b)
    y = emit("MatMul", left, right)
    return t.squeeze(y, *([-2] if a.ndim == 1 else [-1] if b.ndim == 1 else []))


@rule("ElementwiseLinear", weights=(1, 2), by_sample=True)
def elementwise_linear(x: Value, w: Value, b: Value, *, axis: int) -> Value:
    return t.like(t.matrix(x, axis) * w + b, x)


@rule("RowMul")
def row_mul(x: Value, factors: Value) -> Value:
    return x * t.along(factors, x)


@rule("SquareRootDivide")
def square_root_divide(x: Value, counts: Value) -> Value:
    divisors = cast(t.along(counts, x), np.float64)
    return x / cast(np.sqrt(where(divisors == 0, 1, divisors)), x.dtype)


def _dot(a: Value, b: Value) -> Value:
    return t.total(t.matrix(a * b), 1)


def _norm(a: Value) -> Value:
    return np.sqrt(np.maximum(_dot(a, a), _LEAST_SQUARED_NORM))


def _scaled_rows(x: Value, dy: Value) -> Value:
    return t.like(t.matrix(x) * t.unsqueeze(t.flat(dy), 1), x)


rule("DotProduct")(_dot)
rule("DotProductGradient")(lambda a, b, dy: (_scaled_rows(b, dy), _scaled_rows(a, dy)))
rule("SquaredL2Distance")(lambda a, b: _dot(a - b, a - b) / 2)
rule("SquaredL2DistanceGradient")(lambda a, b, dy: (_scaled_rows(a - b, dy), -_scaled_rows(a - b, dy)))
rule("L1Distance")(lambda a, b: t.total(t.matrix(abs(a - b)), 1))
rule("CosineSimilarity")(lambda a, b: _dot(a, b) / (_norm(a) * _norm(b)))


@rule("DotProductWithPadding")
def dot_product_with_padding(a: Value, b: Value, *, pad_value: float, replicate: bool) -> Value:
    short, long = sorted(map(t.matrix, (a, b)), key=lambda x: t.fixed(x.shape[1], "the length of the rows"))
    if short.shape[1] == long.shape[1]:
        return _dot(short, long)
    if replicate:
        return _dot(emit("Tile", short, [1, long.dim(1) // short.dim(1)]), long)
    return _dot(t.pad(short, [0], [long.dim(1) - short.dim(1)], pad_value), long)
