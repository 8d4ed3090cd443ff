"""Waiting with a deadline, and finding out who is to blame when it passes.

The rank whose time runs out asks the others where they wait, on a communicator that serves nothing else.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from operators.mpi import launch

_SPIN = 2e-3  # seconds of polling before the first sleep
_BUSY_POLL = 2e-4  # seconds of CPU time
_NAP_SHARE, _LONGEST_NAP = 1 / 32, 0.02  # a nap is this share of the idle time, so it adds little to it
_QUIET = 0.05  # seconds of waiting before questions are answered
_TIME_TO_ANSWER = 2.0  # seconds
_MOST_NAMED = 8
_QUESTION = None


def name_ranks(ranks: Sequence[int]) -> str:
    listed = ", ".join(map(str, ranks[:_MOST_NAMED]))
    if len(ranks) > _MOST_NAMED:
        listed += f" and {len(ranks) - _MOST_NAMED} more"
    return f"ranks {listed}" if len(ranks) > 1 else f"rank {listed}"


class _Pace:
    """Polls ever more slowly while nothing happens, so that a waiting rank leaves its core to the others."""

    def __init__(self) -> None:
        self._idle_since = time.monotonic()

    def poll(self, done: Callable[[], object]) -> bool:
        before = time.thread_time()
        if done():
            return True
        if time.thread_time() - before > _BUSY_POLL:  # MPI moves a large message piece by piece, within the polls
            self._idle_since = time.monotonic()
        elif (idle := time.monotonic() - self._idle_since) < _SPIN:
            os.sched_yield()
        else:
            time.sleep(min(idle * _NAP_SHARE, _LONGEST_NAP))
        return False


class Watch:
    def __init__(self, mpi: Any, comm: Any, abort: Callable[[str], NoReturn]) -> None:
        self.mpi, self._comm, self.abort = mpi, comm, abort
        self._answers: dict[int, str] = {}
        self._unsent: list[Any] = []
        self._reading = threading.Lock()

    def until(self, done: Callable[[], object], what: str, timeout: float | None = None) -> None:
        """Polls `done`. The job ends if time runs out, because MPI cannot withdraw a collective."""
        began, limit, pace = time.monotonic(), None, _Pace()
        while not pace.poll(done):
            if (waited := time.monotonic() - began) < _QUIET:
                continue
            self._converse(f"waits in {what}")
            if waited > (limit := limit or timeout or launch.timeout()) and not done():
                self.abort(self._inquiry(what, limit))

    def linger(self, done: Callable[[], object]) -> None:
        """Waits at the program's end, without a deadline: another rank may have work of its own to finish."""
        while not done():
            self._converse("has exited")
            time.sleep(_LONGEST_NAP / 4)

    def _converse(self, own_answer: str) -> None:
        status = self.mpi.Status()
        with self._reading:
            while message := self._comm.improbe(status=status):
                if (heard := message.recv()) is _QUESTION:
                    self._unsent.append(self._comm.isend(own_answer, status.source))
                else:
                    self._answers[status.source] = heard

    def _inquiry(self, what: str, limit: float) -> str:
        others = [rank for rank in range(self._comm.size) if rank != self._comm.rank]
        self._unsent += [self._comm.isend(_QUESTION, rank) for rank in others]
        own_answer, end = f"waits in {what}", time.monotonic() + _TIME_TO_ANSWER
        while (silent := [rank for rank in others if rank not in self._answers]) and time.monotonic() < end:
            time.sleep(_LONGEST_NAP)
            self._converse(own_answer)
        lines = [f"rank {self._comm.rank} has waited {limit:g} s in {what}."]
        if silent:
            lines.append(f"No answer from {name_ranks(silent)}: stalled, busy elsewhere, or cut off from the network.")
        elsewhere = [f"Rank {rank} {told}." for rank, told in sorted(self._answers.items()) if told != own_answer]
        return "\n  ".join([*lines, *elsewhere[:_MOST_NAMED], "To wait longer, set NETBUILDER_MPI_TIMEOUT."])
