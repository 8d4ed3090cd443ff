"""Writes a made-up log of a shop's searches. People click on goods whose tags match their query and their taste."""

import csv
from itertools import compress
from pathlib import Path

import numpy as np

COLUMNS = ["clicked", "user", "city", "query", "tags", "discount", "rating"]
CITIES = ["Zürich", "São Paulo", "Osaka", "Lagos", "Oslo", ""]
GOODS = ["shoes", "tea", "lamps", "books", "bikes", "plants", "hats", "games"]
QUALITIES = ["red", "cheap", "large", "new", "wooden", "rare", "warm", "plain", "light", "fair-trade"]


def write(folder: Path, rows: int) -> tuple[Path, Path]:
    """A file to train on, and a fifth as many rows to hold out."""
    random, paths = np.random.default_rng(0), (folder / "training.csv", folder / "held_out.csv")
    tastes, appeal = random.normal(0, 0.7, 1 + rows // 100), random.normal(0, 0.5, len(QUALITIES))
    for path, count in zip(paths, (rows, max(rows // 5, 1))):
        users, cities = random.integers(len(tastes), size=count), random.choice(CITIES, count)
        sought, other = random.choice(GOODS, (2, count))
        shown = np.where(random.random(count) < 0.4, sought, other)
        asked, tagged = random.random((2, count, len(QUALITIES))) < 0.15
        discounts, ratings = random.random((2, count)).round(2)
        logits = 2 * (sought == shown) + (asked & tagged).sum(axis=1) + tagged @ appeal + tastes[users] + discounts - 3
        clicks = (random.logistic(size=count) < logits).astype(int)
        queries = (" ".join([*compress(QUALITIES, has), str(good)]) for has, good in zip(asked.tolist(), sought))
        tags = ("|".join([str(good), *compress(QUALITIES, has)]) for has, good in zip(tagged.tolist(), shown))
        names, known_ratings = (
            (f"user-{user}" for user in users),
            (rating if rating > 0.2 else "" for rating in ratings),
        )
        with open(path, "w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(COLUMNS)
            writer.writerows(zip(clicks, names, cities, queries, tags, discounts, known_ratings))
    return paths
