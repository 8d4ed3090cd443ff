"""ONNX's GridSample: reading an image at positions that are themselves a tensor."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from operators import AnyReal, Array, Real, operator
from operators.core.arrays import namespace
from operators.core.checks import check_rank, check_shape
from operators.core.primitives import floored_remainder, scatter_add
from operators.interchange.indices import check_choice
from operators.interchange.resizing import cubic_weights
from operators.math.declare import gradient_of
from operators.math.functions import keep

_CUBIC = -0.75


class Tap(NamedTuple):
    """One of the pixels along an axis that each point reads."""

    position: Array
    weight: Array
    slope: Array  # of the weight, by the grid's coordinate


def _cubic_slopes(distance: Array) -> Array:
    near, far = (
        (3 * (_CUBIC + 2) * distance - 2 * (_CUBIC + 3)) * distance,
        _CUBIC * (distance - 2) * (3 * distance - 4),
    )
    return np.where(distance <= 1, near, far)


@dataclass(frozen=True)
class Sampling:
    mode: str = "linear"
    padding_mode: str = "zeros"
    align_corners: bool = False

    def _inside(self, positions: Array, size: int) -> tuple[Array, Array]:
        """Positions brought into the image as the padding asks, and the derivative of that."""
        slopes = np.ones_like(positions)
        if self.padding_mode == "reflection":
            low, span = (0.0, max(size - 1, 1)) if self.align_corners else (-0.5, size)
            phase = floored_remainder(positions - low, 2 * span)
            positions, slopes = low + span - np.abs(phase - span), np.sign(span - phase)
        if self.padding_mode == "zeros":
            return positions, slopes
        return np.clip(positions, 0, size - 1), keep((positions > 0) & (positions < size - 1), slopes)

    def taps(self, coordinates: Array, size: int) -> Iterator[Tap]:
        stretch = (size - self.align_corners) / 2
        centres, slopes = coordinates * stretch + (size - 1) / 2, np.ones_like(coordinates)
        if self.mode != "cubic":
            centres, slopes = self._inside(centres, size)
        for offset in {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[self.mode]:
            read = (np.rint if self.mode == "nearest" else np.floor)(centres) + offset
            distance, direction = np.abs(centres - read), (1 if offset <= 0 else -1) * stretch * slopes
            if self.mode == "cubic":
                weight, slope = cubic_weights(distance, _CUBIC), _cubic_slopes(distance) * direction
                read = self._inside(read, size)[0]
            else:
                weight, slope = (1 - distance, -direction) if self.mode == "linear" else (slopes * 0 + 1, slopes * 0)
            present = (read >= 0) & (read < size)
            yield Tap(keep(present, read).astype(np.int64), keep(present, weight), keep(present, slope))

    def corners(self, x: Array, grid: Array) -> Iterator[tuple[Array, tuple[Tap, ...]]]:
        """Each pixel that the points read, as a row of the channels-last X, with its tap along every axis."""
        check_choice("mode", self.mode, ("nearest", "linear", "cubic"))
        check_choice("padding_mode", self.padding_mode, ("zeros", "border", "reflection"))
        check_rank(x, 3, or_more=True)
        check_rank(grid, x.ndim)
        sizes = x.shape[2:]
        check_shape(grid, (len(x), *grid.shape[1:-1], len(sizes)))
        points = grid.reshape(len(x), math.prod(grid.shape[1:-1]), len(sizes)).astype(x.dtype, copy=False)
        by_axis = [list(self.taps(points[..., -1 - axis], size)) for axis, size in enumerate(sizes)]
        for taps in itertools.product(*by_axis):
            rows = namespace(x).arange(len(x))[:, None]
            for tap, size in zip(taps, sizes):
                rows = rows * size + tap.position
            yield rows, taps


def _pixels(x: Array) -> Array:
    return np.moveaxis(x, 1, -1).reshape(len(x) * math.prod(x.shape[2:]), x.shape[1])


def _product(factors: list[Array]) -> Array:
    return functools.reduce(np.multiply, factors)


@operator("ONNXGridSample")
def grid_sample(x: Real, grid: AnyReal, *, how: Sampling) -> Array:
    """X interpolated at the grid's points, whose coordinates run from -1 to 1, the last axis's first."""
    pixels = _pixels(x)
    terms = (pixels[rows] * _product([tap.weight for tap in taps])[..., None] for rows, taps in how.corners(x, grid))
    return np.moveaxis(functools.reduce(np.add, terms).reshape(*grid.shape[:-1], x.shape[1]), -1, 1)


@gradient_of(grid_sample, outputs=2)
def grid_sample_gradient(dy: Real, x: Real, grid: AnyReal, *, how: Sampling) -> tuple[Array, Array]:
    pixels, slopes, xp = _pixels(x), _pixels(dy), namespace(x)
    dx, d_grid = xp.zeros(pixels.shape, x.dtype), [xp.zeros(slopes.shape[0], grid.dtype) for _ in x.shape[2:]]
    for rows, taps in how.corners(x, grid):
        scatter_add(dx, rows.ravel(), slopes * _product([tap.weight for tap in taps]).reshape(-1, 1))
        pull = (slopes * pixels[rows.ravel()]).sum(1)
        for axis, moved in enumerate(taps):
            d_grid[-1 - axis] += pull * _product([t.slope if t is moved else t.weight for t in taps]).ravel()
    return np.moveaxis(dx.reshape(len(x), *x.shape[2:], x.shape[1]), -1, 1), np.stack(d_grid, 1).reshape(grid.shape)
