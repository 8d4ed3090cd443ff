"""Caffe2's Int8 operators that only move codes, or choose among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, Context, Index, Ints
from operators.core.arrays import canonical_axis, namespace
from operators.core.checks import check_rank, require
from operators.core.image_layout import channels_first, in_order
from operators.core.int8 import QuantisedTensor
from operators.quantised.grids import Output, codes_of, int8_operator
from operators.tensor.joins import Seam, concat, slice_
from operators.tensor.layouts import channel_shuffle, transpose
from operators.tensor.shapes import flatten, reshape
from operators.vision.pooling import over_windows, pool_geometry
from operators.vision.resizing import resize_nearest
from operators.vision.window import Window

_ANY_ORDER = ("order",)


@int8_operator("Relu", in_place=[(0, 0)], ignores=_ANY_ORDER)
def relu(x: Any, *, output: Output) -> QuantisedTensor:
    """Relu of an Int8 tensor."""
    return output.like(x, np.maximum(codes_of(x), x.grid.zero_point))


def _declare_max_pool(rectifies: bool) -> None:
    def max_pool(x: Any, *, window: Window, output: Output) -> QuantisedTensor:
        geometry, image = pool_geometry(codes_of(x), window), channels_first(x.codes, window.order)
        largest = in_order(over_windows(image, geometry, np.maximum, 0), window.order)
        return output.like(x, np.maximum(largest, x.grid.zero_point) if rectifies else largest)

    max_pool.__doc__ = f"MaxPool{' and Relu' * rectifies} of an Int8 tensor."
    int8_operator("MaxPool" + "Relu" * rectifies)(max_pool)


_declare_max_pool(rectifies=False)
_declare_max_pool(rectifies=True)


@int8_operator("ChannelShuffle", ignores=("kernel",))
def int8_channel_shuffle(x: Any, *, group: int = 1, order: str = "NCHW", output: Output) -> QuantisedTensor:
    """ChannelShuffle of an Int8 tensor."""
    return output.like(x, channel_shuffle(codes_of(x), group=group, order=order))


@int8_operator("Flatten", ignores=_ANY_ORDER)
def int8_flatten(x: Any, *, axis: int = 1, output: Output) -> QuantisedTensor:
    """Flatten of an Int8 tensor."""
    return output.like(x, flatten(codes_of(x), axis=axis))


@int8_operator("Transpose", ignores=_ANY_ORDER)
def int8_transpose(x: Any, *, axes: Ints = (), output: Output) -> QuantisedTensor:
    """Transpose of an Int8 tensor."""
    return output.like(x, transpose(codes_of(x), axes=axes))


@int8_operator(
    "Reshape",
    outputs="reshaped old_shape",
    results=1,
    in_place=[(0, 0)],
    sized_by=(1,),
    from_shapes=(1,),
    ignores=_ANY_ORDER,
)
def int8_reshape(x: Any, sizes: Index | None = None, *, shape: Ints | None = None, output: Output) -> tuple[Any, Array]:
    """Reshape of an Int8 tensor."""
    codes, old_shape = reshape(codes_of(x), sizes, shape=shape)
    return output.like(x, codes), old_shape


@dataclass(frozen=True)
class Span:
    """Slice's arguments, or the two ends on the one axis `dim`."""

    starts: Ints = ()
    ends: Ints = ()
    dim: int | None = None
    start_idx: int = 0
    end_idx: int = -1

    def of(self, x: Any) -> dict[str, Ints]:
        if self.dim is None:
            return {"starts": self.starts, "ends": self.ends}
        axis = canonical_axis(self.dim, x)
        starts, ends = [0] * x.ndim, [-1] * x.ndim
        starts[axis], ends[axis] = self.start_idx, self.end_idx
        return {"starts": tuple(starts), "ends": tuple(ends)}


@int8_operator("Slice", sized_by=(1, 2), ignores=_ANY_ORDER)
def int8_slice(x: Any, first: Index | None = None, last: Index | None = None, *, span: Span, output: Output) -> Any:
    """Slice of an Int8 tensor."""
    return output.like(x, slice_(codes_of(x), first, last, **span.of(x.codes)))


@dataclass(frozen=True)
class Int8Seam(Seam):
    order: str = ""

    def as_seam(self) -> Seam:
        """With neither an axis nor an order, the parts meet on the first axis."""
        return Seam(0) if self.axis is None and not self.order else Seam(self.axis, self.add_axis, self.order)


@int8_operator("Concat", outputs="joined sizes?", results=1, from_shapes=(1,))
def int8_concat(first: Any, *others: Any, seam: Int8Seam, output: Output) -> tuple[Any, Array]:
    """Concat of Int8 tensors. Without `Y_scale`, all take the first one's."""
    codes_of(first)
    output = Output(*(first.grid if output.Y_scale is None else output.grid()))
    codes, sizes = concat(*(output.like(x, codes_of(x)).codes for x in (first, *others)), seam=seam.as_seam())
    return QuantisedTensor(codes, output.grid()), sizes


@int8_operator("ResizeNearest")
def int8_resize_nearest(
    x: Any, *, height_scale: float = 1.0, width_scale: float = 1.0, output_size: Ints = (), order: str = "NHWC",
    output: Output, context: Context,
) -> QuantisedTensor:  # fmt: skip
    """ResizeNearest of an Int8 tensor, by two scales or to an `output_size`."""
    codes = codes_of(x)
    if not output_size:
        scales = {"height_scale": height_scale, "width_scale": width_scale}
        return output.like(x, resize_nearest(codes, **scales, order=order, context=context))
    check_rank(codes, 4)
    require(len(output_size) == 2 and min(output_size) > 0, "'output_size' must be a height and a width above 0")
    image = channels_first(codes, order)
    resized = context.empty((*image.shape[:2], *output_size), np.uint8)  # first, to refuse an absurd size at once
    for axis, size in enumerate(output_size, 2):
        image = np.take(image, namespace(codes).arange(size) * image.shape[axis] // size, axis)
    resized[...] = image
    return output.like(x, in_order(resized, order))
