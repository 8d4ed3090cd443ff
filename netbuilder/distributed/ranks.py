"""Where this process stands in its job. Plain `python` is rank 0 of 1, and needs no MPI."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from operators.core.types import Array
from operators.mpi.job import current_job
from operators.mpi.launch import set_timeout as set_timeout
from operators.mpi.packing import Parcel
from operators.mpi.staging import outgoing

SCRIPT_CHANNEL = "the script's own collectives"


def rank() -> int:
    return current_job().rank


def size() -> int:
    return current_job().size


def local_rank() -> int:
    """This rank's number among those on its machine: the GPU for it to take."""
    return current_job().local_rank


def rendezvous() -> dict[str, Any]:
    """What `data_parallel_model.Parallelize` needs in order to train on all the ranks."""
    return {"kv_handler": None, "shard_id": rank(), "num_shards": size(), "engine": "MPI", "exit_nets": None}


def gather(values: ArrayLike) -> list[Array]:
    """Every rank's numbers, such as its loss or its predictions, on every rank. All ranks must call it."""
    parcel = Parcel([outgoing(np.asarray(values))])
    gathered = current_job().channel(SCRIPT_CHANNEL).allgather("distributed.gather", "distributed.gather", parcel)
    return [array for (array,), _ in gathered]
