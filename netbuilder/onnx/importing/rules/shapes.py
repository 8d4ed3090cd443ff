"""Operators that change a tensor's shape, or cut and join tensors."""

from netbuilder.onnx.importing.element_types import INT64, carrier
from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule
from operators import BadInput
from operators.core.checks import require

_FARTHEST = 2**31 - 1  # Caffe2's Slice takes 32-bit arguments


def required(value: Value | None, name: str) -> Value:
    if value is None:
        raise BadInput(f"it has no {name}")
    return value


@rule("Identity")
def identity(n: Node) -> Value:
    return n.x


@rule("Size")
def size(n: Node) -> Value:
    return n.Size(n.x)


@rule("Shape")
def shape(n: Node) -> Value:
    x, start, end = n.x, n["start"] or 0, n["end"]
    if x.array is not None:
        return n.constant(x.array.shape[start:end])
    if not start and end is None:
        return n.sizes(x)
    if x.rank is None:
        return n.ONNXSlice(n.sizes(x), n.constant([start]), n.constant([_FARTHEST if end is None else end]))
    return n.sizes(x, axes) if (axes := range(x.rank)[start:end]) else n.constant([])


@rule("Reshape")
def reshape(n: Node) -> Value:
    sizes = required(n.setting(1, "shape"), "shape")
    known = sizes.known()
    if not n["allowzero"] and (not sizes.is_measured if known is None else 0 in known):
        y = n.Flatten(n.x) if known == [0, -1] else n.ONNXReshape(n.x, sizes)
    else:
        y = n.Reshape(n.x, shape=known) if known and max(known) <= _FARTHEST else n.Reshape(n.x, sizes)
    if sizes.shape and sizes.shape[0] is not None and sizes.shape[0] <= 64:
        y.shape = (None,) * sizes.shape[0]
    return y


@rule("Flatten")
def flatten(n: Node) -> Value:
    axis = n["axis"]
    return n.Flatten(n.x, axis=axis + n.x.rank if axis < 0 and n.x.rank is not None else axis)


def _from_the_front(axes: list[int] | None, rank: int | None) -> list[int] | None:
    if axes is None or (rank is None and min(axes, default=0) < 0):
        return None
    return [axis + rank if axis < 0 and rank is not None else axis for axis in axes]


@rule("Squeeze")
def squeeze(n: Node) -> Value:
    if (axes := n.setting(1, "axes")) is None:
        return n.ONNXSqueeze(n.x)
    dims = _from_the_front(axes.known(), n.x.rank)
    return n.Squeeze(n.x, dims=sorted(dims)) if dims else n.ONNXSqueeze(n.x, axes)


@rule("Unsqueeze")
def unsqueeze(n: Node) -> Value:
    axes = required(n.setting(1, "axes"), "axes")
    known = axes.known()
    dims = _from_the_front(known, None if n.x.rank is None else n.x.rank + len(known or ()))
    return n.ExpandDims(n.x, dims=sorted(dims)) if dims else n.ONNXUnsqueeze(n.x, axes)


@rule("Transpose")
def transpose(n: Node) -> Value:
    return n.Transpose(n.x, axes=n["perm"])


@rule("Expand")
def expand(n: Node) -> Value:
    return n.Expand(*n.operands)


@rule("Concat")
def concat(n: Node) -> Value:
    y = n.Concat(*n.operands, axis=1 if n["axis"] is None else n["axis"])
    y.is_measured = y.kind == "i" and all(part.array is None or part.array.all() for part in n.operands)
    return y


@rule("Split")
def split(n: Node) -> list[Value]:
    sizes, count, axis = n.setting(1, "split"), len(n.proto.output), n["axis"] or 0
    if sizes is None:
        return n.emit("Split" if n["num_outputs"] is None else "ONNXSplit", n.x, outputs=count, axis=axis)
    if known := sizes.known():
        return n.emit("Split", n.x, outputs=count, axis=axis, split=[int(size) for size in known])
    return n.emit("Split", n.x, n.cast(sizes, INT64), outputs=count, axis=axis)


def _native_slice(n: Node, *settings: Value | None) -> Value | None:
    """Caffe2's Slice takes one axis at a time, and refuses the negative bounds that ONNX would clamp."""
    starts, ends, axes, steps = ([] if value is None else value.known() for value in settings)
    if not starts or not ends or axes is None or steps is None or n.x.rank is None or set(steps) - {1}:
        return None
    rank, y, axes = n.x.rank, n.x, axes or list(range(len(starts)))
    if not len(starts) == len(ends) == len(axes) or not all(-rank <= axis < rank for axis in axes):
        return None
    if not all(0 <= start <= end for start, end in zip(starts, ends)):
        return None
    for axis, start, end in zip(axes, starts, ends):
        first, last = [0] * rank, [-1] * rank
        first[axis], last[axis] = min(start, _FARTHEST), end if end < _FARTHEST else -1
        y = n.Slice(y, starts=first, ends=last)
    return y


@rule("Slice")
def slice_(n: Node) -> Value:
    starts, ends = required(n.setting(1, "starts"), "starts"), required(n.setting(2, "ends"), "ends")
    axes, steps = n.setting(3, "axes"), n.input(4)
    if native := _native_slice(n, starts, ends, axes, steps):
        return native
    y = n.ONNXSlice(n.x, starts, ends, steps or n.constant([]), axes or n.constant([]))
    y.shape = None if n.x.rank is None else (None,) * n.x.rank
    return y


@rule("Tile")
def tile_one_axis(n: Node) -> Value:
    return n.Tile(n.x, *(n.cast(setting, INT64) for setting in n.operands[1:]))


@rule("Tile", since=6)
def tile(n: Node) -> Value:
    y, repeats = n.x, n.operands[1].known()
    if repeats is None or y.rank != len(repeats) or min(repeats, default=1) < 1:
        return n.ONNXTile(*n.operands)
    for axis, tiles in enumerate(repeats):
        y = n.Tile(y, tiles=tiles, axis=axis) if tiles > 1 else y
    return y


def _image_border(n: Node, pads: Value, value: Value | None) -> Value | None:
    widths, constant = pads.known(), [0.0] if value is None else value.known()
    if n.input(3) or not widths or not constant or n["mode"] == "wrap" or carrier(n.x.elem_type).name != "float32":
        return None
    if len(widths) != 8 or min(widths) < 0 or any(widths[:2] + widths[4:6]):
        return None
    return n.PadImage(n.x, pads=widths[2:4] + widths[6:], mode=n["mode"], value=constant[0])


@rule("Pad")
def pad(n: Node) -> Value:
    pads = required(n.setting(1, "paddings" if n.version == 1 else "pads"), "pads")
    value = n.setting(2, "value", n.x.elem_type)
    native = _image_border(n, pads, value)
    return native or n.ONNXPad(n.x, pads, n.input(3) or n.constant([]), *[value] if value else [], mode=n["mode"])


@rule("DepthToSpace SpaceToDepth")
def blocks(n: Node) -> Value:
    require(n["mode"] in (None, "DCR", "CRD"), f"its mode is '{n['mode']}', but must be DCR or CRD")
    return n.ONNXBlocks(
        n.x, size=n["blocksize"], to_depth=n.op_type == "SpaceToDepth", channels_first=n["mode"] == "CRD"
    )
