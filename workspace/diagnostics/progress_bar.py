"""A progress bar for a loop that turns out to be long. It appears only on a terminal."""

import itertools
import sys
import time
from collections.abc import Iterable, Iterator

QUIET_SECONDS = 2.0


def rounds(count: int | None, label: str) -> Iterable[int]:
    """Counts from 0 up to `count`, or without end."""
    numbers = itertools.count() if count is None else range(count)
    if (count is not None and count < 2) or not on_terminal():
        return numbers
    return _with_bar(iter(numbers), count, label)


def on_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # it is None, closed, or a script's own logger
        return False


def _with_bar(numbers: Iterator[int], count: int | None, label: str) -> Iterator[int]:
    due = time.monotonic() + QUIET_SECONDS
    for number in numbers:
        yield number
        if time.monotonic() >= due and number + 1 != count:
            from tqdm import tqdm

            with tqdm(numbers, label, count, leave=False, unit="run", initial=number + 1) as bar:
                yield from bar
