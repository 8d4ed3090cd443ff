"""The geometry of a window that slides over an image, shared by convolution and pooling."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from operators.core.arrays import namespace
from operators.core.checks import check_rank, require
from operators.core.image_layout import channels_first
from operators.core.stand_ins import primitive
from operators.core.types import Array, Ints, Shape

ALL = slice(None)


class LegacyPad(IntEnum):
    NOTSET = 0
    VALID = 1
    SAME = 2
    CAFFE_LEGACY_POOLING = 3  # rounds the output size up


@dataclass(frozen=True)
class Geometry:
    """A window resolved for one input. Each field has one entry per spatial axis.

    Output position o reads the input at `o * stride + k * dilation - before`, for each k in the kernel. The methods
    take arrays whose last axes are the spatial ones.
    """

    input: Shape
    kernel: Shape
    strides: Shape
    dilations: Shape
    before: Shape
    after: Shape

    @property
    def padded(self) -> Shape:
        return tuple(map(sum, zip(self.before, self.input, self.after)))

    @property
    def extent(self) -> Shape:
        """The kernel's size with its dilation."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations))

    @property
    def output(self) -> Shape:
        return tuple((n - k) // s + 1 for n, k, s in zip(self.padded, self.extent, self.strides))

    def blank(self, like: Array, leading: Shape, value: float = 0) -> Array:
        """A constant array of the padded size."""
        return namespace(like).full((*leading, *self.padded), value, like.dtype)

    def crop(self, padded: Array) -> Array:
        inner: tuple[Any, ...] = (..., *(slice(start, start + n) for start, n in zip(self.before, self.input)))
        return padded[inner]

    def pad(self, x: Array, value: float = 0) -> Array:
        if self.padded == self.input:
            return x
        padded = self.blank(x, x.shape[: -len(self.input)], value)
        self.crop(padded)[...] = x
        return padded

    def taps(self, rows: slice = ALL) -> Iterator[tuple[Any, ...]]:
        """For each kernel position, the index of what it reads in the padded input, for these output rows."""
        first, *others = (range(n) for n in self.output)
        axes = [
            [slice(k * d + span.start * s, k * d + (span.stop - 1) * s + 1, s) for k in range(size)]
            for size, s, d, span in zip(self.kernel, self.strides, self.dilations, (first[rows], *others))
        ]
        return ((..., *tap) for tap in itertools.product(*axes))

    @primitive
    def unfold(self, padded: Array, rows: slice = ALL) -> Array:
        """[a, b, *padded] to [a, kernel positions, b, *output]."""
        views = [padded[tap] for tap in self.taps(rows)]
        if len(views) == 1:
            return views[0][:, None]
        columns = namespace(padded).empty((padded.shape[0], math.prod(self.kernel), *views[0].shape[1:]), padded.dtype)
        for position, view in enumerate(views):
            columns[:, position] = view
        return columns

    @primitive
    def fold(self, columns: Array, padded: Array, rows: slice = ALL) -> None:
        """Adds each of `unfold`'s values to the place in `padded` that it came from."""
        for position, tap in enumerate(self.taps(rows)):
            padded[tap] += columns[:, position]


def per_axis(name: str, rank: int, listed: Ints, one: int | None, *sides: int | None) -> Shape | None:
    """An argument from the first of its spellings that is given. As in Caffe2, `sides` count only if all are."""
    named = tuple(side for side in sides if side is not None)
    values = listed or (rank * (one,) if one is not None else named if len(named) == len(sides) else ())
    require(not values or len(values) == rank, f"the argument '{name}' has {len(values)} values, but must have {rank}")
    return values or None


@dataclass(frozen=True)
class Window:
    """The arguments that describe a window. `resolve` turns their many spellings into a `Geometry`."""

    order: str = "NCHW"
    kernels: Ints = ()
    kernel: int | None = None
    kernel_h: int | None = None
    kernel_w: int | None = None
    strides: Ints = ()
    stride: int | None = None
    stride_h: int | None = None
    stride_w: int | None = None
    dilations: Ints = ()
    dilation: int | None = None
    dilation_h: int | None = None
    dilation_w: int | None = None
    pads: Ints = ()
    pad: int | None = None
    pad_t: int | None = None
    pad_l: int | None = None
    pad_b: int | None = None
    pad_r: int | None = None
    legacy_pad: int = 0
    global_pooling: bool = False

    def size_of(self, x: Array) -> Shape:
        """The spatial part of an image's shape."""
        check_rank(x, len(self.kernels) + 2 if self.kernels else 3, or_more=not self.kernels)
        return channels_first(x, self.order).shape[2:]

    def resolve(self, x: Array, kernel: Shape | None = None) -> Geometry:
        """The geometry for the image `x`, of which only the shape is read. `kernel` is the weights' size, if any."""
        stated = self.stated(self.size_of(x), kernel)
        geometry = Geometry(stated.input, stated.kernel, stated.strides, stated.dilations, *self._legacy_pads(stated))
        require(
            min(geometry.output) > 0,
            f"has size {list(geometry.padded)} with its padding, but the window spans {list(geometry.extent)}",
            x,
        )
        return geometry

    def stated(self, size: Shape, kernel: Shape | None = None) -> Geometry:
        """The geometry before `legacy_pad` has its say, and with no check that the window fits."""
        rank = len(size)
        strides = per_axis("strides", rank, self.strides, self.stride, self.stride_h, self.stride_w) or rank * (1,)
        dilations = per_axis("dilations", rank, self.dilations, self.dilation, self.dilation_h, self.dilation_w)
        dilations = dilations or rank * (1,)
        pads = per_axis("pads", 2 * rank, self.pads, self.pad, self.pad_t, self.pad_l, self.pad_b, self.pad_r)
        pads = pads or 2 * rank * (0,)
        kernel = size if self.global_pooling else self._kernel(rank, kernel)
        for name, values, least in ("kernel", kernel, 1), ("stride", strides, 1), ("dilation", dilations, 1):
            require(min(values) >= least, f"the {name} is {list(values)}, but must be at least {least}")
        require(min(pads) >= 0, f"the padding is {list(pads)}, but cannot be negative")
        plain = max(*strides, *dilations) == 1 and not any(pads)
        require(plain or not self.global_pooling, "global pooling takes no stride, padding or dilation")
        return Geometry(size, kernel, strides, dilations, pads[:rank], pads[rank:])

    def _kernel(self, rank: int, of_weights: Shape | None) -> Shape:
        kernel = per_axis("kernels", rank, self.kernels, self.kernel, self.kernel_h, self.kernel_w) or of_weights or ()
        require(kernel, "the argument 'kernel' is required")
        if of_weights is not None:
            require(kernel == of_weights, f"the kernel is {list(kernel)}, but the weights have size {list(of_weights)}")
        return kernel

    def _legacy_pads(self, stated: Geometry) -> tuple[Shape, Shape]:
        mode = self.legacy_pad
        require(mode in range(len(LegacyPad)), f"the argument 'legacy_pad' is {mode}, but must be 0 to 3")
        if mode == LegacyPad.NOTSET or self.global_pooling:
            return stated.before, stated.after
        axes = list(zip(stated.input, stated.extent, stated.strides))
        if mode == LegacyPad.CAFFE_LEGACY_POOLING:
            return stated.before, tuple(_rounding_up(*axis, pad) for axis, pad in zip(axes, stated.before))
        require(stated.padded == stated.input, f"legacy_pad={LegacyPad(mode).name} cannot be combined with padding")
        totals = [max(k - ((n - 1) % s + 1), 0) * (mode == LegacyPad.SAME) for n, k, s in axes]
        return tuple(total // 2 for total in totals), tuple(total - total // 2 for total in totals)


def _rounding_up(size: int, extent: int, stride: int, before: int) -> int:
    """The padding after the input that gives Caffe's number of windows."""
    last_start = -((extent - size - 2 * before) // stride) * stride
    if before and last_start >= size + before:
        last_start -= stride
    return max(last_start + extent - size - before, before) if last_start >= 0 else before
