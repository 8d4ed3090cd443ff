"""The GPUs that this process can use."""

from typing import Any

import numpy as np

from operators.core.errors import BadInput
from operators.core.types import Array
from operators.cuda.runtime import count_devices, cupy_for
from operators.proto import caffe2_pb2

GpuDeviceType: int = caffe2_pb2.CUDA


def NumGpuDevices() -> int:
    """0 without CuPy, a driver or a card. Using a GPU then raises an error that says which is missing."""
    try:
        return count_devices()
    except BadInput:
        return 0


def GetCUDAVersion() -> int:
    """The runtime's version as 1000 * major + 10 * minor, or 0 without a GPU."""
    return cupy_for(0).cuda.runtime.runtimeGetVersion() if NumGpuDevices() else 0


def GetCuDNNVersion() -> int:
    """0, as in a Caffe2 that was built without it: no operator uses cuDNN."""
    return 0


def GetDeviceProperties(gpu: int) -> dict[str, Any]:
    """CUDA's description of a GPU: `name`, `major`, `minor`, `totalGlobalMem` and more."""
    properties = cupy_for(gpu).cuda.runtime.getDeviceProperties(gpu)
    return {**properties, "name": properties["name"].decode()}


def GetGpuPeerAccessPattern() -> Array:
    """At [i, j], whether GPU i can read the memory of GPU j."""
    gpus = range(NumGpuDevices())
    return np.array([[i == j or cupy_for(i).cuda.runtime.deviceCanAccessPeer(i, j) for j in gpus] for i in gpus], bool)


def build_flag(module: str, name: str) -> bool:
    """Serves as a module's `__getattr__`, because finding out about GPUs imports CuPy."""
    if name in ("has_gpu_support", "has_cuda_support"):
        return NumGpuDevices() > 0
    raise AttributeError(f"module '{module}' has no attribute '{name}'")
