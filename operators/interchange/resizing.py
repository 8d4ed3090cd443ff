"""ONNX's Resize. What each output position reads is worked out on the host, one axis after another."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from operators import AnyReal, Array, Context, Index, Ints, Number, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_shape, check_size, require
from operators.interchange.indices import along, check_choice, distinct_axes, listed
from operators.math.declare import gradient_of
from operators.math.functions import keep
from operators.vision.resizing import Taps, resample, resample_gradient, scaled_size


class Axis(NamedTuple):
    number: int
    size: int
    resized: int
    scale: float
    start: float  # of the region, as shares of the size
    end: float


def _cropped(x: Array, a: Axis) -> Array:
    shares = x / (a.resized - 1) if a.resized > 1 else x + 0.5
    return (a.start + shares * (a.end - a.start)) * (a.size - 1)


# Where in the input the output positions x lie.
_SOURCES: dict[str, Callable[[Array, Axis], Array]] = {
    "half_pixel": lambda x, a: (x + 0.5) / a.scale - 0.5,
    "half_pixel_symmetric": lambda x, a: (a.size - a.resized / a.scale) / 2 + (x + 0.5) / a.scale - 0.5,
    "pytorch_half_pixel": lambda x, a: (x + 0.5) / a.scale - 0.5 if a.resized > 1 else x,
    "align_corners": lambda x, a: x * (a.size - 1) / max(a.resized - 1, 1),
    "asymmetric": lambda x, a: x / a.scale,
    "tf_half_pixel_for_nn": lambda x, a: (x + 0.5) / a.scale,
    "tf_crop_and_resize": _cropped,
}
_ROUNDINGS: dict[str, Callable[[Array, Axis], Array]] = {
    "round_prefer_floor": lambda x, a: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x, a: np.floor(x + 0.5),
    "floor": lambda x, a: np.floor(x),
    "ceil": lambda x, a: np.ceil(x),
    "by_direction": lambda x, a: np.ceil(x) if a.scale < 1 else np.floor(x),  # before opset 11
}


def cubic_weights(distance: Array, a: float) -> Array:
    near, far = ((a + 2) * distance - (a + 3)) * distance**2 + 1, a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, keep(distance < 2, far))


@dataclass(frozen=True)
class Resizing:
    """The attributes of ONNX's Resize."""

    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    keep_aspect_ratio_policy: str = "stretch"
    cubic_coeff_a: float = -0.75
    exclude_outside: bool = False
    extrapolation_value: float = 0.0
    antialias: bool = False
    axes: Ints = ()

    def plan(self, x: Array, region: Array, scales: Array, sizes: Array) -> list[Axis]:
        chosen = distinct_axes(self.axes or range(x.ndim), x)
        require(bool(scales.size) != bool(sizes.size), "it takes either scales or sizes")
        check_size(sizes if sizes.size else scales, len(chosen))
        old, bounds = [x.shape[axis] for axis in chosen], (0.0,) * len(chosen) + (1.0,) * len(chosen)
        if self.coordinate_transformation_mode == "tf_crop_and_resize":
            check_size(region, len(bounds))
            bounds = listed(region)
        new, factors = self._sizes(old, listed(scales), listed(sizes))
        return list(map(Axis, chosen, old, new, factors, bounds, bounds[len(chosen) :]))

    def _sizes(self, old: list[int], scales: tuple[float, ...], sizes: Ints) -> tuple[list[int], list[float]]:
        if scales:
            require(all(0 < scale < math.inf for scale in scales), f"the scales {list(scales)} must be above 0")
            return list(map(scaled_size, old, scales)), list(scales)
        check_choice(
            "keep_aspect_ratio_policy", self.keep_aspect_ratio_policy, ("stretch", "not_larger", "not_smaller")
        )
        factors = [size / n if n not in (0, size) else 1.0 for size, n in zip(sizes, old)]
        if self.keep_aspect_ratio_policy == "stretch":
            return list(sizes), factors
        factor = (min if self.keep_aspect_ratio_policy == "not_larger" else max)(factors)
        return [int(n * factor + 0.5) for n in old], [factor] * len(old)

    def passes(self, axes: list[Axis], like: Array) -> Iterator[tuple[Axis, Taps, Array | None]]:
        """For each axis that changes, what its positions read, and which lie inside the input if not all do."""
        transformation, xp = self.coordinate_transformation_mode, namespace(like)
        check_choice("coordinate_transformation_mode", transformation, _SOURCES)
        for axis in axes:
            if (axis.resized, axis.scale, axis.start, axis.end) == (axis.size, 1, 0, 1):
                continue
            sources = _SOURCES[transformation](np.arange(axis.resized, dtype=np.float64), axis)
            inside = (sources >= 0) & (sources <= axis.size - 1) if transformation == "tf_crop_and_resize" else None
            taps = [
                (xp.asarray(np.clip(read, 0, axis.size - 1).astype(np.int64)), _beside(weights, like))
                for read, weights in self._taps(sources, axis)
            ]
            yield axis, taps, None if inside is None else along(xp.asarray(inside), axis.number, like.ndim)

    def _taps(self, sources: Array, axis: Axis) -> Taps:
        check_choice("mode", self.mode, ("nearest", "linear", "cubic"))
        if self.mode == "nearest":
            check_choice("nearest_mode", self.nearest_mode, _ROUNDINGS)
            return [(_ROUNDINGS[self.nearest_mode](sources.astype(np.float32), axis), None)]  # float32 decides ties
        sharpness = min(axis.scale, 1) if self.antialias else 1
        reach = math.ceil((1 if self.mode == "linear" else 2) / sharpness)
        reads = np.floor(sources) + np.arange(1 - reach, reach + 1)[:, None]
        distance = np.abs(reads - sources) * sharpness
        weights = np.maximum(1 - distance, 0) if self.mode == "linear" else cubic_weights(distance, self.cubic_coeff_a)
        if self.exclude_outside:
            weights = keep((reads >= 0) & (reads < axis.size), weights)
        return list(zip(reads, weights / weights.sum(0)))


