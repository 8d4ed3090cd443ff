"""How many threads a compiled net uses."""

import functools
import math
import os
from pathlib import Path

_chosen: int | None = None


def set_count(count: int | None) -> None:
    """None returns to the default."""
    global _chosen
    _chosen = count


def chosen() -> int | None:
    return _chosen


def _from_environment(*names: str) -> int | None:
    values = (os.environ.get(name, "").partition(",")[0].strip() for name in names)
    return next((int(value) for value in values if value.isdigit() and int(value) > 0), None)


@functools.cache
def _quota(root: Path = Path("/sys/fs/cgroup")) -> float:
    """The cores' worth of time that a container may use."""
    for names in ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):  # versions 2 and 1 of cgroups
        try:
            allowed, period = map(int, " ".join((root / name).read_text() for name in names).split())
        except (OSError, ValueError):
            continue
        if allowed > 0 < period:
            return math.ceil(allowed / period)
    return math.inf


def count() -> int:
    """The chosen number, or OMP_NUM_THREADS, or this process's share of the cores that it may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ranks = _from_environment("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE") or 1
    share = max(1, min(cores, int(min(os.cpu_count() or 1, _quota())) // ranks))
    return _chosen or _from_environment("OMP_NUM_THREADS") or share
