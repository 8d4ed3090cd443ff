"""Notices when other programs take the cores. A thread that loses its core in the middle of a task holds all the
others up, so the pool then uses only as many threads as it has been getting cores, and tries for more now and then.

Results do not depend on the number of threads, so the clock changes nothing but speed.
"""

_WINDOW = 0.06  # seconds of work from which the cores are counted
_FIRST_WAIT, _LONGEST_WAIT = 0.1, 3.0  # seconds
_SLACK = 1.1  # waking a thread takes some of its time


class Crowding:
    def __init__(self, threads: int) -> None:
        self._threads = self._active = threads
        self._passed = self._used = self._retry_at = 0.0
        self._wait = _FIRST_WAIT

    def threads_at(self, now: float) -> int:
        if self._active < self._threads and now >= self._retry_at:
            self._active, self._passed, self._used = self._threads, 0.0, 0.0
        return self._active

    def note(self, now: float, passed: float, used: float) -> None:
        """A run on several threads has taken `passed` seconds, and `used` seconds of all cores."""
        self._passed, self._used = self._passed + passed, self._used + used
        if self._passed >= _WINDOW:
            cores = max(1, int(self._used / self._passed * _SLACK + 0.25))
            self._passed = self._used = 0.0
            if cores < self._active:
                self._active, self._retry_at, self._wait = cores, now + self._wait, min(2 * self._wait, _LONGEST_WAIT)
            elif self._active == self._threads:
                self._wait = max(self._wait / 2, _FIRST_WAIT)
