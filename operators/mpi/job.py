"""This process's place in the job: starting MPI, taking a share of the cores, and ending the job on an exception."""

import atexit
import contextlib
import faulthandler
import importlib
import os
import socket
import sys
import threading
import time
from types import TracebackType
from typing import Any, NoReturn

from operators.core import threads
from operators.core.arrays import ALIGNMENT
from operators.core.errors import BadInput
from operators.mpi import launch
from operators.mpi.channel import Channel
from operators.mpi.watch import Watch

_LONGEST_START = 86_400.0  # seconds; faulthandler refuses an endless wait


class Job:
    """A job of one rank, which needs no MPI."""

    def __init__(self) -> None:
        self.rank, self.size, self.local_rank, self.local_size = 0, 1, 0, 1

    def channel(self, name: str) -> Channel:
        """All ranks ask for their channels in the same order. One name always gives the same channel."""
        return Channel()


class _MpiJob(Job):
    def __init__(self, mpi: Any) -> None:
        comm = mpi.COMM_WORLD
        self.rank, self.size = comm.rank, comm.size
        self._mpi, self._pid = mpi, os.getpid()
        self._watch = Watch(mpi, comm.Dup(), self._abort)
        self._block = mpi.BYTE.Create_contiguous(ALIGNMENT).Commit()
        self._first = Channel(self._watch, comm.Dup(), self._block)
        self._channels: dict[str, Channel] = {}
        self._opening = threading.Lock()
        self._share_cores(comm)
        self._usual_hook, sys.excepthook = sys.excepthook, self._on_exception
        atexit.register(self._leave)  # mpi4py finalizes MPI after this

    def channel(self, name: str) -> Channel:
        with self._opening:
            if name not in self._channels:
                self._channels[name] = self._first.duplicate(f"CreateCommonWorld() -> {name}")
            return self._channels[name]

    def _share_cores(self, comm: Any) -> None:
        host = socket.gethostname()
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
        local = {rank: theirs for rank, (where, theirs) in enumerate(comm.allgather((host, cores))) if where == host}
        self.local_rank, self.local_size = list(local).index(self.rank), len(local)
        if "OMP_NUM_THREADS" in os.environ:
            return
        share = max(1, len(cores) // sum(bool(cores & theirs) for theirs in local.values()))
        threads.set_count(threads.chosen() or share)
        with contextlib.suppress(ImportError):  # it comes with the extra, but MPI may have come another way
            importlib.import_module("threadpoolctl").threadpool_limits(threads.count(), "blas")

    def _on_exception(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        self._usual_hook(kind, error, trace)
        if os.getpid() == self._pid:
            self._abort(f"rank {self.rank} of {self.size} has raised {kind.__name__}.")

    def _abort(self, message: str) -> NoReturn:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os.write(2, f"netbuilder: {message}\n".encode(errors="backslashreplace"))
        time.sleep(0.2)  # the launcher drops output that it has not yet passed on
        self._mpi.COMM_WORLD.Abort(1)
        os._exit(1)

    def _leave(self) -> None:
        if os.getpid() == self._pid and not self._mpi.Is_finalized():
            farewells = [channel.leave() for channel in (self._first, *self._channels.values())]
            self._watch.linger(lambda: self._mpi.Request.Testall(farewells))
            self._block.Free()


def _wait_for_every_rank_to_start_mpi() -> Any:
    """MPI_Init holds the GIL, so only faulthandler's thread can keep the deadline. Its report names this function."""
    faulthandler.dump_traceback_later(min(launch.timeout(), _LONGEST_START), exit=True, file=2)
    try:
        return importlib.import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:  # mpi4py raises the second when it finds no MPI library
        cause = str(error).strip().partition("\n")[0]
        raise BadInput(f"several ranks need MPI ({cause}): {launch.HOW_TO_INSTALL}") from None
    finally:
        faulthandler.cancel_dump_traceback_later()


def _check(mpi: Any) -> None:
    if mpi.COMM_WORLD.size == 1 < launch.promised_size():
        raise BadInput(
            f"{launch.promised_size()} ranks were launched, but MPI sees only one: the launcher does not belong to "
            f"the library that mpi4py loaded ({mpi.get_vendor()[0]}). Use that library's own mpiexec, or srun --mpi"
        )
    if mpi.COMM_WORLD.size > 1 and mpi.Query_thread() < mpi.THREAD_MULTIPLE:
        raise BadInput("MPI was started without MPI_THREAD_MULTIPLE, which netbuilder needs")


def _start() -> Job:
    if not launch.needs_mpi():
        return Job()
    _check(mpi := _wait_for_every_rank_to_start_mpi())
    return _MpiJob(mpi) if mpi.COMM_WORLD.size > 1 else Job()


_starting = threading.Lock()
_job: Job | None = None


def current_job() -> Job:
    """The first call starts MPI, and waits for every rank to do so."""
    global _job
    with _starting:
        _job = _job or _start()
        return _job
