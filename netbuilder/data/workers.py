"""Work done ahead of its use, in threads, and only so far ahead."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from operators.core import threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4  # more only wait for the GIL


def mapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[tuple[Item, Future[Result]], None, None]:
    """Each item in order, with its result to come. A failure to get an item comes after the items before it."""
    count, pending = min(threads.count(), _MOST_THREADS), deque[tuple[Item, Future[Result]]]()
    pool = ThreadPoolExecutor(count, "netbuilder-decode")
    try:
        try:
            for item in items:
                pending.append((item, pool.submit(work, item)))
                if len(pending) > 2 * count:
                    yield pending.popleft()
        except Exception:
            yield from pending
            raise
        yield from pending
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_background(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The next item is made while this one is used."""
    pool = ThreadPoolExecutor(1, "netbuilder-read")
    try:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # `items` closes itself once its last step has let go of it
