"""Batches of clicks for the DLRM tutorial: generated, or taken from a log.

A batch has `counts`, `clicked`, a row of each embedding table in `ids0` to `ids25`, and their `lengths`, which are 1.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from netbuilder import data
from netbuilder.data import Batch

COUNTS, CATEGORIES = 13, 26
IDS = [f"ids{feature}" for feature in range(CATEGORIES)]
COLUMNS = ["label", *(f"I{i + 1}" for i in range(COUNTS)), *(f"C{i + 1}" for i in range(CATEGORIES))]  # Criteo's
HELD_OUT_EVERY = 10
MOST_HELD_OUT = 50_000


class GeneratedClicks:
    """Clicks follow a hidden rule, in which some counts, some categories and one pair of categories matter."""

    def __init__(self, examples: int, batch_size: int, table_rows: int, seed: int) -> None:
        self._examples, self._batch_size, self._table_rows = examples, batch_size, table_rows
        self._random = random = np.random.default_rng(seed)
        self._count_effects = random.normal(0, 0.3, COUNTS)
        self._category_effects = (
            random.normal(0, 1, (CATEGORIES, table_rows)) / np.sqrt(1 + np.arange(CATEGORIES))[:, None]
        )
        self.batch_count: int | None = -(-examples // batch_size)

    def _draw(self, size: int) -> Batch:
        counts = self._random.normal(size=(size, COUNTS))
        ids = (self._table_rows ** (self._random.random((CATEGORIES, size)) ** 2)).astype(
            np.int32
        ) - 1  # few are common
        effects = np.take_along_axis(self._category_effects, ids, axis=1)
        logits = counts @ self._count_effects + effects.sum(axis=0) + effects[0] * effects[1]
        clicked = self._random.logistic(size=size) < logits - self._category_effects[:, :2].sum() / 4 - 1
        batch = Batch(counts=counts.astype(np.float32), clicked=clicked[:, None].astype(np.float32))
        batch.update(zip(IDS, ids), lengths=np.ones(size, np.int32))
        return batch

    def _batches(self, examples: int) -> Iterator[Batch]:
        return (self._draw(min(self._batch_size, left)) for left in range(examples, 0, -self._batch_size))

    def training(self) -> Iterator[Batch]:
        return self._batches(self._examples)

    def held_out(self) -> Iterator[Batch]:
        return self._batches(min(self._examples // HELD_OUT_EVERY, MOST_HELD_OUT))


def criteo_features(table_rows: int) -> dict[str, data.Label | data.Dense | data.Ids]:
    label, counts, categories = COLUMNS[0], COLUMNS[1 : 1 + COUNTS], COLUMNS[1 + COUNTS :]
    ids = {name: data.Ids(column, "hex", rows=table_rows, missing=0) for name, column in zip(IDS, categories)}
    return {"clicked": data.Label(label), "counts": data.Dense(counts, whole=True), **ids}


class LoggedClicks:
    """One pass over a log. Every tenth batch is held out, until there are enough; the rest are trained on."""

    def __init__(self, path: Path, examples: int | None, batch_size: int, table_rows: int) -> None:
        self._log = data.Reader(path, criteo_features(table_rows), batch_size, names=COLUMNS, progress=False)
        self._examples, self._most_held_out = examples or math.inf, math.ceil(MOST_HELD_OUT / batch_size)
        self._held_out: list[Batch] = []
        self.batch_count: int | None = None

    def training(self) -> Iterator[Batch]:
        left = self._examples
        for number, read in enumerate(self._log, start=1):
            batch = Batch({name: read[name] for name in ("clicked", *IDS)}, lengths=read["ids0_lengths"])
            batch["counts"] = np.log1p(np.maximum(read["counts"], 0)) / 4  # they run to millions, and some are negative
            if number % HELD_OUT_EVERY == 0 and len(self._held_out) < self._most_held_out:
                self._held_out.append(Batch({name: array.copy() for name, array in batch.items()}))
            elif (size := len(batch["clicked"])) < left:
                left -= size
                yield batch
            else:
                yield Batch({name: array[: int(left)] for name, array in batch.items()})
                return

    def held_out(self) -> Iterator[Batch]:
        """The batches that `training` has set aside."""
        return iter(self._held_out)
