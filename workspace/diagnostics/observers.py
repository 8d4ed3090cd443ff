"""What `net.AddObserver` attaches to a created net."""

from operators.core.errors import NetError


class TimeObserver:
    """Times the runs that follow. Times are in milliseconds."""

    def __init__(self, operators: int) -> None:
        self._operators, self._runs, self._seconds = operators, 0, 0.0

    def note(self, runs: int, seconds: float) -> None:
        self._runs += runs
        self._seconds += seconds

    def average_time(self) -> float:
        if not self._runs:
            raise NetError("the net has not run since the observer was added")
        return self._seconds * 1e3 / self._runs

    def average_time_children(self) -> float:
        """An operator's share of a run, on average."""
        return self.average_time() / max(self._operators, 1)
