"""Follows inputs that change with every batch, by changing a few words of a segment's table.

A list of ids changes its length. A torch tensor, or a reference kernel's result, keeps its shape but lies elsewhere.
"""

import bisect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from operators.cpu.lookups import PooledGradient
from operators.cpu.lowering import MOST_STRETCH, Length
from operators.cpu.program import Program
from operators.types import Array
from workspace.blob import Blob, Sharing
from workspace.compiler.binding import TunedStep

_ALIAS = Sharing.ALIAS  # looking up a member of an enum is slow


class Follower:
    """The places where one blob's address and length stand."""

    def __init__(self, blob: Blob, bound: Array, stretches: bool) -> None:
        self._blob, self._dtype, self._shape = blob, bound.dtype, bound.shape
        self._sizes = range(-(-bound.size // MOST_STRETCH), bound.size * MOST_STRETCH + 1 if stretches else 0)
        self._buffer: Array | None = None  # the blob's, if the last value lay in it; they all start at its start
        self.addresses: list[tuple[memoryview, int, int]] = []  # words, a place among them, and an offset in bytes
        self.lengths: list[tuple[memoryview, int]] = []
        self.gradients: list[tuple[Blob, PooledGradient]] = []

    def takes(self, value: Any) -> bool:
        is_alike = type(value) is np.ndarray and value.dtype == self._dtype and self._blob.sharing is not _ALIAS
        return is_alike and ((value.ndim == 1 and value.size in self._sizes) or value.shape == self._shape)

    def follow(self, value: Array) -> None:
        buffer, size = self._blob.buffer, value.size
        if type(buffer) is not np.ndarray or value.base is not buffer.base:
            buffer = None
        if buffer is None or buffer is not self._buffer:  # asking numpy for an address takes longer than all the rest
            self._buffer, address = buffer, value.ctypes.data
            for words, place, offset in self.addresses:
                words[place] = address + offset
        for words, place in self.lengths:
            words[place] = size


def might_follow(old: Any, new: Any) -> bool:
    """A quick look, which spares a batch of another size the search for followers."""
    return type(old) is np.ndarray is type(new) and (old.shape == new.shape or old.ndim == 1 == new.ndim)


def _stretchable(steps: Sequence[TunedStep]) -> set[Blob]:
    """The blobs whose length matters to no step but as a `Length`."""
    by_array = {id(array): blob for step in steps for blob, array in step.stretchable.items()}
    found = set(by_array.values())
    for step in steps:
        for value in step.inputs:
            blob = by_array.get(id(value.ids if type(value) is PooledGradient else value))
            if blob is not None and blob not in step.stretchable:
                found.discard(blob)
    return found


def _spans_apart(arrays: Iterable[tuple[Blob, Any]]) -> list[tuple[int, int, Blob]]:
    """Where each blob starts and ends, in order. Those that overlap, like one tensor fed twice, are left out."""
    distinct = {(x.ctypes.data, x.nbytes, blob) for blob, x in arrays if type(x) is np.ndarray and x.size}
    spans = sorted(((start, start + size, blob) for start, size, blob in distinct), key=lambda span: span[:2])
    apart, reached = [], 0
    for span, following in zip(spans, [*spans[1:], None]):
        if reached <= span[0] and (following is None or span[1] <= following[0]):
            apart.append(span)
        reached = max(reached, span[1])
    return apart


def find_followers(steps: Sequence[TunedStep], written: Mapping[Blob, Any], program: Program) -> dict[Blob, Follower]:
    """For each blob that the steps never write, and whose values no rule has looked at."""
    inputs = {blob: value for step in steps for blob, value in zip(step.reads, step.inputs) if blob not in written}
    watched = {blob for step in steps if step.watches_values for blob in step.reads}
    borrowed = [(blob, value) for blob, value in written.items() if blob.sharing]
    spans = [span for span in _spans_apart([*inputs.items(), *borrowed]) if span[2] in inputs]
    spans = [span for span in spans if span[2] not in watched and inputs[span[2]].flags.writeable]
    stretchable, starts = _stretchable(steps), [start for start, _, _ in spans]
    followers = {blob: Follower(blob, inputs[blob], blob in stretchable) for _, _, blob in spans}
    for words, place, address in program.addresses():
        if (i := bisect.bisect_right(starts, address) - 1) >= 0 and address < spans[i][1]:
            followers[spans[i][2]].addresses.append((words, place, address - starts[i]))
    of_ids = {id(inputs[blob]): follower for blob, follower in followers.items() if blob in stretchable}
    for place, argument in program.arguments():
        if type(argument) is Length and (follower := of_ids.get(id(argument.of))):
            follower.lengths.append((program.words, place))
    for output, value in written.items():
        if type(value) is PooledGradient and (follower := of_ids.get(id(value.ids))):
            follower.gradients.append((output, value))
    return followers
