"""A blob: a named slot for a tensor, a string or an object such as a mutex."""

import enum
import math
import sys
from typing import Any

import numpy as np

from operators.core.arrays import allocate, describe, is_array, on_device, to_host
from operators.core.deferred import Deferred
from operators.core.errors import BadInput, NetError
from operators.core.int8 import Int8Tensor, QuantisedTensor
from operators.core.tensor_protos import DATA_TYPES, from_proto, storable
from operators.core.types import Array, Shape
from operators.cuda.runtime import copy_into, cupy_for, finish_work, gpu_holding
from operators.proto.caffe2_pb2 import DeviceOption, TensorProto
from operators.runtime.python import Tensor
from workspace.devices import faults, feeding
from workspace.graph.nodes import gpu_of
from workspace.serializing import deserialized, serialized

_HEADROOM = 1.25  # a buffer that has had to grow once will again: the number of ids changes with every batch


class Sharing(enum.Enum):
    ALIAS = "with another blob"
    BORROWED = "with a torch tensor that was fed"


def _alike_on_device(a: Any, b: Any) -> bool:
    return on_device(a) and on_device(b) and (a.shape, a.dtype, a.device.id) == (b.shape, b.dtype, b.device.id)


def _holds(buffer: Any, size: int) -> bool:
    return type(buffer) is np.ndarray and buffer.size >= size  # it may be on a GPU


