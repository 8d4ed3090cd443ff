"""Labelled images for the tutorials, and the batches in which they are fed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netbuilder import core, workspace

BATCH_SIZE = 64


class Examples(NamedTuple):
    data: NDArray[np.float32]  # images are (examples, channels, height, width), from 0 to 1
    labels: NDArray[np.int32]

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> "Examples":
        return Examples(self.data[rows], self.labels[rows])

    def batches(self, seed: int | None = None, size: int = BATCH_SIZE) -> Iterator["Examples"]:
        """Every example once, in an order that only the seed decides. The last batch may be smaller."""
        count = len(self.labels)
        order = np.arange(count) if seed is None else np.random.default_rng(seed).permutation(count)
        return (self.take(order[start : start + size]) for start in range(0, count, size))

    def batch_count(self) -> int:
        return -(-len(self.labels) // BATCH_SIZE)

    def feed(self, name: str = "data") -> None:
        workspace.FeedBlob(name, self.data)
        workspace.FeedBlob("label", self.labels)

    def split(self) -> tuple["Examples", "Examples"]:
        """Four fifths to train on, and the rest to test with."""
        is_held_out = np.random.default_rng(0).permutation(len(self.labels)) % 5 == 0
        return self.take(~is_held_out), self.take(is_held_out)


def digits() -> Examples:
    """The 1,797 handwritten digits of 8 x 8 pixels, by E. Alpaydin and C. Kaynak, that scikit-learn bundles."""
    from sklearn.datasets import load_digits  # slow to import

    bundle = load_digits()
    return Examples((bundle.images[:, None] / 16).astype(np.float32), bundle.target.astype(np.int32))


def accuracy(net: core.Net, examples: Examples, scores: str = "scores", data: str = "data") -> float:
    """The share of the examples whose label gets the highest score from a net that has been created."""
    right = 0
    for batch in examples.batches():
        batch.feed(data)
        workspace.RunNet(net)
        right += int((workspace.FetchBlob(scores).argmax(axis=1) == batch.labels).sum())
    return right / len(examples.labels)
