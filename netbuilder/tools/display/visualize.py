"""Shows images, filters and channels on matplotlib's current axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from operators.core.errors import NetError
from operators.core.types import Array, Shape

__all__ = ["NCHW", "NHWC", "ChannelFirst", "ChannelLast", "PatchVisualizer"]

Background = Callable[[Array], Any]


def ChannelFirst(arr: Array) -> Array:
    """HWC to CHW, in the last three axes."""
    return np.moveaxis(arr, -1, -3)


def ChannelLast(arr: Array) -> Array:
    """CHW to HWC, in the last three axes."""
    return np.moveaxis(arr, -3, -1)


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError("showing images needs matplotlib: pip install matplotlib") from None
    return pyplot


def _draw(image: Array, cmap: Any, **options: Any) -> None:
    _pyplot().imshow(image, cmap="gray" if cmap is None and image.ndim == 2 else cmap, **options)


class PatchVisualizer:
    """A patch is HW, HWC with one or three channels, or a flattened square. `gap` pixels part the patches of a grid."""

    def __init__(self, gap: int = 1) -> None:
        self.gap = gap

    def ShowSingle(self, patch: Array, cmap: Any = None) -> Array:
        image = self._as_image(patch)
        _draw(image, cmap)
        return image

    def ShowMultiple(
        self, patches: Array, ncols: int | None = None, cmap: Any = None, bg_func: Background = np.mean
    ) -> Array:
        """Draws and returns a grid, filled row by row on a background of `bg_func(patches)`."""
        images = [self._as_image(patch) for patch in patches]
        if not images:
            raise NetError("there are no patches to show")
        columns = math.ceil(math.sqrt(len(images))) if ncols is None else ncols
        if columns < 1:
            raise NetError(f"ncols is {ncols}, but must be at least 1")
        height, width, *colours = images[0].shape
        down, across = height + self.gap, width + self.gap
        shape = math.ceil(len(images) / columns) * down - self.gap, columns * across - self.gap, *colours
        grid = np.full(shape, bg_func(patches), np.float64)
        for index, image in enumerate(images):
            row, column = divmod(index, columns)
            grid[row * down :, column * across :][:height, :width] = image
        _draw(grid, cmap, interpolation="nearest")
        _pyplot().axis("off")
        return grid

    def ShowImages(self, patches: Array, *args: Any, **kwargs: Any) -> Array:
        """`ShowMultiple`, with the values stretched to lie between 0 and 1."""
        raised = np.asarray(patches, np.float64) - np.min(patches)
        return self.ShowMultiple(raised / (raised.max() or 1), *args, **kwargs)

    def ShowChannels(self, patch: Array, cmap: Any = None, bg_func: Background = np.mean) -> Array:
        """A grid of the channels of one HWC patch."""
        if patch.ndim != 3:
            raise NetError(f"a patch with channels has three axes, but this one has the shape {patch.shape}")
        return self.ShowMultiple(ChannelFirst(patch), cmap=cmap, bg_func=bg_func)

    def get_patch_shape(self, patch: Array) -> Shape:
        """The grey or colour square that a flat patch fills."""
        for colours in (), (3,):
            side = math.isqrt(patch.size // math.prod(colours))
            if math.prod((side, side, *colours)) == patch.size:
                return side, side, *colours
        raise NetError(f"{patch.size} values fill neither a grey square nor a colour one")

    def _as_image(self, patch: Array) -> Array:
        if patch.ndim == 1:
            return patch.reshape(self.get_patch_shape(patch))
        if patch.shape[2:] == (1,):
            return patch[..., 0]
        if patch.ndim == 0 or patch.shape[2:] not in ((), (3,)):
            raise NetError(f"a patch of shape {patch.shape} is no image: it needs one or three channels, last")
        return patch


def _shown_with(method: Callable[..., Array], arrange: Callable[[Array], Array]) -> Any:
    def show(patch: Array, *args: Any, **kwargs: Any) -> None:
        method(PatchVisualizer(), arrange(patch), *args, **kwargs)

    return staticmethod(show)


class NHWC:
    """`PatchVisualizer`'s methods, for blobs whose channels come last."""

    ShowSingle = _shown_with(PatchVisualizer.ShowSingle, np.asarray)
    ShowMultiple = _shown_with(PatchVisualizer.ShowMultiple, np.asarray)
    ShowImages = _shown_with(PatchVisualizer.ShowImages, np.asarray)
    ShowChannels = _shown_with(PatchVisualizer.ShowChannels, np.asarray)


class NCHW:
    """`PatchVisualizer`'s methods, for blobs whose channels come before the rows."""

    ShowSingle = _shown_with(PatchVisualizer.ShowSingle, ChannelLast)
    ShowMultiple = _shown_with(PatchVisualizer.ShowMultiple, ChannelLast)
    ShowImages = _shown_with(PatchVisualizer.ShowImages, ChannelLast)
    ShowChannels = _shown_with(PatchVisualizer.ShowChannels, ChannelLast)
