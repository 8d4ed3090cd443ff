"""Bounded queues that carry records, each a few blobs, from one thread to another."""

import math
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from operators import Context, Floats, operator
from operators.core.arrays import describe, is_array
from operators.core.checks import require
from operators.core.gradient import no_gradient
from operators.core.interruptions import freed_at_fork
from operators.runtime.cancellation import wait_until
from operators.runtime.handles import ON_HOST, expect, kept

Record = tuple[Any, ...]


class BlobsQueue:
    def __init__(self, capacity: int, width: int) -> None:
        self.width = width
        self.closed = False
        self._capacity = capacity
        self._records: deque[Record] = deque()
        self._changed = threading.Condition(freed_at_fork(threading.RLock()))

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def put(self, record: Record) -> bool:
        """Waits for room. False if the queue is closed and has none."""
        with self._changed:
            wait_until(lambda: self.closed or len(self._records) < self._capacity, self._changed)
            if len(self._records) >= self._capacity:
                return False
            self._records.append(record)
            self._changed.notify_all()
            return True

    def take(self, count: int = 1, seconds: float = math.inf) -> list[Record]:
        """Waits for `count` records. There are fewer if the queue is closed, or the time runs out."""
        taken: list[Record] = []
        with self._changed:
            try:
                while len(taken) < count:
                    wait_until(lambda: self.closed or self._records, self._changed, seconds)
                    if not self._records:
                        break
                    taken.append(self._records.popleft())
                    self._changed.notify_all()
            except BaseException:
                self._records.extendleft(reversed(taken))  # an interrupted wait loses nothing
                raise
        return taken


def _queue(value: object, width: int) -> BlobsQueue:
    queue = expect(value, BlobsQueue, "CreateBlobsQueue")
    require(queue.width == width, f"has {queue.width} blobs in a record, but the operator has {width}", queue)
    return queue


def _put(queue: object, values: Sequence[Any], context: Context) -> bool:
    for name, value in zip(context.inputs[1:], values):
        require(value is not None, f"'{name}' is empty: feed it, or run the net that makes it")
    return _queue(queue, len(values)).put(tuple(map(kept, values)))


def _after_the_queue(input: int, output: int) -> bool:
    return input == output + 1


@operator("CreateBlobsQueue", ignores=("enforce_unique_name", "field_names"), **ON_HOST)
def create_blobs_queue(*, capacity: int = 1, num_blobs: int = 1) -> BlobsQueue:
    """Makes a queue of up to `capacity` records, each of `num_blobs` blobs."""
    require(
        min(capacity, num_blobs) > 0, f"capacity and num_blobs are {capacity} and {num_blobs}, but must be positive"
    )
    return BlobsQueue(capacity, num_blobs)


@operator("CloseBlobsQueue", outputs=0, **ON_HOST)
def close_blobs_queue(queue: object) -> None:
    """Ends all waiting on a queue. The records in it can still be taken."""
    expect(queue, BlobsQueue, "CreateBlobsQueue").close()


@operator("EnqueueBlobs", outputs="fields?...", in_place=_after_the_queue, **ON_HOST)
def enqueue_blobs(queue: object, *values: object, context: Context) -> Record:
    """Waits for room in a queue, and adds a copy of the other inputs. Fails if the queue is closed and full."""
    require(_put(queue, values, context), "is closed and full", queue)
    return (None,) * len(values)


@operator("SafeEnqueueBlobs", outputs="fields?... is_closed", in_place=_after_the_queue, **ON_HOST)
def safe_enqueue_blobs(queue: object, *values: object, context: Context) -> Record:
    """As EnqueueBlobs, but the last output says whether the queue was closed and full."""
    return *(None,) * (len(context.outputs) - 1), np.array(not _put(queue, values, context))


@operator("DequeueBlobs", gradient_maker=no_gradient, outputs="fields...", **ON_HOST)
def dequeue_blobs(queue: object, *, context: Context, timeout_secs: float = 0.0) -> Record:
    """Waits for a queue's oldest record. Fails if the queue is closed and empty, or after a positive timeout."""
    checked = _queue(queue, len(context.outputs))
    taken = checked.take(seconds=timeout_secs if timeout_secs > 0 else math.inf)
    require(taken, "is closed and empty" if checked.closed else f"stayed empty for {timeout_secs:g} s", queue)
    return taken[0]


def _joined(column: Sequence[Any]) -> Any:
    for value in column:
        require(is_array(value) and value.ndim > 0, f"a record holds {describe(value)}, which has no rows to join")
    return np.concatenate(column)


def _with_status(taken: Sequence[Record], width: int, join: bool = False) -> Record:
    if not taken:
        return *(None,) * width, np.array(True)
    return *(map(_joined, zip(*taken)) if join else taken[0]), np.array(False)


@operator("SafeDequeueBlobs", gradient_maker=no_gradient, outputs="fields... is_closed", **ON_HOST)
def safe_dequeue_blobs(queue: object, *, context: Context, num_records: int = 1) -> Record:
    """Takes up to `num_records` records and joins their rows. The last output says if the queue is closed and empty."""
    require(num_records > 0, f"num_records is {num_records}, but must be positive")
    width = len(context.outputs) - 1
    return _with_status(_queue(queue, width).take(num_records), width, join=num_records > 1)


@operator("WeightedSampleDequeueBlobs", gradient_maker=no_gradient, outputs="fields... is_closed", **ON_HOST)
def weighted_sample_dequeue_blobs(
    first: object, *rest: object, context: Context, weights: Floats = (), table_idx_blob: int = -1
) -> Record:
    """SafeDequeueBlobs from a queue chosen at random. The output at `table_idx_blob` is replaced by its number."""
    width = len(context.outputs) - 1
    queues = [_queue(queue, width) for queue in (first, *rest)]
    chances = np.array(weights or [1.0] * len(queues))
    require(len(chances) == len(queues), f"there are {len(chances)} weights for {len(queues)} queues")
    require(chances.min() >= 0 and chances.sum() > 0, "the weights cannot be negative, or all zero")
    require(table_idx_blob < width, f"table_idx_blob is {table_idx_blob}, but a record has {width} blobs")
    chosen = context.random.choice(len(queues), p=chances / chances.sum())
    results = list(_with_status(queues[chosen].take(), width))
    if table_idx_blob >= 0:
        results[table_idx_blob] = np.array([chosen], np.int32)
    return tuple(results)
