"""Runs a table of launches without the GIL, on the calling thread and on any workers that turn up.

A task is one part of a chain of launches. Tasks come in stages, with a hand for each thread, and a thread that has done
its own takes other threads'. So the caller waits only for tasks that have been started, never for a sleeping worker.
"""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np

from workspace.compiler.cpu.host import IS_X86
from workspace.compiler.cpu.llvm import (
    Pointer,
    Value,
    Variable,
    as_long_as,
    call,
    constant,
    external,
    loop,
    select,
    when,
)

# A schedule's first words. `HANDS` leads to where each thread's tasks of each stage start, and a task is the address
# of a chain and a part. A chain is its parts, its grains and its launches' count, and then three words for each launch:
# its kernel, its words, and its items in a grain.
# The stages run `ROUNDS` times. `MOVES` leads to pairs of an address and what is added there after each round.
TASKS, HANDS, STAGES, DEALT_FOR, REFUSED, ROUNDS, MOVES, MOVE_COUNT = range(8)
# The words that a pool's threads share. Each group that is written while they run has a cache line to itself.
THREADS, YIELD_FUNCTION, STOP, RUNNING, WANTED, SHARED_TASKS, DONE, TICKETS = 0, 1, 2, 8, 9, 10, 16, 24
LINE_WORDS = 8

_IDLE_SPINS = 30_000  # about a millisecond, which outlasts the Python between two steps
_SPINS_PER_YIELD = 512
_FLUSH_TO_ZERO = 0x8000  # denormal numbers are a hundred times slower
_LOW = 0xFFFFFFFF


@contextlib.contextmanager
def _without_denormals() -> Iterator[None]:
    mode = Variable(constant(0, np.int32))
    if IS_X86:
        external("llvm.x86.sse.stmxcsr", None, mode.place)
        mode.value = (before := mode.value) | _FLUSH_TO_ZERO
        external("llvm.x86.sse.ldmxcsr", None, mode.place)
    yield
    if IS_X86:
        mode.value = before
        external("llvm.x86.sse.ldmxcsr", None, mode.place)


def _wait(pool: Pointer, spins: Value) -> None:
    if IS_X86:
        external("llvm.x86.sse2.pause", None)
    with when((spins % _SPINS_PER_YIELD == 0) & (pool[YIELD_FUNCTION] != 0)):
        call(pool[YIELD_FUNCTION])


def _do(task: Pointer, scratch: Value) -> None:
    chain, part = Pointer.at(task[0]), task[1]
    first, last = chain[1] * part // chain[0], chain[1] * (part + 1) // chain[0]
    with when(first < last):
        for at in loop(3, 3 + 3 * chain[2], 3):
            call(chain[at], chain[at + 1], first * chain[at + 2], last * chain[at + 2], scratch)


def _remains(ticket: Value) -> Value:
    return ticket & _LOW < ticket >> 32


def _has_tickets(slot: Pointer) -> Value:
    return _remains(slot.load_atomic())


def _take_tasks(pool: Pointer, thread: Value | int, scratch: Value) -> Value:
    """A ticket is (end << 32 | next). A stage cannot end while a task is out, so tasks are read after taking one."""
    done = Variable(0)
    for neighbour in loop(thread, thread + pool[THREADS]):
        slot = pool + TICKETS + neighbour % pool[THREADS] * LINE_WORDS
        with as_long_as(functools.partial(_has_tickets, slot)), when(_remains(ticket := slot.add_atomic(1))):
            _do(Pointer.at((pool + SHARED_TASKS).load_atomic()) + 2 * (ticket & _LOW), scratch)
            done.value += 1
    with when(done.value > 0):
        (pool + DONE).add_atomic(done.value)
    return done.value > 0


def _move_on(own: Pointer) -> None:
    for at in loop(0, 2 * own[MOVE_COUNT], 2):
        move = Pointer.at(own[MOVES]) + at
        Pointer.at(move[0])[0] += move[1]


def replay(schedule: Value, shared: Value, scratch: Value) -> Value:
    """It stops after a stage in which a check has refused, and returns that check's code."""
    own, pool, stage = Pointer.at(schedule), Pointer.at(shared), Variable(0)
    rounds = Variable(select(own[STAGES] > 0, own[ROUNDS], 0))
    threads, refusal = own[DEALT_FOR], Pointer.at(own[REFUSED])
    is_dealt_for_us = (threads == pool[THREADS]) & (threads > 1)
    refusal.store_atomic(0)
    with when(is_dealt_for_us):
        (pool + SHARED_TASKS).store_atomic(own[TASKS])
    with _without_denormals(), as_long_as(lambda: (rounds.value > 0) & (refusal.load_atomic() == 0)):
        starts = Pointer.at(own[HANDS]) + stage.value * threads
        with when(is_shared := is_dealt_for_us & (starts[1] < starts[threads])):
            (pool + DONE).store_atomic(0)
            for others in loop(0, threads):
                t = threads - 1 - others
                (pool + TICKETS + t * LINE_WORDS).store_atomic(starts[t + 1] << 32 | starts[t])
            _take_tasks(pool, 0, scratch)
            spins = Variable(0)
            with as_long_as(lambda: (pool + DONE).load_atomic() < starts[threads] - starts[0]):
                spins.value += 1
                _wait(pool, spins.value)
        with when(~is_shared):
            for i in loop(starts[0], starts[threads]):
                _do(Pointer.at(own[TASKS]) + 2 * i, scratch)
        stage.value += 1
        with when(stage.value == own[STAGES]):
            _move_on(own)
            stage.value = 0
            rounds.value -= 1
    return refusal.load_atomic()


def assist(shared: Value, thread: Value, scratch: Value) -> None:
    """A worker's loop. It returns when there has been nothing to do for a while, but never during a replay."""
    pool, spins = Pointer.at(shared), Variable(0)

    def goes_on() -> Value:
        is_wanted = ((pool + WANTED).load_atomic() > thread) & ((pool + STOP).load_atomic() == 0)
        return is_wanted & ((spins.value < _IDLE_SPINS) | ((pool + RUNNING).load_atomic() != 0))

    with _without_denormals(), as_long_as(goes_on):
        spins.value += 1
        with when(_take_tasks(pool, thread, scratch)):
            spins.value = 0
        _wait(pool, spins.value + 1)
