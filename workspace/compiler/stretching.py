"""Follows a list of ids whose length changes with every batch, by changing a few words of a segment's table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.cpu.lookups import PooledGradient
from operators.cpu.lowering import Length
from operators.cpu.program import Program
from operators.types import Array
from workspace.blob import Blob, Sharing
from workspace.compiler.binding import TunedStep

_MOST_STRETCH = 2  # beyond this factor the work is better cut up afresh
_ALIAS = Sharing.ALIAS  # looking up a member of an enum is slow


class Stretch:
    """The places where one blob's address and length stand."""

    def __init__(self, blob: Blob, bound: Array, words: memoryview) -> None:
        self._blob, self._words = blob, words
        self._dtype, self._sizes = bound.dtype, range(-(-bound.size // _MOST_STRETCH), bound.size * _MOST_STRETCH + 1)
        self._buffer: Array | None = None  # the blob's, if the last ids lay in it; they all start at its start
        self.addresses: list[int] = []
        self.lengths: list[int] = []
        self.gradients: list[tuple[Blob, PooledGradient]] = []

    def takes(self, value: Any) -> bool:
        is_alike = type(value) is np.ndarray and value.ndim == 1 and value.dtype == self._dtype
        return is_alike and value.size in self._sizes and self._blob.sharing is not _ALIAS

    def follow(self, value: Array) -> None:
        words, buffer, size = self._words, self._blob.buffer, value.size
        if type(buffer) is not np.ndarray or value.base is not buffer.base:
            buffer = None
        if buffer is None or buffer is not self._buffer:  # asking numpy for an address takes longer than all the rest
            self._buffer, address = buffer, value.ctypes.data
            for place in self.addresses:
                words[place] = address
        for place in self.lengths:
            words[place] = size


def find_stretches(steps: Sequence[TunedStep], written: dict[Blob, Any], program: Program) -> dict[Blob, Stretch]:
    """For each blob that the steps never write, and whose length matters to none of them but as a `Length`."""
    bound = {blob: array for step in steps for blob, array in step.stretchable.items() if blob not in written}
    by_array = {id(array): blob for blob, array in bound.items()}
    for step in steps:
        for value in step.inputs:
            blob = by_array.get(id(value.ids if type(value) is PooledGradient else value))
            if blob is not None and blob not in step.stretchable:
                bound.pop(blob, None)
    stretches = {blob: Stretch(blob, array, program.words) for blob, array in bound.items()}
    of_array = {id(array): stretches[blob] for blob, array in bound.items()}
    for place, argument in program.arguments():
        if stretch := of_array.get(id(argument.of if type(argument) is Length else argument)):
            (stretch.lengths if type(argument) is Length else stretch.addresses).append(place)
    for output, value in written.items():
        if type(value) is PooledGradient and (stretch := of_array.get(id(value.ids))):
            stretch.gradients.append((output, value))
    return stretches
