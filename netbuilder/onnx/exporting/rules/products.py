"""Matrix products and fully connected layers."""

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value, emit
from operators.math.products import Batching, Flattening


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
