"""Reading and writing by index, and searching."""

from netbuilder.onnx.importing.element_types import FLOAT, INT64
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule


@rule("Gather")
def gather(n: Node) -> Value:
    (data, indices), axis = n.operands, n["axis"]
    is_plain = indices.array is not None and min(indices.known() or [0]) >= 0
    if axis < 0 and data.rank is not None:
        axis += data.rank
    is_table = data.is_weight and (indices.array is None or (is_plain and indices.rank))
    if axis == 0 and data.kind == "f" and not is_table:
        # Axis 0 has a sparse gradient, which suits only a table. Counted from the end, it has a dense one.
        axis = -(data.rank or 0)
    return n.Gather(data, indices, axis=axis or None, wrap_indices=None if is_plain or axis == 0 else 1)


def _places(n: Node, indices: Value) -> Value:
    if n.op_type.endswith("ND"):
        return n.ONNXSlicePlaces(n.x, indices, batch_dims=n["batch_dims"])
    return n.ONNXElementPlaces(n.x, indices, axis=n["axis"])


@rule("GatherElements GatherND")
def gather_elements(n: Node) -> Value:
    return n.ONNXTake(n.x, _places(n, n.operands[1]))


@rule("Scatter ScatterElements ScatterND")
def scatter(n: Node) -> Value:
    data, indices, updates = n.operands
    return n.ONNXPut(data, updates, _places(n, indices), reduction=n["reduction"])


@rule("TensorScatter")
def tensor_scatter(n: Node) -> Value:
    cache, update, starts = n.x, n.operands[1], n.input(2)
    axis = n["axis"]
    steps = n.ONNXSpread(n.Range(n.sizes(update, [axis])), update, axis=axis)
    steps = steps if starts is None else n.Add(steps, n.ONNXSpread(starts, update, axis=0))
    if n["mode"] == "circular":
        steps = n.ONNXMod(steps, n.sizes(cache, [axis]))
    return n.ONNXPut(cache, update, n.ONNXElementPlaces(cache, n.Expand(steps, n.sizes(update)), axis=axis))


@rule("Compress")
def compress(n: Node) -> Value:
    return n.ONNXCompress(n.FlattenToVec(n.x) if n["axis"] is None else n.x, n.operands[1], axis=n["axis"])


@rule("OneHot")
def one_hot(n: Node) -> Value:
    return n.ONNXOneHot(*n.operands, axis=n["axis"], wrap=n.version >= 11)


@rule("NonZero ReverseSequence Trilu Unique")
def added(n: Node) -> list[Value]:
    arguments = n.attributes("time_axis upper axis sorted")
    return n.emit("ONNX" + n.op_type, *n.operands, outputs=len(n.proto.output), **arguments)


@rule("NonMaxSuppression")
def non_max_suppression(n: Node) -> Value:
    defaults = n.constant(0, INT64), n.constant(0, FLOAT), n.constant(float("-inf"), FLOAT)
    limits = (n.input(position) or default for position, default in enumerate(defaults, 2))
    return n.ONNXNonMaxSuppression(*n.operands[:2], *limits, center_point_box=n["center_point_box"])
