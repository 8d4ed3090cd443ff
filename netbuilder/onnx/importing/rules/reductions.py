"""Reductions, running totals and rankings."""

from netbuilder.onnx.importing.element_types import INT64, carrier
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from operators import BadInput


def _native_reduction(n: Node, kind: str, axes: list[int] | None) -> Value | None:
    """Caffe2's operator, if it means the same: its extreme of nothing is finite, and it cannot reduce no axes."""
    if axes is None or (not axes and n["noop_with_empty_axes"]) or 0 in (n.x.shape or ()):
        return None
    if carrier(n.x.elem_type).name not in ("float32", "float64"):
        return None
    arguments = {"axes": axes or None, "keepdims": n["keepdims"]}
    if kind in ("Sum", "Mean", "Max", "Min", "L1", "L2"):
        return n.first(n.op_type, n.x, **arguments)
    if kind == "SumSquare":
        return n.ReduceSum(n.Sqr(n.x), **arguments)
    return n.Log(n.ReduceSum(n.x, **arguments)) if kind == "LogSum" else None


@rule(
    "ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum",
)
@rule("ReduceLogSum ReduceSumSquare")
@rule("ReduceLogSumExp ReduceProd")
def reduce(n: Node) -> Value:
    kind, axes = n.op_type.removeprefix("Reduce"), n.setting(1, "axes") or n.constant([])
    native = _native_reduction(n, kind, axes.known())
    return native or n.ONNXReduce(n.x, axes, kind=kind, **n.attributes("keepdims noop_with_empty_axes"))


@rule("ArgMax ArgMin")
def position_of_extreme(n: Node) -> Value:
    arguments, axis = n.attributes("axis keepdims"), n["axis"]
    if not n["select_last_index"]:
        return n.first(n.op_type, n.x, **arguments)
    backwards = n.ONNXSlice(n.x, *(n.constant([setting]) for setting in (-1, -(2**63), -1, axis)))
    last = n.Sub(n.Squeeze(n.sizes(n.x, [axis]), dims=[0]), 1)
    return n.Sub(last, n.first(n.op_type, backwards, **arguments))


@rule("CumProd CumSum")
def running_total(n: Node) -> Value:
    return n.first("ONNX" + n.op_type, *n.operands, **n.attributes("exclusive reverse"))


@rule("TopK")
def top_k(n: Node) -> list[Value]:
    if (count := n.setting(1, "k")) is None:
        raise BadInput("it has no k")
    known, smallest = count.known(), n["largest"] == 0
    x, axis = n.ONNXReverseOrder(n.x) if smallest else n.x, n["axis"]
    values, indices = n.emit("TopK", x, *[] if known else [count], k=known[0] if known else None, axis=axis)
    n.typed(indices, INT64)
    return [n.ONNXTake(n.x, n.ONNXElementPlaces(n.x, indices, axis=axis)) if smallest else values, indices]
