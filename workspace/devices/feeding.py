"""Putting values into blobs on a GPU, and giving those blobs memory."""

import math
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from operators.core.arrays import on_device
from operators.core.errors import BadInput
from operators.core.tensor_protos import DATA_TYPES
from operators.core.types import Shape
from operators.cuda.runtime import copy_into, cupy_for
from workspace.devices.placement import allocate_on_device

if TYPE_CHECKING:
    from workspace.blob import Blob

_DLPACK_GPUS = (2, 13)  # CUDA's device memory and its managed memory
HEADROOM = 1.25  # memory that has had to grow once will again: the number of ids changes with every batch


def gpu_exporting(arg: Any) -> int | None:
    """The GPU of anything that offers its memory through DLPack, or None if it is not on one."""
    if not (hasattr(arg, "__dlpack_device__") and getattr(arg, "is_cuda", True)):  # torch refuses for some devices
        return None
    kind, gpu = arg.__dlpack_device__()
    return int(gpu) if kind in _DLPACK_GPUS else None


def device_array(arg: Any, gpu: int) -> Any:
    """A CuPy view of a tensor that is on this GPU, ordered after the work that makes it."""
    cupy = cupy_for(gpu)
    try:
        with cupy.cuda.Device(gpu):
            array = arg if on_device(arg) else cupy.from_dlpack(arg.detach() if hasattr(arg, "detach") else arg)
    except (TypeError, ValueError, BufferError) as error:
        raise BadInput(f"CuPy cannot take this {type(arg).__name__} through DLPack ({error})") from None
    if array.dtype not in DATA_TYPES:
        raise BadInput(f"a tensor cannot hold {array.dtype}")
    return array


def reserve(blob: "Blob", shape: Shape, dtype: np.dtype[Any], gpu: int) -> Any:
    """As `Blob.reserve`, on a GPU."""
    cupy = sys.modules["cupy"]
    value: Any = blob.value
    if type(value) is cupy.ndarray and value.shape == shape and value.dtype == dtype and value.device.id == gpu:
        return value
    size = math.prod(shape)
    buffer: Any = blob.buffer
    with cupy.cuda.Device(gpu):
        if type(buffer) is not cupy.ndarray or buffer.dtype != dtype or buffer.device.id != gpu:
            buffer = allocate_on_device(cupy, shape, dtype)
        elif buffer.size < size:
            buffer = allocate_on_device(cupy, (int(size * HEADROOM),), dtype)
        blob.buffer, blob.sharing = buffer, None
        return cupy.ndarray(shape, dtype, buffer.data)


def feed(blob: "Blob", array: Any, gpu: int) -> None:
    """Copies an array from anywhere into a blob on a GPU."""
    if array is blob.value and on_device(array) and array.device.id == gpu:
        return
    cupy_for(gpu)
    target = reserve(blob, array.shape, array.dtype, gpu)
    copy_into(target, array)
    blob.value = target
