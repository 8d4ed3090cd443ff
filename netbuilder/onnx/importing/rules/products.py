"""Matrix products."""

import functools

from netbuilder.onnx.importing.element_types import DOUBLE
from netbuilder.onnx.importing.integer_layers import can_multiply_codes, multiply_codes
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule


@rule("MatMul")
def mat_mul(n: Node) -> Value:
    a, b = n.operands
    if can_multiply_codes(a, b, 1):
        return multiply_codes(n, "ONNXMatMulInteger", a, b, -1)
    if a.kind != "f" or max(a.rank or 0, b.rank or 0) < 2:
        return n.ONNXMatMul(a, b)
    return n.MatMul(a, b) if a.rank == b.rank == 2 else n.BatchMatMul(a, b, broadcast=1)


def _is_a_layer(n: Node, weights: Value, bias: Value) -> bool:
    """Whether the bias has one element for each output, and nothing is scaled."""
    if n["transA"] or n["alpha"] != 1 or n["beta"] != 1 or weights.rank != 2 or not weights.shape:
        return False
    outputs = weights.shape[0 if n["transB"] else 1]
    return outputs is not None and bias.shape == (outputs,) and weights.kind == "f"


def _scaled(n: Node, x: Value, factor: float) -> Value:
    if factor == 1:
        return x
    if x.kind == "f":
        return n.Scale(x, scale=factor)
    return n.Mul(x, factor) if factor.is_integer() else n.Scale(n.cast(x, DOUBLE), scale=factor)


def _gemm_product(n: Node, a: Value, b: Value, rank: int) -> Value:
    if not n["transA"] and can_multiply_codes(a, b, 0 if n["transB"] else 1):
        return multiply_codes(n, "ONNXMatMulInteger", a, b, -1, flips=bool(n["transB"]))
    if a.kind == "f" and rank == 2:
        return n.MatMul(a, b, trans_a=n["transA"], trans_b=n["transB"])
    left = n.Transpose(a, axes=[*range(rank - 2), rank - 1, rank - 2]) if n["transA"] and rank > 1 else a
    return n.ONNXMatMul(left, n.Transpose(b) if n["transB"] else b)


@rule("Gemm")
def gemm(n: Node) -> Value:
    a, b, c = n.x, n.operands[1], n.input(2)
    rank = 2 if n.version < 29 else n.rank_of(a)
    if c is not None and _is_a_layer(n, b, c) and not can_multiply_codes(a, b, 0 if n["transB"] else 1):
        return n.first("FC" if n["transB"] else "FCTransposed", a, b, c, axis=None if rank == 2 else rank - 1)
    terms = [_scaled(n, _gemm_product(n, a, b, rank), n["alpha"])]
    if c is not None and n["beta"] != 0:
        terms.append(_scaled(n, c, n["beta"]))
    working = DOUBLE if any(term.elem_type == DOUBLE for term in terms) else a.elem_type
    return n.cast(functools.reduce(n.Add, (n.cast(term, working) for term in terms)), a.elem_type)


@rule("Det Einsum")
def added(n: Node) -> Value:
    return n.first("ONNX" + n.op_type, *n.operands, equation=n["equation"])
