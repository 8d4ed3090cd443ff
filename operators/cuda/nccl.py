"""NCCL among the GPUs of one process. It takes raw addresses and checks nothing, so callers check first."""

import functools
import importlib
import sys
import threading
from collections.abc import Sequence
from typing import Any

from operators.core.errors import BadInput

DTYPES = ("int8", "uint8", "int32", "int64", "float16", "float32", "float64")
_one_at_a_time = threading.Lock()  # collectives that two threads interleave would wait for each other for ever


def binding() -> Any:
    try:
        nccl = importlib.import_module("cupy.cuda.nccl")
    except ImportError:
        nccl = None
    if not getattr(nccl, "available", False):
        raise BadInput("NCCL is not installed: pip install nvidia-nccl-cu12 or nvidia-nccl-cu13, to match CuPy")
    return nccl


@functools.cache
def _communicators(nccl: Any, gpus: tuple[int, ...]) -> list[Any]:
    return list(nccl.NcclCommunicator.initAll(list(gpus)))


def run(collective: str, sent: Sequence[Any], received: Sequence[Any], count: int, root: int | None = None) -> None:
    """Queues one of NcclCommunicator's methods. Rank i is the GPU of `sent[i]`, and reductions are sums."""
    nccl, cuda = binding(), sys.modules["cupy"].cuda
    settings = [getattr(nccl, f"NCCL_{sent[0].dtype.name.upper()}")]
    if "reduce" in collective.lower():
        settings.append(nccl.NCCL_SUM)
    if root is not None:
        settings.append(root)
    with _one_at_a_time:
        communicators = _communicators(nccl, tuple(array.device.id for array in sent))
        nccl.groupStart()
        try:
            for communicator, source, target in zip(communicators, sent, received):
                with source.device:
                    stream = cuda.get_current_stream().ptr
                    getattr(communicator, collective)(source.data.ptr, target.data.ptr, count, *settings, stream)
        finally:
            nccl.groupEnd()
