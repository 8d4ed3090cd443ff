"""Operators that give an image a border: padding, and the integral image."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, Context, Gradient, Ints, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_rank, check_shape, require
from operators.core.image_layout import channels_first, image_shape, in_order
from operators.vision.resizing import resample_gradient
from operators.vision.window import per_axis

_MODES = ("constant", "reflect", "edge")
_WINDOW_ARGUMENTS = ("kernel", "kernels", "stride", "strides", "legacy_pad")


@dataclass(frozen=True)
class Border:
    """Negative padding crops."""

    order: str = "NCHW"
    mode: str = "constant"
    pads: Ints = ()
    pad: int | None = None
    pad_t: int | None = None
    pad_l: int | None = None
    pad_b: int | None = None
    pad_r: int | None = None

    def sides(self) -> list[tuple[int, int, int]]:
        """(axis, before, after) for the height and the width of a channels-first image."""
        require(self.mode in _MODES, f"the argument 'mode' is '{self.mode}', but must be one of {', '.join(_MODES)}")
        pads = per_axis("pads", 4, self.pads, self.pad, self.pad_t, self.pad_l, self.pad_b, self.pad_r) or (0, 0, 0, 0)
        return [(2, pads[0], pads[2]), (3, pads[1], pads[3])]

    def sources(self, image: Array, size: int, before: int, after: int) -> Array:
        """What each position along a padded axis reads. Position `size` stands for the constant."""
        positions = namespace(image).arange(-before, size + after)
        if self.mode == "constant":
            return np.where((positions >= 0) & (positions < size), positions, size)
        require(size > 0, f"is empty, so it cannot be padded in mode '{self.mode}'", image)
        if self.mode == "edge" or size == 1:
            return np.clip(positions, 0, size - 1)
        return size - 1 - np.abs(positions % (2 * size - 2) - (size - 1))


def _padded_shape(x: Array, *, border: Border, **_: Any) -> Array:
    check_rank(x, 4)
    shape = channels_first(x, border.order).shape
    size = tuple(shape[axis] + before + after for axis, before, after in border.sides())
    require(min(size) >= 0, f"has size {list(shape[2:])}, but the negative padding crops more than that", x)
    return placeholder(image_shape(shape[0], shape[1], size, border.order), x.dtype)


@operator("PadImage", shape=_padded_shape, ignores=_WINDOW_ARGUMENTS)
def pad_image(x: Real, *, border: Border, value: float = 0.0, context: Context) -> Array:
    """Pads the height and the width with a constant, a reflection or the edge."""
    y = context.empty(_padded_shape(x, border=border).shape, x.dtype)  # first, to refuse an absurd size at once
    image = channels_first(x, border.order)
    for axis, before, after in border.sides():
        sources = border.sources(x, image.shape[axis], before, after)
        if border.mode == "constant":
            constant = namespace(x).full((*image.shape[:axis], 1, *image.shape[axis + 1 :]), value, x.dtype)
            image = np.concatenate([image, constant], axis)
        image = np.take(image, sources, axis)
    y[...] = in_order(image, border.order)
    return y


@operator("PadImageGradient", ignores=(*_WINDOW_ARGUMENTS, "value"))
def pad_image_gradient(dy: Real, *, border: Border) -> Array:
    """The gradient of X."""
    check_rank(dy, 4)
    dx = channels_first(dy, border.order)
    for axis, before, after in border.sides():
        size = dx.shape[axis] - before - after
        require(size >= 0, f"is smaller than its padding of {before} and {after}", dy)
        with_constant = resample_gradient(dx, axis, [(border.sources(dy, size, before, after), None)], size + 1)
        dx = with_constant.swapaxes(0, axis)[:size].swapaxes(0, axis)
    return in_order(dx, border.order)


@pad_image.gradient
def _(g: Gradient) -> None:
    g.emit(pad_image_gradient, [g.of_output()], [g.of(g.inputs[0])])


@operator("IntegralImage")
def integral_image(x: Real) -> Array:
    """Y[..., i, j] is the sum of X[..., :i, :j], so Y has one more row and one more column."""
    check_rank(x, 4)
    y = namespace(x).zeros((*x.shape[:2], x.shape[2] + 1, x.shape[3] + 1), x.dtype)
    y[..., 1:, 1:] = x.cumsum(3).cumsum(2)
    return y


@operator("IntegralImageGradient")
def integral_image_gradient(x: Array, dy: Real) -> Array:
    """The gradient of X."""
    check_rank(x, 4)
    check_shape(dy, (*x.shape[:2], x.shape[2] + 1, x.shape[3] + 1))
    return dy[..., :0:-1, :0:-1].cumsum(3).cumsum(2)[..., ::-1, ::-1]


@integral_image.gradient
def _(g: Gradient) -> None:
    g.emit(integral_image_gradient, [g.shape_of(g.inputs[0]), g.of_output()], [g.of(g.inputs[0])])
