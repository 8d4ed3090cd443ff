"""Several host arrays as one message that describes them: a length, a JSON header, and each array's bytes."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.core.arrays import ALIGNMENT, allocate
from operators.core.types import Array

_LENGTH_BYTES = 8


def _padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class Parcel:
    """Arrays of numbers, and a note of plain values, on their way into a message."""

    def __init__(self, arrays: Sequence[Array], note: Any = None) -> None:
        text = json.dumps([note, [(array.dtype.str, array.shape) for array in arrays]]).encode()
        header = np.frombuffer(len(text).to_bytes(_LENGTH_BYTES, "little") + text, np.uint8)
        self._pieces = [header, *arrays]
        self.size = sum(_padded(piece.nbytes) for piece in self._pieces)

    def write(self, message: Array) -> Array:
        start = 0
        for piece in self._pieces:
            np.ndarray(piece.shape, piece.dtype, message, start)[...] = piece
            message[start + piece.nbytes : start + _padded(piece.nbytes)] = 0
            start += _padded(piece.nbytes)
        return message

    def packed(self) -> Array:
        return self.write(allocate((self.size,), np.uint8))


def unpack(message: Array) -> tuple[list[Array], Any]:
    """The arrays, as views of the message, and the note."""
    end = _LENGTH_BYTES + int.from_bytes(message[:_LENGTH_BYTES].tobytes(), "little")
    note, described = json.loads(message[_LENGTH_BYTES:end].tobytes())
    arrays, start = [], _padded(end)
    for dtype, shape in described:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        arrays.append(message[start : start + size].view(dtype).reshape(shape))
        start += _padded(size)
    return arrays, note
