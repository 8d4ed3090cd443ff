"""What the blobs of Caffe2's Int8 operators hold."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from operators.core.errors import BadInput
from operators.core.types import Array, Shape


class Int8Tensor(NamedTuple):
    """The values `(data - zero_point) * scale`. `data` is uint8, or int32 for a bias."""

    data: Array
    scale: float
    zero_point: int


class Grid(NamedTuple):
    """The values that codes stand for."""

    scale: float
    zero_point: int


def checked_grid(scale: float, zero_point: float, dtype: Any = np.uint8) -> Grid:
    """The scale is rounded to float32, as an operator's argument is."""
    limits, least, most = np.iinfo(dtype), float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
    if not (least <= scale <= most or (dtype == np.int32 and scale == 0)):  # nothing reads a bias's scale
        raise BadInput(f"the scale is {scale}, but must be finite and above 0")
    if not (limits.min <= zero_point <= limits.max and zero_point == math.floor(zero_point)):
        raise BadInput(f"the zero point is {zero_point}, but must be an integer from {limits.min} to {limits.max}")
    return Grid(float(np.float32(scale)), int(zero_point))


@dataclass(frozen=True, eq=False)
class QuantisedTensor:
    """An Int8Tensor within a workspace. It is no tuple, since a kernel's tuple is several outputs."""

    codes: Array
    grid: Grid

    @property
    def shape(self) -> Shape:
        return self.codes.shape

    @property
    def ndim(self) -> int:
        return self.codes.ndim

    @property
    def size(self) -> int:
        return self.codes.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.codes.dtype

    def steps(self) -> Array:
        """How far each code lies from the zero point, in float32."""
        return self.codes.astype(np.float32) - self.grid.zero_point

    def values(self) -> Array:
        return self.steps() * self.grid.scale

    def fetched(self) -> Int8Tensor:
        return Int8Tensor(self.codes.copy(), *self.grid)

    @classmethod
    def of(cls, given: Int8Tensor) -> "QuantisedTensor":
        codes = np.array(given.data, order="C")
        if codes.dtype not in (np.uint8, np.int32):
            raise BadInput(f"the data is {codes.dtype}, but must be uint8, or int32 for a bias")
        return cls(codes, checked_grid(given.scale, given.zero_point, codes.dtype))

    def frozen(self) -> "QuantisedTensor":
        """For weights, which the compiler then packs only once."""
        self.codes.setflags(write=False)
        return self


def codes_and_grid(value: Any) -> tuple[Any, Grid | None]:
    return (value.codes, value.grid) if type(value) is QuantisedTensor else (value, None)


def on_grid(codes: Any, grid: Grid | None) -> Any:
    """Undoes `codes_and_grid`."""
    return codes if grid is None else QuantisedTensor(codes, grid)
