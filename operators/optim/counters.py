"""Counts of steps, and of the uses of a table's rows. Step counters stay on the host, where schedules read them."""

import math
from contextlib import AbstractContextManager, ExitStack

import numpy as np

from operators import AnyReal, Array, BadInput, Context, Index, operator
from operators.core.arrays import describe, namespace, placeholder
from operators.core.checks import check_indices, check_size, require
from operators.core.gradient import no_gradient
from operators.core.primitives import scatter_add
from operators.core.stand_ins import primitive


@primitive
def count_in(counter: Array, least: int = 0) -> int:
    if not (isinstance(counter, np.ndarray) and counter.dtype in (np.int64, np.int32) and counter.size == 1):
        raise BadInput(f"is {describe(counter)}, but a counter is one int64 or int32 on the host", counter)
    count: int = counter.item()
    if count < 0:
        raise BadInput(f"holds {count}, but a counter cannot be negative", counter)
    require(count >= least, f"holds {count}, but steps are counted from {least} here", counter)
    return count


def increment(counter: Array) -> None:
    """The compiler replaces this with an atomic instruction, once its kernels count too."""
    counter += 1


@primitive
def advance(counter: Array, *mutexes: object) -> Array:
    with ExitStack() as held:
        for mutex in mutexes:
            if not isinstance(mutex, AbstractContextManager):
                raise BadInput(f"is {describe(mutex)}, but must be a mutex from CreateMutex", mutex)
            held.enter_context(mutex)
        require(count_in(counter) < np.iinfo(counter.dtype).max, "is about to overflow", counter)
        if counter.dtype == np.int64:
            increment(counter)
        else:  # no compiled kernel counts in an int32, and the atomic instruction is wider than it
            counter += 1
    return counter


def _counter_shape(*inputs: Array, **_: object) -> Array:
    return inputs[-1] if inputs else placeholder((1,), np.int64)


@operator(
    "Iter", remembers=True, updates=[(0, 0)], shape=_counter_shape, host_inputs=[0], host_outputs=[0], host_only=True
)
def iterate(counter: Index | None = None, *, context: Context) -> Array:
    """Adds 1 to a counter. With no input it counts in its output, from 0."""
    if counter is None:
        counter = context.previous(0)
    return advance(np.zeros(1, np.int64) if counter is None else counter)


@operator(
    "AtomicIter",
    gradient_maker=no_gradient,
    updates=[(1, 0)],
    shape=_counter_shape,
    host_inputs=[0, 1],
    host_outputs=[0],
    host_only=True,
)
def iterate_atomically(mutex: object, counter: Index) -> Array:
    """Adds 1 to a counter while holding a mutex, so that threads can share it."""
    return advance(counter, mutex)


@operator(
    "RowWiseCounter",
    outputs="last_seen counts",
    updates=[(0, 0), (1, 1)],
    host_inputs=[3],
    shape=lambda last_seen, counts, *_, **__: (last_seen, counts),
)
def count_rows(
    last_seen: Index, counts: AnyReal, indices: Index, counter: Index, *, counter_halflife: int = -1
) -> tuple[Array, Array]:
    """How often each row has been named, with old sightings halving every `counter_halflife` steps."""
    check_size(counts, last_seen.size)
    step = count_in(counter)
    if counter_halflife > 0:
        check_indices(indices, counts.size)
        ids, steps, totals = indices.ravel(), last_seen.reshape(-1), counts.reshape(-1)
        totals[ids] *= np.exp(np.maximum(step - steps[ids], 0) * (-math.log(2) / counter_halflife)).astype(totals.dtype)
        steps[ids] = np.maximum(steps[ids], step)
        scatter_add(totals, ids, namespace(totals).ones(ids.size, totals.dtype))
    return last_seen, counts