def _beside(weights: Array | None, like: Array) -> Array | None:
    return None if weights is None else namespace(like).asarray(weights.astype(like.dtype))


def _shape_along(x: Array, axes: list[Axis]) -> Ints:
    new = {axis.number: axis.resized for axis in axes}
    return tuple(new.get(axis, size) for axis, size in enumerate(x.shape))


def _resized_shape(x: Array, region: Array, scales: Array, sizes: Array, *, how: Resizing, context: Context) -> Array:
    return placeholder(_shape_along(x, how.plan(x, region, scales, sizes)), x.dtype)


@operator("ONNXResize", shape=_resized_shape, host_inputs=(1, 2, 3), sized_by=(1, 2, 3))
def resize(x: Number, region: AnyReal, scales: AnyReal, sizes: Index, *, how: Resizing, context: Context) -> Array:
    """X resampled, by `scales` or to `sizes`: the other of the two is empty."""
    y = context.empty(_resized_shape(x, region, scales, sizes, how=how, context=context).shape, x.dtype)
    rounded = x.dtype.kind != "f" and how.mode != "nearest"
    values = x.astype(np.float64) if rounded else x
    if y.size:
        for axis, taps, inside in how.passes(how.plan(x, region, scales, sizes), values):
            values = resample(values, axis.number, taps)
            if inside is not None:
                values = np.where(inside, values, values.dtype.type(how.extrapolation_value))
    if y.size:
        y[...] = np.clip(np.rint(values), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if rounded else values
    return y


@gradient_of(resize, host_inputs=(2, 3, 4), shape=lambda dy, x, *_, **__: x)
def resize_gradient(dy: Real, x: Real, region: AnyReal, scales: AnyReal, sizes: Index, *, how: Resizing) -> Array:
    axes = how.plan(x, region, scales, sizes)
    check_shape(dy, _shape_along(x, axes))
    if not dy.size:
        return np.zeros_like(x)
    for axis, taps, inside in how.passes(axes, dy):
        dy = resample_gradient(dy if inside is None else keep(inside, dy), axis.number, taps, axis.size)
    return dy
