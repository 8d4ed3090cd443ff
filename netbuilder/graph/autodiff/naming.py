"""Chooses the names of gradients, so that none is overwritten while it is still needed."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator

from operators.core.gradient import BlobGradient


def blobs_of(gradient: BlobGradient) -> tuple[str, ...]:
    return (gradient,) if isinstance(gradient, str) else tuple(gradient)


class GradientNames:
    """`x_grad` if that is free, or else `_x_grad_autosplit_<n>`, as in Caffe2."""

    def __init__(self, forward: Iterable[str], others: Container[str] = ()) -> None:
        self._others = others  # the forward blobs that the loss does not depend on
        self._holders = Counter(set(forward))
        self._numbers: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        self._lent: list[str] = []
        self.read_twice: set[str] = set()  # of the current operator's inputs: those that another operator reads too

    def hold(self, gradient: BlobGradient) -> None:
        self._holders.update(blobs_of(gradient))

    def release(self, gradient: BlobGradient) -> None:
        self._holders.subtract(blobs_of(gradient))

    def holders(self, name: str) -> int:
        return self._holders[name]

    def settle(self) -> None:
        """Takes back the names given to one gradient maker. Those that became gradients have been held by now."""
        self._holders.subtract(self._lent)
        self._lent.clear()

    def _lend(self, wanted: str, split: bool = False) -> str:
        name = wanted
        while self._holders[name] > 0 or (split and name == wanted):
            name = f"_{wanted}_autosplit_{next(self._numbers[wanted])}"
        self._holders[name] += 1
        self._lent.append(name)
        return name

    def dense(self, blob: str) -> str:
        return self._lend(blob + "_grad")

    def sparse_values(self, blob: str) -> str:
        return self._lend(blob + "_grad_values", split=blob in self.read_twice)

    def temporary(self, hint: str) -> str:
        return self._lend(hint)

    def lasting(self, hint: str) -> str:
        """For a blob that is written during the forward pass."""
        while (name := self._lend(hint)) in self._others:
            pass
        self.hold(name)
        return name
