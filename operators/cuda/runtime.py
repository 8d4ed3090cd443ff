"""Finding CuPy and its devices, and moving arrays among them in the right order.

All work goes to each device's current stream, so only a copy between two devices needs events.
"""

import functools
import importlib
import sys
from typing import Any

import numpy as np

from operators.core.arrays import on_device, to_host
from operators.core.errors import BadInput

_PAGEABLE = 0  # cudaMemoryTypeUnregistered
_HOW_TO_INSTALL = "pip install 'cupy-cuda12x[ctk]==14.*' or 'cupy-cuda13x[ctk]==14.*', whichever CUDA nvidia-smi shows"
_OLDEST_CARDS = {12: 70, 13: 75}  # by NVRTC's version: our kernels need 7.0, and CUDA 13 has dropped it


def _import_cupy() -> Any:
    try:
        return sys.modules.get("cupy") or importlib.import_module("cupy")
    except ImportError as error:
        if error.name == "cupy":
            raise BadInput(f"GPUs need CuPy, which is not installed: {_HOW_TO_INSTALL}") from None
        raise BadInput(f"CuPy is installed, but cannot be imported: {str(error).strip()}") from None


def count_devices() -> int:
    """At least 1, or else an error that says what is missing."""
    cupy = _import_cupy()
    try:
        count: int = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        if "cudaErrorNoDevice" not in str(error):
            raise BadInput(
                f"CuPy found no usable NVIDIA driver: install one that supports CuPy's version of CUDA ({error})"
            ) from None
        count = 0
    if count == 0:
        raise BadInput("the NVIDIA driver found no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES")
    return count


@functools.cache
def _check_usable(cupy: Any, gpu: int) -> None:
    try:
        version, _ = cupy.cuda.nvrtc.getVersion()
        cupy.cuda.cublas  # noqa: B018  CuPy loads the library now
    except (ImportError, OSError, RuntimeError) as error:
        problem = str(error).strip().partition("\n")[0]
        raise BadInput(f"CuPy cannot load NVRTC or cuBLAS ({problem}): {_HOW_TO_INSTALL}") from None
    found, oldest = int(cupy.cuda.Device(gpu).compute_capability), _OLDEST_CARDS[12 if version < 13 else 13]
    if found < oldest:
        raise BadInput(f"GPU {gpu} has compute capability {found / 10}, but CUDA {version} needs {oldest / 10} here")


def cupy_for(gpu: int) -> Any:
    """CuPy, once this GPU is known to exist and to be usable."""
    count = count_devices()
    if not 0 <= gpu < count:
        found = "only GPU 0" if count == 1 else f"GPUs 0 to {count - 1}"
        raise BadInput(f"there is no GPU {gpu}: this process sees {found}")
    _check_usable(sys.modules["cupy"], gpu)
    return sys.modules["cupy"]


def gpu_holding(value: Any) -> int | None:
    """The number of the GPU that a value is on, or None for the host."""
    return value.device.id if on_device(value) else None


def place_name(gpu: int | None) -> str:
    return "the CPU" if gpu is None else f"GPU {gpu}"


def wait_for(source: int, waiting: int) -> None:
    """Later work on one GPU waits for the work queued so far on another. The host does not wait."""
    cuda = sys.modules["cupy"].cuda
    with cuda.Device(source):
        event = cuda.get_current_stream().record(cuda.Event(disable_timing=True))
    with cuda.Device(waiting):
        cuda.get_current_stream().wait_event(event)


def finish_work(gpu: int) -> None:
    """The host waits for the work queued so far on a GPU."""
    cuda = sys.modules["cupy"].cuda
    with cuda.Device(gpu):
        cuda.get_current_stream().synchronize()


def _upload(target: Any, source: Any) -> None:
    target.set(source)
    # The driver takes pageable memory before it returns, but reads pinned memory only when the stream gets there.
    if sys.modules["cupy"].cuda.runtime.pointerGetAttributes(source.ctypes.data).type != _PAGEABLE:
        finish_work(target.device.id)


def copy_into(target: Any, source: Any) -> None:
    """Fills a contiguous device array from one of its shape and dtype, which may be anywhere."""
    if not target.size:
        return
    to, origin = target.device.id, gpu_holding(source)
    if origin is not None and not source.flags.c_contiguous:
        with source.device:
            source = source.copy(order="C")
    with target.device:
        if origin is None:
            _upload(target, np.asarray(source, order="C"))
        elif origin == to:
            target.data.copy_from_device_async(source.data, source.nbytes)
        else:
            wait_for(origin, to)
            target.data.copy_from_device_async(source.data, source.nbytes)
            wait_for(to, origin)  # or the source's device could overwrite or reuse what is still being read


def copy_to(array: Any, gpu: int | None) -> Any:
    """A new contiguous array on a GPU, or on the host for None. Strings cannot leave the host."""
    if gpu is None or array.dtype.kind == "O":
        return to_host(array) if on_device(array) else array.copy(order="C")
    cupy = sys.modules["cupy"]
    with cupy.cuda.Device(gpu):
        target = cupy.empty(array.shape, array.dtype)
    copy_into(target, array)
    return target


def brought_to(array: Any, gpu: int | None) -> Any:
    """The array itself if it is there already, or else a copy."""
    return array if gpu_holding(array) == gpu else copy_to(array, gpu)


def current_gpu(xp: Any) -> int | None:
    """Where a kernel whose context has this `xp` is running."""
    cupy: Any = sys.modules.get("cupy")
    return cupy.cuda.runtime.getDevice() if xp is cupy else None
