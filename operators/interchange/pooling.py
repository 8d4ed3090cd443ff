"""Pooling with everything that ONNX allows: dilation, rounding up, padding on either side, and integers."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from operators import Array, Index, Ints, Number, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_rank, check_shape, require
from operators.interchange.indices import check_choice, listed
from operators.math.declare import gradient_of
from operators.vision.window import Geometry, Window


@dataclass(frozen=True)
class Sliding:
    """The attributes of ONNX's pooling operators."""

    kernel_shape: Ints
    strides: Ints = ()
    dilations: Ints = ()
    pads: Ints = ()
    auto_pad: str = "NOTSET"
    ceil_mode: bool = False

    def stated(self, x: Array) -> Geometry:
        check_choice("auto_pad", self.auto_pad, ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
        window = Window(kernels=self.kernel_shape, strides=self.strides, dilations=self.dilations, pads=self.pads)
        if not self.auto_pad.startswith("SAME"):
            return window.stated(window.size_of(x))
        upper = replace(window, pads=(), legacy_pad=2).resolve(x)
        return upper if self.auto_pad == "SAME_UPPER" else replace(upper, before=upper.after, after=upper.before)

    def geometry(self, x: Array) -> Geometry:
        """As stated, with the further padding that rounding up takes."""
        g = self.stated(x)
        if self.ceil_mode and self.auto_pad == "NOTSET":
            g = replace(g, after=tuple(map(_rounded_up, g.input, g.extent, g.strides, g.before, g.after)))
        require(min(g.output) > 0, f"has size {list(g.padded)} with its padding, but the window spans more", x)
        return g


def _rounded_up(size: int, extent: int, stride: int, before: int, after: int) -> int:
    last_start = -((extent - size - before - after) // stride) * stride
    return after if last_start >= size + before else max(last_start + extent - size - before, after)


def _windows(x: Array, geometry: Geometry, value: Any = 0) -> Array:
    """[samples, kernel positions, channels, *output]."""
    return geometry.unfold(geometry.pad(x, value))


def _pooled_shape(x: Array, *, sliding: Sliding, **_: Any) -> Array:
    return placeholder(x.shape[:2] + sliding.geometry(x).output, x.dtype)


@operator("ONNXMaxPoolPlaces", flat=True, shape=lambda x, **k: placeholder(_pooled_shape(x, **k).shape, np.int64))
def max_pool_places(x: Number, *, sliding: Sliding, column_major: bool = False) -> Array:
    """Where in the flat X the first largest element of each window lies."""
    geometry, xp, area = sliding.geometry(x), namespace(x), math.prod(x.shape[2:])
    numbers = xp.arange(area).reshape(x.shape[:1:-1]).T if column_major else xp.arange(area).reshape(x.shape[2:])
    places = _windows(numbers[None, None], geometry, -1)
    values = _windows(x, geometry, -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)
    peaks = (values == values.max(1, keepdims=True)) | (values != values)
    require(bool((places.max(1) >= 0).all()), "the padding is so wide that a window holds nothing else")
    first = np.argmax(peaks & (places >= 0), axis=1, keepdims=True)
    planes = xp.arange(len(x) * x.shape[1]).reshape(x.shape[:2] + (1,) * (x.ndim - 2))
    return np.take_along_axis(np.broadcast_to(places, values.shape), first, 1)[:, 0] + planes * area


def _divisors(x: Array, sliding: Sliding, divide_by: str) -> Any:
    check_choice("divide_by", divide_by, ("nothing", "inputs", "inputs_and_padding"))
    if divide_by == "nothing":
        return 1
    stated, geometry, xp = sliding.stated(x), sliding.geometry(x), namespace(x)
    counted = stated.pad(xp.ones((1, 1, *stated.input), x.dtype), divide_by == "inputs_and_padding")
    padded = geometry.blank(x, (1, 1))
    padded[tuple(map(slice, counted.shape))] = counted
    return geometry.unfold(padded).sum(1)


@operator("ONNXSumPool", shape=_pooled_shape)
def sum_pool(x: Real, *, sliding: Sliding, divide_by: str = "nothing") -> Array:
    """The sum of each window, which may be divided by the number of its inputs, or of its inputs and padding."""
    return _windows(x, sliding.geometry(x)).sum(1) / _divisors(x, sliding, divide_by)


@gradient_of(sum_pool)
def sum_pool_gradient(dy: Real, x: Real, *, sliding: Sliding, divide_by: str = "nothing") -> Array:
    geometry, shares = sliding.geometry(x), dy / _divisors(x, sliding, divide_by)
    dx = geometry.blank(dy, x.shape[:2])
    geometry.fold(np.broadcast_to(shares[:, None], (x.shape[0], math.prod(geometry.kernel), *shares.shape[1:])), dx)
    return geometry.crop(dx)


@operator("ONNXPatchPlaces", flat=True, host_inputs=(1, 2), sized_by=(1, 2), outputs=2)
def patch_places(
    columns: Array, image: Index, block: Index, *, strides: Ints = (), dilations: Ints = (), pads: Ints = ()
) -> tuple[Array, Array]:
    """For Col2Im: where in the flat, padded images each element of the columns belongs, and those images' shape."""
    check_rank(columns, 3)
    window = Window(kernels=listed(block), strides=strides, dilations=dilations, pads=pads)
    geometry, xp = window.stated(listed(image)), namespace(columns)
    taps = math.prod(geometry.kernel)
    shape = (len(columns), columns.shape[1] // taps, *geometry.padded)
    check_shape(columns, (shape[0], shape[1] * taps, math.prod(geometry.output)))
    places = geometry.unfold(xp.arange(math.prod(shape)).reshape(shape))
    return places.swapaxes(1, 2).reshape(columns.shape), xp.asarray(np.array(shape, np.int64))
