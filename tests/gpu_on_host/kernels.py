"""RawKernel and RawModule. CuPy passes any bytes to a kernel; here each argument must suit its parameter."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import machine, memory, ordering, runner
from .arrays import ndarray
from .machine import GpuFault
from .runner import Parameter
from .streams import Stream, queue_of
from .transfers import MemoryPointer

_LIMITS = (2**31 - 1, 65535, 65535, 1024, 1024, 64)
_MAX_ARGUMENT_BYTES = 4096  # Drivers before CUDA 12.1 allow no more.
_PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


def _launch_shape(grid: tuple[int, ...], block: tuple[int, ...]) -> tuple[int, ...]:
    if not all(isinstance(sizes, tuple) and 1 <= len(sizes) <= 3 for sizes in (grid, block)):
        raise TypeError("the grid and the block must be tuples of one to three sizes")
    shape = tuple(map(operator.index, (*grid, 1, 1)[:3] + (*block, 1, 1)[:3]))
    if math.prod(shape[3:]) > 1024 or not all(0 < size <= top for size, top in zip(shape, _LIMITS, strict=True)):
        raise RuntimeError(f"CUDA_ERROR_INVALID_VALUE: cannot launch grid {grid} with block {block}")
    return shape


def _c_type(parameter: Parameter) -> str:
    names = {"V": f"a struct of {parameter.size} bytes", "P": "addresses", "?": "void"}
    name = names.get(parameter.kind) or np.dtype(f"{parameter.kind}{parameter.size}").name
    return f"a pointer to {name}" if parameter.is_pointer else name


def _suits(parameter: Parameter, array: ndarray) -> bool:
    if parameter.kind in "V?":
        return array.nbytes % parameter.size == 0
    return array.dtype.kind in ("iu" if parameter.kind == "P" else parameter.kind) and array.itemsize == parameter.size


class _Arguments:
    """Turns a launch's arguments into bytes, and checks the memory that they lead to."""

    def __init__(self, kernel: str, queue: ordering.Queue) -> None:
        self.kernel = kernel
        self.queue = queue
        self.by_address: set[memory.Allocation] = set()

    def pack(self, position: int, parameter: Parameter, value: Any) -> bytes:
        what = f"argument {position} of {self.kernel}"
        if isinstance(value, np.ndarray) and value.size != 1:
            raise TypeError(f"{what} is a numpy.ndarray of shape {value.shape}: only one element can pass by value")
        if type(value) in _PYTHON_SCALARS:
            value = _PYTHON_SCALARS[type(value)](value)
        if not (value is None or isinstance(value, (ndarray, MemoryPointer, np.ndarray, np.generic))):
            raise TypeError(f"Unsupported type {type(value)}: {what}")
        packed = self._pointer(what, parameter, value) if parameter.is_pointer else self._value(what, parameter, value)
        if packed is None:
            given = f"{type(value).__module__}.{type(value).__name__} ({getattr(value, 'dtype', 'no dtype')})"
            raise GpuFault(f"{what} must be {_c_type(parameter)}, but is a {given}")
        return packed

    def _pointer(self, what: str, parameter: Parameter, value: Any) -> bytes | None:
        if isinstance(value, ndarray) and _suits(parameter, value):
            if not value.flags.c_contiguous:
                raise GpuFault(f"{what} is not C-contiguous, and the kernel gets only its address")
            self._check_device(what, value._memory)
            value._memory.touch(value._host, self.queue, not parameter.is_const, what)
            if parameter.kind == "P":
                for address in set(value._host.ravel().tolist()) - {0}:
                    memory.at(address, 0, f"an address in {what}")
            if parameter.size >= 8 and parameter.kind != "f":
                self._follow_addresses(what, value._host)
            return np.uint64(value.data.ptr).tobytes()
        if value is None or isinstance(value, (MemoryPointer, np.int64, np.uint64)):
            address = np.uint64(0 if value is None else int(value))
            if address:
                memory.at(int(address), 0, what)
                self._follow_addresses(what, address)
            return address.tobytes()
        return None

    def _value(self, what: str, parameter: Parameter, value: Any) -> bytes | None:
        if not isinstance(value, (np.ndarray, np.generic)):
            return None
        if value.dtype.itemsize != parameter.size or parameter.kind not in ("V", value.dtype.kind):
            return None
        if parameter.kind != "f":
            self._follow_addresses(what, value)
        return value.tobytes()

    def _follow_addresses(self, what: str, values: Any) -> None:
        if values.nbytes % 8 == 0:
            for allocation in memory.find_all(np.asarray(values).reshape(-1).view(np.uint64)):
                self._check_device(f"an address in {what}", allocation)
                self.by_address.add(allocation)

    def _check_device(self, what: str, allocation: memory.Allocation) -> None:
        if allocation.device_id != self.queue.device:
            raise GpuFault(f"{what} is on device {allocation.device_id}, but the kernel runs on {self.queue.device}")


class RawKernel:
    def __init__(self, code: str, name: str, options: tuple[str, ...] = (), backend: str = "nvrtc") -> None:
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self.code, self.name, self.options, self.backend = code, name, options, backend
        self._name_expressions: tuple[str, ...] = ()

    @functools.cached_property
    def _compiled(self) -> tuple[runner.Library, list[Parameter]]:
        library = runner.library(self.code, self.options, self._name_expressions)
        return library, library.parameters(self.name)

    def compile(self, log_stream: Any = None) -> None:
        machine.current_device()
        _ = self._compiled

    def __call__(
        self, grid: Any, block: Any, args: Sequence[Any], *, shared_mem: int = 0, stream: Stream | None = None
    ) -> None:
        queue = queue_of(stream).advance()
        if queue.device != machine.current_device():
            raise RuntimeError(f"CUDA_ERROR_INVALID_HANDLE: {self.name} is launched on another device's stream")
        library, parameters = self._compiled
        shape = _launch_shape(grid, block)
        if len(args) != len(parameters):
            raise GpuFault(f"{self.name} takes {len(parameters)} arguments, but is given {len(args)}")
        arguments = _Arguments(self.name, queue)
        values = [arguments.pack(position, *pair) for position, pair in enumerate(zip(parameters, args, strict=True))]
        if sum(map(len, values)) > _MAX_ARGUMENT_BYTES:
            raise GpuFault(f"the arguments of {self.name} take more than {_MAX_ARGUMENT_BYTES} bytes")

        # An address does not say whether it is written through. Where that decides a race, compare before and after.
        contested = {}
        for allocation in arguments.by_address:
            allocation.touch(np.asarray(allocation), queue, False, self.name)
            if queue.unordered(allocation.accesses):
                contested[allocation] = np.array(allocation)
        machine.count_launch(self.name, self.code, self.options)
        library.run(self.name, shape, values, shared_mem)
        for allocation in arguments.by_address:
            if allocation not in contested or not np.array_equal(contested[allocation], allocation):
                allocation.touch(np.asarray(allocation), queue, True, self.name)


class RawModule:
    def __init__(
        self, code: str, *, options: tuple[str, ...] = (), backend: str = "nvrtc", name_expressions: Any = None
    ) -> None:
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self.code, self.options, self.backend, self.name_expressions = code, options, backend, name_expressions

    def compile(self, log_stream: Any = None) -> None:
        machine.current_device()
        runner.library(self.code, self.options, tuple(self.name_expressions or ()))

    def get_function(self, name: str) -> RawKernel:
        kernel = RawKernel(self.code, name, self.options, self.backend)
        kernel._name_expressions = tuple(self.name_expressions or ())
        kernel.compile()
        return kernel
