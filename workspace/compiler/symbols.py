"""Finds the sizes that change. A net is first planned for the shapes that it has; a size that then changes becomes a
symbol, and sizes that have always changed in proportion share one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from operators.core.types import Array, Shape
from workspace.blob import Blob
from workspace.compiler.ir.sizes import LEAST_SYMBOL, Dim, Dims, Facts, most_for


class Source(NamedTuple):
    """A symbol is this axis of this blob, divided by `factor`."""

    blob: Blob
    axis: int
    factor: int


class Symbols:
    def __init__(self, past: Iterable[Mapping[Blob, Shape]], facts: Facts) -> None:
        """`past` has the shapes with which this segment has been planned before."""
        self._facts, self._past = facts, list(past)
        self.limits: list[str] = []
        self.sources: dict[str, Source] = {}
        self._symbols: dict[tuple[int, ...], Dim] = {}
        self._units: dict[tuple[int, ...], int] = defaultdict(int)
        for blob in {blob for shapes in self._past for blob in shapes}:
            shape = getattr(blob.value, "shape", ())
            for course, scale in (self._course(blob, shape, axis) for axis in range(len(shape))):
                self._units[course] = math.gcd(self._units[course], scale)

    def _course(self, blob: Blob, shape: Shape, axis: int) -> tuple[tuple[int, ...], int]:
        """How a size has gone, in its lowest terms, and the factor that was taken out."""
        earlier = (shapes.get(blob, shape) for shapes in self._past)
        sizes = [*(old[axis] if len(old) == len(shape) else shape[axis] for old in earlier), shape[axis]]
        scale = math.gcd(*sizes) or 1
        return tuple(size // scale for size in sizes), scale

    def _size(self, blob: Blob, shape: Shape, axis: int) -> Dim:
        course, scale = self._course(blob, shape, axis)
        factor = scale // (self._units[course] or scale)
        if len(set(course)) == 1 or (value := shape[axis] // factor) < LEAST_SYMBOL:
            return shape[axis]
        if course not in self._symbols:
            name = f"s{len(self.sources)}"
            self.sources[name], self._symbols[course] = Source(blob, axis, factor), self._facts.symbol(name, value)
            self.limits.append(f"{LEAST_SYMBOL}<={name}<={most_for(value)}")
        return self._symbols[course] * factor

    def shape_of(self, blob: Blob, value: Array) -> Dims:
        return tuple(self._size(blob, value.shape, axis) for axis in range(value.ndim)) if self._past else value.shape
