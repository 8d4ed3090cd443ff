#!/usr/bin/env python3
"""Calculates, and does not measure, how each way of sharing dlrm-paper's tables would scale.

There is one rank on each machine, each with a whole batch, and ids are spread evenly over a table's rows. The network
has no latency or contention, and nothing overlaps. Efficiency is one machine's time for a batch over a rank's.
"""

import argparse
from typing import NamedTuple

WEIGHTS, BATCH, TABLES, LONGEST_BAG, WIDTH = 2_499_137, 2048, 8, 100, 64
BAG_SIZES = range(1, LONGEST_BAG + 1)  # equally likely
BAG, BAGS, ROW_BYTES = sum(BAG_SIZES) / LONGEST_BAG, BATCH * TABLES, WIDTH * 4
PASSES = 3  # a row is read for its look-up, and read and written for its update


class Step(NamedTuple):
    """What the busiest rank does for the tables."""

    received: float  # bytes
    rows: float  # read or written


def pieces_in_bag(ranks: int) -> float:
    """How many ranks a bag's ids touch, on average."""
    return sum(ranks * (1 - (1 - 1 / ranks) ** size) for size in BAG_SIZES) / LONGEST_BAG


def schemes(ranks: int) -> dict[str, Step]:
    remote, load, pieces = (ranks - 1) / ranks, max(1, ranks / TABLES), pieces_in_bag(ranks)
    ids, rows = BAGS * (BAG * 8 + 4), BAGS * BAG
    # Ids within a block take four bytes. A piece is written and read on its way out, and so is its gradient.
    by_rows = Step(remote * BAGS * (BAG * 4 + pieces * (4 + 2 * ROW_BYTES)), PASSES * rows + 4 * BAGS * pieces)
    return {
        "Split by rows": by_rows,
        "Each table on one rank": Step(remote * load * (ids + 2 * BAGS * ROW_BYTES), PASSES * load * rows),
        "Replicated tables": Step((ranks - 1) * (ids + BAGS * ROW_BYTES), (1 + 2 * ranks) * rows),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, nargs="+", default=[8, 64, 512])
    parser.add_argument("--flops", type=float, default=1e12, help="a machine's operations a second")
    parser.add_argument("--memory", type=float, default=50e9, help="bytes a second, on scattered rows")
    parser.add_argument("--network", type=float, default=12.5e9, help="bytes a second, into one machine")
    options = parser.parse_args()
    dense = 6 * WEIGHTS * BATCH / options.flops  # two operations a weight forward, and four backward
    alone = dense + PASSES * BAGS * BAG * ROW_BYTES / options.memory
    cells: dict[str, list[str]] = {}
    for ranks in options.ranks:
        allreduce = 2 * 4 * WEIGHTS * (ranks - 1) / ranks
        for scheme, step in schemes(ranks).items():
            received = allreduce + step.received
            seconds = dense + step.rows * ROW_BYTES / options.memory + received / options.network
            cells.setdefault(scheme, []).append(f"{received / 1e6:,.0f} MB, {alone / seconds:.0%}")
    print("| Bytes a step, and efficiency |", " | ".join(f"{ranks} ranks" for ranks in options.ranks), "|")
    print("|---" * (len(options.ranks) + 1) + "|")
    for scheme, row in cells.items():
        print(f"| {scheme} |", " | ".join(row), "|")


if __name__ == "__main__":
    main()
