"""What the environment says of how this process was started, and of how long it should wait for the others."""

import math
import os
import sys

from operators.core.errors import BadInput

DEFAULT_TIMEOUT = 300.0  # seconds
HOW_TO_INSTALL = "pip install mpi4py mpich threadpoolctl"

_TIMEOUT = "NETBUILDER_MPI_TIMEOUT"
_RANKS = (
    "PMI_RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_ID",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
)
_MPI_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")

_chosen_timeout: float | None = None


def _number_from(names: tuple[str, ...]) -> int | None:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), None)


def _slurm_size() -> int:
    """It does not count under an mpiexec, which starts its own helpers as a step of Slurm's."""
    return _number_from(("SLURM_STEP_NUM_TASKS",)) or 1


def promised_size() -> int:
    return max(_number_from((name,)) or 1 for name in _MPI_SIZES) if _number_from(_MPI_SIZES) else _slurm_size()


def _promised_to_be_alone() -> bool:
    if promised_size() > 1 or _number_from(_RANKS):
        return False
    if _number_from(_RANKS) is None or _number_from(_MPI_SIZES):
        return True
    # A rank without a size: srun's PMIx names none, but nor may an mpiexec that runs inside a step of Slurm's.
    by_srun = "PMIX_RANK" in os.environ and os.environ.get("PMIX_NAMESPACE", "slurm").startswith("slurm")
    return by_srun and "SLURM_STEP_NUM_TASKS" in os.environ


def needs_mpi() -> bool:
    """False for plain `python` and for a launch of one task, which are worlds of one even without MPI."""
    return not _promised_to_be_alone() or "mpi4py.MPI" in sys.modules


def _as_seconds(value: str | float, source: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise BadInput(f"{source} is {value!r}, but must be a positive number of seconds")
    return seconds


def set_timeout(seconds: float | None) -> None:
    """How long a rank waits for the others before it ends the job. None returns to NETBUILDER_MPI_TIMEOUT, or 300."""
    global _chosen_timeout
    _chosen_timeout = None if seconds is None else _as_seconds(seconds, "the timeout")


def timeout() -> float:
    return _chosen_timeout or _as_seconds(os.environ.get(_TIMEOUT) or DEFAULT_TIMEOUT, _TIMEOUT)