class Blob:
    """A tensor in a blob is contiguous and writable, and no other blob sees its memory unless `sharing` says so."""

    __slots__ = ("buffer", "initialized", "landing", "name", "sharing", "unplaced", "value")

    def __init__(self, name: str) -> None:
        self.name = name
        self.value: Any = None
        self.buffer: Array | None = None  # bytes that only grow, and that feeds and compiled nets reuse
        self.sharing: Sharing | None = None
        self.unplaced = False  # it was fed with no device named, so it goes wherever it is read
        self.initialized = False  # a net made it from no data, and it has not been fed since
        self.landing: Blob | None = None  # holds the GPU memory that it goes to, from one feed to the next

    def __repr__(self) -> str:
        return f"<Blob '{self.name}': {describe(self.read())}>"

    def read(self) -> Any:
        value = self.value
        return value.compute() if isinstance(value, Deferred) else value

    def fits(self, shape: Shape, dtype: np.dtype[Any]) -> bool:
        value = self.value
        return type(value) is np.ndarray and value.shape == shape and value.dtype == dtype

    def replace(self, value: Any, sharing: Sharing | None = None) -> None:
        self.value, self.buffer, self.sharing, self.unplaced = value, None, sharing, False

    def write(self, value: Any, reuse_below: int = 0) -> None:
        """Takes an operator's result. One of fewer than `reuse_below` bytes is copied into the memory that is there."""
        if value is self.value:
            return
        keeps_memory = isinstance(value, np.ndarray) and (self.sharing or value.nbytes < reuse_below)
        if keeps_memory and self.fits(value.shape, value.dtype):
            self.value[...] = value
        elif _alike_on_device(self.value, value) and (self.sharing or value.nbytes < reuse_below):
            copy_into(self.value, value)
        else:
            self.replace(value)
            self.landing = None

    def reserve(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        """Memory for the next value, which the caller fills and then assigns to `value`."""
        if self.fits(shape, dtype):
            return self.value
        size = math.prod(shape) * dtype.itemsize
        buffer = self.buffer if type(self.buffer) is np.ndarray else None  # it may be on a GPU
        if buffer is None or buffer.size < size:
            exact = allocate(shape, dtype)  # refuses an absurd shape in the user's own terms
            buffer = exact.reshape(-1).view(np.uint8) if buffer is None else allocate((int(size * _HEADROOM),), "u1")
        self.buffer, self.sharing = buffer, None
        return np.ndarray(shape, dtype, buffer)

    def feed(self, arg: Any, device_option: DeviceOption | None = None) -> bool:
        value, self.initialized = self.value, False
        is_like_the_last = type(arg) is np.ndarray is type(value) and (dtype := arg.dtype) is value.dtype
        if is_like_the_last and not (self.sharing or dtype.hasobject or (device_option and device_option.device_type)):
            if arg.shape != value.shape:
                buffer = self.buffer
                value = np.ndarray(arg.shape, dtype, buffer) if _holds(buffer, arg.nbytes) else None
            if value is not None:
                value[...] = arg
                self.value, self.unplaced = value, device_option is None
                return True
        try:
            gpu = gpu_of(device_option)
            if gpu is None and isinstance(arg, np.ndarray):
                self._copy_from(arg if arg.dtype in DATA_TYPES and arg.dtype.kind != "O" else storable(arg))
            elif isinstance(arg, Int8Tensor):
                self.replace(QuantisedTensor.of(arg))
            elif (source := feeding.gpu_exporting(arg)) is not None:
                self._feed_from_gpu(arg, source, source if device_option is None else gpu)
            elif gpu is None:
                self._feed_host(arg)
            else:
                self._feed_gpu(arg, gpu)
        except (BadInput, BufferError, UnicodeError) as problem:
            raise NetError(f"cannot feed '{self.name}': {problem}") from None
        self.unplaced = device_option is None
        return True

    def move_if_unplaced(self, gpu: int | None) -> None:
        value = self.value
        if not self.unplaced or self.sharing is Sharing.ALIAS or not is_array(value) or value.dtype.kind == "O":
            return
        if gpu_holding(value) == gpu:
            return
        if gpu is None:
            faults.raise_any()
            self.replace(to_host(value))
        else:
            self.landing = self.landing or Blob(self.name)
            feeding.feed(self.landing, value, gpu)
            self.replace(self.landing.value)
        self.unplaced = True

    def _feed_host(self, arg: Any) -> None:
        torch = sys.modules.get("torch")
        if isinstance(arg, np.ndarray):
            self._copy_from(storable(arg))
        elif isinstance(arg, (str, bytes)):
            self.replace(arg.encode() if isinstance(arg, str) else bytes(arg))
        elif isinstance(arg, TensorProto):
            self._copy_from(from_proto(arg))
        elif torch is not None and isinstance(arg, torch.Tensor):
            self._borrow(arg)
        elif hasattr(arg, "__dlpack__"):
            self._copy_from(storable(np.from_dlpack(arg)))
        else:
            raise BadInput(f"found {type(arg).__name__}, but wanted a numpy array, a torch tensor or a string")

    def _feed_from_gpu(self, arg: Any, source: int, gpu: int | None) -> None:
        array = feeding.device_array(arg, source)
        if gpu is None:
            return self._copy_from(to_host(array))
        feeding.feed(self, array, gpu)
        if array is not arg:  # DLPack orders our copy after its owner's earlier work, but not before its later work
            finish_work(gpu)

    def _feed_gpu(self, arg: Any, gpu: int) -> None:
        if not (isinstance(arg, np.ndarray) and arg.dtype in DATA_TYPES and arg.dtype.kind != "O"):
            cupy_for(gpu)
            staged = Blob(self.name)
            staged._feed_host(arg)
            arg = staged.value
            if isinstance(arg, bytes) or arg.dtype.kind == "O":  # strings stay on the host
                return self.replace(arg)
        feeding.feed(self, arg, gpu)

    def _copy_from(self, array: Array) -> None:
        if array.dtype.kind == "O":
            self.replace(array)  # `storable` and `from_proto` have made a new one
            return
        if self.sharing is Sharing.BORROWED:
            self.replace(None)  # the user's torch tensor is not ours to overwrite with a new batch
        target = self.reserve(array.shape, array.dtype)
        target[...] = array
        self.value = target

    def _borrow(self, tensor: Any) -> None:
        try:
            array = storable(tensor.numpy(force=True))
        except (TypeError, NotImplementedError) as error:
            raise BadInput(f"this torch tensor has no numpy form ({error})") from None
        if array.flags.c_contiguous and array.flags.aligned:
            self.replace(array, Sharing.BORROWED)
        else:
            self._copy_from(array)

    def fetch(self) -> Any:
        """A copy of a tensor, a string's bytes, or bytes that describe anything else."""
        value = self.read()
        if isinstance(value, np.ndarray):
            return value.copy()
        if on_device(value):
            faults.raise_any()
            return to_host(value)
        if isinstance(value, QuantisedTensor):
            return value.fetched()
        return value if isinstance(value, bytes) else f"{self.name} is {describe(value)}, not a tensor".encode()

    def is_tensor(self) -> bool:
        return is_array(self.value) or isinstance(self.value, Deferred)

    def store(self, value: Any) -> None:
        if is_array(value):
            self.feed(value)
        elif isinstance(value, QuantisedTensor) and value.codes.flags.writeable:
            self.feed(Int8Tensor(value.codes, *value.grid))
        else:
            self.replace(value)

    def serialize(self, name: str) -> bytes:
        return serialized(name, self.read())

    def deserialize(self, data: bytes) -> None:
        self.store(deserialized(self.name, data))

    def tensor(self) -> Tensor:
        """Has the methods of a Python operator's outputs; its `data` is the blob's own memory."""
        return _TensorOf(self)


class _TensorOf(Tensor):
    def __init__(self, blob: Blob) -> None:
        self.name, self._blob = blob.name, blob

    @property
    def value(self) -> Any:
        if isinstance(self._blob.value, Deferred):
            self._blob.replace(self._blob.read())
        return self._blob.value

    @value.setter
    def value(self, array: Array) -> None:
        self._blob.feed(array)
