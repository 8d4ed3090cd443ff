"""How a convolution's weights are laid out for the register tile."""

import math
from typing import NamedTuple

import numpy as np

from operators.cpu import filter_kernels as kernels
from operators.cpu.lowering import Launcher
from operators.cpu.native.host import VECTOR_BYTES
from operators.cpu.native.tile import VECTORS, tile_height
from operators.cpu.native.windows import Sizes
from operators.types import Array, Shape
from operators.vision.layout import is_channels_last


def panel_for(columns: int, itemsize: int) -> tuple[int, int]:
    """The width and height of a tile that covers `columns` in panels as even as can be."""
    side = VECTOR_BYTES // itemsize
    vectors = -(-columns // side)
    each = -(-vectors // -(-vectors // VECTORS))
    return each * side, tile_height(each)


def tile_cost(rows: int, columns: int, itemsize: int) -> int:
    """The vector multiplications in one step of the tiles that cover a matrix, idle lanes and rows included."""
    panel, height = panel_for(columns, itemsize)
    return -(-rows // height) * height * -(-columns // panel) * (panel * itemsize // VECTOR_BYTES)


def direct_work(s: Sizes, itemsize: int) -> float:
    products = math.prod(s.output) * s.kernel_height * s.kernel_width * s.channels
    return products * itemsize / VECTOR_BYTES / 3


def window_offsets(s: Sizes, order: str) -> Array:
    """Where each element of a filter is, as [kernel_height, run]."""
    offsets = np.arange(s.kernel_height * s.kernel_width * s.channels)
    if not is_channels_last(order):
        offsets = np.ascontiguousarray(offsets.reshape(s.channels, -1).T)
    return offsets.reshape(s.kernel_height, -1)


class Packing(NamedTuple):
    """The weights as a matrix whose element (i, j) is at rows[i] + columns[j], cut into panels."""

    rows: Array
    columns: Array
    panel: int

    @property
    def shape(self) -> Shape:
        return -(-self.columns.size // self.panel), self.rows.size, self.panel

    def launch(self, launcher: Launcher, packed: Array, w: Array) -> None:
        arguments = packed, w, self.rows, self.rows.size, self.columns, self.columns.size, self.panel
        launcher.launch(kernels.pack_weights, *arguments, work=2 * w.size)


def forward_packing(s: Sizes, order: str, itemsize: int) -> Packing:
    offsets = window_offsets(s, order).ravel()
    return Packing(offsets, np.arange(s.out_channels) * offsets.size, panel_for(s.out_channels, itemsize)[0])
