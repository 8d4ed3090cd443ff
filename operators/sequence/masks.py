"""Masks and position encodings for batches of sequences."""

import math
from dataclasses import dataclass

import numpy as np

from operators import Array, Gradient, Index, Number, Real, operator
from operators.core.arrays import canonical_axis, namespace, placeholder
from operators.core.checks import check_rank, check_shape, require

_TRIANGLES = {"upper": np.greater, "lower": np.less, "upperdiag": np.greater_equal, "lowerdiag": np.less_equal}
_MODES = ("sequence", "window", *_TRIANGLES)


@dataclass(frozen=True)
class Masking:
    mode: str
    axis: int = 1
    batch: int | None = None
    repeat_from_axis: int | None = None
    radius: int = 10

    def __post_init__(self) -> None:
        require(self.mode in _MODES, f"mode is '{self.mode}', but must be one of {', '.join(_MODES)}")
        plain = self.mode == "sequence" and self.batch is None
        require(plain or self.repeat_from_axis is None, "repeat_from_axis needs the mode 'sequence' and no batch")

    def layout(self, x: Array) -> tuple[int, int, int, int]:
        """The sizes of the batch, the mask's rows, its columns, and the repeats of each of its elements."""
        first_row = 0 if self.batch is None else canonical_axis(self.batch, x) + 1
        first_column = canonical_axis(self.axis, x)
        first_repeat = x.ndim if self.repeat_from_axis is None else canonical_axis(self.repeat_from_axis, x)
        require(first_row <= first_column <= first_repeat, "batch, axis and repeat_from_axis must come in that order")
        parts = (0, first_row), (first_row, first_column), (first_column, first_repeat), (first_repeat, x.ndim)
        batch, rows, columns, repeats = (math.prod(x.shape[start:end]) for start, end in parts)
        return batch, rows, columns, repeats

    def hidden(self, row: Array, column: Array, per_row: Array | None) -> Array:
        if self.mode in _TRIANGLES:
            return _TRIANGLES[self.mode](column, row)
        require(per_row is not None, f"the mode '{self.mode}' needs a second input, with a number for each row")
        assert per_row is not None
        require(
            per_row.size >= row.shape[0], f"has {per_row.size} elements, but the mask has {row.shape[0]} rows", per_row
        )
        own = per_row.ravel()[row].astype(np.int64)
        return column >= own if self.mode == "sequence" else np.abs(column - own) > self.radius


@operator("SequenceMask", shape=lambda x, *_, **__: x)
def sequence_mask(
    x: Real, per_row: Index | None = None, *, masking: Masking, fill_val: float = -math.inf, grad: bool = False
) -> Array:
    """Fills what lies past each row's length, outside a window round its centre, or in a triangle."""
    xp, layout = namespace(x), masking.layout(x)
    hidden = masking.hidden(xp.arange(layout[1]).reshape(-1, 1), xp.arange(layout[2]), per_row)
    return np.where(hidden[..., None], x.dtype.type(0 if grad else fill_val), x.reshape(layout)).reshape(x.shape)


@sequence_mask.gradient
def _(g: Gradient) -> None:
    x, *per_row = g.inputs
    g.emit(sequence_mask, [g.of_output(), *per_row], [g.of(x)], grad=True)


@operator("VariableLengthSequencePadding", in_place=[(0, 0)], shape=lambda packed, lengths: packed)
def variable_length_sequence_padding(packed: Number, lengths: Index) -> Array:
    """Zeroes the steps past each sequence's end, in [steps, sequences, features]."""
    check_rank(packed, 3)
    check_shape(lengths, packed.shape[1:2])
    past_the_end = namespace(packed).arange(packed.shape[0]).reshape(-1, 1) >= lengths
    return np.where(past_the_end[..., None], packed.dtype.type(0), packed)


@operator(
    "SinusoidPositionEncoding",
    shape=lambda positions, *, embedding_size, **_: placeholder((*positions.shape, embedding_size), np.float32),
)
def sinusoid_position_encoding(
    positions: Index, *, embedding_size: int = 100, alpha: float = 10_000.0, amplitude: float = 1.0
) -> Array:
    """amplitude · sin(position / alpha^(i / embedding_size)) for even i, and the cosine for odd i."""
    check_rank(positions, 2)
    require(embedding_size >= 1, f"embedding_size is {embedding_size}, but must be at least 1")
    require(alpha > 0, f"alpha is {alpha:g}, but must be positive")
    i = namespace(positions).arange(embedding_size)
    angles = positions[..., None] * np.exp(i * (-math.log(alpha) / embedding_size))
    return (amplitude * np.where(i % 2 == 0, np.sin(angles), np.cos(angles))).astype(np.float32)
