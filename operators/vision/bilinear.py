"""Bilinear samples of images at arbitrary points."""

import numpy as np

from operators.core.arrays import namespace
from operators.core.types import Array, Shape


def pixel_rows(x: Array) -> Array:
    """A channels-first batch of images as a table with one row per pixel."""
    batch, channels, height, width = x.shape
    return namespace(x).ascontiguousarray(np.moveaxis(x, 1, -1)).reshape(batch * height * width, channels)


def from_pixel_rows(pixels: Array, shape: Shape) -> Array:
    return np.moveaxis(pixels.reshape(shape[0], *shape[2:], shape[1]), -1, 1)


def _neighbours(position: Array, inside: Array, size: int) -> tuple[Array, Array]:
    """Along one axis, the two pixels round each position and their weights, on a new last axis."""
    position = np.clip(np.where(inside, position, 0), 0, size - 1)
    low = np.floor(position)
    pixels = np.stack([low, np.minimum(low + 1, size - 1)], -1).astype(np.int64)
    return pixels, np.stack([1 - (position - low), position - low], -1) * inside[..., None]


def _outer(down: Array, across: Array) -> Array:
    return (down[..., :, None] * across[..., None, :]).reshape(*down.shape[:-1], 4)


class Corners:
    """The four pixels round each point (y, x) of an image, on a new last axis.

    Points that are not `inside` read as zero. Those that are, but lie past the outer pixels, read the edge.
    """

    def __init__(self, image: Array, y: Array, x: Array, inside: Array, size: Shape) -> None:
        height, width = size
        (rows, self._down), (columns, self._across) = _neighbours(y, inside, height), _neighbours(x, inside, width)
        cells = (rows[..., :, None] * width + columns[..., None, :]).reshape(*inside.shape, 4)
        self.rows: Array = image[..., None] * (height * width) + cells  # of `pixel_rows`
        self.weights = _outer(self._down, self._across)

    def slopes(self) -> tuple[Array, Array]:
        """The weights' derivatives by y and by x."""
        ones = np.ones_like(self._down[..., 0])
        step = np.stack([-ones, ones], -1)
        return _outer(step, self._across), _outer(self._down, step)


def blend(values: Array, weights: Array) -> Array:
    """Sums [..., k, channels] over k, by the weights [..., k]."""
    return np.einsum("...kc,...k->...c", values, weights)
